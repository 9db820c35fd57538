use std::collections::{BTreeMap, BTreeSet};

use super::{failed_tasks, job_failed};
use crate::application::{Application, Cause, ExecutorLoss, LossCause};
use crate::rules::advice::InForce;
use crate::rules::stage::{gc_pressure, spill};
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Setting, Severity, lacks_nothing};
use crate::text::{Fingerprint, list};
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId("executor-lost"),
    title: "lost executors",
    severities: &[Severity::Warning, Severity::Error],
    fires_when: |_| "an executor is lost along with work, or dies of memory".to_owned(),
    explanation: "\
Executors went away against the application's will. The finding tells apart a full heap, a container's memory limit, \
a kill signal and preemption, because each has another fix. It is an error if a job failed of it.

Executors that dynamic allocation or autoscaling let go are no loss, and neither is a preempted one that took no work with it.

The cost is the work done twice: the attempts that died, and the stages that ran again to replace lost shuffle data.",
    check: Some(check),
    lacks: lacks_nothing,
};

fn check(run: &Check) -> Vec<Finding> {
    let app = run.app;
    let is_memory = |cause| matches!(cause, LossCause::Heap | LossCause::ContainerLimit);
    let mut by_cause: BTreeMap<LossCause, Vec<&ExecutorLoss>> = BTreeMap::new();
    for loss in app
        .cluster
        .losses
        .iter()
        .filter(|loss| loss.has_gone && (loss.tasks > Count::ZERO || is_memory(loss.cause)))
    {
        by_cause.entry(loss.cause).or_default().push(loss);
    }
    // An executor that is out of memory often dies before it can say so, or is killed for it.
    if let Some(&memory) = by_cause.keys().next().filter(|&&cause| is_memory(cause)) {
        let unexplained =
            [LossCause::Killed, LossCause::Unknown].map(|cause| by_cause.remove(&cause).unwrap_or_default());
        by_cause.entry(memory).or_default().extend(unexplained.into_iter().flatten());
    }
    let all_tasks: Count = by_cause.values().flatten().map(|loss| loss.tasks).sum();
    let findings = by_cause.into_iter().map(|(cause, losses)| report(app, cause, &losses, all_tasks));
    findings.collect()
}

fn report(app: &Application, cause: LossCause, losses: &[&ExecutorLoss], all_tasks: Count) -> Finding {
    let tasks: Count = losses.iter().map(|loss| loss.tasks).sum();
    // The stage that failed to fetch runs again too, but only to do what it had not yet done.
    let was_complete =
        |id| app.stages.iter().any(|first| first.key.id == id && first.key.attempt == 0 && !first.has_failed);
    let reruns = app.stages.iter().filter(|stage| stage.key.attempt > 0 && was_complete(stage.key.id));
    let rerun_time = reruns.map(|stage| stage.totals.task_time).sum::<Millis>().times(tasks / all_tasks);
    let redone = losses.iter().map(|loss| loss.task_time).sum::<Millis>() + rerun_time;

    let hosts: Vec<&str> = losses
        .iter()
        .map(|loss| loss.host.as_str())
        .filter(|host| !host.is_empty())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let on_hosts = if hosts.is_empty() { String::new() } else { format!(" on {}", list(&hosts, 2)) };
    let how = match cause {
        LossCause::Heap => "to heap exhaustion (out of memory)".to_owned(),
        LossCause::ContainerLimit => "to the container's memory limit".to_owned(),
        LossCause::Killed => "to a kill signal (exit code 137)".to_owned(),
        LossCause::Preempted => "to preemption".to_owned(),
        LossCause::Unknown => format!("({})", crate::text::shorten(&losses[0].reason, 80)),
    };
    let what = format!(
        "lost {}{on_hosts} {how}; {} and {redone} of work had to be redone",
        Count::of(losses.len()).noun("executor"),
        tasks.noun("task")
    );
    let stage = losses.iter().find_map(|loss| app.stage(loss.stage?));
    let mut finding = match stage {
        Some(stage) => Finding::in_stage(&RULE, app, stage, what),
        None => Finding::new(&RULE, crate::text::capitalize(&what)),
    };
    let (fix, settings) = fix(cause, InForce::of(app, stage));
    finding.details.count = Count::ONE;
    finding = finding
        .identified_by(Fingerprint::of(&format!("{cause:?}")))
        .costing(Cost::new(redone.per(app.cluster.peak_cores), redone))
        .on_host(if let ([host], LossCause::Killed | LossCause::Unknown) = (&hosts[..], cause) {
            host
        } else {
            ""
        })
        .fix(fix)
        .settings(settings)
        .evidence([
            ("executors", losses.len() as f64),
            ("tasks", tasks.as_f64()),
            ("redone_seconds", redone.as_seconds()),
        ]);
    for stage in
        app.stages.iter().filter(|stage| stage.failures_by_executor_loss / stage.totals.failed_tasks >= 0.5)
    {
        finding = finding.explains_at(stage.key, [&failed_tasks::RULE]);
        if cause == LossCause::Heap {
            finding = finding.explains_at(stage.key, [&gc_pressure::RULE, &spill::RULE]);
        }
    }
    let of_loss = |cause| matches!(cause, Cause::OutOfMemory | Cause::ExecutorLost | Cause::FetchFailed);
    let fatal =
        app.failures.iter().filter(|failed| of_loss(failed.failure.cause)).filter_map(|failed| failed.stage);
    fatal.fold(finding, |finding, stage| finding.explains_at(stage, [&job_failed::RULE]))
}

fn fix(cause: LossCause, in_force: InForce) -> (&'static str, Vec<Setting>) {
    const OVERHEAD: &str = "spark.executor.memoryOverhead";
    let overhead = in_force.size(OVERHEAD, in_force.heap().1.times(0.1).max(Bytes::mib(384)));
    let more_overhead = in_force.set(OVERHEAD, overhead.times(2.0).max(Bytes::gib(1)).as_setting());
    let has_containers = in_force
        .get("spark.master")
        .is_some_and(|master| master.starts_with("yarn") || master.starts_with("k8s"));
    let (words, settings) = match cause {
        LossCause::Heap => (
            "Give each task less data (more partitions, no huge groups or rows), or the executors a larger heap.",
            vec![in_force.more_heap()],
        ),
        LossCause::ContainerLimit => (
            "Memory outside the heap (Python workers, buffers) passed the limit, so a larger heap will not help. Raise the overhead.",
            vec![more_overhead],
        ),
        LossCause::Killed => (
            "Something outside Spark killed it, most often the kernel for want of memory. Check the host's log (dmesg) and the cluster manager's.",
            vec![more_overhead.filter(|_| has_containers)],
        ),
        LossCause::Preempted => {
            let keys = [
                "spark.decommission.enabled",
                "spark.storage.decommission.enabled",
                "spark.storage.decommission.shuffleBlocks.enabled",
            ];
            let settings = keys.map(|key| in_force.set(key, true).filter(|_| in_force.is_at_least(3, 1)));
            (
                "Run this job on capacity that is not reclaimed, or keep its shuffle data where it outlives an executor.",
                settings.into(),
            )
        }
        LossCause::Unknown => (
            "Read the executor's own log and its host's: the event log does not say why it went.",
            Vec::new(),
        ),
    };
    (words, settings.into_iter().flatten().collect())
}
