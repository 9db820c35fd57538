use super::{each_node, lacks_plans};
use crate::application::Operator;
use crate::rules::stage::{gc_pressure, partition_count, straggler};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::text::Fingerprint;
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("small-files"),
    title: "small files",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a scan or write touches {FEWEST_FILES} files that average under {SMALL}"),
    explanation: "\
A table is read or written as very many tiny files. Each has to be listed, opened and closed, which takes longer than \
its content does, above all in an object store. A write like this also slows down every job that reads the table later.

The cost assumes 20 ms of task time for each file, and adds the time that the driver spent listing them.",
    check: Some(check),
    lacks: lacks_plans,
};

const FEWEST_FILES: Count = Count(500);
const SMALL: Bytes = Bytes::mib(1);
const TIME_PER_FILE: Millis = Millis(20);
const GOOD_SIZE: Bytes = Bytes::mib(128);

fn check(run: &Check) -> Vec<Finding> {
    each_node(run, |stage, _, node| {
        let average = node.file_bytes.per(node.files);
        if node.files < FEWEST_FILES || average >= SMALL || node.file_bytes == Bytes::ZERO {
            return None;
        }
        let enough = Count((node.file_bytes / GOOD_SIZE).ceil() as u64);
        let (verb, fix) = match node.operator {
            Operator::Write if node.files > stage.partitions() => (
                "wrote",
                "Every task writes a file into every output partition. Repartition by the partitionBy columns before the write, or partition by a coarser column.".to_owned(),
            ),
            Operator::Write => ("wrote", format!("Call repartition({}) before the write.", enough.0)),
            _ => ("read", format!("Compact the table (its data would fit in {}), and make the job that writes it write larger files.", enough.noun("file"))),
        };
        let listing = Cost::new(node.time, node.time.times(stage.cores().as_f64()));
        let what = format!("{verb} {} files of {average} on average", node.files);
        let finding = Finding::at_node(&RULE, run.app, stage, Some(node), what)
            .identified_by(Fingerprint::of_shape(&node.detail).with(verb))
            .costing(Cost::of_work(stage, TIME_PER_FILE.times(node.files.as_f64())) + listing)
            .minor_if_cheap()
            .fix(fix)
            .evidence([("files", node.files.as_f64()), ("average_file_bytes", average.as_f64())])
            .explains([&partition_count::RULE, &straggler::RULE, &gc_pressure::RULE]);
        Some(finding)
    })
}
