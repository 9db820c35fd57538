use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use crate::model::Part;
use crate::rules::{
    Advise, Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, Share,
    StageCheck, evidence,
};
use crate::spark::{format_size, settings};
use crate::units::{Bytes, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId::new("shuffle-wait"),
    title: "wait for shuffle data",
    severities: &[Severity::Warning],
    fires_when: |limits| format!("waiting for shuffle data takes {} of a stage's run time (--fetch-wait-ratio)", percent(limits.fetch_wait_ratio)),
    explanation: "\
Tasks sat waiting for shuffle blocks from other executors. The executors that serve the blocks are short of disk or \
network, or pause to collect garbage, or too little is fetched at a time.

The cost is the time that was spent waiting.",
    example: Example {
        before: "SparkSession.builder.config(\"spark.reducer.maxSizeInFlight\", \"1m\")",
        after: "SparkSession.builder.config(\"spark.reducer.maxSizeInFlight\", \"48m\")",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

/// The first fetch of a task also opens connections, which is no fault.
const SHORTEST_WAIT: Millis = Millis::seconds(3);
const USUAL_WINDOW: Bytes = Bytes::mib(48);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShuffleWait {
    wait: Millis,
    ratio: f64,
    fetched: Bytes,
    is_limited_by_window: bool,
}

fn check(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    let (wait, ratio) = (totals.fetch_wait, totals.fetch_wait / totals.run_time);
    // A wait longer than the tasks themselves is a misreport.
    if wait < SHORTEST_WAIT || !(at.thresholds.fetch_wait_ratio..=1.0).contains(&ratio) {
        return None;
    }
    let window = at.conf.size(&settings::MAX_SIZE_IN_FLIGHT);
    // A larger window helps only a task that fetches more than one.
    let is_limited_by_window = totals.shuffle_read_bytes.per(totals.tasks) > window;
    let larger =
        at.conf.raise(&settings::MAX_SIZE_IN_FLIGHT, format_size(window.times(2.0).max(USUAL_WINDOW)));
    let claims = [
        Claim::of_parts(stage, &[Part::Shuffle], wait / (wait + totals.shuffle_write_time.into())),
        Claim::of_parts(stage, Part::IDLE_IN_STAGE, ratio),
    ];
    let fault = ShuffleWait { wait, ratio, fetched: totals.shuffle_read_bytes, is_limited_by_window };
    Some(
        at.found(fault)
            .identified_by(Identity::Action)
            .claiming(claims)
            .advising(larger.filter(|_| is_limited_by_window)),
    )
}

impl Explain for ShuffleWait {
    fn what(&self) -> String {
        format!(
            "tasks waited {} for {} of shuffle data, {} of their run time",
            self.wait,
            self.fetched,
            percent(self.ratio)
        )
    }

    fn fix(&self) -> String {
        let first = if self.is_limited_by_window { "Fetch more at a time, and check" } else { "Check" };
        format!("{first} the disks, network and garbage collection of the executors that wrote the shuffle.")
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["fetch_wait_ratio": Share(self.ratio), "fetch_wait_seconds": self.wait]
    }
}
