use std::collections::BTreeMap;

use super::lacks_plans;
use crate::application::{Application, Node, Operator, Stage};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::text::Fingerprint;
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("recomputation"),
    title: "recomputation",
    severities: &[Severity::Warning],
    fires_when: |_| format!("the same costly scan or subplan runs {FEWEST_RUNS} times"),
    explanation: "\
Several actions each computed the same rows from the start, because a DataFrame is a recipe and not a result. Two \
subplans are the same if they have the same operators, columns, filters and paths, and yield the same number of rows.

The cost is that of every run after the first, less a fifth for reading the cache.",
    check: Some(check),
    lacks: lacks_plans,
};

const FEWEST_RUNS: usize = 3;
const SHORTEST_RUN: Millis = Millis::seconds(1);
const SAVED_BY_CACHE: f64 = 0.8;

fn check(run: &Check) -> Vec<Finding> {
    let app = run.app;
    let mut runs_of: BTreeMap<(Fingerprint, Count), Vec<(&Stage, &Node)>> = BTreeMap::new();
    let is_candidate = |stage: &&Stage| {
        !stage.is_micro_batch
            && stage.key.attempt == 0
            && !stage.has_failed
            && stage.totals.run_time >= SHORTEST_RUN
    };
    for stage in app.stages.iter().filter(is_candidate) {
        for (node, rows) in
            app.nodes_of(stage).filter_map(|node| Some((node, rows_if_costly(app, stage, node)?)))
        {
            let runs = runs_of.entry((node.computation, rows)).or_default();
            if runs.last().is_none_or(|(last, _)| last.key != stage.key) {
                runs.push((stage, node));
            }
        }
    }
    let mut repeated: Vec<_> = runs_of.into_values().filter(|runs| runs.len() >= FEWEST_RUNS).collect();
    // The most runs first, and of those the subplan nearest the output, which is the one to cache.
    repeated.sort_by_key(|runs| (std::cmp::Reverse(runs.len()), runs[0].1.index));
    let mut counted = Vec::new();
    let mut findings = Vec::new();
    for runs in repeated {
        if runs.iter().all(|(stage, _)| !counted.contains(&stage.key)) {
            counted.extend(runs.iter().map(|(stage, _)| stage.key));
            findings.extend(report(app, &runs));
        }
    }
    findings
}

/// Its rows, if the node reads a table or works on one. Generated or cached rows cost nothing to get again.
fn rows_if_costly(app: &Application, stage: &Stage, node: &Node) -> Option<Count> {
    let plan = &app.query_of(stage)?.plan;
    let does_work = |node: &Node| {
        matches!(node.operator, Operator::Scan | Operator::Join(_) | Operator::Window | Operator::PythonRows)
    };
    let is_transport =
        matches!(node.operator, Operator::Write | Operator::AdaptiveRead | Operator::Reused | Operator::Sort);
    let mut own_work = plan.chain(node).take_while(|below| stage.nodes.contains(&below.index));
    plan.rows_of(node).filter(|&rows| rows > Count::ZERO && !is_transport && own_work.any(does_work))
}

fn report(app: &Application, runs: &[(&Stage, &Node)]) -> Option<Finding> {
    let (first, node) = runs[0];
    let plan = &app.query_of(first)?.plan;
    let work = plan.chain(node).find(|below| {
        !matches!(
            below.operator,
            Operator::Other | Operator::Exchange | Operator::Broadcast | Operator::Aggregate
        )
    })?;
    // What the stages have in common takes at most as long as the quickest of them.
    let shared = runs.iter().map(|(stage, _)| stage.totals.task_time).min()?.times(SAVED_BY_CACHE);
    let cost: Cost = runs[1..].iter().map(|(stage, _)| Cost::of_work(stage, shared)).sum();
    let what = format!("the same {} were computed {} times", plan.rows_of(node)?.noun("row"), runs.len());
    let finding = Finding::at_node(&RULE, app, first, Some(work), what)
        .identified_by(Fingerprint::of_shape(&work.describe()))
        .costing(cost)
        .minor_if_cheap()
        .fix("Call cache() on the DataFrame before its first action and unpersist() after its last, or compute the results in one pass.")
        .evidence([("runs", runs.len() as f64)]);
    Some(finding)
}
