use serde::{Deserialize, Serialize};

use super::{about, lacks_progress};
use crate::model::Stream;
use crate::rules::{
    Check, Example, Explain, Measure, Observation, Rule, RuleId, RunCheck, Severity, Worth, evidence,
};
use crate::units::{Count, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId::new("stream-late-data"),
    title: "late data",
    severities: &[Severity::Warning],
    fires_when: |_| format!("the watermark drops {} of the rows of the last {BATCHES} batches", percent(SHARE)),
    explanation: "\
Rows arrived with an event time behind the watermark and were dropped without an error, so the query's results are \
incomplete.

An aggregation counts what it drops after a first round of grouping, so its true loss can be much higher than the \
figure. Spark before 3.1 does not count dropped rows.",
    example: Example { before: "events.withWatermark(\"time\", \"10 seconds\")", after: "events.withWatermark(\"time\", \"30 minutes\")" },
    checks: &[Check::Stream(check)],
    lacks: lacks_progress,
};

const BATCHES: usize = 20;
const SHARE: f64 = 0.01;
const FEWEST_DROPPING: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamLateData {
    query: String,
    dropped: Count,
    rows: Count,
    batches: Count,
    is_aggregation: bool,
    watermark_delay: Option<Millis>,
}

fn check(run: RunCheck, stream: &Stream) -> Option<Observation> {
    let batches = stream.steady_batches();
    let batches = &batches[batches.len().saturating_sub(BATCHES)..];
    let dropped: Count = batches.iter().map(|batch| batch.dropped_rows).sum();
    let rows: Count = batches.iter().map(|batch| batch.rows).sum();
    let dropping = batches.iter().filter(|batch| batch.dropped_rows > Count::ZERO).count();
    // An aggregation counts dropped groups, so there a loss in nearly every batch is the sign.
    let is_aggregation = stream.state_operators.iter().any(|operator| operator.contains("tateStoreSave"));
    let is_constant = is_aggregation && dropping >= FEWEST_DROPPING && dropping * 4 >= batches.len() * 3;
    if dropped / rows < SHARE && !is_constant {
        return None;
    }
    let (watermark_delay, batches) = (batches.last()?.watermark_delay(), Count::of(batches.len()));
    Some(about(run.app, stream, |query| StreamLateData {
        query,
        dropped,
        rows,
        batches,
        is_aggregation,
        watermark_delay,
    }))
}

impl Explain for StreamLateData {
    fn what(&self) -> String {
        let Self { dropped, rows, .. } = *self;
        let amount = match self.is_aggregation {
            true => format!("{} of rows", dropped.noun("group")),
            false => format!("{dropped} of {rows} rows ({})", percent(dropped / rows)),
        };
        format!("{} dropped {amount} as late in its last {}", self.query, self.batches.noun("batch"))
    }

    fn fix(&self) -> String {
        let delay =
            self.watermark_delay.map(|delay| format!(", now {delay} behind the clock")).unwrap_or_default();
        format!(
            "Lengthen the delay in withWatermark(){delay}, or fix the producer whose rows are late. One row dated in the future also pushes the watermark ahead."
        )
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["dropped_rows": self.dropped, "input_rows": self.rows]
    }

    fn worth(&self) -> Worth {
        Worth::Always
    }
}
