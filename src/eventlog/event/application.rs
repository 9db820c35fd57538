//! Events about the application and its executors.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{BlockManager, Leaks, MemoryPeaks, Properties, text_or_number};
use crate::text::RawText;
use crate::units::{Count, Timestamp};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LogStart {
    #[serde(rename = "Spark Version")]
    pub spark_version: Option<RawText>,
    /// Databricks numbers the files of a log from 0.
    #[serde(rename = "Rollover Number")]
    pub rollover: Count,
    /// Tells apart the applications that one Databricks cluster has run.
    #[serde(rename = "SparkContext Id", deserialize_with = "text_or_number")]
    pub context: RawText,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ApplicationStart {
    #[serde(rename = "App Name", deserialize_with = "text_or_number")]
    pub name: RawText,
    #[serde(rename = "App ID", deserialize_with = "text_or_number")]
    pub id: RawText,
    #[serde(rename = "App Attempt ID", deserialize_with = "text_or_number")]
    pub attempt: RawText,
    #[serde(rename = "User", deserialize_with = "text_or_number")]
    pub user: RawText,
    #[serde(rename = "Timestamp")]
    pub time: Option<Timestamp>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ApplicationEnd {
    #[serde(rename = "Timestamp")]
    pub time: Option<Timestamp>,
    #[serde(rename = "ExitCode")]
    pub exit_code: Option<i64>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Environment {
    #[serde(rename = "Spark Properties")]
    pub spark: Properties,
    #[serde(rename = "Hadoop Properties")]
    pub hadoop: Leaks,
    #[serde(rename = "System Properties")]
    pub system: Leaks,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct BlockManagerAdded {
    #[serde(rename = "Timestamp")]
    pub time: Option<Timestamp>,
    #[serde(rename = "Block Manager ID")]
    pub id: BlockManager,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ExecutorAdded {
    #[serde(rename = "Timestamp")]
    pub time: Option<Timestamp>,
    #[serde(rename = "Executor ID", deserialize_with = "text_or_number")]
    pub executor: RawText,
    #[serde(rename = "Executor Info")]
    pub info: ExecutorInfo,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ExecutorInfo {
    #[serde(rename = "Host")]
    pub host: RawText,
    #[serde(rename = "Total Cores")]
    pub cores: Count,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ExecutorRemoved {
    #[serde(rename = "Timestamp")]
    pub time: Option<Timestamp>,
    #[serde(rename = "Executor ID", deserialize_with = "text_or_number")]
    pub executor: RawText,
    #[serde(rename = "Removed Reason")]
    pub reason: RawText,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ExecutorPeaks {
    #[serde(rename = "Executor ID", deserialize_with = "text_or_number")]
    pub executor: RawText,
    #[serde(rename = "Executor Metrics")]
    pub peaks: MemoryPeaks,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceProfile {
    #[serde(rename = "Resource Profile Id", deserialize_with = "crate::units::lenient_number")]
    pub id: i64,
    #[serde(rename = "Task Resource Requests")]
    pub task_requests: BTreeMap<String, ResourceRequest>,
    #[serde(rename = "Executor Resource Requests")]
    pub executor_requests: BTreeMap<String, ResourceRequest>,
}

impl ResourceProfile {
    /// A task that takes half of its executor's GPUs keeps others from half of its cores.
    pub fn cores_per_task(&self) -> Option<f64> {
        let amount_of =
            |name: &str| Some(self.executor_requests.get(name)?.amount).filter(|&amount| amount > 0.0);
        let blocked = self
            .task_requests
            .iter()
            .filter_map(|(name, request)| Some(amount_of("cores")? * request.amount / amount_of(name)?));
        let cpus = self.task_requests.get("cpus")?.amount;
        // The default profile rounds fractions of a cpu, so there the setting counts.
        blocked.filter(|&cores| cores > cpus).reduce(f64::max).or((self.id != 0).then_some(cpus))
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceRequest {
    #[serde(rename = "Amount")]
    pub amount: f64,
}
