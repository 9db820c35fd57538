use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::application::{Application, Stage};
use crate::rules::advice::InForce;
use crate::rules::plan::scan_parallelism;
use crate::rules::stage::{data_skew, partition_count, straggler};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Count, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId("idle-executors"),
    title: "idle executors",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |_| "a quarter of the core time passes with no job running, or half the executors would add under 10%".to_owned(),
    explanation: "\
Cores were held and not used, in one of two ways.

The driver worked or waited between jobs, for 45 seconds or more in all, while its executors stood by. The cost is \
those gaps. For notebooks and shells this is only info.

Or there were more executors than the work can use. The tasks are replayed on half the cores, and the finding says \
how much longer the run would have taken. The cost is the core time that would be saved.

Streaming applications wait between batches by design, and cores that idle because of skew or too few partitions are \
charged to those findings.",
    check: Some(check),
    lacks: |app| {
        let has_none = app.cluster.peak_cores == Count::ZERO && app.totals.tasks > Count::ZERO;
        has_none.then_some("the log has no executor events; see spark.eventLog.excludedPatterns")
    },
};

const SHORTEST_IDLE: Millis = Millis::seconds(45);
const SHORTEST_WORK: Millis = Millis::minutes(1);
const IDLE_SHARE: f64 = 0.25;
const TOLERABLE_SLOWDOWN: f64 = 0.1;
const DYNAMIC: &str = "spark.dynamicAllocation.enabled";

fn check(run: &Check) -> Vec<Finding> {
    let is_streaming = !run.app.streams.is_empty() || run.app.stages.iter().any(|stage| stage.is_micro_batch);
    if is_streaming {
        return Vec::new();
    }
    let severity = if run.app.is_interactive() { Severity::Info } else { Severity::Warning };
    driver_gaps(run.app)
        .or_else(|| too_many_executors(run))
        .map(|finding| finding.severity(severity))
        .into_iter()
        .collect()
}

fn driver_gaps(app: &Application) -> Option<Finding> {
    let (gaps, in_force) = (&app.cluster.gaps, InForce::of(app, None));
    let share = gaps.core_time / app.cluster.held;
    if gaps.length < SHORTEST_IDLE || share < IDLE_SHARE || (in_force.is_local() && app.is_interactive()) {
        return None;
    }
    let next = app
        .stages
        .iter()
        .filter(|stage| stage.started() > gaps.longest_began)
        .min_by_key(|stage| stage.started());
    let before = next.map_or("the end".to_owned(), |stage| {
        format!("stage {} ({})", stage.key.id, crate::text::shorten(&app.label(stage), 80))
    });
    let message = format!(
        "Executors were held for {} with no job running, {} of all core time; the longest gap, {}, came before {before}",
        gaps.length,
        percent(share),
        gaps.longest
    );
    let (release, settings) = if in_force.is_local() || app.is_databricks {
        ("", Vec::new())
    } else if in_force.flag(DYNAMIC, false) {
        (
            " Dynamic allocation kept them: lower its minExecutors and idle timeouts, and unpersist cached data.",
            Vec::new(),
        )
    } else {
        let tracking = if in_force.is_at_least(3, 0) {
            "spark.dynamicAllocation.shuffleTracking.enabled"
        } else {
            "spark.shuffle.service.enabled"
        };
        (
            " Or let idle executors go.",
            [in_force.set(DYNAMIC, true), in_force.set(tracking, true)].into_iter().flatten().collect(),
        )
    };
    let finding = Finding::new(&RULE, message)
        .costing(Cost::new(gaps.length, gaps.core_time))
        .fix(format!("Move the driver's own work or waiting before the session starts or after it stops, or do it in Spark.{release}"))
        .settings(settings)
        .evidence([("idle_seconds", gaps.length.as_seconds()), ("idle_share", share)]);
    Some(finding)
}

fn too_many_executors(run: &Check) -> Option<Finding> {
    let (app, cluster) = (run.app, &run.app.cluster);
    let idling_rules =
        [data_skew::RULE.id, straggler::RULE.id, partition_count::RULE.id, scan_parallelism::RULE.id];
    let explained: Cost = run
        .found
        .iter()
        .filter(|finding| idling_rules.contains(&finding.rule))
        .map(|finding| finding.cost)
        .sum();
    let work: Millis = app.stages.iter().map(|stage| stage.own_wall.times(stage.repeats.as_f64())).sum();
    // Tasks that were still running when the log ends would look like idle cores.
    if !app.is_logged_to_end()
        || cluster.peak_executors < Count(2)
        || work < SHORTEST_WORK
        || explained.wall() / app.duration() > IDLE_SHARE
    {
        return None;
    }
    let half = cluster.peak_cores.as_f64() / 2.0;
    let room = cluster.timeline.step.times(half);
    // Stages alone miss the stages that ran beside them, and the timeline misses bursts within a step.
    let by_timeline: Millis = cluster.timeline.busy.iter().map(|&busy| (busy - room).times(1.0 / half)).sum();
    let by_stages: Millis = app.stages.iter().map(|stage| added_on_fewer_cores(stage, half)).sum();
    let added = by_timeline.max(by_stages);
    let kept: Millis = cluster.timeline.held.iter().map(|&held| held.min(room)).sum();
    let saved = cluster.held - kept - added.times(half);
    let slowdown = added / app.duration();
    if slowdown > TOLERABLE_SLOWDOWN || saved / cluster.held < IDLE_SHARE {
        return None;
    }
    let executors = cluster.peak_executors.0.div_ceil(2);
    let in_force = InForce::of(app, None);
    let setting = if app.is_databricks {
        None
    } else if in_force.flag(DYNAMIC, false) {
        in_force.lower("spark.dynamicAllocation.maxExecutors", executors)
    } else if in_force.get("spark.master").is_some_and(|master| master.starts_with("spark:")) {
        in_force.lower("spark.cores.max", half.ceil())
    } else {
        in_force.lower("spark.executor.instances", executors)
    };
    let busy = app.totals.task_time / cluster.held;
    let message = format!(
        "The {} were {} busy; half the executors would add about {} to the run",
        cluster.peak_cores.noun("core"),
        percent(busy),
        percent(slowdown)
    );
    let finding = Finding::new(&RULE, message)
        .costing(Cost::new(Millis::ZERO, saved))
        .fix(format!("Run with {} instead of {}.", Count(executors).noun("executor"), cluster.peak_executors))
        .settings(setting)
        .evidence([("busy_share", busy), ("slowdown_on_half", slowdown)]);
    Some(finding)
}

fn added_on_fewer_cores(stage: &Stage, cores: f64) -> Millis {
    let fewer = Count((cores / stage.cpus_per_task) as u64).min(stage.slots());
    (replay(stage, fewer) - replay(stage, stage.slots())).times(stage.repeats.as_f64())
}

/// How long the stage's tasks take on `slots`, each going to the slot that is free first.
fn replay(stage: &Stage, slots: Count) -> Millis {
    const REPLAYED_AT_MOST: u64 = 2000;
    let (sample, count) = (&stage.tasks.all.tasks, stage.totals.tasks.0);
    if count > REPLAYED_AT_MOST || sample.is_empty() {
        return stage.totals.task_time.per(slots).max(stage.tasks.longest());
    }
    let mut tasks: Vec<_> =
        (0..count as usize).map(|index| &sample[index * sample.len() / count as usize]).collect();
    tasks.sort_by_key(|task| task.launched);
    let mut free_at: BinaryHeap<_> = (0..slots.0.clamp(1, count)).map(|_| Reverse(Millis::ZERO)).collect();
    for task in tasks {
        if let Some(mut first) = free_at.peek_mut() {
            first.0 += task.duration;
        }
    }
    free_at.into_iter().map(|Reverse(time)| time).max().unwrap_or_default()
}
