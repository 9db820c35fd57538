use super::{each_node, lacks_plans, missed_broadcast, rows_into};
use crate::application::{JoinKind, Operator};
use crate::rules::stage::{data_skew, gc_pressure, partition_count, shuffle_size, spill, straggler};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::Count;

pub static RULE: Rule = Rule {
    id: RuleId("join-explosion"),
    title: "exploding join",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a join yields {FACTOR}x the rows of its larger side, and at least {FEWEST_ROWS}"),
    explanation: "\
A join returned far more rows than went in, because its key repeats on both sides. Often a key column is missing from \
the condition or one side was meant to be unique, and then the result is wrong as well as slow.

The cost is the share of the stage that went into the extra rows, up to four fifths of it.",
    check: Some(check),
    lacks: lacks_plans,
};

const FACTOR: f64 = 10.0;
const FEWEST_ROWS: Count = Count(1_000_000);

fn check(run: &Check) -> Vec<Finding> {
    each_node(run, |stage, plan, join| {
        let Operator::Join(JoinKind::SortMerge | JoinKind::ShuffledHash | JoinKind::Broadcast) =
            join.operator
        else {
            return None;
        };
        let ((left, right), rows) = (rows_into(plan, join)?, join.rows?);
        let factor = rows / left.max(right);
        // A side that reports no rows was not measured.
        if factor < FACTOR || rows < FEWEST_ROWS || left.min(right) == Count::ZERO {
            return None;
        }
        let key = join.keys().map_or("The key".to_owned(), |keys| format!("`{keys}`"));
        let finding = Finding::at_node(&RULE, run.app, stage, Some(join), format!("joining {left} and {right} rows gave {rows} ({factor:.0}x)"))
            .costing(Cost::of_work(stage, stage.totals.task_time.times(0.8 * (1.0 - 1.0 / factor))))
            .minor_if_cheap()
            .fix(format!("{key} repeats on both sides. Add the missing key column, deduplicate or aggregate one side first, or apply the joins and filters that drop rows before this one."))
            .evidence([("left_rows", left.as_f64()), ("right_rows", right.as_f64()), ("output_rows", rows.as_f64())])
            // Uneven input files are skewed whatever is joined to them.
            .explains(stage.totals.reads_shuffle().then_some(&data_skew::RULE))
            .explains([&straggler::RULE, &spill::RULE, &gc_pressure::RULE, &shuffle_size::RULE, &partition_count::RULE, &missed_broadcast::RULE]);
        Some(finding)
    })
}
