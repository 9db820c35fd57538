use super::{each_node, lacks_plans, rows_into, scan_parallelism};
use crate::application::{JoinKind, Operator};
use crate::rules::stage::{gc_pressure, partition_count, shuffle_size, straggler};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("nested-loop-join"),
    title: "nested-loop join",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a join without an equality compares {FEWEST_PAIRS} pairs of rows"),
    explanation: "\
A join has no equality between its two sides, so Spark compares every row with every other. Its time grows with the \
product of their sizes. Ranges, `OR`, `LIKE` and `NOT IN` in a join condition all lead here.

Joining to a handful of rows, as for a scalar subquery, is left alone.

The cost assumes 50 ns for each pair, up to nine tenths of the stage.",
    check: Some(check),
    lacks: lacks_plans,
};

const FEWEST_PAIRS: Count = Count(10_000_000);
const A_HANDFUL: Count = Count(20);
const SECONDS_PER_PAIR: f64 = 50e-9;

fn check(run: &Check) -> Vec<Finding> {
    each_node(run, |stage, plan, join| {
        let (left, right) = rows_into(plan, join)?;
        let pairs = match join.operator {
            Operator::Join(JoinKind::NestedLoop) => left.times(right.as_f64()),
            // Each task reads both sides anew, so their row counts are inflated by the number of tasks.
            Operator::Join(JoinKind::Cartesian) => {
                left.times(right / stage.partitions()).max(join.rows.unwrap_or_default())
            }
            _ => return None,
        };
        if pairs < FEWEST_PAIRS || left.min(right) <= A_HANDFUL {
            return None;
        }
        let kept = join.rows.unwrap_or_default();
        let work =
            Millis::from_seconds(pairs.as_f64() * SECONDS_PER_PAIR).min(stage.totals.task_time.times(0.9));
        let fix = if kept / pairs > 0.9 {
            "Every pair is kept. If that is not meant, add the missing join condition; if it is, shrink both sides first."
        } else if join.detail.contains(" OR ") {
            "Split the OR into one equality join for each branch and union them. Write NOT IN as NOT EXISTS."
        } else {
            "Add an equality to the join condition. For a range, put both sides into buckets (such as the day) and join on the bucket as well."
        };
        let finding = Finding::at_node(
            &RULE,
            run.app,
            stage,
            Some(join),
            format!("compared {pairs} pairs of rows to keep {kept}"),
        )
        .costing(Cost::of_work(stage, work))
        .minor_if_cheap()
        .fix(fix)
        .evidence([("pairs", pairs.as_f64()), ("output_rows", kept.as_f64())])
        .explains([
            &partition_count::RULE,
            &scan_parallelism::RULE,
            &gc_pressure::RULE,
            &straggler::RULE,
            &shuffle_size::RULE,
        ]);
        Some(finding)
    })
}
