use super::{about, by_thirds, each_stream, lacks_progress};
use crate::application::{Batch, Stream};
use crate::rules::{Check, Finding, Rule, RuleId, Severity};
use crate::units::{Count, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId("stream-lag"),
    title: "growing lag",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a streaming query falls further behind over {FEWEST_BATCHES} batches or more"),
    explanation: "\
A streaming query processes rows more slowly than they arrive. With Kafka, the offsets that wait to be read keep \
growing. With a source that reports no backlog, batches run back to back and each is larger and longer than the last.

A query that is working off a backlog after a start is healthy, and so is one that waits for data. The finding names \
the phase that takes most of a batch.",
    check: Some(check),
    lacks: lacks_progress,
};

const FEWEST_BATCHES: usize = 5;
/// A query has recovered when this many of its latest batches show no growth.
const LATEST: usize = 3;
const GROWTH: f64 = 1.3;
/// Below this, growth is the jitter of a query that runs without a trigger interval.
const SHORTEST_BATCH: Millis = Millis::seconds(3);

fn check(run: &Check) -> Vec<Finding> {
    each_stream(run, |stream| {
        let batches = stream.steady_batches();
        // Growth that began a few batches ago is lost in a longer view, and slow growth in a shorter one.
        let views = [batches.len(), 20, 9].map(|length| &batches[batches.len().saturating_sub(length)..]);
        let (view, sign) = views
            .into_iter()
            .filter(|view| view.len() >= FEWEST_BATCHES)
            .find_map(|view| Some((view, falling_behind(view)?)))?;
        let last = view.last()?;
        let (phase, time) = stream
            .phases
            .iter()
            .max_by_key(|(_, time)| **time)
            .map_or(("addBatch", stream.batch_time), |(phase, time)| (phase, *time));
        let finding = about(
            &RULE,
            stream,
            format!(
                "is falling behind: {sign}; {} of batch time is {phase}",
                percent(time / stream.batch_time)
            ),
        )
        .fix(fix(stream, phase))
        .evidence([
            ("input_rows_per_second", last.input_rate()),
            ("processed_rows_per_second", last.processing_rate()),
            ("batch_seconds", last.duration.as_seconds()),
        ]);
        Some(finding)
    })
}

fn falling_behind(batches: &[Batch]) -> Option<String> {
    let (first, last) = (batches.first()?, batches.last()?);
    let grows = |measure: fn(&Batch) -> u64| {
        let [early, middle, late] = by_thirds(batches, measure);
        early < middle
            && middle < late
            && late >= early * GROWTH
            && measure(last) > measure(&batches[batches.len() - LATEST])
    };
    // Without a cap on its batches, a query reads all there is and reports no lag, however slow it is.
    if let Some(lag) = last.lag.filter(|&lag| lag > Count::ZERO) {
        let is_growing = lag > last.rows && grows(|batch| batch.lag.unwrap_or_default().0);
        return is_growing.then(|| {
            format!(
                "unread offsets grew from {} to {lag} in {} batches",
                first.lag.unwrap_or_default(),
                batches.len()
            )
        });
    }
    let pairs = &batches[batches.len() - LATEST - 1..];
    let is_back_to_back = pairs.windows(2).all(|pair| pair[0].duration / pair[1].interval >= 0.9);
    let is_growing = last.duration >= SHORTEST_BATCH
        && is_back_to_back
        && grows(|batch| batch.duration.0)
        && grows(|batch| batch.rows.0);
    is_growing.then(|| {
        format!(
            "batches grew from {} to {}, and it processes {:.0} rows/s of {:.0} that arrive",
            first.duration,
            last.duration,
            last.processing_rate(),
            last.input_rate()
        )
    })
}

fn fix(stream: &Stream, phase: &str) -> &'static str {
    match phase {
        "latestOffset" | "getOffset" | "getBatch" => {
            "Finding new input is the slow part. Archive the files that were read, or use a source that is notified of new ones."
        }
        "walCommit" | "commitOffsets" => {
            "Checkpointing is the slow part. Put the checkpoint on faster storage."
        }
        "queryPlanning" => {
            "Planning is the slow part. Simplify the query, or cache the static tables that it joins."
        }
        _ if stream.state_operators.is_empty() => {
            "Speed up the sink (write in bulk, from all tasks), or add cores and source partitions."
        }
        _ => "Speed up the sink, shrink the state, or add cores and source partitions.",
    }
}
