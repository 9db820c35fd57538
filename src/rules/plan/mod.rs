//! Rules that read SQL plans.

pub mod join_explosion;
pub mod large_broadcast;
pub mod missed_broadcast;
pub mod nested_loop_join;
pub mod python_udf;
pub mod recomputation;
pub mod scan_parallelism;
pub mod small_files;

use super::{Check, Finding};
use crate::application::{Application, Node, Plan, Stage};
use crate::units::Count;

/// Runs `check` on each node of each stage, and keeps a stage's dearest finding.
fn each_node(run: &Check, check: impl Fn(&Stage, &Plan, &Node) -> Option<Finding>) -> Vec<Finding> {
    // A node's metrics cover all attempts of its stage.
    run.each_stage(|stage| {
        let plan = &run.app.query_of(stage).filter(|_| stage.key.attempt == 0)?.plan;
        run.app
            .nodes_of(stage)
            .filter_map(|node| check(stage, plan, node))
            .min_by(|a, b| a.cost.dearest_first(b.cost))
    })
}

/// The rows of a join's left and right side.
fn rows_into(plan: &Plan, join: &Node) -> Option<(Count, Count)> {
    let [left, right] = plan.sides(join)?;
    plan.rows_of(left).zip(plan.rows_of(right))
}

fn lacks_plans(app: &Application) -> Option<&'static str> {
    let has_none = app.queries.is_empty() && app.stages.iter().any(|stage| stage.query.is_some());
    has_none.then_some("the log has no SQL events; see spark.eventLog.excludedPatterns")
}
