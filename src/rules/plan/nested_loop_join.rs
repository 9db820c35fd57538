use serde::{Deserialize, Serialize};

use super::lacks_plans;
use super::sides::rows_into;
use crate::model::{JoinStrategy, Node, Plan};
use crate::rules::{
    Check, Claim, Example, Explain, Measure, Observation, Rule, RuleId, Severity, StageCheck, evidence,
};
use crate::units::Count;

pub static RULE: Rule = Rule {
    id: RuleId::new("nested-loop-join"),
    title: "nested-loop join",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a join without an equality compares {FEWEST_PAIRS} pairs of rows"),
    explanation: "\
A join has no equality between its two sides, so Spark compares every row with every other. Its time grows with the \
product of their sizes. Ranges, `OR`, `LIKE` and `NOT IN` in a join condition all lead here.

Joining to a handful of rows, as for a scalar subquery, is left alone.

The cost is the stage's time, divided between the pairs that were compared and the rows that were read or kept. A row \
counts as 20 pairs.",
    example: Example {
        before: "clicks.join(offers, clicks.time.between(offers.start, offers.end))",
        after: "\
by_day = offers.withColumn(\"day\", explode(sequence(to_date(\"start\"), to_date(\"end\"))))
clicks.join(by_day, (to_date(clicks.time) == by_day.day) & clicks.time.between(by_day.start, by_day.end))",
    },
    checks: &[Check::Node(check)],
    lacks: lacks_plans,
};

const FEWEST_PAIRS: Count = Count(10_000_000);
const A_HANDFUL: Count = Count(20);
/// Reading or passing on a row takes about as long as comparing this many pairs.
const PAIRS_PER_ROW: f64 = 20.0;
const MOST_SAVED: f64 = 0.95;
/// Where every pair is kept, the join may be meant.
const SAVED_OF_CROSS_JOIN: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NestedLoopJoin {
    pairs: Count,
    kept: Count,
    has_or: bool,
}

fn check(at: StageCheck, plan: &Plan, node: &Node) -> Option<Observation> {
    let (join, (left, right)) = (node.join()?, rows_into(plan, node)?);
    let kept = node.rows().unwrap_or_default();
    let pairs = match join.strategy {
        JoinStrategy::NestedLoop => left.times(right.as_f64()),
        // Each task reads both sides anew, so their row counts are inflated by the number of tasks.
        JoinStrategy::Cartesian => left.times(right / at.stage.partitions()).max(kept),
        _ => return None,
    };
    if pairs < FEWEST_PAIRS || left.min(right) <= A_HANDFUL {
        return None;
    }
    let fault = NestedLoopJoin { pairs, kept, has_or: join.has_or };
    let other_work = (left + right + kept).times(PAIRS_PER_ROW);
    let share = if fault.keeps_every_pair() {
        SAVED_OF_CROSS_JOIN
    } else {
        MOST_SAVED * (pairs / (pairs + other_work))
    };
    Some(at.found_at(Some(node), fault).claiming([Claim::of_stage(at.stage, share)]))
}

impl NestedLoopJoin {
    fn keeps_every_pair(&self) -> bool {
        self.kept / self.pairs > 0.9
    }
}

impl Explain for NestedLoopJoin {
    fn what(&self) -> String {
        format!("compared {} pairs of rows to keep {}", self.pairs, self.kept)
    }

    fn fix(&self) -> String {
        let fix = if self.keeps_every_pair() {
            "Every pair is kept. If that is not meant, add the missing join condition; if it is, shrink both sides first."
        } else if self.has_or {
            "Split the OR into one equality join for each branch and union them. Write NOT IN as NOT EXISTS."
        } else {
            "Add an equality to the join condition. For a range, put both sides into buckets (such as the day) and join on the bucket as well."
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["pairs": self.pairs, "output_rows": self.kept]
    }
}
