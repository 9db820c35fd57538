use crate::application::Application;
use crate::rules::advice::{EXECUTOR_MEMORY, InForce};
use crate::rules::stage::gc_pressure;
use crate::rules::{Check, Finding, Rule, RuleId, Severity};
use crate::units::{Bytes, Count, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId("oversized-memory"),
    title: "unused memory",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |_| "no executor's sampled heap passes a third of a heap of 4 GiB or more".to_owned(),
    explanation: "\
The executors were given far more heap than any of them used, garbage included. Smaller executors fit more to a host.

Spark samples the heap only every 10 seconds unless `spark.executor.metrics.pollingInterval` is set, so the rule needs \
ten samples. It is silent wherever there was spill, garbage collection of note or a lost executor.

Memory has no cost in seconds. The finding is a warning from 20 unused GiB-hours, and info below that.",
    check: Some(check),
    lacks,
};

const SMALLEST_HEAP: Bytes = Bytes::gib(4);
const FEWEST_SAMPLES: Count = Count(10);
const WARNING_GIB_HOURS: f64 = 20.0;

fn heap_to_judge(app: &Application) -> Option<Bytes> {
    let in_force = InForce::of(app, None);
    // Databricks sizes the heap from the instance type.
    Some(in_force.heap().1).filter(|&heap| {
        heap >= SMALLEST_HEAP && !in_force.is_local() && !app.is_databricks && app.totals.tasks > Count::ZERO
    })
}

fn lacks(app: &Application) -> Option<&'static str> {
    let is_unsampled = heap_to_judge(app).is_some() && app.cluster.heap_samples < FEWEST_SAMPLES;
    is_unsampled.then(|| match InForce::of(app, None).is_at_least(3, 0) {
        true => "too few memory samples; set spark.executor.metrics.pollingInterval=1s",
        false => "Spark logs no memory samples before 3.0",
    })
}

fn check(run: &Check) -> Vec<Finding> {
    let (app, peak) = (run.app, run.app.cluster.peak_heap);
    let is_strained = app.totals.disk_spill_bytes + app.totals.memory_spill_bytes > Bytes::ZERO
        || app.totals.gc_ratio() >= run.thresholds.gc_ratio / 2.0
        || !app.cluster.losses.is_empty()
        || !app.failures.is_empty()
        || run
            .found
            .iter()
            .any(|finding| finding.rule == gc_pressure::RULE.id && finding.cost.wall() >= run.floor());
    let Some(heap) = heap_to_judge(app).filter(|&heap| peak / heap <= 1.0 / 3.0 && !is_strained) else {
        return Vec::new();
    };
    let enough = Bytes::gib((peak.times(2.0) / Bytes::gib(1)).ceil().max(2.0) as u64);
    let executor_hours =
        app.cluster.held / Millis::hours(1) * (app.cluster.peak_executors / app.cluster.peak_cores);
    let unused = (heap - enough) / Bytes::gib(1) * executor_hours;
    let finding = Finding::new(&RULE, format!("Executors have {heap} of heap, and the highest sampled use was {peak} ({})", percent(peak / heap)))
        .severity(if unused >= WARNING_GIB_HOURS { Severity::Warning } else { Severity::Info })
        .fix("Shrink the heap to twice that peak. The default memory overhead shrinks with it, so set that too if the job runs Python.")
        .settings(InForce::of(app, None).lower(EXECUTOR_MEMORY, enough.as_setting()))
        .evidence([("heap_bytes", heap.as_f64()), ("peak_heap_bytes", peak.as_f64()), ("unused_gib_hours", unused)]);
    vec![finding]
}
