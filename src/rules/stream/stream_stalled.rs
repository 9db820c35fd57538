use super::{about, each_stream, lacks_progress};
use crate::application::{Stream, StreamState};
use crate::rules::{Check, Finding, Rule, RuleId, Severity};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("stream-stalled"),
    title: "stalled query",
    severities: &[Severity::Error, Severity::Warning],
    fires_when: |limits| format!("a running query shows no progress, or its watermark does not move, for {} (--stall-seconds)", Millis::from_seconds(limits.stall_seconds)),
    explanation: "\
A streaming query is running but has finished no batch, and has not reported being idle, for much longer than is usual \
for it. A task or the sink hangs, or the driver is gone. This is an error.

Or data keeps arriving while the watermark stands still, so windows never close and append mode writes nothing. This \
is a warning.

A query that waits for data is healthy, and so is one in its first batches after a start.",
    check: Some(check),
    lacks: lacks_progress,
};

const USUAL_SILENCES: f64 = 5.0;
const FEWEST_BATCHES: usize = 3;
const FEWEST_STUCK_BATCHES: Count = Count(10);

fn check(run: &Check) -> Vec<Finding> {
    let limit = Millis::from_seconds(run.thresholds.stall_seconds);
    each_stream(run, |stream| silent(run, stream, limit).or_else(|| stuck_watermark(stream, limit)))
}

fn silent(run: &Check, stream: &Stream, limit: Millis) -> Option<Finding> {
    let silence = run.as_of.since(stream.last_seen);
    let is_established = stream.state == StreamState::Running && stream.recent.len() >= FEWEST_BATCHES;
    if !is_established || silence < limit.max(stream.usual_silence.times(USUAL_SILENCES)) {
        return None;
    }
    let finding = about(&RULE, stream, format!("has made no progress for {silence}; it usually reports every {}", stream.usual_silence))
        .severity(Severity::Error)
        .fix("Check that the driver is alive. If it is, take a thread dump of it and of the running tasks to see what they wait for.")
        .evidence([("silent_seconds", silence.as_seconds())]);
    Some(finding)
}

fn stuck_watermark(stream: &Stream, limit: Millis) -> Option<Finding> {
    let ((since, batches), last) = (stream.watermark_stuck?, stream.steady_batches().pop()?);
    let stuck_for = last.began.since(since);
    if stuck_for < limit || batches < FEWEST_STUCK_BATCHES {
        return None;
    }
    let at = last.watermark.map_or("unset".to_owned(), |watermark| format!("at {watermark}"));
    let finding = about(&RULE, stream, format!("has had its watermark stuck {at} for {stuck_for}, through {} with data", batches.noun("batch")))
        .of_kind("watermark")
        .fix("Check that the event time is set and advances, and that no row was dated in the future. With several inputs, the slowest holds the watermark back.")
        .evidence([("stuck_seconds", stuck_for.as_seconds())]);
    Some(finding)
}
