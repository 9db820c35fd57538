//! Executors that went against the application's will, and why.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::failure::OUTSIDE_HEAP;
use super::{Cluster, Place, StageKey};
use crate::eventlog::event::{EndKind, TaskEnd};
use crate::text::{Masked, mask};
use crate::units::{Count, Millis};

/// More events may come about the latest losses. Earlier ones are only summed.
const RECENT_KEPT: usize = 1000;

/// In the order of certainty: of two reasons given for one executor, the earlier here counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LossCause {
    /// An `OutOfMemoryError` for Metaspace, threads or direct buffers.
    OtherMemory,
    Heap,
    ContainerLimit,
    DiskFull,
    NativeCrash,
    Preempted,
    /// The JVM was told to kill itself when out of heap, and died of just that signal.
    LikelyHeap,
    /// SIGKILL, which is often a memory limit but does not say so.
    Killed,
    #[default]
    Unknown,
}

impl LossCause {
    /// `None` for an executor that was let go on purpose. `kills_itself` is whether its options
    /// have `-XX:OnOutOfMemoryError='kill -9 %p'`, as EMR's do.
    pub fn of(reason: &str, kills_itself: bool) -> Option<Self> {
        let mut reason = reason.to_ascii_lowercase();
        for spelling in ["exit status: ", "code is ", "code: "] {
            reason = reason.replace(spelling, "code ");
        }
        // YARN quotes the executor's command line, options and all.
        let kills_itself =
            kills_itself || (reason.contains("onoutofmemoryerror") && reason.contains("kill -9"));
        let reason = reason.replace("onoutofmemoryerror", "");
        let says = |clues: &[&str]| clues.iter().any(|clue| reason.contains(clue));
        let is_yarn = says(&["container from a bad node", "container marked as failed"]);
        Some(if says(&["code 52", "jvm oom", "outofmemoryerror"]) {
            Self::Heap
        } else if says(&[
            "for exceeding",
            "oomkilled",
            "physical memory",
            "'physical' memory",
            "resource: memory",
        ]) {
            Self::ContainerLimit
        } else if says(&["ephemeral", "no space left", "diskpressure", "local-dirs", "emptydir volume"]) {
            Self::DiskFull
        } else if says(&["killed by driver", "requested by the driver", "autoscal", "downscal", "scale down"])
        {
            return None;
        } else if says(&[
            "decommission",
            "preempt",
            "spot ",
            "evict",
            "deleted by a user",
            "node shutdown",
            "*lost* node",
        ]) {
            Self::Preempted
        } else if says(&["code 134", "code 135", "code 139", "sigsegv", "sigabrt"]) {
            Self::NativeCrash
        } else if is_yarn && (says(&["code 143"]) || (kills_itself && says(&["code 137"]))) {
            // On YARN, Spark itself adds `-XX:OnOutOfMemoryError='kill %p'`, which sends SIGTERM.
            Self::LikelyHeap
        } else if says(&["code 137", "sigkill", "code 9)"]) {
            Self::Killed
        } else {
            Self::Unknown
        })
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Self::OtherMemory | Self::Heap | Self::LikelyHeap | Self::ContainerLimit)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Loss {
    executor: Masked,
    host: Masked,
    cause: LossCause,
    reason: Masked,
    /// A task can run out of memory, or lose its output, before the log says that its executor went.
    has_gone: bool,
    tasks: Count,
    task_time: Millis,
    stage: Option<StageKey>,
    place: Option<Place>,
    was_collecting_lists: bool,
}

/// The losses of one cause.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LossTally {
    pub executors: Count,
    pub hosts: BTreeSet<Masked>,
    pub reason: Masked,
    /// The attempts that failed with them or had to run again, and the time that those had taken.
    pub tasks: Count,
    pub task_time: Millis,
    pub place: Option<Place>,
    /// The stage had `collect_list` or `collect_set`.
    pub was_collecting_lists: bool,
}

impl LossTally {
    pub const HOSTS_KEPT: usize = 100;

    pub fn add(&mut self, other: Self) {
        self.executors += other.executors;
        self.tasks += other.tasks;
        self.task_time += other.task_time;
        let room = Self::HOSTS_KEPT.saturating_sub(self.hosts.len());
        self.hosts.extend(other.hosts.into_iter().filter(|host| !host.is_empty()).take(room));
        self.was_collecting_lists |= other.was_collecting_lists;
        self.place = self.place.take().or(other.place);
        if self.reason.is_empty() {
            self.reason = other.reason;
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Losses {
    recent: VecDeque<Loss>,
    earlier: BTreeMap<LossCause, LossTally>,
    pub(super) kills_itself: bool,
    /// The stages that ran again to replace lost shuffle data.
    pub rerun_tasks: Count,
    pub rerun_time: Millis,
}

impl Losses {
    /// Those that took work with them or died of memory.
    pub fn by_cause(&self) -> BTreeMap<LossCause, LossTally> {
        let mut tallies = self.earlier.clone();
        self.recent.iter().for_each(|loss| loss.add_to(&mut tallies, self.rerun_tasks > Count::ZERO));
        tallies
    }

    pub fn is_empty(&self) -> bool {
        self.recent.is_empty()
    }

    pub(super) fn remove_executor(&mut self, executor: &Masked, reason: &str, cluster: &Cluster) {
        if let Some(cause) = LossCause::of(reason, self.kills_itself) {
            self.of(executor, cluster).note_gone(cause, reason);
        }
    }

    /// Tells whether the task, which did not succeed, failed because an executor had gone.
    pub(super) fn add_task(&mut self, task: &TaskEnd, stage: StageKey, cluster: &Cluster) -> bool {
        let Some(reason) = &task.reason else { return false };
        let description = reason.description.as_ref().map_or("", |text| text.expose());
        let executor = mask::name(task.info.executor.expose());
        let is_out_of_heap =
            reason.class.as_ref().is_some_and(|class| class.expose() == "java.lang.OutOfMemoryError");
        let loss = match task.kind() {
            EndKind::ExecutorLost => LossCause::of(description, self.kills_itself).map(|cause| {
                let loss = self.of(&executor, cluster);
                loss.note_gone(cause, description);
                loss
            }),
            EndKind::Resubmitted => Some(self.of(&executor, cluster)),
            EndKind::FetchFailed => match &reason.fetched_from {
                Some(source) => {
                    self.recent.iter_mut().rfind(|loss| *loss.executor == *source.executor.expose())
                }
                None => self.recent.back_mut(),
            },
            // An executor reports this error for its task, then exits.
            EndKind::Failed if is_out_of_heap && executor.as_str() != "driver" => {
                let loss = self.of(&executor, cluster);
                let is_other = OUTSIDE_HEAP.iter().any(|clue| description.contains(clue));
                loss.cause = if is_other { LossCause::OtherMemory } else { LossCause::Heap };
                Some(loss)
            }
            _ => None,
        };
        let Some(loss) = loss else { return false };
        loss.tasks += Count::ONE;
        loss.task_time += task.duration();
        loss.stage.get_or_insert(stage);
        task.kind() != EndKind::Resubmitted
    }

    /// Gives the losses that struck `stage` their place, now that its plan is known.
    pub(super) fn locate(&mut self, stage: StageKey, collects_lists: bool, place: impl Fn() -> Place) {
        for loss in self.recent.iter_mut().filter(|loss| loss.stage == Some(stage)) {
            loss.place = Some(place());
            loss.was_collecting_lists = collects_lists;
        }
    }

    fn of(&mut self, executor: &Masked, cluster: &Cluster) -> &mut Loss {
        if let Some(index) = self.recent.iter().rposition(|loss| loss.executor == *executor) {
            return &mut self.recent[index];
        }
        if self.recent.len() == RECENT_KEPT
            && let Some(oldest) = self.recent.pop_front()
        {
            oldest.add_to(&mut self.earlier, self.rerun_tasks > Count::ZERO);
        }
        self.recent.push_back(Loss {
            executor: executor.clone(),
            host: cluster.host_of(executor),
            ..Loss::default()
        });
        let last = self.recent.len() - 1;
        &mut self.recent[last]
    }
}

impl Loss {
    fn note_gone(&mut self, cause: LossCause, reason: &str) {
        self.cause = self.cause.min(cause);
        if !std::mem::replace(&mut self.has_gone, true) {
            self.reason = mask::message(reason);
        }
    }

    /// An idle executor can still take shuffle data with it, which only the reruns show.
    fn add_to(&self, tallies: &mut BTreeMap<LossCause, LossTally>, were_there_reruns: bool) {
        if self.has_gone && (self.tasks > Count::ZERO || self.cause.is_memory() || were_there_reruns) {
            tallies.entry(self.cause).or_default().add(LossTally {
                executors: Count::ONE,
                hosts: BTreeSet::from([self.host.clone()]),
                reason: self.reason.clone(),
                tasks: self.tasks,
                task_time: self.task_time,
                place: self.place.clone(),
                was_collecting_lists: self.was_collecting_lists,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removal_reasons_are_told_apart() {
        use LossCause::*;
        let yarn =
            |rest: &str| format!("Container from a bad node: container_1 on host: h. Exit status: {rest}");
        let pod = |rest: &str| format!("exited with exit code 137(SIGKILL, possible container OOM).\n{rest}");
        for (reason, cause) in [
            ("Command exited with code 52".to_owned(), Some(Heap)),
            (
                "Container killed by YARN for exceeding physical memory limits.".to_owned(),
                Some(ContainerLimit),
            ),
            (yarn("137."), Some(Killed)),
            (yarn("143. Container killed on request. Exit code is 143"), Some(LikelyHeap)),
            (yarn("134. Aborted java -XX:OnOutOfMemoryError='kill %p' Backend"), Some(NativeCrash)),
            (yarn("137. Killed java '-XX:OnOutOfMemoryError=kill -9 %p' Backend"), Some(LikelyHeap)),
            (yarn("137. # java.lang.OutOfMemoryError: Java heap space"), Some(Heap)),
            (pod("termination reason: OOMKilled"), Some(ContainerLimit)),
            (pod("Evicted\nThe node was low on resource: ephemeral-storage."), Some(DiskFull)),
            (pod("Evicted\nThe node was low on resource: memory."), Some(ContainerLimit)),
            ("Container c1 on host h was preempted.".to_owned(), Some(Preempted)),
            ("Executor heartbeat timed out after 130000 ms".to_owned(), Some(Unknown)),
            ("Executor killed by driver.".to_owned(), None),
        ] {
            assert_eq!(LossCause::of(&reason, false), cause, "{reason}");
        }
        assert_eq!(LossCause::of(&yarn("137."), true), Some(LikelyHeap));
    }
}
