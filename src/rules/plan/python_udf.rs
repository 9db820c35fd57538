use super::{each_node, lacks_plans};
use crate::application::Operator;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("python-udf"),
    title: "Python UDF",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a row-at-a-time Python UDF gets {FEWEST_ROWS} rows in a costly stage"),
    explanation: "\
A Python function is called once for every row. Each row is serialised, sent to a Python process and sent back, and \
Spark cannot optimise through the call. Built-in functions are usually many times faster. pandas UDFs, which get whole \
batches, are left alone.

The cost is the time that the tasks' own threads were not computing, up to 50 microseconds a row: beyond that, it is \
the function's own work.",
    check: Some(check),
    lacks: lacks_plans,
};

const FEWEST_ROWS: Count = Count(50_000);
const MOST_SECONDS_PER_ROW: f64 = 50e-6;

fn check(run: &Check) -> Vec<Finding> {
    each_node(run, |stage, plan, node| {
        // Before Spark 3.4 the node counts no rows itself.
        let rows = Some(node)
            .filter(|node| node.operator == Operator::PythonRows)
            .and_then(|node| plan.rows_of(node));
        let rows = rows.filter(|&rows| rows >= FEWEST_ROWS)?;
        let totals = &stage.totals;
        let waiting = totals.run_time - totals.cpu_time.into() - totals.gc_time - totals.fetch_wait;
        let in_python = waiting.min(Millis::from_seconds(rows.as_f64() * MOST_SECONDS_PER_ROW));
        let finding = Finding::at_node(&RULE, run.app, stage, Some(node), format!("Python was called for each of {rows} rows, for about {in_python} of task time"))
            .costing(Cost::of_work(stage, in_python))
            .minor_if_cheap()
            .fix("Write the function with built-in column expressions. If it needs Python, make it a pandas_udf that works on whole columns.")
            .evidence([("rows", rows.as_f64()), ("python_seconds", in_python.as_seconds())]);
        Some(finding)
    })
}
