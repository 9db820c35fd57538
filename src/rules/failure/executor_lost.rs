use serde::{Deserialize, Serialize};

use super::remedy::{self, more_overhead};
use crate::model::{EffectiveConf, LossCause, LossTally, Part};
use crate::rules::{
    Advice, Advise, Check, Example, Explain, Identity, Measure, Observation, Rule, RuleId, RunCheck,
    Severity, Worth, evidence, lacks_nothing,
};
use crate::spark::settings;
use crate::text::{Masked, capitalize, list};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("executor-lost"),
    title: "lost executors",
    severities: &[Severity::Info, Severity::Warning, Severity::Error],
    fires_when: |_| "an executor is lost along with work, or dies of memory".to_owned(),
    explanation: "\
Executors went away against the application's will. The finding tells apart a full heap, a container's memory limit, \
a full disk, a crash in native code, a kill signal and preemption, because each has another fix. It is an error if a \
job failed of it.

Executors that dynamic allocation or autoscaling let go are no loss, and neither is a preempted one that took no work with it.

The cost is the work done twice: the attempts that died, and the stages that ran again to replace lost shuffle data.",
    example: Example {
        before: "SparkSession.builder.config(\"spark.executor.memory\", \"8g\")",
        after: "SparkSession.builder.config(\"spark.executor.memory\", \"8g\").config(\"spark.executor.memoryOverhead\", \"3g\")",
    },
    checks: &[Check::Run(check)],
    lacks: lacks_nothing,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExecutorLost {
    cause: LossCause,
    /// With their share of the stages that ran again.
    losses: LossTally,
}

fn check(run: RunCheck) -> Vec<Observation> {
    let mut by_cause = run.app.losses.by_cause();
    // An executor that is out of memory often dies before it can say so, or is killed for it.
    if let Some(memory) = by_cause.keys().copied().find(|cause| cause.is_memory()) {
        for vague in [LossCause::Killed, LossCause::Unknown] {
            if let Some(losses) = by_cause.remove(&vague) {
                by_cause.entry(memory).or_default().add(losses);
            }
        }
    }
    let executors: Count = by_cause.values().map(|losses| losses.executors).sum();
    let observe = |(cause, mut losses): (LossCause, LossTally)| {
        let share = losses.executors / executors;
        losses.tasks += run.app.losses.rerun_tasks.times(share);
        losses.task_time += run.app.losses.rerun_time.times(share);
        // What `failed-tasks` claimed of the attempts that died comes with it as a symptom.
        let claim = run.claim_core_time(
            &[Part::Wasted],
            losses.task_time - run.claimed(Part::Wasted).core_time().times(share),
        );
        let place = losses.place.clone().unwrap_or_default();
        let fault = ExecutorLost { cause, losses };
        // No heap is large enough for a list that has no bound.
        let advice = if fault.is_of_lists() { Vec::new() } else { advice(cause, run.conf) };
        Observation::new(fault, place).identified_by(Identity::Run).claiming([claim]).advising(advice)
    };
    by_cause.into_iter().map(observe).collect()
}

fn advice(cause: LossCause, conf: EffectiveConf) -> Vec<Advice> {
    let advice = match cause {
        LossCause::Heap | LossCause::LikelyHeap => vec![remedy::more_heap(conf)],
        LossCause::ContainerLimit => vec![more_overhead(conf)],
        LossCause::Killed if conf.platform.has_containers() => vec![more_overhead(conf)],
        LossCause::Preempted if conf.platform.is_at_least(3, 1) => {
            [&settings::DECOMMISSION, &settings::STORAGE_DECOMMISSION, &settings::SHUFFLE_DECOMMISSION]
                .map(|setting| conf.set(setting, true))
                .into()
        }
        _ => Vec::new(),
    };
    advice.into_iter().flatten().collect()
}

impl ExecutorLost {
    fn is_of_lists(&self) -> bool {
        self.is_of_heap() && self.losses.was_collecting_lists
    }

    pub fn is_of_heap(&self) -> bool {
        matches!(self.cause, LossCause::Heap | LossCause::LikelyHeap)
    }
}

impl Explain for ExecutorLost {
    fn what(&self) -> String {
        let LossTally { executors, hosts, reason, tasks, task_time, place, .. } = &self.losses;
        let hosts: Vec<_> = hosts.iter().collect();
        let on_hosts = match hosts.len() {
            0 => String::new(),
            LossTally::HOSTS_KEPT => format!(" on {} hosts or more", hosts.len()),
            _ => format!(" on {}", list(&hosts, 2)),
        };
        let how = match self.cause {
            LossCause::Heap => "to heap exhaustion (out of memory)".to_owned(),
            LossCause::LikelyHeap => {
                "most likely to heap exhaustion (the JVM is set to kill itself when out of memory)".to_owned()
            }
            LossCause::OtherMemory => "to an out-of-memory error that is not the heap's".to_owned(),
            LossCause::ContainerLimit => "to the container's memory limit".to_owned(),
            LossCause::DiskFull => "to a full local disk (ephemeral storage)".to_owned(),
            LossCause::NativeCrash => "to a crash in native code".to_owned(),
            LossCause::Killed => "to a kill signal (exit code 137)".to_owned(),
            LossCause::Preempted => "to preemption".to_owned(),
            LossCause::Unknown => format!("({})", reason.shortened(80)),
        };
        let redone = match *task_time {
            Millis::ZERO => String::new(),
            _ => format!("; {} and {task_time} of work had to be redone", tasks.noun("task")),
        };
        let filled_by = if self.is_of_lists() { " in collect_list or collect_set" } else { "" };
        let what = format!("lost {}{on_hosts} {how}{filled_by}{redone}", executors.noun("executor"));
        if place.is_some() { what } else { capitalize(&what) }
    }

    fn fix(&self) -> String {
        let fix = match self.cause {
            _ if self.is_of_lists() => remedy::FOR_COLLECTED_LISTS,
            LossCause::Heap | LossCause::LikelyHeap => {
                "Give each task less data (more partitions, no huge groups or rows), or the executors a larger heap."
            }
            LossCause::OtherMemory => remedy::OUTSIDE_THE_HEAP,
            LossCause::ContainerLimit => {
                "Memory outside the heap (Python workers, buffers) passed the limit, so a larger heap will not help. Raise the overhead."
            }
            LossCause::DiskFull => {
                "Give the executors more local disk for shuffle and spill (a larger volume or ephemeral-storage limit), or shuffle less."
            }
            LossCause::NativeCrash => {
                "Read the JVM's hs_err_pid file on that host: it names the native library that crashed. More memory will not help."
            }
            LossCause::Killed => {
                "Something outside Spark killed it, most often the kernel for want of memory. Check the host's log (dmesg) and the cluster manager's."
            }
            LossCause::Preempted => {
                "Run this job on capacity that is not reclaimed, or keep its shuffle data where it outlives an executor."
            }
            LossCause::Unknown => {
                "Read the executor's own log and its host's: the event log does not say why it went."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["executors": self.losses.executors, "tasks": self.losses.tasks, "redone_seconds": self.losses.task_time]
    }

    fn worth(&self) -> Worth {
        // Those who run on capacity that is reclaimed expect to lose some.
        if self.cause == LossCause::Preempted { Worth::InfoUnlessCostly } else { Worth::Always }
    }

    fn kind(&self) -> &str {
        match self.cause {
            LossCause::Heap | LossCause::LikelyHeap => "heap",
            LossCause::ContainerLimit => "container-limit",
            LossCause::OtherMemory => "other-memory",
            LossCause::DiskFull => "disk",
            LossCause::NativeCrash => "native-crash",
            LossCause::Killed => "killed",
            LossCause::Preempted => "preempted",
            LossCause::Unknown => "unknown",
        }
    }

    fn host(&self) -> Option<&Masked> {
        let is_to_blame =
            matches!(self.cause, LossCause::Killed | LossCause::NativeCrash | LossCause::Unknown);
        self.losses.hosts.first().filter(|_| is_to_blame && self.losses.hosts.len() == 1)
    }
}
