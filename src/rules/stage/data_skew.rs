use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use super::outlier::Outlier;
use crate::model::{Join, JoinType, Node, Operator, Plan, Side, TaskSample};
use crate::rules::plan::Lopsided;
use crate::rules::{
    Advice, Advise, Check, Example, Explain, Measure, Observation, Rule, RuleId, Severity, StageCheck, Worth,
    evidence,
};
use crate::spark::{format_size, settings};
use crate::text::Masked;
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("data-skew"),
    title: "skew",
    severities: &[Severity::Warning],
    fires_when: |limits| {
        format!("the longest task takes {}x the median (--skew-ratio), or holds up a stage with several times the data", limits.skew_ratio)
    },
    explanation: "\
A few tasks got far more data than the others, so the stage waits for them while the other cores stand idle. \
The usual cause is a hot key, often null or a default value, in a join, a window or a grouping.

In a join, broadcast the small side or let adaptive execution split the hot partition. It never splits the right side \
of a left, semi or anti join. No setting helps a window or a grouping: filter the hot value out, handle it apart, or \
salt the key.

An executor's first tasks are slow because its JVM is warming up, so they are compared only with each other, unless \
their record counts show the skew. A slow task that had no more data than its peers is a `straggler`, and one that \
missed a cache belongs to `wasted-cache`.

The cost is the time for which the other cores stood idle. The hot task's work still has to be done.",
    example: Example {
        before: "events.join(users, \"user_id\", \"left\")",
        after: "\
known = events.where(\"user_id IS NOT NULL\").join(users, \"user_id\", \"left\")
known.unionByName(events.where(\"user_id IS NULL\"), allowMissingColumns=True)",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

/// A hot partition is split into at least this many pieces.
const FEWEST_PIECES: Count = Count(8);
const MOST_PIECES: Count = Count(32);
/// A task that is slower by this much is worth naming even where other stages kept the cores busy.
const PLAIN_TO_SEE: Millis = Millis::seconds(30);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataSkew {
    longest: Millis,
    median: Millis,
    hot_tasks: Count,
    /// Of the longest task, and of a usual one.
    records: [Count; 2],
    bytes: [Bytes; 2],
    written: [Count; 2],
    keys: Option<Masked>,
    remedy: Remedy,
    pub explains_spill: bool,
    pub explains_gc: bool,
    pub explains_fetch_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Remedy {
    EvenSplits,
    Window,
    Write,
    Aggregate,
    Broadcast { size: Bytes, is_by_setting: bool },
    SplitAdaptively,
    SplittingFellShort,
    CannotSplit(JoinType),
    ByHand,
}

fn check(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    let outlier = Outlier::of(stage, at.thresholds.skew_ratio)?;
    if outlier.is_straggler() || stage.has_cache_misses() {
        return None;
    }
    let task = outlier.task;
    let hot = || {
        stage
            .tasks
            .slowest
            .iter()
            .filter(|other| other.duration - outlier.usual >= outlier.excess().per(Count(2)))
    };
    let most_of = |own: fn(&TaskSample) -> Millis, all: Millis| hot().map(own).sum::<Millis>() / all >= 0.5;
    let node = at.work.main_node(stage);
    let (remedy, advice) = remedy(at, node, &outlier);
    let [records, bytes, written] = outlier.usual_sizes;
    let median = stage.tasks.all.median_duration();
    let fault = DataSkew {
        longest: task.duration,
        median: median.min(outlier.usual),
        hot_tasks: Count::of(hot().count()),
        records: [task.records_read, Count(records)],
        bytes: [task.bytes_read, Bytes(bytes)],
        written: [task.records_written, Count(written)],
        keys: node.and_then(Node::keys),
        remedy,
        explains_spill: hot().map(|task| task.disk_spill).sum::<Bytes>() / totals.disk_spill_bytes >= 0.5,
        explains_gc: most_of(|task| task.gc_time, totals.gc_time),
        explains_fetch_wait: most_of(|task| task.fetch_wait, totals.fetch_wait),
    };
    Some(at.found(fault).claiming([outlier.claim_on_idle_cores(stage)]).advising(advice))
}

fn remedy(at: StageCheck, node: Option<&Node>, outlier: &Outlier) -> (Remedy, Vec<Advice>) {
    let totals = &at.stage.totals;
    if let Some((plan, node)) = at.work.plan().zip(node)
        && let Some(join) = node.join().filter(|join| join.strategy.shuffles())
    {
        return remedy_for_join(at, plan, node, join, outlier.task);
    }
    let remedy = match node.map(|node| &node.operator) {
        _ if !totals.reads_shuffle() && (totals.input_bytes > Bytes::ZERO) => Remedy::EvenSplits,
        Some(Operator::Window { .. }) => Remedy::Window,
        Some(Operator::Write(_)) => Remedy::Write,
        Some(Operator::Aggregate(_)) => Remedy::Aggregate,
        _ => Remedy::ByHand,
    };
    (remedy, Vec::new())
}

fn remedy_for_join(
    at: StageCheck,
    plan: &Plan,
    node: &Node,
    join: &Join,
    hot: &TaskSample,
) -> (Remedy, Vec<Advice>) {
    let conf = at.conf;
    if let Some(sides) = Lopsided::of(plan, node) {
        let size = sides.small.data_size();
        let advice = conf.broadcast_up_to(size);
        return (Remedy::Broadcast { size, is_by_setting: advice.is_some() }, advice.into_iter().collect());
    }
    let Some(kind) = join.kind.filter(|_| conf.platform.is_at_least(3, 0) && !at.work.is_micro_batch) else {
        return (Remedy::ByHand, Vec::new());
    };
    if !kind.can_split(hot_side(plan, node)) {
        return (Remedy::CannotSplit(kind), Vec::new());
    }
    // Splitting breaks up the partitioning by key, which Spark will not do unasked if a later step relies on it.
    let is_relied_on =
        plan.above(node).take_while(|above| at.stage.nodes.contains(&above.index)).any(|above| {
            matches!(above.operator, Operator::Window { .. })
                || above.join().is_some_and(|join| join.strategy.shuffles())
                || is_final_aggregate(plan, above)
        });
    if is_relied_on && !conf.platform.is_at_least(3, 3) {
        return (Remedy::ByHand, Vec::new());
    }
    let mut advice = vec![conf.enable_adaptive(), conf.set(&settings::SKEW_JOIN, true)];
    if hot.bytes_read < conf.size(&settings::SKEW_SIZE).times(2.0) {
        // With only one piece for each core, the last to start would hold the stage up again.
        let pieces = at.stage.slots().times(2.0).clamp(FEWEST_PIECES, MOST_PIECES);
        let piece = format_size(hot.bytes_read.per(pieces));
        advice
            .extend([conf.lower(&settings::SKEW_SIZE, &piece), conf.lower(&settings::ADVISORY_SIZE, &piece)]);
    }
    advice.push(conf.set(&settings::FORCE_SKEW_JOIN, true).filter(|_| is_relied_on));
    let advice: Vec<_> = advice.into_iter().flatten().collect();
    (if advice.is_empty() { Remedy::SplittingFellShort } else { Remedy::SplitAdaptively }, advice)
}

/// A partial aggregate feeds a shuffle, and needs no order in its input.
fn is_final_aggregate(plan: &Plan, node: &Node) -> bool {
    let feeds_a_shuffle =
        plan.above(node).next().is_some_and(|above| matches!(above.operator, Operator::Exchange(_)));
    matches!(node.operator, Operator::Aggregate(_)) && !feeds_a_shuffle
}

/// The log does not tell which side the hot rows came from. The side with more rows is the likelier.
fn hot_side(plan: &Plan, join: &Node) -> Side {
    match plan.sides(join).map(|sides| sides.map(|side| plan.rows_of(side))) {
        Some([left, right]) if right > left => Side::Right,
        _ => Side::Left,
    }
}

impl DataSkew {
    pub fn is_of_a_shuffle(&self) -> bool {
        self.remedy != Remedy::EvenSplits
    }
}

impl Explain for DataSkew {
    fn what(&self) -> String {
        let Self { records: [records, usual_records], bytes: [bytes, usual_bytes], written, .. } = *self;
        let data = if records / usual_records >= 2.0 {
            format!("; it read {records} records vs {usual_records}")
        } else if bytes / usual_bytes >= 2.0 {
            format!("; it read {bytes} vs {usual_bytes}")
        } else if written[0] / written[1] >= 2.0 {
            format!("; it wrote {:.0}x the records", written[0] / written[1])
        } else {
            String::new()
        };
        let others = match self.hot_tasks - Count::ONE {
            Count::ZERO => String::new(),
            others => format!(
                ", and {} nearly as slow",
                others.noun("other task") + if others == Count::ONE { " was" } else { " were" }
            ),
        };
        let (longest, median, ratio) =
            (Count(self.longest.0), Count(self.median.0), self.longest / self.median);
        format!("max task {longest}ms vs median {median}ms ({ratio:.1}x ratio){data}{others}")
    }

    fn fix(&self) -> String {
        let key = self.keys.as_ref().map_or("the key".to_owned(), |keys| format!("`{keys}`"));
        let by_hand = format!(
            "Find the hot value of {key} (often null) and handle it apart, or salt the key so that its rows spread over several tasks."
        );
        match self.remedy {
            Remedy::EvenSplits => "One input split is far larger than the rest. Rewrite the large files in a splittable format and in even sizes, or repartition right after the read.".to_owned(),
            Remedy::Window => format!("A window sends all rows of one value of {key} to one task, and no setting changes that. Filter out or handle apart the hot value (often null), add a column to partitionBy, or use a groupBy and a join instead."),
            Remedy::Write => "One output partition holds most rows. Add a random column to the repartition before the write.".to_owned(),
            Remedy::Aggregate => format!("Aggregate in two steps, first by {key} and a random salt and then by {key} alone, or filter out the hot value (often null)."),
            Remedy::Broadcast { size, is_by_setting } => {
                let how = if is_by_setting { "" } else { " Wrap it in broadcast()." };
                format!("The other side is only {size}: broadcast it, and rows need not be grouped by {key} at all.{how}")
            }
            Remedy::SplitAdaptively => format!("Let adaptive execution split the hot partition ({}). If the hot value of {key} is null or a placeholder, keep those rows out of the join.", self.bytes[0]),
            Remedy::SplittingFellShort => format!("Adaptive execution is set to split it and that was not enough. {by_hand}"),
            Remedy::CannotSplit(JoinType::FullOuter) => format!("Adaptive execution never splits a full outer join. {by_hand}"),
            Remedy::CannotSplit(kind) => format!("Adaptive execution never splits this side of a {} join. Aggregate or deduplicate that side first, if the query allows. {by_hand}", kind.name()),
            Remedy::ByHand => by_hand,
        }
    }

    /// Spill is reported whatever it costs, and then its cause should be.
    fn worth(&self) -> Worth {
        if self.explains_spill && self.longest - self.median >= PLAIN_TO_SEE {
            Worth::Always
        } else {
            Worth::IfCostly
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence![
            "longest_task_seconds": self.longest,
            "median_task_seconds": self.median,
            "longest_task_records": self.records[0],
            "median_task_records": self.records[1],
            "ratio": self.longest / self.median,
        ]
    }
}
