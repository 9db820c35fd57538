use super::{about, each_stream, lacks_progress};
use crate::rules::{Check, Finding, Rule, RuleId, Severity};
use crate::units::{Count, percent};

pub static RULE: Rule = Rule {
    id: RuleId("stream-late-data"),
    title: "late data",
    severities: &[Severity::Warning],
    fires_when: |_| format!("the watermark drops {} of the rows of the last {BATCHES} batches", percent(SHARE)),
    explanation: "\
Rows arrived with an event time behind the watermark and were dropped without an error, so the query's results are \
incomplete.

An aggregation counts what it drops after a first round of grouping, so its true loss can be much higher than the \
figure. Spark before 3.1 does not count dropped rows.",
    check: Some(check),
    lacks: lacks_progress,
};

const BATCHES: usize = 20;
const SHARE: f64 = 0.01;

fn check(run: &Check) -> Vec<Finding> {
    each_stream(run, |stream| {
        let batches = stream.steady_batches();
        let batches = &batches[batches.len().saturating_sub(BATCHES)..];
        let dropped: Count = batches.iter().map(|batch| batch.dropped_rows).sum();
        let rows: Count = batches.iter().map(|batch| batch.rows).sum();
        let dropping = batches.iter().filter(|batch| batch.dropped_rows > Count::ZERO).count();
        // An aggregation counts dropped groups, so there a loss in nearly every batch is the sign.
        let is_aggregation = stream.state_operators.iter().any(|operator| operator.contains("tateStoreSave"));
        let is_constant = is_aggregation && dropping >= 5 && dropping * 4 >= batches.len() * 3;
        if dropped / rows < SHARE && !is_constant {
            return None;
        }
        let amount = if is_aggregation {
            format!("{} of rows", dropped.noun("group"))
        } else {
            format!("{dropped} of {rows} rows ({})", percent(dropped / rows))
        };
        let delay = batches
            .last()?
            .watermark_delay()
            .map(|delay| format!(", now {delay} behind the clock"))
            .unwrap_or_default();
        let finding = about(&RULE, stream, format!("dropped {amount} as late in its last {}", Count::of(batches.len()).noun("batch")))
            .fix(format!("Lengthen the delay in withWatermark(){delay}, or fix the producer whose rows are late. One row dated in the future also pushes the watermark ahead."))
            .evidence([("dropped_rows", dropped.as_f64()), ("input_rows", rows.as_f64())]);
        Some(finding)
    })
}
