//! One attempt of a stage.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tasks::{FirstWave, TaskSample, Tasks};
use super::{Failure, NodeIndex, Totals};
use crate::eventlog::event::{EndKind, QueryId, StageId, TaskEnd};
use crate::text::Fingerprint;
use crate::units::{Bytes, Count, Millis, Timestamp};

const CAUSES_KEPT: usize = 5;
const HOSTS_KEPT: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StageKey {
    pub id: StageId,
    pub attempt: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    pub key: StageKey,
    /// Spark's name for the stage, which is a call site.
    pub name: String,
    /// The user's own call site or description, where the log has one.
    pub site: Option<String>,
    pub parents: Vec<StageId>,
    pub query: Option<QueryId>,
    /// The part of the query's plan that this stage ran.
    pub nodes: Vec<NodeIndex>,
    /// Names the same stage in another run, whatever its ids, literals and dates.
    pub place: Fingerprint,
    pub is_micro_batch: bool,
    /// How many look-alike stages this one stands for, itself included.
    pub repeats: Count,

    pub(super) declared_partitions: Count,
    pub(super) span: Option<(Timestamp, Timestamp)>,
    pub(super) is_running: bool,
    /// The stage's time, with time shared by concurrent stages divided among them.
    pub own_wall: Millis,
    /// The most cores alive at once while it ran. Zero if the log does not tell.
    pub cores_alive: Count,
    pub cpus_per_task: f64,

    pub totals: Totals,
    pub tasks: Tasks,
    pub spilling_tasks: Count,
    /// Of any one task: the in-memory size of what it spilled.
    pub largest_spill: Bytes,
    /// A stage that is running or was cancelled has done neither.
    pub has_succeeded: bool,
    pub has_failed: bool,
    /// The distinct causes of failed attempts, the latest last.
    pub causes: Vec<(Failure, Count)>,
    pub failures_by_host: BTreeMap<String, Count>,
    /// The attempts that failed because an executor had gone.
    pub failures_by_executor_loss: Count,
    first_waves: BTreeMap<String, FirstWave>,
    /// How many tasks started together.
    pub first_wave_size: Count,
}

impl Stage {
    pub(super) fn new(key: StageKey) -> Self {
        Self { key, repeats: Count::ONE, cpus_per_task: 1.0, ..Self::default() }
    }

    pub(super) fn cover(&mut self, time: Option<Timestamp>) {
        super::fold::widen(&mut self.span, time);
    }

    pub(super) fn add_task(&mut self, task: &TaskEnd, executor: &super::cluster::Executor) {
        self.totals.add(task);
        self.cover(task.info.launched);
        // A task that is killed after its stage has ended did not hold the stage up.
        if task.kind() != EndKind::Killed {
            self.cover(task.info.finished);
        }
        self.spilling_tasks += Count((task.metrics.disk_spill > Bytes::ZERO).into());
        self.largest_spill = self.largest_spill.max(task.metrics.memory_spill);
        if task.kind() == EndKind::Success {
            let wave = match self.first_waves.get(&task.info.executor) {
                Some(&wave) => wave,
                None => {
                    *self.first_waves.entry(task.info.executor.clone()).or_insert(FirstWave::led_by(task))
                }
            };
            let is_first = wave.includes(task);
            self.first_wave_size += Count(is_first.into());
            self.tasks.add(TaskSample::new(
                task,
                executor.host.clone(),
                is_first,
                executor.was_cold_for(task),
            ));
        } else if let Some(failure) = Failure::of_task(task) {
            let known = self.causes.iter().position(|(known, _)| known.is_like(&failure));
            let (failure, count) = known.map_or((failure, Count::ZERO), |index| self.causes.remove(index));
            self.causes.drain(..self.causes.len().saturating_sub(CAUSES_KEPT - 1));
            self.causes.push((failure, count + Count::ONE));
            if self.failures_by_host.len() < HOSTS_KEPT {
                *self.failures_by_host.entry(executor.host.to_string()).or_default() += Count::ONE;
            }
        }
    }

    pub(super) fn finish(&mut self) {
        self.is_running = false;
        self.tasks.shrink();
        self.first_waves.clear();
    }

    pub fn started(&self) -> Timestamp {
        self.span.map(|(start, _)| start).unwrap_or_default()
    }

    pub fn wall(&self) -> Millis {
        self.span.map(|(start, end)| end.since(start)).unwrap_or_default().max(self.tasks.longest())
    }

    /// The share of its time that the stage had the cluster to itself, in effect.
    pub fn own_share(&self) -> f64 {
        self.own_wall / self.wall()
    }

    pub fn partitions(&self) -> Count {
        self.declared_partitions.max(self.totals.tasks)
    }

    /// How many tasks could run at once. Without executor events: how many did.
    pub fn slots(&self) -> Count {
        match self.cores_alive {
            Count::ZERO => self.first_wave_size,
            cores => Count((cores.as_f64() / self.cpus_per_task) as u64),
        }
        .max(Count::ONE)
    }

    pub fn cores(&self) -> Count {
        self.cores_alive.max(self.slots().times(self.cpus_per_task))
    }

    pub fn commonest_cause(&self) -> Option<&Failure> {
        self.causes.iter().max_by_key(|(_, count)| *count).map(|(failure, _)| failure)
    }
}

/// Whether a call site is in the user's code and not in reflection or a thread pool.
pub fn is_user_site(site: &str) -> bool {
    const PLUMBING: [&str; 9] = [
        "MethodAccessorImpl.java",
        "MethodHandleAccessor.java",
        "CompletableFuture.java",
        "FutureTask.java",
        "ThreadPoolExecutor.java",
        "LexicalThreadLocal.scala",
        "<unknown>:0",
        "broadcast exchange (runId",
        "runId = ",
    ];
    !site.is_empty() && !PLUMBING.iter().any(|plumbing| site.contains(plumbing))
}
