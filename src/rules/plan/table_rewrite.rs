use serde::{Deserialize, Serialize};

use super::lacks_plans;
use crate::model::{Operator, Plan, WriteMode};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, WorkCheck, Worth,
    evidence,
};
use crate::spark::engines::Metric;
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("table-rewrite"),
    title: "table rewrite",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a MERGE, UPDATE or DELETE writes {FACTOR}x the rows that it changes, and at least {FEWEST_ROWS}"),
    explanation: "\
Iceberg and Delta change a row by writing its whole file again, unless the table is set to record changes apart. \
When the changed rows are spread over all files, a small change rewrites the whole table.

Where the log does not count the changed rows, the rows of a MERGE's source, or those that match the condition, \
stand in for them.

The cost is the share of the rewrite that went into unchanged rows, up to four fifths of it.",
    example: Example {
        before: "spark.sql(\"MERGE INTO orders t USING changes s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *\")",
        after: "\
spark.sql(\"ALTER TABLE orders SET TBLPROPERTIES ('write.merge.mode' = 'merge-on-read')\")
spark.sql(\"MERGE INTO orders t USING changes s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *\")",
    },
    checks: &[Check::Work(check)],
    lacks: lacks_plans,
};

const FACTOR: f64 = 20.0;
const FEWEST_ROWS: Count = Count(100_000);
const MOST_SAVED: f64 = 0.8;
const SHORTEST: Millis = Millis::seconds(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableRewrite {
    written: Count,
    changed: Count,
}

fn check(check: WorkCheck) -> Option<Observation> {
    let (work, plan) = (check.work, check.work.plan()?);
    let of_root = work.query.as_ref()?.rows_changed_by_root;
    if of_root.is_none() && plan.write_mode() != Some(WriteMode::Rewrite) {
        return None;
    }
    let written = work.sum(|totals| totals.output_records);
    let counted = Some(of_root.unwrap_or(plan.total(Metric::RowsChanged))).filter(|&rows| rows > Count::ZERO);
    let changed = counted.or_else(|| matched_rows(plan))?;
    if written < FEWEST_ROWS || written / changed < FACTOR {
        return None;
    }
    let writer = work.stages.iter().max_by_key(|stage| stage.totals.output_records)?;
    let claims =
        work.stages.iter().map(|stage| Claim::of_stage(stage, MOST_SAVED * (1.0 - changed / written)));
    Some(
        check
            .at(writer)
            .found(TableRewrite { written, changed })
            .identified_by(Identity::Action)
            .claiming(claims),
    )
}

/// For a command that does not count the rows that it changes.
fn matched_rows(plan: &Plan) -> Option<Count> {
    let top = plan.nodes.first()?;
    // A MERGE changes no more rows than its source has, which is the smaller side of its join.
    if let Some(sides) = plan.chain(top).find(|node| node.join().is_some()).and_then(|join| plan.sides(join))
    {
        return sides.into_iter().filter_map(|side| plan.rows_of(side)).min();
    }
    // Iceberg first looks for the matching rows, in order to learn which files hold them.
    if let Some(search) = plan.nodes.iter().find(|node| node.operator == Operator::Subquery) {
        return plan.chain(search).find(|node| matches!(node.operator, Operator::Filter { .. }))?.rows();
    }
    let (scan, _) = plan.scans().next()?;
    Some(scan.rows()? - plan.rows_of(top)?).filter(|&deleted| deleted > Count::ZERO)
}

impl Explain for TableRewrite {
    fn what(&self) -> String {
        format!("rewrote {} in order to change at most {}", self.written.noun("row"), self.changed)
    }

    fn fix(&self) -> String {
        "Record changes apart from the data: set write.merge.mode, write.update.mode and write.delete.mode to merge-on-read in Iceberg, or delta.enableDeletionVectors in Delta. Or cluster the table so that the changed rows share few files, and name their partitions in the condition.".to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["rows_written": self.written, "rows_changed": self.changed]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
