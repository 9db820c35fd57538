use super::outlier::Outlier;
use super::{gc_pressure, lacks_tasks, partition_count, shuffle_wait, spill};
use crate::application::{Application, Node, Operator, Stage};
use crate::rules::advice::{ADVISORY_SIZE, InForce};
use crate::rules::plan::missed_broadcast;
use crate::rules::{Check, Finding, Rule, RuleId, Setting, Severity};
use crate::units::{Bytes, Count};

pub static RULE: Rule = Rule {
    id: RuleId("data-skew"),
    title: "skew",
    severities: &[Severity::Warning],
    fires_when: |limits| format!("the longest of 3 or more tasks takes {}x the median (--skew-ratio)", limits.skew_ratio),
    explanation: "\
One task got far more data than the others, so the stage waits for it while the other cores stand idle. \
The usual cause is a hot key, often null or a default value, in a join, a window or a grouping.

In a join, broadcast the small side or let adaptive execution split the hot partition. No setting helps a window or a \
grouping: filter the hot value out, handle it apart, or salt the key.

An executor's first tasks are slow because its JVM is warming up, so they are compared only with each other, unless \
their record counts show the skew. A slow task that had no more data than its peers is a `straggler` instead.

The cost is the time that the stage waited for that task, and the other cores for that long. With few cores the \
saving is smaller, since the work still has to be done.",
    check: Some(check),
    lacks: lacks_tasks,
};

fn check(run: &Check) -> Vec<Finding> {
    run.each_stage(|stage| {
        let outlier =
            Outlier::of(stage, run.thresholds.skew_ratio).filter(|outlier| !outlier.is_straggler())?;
        let (task, sample) = (outlier.task, &stage.tasks.all);
        let median = sample.median_duration();
        let (records, bytes) =
            (sample.median(|task| task.records_read), sample.median(|task| task.bytes_read));
        let data = match outlier.data_ratio {
            Some(_) if task.records_read / records >= 2.0 => {
                format!("; it read {} records vs {records}", task.records_read)
            }
            Some(_) if task.bytes_read / bytes >= 2.0 => format!("; it read {} vs {bytes}", task.bytes_read),
            Some(ratio) => format!("; it wrote {ratio:.0}x the records"),
            None => String::new(),
        };
        let ratio = task.duration / median;
        let what = format!(
            "max task {}ms vs median {}ms ({ratio:.1}x ratio){data}",
            Count(task.duration.0),
            Count(median.0)
        );
        let (fix, settings) = fix(run.app, stage, &outlier);
        let hot =
            || stage.tasks.slowest.iter().filter(|task| task.duration / median >= run.thresholds.skew_ratio);
        let symptoms = [
            (
                hot().map(|task| task.disk_spill).sum::<Bytes>() / stage.totals.disk_spill_bytes >= 0.5,
                &spill::RULE,
            ),
            (task.gc_time / stage.totals.gc_time >= 0.5, &gc_pressure::RULE),
            (task.fetch_wait / stage.totals.fetch_wait >= 0.5, &shuffle_wait::RULE),
            (!run.has_too_many_partitions(stage), &partition_count::RULE),
            (true, &missed_broadcast::RULE),
        ];
        let finding = Finding::in_stage(&RULE, run.app, stage, what)
            .costing(outlier.cost(stage))
            .minor_if_cheap()
            .fix(fix)
            .settings(settings)
            .evidence([
                ("longest_task_seconds", task.duration.as_seconds()),
                ("median_task_seconds", median.as_seconds()),
                ("longest_task_records", task.records_read.as_f64()),
                ("median_task_records", records.as_f64()),
                ("ratio", ratio),
            ])
            .explains(symptoms.into_iter().filter(|(applies, _)| *applies).map(|(_, rule)| rule));
        Some(finding)
    })
}

fn fix(app: &Application, stage: &Stage, outlier: &Outlier) -> (String, Vec<Setting>) {
    let node = app.main_node(stage);
    let key = node.and_then(Node::keys).map_or("the key".to_owned(), |keys| format!("`{keys}`"));
    let words = match node.map(|node| (node, node.operator)) {
        Some((join, Operator::Join(kind))) if kind.shuffles() => return fix_join(app, stage, join, outlier, &key),
        _ if !stage.totals.reads_shuffle() && stage.totals.input_bytes > Bytes::ZERO => {
            "One input split is far larger than the rest. Rewrite the large files in a splittable format and in even sizes, \
             or repartition right after the read."
                .to_owned()
        }
        Some((_, Operator::Window)) => format!(
            "A window sends all rows of one value of {key} to one task, and no setting changes that. Filter out or handle \
             apart the hot value (often null), add a column to partitionBy, or use a groupBy and a join instead."
        ),
        Some((_, Operator::Write)) => {
            "One output partition holds most rows. Add a random column to the repartition before the write.".to_owned()
        }
        Some((_, Operator::Aggregate)) => format!(
            "Aggregate in two steps, first by {key} and a random salt and then by {key} alone, or filter out the hot value (often null)."
        ),
        _ => format!("Find the hot value of {key} (often null) and handle it apart, or salt the key so that its rows spread over several tasks."),
    };
    (words, Vec::new())
}

fn fix_join(
    app: &Application,
    stage: &Stage,
    join: &Node,
    outlier: &Outlier,
    key: &str,
) -> (String, Vec<Setting>) {
    const SKEW_JOIN: &str = "spark.sql.adaptive.skewJoin.enabled";
    const SKEW_SIZE: &str = "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes";
    const FORCE: &str = "spark.sql.adaptive.forceOptimizeSkewedJoin";
    let in_force = InForce::of(app, stage);
    if let Some(small) = app.query_of(stage).and_then(|query| missed_broadcast::small_side(&query.plan, join))
    {
        let words = format!(
            "The other side is only {}: broadcast it, and rows need not be grouped by {key} at all.",
            small.data_size
        );
        return match in_force.broadcast_up_to(small.data_size) {
            Some(setting) => (words, vec![setting]),
            None => (format!("{words} Wrap it in broadcast()."), Vec::new()),
        };
    }
    let by_hand =
        format!("Filter out the hot value of {key} if it is null or a placeholder, or else salt the key.");
    if !in_force.is_at_least(3, 0) || join.detail.contains("FullOuter") || stage.is_micro_batch {
        return (by_hand, Vec::new());
    }
    let mut settings: Vec<Setting> = in_force.enable_adaptive().into_iter().collect();
    settings.extend(in_force.set(SKEW_JOIN, true).filter(|_| !in_force.flag(SKEW_JOIN, true)));
    let hot = outlier.task.bytes_read;
    if hot < in_force.size(SKEW_SIZE, Bytes::mib(256)) {
        let piece = hot.per(stage.slots().max(Count(8))).as_setting();
        settings.extend(
            [in_force.lower(SKEW_SIZE, &piece), in_force.lower(ADVISORY_SIZE, &piece)].into_iter().flatten(),
        );
    } else if settings.is_empty() && in_force.is_at_least(3, 3) && !join.detail.contains("skew=") {
        settings.extend(in_force.set(FORCE, true));
    }
    if settings.is_empty() {
        (format!("Adaptive execution is set to split it and that was not enough. {by_hand}"), settings)
    } else {
        (
            format!(
                "Let adaptive execution split the hot partition ({hot}). If the hot value of {key} is null or a placeholder, filter it out before the join."
            ),
            settings,
        )
    }
}
