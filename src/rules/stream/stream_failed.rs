use serde::{Deserialize, Serialize};

use super::{about, lacks_progress};
use crate::model::{Failure, Stream};
use crate::rules::failure::remedy;
use crate::rules::{Check, Example, Explain, Measure, Observation, Rule, RuleId, RunCheck, Severity, Worth};
use crate::units::Count;

pub static RULE: Rule = Rule {
    id: RuleId::new("stream-failed"),
    title: "failed query",
    severities: &[Severity::Error],
    fires_when: |_| "a streaming query ends with an exception".to_owned(),
    explanation: "\
A streaming query ended with an exception. The finding gives the root cause and the line of the user's code, as \
`job-failed` does. The application may live on, looking healthy, while nothing is processed.

It clears when the query has been restarted and has finished a batch.",
    example: Example {
        before: "events.select(col(\"value\").cast(\"int\"))",
        after: "events.select(expr(\"try_cast(value AS INT)\"))",
    },
    checks: &[Check::Stream(check)],
    lacks: lacks_progress,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamFailed {
    query: String,
    batches: Count,
    failure: Failure,
}

fn check(run: RunCheck, stream: &Stream) -> Option<Observation> {
    let failure = stream.failure.as_ref()?;
    let observation = about(run.app, stream, |query| StreamFailed {
        query,
        batches: stream.batches,
        failure: failure.clone(),
    });
    Some(observation.severity(Severity::Error).advising(remedy::advice(failure, run.conf)))
}

impl Explain for StreamFailed {
    fn what(&self) -> String {
        format!("{} failed after {} with {}", self.query, self.batches.noun("batch"), self.failure.headline())
    }

    fn fix(&self) -> String {
        format!("{} Then restart the query from its checkpoint.", remedy::words(&self.failure))
    }

    fn evidence(&self) -> Vec<Measure> {
        Vec::new()
    }

    fn worth(&self) -> Worth {
        Worth::Always
    }

    fn failure(&self) -> Option<&Failure> {
        Some(&self.failure)
    }
}
