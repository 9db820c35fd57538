use serde::{Deserialize, Serialize};

use crate::model::{Format, Node, Operator, Part};
use crate::rules::stage::lacks_tasks;
use crate::rules::{
    Advise, Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity,
    StageCheck, evidence,
};
use crate::spark::engines::Metric;
use crate::spark::{format_size, settings};
use crate::text::Fingerprint;
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("scan-parallelism"),
    title: "narrow scan",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a scan takes {SHORTEST} on at most half of the cores"),
    explanation: "\
A long scan ran in far fewer tasks than there were cores. The usual causes are a gzip file, which cannot be split, a \
JDBC read without a partition column, and a `coalesce()` that reaches back to the read.

The cost is the time for which the other cores stood idle. Cores that another stage used do not count.",
    example: Example {
        before: "spark.read.jdbc(url, \"orders\")",
        after: "spark.read.jdbc(url, \"orders\", column=\"id\", lowerBound=0, upperBound=10**7, numPartitions=16)",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

const SHORTEST: Millis = Millis::seconds(5);
const LEAST_READ: Bytes = Bytes::mib(1);
/// Behind a narrow read, a repartition spreads the work and the read itself stays as it is.
const SAVED_OF_WHOLE_FILES: f64 = 0.9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScanParallelism {
    bytes: Bytes,
    rows: Count,
    tasks: Count,
    cores: Count,
    duration: Millis,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Cause {
    Jdbc,
    Coalesce,
    WholeFiles,
    LargeSplits,
    Connector,
    RddSplits,
}

fn check(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    let working = stage.tasks.slowest.first().map(|task| task.duration - task.deserialize_time)?;
    let is_narrow = stage.partitions() / stage.slots() <= 0.5 && working >= SHORTEST;
    // `take` and `limit` are meant to read few partitions.
    let is_partial = stage.partitions() < stage.lineage.partitions || stage.key.attempt > 0;
    if !is_narrow || is_partial || totals.reads_shuffle() || stage.lineage.reads_a_cache() {
        return None;
    }
    let scan = at.nodes().filter(|node| node.scan().is_some()).max_by_key(|node| node.file_bytes());
    let bytes = totals.input_bytes.max(scan.map(Node::file_bytes).unwrap_or_default());
    let cause = cause(at, scan);
    if cause != Cause::Jdbc && (bytes < LEAST_READ || (scan.is_none() && !stage.nodes.is_empty())) {
        return None;
    }
    let split = format_size(bytes.per(stage.slots().times(2.0)));
    let smaller_splits = at.conf.lower(&settings::SPLIT_SIZE, split).filter(|_| cause == Cause::LargeSplits);
    let share =
        working / stage.tasks.longest() * if cause == Cause::WholeFiles { SAVED_OF_WHOLE_FILES } else { 1.0 };
    let location = scan.and_then(Node::location).or(stage.lineage.source.as_ref());
    // One fix mends every read of files that cannot be split, and every read of one table.
    let identity = match (cause, location) {
        (Cause::WholeFiles, _) => Identity::Run,
        (Cause::Jdbc | Cause::LargeSplits | Cause::Connector, Some(location)) => {
            Identity::Named(Fingerprint::of_shape(location))
        }
        _ => Identity::Action,
    };
    let (tasks, cores) = (stage.partitions(), stage.cores());
    let fault =
        ScanParallelism { bytes, rows: totals.input_records, tasks, cores, duration: stage.wall(), cause };
    let claim = Claim::of_parts(stage, Part::IDLE_IN_STAGE, share);
    Some(at.found_at(scan, fault).identified_by(identity).claiming([claim]).advising(smaller_splits))
}

fn cause(at: StageCheck, node: Option<&Node>) -> Cause {
    let has_a_task_for_each_file =
        node.is_none_or(|node| node.metric(Metric::Files) <= at.stage.partitions());
    let is_gzip = node.and_then(Node::location).is_some_and(|location| location.ends_with(".gz"));
    match node.and_then(Node::scan).map(|scan| scan.format) {
        _ if at.nodes().any(|node| matches!(node.operator, Operator::Coalesce { .. })) => Cause::Coalesce,
        Some(Format::Jdbc) => Cause::Jdbc,
        Some(format) if format.is_text() && (has_a_task_for_each_file || is_gzip) => Cause::WholeFiles,
        Some(format) if format.is_file_source() => Cause::LargeSplits,
        Some(_) => Cause::Connector,
        None if at.stage.partitions() == Count::ONE
            || at.stage.lineage.source.as_ref().is_some_and(|path| path.ends_with(".gz")) =>
        {
            Cause::WholeFiles
        }
        None => Cause::RddSplits,
    }
}

impl Explain for ScanParallelism {
    fn what(&self) -> String {
        let amount = if self.cause == Cause::Jdbc { self.rows.noun("row") } else { self.bytes.to_string() };
        format!(
            "read {amount} in {} for {}, with {} alive",
            self.tasks.noun("task"),
            self.duration,
            self.cores.noun("core")
        )
    }

    fn fix(&self) -> String {
        let wanted = self.cores.times(2.0).0;
        match self.cause {
            Cause::Jdbc => format!(
                "Read the table in parallel: set partitionColumn, lowerBound, upperBound and numPartitions={}, as far as the database allows.",
                self.cores.0
            ),
            Cause::Coalesce => {
                "coalesce() also narrows the read before it. Use repartition() instead.".to_owned()
            }
            Cause::WholeFiles => format!(
                "A gzip or multi-line file is read by one task. Store it as many files or in a splittable format, or call repartition({wanted}) right after the read."
            ),
            Cause::LargeSplits => format!(
                "Read smaller splits. If each file is a single row group, call repartition({wanted}) right after the read."
            ),
            Cause::Connector => format!(
                "Lower the source's own split size (for Iceberg, the read option split-size), or call repartition({wanted}) right after the read."
            ),
            Cause::RddSplits => format!(
                "Pass minPartitions={wanted} to the read. If the files are gzip, which cannot be split, call repartition({wanted}) right after it."
            ),
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["tasks": self.tasks, "cores": self.cores]
    }
}
