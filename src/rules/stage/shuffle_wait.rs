use super::lacks_tasks;
use crate::rules::advice::InForce;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Bytes, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId("shuffle-wait"),
    title: "wait for shuffle data",
    severities: &[Severity::Warning],
    fires_when: |limits| format!("waiting for shuffle data takes {} of a stage's run time (--fetch-wait-ratio)", percent(limits.fetch_wait_ratio)),
    explanation: "\
Tasks sat waiting for shuffle blocks from other executors. The executors that serve the blocks are short of disk or \
network, or pause to collect garbage, or too little is fetched at a time.

The cost is the share of the stage's time that was spent waiting.",
    check: Some(check),
    lacks: lacks_tasks,
};

const IN_FLIGHT: &str = "spark.reducer.maxSizeInFlight";
/// The first fetch of a task also opens connections, which is no fault.
const SHORTEST_WAIT: Millis = Millis::seconds(3);

fn check(run: &Check) -> Vec<Finding> {
    run.each_stage(|stage| {
        let (wait, ratio) = (stage.totals.fetch_wait, stage.totals.fetch_wait / stage.totals.run_time);
        // A wait longer than the tasks themselves is a misreport.
        if wait < SHORTEST_WAIT || !(run.thresholds.fetch_wait_ratio..=1.0).contains(&ratio) {
            return None;
        }
        let in_force = InForce::of(run.app, stage);
        let in_flight = in_force
            .get(IN_FLIGHT)
            .and_then(|size| Bytes::parse(size, Bytes::mib(1)))
            .unwrap_or(Bytes::mib(48));
        // A larger window helps only a task that fetches more than one window.
        let is_limited = stage.totals.shuffle_read_bytes.per(stage.totals.tasks) > in_flight;
        let setting = in_force
            .set(IN_FLIGHT, in_flight.times(2.0).max(Bytes::mib(48)).as_setting())
            .filter(|_| is_limited);
        let first = if setting.is_some() { "Fetch more at a time, and check" } else { "Check" };
        let what = format!(
            "tasks waited {wait} for {} of shuffle data, {} of their run time",
            stage.totals.shuffle_read_bytes,
            percent(ratio)
        );
        let finding = Finding::in_stage(&RULE, run.app, stage, what)
            .costing(Cost::of_work(stage, wait))
            .minor_if_cheap()
            .fix(format!(
                "{first} the disks, network and garbage collection of the executors that wrote the shuffle."
            ))
            .settings(setting)
            .evidence([("fetch_wait_ratio", ratio), ("fetch_wait_seconds", wait.as_seconds())]);
        Some(finding)
    })
}
