//! How many partitions a stage that reads a shuffle should have, and how to give it that many.

use serde::{Deserialize, Serialize};

use crate::model::{ExchangeOrigin, Partitioning};
use crate::rules::{Advice, Advise, StageCheck};
use crate::spark::{format_size, settings};
use crate::units::{Bytes, Count};

/// Shuffle data that one task handles comfortably.
const LARGEST_PARTITION: Bytes = Bytes::mib(128);
/// What Spark keeps back of each heap for itself.
const RESERVED_HEAP: Bytes = Bytes::mib(300);
/// More than this is a guess, which the next run should correct.
const MOST_GROWTH: f64 = 64.0;

/// What sets the number of partitions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Lever {
    RddArgument,
    RepartitionCall,
    CoalesceCall,
    /// The query needs all rows in one place.
    Nothing,
    Checkpoint,
    ShufflePartitions,
    InitialPartitions,
    /// There were enough, and adaptive execution merged them.
    AdvisorySize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Repartitioning {
    lever: Lever,
    wanted: Count,
    is_more: bool,
}

/// The memory that one task has for its sorts, joins and aggregations.
pub fn memory_per_task(at: StageCheck) -> Bytes {
    let fraction = at.conf.number(&settings::MEMORY_FRACTION).unwrap_or_default();
    let tasks_per_executor = at.stage.slots().per(at.app.cluster.peak_executors);
    match at.conf.off_heap() {
        Bytes::ZERO => (at.conf.heap() - RESERVED_HEAP).times(fraction).per(tasks_per_executor),
        off_heap => off_heap.per(tasks_per_executor),
    }
}

/// By how much a task's data must shrink so that what it spilled, and what it still held at the
/// end, fit into half of its memory.
pub fn spill_factor(at: StageCheck) -> f64 {
    let room = memory_per_task(at);
    ((at.stage.largest_spill + room) / room.per(Count(2))).clamp(2.0, MOST_GROWTH).ceil()
}

impl Repartitioning {
    /// Enough to keep every core busy and every task's data in memory. Every rule gives this number.
    pub fn more(at: StageCheck) -> (Self, Vec<Advice>) {
        let (stage, totals) = (at.stage, &at.stage.totals);
        let for_cores = stage.slots().times(at.thresholds.min_tasks_per_core.max(2.0));
        let for_size = Count((totals.shuffle_read_bytes / LARGEST_PARTITION) as u64);
        let has_spilled = totals.disk_spill_bytes + totals.memory_spill_bytes > Bytes::ZERO;
        let for_memory = stage.partitions().times(if has_spilled { spill_factor(at) } else { 2.0 });
        Self::to(at, for_cores.max(for_size).max(for_memory))
    }

    pub fn to(at: StageCheck, wanted: Count) -> (Self, Vec<Advice>) {
        let is_more = wanted > at.stage.partitions();
        let (lever, mut advice) = match lever_in_code(at) {
            Some(lever) => (lever, Vec::new()),
            None => by_setting(at, wanted, is_more),
        };
        // Adaptive execution would merge the new partitions again.
        if is_more
            && merges_partitions(at)
            && matches!(lever, Lever::ShufflePartitions | Lever::InitialPartitions | Lever::AdvisorySize)
        {
            advice.extend(at.conf.lower(
                &settings::ADVISORY_SIZE,
                format_size(at.stage.totals.shuffle_read_bytes.per(wanted)),
            ));
        }
        (Self { lever, wanted, is_more }, advice)
    }

    /// A sentence without its end.
    pub fn words(self) -> String {
        let (wanted, direction) = (self.wanted.0, if self.is_more { "more" } else { "fewer" });
        match self.lever {
            Lever::RddArgument => format!("Pass numPartitions={wanted} to the operation that shuffles"),
            Lever::RepartitionCall => format!("Change the number in the job's repartition() to {wanted}"),
            Lever::CoalesceCall => "Replace the job's coalesce() with repartition(), or drop it".to_owned(),
            Lever::Nothing => {
                "All rows go to one partition: give the window a partitionBy, or drop the global limit"
                    .to_owned()
            }
            Lever::Checkpoint => format!(
                "A stateful query keeps the partitions of its checkpoint: start a new one with {}={wanted}",
                settings::SHUFFLE_PARTITIONS.key
            ),
            Lever::ShufflePartitions => {
                format!("Use {direction} shuffle partitions ({})", settings::SHUFFLE_PARTITIONS.key)
            }
            Lever::InitialPartitions => {
                format!("Use {direction} shuffle partitions ({})", settings::INITIAL_PARTITIONS.key)
            }
            Lever::AdvisorySize => "Have adaptive execution merge partitions to a smaller size".to_owned(),
        }
    }
}

fn merges_partitions(at: StageCheck) -> bool {
    at.conf.is_adaptive() && at.conf.flag(&settings::COALESCE_PARTITIONS) && !at.work.is_micro_batch
}

fn lever_in_code(at: StageCheck) -> Option<Lever> {
    let exchanges = || at.work.exchanges_into(at.stage).map(|(_, exchange)| exchange);
    let configured = at.conf.number(&settings::SHUFFLE_PARTITIONS).unwrap_or_default();
    let is_stateful =
        at.work.is_micro_batch && at.app.streams.iter().any(|stream| !stream.state_operators.is_empty());
    // A query can read from RDD code, whose stages run no part of its plan.
    let is_rdd_code = !at.work.is_sql() || (at.work.plan().is_some() && at.stage.nodes.is_empty());
    if is_rdd_code {
        Some(if at.stage.lineage.repartitioning.is_some() {
            Lever::RepartitionCall
        } else {
            Lever::RddArgument
        })
    } else if at.nodes().any(|node| matches!(node.operator, crate::model::Operator::Coalesce { .. })) {
        Some(Lever::CoalesceCall)
    } else if exchanges().any(|exchange| exchange.origin == ExchangeOrigin::UserNumber) {
        Some(Lever::RepartitionCall)
    } else if exchanges().any(|exchange| exchange.partitioning == Partitioning::Single) {
        Some(Lever::Nothing)
    } else if exchanges().any(|exchange| exchange.origin == ExchangeOrigin::Unknown)
        && !merges_partitions(at)
        && at.stage.partitions().as_f64() != configured
    {
        Some(Lever::RepartitionCall)
    } else {
        is_stateful.then_some(Lever::Checkpoint)
    }
}

fn by_setting(at: StageCheck, wanted: Count, is_more: bool) -> (Lever, Vec<Advice>) {
    let (lever, setting) = if merges_partitions(at) && at.conf.given(&settings::INITIAL_PARTITIONS).is_some()
    {
        (Lever::InitialPartitions, &settings::INITIAL_PARTITIONS)
    } else {
        (Lever::ShufflePartitions, &settings::SHUFFLE_PARTITIONS)
    };
    match if is_more { at.conf.raise(setting, wanted.0) } else { at.conf.lower(setting, wanted.0) } {
        Some(advice) => (lever, vec![advice]),
        None if is_more && merges_partitions(at) => (Lever::AdvisorySize, Vec::new()),
        None => (lever, Vec::new()),
    }
}
