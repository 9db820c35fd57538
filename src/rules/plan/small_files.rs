use serde::{Deserialize, Serialize};

use super::lacks_plans;
use crate::model::{Node, Operator, Plan};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    evidence,
};
use crate::spark::engines::Metric;
use crate::text::Fingerprint;
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("small-files"),
    title: "small files",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a scan or write touches {FEWEST_FILES} files that average under {SMALL}"),
    explanation: "\
A table is read or written as very many tiny files. Each has to be listed, opened and closed, which takes longer than \
its content does, above all in an object store. A write like this also slows down every job that reads the table later.

The cost is the share of the stage that 20 ms for each file would take, up to nine tenths of it.",
    example: Example {
        before: "orders.write.partitionBy(\"day\").parquet(path)",
        after: "orders.repartition(\"day\").write.partitionBy(\"day\").parquet(path)",
    },
    checks: &[Check::Node(check)],
    lacks: lacks_plans,
};

const FEWEST_FILES: Count = Count(500);
const SMALL: Bytes = Bytes::mib(1);
const TIME_PER_FILE: Millis = Millis(20);
const MOST_SAVED: f64 = 0.9;
const GOOD_SIZE: Bytes = Bytes::mib(128);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SmallFiles {
    files: Count,
    size: Bytes,
    access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Access {
    Read,
    WrittenByManyTasks,
    WrittenIntoManyPartitions,
}

fn check(at: StageCheck, _: &Plan, node: &Node) -> Option<Observation> {
    let (files, size) = (node.metric(Metric::Files), node.file_bytes());
    if files < FEWEST_FILES || size.per(files) >= SMALL || size == Bytes::ZERO {
        return None;
    }
    let access = match node.operator {
        Operator::Write(_) if files > at.stage.partitions() => Access::WrittenIntoManyPartitions,
        Operator::Write(_) => Access::WrittenByManyTasks,
        _ => Access::Read,
    };
    let table = Fingerprint::of_shape(node.location().map_or("", |location| location));
    let claim = Claim::of_task_time(at.stage, TIME_PER_FILE.times(files.as_f64()), MOST_SAVED);
    Some(
        at.found_at(Some(node), SmallFiles { files, size, access })
            .identified_by(Identity::Named(table))
            .claiming([claim]),
    )
}

impl SmallFiles {
    pub fn are_written(&self) -> bool {
        self.access != Access::Read
    }
}

impl Explain for SmallFiles {
    fn what(&self) -> String {
        let verb = if self.are_written() { "wrote" } else { "read" };
        format!("{verb} {} files of {} on average", self.files, self.size.per(self.files))
    }

    fn fix(&self) -> String {
        let enough = Count((self.size / GOOD_SIZE).ceil() as u64);
        match self.access {
            Access::WrittenIntoManyPartitions => "Every task writes a file into every output partition. Repartition by the partitionBy columns before the write, or partition by a coarser column.".to_owned(),
            Access::WrittenByManyTasks => format!("Call repartition({}) before the write.", enough.0),
            Access::Read => format!("Compact the table (its data would fit in {}), and make the job that writes it write larger files.", enough.noun("file")),
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["files": self.files, "average_file_bytes": self.size.per(self.files)]
    }

    fn kind(&self) -> &str {
        if self.are_written() { "write" } else { "read" }
    }
}
