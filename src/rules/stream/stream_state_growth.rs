use super::{about, by_thirds, each_stream, lacks_progress};
use crate::rules::{Check, Finding, Rule, RuleId, Severity};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("stream-state-growth"),
    title: "growing state",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a streaming query's state grows steadily past {FEWEST_ROWS} rows and nothing is evicted"),
    explanation: "\
A streaming query's state only grows, so its batches slow down until it runs out of memory. The usual cause is a \
deduplication, aggregation or join with no watermark, or with keys that leave out the event time.

State that levels off, because the keys are few, is healthy. A query with a watermark or with its own timeouts gets a \
day beyond its watermark delay to evict something, since its windows may be that long.",
    check: Some(check),
    lacks: lacks_progress,
};

const FEWEST_BATCHES: usize = 9;
const FEWEST_ROWS: Count = Count(10_000);
const LONGEST_WINDOW: Millis = Millis::hours(25);

fn check(run: &Check) -> Vec<Finding> {
    each_stream(run, |stream| {
        let batches = stream.steady_batches();
        let (first, last) = (batches.first()?, batches.last().filter(|_| batches.len() >= FEWEST_BATCHES)?);
        let [early, middle, late] = by_thirds(&batches, |batch| batch.state_rows.0);
        let is_steady = middle > early && late - middle >= (middle - early) * 0.6;
        let born = stream.history.first()?;
        let has_timeouts = stream.state_operators.iter().any(|operator| operator.contains("WithState"));
        let can_evict = stream.has_watermark || has_timeouts || stream.last_eviction.is_some();
        let without_eviction = last.began.since(stream.last_eviction.unwrap_or(born.began));
        let is_overdue = !can_evict
            || without_eviction
                > LONGEST_WINDOW + last.watermark_delay().unwrap_or_default().min(Millis::days(30));
        if !is_steady || !is_overdue || last.state_rows < FEWEST_ROWS {
            return None;
        }
        let what = format!(
            "keeps ever more state: from {} to {} rows ({}) in {}, with none evicted",
            first.state_rows,
            last.state_rows,
            last.state_bytes,
            last.began.since(first.began)
        );
        let fix = match (stream.has_watermark, has_timeouts) {
            (_, true) => "Set a timeout or time to live on the state, and remove it when that passes.",
            (true, _) => {
                "The watermark evicts nothing. Put its event-time column among the keys, or in a time range of the join condition."
            }
            (false, _) => {
                "Add withWatermark() before the stateful step, and put its event-time column among the keys."
            }
        };
        Some(
            about(&RULE, stream, what).fix(fix).evidence([
                ("state_rows", last.state_rows.as_f64()),
                ("state_bytes", last.state_bytes.as_f64()),
            ]),
        )
    })
}
