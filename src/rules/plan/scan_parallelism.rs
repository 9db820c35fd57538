use crate::application::Operator;
use crate::rules::advice::{InForce, SPLIT_SIZE};
use crate::rules::stage::lacks_tasks;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("scan-parallelism"),
    title: "narrow scan",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a scan takes {SHORTEST} on at most half of the cores"),
    explanation: "\
A long scan ran in far fewer tasks than there were cores. The usual causes are a gzip file, which cannot be split, a \
JDBC read without a partition column, and a `coalesce()` that reaches back to the read.

The cost is how much sooner the stage would have ended on all cores.",
    check: Some(check),
    lacks: lacks_tasks,
};

const SHORTEST: Millis = Millis::seconds(5);

fn check(run: &Check) -> Vec<Finding> {
    run.each_stage(|stage| {
        let (app, totals, tasks, slots) = (run.app, &stage.totals, stage.partitions(), stage.slots());
        let working = stage.tasks.slowest.first().map(|task| task.duration - task.deserialize_time)?;
        if totals.reads_shuffle() || stage.key.attempt > 0 || tasks / slots > 0.5 || working < SHORTEST {
            return None;
        }
        let scan = app.nodes_of(stage).find(|node| node.operator == Operator::Scan);
        let is_jdbc = scan.is_some_and(|scan| scan.name.contains("JDBC"));
        let reads_files = totals.input_bytes >= Bytes::mib(1) && (scan.is_some() || stage.nodes.is_empty());
        let has = |name: &str| app.nodes_of(stage).any(|node| node.name.contains(name));
        // A limit is meant to read few partitions.
        if !(is_jdbc || reads_files) || has("CollectLimit") {
            return None;
        }
        let wanted = slots.times(2.0).0;
        let in_force = InForce::of(app, stage);
        let is_text = scan.is_none_or(|scan| ["csv", "json", "text"].iter().any(|format| scan.name.to_lowercase().contains(format)));
        let is_whole_files = scan.is_none_or(|scan| scan.files <= tasks || scan.detail.ends_with(".gz"));
        let (fix, setting) = if is_jdbc {
            (format!("Read the table in parallel: set partitionColumn, lowerBound, upperBound and numPartitions={}, as far as the database allows.", slots.0), None)
        } else if has("Coalesce") {
            ("coalesce() also narrows the read before it. Use repartition() instead.".to_owned(), None)
        } else if is_text && is_whole_files {
            (format!("A gzip or multi-line file is read by one task. Store it as many files or in a splittable format, or call repartition({wanted}) right after the read."), None)
        } else {
            let split = totals.input_bytes.per(Count(wanted)).as_setting();
            (format!("Read smaller splits. If each file is a single row group, call repartition({wanted}) right after the read."), in_force.lower(SPLIT_SIZE, split).filter(|_| scan.is_some()))
        };
        let amount = if is_jdbc { totals.input_records.noun("row") } else { totals.input_bytes.to_string() };
        let what = format!("read {amount} in {} for {}, with {} alive", tasks.noun("task"), stage.wall(), stage.cores().noun("core"));
        let finding = Finding::at_node(&RULE, app, stage, scan, what)
            .costing(Cost::of_delay(stage, working - totals.task_time.per(slots)))
            .minor_if_cheap()
            .fix(fix)
            .settings(setting)
            .evidence([("tasks", tasks.as_f64()), ("cores", stage.cores().as_f64())]);
        Some(finding)
    })
}
