use super::{each_node, lacks_plans};
use crate::application::Operator;
use crate::rules::advice::{BROADCAST_THRESHOLD, InForce};
use crate::rules::stage::{gc_pressure, large_result};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::Bytes;

pub static RULE: Rule = Rule {
    id: RuleId("large-broadcast"),
    title: "large broadcast",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a broadcast takes {LARGE} in memory"),
    explanation: "\
A table was broadcast that is large enough to hurt. The driver collects it and builds it alone while the cluster \
waits, and every executor holds a copy. The job fails when the table outgrows the driver's memory or Spark's limit of 8 GiB.

The cost is the time that the driver took to build and send it.",
    check: Some(check),
    lacks: lacks_plans,
};

const LARGE: Bytes = Bytes::mib(512);

fn check(run: &Check) -> Vec<Finding> {
    each_node(run, |stage, plan, node| {
        if node.operator != Operator::Broadcast || node.data_size < LARGE {
            return None;
        }
        let in_force = InForce::of(run.app, stage);
        let is_by_threshold = in_force.size(BROADCAST_THRESHOLD, Bytes::mib(10)) > Bytes::mib(100);
        let name = plan.origin(node).map(|origin| format!(" of `{origin}`")).unwrap_or_default();
        let on_driver = node.time - stage.wall();
        let what = format!(
            "broadcast {}{name} ({}), which took {}",
            node.data_size,
            node.rows.unwrap_or_default().noun("row"),
            node.time
        );
        let finding = Finding::at_node(&RULE, run.app, stage, Some(node), what)
            .costing(Cost::new(on_driver, on_driver.times(stage.cores().as_f64())))
            .fix("Drop columns and rows from this side, or let it be shuffled: remove any broadcast hint, or add a merge hint.")
            .settings(in_force.lower(BROADCAST_THRESHOLD, "100m").filter(|_| is_by_threshold))
            .evidence([("broadcast_bytes", node.data_size.as_f64())])
            .explains([&large_result::RULE, &gc_pressure::RULE]);
        Some(finding)
    })
}
