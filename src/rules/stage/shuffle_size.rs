use super::{lacks_tasks, shuffle_wait};
use crate::application::Operator;
use crate::rules::advice::InForce;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Bytes, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("shuffle-size"),
    title: "large shuffle",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |limits| format!("a stage writes {} GiB of shuffle (--shuffle-gb)", limits.shuffle_gb),
    explanation: "\
A stage wrote a lot of data for the next one to fetch. Every byte is serialised, written to disk and sent over the \
network, so dropping columns and rows before the shuffle is often the cheapest speed-up.

A big job has many such shuffles that cost it little. A shuffle that was measured to cost less than a minor \
finding is only info, and more than three of those are reported as one.

The cost is the stage's shuffle write time and its readers' fetch wait.",
    check: Some(check),
    lacks: lacks_tasks,
};

fn check(run: &Check) -> Vec<Finding> {
    let least = Bytes::gib(1).times(run.thresholds.shuffle_gb).max(Bytes(1));
    run.each_stage(|stage| {
        let written = Some(stage.totals.shuffle_write_bytes).filter(|&written| written >= least)?;
        let write_time = Millis::from(stage.totals.shuffle_write_time);
        let readers: Vec<_> = run.app.readers_of(stage).collect();
        // A join reads two shuffles, and each is charged its share of the wait.
        let waits = readers.iter().map(|reader| (reader, reader.totals.fetch_wait.times((written / reader.totals.shuffle_read_bytes).min(1.0))));
        let wait: Millis = waits.clone().map(|(_, wait)| wait).sum();
        let cost = Cost::of_work(stage, write_time) + waits.map(|(reader, wait)| Cost::of_work(reader, wait)).sum();

        let in_force = InForce::of(run.app, stage);
        let compression = in_force.set("spark.shuffle.compress", true).filter(|_| !in_force.flag("spark.shuffle.compress", true));
        let fix = match stage.query {
            Some(_) => "Drop columns and filter or pre-aggregate rows before this shuffle. If the same key is shuffled in every run, store the table bucketed by it.",
            None => "Drop fields and filter rows before this shuffle, and combine before it (reduceByKey, not groupByKey).",
        };
        let exchange = run.app.nodes_of(stage).find(|node| node.operator == Operator::Exchange);
        let what = format!("wrote {written} of shuffle; tasks spent {write_time} writing it and {wait} waiting for it");
        let finding = Finding::at_node(&RULE, run.app, stage, exchange, what)
            .severity(if write_time > Millis::ZERO && cost.wall() < run.floor() { Severity::Info } else { Severity::Warning })
            .costing(cost)
            .fix(fix)
            .settings(compression)
            .evidence([("shuffle_write_bytes", written.as_f64()), ("write_seconds", write_time.as_seconds()), ("fetch_wait_seconds", wait.as_seconds())]);
        Some(readers.iter().fold(finding, |finding, reader| finding.explains_at(reader.key, [&shuffle_wait::RULE])))
    })
}
