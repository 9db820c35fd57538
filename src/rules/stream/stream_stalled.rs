use serde::{Deserialize, Serialize};

use super::{about, lacks_progress};
use crate::model::{Stream, StreamState};
use crate::rules::{
    Check, Example, Explain, Measure, Observation, Rule, RuleId, RunCheck, Severity, Worth, evidence,
};
use crate::units::{Count, Millis, Timestamp};

pub static RULE: Rule = Rule {
    id: RuleId::new("stream-stalled"),
    title: "stalled query",
    severities: &[Severity::Error, Severity::Warning],
    fires_when: |limits| format!("a running query shows no progress, or its watermark does not move, for {} (--stall-seconds)", Millis::from_seconds(limits.stall_seconds)),
    explanation: "\
A streaming query is running but has finished no batch, and has not reported being idle, for much longer than is usual \
for it. A task or the sink hangs, or the driver is gone. This is an error.

Or data keeps arriving while the watermark stands still, so windows never close and append mode writes nothing. This \
is a warning.

A query that waits for data is healthy, and so is one in its first batches after a start.",
    example: Example { before: "def send(batch, batch_id):\n    requests.post(url, json=batch.toJSON().collect())", after: "def send(batch, batch_id):\n    requests.post(url, json=batch.toJSON().collect(), timeout=30)" },
    checks: &[Check::Stream(check)],
    lacks: lacks_progress,
};

const USUAL_SILENCES: f64 = 5.0;
const FEWEST_BATCHES: usize = 3;
const FEWEST_STUCK_BATCHES: Count = Count(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StreamStalled {
    Silent { query: String, time: Millis, usual: Millis },
    Watermark { query: String, time: Millis, at: Option<Timestamp>, batches: Count },
}

fn check(run: RunCheck, stream: &Stream) -> Option<Observation> {
    let limit = Millis::from_seconds(run.thresholds.stall_seconds);
    silent(run, stream, limit).or_else(|| stuck_watermark(run, stream, limit))
}

fn silent(run: RunCheck, stream: &Stream, limit: Millis) -> Option<Observation> {
    let (time, usual) = (run.as_of.since(stream.last_seen), stream.usual_silence);
    let is_established = stream.state == StreamState::Running && stream.recent.len() >= FEWEST_BATCHES;
    if !is_established || time < limit.max(usual.times(USUAL_SILENCES)) {
        return None;
    }
    Some(
        about(run.app, stream, |query| StreamStalled::Silent { query, time, usual })
            .severity(Severity::Error),
    )
}

fn stuck_watermark(run: RunCheck, stream: &Stream, limit: Millis) -> Option<Observation> {
    let ((since, batches), last) = (stream.watermark_stuck?, stream.steady_batches().pop()?);
    let time = last.began.since(since);
    if time < limit || batches < FEWEST_STUCK_BATCHES {
        return None;
    }
    Some(about(run.app, stream, |query| StreamStalled::Watermark {
        query,
        time,
        at: last.watermark,
        batches,
    }))
}

impl Explain for StreamStalled {
    fn what(&self) -> String {
        match self {
            Self::Silent { query, time, usual } => {
                format!("{query} has made no progress for {time}; it usually reports every {usual}")
            }
            Self::Watermark { query, time, at, batches } => {
                let at = at.map_or("unset".to_owned(), |watermark| format!("at {watermark}"));
                format!(
                    "{query} has had its watermark stuck {at} for {time}, through {} with data",
                    batches.noun("batch")
                )
            }
        }
    }

    fn fix(&self) -> String {
        let fix = match self {
            Self::Silent { .. } => {
                "Check that the driver is alive. If it is, take a thread dump of it and of the running tasks to see what they wait for."
            }
            Self::Watermark { .. } => {
                "Check that the event time is set and advances, and that no row was dated in the future. With several inputs, the slowest holds the watermark back."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        match *self {
            Self::Silent { time, .. } => evidence!["silent_seconds": time],
            Self::Watermark { time, .. } => evidence!["stuck_seconds": time],
        }
    }

    fn worth(&self) -> Worth {
        Worth::Always
    }

    fn kind(&self) -> &str {
        if matches!(self, Self::Watermark { .. }) { "watermark" } else { "" }
    }
}
