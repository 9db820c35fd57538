use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use super::partitions::{Repartitioning, memory_per_task, spill_factor};
use crate::rules::{
    Advice, Advise, Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity,
    StageCheck, Worth, evidence,
};
use crate::spark::{format_size, settings};
use crate::units::{Bytes, Count, Millis, Nanos};

pub static RULE: Rule = Rule {
    id: RuleId::new("spill"),
    title: "spill",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |limits| format!("a stage spills to disk, or (info) {} MiB from memory alone (--spill-memory-mb)", limits.spill_memory_mb),
    explanation: "\
A sort, join or aggregation did not fit in its task's share of memory, so it was written to disk and read back. \
Spark reports the same data twice, by its size in memory and on disk; that is one finding.

The fix makes each task's data fit: more partitions where the stage reads a shuffle, and smaller input splits or more \
memory where it does not.

Spark does not time spilling. The cost is the share of the stage that writing and rereading 50 MiB a second would \
take, and at most half of it. A spill that took its tasks less than two seconds in all is only info.",
    example: Example {
        before: "events.repartition(4, \"user_id\").sortWithinPartitions(\"time\")",
        after: "events.repartition(64, \"user_id\").sortWithinPartitions(\"time\")",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

const SPILLED_PER_SECOND: Bytes = Bytes::mib(50);
/// How much smaller spilled data is on disk than in memory.
const COMPRESSION: Count = Count(4);
const SLIGHT: Millis = Millis::seconds(2);
const LOW_MEMORY_FRACTION: f64 = 0.4;
const SMALLEST_SPLIT: Bytes = Bytes::mib(8);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spill {
    disk: Bytes,
    memory: Bytes,
    spilling_tasks: Count,
    tasks: Count,
    memory_per_task: Bytes,
    remedy: Remedy,
    pub explains_gc: bool,
    pub has_lost_executors: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Remedy {
    DefaultFraction(f64),
    MorePartitions(Repartitioning),
    SmallerSplits,
    MoreMemory,
}

fn check(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    let (disk, memory) = (totals.disk_spill_bytes, totals.memory_spill_bytes);
    if disk == Bytes::ZERO && memory < Bytes::mib(1).times(at.thresholds.spill_memory_mb).max(Bytes(1)) {
        return None;
    }
    let spilling = Millis::from_seconds(disk.max(memory.per(COMPRESSION)) / SPILLED_PER_SECOND);
    let (remedy, advice) = remedy(at);
    let fault = Spill {
        disk,
        memory,
        spilling_tasks: stage.spilling_tasks,
        tasks: totals.attempts(),
        memory_per_task: memory_per_task(at),
        remedy,
        explains_gc: disk > Bytes::ZERO && spilling >= totals.gc_time.times(0.5),
        has_lost_executors: stage.failures_by_executor_loss > Count::ZERO,
    };
    // Only a log with all of Spark's metrics can show that a spill was slight.
    let is_slight = spilling < SLIGHT && totals.cpu_time > Nanos::ZERO;
    let severity = if fault.is_to_disk() && !is_slight { Severity::Warning } else { Severity::Info };
    let claim = Claim::of_task_time(stage, spilling, 0.5);
    Some(
        at.found(fault).identified_by(Identity::Action).severity(severity).claiming([claim]).advising(advice),
    )
}

fn remedy(at: StageCheck) -> (Remedy, Vec<Advice>) {
    let conf = at.conf;
    let is_off_heap = conf.off_heap() > Bytes::ZERO;
    let fraction = conf
        .number(&settings::MEMORY_FRACTION)
        .filter(|&fraction| fraction < LOW_MEMORY_FRACTION && !is_off_heap);
    let files = at.nodes().find(|node| node.scan().is_some_and(|scan| scan.format.is_file_source()));
    if let Some(fraction) = fraction {
        let default = settings::MEMORY_FRACTION.default_on(conf.platform).unwrap_or_default();
        (
            Remedy::DefaultFraction(fraction),
            conf.set(&settings::MEMORY_FRACTION, default).into_iter().collect(),
        )
    } else if at.stage.totals.reads_shuffle() {
        let (repartitioning, advice) = Repartitioning::more(at);
        (Remedy::MorePartitions(repartitioning), advice)
    } else if let Some(scan) = files {
        let read = scan.file_bytes().max(at.stage.totals.input_bytes).per(at.stage.partitions());
        let split =
            conf.size(&settings::SPLIT_SIZE).min(read).times(1.0 / spill_factor(at)).max(SMALLEST_SPLIT);
        (Remedy::SmallerSplits, conf.lower(&settings::SPLIT_SIZE, format_size(split)).into_iter().collect())
    } else {
        let memory = if is_off_heap { &settings::OFF_HEAP_SIZE } else { conf.heap_setting() };
        (Remedy::MoreMemory, conf.double(memory).into_iter().collect())
    }
}

impl Spill {
    pub fn is_to_disk(&self) -> bool {
        self.disk > Bytes::ZERO
    }
}

impl Explain for Spill {
    fn what(&self) -> String {
        match self.is_to_disk() {
            true => format!(
                "{} of {} spilled {} to disk",
                self.spilling_tasks,
                self.tasks.noun("task"),
                self.disk
            ),
            false => format!("tasks spilled {} from memory", self.memory),
        }
    }

    fn fix(&self) -> String {
        let room = self.memory_per_task;
        match self.remedy {
            Remedy::DefaultFraction(fraction) => format!(
                "Only {fraction} of the heap is open to sorts and joins ({}). Give them Spark's default share.",
                settings::MEMORY_FRACTION.key
            ),
            Remedy::MorePartitions(how) => {
                format!("{}, so that each task's data fits in its {room} of memory.", how.words())
            }
            Remedy::SmallerSplits => {
                format!("Read smaller splits, so that each task's data fits in its {room} of memory.")
            }
            Remedy::MoreMemory => format!(
                "Split the input into more partitions, or give each task more memory than its {room}."
            ),
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["disk_spill_bytes": self.disk, "memory_spill_bytes": self.memory]
    }

    fn worth(&self) -> Worth {
        Worth::Always
    }
}
