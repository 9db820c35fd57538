use super::{gc_pressure, is_coalesced, lacks_tasks, shuffle_wait, straggler};
use crate::application::{Application, Operator, Stage};
use crate::rules::advice::InForce;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("partition-count"),
    title: "poor partition count",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |limits| {
        let most = Count(limits.max_partitions as u64);
        format!("a shuffle is read in under {}x the cores (--min-tasks-per-core) or over {most} partitions (--max-partitions)", limits.min_tasks_per_core)
    },
    explanation: "\
With too few partitions, cores stand idle while a few tasks do all the work. Cores are those alive during the stage. \
Small partitions that adaptive execution merged, and the single partition of a final aggregate or limit, are as they \
should be. The cost is how much sooner the stage would have ended on all cores.

With too many, scheduling a task costs more than running it, and that overhead is the cost. If the partitions are \
well filled (64 MiB or more each), the finding is only info.",
    check: Some(check),
    lacks: lacks_tasks,
};

/// The size that adaptive execution aims for.
const WELL_FILLED: Bytes = Bytes::mib(64);
const OVERHEAD_PER_TASK: Millis = Millis(10);

fn check(run: &Check) -> Vec<Finding> {
    run.each_stage(|stage| {
        // A retry runs only the partitions that are missing.
        if !stage.totals.reads_shuffle() || stage.key.attempt > 0 {
            None
        } else if run.has_too_many_partitions(stage) {
            Some(too_many(run.app, stage))
        } else {
            too_few(run, stage)
        }
    })
}

fn bytes_each(stage: &Stage) -> Bytes {
    stage.totals.shuffle_read_bytes.per(stage.totals.attempts())
}

fn too_few(run: &Check, stage: &Stage) -> Option<Finding> {
    let (app, partitions, slots) = (run.app, stage.partitions(), stage.slots());
    let wanted = slots.times(run.thresholds.min_tasks_per_core);
    let is_small = bytes_each(stage) <= WELL_FILLED;
    if stage.cores_alive == Count::ZERO
        || partitions >= wanted
        || (is_small && is_coalesced(app, stage))
        || is_final_step(app, stage)
    {
        return None;
    }
    let longest_run = stage.tasks.slowest.iter().map(|task| task.duration - task.deserialize_time).max()?;
    let start_up = stage.tasks.all.median(|task| task.deserialize_time).times(partitions.as_f64());
    let delay = longest_run - (stage.totals.task_time - start_up).per(slots);
    let (words, settings) = InForce::of(app, stage)
        .partitions(stage, wanted.max(Count((stage.totals.shuffle_read_bytes / Bytes::mib(128)) as u64)));
    let what = format!(
        "read {} of shuffle in only {}, with {} alive",
        stage.totals.shuffle_read_bytes,
        partitions.noun("partition"),
        stage.cores_alive.noun("core")
    );
    let finding = Finding::in_stage(&RULE, app, stage, what)
        .of_kind("few")
        .costing(Cost::of_delay(stage, delay))
        .minor_if_cheap()
        .fix(format!("{words}, so that every core has work."))
        .settings(settings)
        .evidence([("partitions", partitions.as_f64()), ("cores", stage.cores_alive.as_f64())]);
    Some(finding)
}

/// One task that only combines what the stage before it has already reduced, or takes a few rows.
fn is_final_step(app: &Application, stage: &Stage) -> bool {
    let totals = &stage.totals;
    let has = |operator| app.nodes_of(stage).any(|node| node.operator == operator);
    let is_a_handful = (Count::ONE..=Count(10_000)).contains(&totals.shuffle_read_records)
        && totals.shuffle_read_bytes < Bytes::mib(1);
    let is_global = app.exchanges_into(stage).any(|exchange| exchange.detail.contains("SinglePartition"));
    let is_global_result =
        is_global && !has(Operator::Window) && (has(Operator::Aggregate) || has(Operator::Limit));
    stage.partitions() == Count::ONE && (is_global_result || (stage.nodes.is_empty() && is_a_handful))
}

fn too_many(app: &Application, stage: &Stage) -> Finding {
    let (partitions, each) = (stage.partitions(), bytes_each(stage));
    let what = format!(
        "read {} of shuffle in {partitions} partitions of {each} each",
        stage.totals.shuffle_read_bytes
    );
    let finding = Finding::in_stage(&RULE, app, stage, what)
        .of_kind("many")
        .evidence([("partitions", partitions.as_f64()), ("bytes_per_partition", each.as_f64())]);
    if each >= WELL_FILLED {
        return finding
            .severity(Severity::Info)
            .fix("The partitions are well filled. Only shuffling less data would lower their number.");
    }
    let wanted =
        partitions.times(each / WELL_FILLED).max(stage.slots().times(2.0)).min(partitions.per(Count(2)));
    let overhead = stage.totals.task_time - stage.totals.run_time
        + OVERHEAD_PER_TASK.times((partitions - wanted).as_f64());
    let in_force = InForce::of(app, stage);
    let (words, settings) = in_force.partitions(stage, wanted);
    finding
        .costing(Cost::of_work(stage, overhead))
        .fix(format!("{words}, so that a task's work outweighs the cost of scheduling it."))
        .settings(settings)
        .explains([&gc_pressure::RULE, &straggler::RULE, &shuffle_wait::RULE])
}
