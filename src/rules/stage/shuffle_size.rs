use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use crate::model::{Operator, Part, Stage};
use crate::rules::{
    Advise, Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity,
    StageCheck, Worth, evidence,
};
use crate::spark::settings;
use crate::units::{Bytes, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("shuffle-size"),
    title: "large shuffle",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |limits| format!("a stage writes {} GiB of shuffle (--shuffle-gb)", limits.shuffle_gb),
    explanation: "\
A stage wrote a lot of data for the next one to fetch. Every byte is serialised, written to disk and sent over the \
network, so dropping columns and rows before the shuffle is often the cheapest speed-up.

A big job has many such shuffles that cost it little. A shuffle that was measured to cost less than a minor \
finding is only info, and more than three of those are reported as one.

The cost is the stage's shuffle write time and its readers' fetch wait.",
    example: Example {
        before: "events.join(users, \"user_id\").groupBy(\"country\").count()",
        after: "events.groupBy(\"user_id\").count().join(users, \"user_id\").groupBy(\"country\").sum(\"count\")",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShuffleSize {
    written: Bytes,
    write_time: Millis,
    fetch_wait: Millis,
    is_rdd_code: bool,
}

fn check(at: StageCheck) -> Option<Observation> {
    let (stage, written) = (at.stage, at.stage.totals.shuffle_write_bytes);
    if written < Bytes::gib(1).times(at.thresholds.shuffle_gb).max(Bytes(1)) {
        return None;
    }
    let share_of_shuffling = |stage: &Stage, time: Millis| {
        Claim::of_parts(
            stage,
            &[Part::Shuffle],
            time / (stage.totals.fetch_wait + stage.totals.shuffle_write_time.into()),
        )
    };
    let write_time = Millis::from(stage.totals.shuffle_write_time);
    let mut claims = vec![share_of_shuffling(stage, write_time)];
    let mut fetch_wait = Millis::ZERO;
    for reader in at.work.readers_of(stage) {
        // A join reads two shuffles, and each is charged its share of the wait.
        let wait = reader.totals.fetch_wait.times((written / reader.totals.shuffle_read_bytes).min(1.0));
        fetch_wait += wait;
        claims.push(share_of_shuffling(reader, wait));
    }
    let exchange = at.nodes().find(|node| matches!(node.operator, Operator::Exchange(_)));
    let fault = ShuffleSize { written, write_time, fetch_wait, is_rdd_code: !at.work.is_sql() };
    let compression = at.conf.set(&settings::SHUFFLE_COMPRESS, true);
    Some(at.found_at(exchange, fault).identified_by(Identity::Action).claiming(claims).advising(compression))
}

impl Explain for ShuffleSize {
    fn what(&self) -> String {
        let Self { written, write_time, fetch_wait, .. } = self;
        format!(
            "wrote {written} of shuffle; tasks spent {write_time} writing it and {fetch_wait} waiting for it"
        )
    }

    fn fix(&self) -> String {
        let fix = match self.is_rdd_code {
            true => {
                "Drop fields and filter rows before this shuffle, and combine before it (reduceByKey, not groupByKey)."
            }
            false => {
                "Drop columns and filter or pre-aggregate rows before this shuffle. If the same key is shuffled in every run, store the table bucketed by it."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["shuffle_write_bytes": self.written, "write_seconds": self.write_time, "fetch_wait_seconds": self.fetch_wait]
    }

    fn worth(&self) -> Worth {
        // Without a measured time, the size alone has to decide.
        if self.write_time > Millis::ZERO { Worth::InfoUnlessCostly } else { Worth::Always }
    }
}
