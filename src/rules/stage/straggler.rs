use super::outlier::Outlier;
use super::{gc_pressure, lacks_tasks, partition_count, shuffle_wait};
use crate::rules::advice::InForce;
use crate::rules::plan::python_udf;
use crate::rules::{Check, Finding, Rule, RuleId, Severity};
use crate::units::Millis;

pub static RULE: Rule = Rule {
    id: RuleId("straggler"),
    title: "slow task",
    severities: &[Severity::Warning],
    fires_when: |limits| format!("a task with no more data than its peers takes {}x their time (--skew-ratio)", limits.skew_ratio),
    explanation: "\
One task was slow although it had no more data than the others, so changing keys or partitions will not help. \
The finding names its host and what it spent the time on: garbage collection, shuffle fetches, computing, or waiting \
for something outside the JVM, such as a database, storage or a Python worker.

Pauses of a second or two are normal on any machine and are left alone.

The cost is how much sooner the stage would have ended without the wait.",
    check: Some(check),
    lacks: lacks_tasks,
};

const SHORTEST_WAIT: Millis = Millis::seconds(2);

fn check(run: &Check) -> Vec<Finding> {
    run.each_stage(|stage| {
        let outlier = Outlier::of(stage, run.thresholds.skew_ratio).filter(Outlier::is_straggler)?;
        // In a run of a few seconds even a short pause is most of it.
        if outlier.excess() < SHORTEST_WAIT.min(run.floor().times(10.0)) {
            return None;
        }
        let task = outlier.task;
        let in_force = InForce::of(run.app, stage);
        let is_mostly = |time: Millis| time / outlier.excess() >= 0.5;
        let (cause, fix, symptom) = if is_mostly(task.gc_time) {
            (
                format!("spent {} in garbage collection", task.gc_time),
                "Look at what else filled that executor's heap, such as cached data.",
                Some(&gc_pressure::RULE),
            )
        } else if is_mostly(task.fetch_wait) {
            (
                format!("waited {} for shuffle data", task.fetch_wait),
                "Check the network of that host and the disks of those that served it.",
                Some(&shuffle_wait::RULE),
            )
        } else if is_mostly(task.cpu_time) {
            (
                format!("computed for {}", task.cpu_time),
                "Look for a few rows that are very costly to process, or for a slow host.",
                None,
            )
        } else {
            (
                "waited on something outside the JVM".to_owned(),
                "Put a timeout on its calls to outside services, and check that host's disk and network.",
                None,
            )
        };
        let speculation = in_force
            .set("spark.speculation", true)
            .filter(|_| !in_force.is_local() && !is_mostly(task.cpu_time));
        let remedy = if speculation.is_some() {
            " If the task is safe to run twice, speculation starts a copy on another host."
        } else {
            ""
        };
        let host = if task.host.is_empty() { String::new() } else { format!(" on {}", task.host) };
        let what = format!(
            "task {}{host} took {} vs {} for its peers, with no more data; it {cause}",
            task.id, task.duration, outlier.usual
        );
        let finding = Finding::in_stage(&RULE, run.app, stage, what)
            .costing(outlier.cost(stage))
            .minor_if_cheap()
            .on_host(&task.host)
            .fix(format!("{fix}{remedy}"))
            .settings(speculation)
            .evidence([
                ("task_seconds", task.duration.as_seconds()),
                ("peer_seconds", outlier.usual.as_seconds()),
                ("cpu_seconds", task.cpu_time.as_seconds()),
            ])
            .explains(symptom.into_iter().chain([&python_udf::RULE]))
            .explains(
                (stage.partitions() >= stage.slots() && !run.has_too_many_partitions(stage))
                    .then_some(&partition_count::RULE),
            );
        Some(finding)
    })
}
