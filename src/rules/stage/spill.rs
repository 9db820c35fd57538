use super::{gc_pressure, lacks_tasks, partition_count};
use crate::application::{Application, Stage};
use crate::rules::advice::{InForce, SPLIT_SIZE};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Setting, Severity};
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("spill"),
    title: "spill",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |limits| format!("a stage spills to disk, or (info) {} MiB from memory alone (--spill-memory-mb)", limits.spill_memory_mb),
    explanation: "\
A sort, join or aggregation did not fit in its task's share of memory, so it was written to disk and read back. \
Spark reports the same data twice, by its size in memory and on disk; that is one finding.

The fix makes each task's data fit: more partitions where the stage reads a shuffle, and smaller input splits or more \
memory where it does not.

Spark does not time spilling. The cost assumes that a task writes and rereads 50 MiB a second, and is at most half of the stage.",
    check: Some(check),
    lacks: lacks_tasks,
};

const SPILLED_PER_SECOND: Bytes = Bytes::mib(50);

fn check(run: &Check) -> Vec<Finding> {
    let least_in_memory = Bytes::mib(1).times(run.thresholds.spill_memory_mb).max(Bytes(1));
    run.each_stage(|stage| {
        let (disk, memory) = (stage.totals.disk_spill_bytes, stage.totals.memory_spill_bytes);
        let (severity, what) = if disk > Bytes::ZERO {
            (
                Severity::Warning,
                format!(
                    "{} of {} spilled {disk} to disk",
                    stage.spilling_tasks,
                    stage.totals.attempts().noun("task")
                ),
            )
        } else if memory >= least_in_memory {
            (Severity::Info, format!("tasks spilled {memory} from memory"))
        } else {
            return None;
        };
        let work = Millis::from_seconds(disk.max(memory.per(Count(4))) / SPILLED_PER_SECOND);
        let (fix, settings) = fix(run.app, stage);
        let is_loud = severity == Severity::Warning;
        let has_few_tasks = !run.has_too_many_partitions(stage);
        let finding = Finding::in_stage(&RULE, run.app, stage, what)
            .severity(severity)
            .costing(Cost::of_work(stage, work.min(stage.totals.task_time.times(0.5))))
            .fix(fix)
            .settings(settings)
            .evidence([("disk_spill_bytes", disk.as_f64()), ("memory_spill_bytes", memory.as_f64())])
            .explains((is_loud && work >= stage.totals.gc_time.times(0.5)).then_some(&gc_pressure::RULE))
            .explains((is_loud && has_few_tasks).then_some(&partition_count::RULE));
        Some(finding)
    })
}

fn fix(app: &Application, stage: &Stage) -> (String, Vec<Setting>) {
    const FRACTION: &str = "spark.memory.fraction";
    const RESERVED: Bytes = Bytes::mib(300);
    let in_force = InForce::of(app, stage);
    let fraction = in_force.get(FRACTION).and_then(|fraction| fraction.parse().ok()).unwrap_or(0.6);
    if fraction < 0.4 {
        let words = format!(
            "Only {fraction} of the heap is open to sorts and joins ({FRACTION}). Give them Spark's default share."
        );
        return (words, in_force.set(FRACTION, 0.6).into_iter().collect());
    }
    let tasks_per_executor = stage.slots().per(app.cluster.peak_executors);
    let room = (in_force.heap().1 - RESERVED).times(fraction).per(tasks_per_executor);
    // What a task spilled, and what it still held at the end, should fit into half of its room.
    let factor = ((stage.largest_spill + room) / room.per(Count(2))).clamp(2.0, 64.0).ceil();
    if stage.totals.reads_shuffle() {
        let wanted = stage.partitions().times(factor).max(stage.slots().times(2.0));
        let (words, settings) = in_force.partitions(stage, wanted);
        (format!("{words}, so that each task's data fits in its {room} of memory."), settings)
    } else if stage.query.is_some() && stage.totals.input_bytes > Bytes::ZERO {
        let split =
            in_force.size(SPLIT_SIZE, Bytes::mib(128)).min(stage.totals.input_bytes.per(stage.partitions()));
        let setting = in_force.lower(SPLIT_SIZE, split.times(1.0 / factor).max(Bytes::mib(8)).as_setting());
        (
            format!("Read smaller splits, so that each task's data fits in its {room} of memory."),
            setting.into_iter().collect(),
        )
    } else {
        (
            format!("Split the input into more partitions, or give each task more memory than its {room}."),
            in_force.more_heap().into_iter().collect(),
        )
    }
}
