//! Events about the application and its executors.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Leaks, MemoryPeaks, Properties, or_default, text_or_number};
use crate::units::{Count, Timestamp};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LogStart {
    #[serde(rename = "Spark Version")]
    pub spark_version: Option<String>,
    /// Databricks numbers the files of a log from 0.
    #[serde(rename = "Rollover Number")]
    pub rollover: Count,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ApplicationStart {
    #[serde(rename = "App Name", deserialize_with = "text_or_number")]
    pub name: String,
    #[serde(rename = "App ID", deserialize_with = "text_or_number")]
    pub id: String,
    #[serde(rename = "App Attempt ID", deserialize_with = "text_or_number")]
    pub attempt: String,
    #[serde(rename = "User", deserialize_with = "text_or_number")]
    pub user: String,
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
pub struct ExecutorAdded {
    #[serde(rename = "Timestamp")]
    pub time: Option<Timestamp>,
    #[serde(rename = "Executor ID", deserialize_with = "text_or_number")]
    pub executor: String,
    #[serde(rename = "Executor Info")]
    pub info: ExecutorInfo,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ExecutorInfo {
    #[serde(rename = "Host", deserialize_with = "or_default")]
    pub host: String,
    #[serde(rename = "Total Cores")]
    pub cores: Count,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ExecutorRemoved {
    #[serde(rename = "Timestamp")]
    pub time: Option<Timestamp>,
    #[serde(rename = "Executor ID", deserialize_with = "text_or_number")]
    pub executor: String,
    #[serde(rename = "Removed Reason", deserialize_with = "or_default")]
    pub reason: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ExecutorPeaks {
    #[serde(rename = "Executor ID", deserialize_with = "text_or_number")]
    pub executor: String,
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
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceRequest {
    #[serde(rename = "Amount")]
    pub amount: f64,
}
