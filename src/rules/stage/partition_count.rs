use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use super::partitions::Repartitioning;
use crate::model::{Operator, Part, Partitioning};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    Worth, evidence,
};
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("partition-count"),
    title: "poor partition count",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |limits| {
        let most = Count(limits.max_partitions as u64);
        format!("a shuffle is read in under {}x the cores (--min-tasks-per-core) or over {most} partitions (--max-partitions)", limits.min_tasks_per_core)
    },
    explanation: "\
With too few partitions, cores stand idle while a few tasks do all the work, or the stage waits for the longest of \
tasks that are uneven. Small partitions that adaptive execution merged, and the single partition of a final aggregate \
or limit, are as they should be. The cost is the time for which cores stood idle beside the stage.

With too many, scheduling a task costs more than running it, and that overhead is the cost. If the partitions are \
well filled (64 MiB or more each), the finding is only info.",
    example: Example {
        before: "spark.conf.set(\"spark.sql.shuffle.partitions\", 2)",
        after: "spark.conf.set(\"spark.sql.shuffle.partitions\", 200)",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

/// The size that adaptive execution aims for.
const WELL_FILLED: Bytes = Bytes::mib(64);
/// What a task spends on setting itself up, which Spark counts as its run time.
const SETUP_PER_TASK: Millis = Millis(10);
/// A shorter task on next to no data is all overhead, which more tasks would only repeat.
const SHORTEST_TASK: Millis = Millis::seconds(1);
/// What the stages before a final step leave of their rows.
const HANDFUL_OF_ROWS: Count = Count(10_000);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionCount {
    shuffled: Bytes,
    partitions: Count,
    cores: Count,
    trouble: Trouble,
    /// `None` if there is nothing to change.
    remedy: Option<Repartitioning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Trouble {
    FewerThanCores,
    Uneven { longest: Millis, mean: Millis },
    TooMany,
}

fn check(at: StageCheck) -> Option<Observation> {
    // A retry runs only the partitions that are missing.
    if !at.stage.totals.reads_shuffle() || at.stage.key.attempt > 0 || at.stage.is_rerun {
        return None;
    }
    let observation = if at.has_too_many_partitions() { too_many(at) } else { too_few(at)? };
    Some(observation.identified_by(Identity::Action))
}

fn bytes_each(at: StageCheck) -> Bytes {
    at.stage.totals.shuffle_read_bytes.per(at.stage.totals.attempts())
}

fn fault(at: StageCheck, trouble: Trouble, remedy: Option<Repartitioning>) -> PartitionCount {
    let (shuffled, partitions) = (at.stage.totals.shuffle_read_bytes, at.stage.partitions());
    PartitionCount { shuffled, partitions, cores: at.stage.cores(), trouble, remedy }
}

fn too_few(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    let (partitions, slots) = (stage.partitions(), stage.slots());
    let is_merged_well = bytes_each(at) <= WELL_FILLED && at.work.is_coalesced(stage);
    if partitions >= slots.times(at.thresholds.min_tasks_per_core) || is_merged_well || is_final_step(at) {
        return None;
    }
    if stage.tasks.longest() < SHORTEST_TASK && totals.shuffle_read_bytes < Bytes::mib(1) {
        return None;
    }
    let trouble = match partitions < slots {
        true => Trouble::FewerThanCores,
        // Then it is the second attempts that the other cores waited for.
        false if totals.attempts() > totals.tasks => return None,
        false => {
            Trouble::Uneven { longest: stage.tasks.longest(), mean: totals.task_time.per(totals.attempts()) }
        }
    };
    // Every task has to be unpacked, however many there are.
    let working = stage.tasks.slowest.iter().map(|task| task.duration - task.deserialize_time).max()?;
    let (remedy, advice) = Repartitioning::more(at);
    let claim = Claim::of_parts(stage, Part::IDLE_IN_STAGE, working / stage.tasks.longest());
    Some(at.found(fault(at, trouble, Some(remedy))).claiming([claim]).advising(advice))
}

/// One task that only combines what the stage before it has already reduced, or takes a few rows.
fn is_final_step(at: StageCheck) -> bool {
    let (stage, totals) = (at.stage, &at.stage.totals);
    let is_a_handful = (Count::ONE..=HANDFUL_OF_ROWS).contains(&totals.shuffle_read_records)
        && totals.shuffle_read_bytes < Bytes::mib(1);
    let is_global =
        at.work.exchanges_into(stage).any(|(_, exchange)| exchange.partitioning == Partitioning::Single);
    let is_global_result = is_global
        && !at.nodes().any(|node| matches!(node.operator, Operator::Window { .. }))
        && at.nodes().any(|node| matches!(node.operator, Operator::Aggregate(_) | Operator::Limit));
    stage.partitions() == Count::ONE && (is_global_result || (stage.nodes.is_empty() && is_a_handful))
}

fn too_many(at: StageCheck) -> Observation {
    let (stage, partitions, each) = (at.stage, at.stage.partitions(), bytes_each(at));
    if each >= WELL_FILLED {
        return at.found(fault(at, Trouble::TooMany, None)).severity(Severity::Info);
    }
    let wanted =
        partitions.times(each / WELL_FILLED).max(stage.slots().times(2.0)).min(partitions.per(Count(2)));
    let needless = 1.0 - wanted / partitions;
    let overhead = stage.totals.task_time - stage.totals.run_time + SETUP_PER_TASK.times(partitions.as_f64());
    let (remedy, advice) = Repartitioning::to(at, wanted);
    let claim = Claim::of_task_time(stage, overhead.times(needless), needless);
    at.found(fault(at, Trouble::TooMany, Some(remedy))).claiming([claim]).advising(advice)
}

impl PartitionCount {
    pub fn is_too_few(&self) -> bool {
        self.trouble != Trouble::TooMany
    }

    pub fn is_uneven(&self) -> bool {
        matches!(self.trouble, Trouble::Uneven { .. })
    }
}

impl Explain for PartitionCount {
    fn what(&self) -> String {
        let (partitions, cores) = (self.partitions.noun("partition"), self.cores.noun("core"));
        let how = match self.trouble {
            Trouble::FewerThanCores => format!("only {partitions}, with {cores} alive"),
            Trouble::Uneven { longest, mean } => {
                format!(
                    "{partitions} on {cores}, and the tasks were uneven: the longest took {longest} vs {mean} on average"
                )
            }
            Trouble::TooMany => format!("{partitions} of {} each", self.shuffled.per(self.partitions)),
        };
        format!("read {} of shuffle in {how}", self.shuffled)
    }

    fn fix(&self) -> String {
        let Some(remedy) = self.remedy else {
            return "The partitions are well filled. Only shuffling less data would lower their number."
                .to_owned();
        };
        let purpose = match self.trouble {
            Trouble::FewerThanCores => "every core has work",
            Trouble::Uneven { .. } => "a core that finishes early can take another task",
            Trouble::TooMany => "a task's work outweighs the cost of scheduling it",
        };
        format!("{}, so that {purpose}.", remedy.words())
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["partitions": self.partitions, "cores": self.cores, "bytes_per_partition": self.shuffled.per(self.partitions)]
    }

    fn worth(&self) -> Worth {
        if self.is_too_few() { Worth::IfCostly } else { Worth::Always }
    }

    fn kind(&self) -> &str {
        if self.is_too_few() { "few" } else { "many" }
    }
}
