use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use crate::model::{ExchangeOrigin, Node, Operator, Part};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    Worth, evidence,
};
use crate::spark::code::Caller;
use crate::text::{Fingerprint, Masked};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("single-partition"),
    title: "single partition",
    severities: &[Severity::Warning],
    fires_when: |_| format!("the job's code puts {SHORTEST} of work into one task while other cores stand idle"),
    explanation: "\
All rows went through one task. A window without `partitionBy` does that, and so does `repartition(1)` before heavy \
work. `coalesce(1)` also reaches back: everything since the last shuffle or scan runs in that one task. MLlib keeps \
the partitions of its input, so an input of one partition trains on one core.

Writing a small result as one file is left alone.

The cost is the time for which the other cores stood idle.",
    example: Example {
        before: "events.where(is_audited).coalesce(1).write.csv(path)",
        after: "events.where(is_audited).repartition(1).write.csv(path)",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

const SHORTEST: Millis = Millis::seconds(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinglePartition {
    cause: Cause,
    rows: Count,
    duration: Millis,
    cores: Count,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Cause {
    Window {
        order: Option<Masked>,
    },
    Coalesce,
    Repartition,
    /// With the call, such as "coalesce at job.py:12".
    RddCall(Masked),
    TrainingInput,
}

fn check(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    if stage.partitions() != Count::ONE || stage.slots() == Count::ONE || !stage.is_whole() {
        return None;
    }
    let (cause, node) = cause(at)?;
    let identity = match cause {
        Cause::TrainingInput => Identity::Named(Fingerprint::of("training")),
        _ => Identity::Operator,
    };
    let task = stage.tasks.slowest.first()?;
    let claim =
        Claim::of_parts(stage, Part::IDLE_IN_STAGE, (task.duration - task.deserialize_time) / task.duration);
    let rows = totals.input_records + totals.shuffle_read_records;
    let fault = SinglePartition { cause, rows, duration: task.duration, cores: stage.cores() };
    Some(at.found_at(node.or(at.work.main_node(stage)), fault).identified_by(identity).claiming([claim]))
}

fn cause(at: StageCheck<'_>) -> Option<(Cause, Option<&Node>)> {
    for node in at.nodes() {
        if let Operator::Window { partition_keys, order_keys } = &node.operator
            && partition_keys.is_empty()
        {
            let order = (!order_keys.is_empty()).then(|| Masked::join(order_keys, ", ").shortened(60));
            return Some((Cause::Window { order }, Some(node)));
        }
    }
    let cause = if at.nodes().any(|node| node.operator == Operator::Coalesce { partitions: Count::ONE }) {
        Cause::Coalesce
    } else if at
        .work
        .exchanges_into(at.stage)
        .any(|(_, exchange)| exchange.origin == ExchangeOrigin::UserNumber)
    {
        Cause::Repartition
    } else if at.stage.caller == Some(Caller::MachineLearning) && !follows_wider_stages(at) {
        Cause::TrainingInput
    } else {
        Cause::RddCall(at.stage.lineage.repartitioning.clone()?)
    };
    Some((cause, None))
}

/// MLlib ends each tree of aggregations with one task, whatever its input.
fn follows_wider_stages(at: StageCheck) -> bool {
    at.work.stages.iter().any(|stage| stage.partitions() > Count::ONE)
        || at.stage.lineage.partitions > Count::ONE
}

impl Explain for SinglePartition {
    fn what(&self) -> String {
        let cause = match &self.cause {
            Cause::Window { order: Some(order) } => {
                format!("a window ordered by `{order}` with no partitionBy put")
            }
            Cause::Window { order: None } => "a window with no partitionBy put".to_owned(),
            Cause::Coalesce => "coalesce(1) put all the work since the last read or shuffle,".to_owned(),
            Cause::Repartition => "repartition(1) put".to_owned(),
            Cause::RddCall(call) => format!("'{call}' put"),
            Cause::TrainingInput => "the input to MLlib has one partition, which put".to_owned(),
        };
        let comma = if matches!(self.cause, Cause::Coalesce) { "," } else { "" };
        format!(
            "{cause} {}{comma} into one task of {}, with {} alive",
            self.rows.noun("row"),
            self.duration,
            self.cores.noun("core")
        )
    }

    fn fix(&self) -> String {
        match self.cause {
            Cause::Window { .. } => "Give the window a partitionBy. For a total, aggregate and join it back; for row numbers, use monotonically_increasing_id() or zipWithIndex().".to_owned(),
            Cause::Coalesce => "Replace coalesce(1) with repartition(1), so that only the write runs in one task, or write several files.".to_owned(),
            Cause::Repartition | Cause::RddCall(_) => "Do the heavy steps on all partitions and narrow to one, with repartition(1), only for the write. If the write is the heavy step, write several files.".to_owned(),
            Cause::TrainingInput => format!("Call repartition({}) and cache() on the training data before fit().", self.cores.0),
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["rows": self.rows, "task_seconds": self.duration, "cores": self.cores]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
