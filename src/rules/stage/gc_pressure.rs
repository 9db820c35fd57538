use super::lacks_tasks;
use crate::rules::advice::InForce;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId("gc-pressure"),
    title: "garbage collection",
    severities: &[Severity::Warning],
    fires_when: |limits| format!("garbage collection takes {} of a stage's run time (--gc-ratio)", percent(limits.gc_ratio)),
    explanation: "\
The executors' JVMs spent a large share of the stage collecting garbage. Either the heap is nearly full, or the job \
makes many short-lived objects in a small young generation.

Every running task reports the same pause, so the ratio is sound but the sum is not time spent collecting.

The cost is that share of the stage's time.",
    check: Some(check),
    lacks: lacks_tasks,
};

fn check(run: &Check) -> Vec<Finding> {
    run.each_stage(|stage| {
        let (totals, ratio) = (&stage.totals, stage.totals.gc_ratio());
        if totals.gc_time == Millis::ZERO || ratio < run.thresholds.gc_ratio {
            return None;
        }
        let in_force = InForce::of(run.app, stage);
        let options = if in_force.is_local() { "spark.driver.extraJavaOptions" } else { "spark.executor.extraJavaOptions" };
        let limits_young = |option: &&str| ["-Xmn", "-XX:MaxNewSize", "-XX:NewRatio"].iter().any(|limit| option.starts_with(limit));
        let (fix, setting) = match in_force.get(options).unwrap_or_default().split(' ').find(limits_young) {
            Some(option) => (format!("The young generation is limited by {option} in {options}. Remove that, and let the JVM size it."), None),
            None => (
                format!("Give the heap more than its {}, cache less, or replace UDFs and RDD code, which make an object of every row, with built-in functions.", in_force.heap().1),
                in_force.more_heap(),
            ),
        };
        let what = format!("garbage collection took {} of the tasks' run time ({} of {})", percent(ratio), totals.gc_time, totals.run_time);
        let finding = Finding::in_stage(&RULE, run.app, stage, what)
            .costing(Cost::of_work(stage, totals.gc_time))
            .minor_if_cheap()
            .fix(fix)
            .settings(setting)
            .evidence([("gc_ratio", ratio), ("gc_seconds", totals.gc_time.as_seconds())]);
        Some(finding)
    })
}
