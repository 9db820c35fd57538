use serde::{Deserialize, Serialize};

use crate::model::Part;
use crate::rules::plan::lacks_queries;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, WorkCheck, Worth,
    evidence,
};
use crate::spark::engines::Metric;
use crate::spark::settings;
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("slow-commit"),
    title: "slow commit",
    severities: &[Severity::Warning],
    fires_when: |_| format!("writes run on for {SHORTEST} after their last task"),
    explanation: "\
A write's tasks had all ended, and the driver went on alone: it moved each file into place, replaced partitions or \
registered them in the metastore. That takes longer with every file and partition, above all in an object store, \
where a move is a copy.

The first second after each write is left alone.

The cost is nine tenths of the rest.",
    example: Example {
        before: "orders.write.partitionBy(\"day\", \"shop\").parquet(path)",
        after: "orders.repartition(\"day\").write.partitionBy(\"day\").parquet(path)",
    },
    checks: &[Check::Work(check)],
    lacks: lacks_queries,
};

const USUAL: Millis = Millis::seconds(1);
const SHORTEST: Millis = Millis::seconds(5);
const SAVED_SHARE: f64 = 0.9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlowCommit {
    time: Millis,
    files: Count,
    partitions: Count,
    /// It writes to S3 with the committer that renames.
    copies_objects: bool,
}

fn check(check: WorkCheck) -> Option<Observation> {
    let time = check.work.ledger[Part::Commit].wall();
    if time <= USUAL || check.work.is_micro_batch {
        return None;
    }
    let write = check.work.plan().and_then(|plan| plan.write());
    let metric = |metric| write.map(|(node, _)| node.metric(metric)).unwrap_or_default();
    let is_on_s3a = write.is_some_and(|(_, write)| write.target.starts_with("s3a:"));
    let fault = SlowCommit {
        time,
        files: metric(Metric::Files),
        partitions: metric(Metric::Partitions),
        copies_objects: is_on_s3a
            && check.conf.given(&settings::S3A_COMMITTER).is_none_or(|name| name == "file"),
    };
    let claim = Claim::outside_stages(&[Part::Commit], SAVED_SHARE * ((time - USUAL) / time));
    Some(check.found(fault).identified_by(Identity::Action).claiming([claim]))
}

impl Explain for SlowCommit {
    fn what(&self) -> String {
        let amount = match (self.files, self.partitions) {
            (Count::ZERO, _) => "its output".to_owned(),
            (files, Count::ZERO) => files.noun("file"),
            (files, partitions) => format!("{} in {}", files.noun("file"), partitions.noun("partition")),
        };
        format!("the write ran on for {} after its last task, committing {amount}", self.time)
    }

    fn fix(&self) -> String {
        let committer = match self.copies_objects {
            true => {
                "On S3 each file is copied into place: use the S3A magic committer, or write to Delta or Iceberg."
            }
            false => {
                "Delta and Iceberg commit without moving files or calling the metastore for each partition."
            }
        };
        format!(
            "Write fewer files and partitions: partition by a coarser column, and repartition by it before the write. {committer}"
        )
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["commit_seconds": self.time, "files": self.files, "partitions": self.partitions]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
