use serde::{Deserialize, Serialize};

use super::{about, by_thirds, lacks_progress};
use crate::model::Stream;
use crate::rules::{
    Check, Example, Explain, Measure, Observation, Rule, RuleId, RunCheck, Severity, Worth, evidence,
};
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("stream-state-growth"),
    title: "growing state",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a streaming query's state grows steadily past {FEWEST_ROWS} rows and nothing is evicted"),
    explanation: "\
A streaming query's state only grows, so its batches slow down until it runs out of memory. The usual cause is a \
deduplication, aggregation or join with no watermark, or with keys that leave out the event time.

State that levels off, because the keys are few, is healthy. A query with a watermark or with its own timeouts gets a \
day beyond its watermark delay to evict something, since its windows may be that long.",
    example: Example { before: "events.dropDuplicates([\"id\"])", after: "events.withWatermark(\"time\", \"1 hour\").dropDuplicates([\"id\", \"time\"])" },
    checks: &[Check::Stream(check)],
    lacks: lacks_progress,
};

const FEWEST_BATCHES: usize = 9;
const FEWEST_ROWS: Count = Count(10_000);
const LONGEST_WINDOW: Millis = Millis::hours(25);
/// State that grows by less than this share of its earlier growth is levelling off.
const STEADY: f64 = 0.6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamStateGrowth {
    query: String,
    rows: [Count; 2],
    bytes: Bytes,
    over: Millis,
    has_watermark: bool,
    has_timeouts: bool,
}

fn check(run: RunCheck, stream: &Stream) -> Option<Observation> {
    let batches = stream.steady_batches();
    let (first, last) = (batches.first()?, batches.last().filter(|_| batches.len() >= FEWEST_BATCHES)?);
    let [early, middle, late] = by_thirds(&batches, |batch| batch.state_rows.0);
    let is_steady = middle > early && late - middle >= (middle - early) * STEADY;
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
    Some(about(run.app, stream, |query| StreamStateGrowth {
        query,
        rows: [first.state_rows, last.state_rows],
        bytes: last.state_bytes,
        over: last.began.since(first.began),
        has_watermark: stream.has_watermark,
        has_timeouts,
    }))
}

impl Explain for StreamStateGrowth {
    fn what(&self) -> String {
        let Self { query, rows: [first, last], bytes, over, .. } = self;
        format!(
            "{query} keeps ever more state: from {first} to {last} rows ({bytes}) in {over}, with none evicted"
        )
    }

    fn fix(&self) -> String {
        let fix = match (self.has_watermark, self.has_timeouts) {
            (_, true) => "Set a timeout or time to live on the state, and remove it when that passes.",
            (true, _) => {
                "The watermark evicts nothing. Put its event-time column among the keys, or in a time range of the join condition."
            }
            (false, _) => {
                "Add withWatermark() before the stateful step, and put its event-time column among the keys."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["state_rows": self.rows[1], "state_bytes": self.bytes]
    }

    fn worth(&self) -> Worth {
        Worth::Always
    }
}
