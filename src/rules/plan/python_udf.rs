use serde::{Deserialize, Serialize};

use super::lacks_plans;
use crate::model::{Node, Operator, Plan};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    evidence,
};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("python-udf"),
    title: "Python UDF",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a row-at-a-time Python UDF gets {FEWEST_ROWS} rows in a costly stage"),
    explanation: "\
A Python function is called once for every row. Each row is serialised, sent to a Python process and sent back, and \
Spark cannot optimise through the call. Built-in functions are usually many times faster. pandas UDFs, which get whole \
batches, are left alone.

The cost is the time that the tasks' own threads were not computing, up to 50 microseconds a row: beyond that, it is \
the function's own work.",
    example: Example {
        before: "users.withColumn(\"domain\", udf(lambda mail: mail.split(\"@\")[1])(\"mail\"))",
        after: "users.withColumn(\"domain\", substring_index(\"mail\", \"@\", -1))",
    },
    checks: &[Check::Node(check)],
    lacks: lacks_plans,
};

const FEWEST_ROWS: Count = Count(50_000);
const MOST_SECONDS_PER_ROW: f64 = 50e-6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PythonUdf {
    rows: Count,
    time: Millis,
}

fn check(at: StageCheck, plan: &Plan, node: &Node) -> Option<Observation> {
    let is_per_row = |node: &&Node| node.operator == Operator::Python { is_per_row: true };
    // The stage's wait is measured once, however many UDFs it has.
    at.nodes().find(is_per_row).filter(|first| first.index == node.index)?;
    // Before Spark 3.4 the node counts no rows itself.
    let rows = at
        .nodes()
        .filter(is_per_row)
        .filter_map(|node| plan.rows_of(node))
        .max()
        .filter(|&rows| rows >= FEWEST_ROWS)?;
    let totals = &at.stage.totals;
    let waiting = totals.run_time - totals.cpu_time.into() - totals.gc_time - totals.fetch_wait;
    let time = waiting.min(Millis::from_seconds(rows.as_f64() * MOST_SECONDS_PER_ROW));
    let claim = Claim::of_task_time(at.stage, time, 1.0);
    Some(at.found_at(Some(node), PythonUdf { rows, time }).identified_by(Identity::Action).claiming([claim]))
}

impl Explain for PythonUdf {
    fn what(&self) -> String {
        format!("Python was called for each of {} rows, for about {} of task time", self.rows, self.time)
    }

    fn fix(&self) -> String {
        "Write the function with built-in column expressions. If it needs Python, make it a pandas_udf that works on whole columns.".to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["rows": self.rows, "python_seconds": self.time]
    }
}
