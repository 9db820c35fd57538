//! What is kept of a run once its log is gone: enough to draw it and to compare it with another.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Application, Batch, JoinKind, Node, Operator, Query, Stage, StageKey, Timeline, Totals};
use crate::eventlog::event::QueryId;
use crate::text::{Fingerprint, shorten};
use crate::units::{Bytes, Count, Millis, Timestamp};

const STAGES_KEPT: usize = 100;
const QUERIES_KEPT: usize = 40;
const PLAN_NODES_KEPT: usize = 800;
const TIMELINE_STEPS: usize = 160;
const SETTINGS_KEPT: usize = 300;

/// Parts of the keys of settings that differ from run to run without anyone having changed them.
const VOLATILE_SETTINGS: [&str; 24] = [
    "spark.app.",
    "spark.driver.host",
    ".port",
    "spark.driver.appUI",
    "spark.driver.bindAddress",
    "spark.executor.id",
    "spark.eventLog.",
    "spark.history.",
    "spark.ui.",
    "spark.yarn.",
    "spark.submit.",
    "spark.repl.",
    "spark.jars",
    "spark.files",
    "spark.kubernetes.",
    "spark.databricks.",
    "spark.org.apache.",
    "spark.executorEnv.",
    ".dir",
    "extraClassPath",
    "extraLibraryPath",
    "spark.hadoop.",
    "spark.metrics.",
    "spark.dataproc.",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    pub spark_version: String,
    pub started: Timestamp,
    pub duration: Millis,
    pub core_time: Millis,
    pub peak_cores: Count,
    /// From the start until half of the peak's cores were there.
    pub wait_for_cores: Millis,
    /// Time with executors held and no job running.
    pub idle_time: Millis,
    pub totals: Totals,
    pub settings: BTreeMap<String, String>,
    pub timeline: Timeline,
    pub stage_count: Count,
    /// The flagged and the longest, in the order they began.
    pub stages: Vec<StageOutline>,
    pub queries: Vec<QueryOutline>,
    pub streams: Vec<StreamOutline>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StageOutline {
    pub key: StageKey,
    pub place: Fingerprint,
    pub label: String,
    pub query: Option<QueryId>,
    pub started: Timestamp,
    pub wall: Millis,
    pub repeats: Count,
    pub tasks: Count,
    pub task_time: Millis,
    pub has_failed: bool,
    /// Of flagged stages only: tasks at even steps from the fastest to the slowest.
    pub spread: Vec<(Millis, Count, Bytes)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryOutline {
    pub id: QueryId,
    pub place: Fingerprint,
    pub description: String,
    /// Each join's kind and keys.
    pub joins: Vec<(JoinKind, String)>,
    pub shuffles: Count,
    /// Of queries with a flagged stage only.
    pub plan: Vec<Node>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamOutline {
    pub label: String,
    pub batches: Vec<Batch>,
}

impl Application {
    /// `flagged` are the stages that findings point at, the dearest first.
    pub fn outline(&self, flagged: &[StageKey]) -> Outline {
        let rank = |stage: &Stage| flagged.iter().position(|key| *key == stage.key);
        let mut stages: Vec<&Stage> = self.stages.iter().collect();
        stages.sort_by_cached_key(|stage| {
            (rank(stage).unwrap_or(usize::MAX), Reverse(stage.wall().times(stage.repeats.as_f64())))
        });
        stages.truncate(STAGES_KEPT);

        let mut queries: Vec<QueryOutline> = Vec::new();
        let mut room = PLAN_NODES_KEPT;
        for (stage, query) in stages.iter().filter_map(|stage| Some((stage, self.query_of(stage)?))) {
            if queries.len() < QUERIES_KEPT && queries.iter().all(|known| known.id != query.id) {
                let keeps_plan = rank(stage).is_some() && query.plan.nodes.len() <= room;
                room -= if keeps_plan { query.plan.nodes.len() } else { 0 };
                queries.push(outline_query(query, keeps_plan));
            }
        }
        let of_queries = queries
            .iter()
            .rev()
            .filter_map(|outline| self.queries.get(&outline.id))
            .map(|query| &query.settings);
        // Later entries win, so the dearest query's settings come last.
        let settings = [&self.settings].into_iter().chain(of_queries).flat_map(|settings| &settings.values);
        let mut settings: BTreeMap<_, _> = settings
            .filter(|(key, _)| !VOLATILE_SETTINGS.iter().any(|part| key.contains(part)))
            .map(|(key, value)| (key.clone(), shorten(value, 120)))
            .collect();
        while settings.len() > SETTINGS_KEPT {
            settings.pop_last();
        }

        let mut timeline = self.cluster.timeline.clone();
        let half_held = timeline.step.times(self.cluster.peak_cores.as_f64() / 2.0);
        let wait_for_cores =
            timeline.step.times(timeline.held.iter().take_while(|&&held| held < half_held).count() as f64);
        while timeline.held.len() > TIMELINE_STEPS {
            timeline.coarsen();
        }
        stages.sort_by_key(|stage| (stage.started(), stage.key));
        let streams = self.streams.iter().rev().take(10).rev();
        Outline {
            spark_version: self.spark_version.clone(),
            started: self.started(),
            duration: self.duration(),
            core_time: self.core_time(),
            peak_cores: self.cluster.peak_cores,
            wait_for_cores,
            idle_time: self.cluster.gaps.length,
            totals: self.totals.clone(),
            settings,
            timeline,
            stage_count: self.stage_count,
            stages: stages.iter().map(|stage| self.outline_stage(stage, rank(stage).is_some())).collect(),
            queries,
            streams: streams
                .map(|stream| StreamOutline {
                    label: stream.label().to_owned(),
                    batches: stream.history.clone(),
                })
                .collect(),
        }
    }

    fn outline_stage(&self, stage: &Stage, is_flagged: bool) -> StageOutline {
        let mut tasks: Vec<_> =
            stage.tasks.all.tasks.iter().chain(stage.tasks.slowest.first()).filter(|_| is_flagged).collect();
        tasks.sort_by_key(|task| (task.duration, task.id));
        tasks.dedup_by_key(|task| (task.duration, task.id));
        // A running stage still has its full sample.
        let spread = tasks.iter().rev().step_by(tasks.len() / 40 + 1).rev();
        StageOutline {
            key: stage.key,
            place: stage.place,
            label: shorten(&self.main_node(stage).map_or_else(|| self.label(stage), Node::describe), 120),
            query: stage.query,
            started: stage.started(),
            wall: stage.wall(),
            repeats: stage.repeats,
            tasks: stage.partitions(),
            task_time: stage.totals.task_time,
            has_failed: stage.has_failed,
            spread: spread.map(|task| (task.duration, task.records_read, task.bytes_read)).collect(),
        }
    }
}

fn outline_query(query: &Query, keeps_plan: bool) -> QueryOutline {
    let nodes = &query.plan.nodes;
    let join = |node: &Node| match node.operator {
        Operator::Join(kind) => Some((kind, node.keys().unwrap_or_default())),
        _ => None,
    };
    let brief = |node: &Node| Node { detail: shorten(&node.detail, 120), computation: None, ..node.clone() };
    QueryOutline {
        id: query.id,
        place: query.place(),
        description: shorten(&query.description, 120),
        joins: nodes.iter().filter_map(join).take(50).collect(),
        shuffles: Count::of(nodes.iter().filter(|node| node.operator == Operator::Exchange).count()),
        plan: nodes.iter().filter(|_| keeps_plan).map(brief).collect(),
    }
}
