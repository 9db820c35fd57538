use super::{gc_pressure, lacks_tasks};
use crate::application::Operator;
use crate::rules::advice::{InForce, MAX_RESULT_SIZE};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Bytes, percent};

pub static RULE: Rule = Rule {
    id: RuleId("large-result"),
    title: "large result",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a stage sends the driver half of {MAX_RESULT_SIZE}, or 1 GiB where there is no limit"),
    explanation: "\
An action such as `collect()` or `toPandas()` pulled a lot of data into the driver. The job fails on the day that the \
result passes `spark.driver.maxResultSize` or the driver's memory.

The cost is the time that the tasks spent outside their own work, most of which is sending the result.",
    check: Some(check),
    lacks: lacks_tasks,
};

fn check(run: &Check) -> Vec<Finding> {
    let limit = InForce::of(run.app, None).size(MAX_RESULT_SIZE, Bytes::gib(1));
    run.each_stage(|stage| {
        let totals = &stage.totals;
        let result = totals.result_bytes;
        let of_limit = match limit {
            Bytes::ZERO if result >= Bytes::gib(1) => "with no limit set".to_owned(),
            Bytes(1..) if result / limit >= 0.5 => format!("{} of the limit of {limit}", percent(result / limit)),
            _ => return None,
        };
        let is_broadcast = run.app.nodes_of(stage).any(|node| node.operator == Operator::Broadcast);
        let fix = if totals.shuffle_write_bytes > Bytes::ZERO {
            "These are the reports of very many tasks. Use fewer, larger partitions in this stage."
        } else if is_broadcast {
            "The driver collects this side of a join in order to broadcast it. Make it smaller, or let it be shuffled."
        } else {
            "Write the result to storage, or aggregate or limit it before collecting. toLocalIterator() brings one partition at a time."
        };
        let finding = Finding::in_stage(&RULE, run.app, stage, format!("sent {result} to the driver, {of_limit}"))
            .costing(Cost::of_work(stage, totals.task_time - totals.run_time))
            .fix(fix)
            .evidence([("result_bytes", result.as_f64()), ("limit_bytes", limit.as_f64())])
            .explains([&gc_pressure::RULE]);
        Some(finding)
    })
}
