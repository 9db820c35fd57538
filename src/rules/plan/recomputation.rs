use std::collections::{BTreeMap, BTreeSet};

use super::lacks_plans;
use crate::application::{Application, Node, Operator, Stage};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::text::Fingerprint;
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("recomputation"),
    title: "recomputation",
    severities: &[Severity::Warning],
    fires_when: |_| format!("the same costly scan or subplan runs in {FEWEST_RUNS} queries"),
    explanation: "\
Several actions each computed the same rows from the start, because a DataFrame is a recipe and not a result. Two \
subplans are the same if they do the same scan, join, window or costly function on the same input, and yield the \
same number of rows. Reading other columns of a Parquet or ORC table is other work.

The cost is that of every run after the first, less a fifth for reading the cache.",
    check: Some(check),
    lacks: lacks_plans,
};

const FEWEST_RUNS: usize = 3;
const SHORTEST_RUN: Millis = Millis::seconds(1);
const SAVED_BY_CACHE: f64 = 0.8;

/// One run of a subplan: its top node, and the stage that ran that node.
type Run<'a> = (&'a Stage, &'a Node);

fn check(run: &Check) -> Vec<Finding> {
    let app = run.app;
    let mut runs_of: BTreeMap<(Fingerprint, Count), Vec<Run>> = BTreeMap::new();
    let is_candidate = |stage: &&Stage| {
        !stage.is_micro_batch
            && stage.key.attempt == 0
            && stage.has_succeeded
            && stage.totals.run_time >= SHORTEST_RUN
    };
    for stage in app.stages.iter().filter(is_candidate) {
        let identify = |node: &Node| node.computation.zip(app.query_of(stage)?.plan.rows_of(node));
        for (work, node) in app.nodes_of(stage).filter_map(|node| Some((identify(node)?, node))) {
            let runs = runs_of.entry(work).or_default();
            // One run for each action: within a query, many stages can report on one shared node.
            if work.1 > Count::ZERO && runs.iter().all(|(other, _)| other.query != stage.query) {
                runs.push((stage, node));
            }
        }
    }
    let mut repeated: Vec<_> = runs_of.into_values().filter(|runs| runs.len() >= FEWEST_RUNS).collect();
    // The subplan nearest the output is the one to cache, and what lies below it is cached with it.
    repeated.sort_by_cached_key(|runs| {
        std::cmp::Reverse((stages_of(app, runs[0]).len(), runs.len(), std::cmp::Reverse(runs[0].1.index)))
    });
    let mut counted = BTreeSet::new();
    let mut findings = Vec::new();
    for runs in repeated {
        if runs.iter().all(|(stage, _)| !counted.contains(&stage.key)) {
            counted.extend(runs.iter().flat_map(|&run| stages_of(app, run)).map(|stage| stage.key));
            findings.extend(report(app, &runs));
        }
    }
    findings
}

/// The stage that ran the node, and those that fed it.
fn stages_of<'a>(app: &'a Application, (stage, node): Run) -> Vec<&'a Stage> {
    let Some(subtree) = app.query_of(stage).map(|query| query.plan.subtree(node)) else { return Vec::new() };
    let of_query = app.stages.iter().filter(|other| other.query == stage.query);
    of_query.filter(|other| other.nodes.iter().any(|index| subtree.contains(index))).collect()
}

fn report(app: &Application, runs: &[Run]) -> Option<Finding> {
    let (first, node) = runs[0];
    let plan = &app.query_of(first)?.plan;
    // A projection or aggregation says little, so it is named after the rows that it works on.
    let named =
        plan.chain(node).find(|below| !matches!(below.operator, Operator::Other | Operator::Aggregate));
    // What the runs have in common takes at most as long as the quickest of them.
    let whole = |&run: &Run| {
        stages_of(app, run).iter().map(|stage| Cost::of_delay(stage, stage.wall())).sum::<Cost>()
    };
    let quickest = runs.iter().map(whole).max_by(|a, b| a.dearest_first(*b))?;
    let what = format!("the same {} were computed {} times", plan.rows_of(node)?.noun("row"), runs.len());
    let finding = Finding::at_node(&RULE, app, first, named, what)
        .identified_by(Fingerprint::of_shape(&named.unwrap_or(node).describe()))
        .costing(quickest.times(SAVED_BY_CACHE * (runs.len() - 1) as f64))
        .minor_if_cheap()
        .fix("Call cache() on the DataFrame before its first action and unpersist() after its last, or compute the results in one pass.")
        .evidence([("runs", runs.len() as f64)]);
    Some(finding)
}
