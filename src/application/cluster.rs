//! The executors: what they held, when they stood idle and how they were lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tasks::FirstWave;
use super::{StageKey, Timeline};
use crate::eventlog::event::{EndKind, ExecutorAdded, ExecutorRemoved, TaskEnd};
use crate::text::{NAME_LIMIT, scrub};
use crate::units::{Bytes, Count, Millis, Timestamp};

/// Shorter pauses are the ordinary planning and commit work between jobs.
const SHORTEST_GAP: Millis = Millis::seconds(10);
const LOSSES_KEPT: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cluster {
    executors: BTreeMap<String, Executor>,
    pub cores: Count,
    pub peak_cores: Count,
    pub peak_executors: Count,
    /// Cores times the time they were held, up to `counted_until`.
    pub held: Millis,
    counted_until: Option<Timestamp>,
    pub timeline: Timeline,
    pub peak_heap: Bytes,
    pub heap_samples: Count,
    pub losses: Vec<ExecutorLoss>,
    pub gaps: Gaps,
    /// When work last ended, and `held` at that time.
    last_work: Option<(Timestamp, Millis)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Executor {
    pub host: Arc<str>,
    cores: Count,
    first_wave: Option<FirstWave>,
}

impl Executor {
    pub(super) fn was_cold_for(&self, task: &TaskEnd) -> bool {
        self.cores > Count::ZERO && self.first_wave.is_none_or(|wave| wave.includes(task))
    }
}

/// Times when executors were held and no job ran.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Gaps {
    pub count: Count,
    pub length: Millis,
    pub core_time: Millis,
    pub longest: Millis,
    pub longest_began: Timestamp,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ExecutorLoss {
    pub executor: String,
    pub host: String,
    pub cause: LossCause,
    pub reason: String,
    /// A task can run out of memory, or lose its output, before the log says so.
    pub has_gone: bool,
    pub time: Timestamp,
    /// The attempts that failed with it or had to run again, and the time they had taken.
    pub tasks: Count,
    pub task_time: Millis,
    pub stage: Option<StageKey>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LossCause {
    Heap,
    ContainerLimit,
    /// SIGKILL, which is often a memory limit but does not say so.
    Killed,
    Preempted,
    #[default]
    Unknown,
}

impl LossCause {
    /// `None` for an executor that was let go on purpose.
    pub fn of(reason: &str) -> Option<Self> {
        let reason = reason.to_ascii_lowercase().replace("code: ", "code ").replace("status: ", "code ");
        let says = |clues: &[&str]| clues.iter().any(|clue| reason.contains(clue));
        Some(if says(&["code 52", "jvm oom", "outofmemoryerror"]) {
            Self::Heap
        } else if says(&[
            "for exceeding",
            "oomkilled",
            "beyond physical memory",
            "beyond the 'physical' memory",
        ]) {
            Self::ContainerLimit
        } else if says(&["killed by driver", "requested by the driver", "autoscal", "downscal", "scale down"])
        {
            return None;
        } else if says(&["decommission", "preempt", "spot ", "evict", "deleted by a user", "*lost* node"]) {
            Self::Preempted
        } else if says(&["code 137", "sigkill", "code 9)"]) {
            Self::Killed
        } else {
            Self::Unknown
        })
    }
}

impl Cluster {
    pub(super) fn add(&mut self, event: ExecutorAdded) {
        self.count_until(event.time);
        let host = scrub(&event.info.host, NAME_LIMIT).into();
        let executor = Executor { host, cores: event.info.cores, first_wave: None };
        let replaced = self.executors.insert(event.executor, executor);
        self.cores = self.cores + event.info.cores - replaced.unwrap_or_default().cores;
        self.peak_cores = self.peak_cores.max(self.cores);
        self.peak_executors = self.peak_executors.max(Count::of(self.executors.len()));
    }

    pub(super) fn remove(&mut self, event: &ExecutorRemoved) {
        self.count_until(event.time);
        if let Some(cause) = LossCause::of(&event.reason) {
            let loss = self.loss_of(&event.executor, event.time);
            loss.cause = loss.cause.min(cause);
            loss.reason = scrub(&event.reason, NAME_LIMIT);
            loss.has_gone = true;
        }
        self.cores = self.cores - self.executors.remove(&event.executor).unwrap_or_default().cores;
    }

    /// Counts the task, and tells whether it failed because an executor had gone.
    pub(super) fn add_task(&mut self, task: &TaskEnd, stage: StageKey, cpus: f64) -> bool {
        if let Some(launched) = task.info.launched.filter(|_| task.kind() != EndKind::Resubmitted) {
            self.timeline.add_busy(launched, launched + task.duration(), cpus);
        }
        self.sample_heap(task.peaks.heap);
        let Some(reason) = task.reason.as_ref().filter(|_| task.kind() != EndKind::Success) else {
            return false;
        };
        let description = reason.description.as_deref().unwrap_or_default();
        let loss = match (task.kind(), LossCause::of(description)) {
            (EndKind::ExecutorLost, Some(cause)) => {
                let loss = self.loss_of(&task.info.executor, task.info.finished);
                loss.cause = loss.cause.min(cause);
                if !loss.has_gone {
                    loss.has_gone = true;
                    loss.reason = scrub(description, NAME_LIMIT);
                }
                Some(loss)
            }
            (EndKind::Resubmitted, _) => Some(self.loss_of(&task.info.executor, task.info.finished)),
            (EndKind::FetchFailed, _) => match &reason.fetched_from {
                Some(source) => self.losses.iter_mut().rfind(|loss| loss.executor == source.executor),
                None => self.losses.last_mut(),
            },
            // An executor reports this error for its task, then exits.
            (EndKind::Failed, _)
                if task.info.executor != "driver"
                    && reason.class.as_deref() == Some("java.lang.OutOfMemoryError") =>
            {
                let loss = self.loss_of(&task.info.executor, task.info.finished);
                loss.cause = LossCause::Heap;
                Some(loss)
            }
            _ => None,
        };
        loss.is_some_and(|loss| {
            loss.tasks += Count::ONE;
            loss.task_time += task.duration();
            loss.stage.get_or_insert(stage);
            task.kind() != EndKind::Resubmitted
        })
    }

    pub(super) fn executor_of(&mut self, task: &TaskEnd) -> &Executor {
        if !self.executors.contains_key(&task.info.executor) {
            // Tasks of executors that were never announced, or are gone, must not pile entries up.
            if self.executors.len() as u64 > self.peak_executors.0 + 1000 {
                self.executors.retain(|_, executor| executor.cores > Count::ZERO);
            }
            self.executors.insert(task.info.executor.clone(), Executor::default());
        }
        let executor = self.executors.get_mut(&task.info.executor).expect("it was just inserted");
        if *executor.host != task.info.host && !task.info.host.is_empty() {
            executor.host = scrub(&task.info.host, NAME_LIMIT).into();
        }
        executor.first_wave.get_or_insert_with(|| FirstWave::led_by(task));
        executor
    }

    pub(super) fn sample_heap(&mut self, heap: Bytes) {
        self.peak_heap = self.peak_heap.max(heap);
        self.heap_samples += Count((heap > Bytes::ZERO).into());
    }

    fn loss_of(&mut self, executor: &str, time: Option<Timestamp>) -> &mut ExecutorLoss {
        let name = scrub(executor, NAME_LIMIT);
        let index = self.losses.iter().rposition(|loss| loss.executor == name).unwrap_or_else(|| {
            self.losses.drain(..self.losses.len().saturating_sub(LOSSES_KEPT - 1));
            self.losses.push(ExecutorLoss {
                executor: name,
                host: self.executors.get(executor).map(|known| known.host.to_string()).unwrap_or_default(),
                time: time.unwrap_or_default(),
                ..ExecutorLoss::default()
            });
            self.losses.len() - 1
        });
        &mut self.losses[index]
    }

    pub(super) fn count_until(&mut self, time: Option<Timestamp>) {
        let Some(time) = time else { return };
        let from = *self.counted_until.get_or_insert(time);
        self.last_work.get_or_insert((time, Millis::ZERO));
        if time > from {
            self.held += time.since(from).times(self.cores.as_f64());
            self.timeline.add_held(from, time, self.cores.as_f64());
            self.counted_until = Some(time);
        }
    }

    fn held_at(&self, time: Timestamp) -> Millis {
        self.held + time.since(self.counted_until.unwrap_or(time)).times(self.cores.as_f64())
    }

    /// Notes that work was under way at `time`.
    pub(super) fn work_at(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time.filter(|&time| self.last_work.is_none_or(|(last, _)| time > last)) {
            self.last_work = Some((time, self.held_at(time)));
        }
    }

    /// Notes that nothing had run since the last work, until `time`.
    pub(super) fn idle_until(&mut self, time: Option<Timestamp>) {
        if let Some((time, (began, held_before))) = time.zip(self.last_work) {
            let (length, core_time) = (time.since(began), self.held_at(time) - held_before);
            if length >= SHORTEST_GAP && core_time > Millis::ZERO {
                self.gaps.count += Count::ONE;
                self.gaps.length += length;
                self.gaps.core_time += core_time;
                if length > self.gaps.longest {
                    (self.gaps.longest, self.gaps.longest_began) = (length, began);
                }
            }
        }
        self.work_at(time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removal_reasons_are_told_apart() {
        for (reason, cause) in [
            ("Command exited with code 52", Some(LossCause::Heap)),
            (
                "Container killed by YARN for exceeding physical memory limits. Exit status: 137",
                Some(LossCause::ContainerLimit),
            ),
            (
                "exited with exit code 137(SIGKILL, possible container OOM). reason: OOMKilled",
                Some(LossCause::ContainerLimit),
            ),
            ("Container from a bad node. Exit status: 137.", Some(LossCause::Killed)),
            ("Container c1 on host h was preempted.", Some(LossCause::Preempted)),
            ("Executor heartbeat timed out after 130000 ms", Some(LossCause::Unknown)),
            ("Executor killed by driver.", None),
        ] {
            assert_eq!(LossCause::of(reason), cause, "{reason}");
        }
    }
}
