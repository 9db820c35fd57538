use super::{each_node, lacks_plans};
use crate::application::{Node, Operator, Plan};
use crate::rules::advice::InForce;
use crate::rules::stage::{shuffle_size, shuffle_wait, spill};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Bytes, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("missed-broadcast"),
    title: "missed broadcast",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a shuffle join has one side under {SMALL}, and the other is {SIZE_RATIO}x that"),
    explanation: "\
A join shuffled and sorted a large table in order to meet a small one. Broadcasting the small side leaves the large \
one where it is. Spark misses this when broadcasting is off, its threshold is lower than the side, or it has no \
statistics for the side.

Only sides that the join's type allows to be broadcast count.

The cost is the measured time of shuffling and sorting the large side, and 100 MiB a second for serialising it.",
    check: Some(check),
    lacks: lacks_plans,
};

const SMALL: Bytes = Bytes::mib(100);
const SIZE_RATIO: f64 = 10.0;
const SERIALISED_PER_SECOND: Bytes = Bytes::mib(100);

/// The exchange that feeds a side of a join directly, with nothing but a sort in between.
fn exchange_of<'a>(plan: &'a Plan, side: &'a Node) -> Option<&'a Node> {
    let passes_rows = |node: &&Node| {
        matches!(node.operator, Operator::Sort | Operator::AdaptiveRead | Operator::Reused)
            || node.name.ends_with("Source")
            || node.name.ends_with("MapStage")
    };
    plan.chain(side)
        .find(|node| !passes_rows(node))
        .filter(|node| node.operator == Operator::Exchange && node.data_size > Bytes::ZERO)
}

/// The exchanges of the small and the large side, if the small one could be broadcast.
fn lopsided<'a>(plan: &'a Plan, join: &'a Node) -> Option<(&'a Node, &'a Node)> {
    let [left, right] = plan.sides(join)?.map(|side| exchange_of(plan, side));
    let is = |kinds: &[&str]| kinds.iter().any(|kind| join.detail.contains(kind));
    let choices = [
        (right?, left?, is(&["Inner", "LeftOuter", "LeftSemi", "LeftAnti"])),
        (left?, right?, is(&["Inner", "RightOuter"])),
    ];
    let fits = |(small, large, is_allowed): &(&Node, &Node, bool)| {
        *is_allowed && small.data_size < SMALL && large.data_size / small.data_size >= SIZE_RATIO
    };
    choices.into_iter().find(fits).map(|(small, large, _)| (small, large))
}

pub fn small_side<'a>(plan: &'a Plan, join: &'a Node) -> Option<&'a Node> {
    lopsided(plan, join).map(|(small, _)| small)
}

fn check(run: &Check) -> Vec<Finding> {
    each_node(run, |stage, plan, join| {
        let is_shuffled = matches!(join.operator, Operator::Join(kind) if kind.shuffles());
        let (small, large) = lopsided(plan, join).filter(|_| is_shuffled && !stage.is_micro_batch)?;
        let writer = run
            .app
            .stages
            .iter()
            .find(|other| other.query == stage.query && other.nodes.contains(&large.index));
        let serialising = Millis::from_seconds(large.data_size / SERIALISED_PER_SECOND);
        let sorting: Millis =
            plan.inputs(join).filter(|side| side.operator == Operator::Sort).map(|sort| sort.time).sum();
        let writing =
            writer.map(|writer| Cost::of_work(writer, serialising + writer.totals.shuffle_write_time.into()));
        let cost = Cost::of_work(stage, sorting + serialising + stage.totals.fetch_wait)
            + writing.unwrap_or_default();

        let name = plan.origin(small).map(|origin| format!(" (`{origin}`)")).unwrap_or_default();
        let setting = InForce::of(run.app, stage).broadcast_up_to(small.data_size);
        let fix = match setting {
            Some(_) => "Wrap the small side in broadcast(), or let Spark broadcast tables of its size.",
            None => "Spark overestimated the small side. Wrap it in broadcast(), or run ANALYZE TABLE on it.",
        };
        let what = format!("shuffled {} to join it with only {}{name}", large.data_size, small.data_size);
        let finding = Finding::at_node(&RULE, run.app, stage, Some(join), what)
            .costing(cost)
            .minor_if_cheap()
            .fix(fix)
            .settings(setting)
            .evidence([
                ("small_side_bytes", small.data_size.as_f64()),
                ("large_side_bytes", large.data_size.as_f64()),
            ])
            .explains([&shuffle_wait::RULE, &spill::RULE]);
        Some(match writer {
            Some(writer) => finding.explains_at(writer.key, [&shuffle_size::RULE]),
            None => finding,
        })
    })
}
