use serde::{Deserialize, Serialize};

use super::lacks_plans;
use crate::model::{Node, Operator, Plan};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    Worth, evidence,
};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("row-expansion"),
    title: "row expansion",
    severities: &[Severity::Warning],
    fires_when: |_| format!("explode() makes {EXPLODE_FACTOR}x the rows, or distinct counts {DISTINCT_FACTOR}x, and at least {FEWEST_ROWS}"),
    explanation: "\
An operator multiplied the rows, and the rest of the query had to handle them all. With several `countDistinct()` in \
one aggregation, Spark copies every row once for each. `explode()` makes a row of every element of an array.

An explode is a fault only if most of its rows are then dropped or shuffled, or if it makes 50 times the rows. One \
that is summed up on the spot, or that feeds a write, is what the job is for.

The cost is the share of the stage that went into the extra rows, up to four fifths of it. If those rows were \
shuffled, the same share of the next stage counts too.",
    example: Example {
        before: "events.groupBy(\"day\").agg(*[countDistinct(name) for name in columns])",
        after: "events.groupBy(\"day\").agg(*[approx_count_distinct(name) for name in columns])",
    },
    checks: &[Check::Node(check)],
    lacks: lacks_plans,
};

const DISTINCT_FACTOR: f64 = 3.0;
const EXPLODE_FACTOR: f64 = 5.0;
const HUGE_FACTOR: f64 = 50.0;
const FEWEST_ROWS: Count = Count(5_000_000);
const MOST_KEPT: f64 = 0.25;
const MOST_SAVED: f64 = 0.8;
const SHORTEST: Millis = Millis::seconds(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowExpansion {
    rows_in: Count,
    rows_out: Count,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Cause {
    Distincts,
    Explode,
    ExplodeThenFilter { kept: Count },
}

fn check(at: StageCheck, plan: &Plan, node: &Node) -> Option<Observation> {
    let is_explode = |node: &Node| matches!(node.operator, Operator::Generate { .. });
    let above = || plan.above(node).take_while(|above| at.stage.nodes.contains(&above.index));
    // Several explodes in a row are one expansion, judged at the last.
    let is_last_explode = is_explode(node) && !above().any(is_explode);
    if !is_last_explode && node.operator != (Operator::Expand { is_for_distincts: true }) {
        return None;
    }
    let of_stage = plan.chain(node).take_while(|below| at.stage.nodes.contains(&below.index));
    let first = of_stage.filter(|below| is_last_explode && is_explode(below)).last().unwrap_or(node);
    let (rows_in, rows_out) = (plan.rows_into(first).filter(|&rows| rows > Count::ZERO)?, node.rows()?);
    let (factor, shuffled) = (rows_out / rows_in, at.stage.totals.shuffle_write_records);
    let before_aggregate = above().take_while(|above| !matches!(above.operator, Operator::Aggregate(_)));
    let kept = before_aggregate
        .filter(|above| matches!(above.operator, Operator::Filter { .. } | Operator::Join(_)))
        .filter_map(Node::rows)
        .min();
    let is_written = at.stage.totals.output_records / rows_out >= 0.5;
    let cause = match kept.filter(|&kept| kept / rows_out <= MOST_KEPT) {
        _ if !is_last_explode => Cause::Distincts,
        Some(kept) => Cause::ExplodeThenFilter { kept },
        None if shuffled / rows_out >= 0.5 || (factor >= HUGE_FACTOR && !is_written) => Cause::Explode,
        None => return None,
    };
    if rows_out < FEWEST_ROWS || factor < if is_last_explode { EXPLODE_FACTOR } else { DISTINCT_FACTOR } {
        return None;
    }
    let is_shuffled_on = shuffled / rows_in >= 0.5;
    let stages = std::iter::once(at.stage).chain(at.work.readers_of(at.stage).filter(|_| is_shuffled_on));
    let claims = stages.map(|stage| Claim::of_stage(stage, MOST_SAVED * (1.0 - 1.0 / factor)));
    Some(
        at.found_at(Some(node), RowExpansion { rows_in, rows_out, cause })
            .identified_by(Identity::Action)
            .claiming(claims),
    )
}

impl Explain for RowExpansion {
    fn what(&self) -> String {
        let Self { rows_in, rows_out, .. } = *self;
        let growth = format!("{rows_in} rows into {rows_out} ({:.0}x)", rows_out / rows_in);
        match self.cause {
            Cause::Distincts => format!("several count distincts in one aggregation turned {growth}"),
            Cause::Explode => format!("explode() turned {growth}"),
            Cause::ExplodeThenFilter { kept } => {
                format!("explode() turned {growth}, of which only {kept} were kept")
            }
        }
    }

    fn fix(&self) -> String {
        let fix = match self.cause {
            Cause::Distincts => {
                "Use approx_count_distinct() where an estimate will do. Otherwise count each column in an aggregation of its own, and join the results."
            }
            Cause::Explode => {
                "Work on the array in place, with transform(), filter() or aggregate(). Or explode last: after joins and filters, and with only the columns that are needed."
            }
            Cause::ExplodeThenFilter { .. } => {
                "Filter the array before exploding it, with filter() or array_contains()."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["input_rows": self.rows_in, "output_rows": self.rows_out]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }

    fn kind(&self) -> &str {
        if self.cause == Cause::Distincts { "distinct" } else { "explode" }
    }
}
