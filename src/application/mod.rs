//! Folds events into a compact summary of one application. Every string kept here is scrubbed.

mod bounds;
mod cluster;
mod failure;
mod fold;
mod happening;
mod outline;
mod plan;
mod query;
mod settings;
mod settle;
mod stage;
mod stream;
mod tasks;
mod timeline;
mod totals;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use cluster::{Cluster, ExecutorLoss, LossCause};
pub use failure::{Cause, Failure, JobFailure};
pub use happening::{Happening, HappeningKind};
pub use outline::{Outline, QueryOutline, StageOutline, StreamOutline};
pub use plan::{JoinKind, Node, NodeIndex, Operator, Plan};
pub use query::Query;
pub use settings::Settings;
pub use stage::{Stage, StageKey};
pub use stream::{Batch, Stream, StreamState};
pub use tasks::TaskSample;
pub use timeline::Timeline;
pub use totals::Totals;

use crate::eventlog::event::{JobId, QueryId};
use crate::units::{Bytes, Count, Millis, Timestamp};

/// What is known of an application so far. It can be saved, restored and folded further.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Application {
    pub id: String,
    pub attempt: String,
    pub name: String,
    pub user: String,
    pub spark_version: String,
    pub is_databricks: bool,
    pub databricks_job: Option<String>,
    /// How many files of a Databricks log are absent, going by their rollover numbers.
    pub missing_rollovers: Count,
    next_rollover: Count,
    /// Whether any event was Spark's own: other programs write JSON lines with an `Event` key too.
    pub is_spark: bool,
    pub has_start_event: bool,
    pub has_end_event: bool,
    pub exit_code: Option<i64>,
    /// It was shut down in the middle of a job, as when its driver gets SIGTERM.
    was_cut_short: bool,
    last_job_success: Option<Timestamp>,
    start_event_time: Option<Timestamp>,
    /// The earliest and the latest time in any event.
    span: Option<(Timestamp, Timestamp)>,

    pub settings: Settings,
    pub totals: Totals,
    pub cluster: Cluster,
    pub stage_count: Count,
    /// In a long run: the dearest and the newest, with look-alikes merged.
    pub stages: Vec<Stage>,
    /// The task time of the stages that were dropped to bound memory.
    pub dropped_task_time: Millis,
    pub queries: BTreeMap<QueryId, Query>,
    pub failures: Vec<JobFailure>,
    pub streams: Vec<Stream>,
    pub custom_events: BTreeMap<String, CustomEvents>,

    running_jobs: BTreeMap<JobId, fold::RunningJob>,
    task_cpus_by_profile: BTreeMap<i64, f64>,
    plan_nodes_added: usize,
}

/// The custom events of one class.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CustomEvents {
    pub count: Count,
    /// The latest value of each numeric field.
    pub latest: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Succeeded,
    Failed,
    /// The application is running, or its driver was killed.
    #[default]
    Unfinished,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
        }
    }
}

impl Application {
    pub fn started(&self) -> Timestamp {
        self.start_event_time.or(self.span.map(|(first, _)| first)).unwrap_or_default()
    }

    pub fn last_event(&self) -> Timestamp {
        self.span.map(|(_, last)| last).unwrap_or_default()
    }

    pub fn duration(&self) -> Millis {
        let longest_stage = self.stages.iter().map(Stage::wall).max().unwrap_or_default();
        self.last_event().since(self.started()).max(longest_stage)
    }

    /// Cores times the time they were held. A log without executor events gives the time in tasks.
    pub fn core_time(&self) -> Millis {
        let of_stages = self.stages.iter().map(|stage| stage.own_wall.times(stage.cores().as_f64()));
        self.cluster.held.max(self.totals.task_time).max(of_stages.sum())
    }

    /// Databricks writes no end event, so its logs count as whole without one.
    pub fn is_logged_to_end(&self) -> bool {
        self.has_end_event || self.is_databricks
    }

    pub fn outcome(&self) -> Outcome {
        let has_failed = self.exit_code.is_some_and(|code| code != 0)
            || self.failures.iter().any(|failure| !failure.went_on && !failure.is_micro_batch)
            || self.streams.iter().any(|stream| stream.state == StreamState::Failed);
        // A shutdown is how streams and shells usually end.
        let was_killed = self.was_cut_short && self.streams.is_empty() && !self.is_interactive();
        match (has_failed, self.is_logged_to_end() && !was_killed) {
            (true, _) => Outcome::Failed,
            (false, true) => Outcome::Succeeded,
            (false, false) => Outcome::Unfinished,
        }
    }

    /// Whether this is a shell, notebook or shared cluster, and so no recurring job.
    pub fn is_interactive(&self) -> bool {
        const STOCK_NAMES: [&str; 9] = [
            "Spark shell",
            "PySparkShell",
            "pyspark-shell",
            "SparkR",
            "sparklyr",
            "livy-session-",
            "SparkSQL::",
            "Zeppelin",
            "remotesparkmagics",
        ];
        let is_stock = |name: &str| {
            self.name == name || (!name.ends_with(char::is_alphabetic) && self.name.starts_with(name))
        };
        if self.is_databricks {
            self.databricks_job_name().is_none()
        } else {
            STOCK_NAMES.into_iter().any(is_stock)
        }
    }

    /// The Databricks job that this cluster was started for.
    pub fn databricks_job_name(&self) -> Option<String> {
        let cluster = self.settings.get("spark.databricks.clusterUsageTags.clusterName");
        // A job's cluster is called job-ID-run-ID. Any other may serve many jobs, and people too.
        let of_cluster =
            cluster.and_then(|name| name.strip_prefix("job-")?.split_once("-run-")).map(|(id, _)| id);
        let id = self
            .settings
            .databricks_tag("JobId")
            .or(of_cluster)
            .or(self.databricks_job.as_deref().filter(|_| cluster.is_none()))?;
        Some(
            self.settings
                .databricks_tag("RunName")
                .map_or_else(|| format!("databricks-job-{id}"), str::to_owned),
        )
    }

    /// The major and minor version of Spark, if the log gives it.
    pub fn spark_release(&self) -> Option<(u32, u32)> {
        let mut numbers = self.spark_version.split('.').map(str::parse);
        numbers.next()?.ok().zip(numbers.next()?.ok())
    }

    pub fn stage(&self, key: StageKey) -> Option<&Stage> {
        self.stages.iter().rfind(|stage| stage.key == key)
    }

    pub fn query_of(&self, stage: &Stage) -> Option<&Query> {
        self.queries.get(&stage.query?)
    }

    /// The plan nodes that the stage ran, from its output down to its inputs.
    pub fn nodes_of<'a>(&'a self, stage: &'a Stage) -> impl Iterator<Item = &'a Node> {
        let plan = self.query_of(stage).map(|query| &query.plan);
        stage.nodes.iter().filter_map(move |&index| plan?.node(index))
    }

    /// The node that best tells a person what the stage does.
    pub fn main_node<'a>(&'a self, stage: &'a Stage) -> Option<&'a Node> {
        let rank = |node: &Node| match node.operator {
            Operator::Join(JoinKind::Broadcast) => Some(6),
            Operator::Join(_) => Some(0),
            Operator::Window => Some(1),
            Operator::Write if !node.detail.is_empty() && stage.totals.output_bytes > Bytes::ZERO => Some(2),
            Operator::Scan => Some(3),
            Operator::Aggregate => Some(4),
            Operator::Sort | Operator::PythonRows => Some(5),
            Operator::Exchange | Operator::Broadcast | Operator::Write => Some(7),
            _ => None,
        };
        // Nodes run from output to input, and the one nearest the input decides how rows are spread.
        let ranked = self.nodes_of(stage).filter_map(|node| Some((rank(node)?, node)));
        ranked.min_by_key(|(rank, node)| (*rank, std::cmp::Reverse(node.index))).map(|(_, node)| node)
    }

    /// A short name for a stage: the user's call site, or else what it does.
    pub fn label(&self, stage: &Stage) -> String {
        let action = || {
            stage
                .name
                .split(" at ")
                .next()
                .filter(|action| !action.starts_with('$'))
                .unwrap_or_default()
                .to_owned()
        };
        stage.site.clone().or_else(|| self.main_node(stage).map(Node::describe)).unwrap_or_else(action)
    }

    /// The exchanges that the stage read its input from.
    pub fn exchanges_into<'a>(&'a self, stage: &'a Stage) -> impl Iterator<Item = &'a Node> {
        let plan = self.query_of(stage).map(|query| &query.plan);
        let children = self.nodes_of(stage).flat_map(|node| &node.children);
        let inputs = children.filter(|child| !stage.nodes.contains(child));
        inputs.filter_map(move |&index| plan?.node(index)).filter(|node| node.operator == Operator::Exchange)
    }

    /// The stages that read what `writer` shuffled. Under adaptive execution a reader's parent
    /// id is that of a skipped twin, so the plan is asked as well.
    pub fn readers_of<'a>(&'a self, writer: &'a Stage) -> impl Iterator<Item = &'a Stage> {
        self.stages.iter().filter(move |reader| {
            reader.parents.contains(&writer.key.id)
                || (reader.query == writer.query
                    && self.exchanges_into(reader).any(|exchange| writer.nodes.contains(&exchange.index)))
        })
    }

    /// A setting as the stage ran with it. `None` means Spark's default.
    pub fn setting<'a>(&'a self, stage: Option<&Stage>, key: &str) -> Option<&'a str> {
        let of_query = stage.and_then(|stage| self.query_of(stage)?.settings.get(key));
        of_query.or_else(|| self.settings.get(key))
    }
}
