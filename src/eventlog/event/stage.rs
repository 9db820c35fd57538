//! Events about jobs and stages.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{AccumulatorId, JobId, JobProperties, StageId, or_default};
use crate::units::{Count, Timestamp};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct JobStart {
    #[serde(rename = "Job ID")]
    pub job: JobId,
    #[serde(rename = "Submission Time")]
    pub time: Option<Timestamp>,
    #[serde(rename = "Stage IDs")]
    pub stages: Vec<StageId>,
    #[serde(rename = "Properties")]
    pub properties: JobProperties,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct JobEnd {
    #[serde(rename = "Job ID")]
    pub job: JobId,
    #[serde(rename = "Completion Time")]
    pub time: Option<Timestamp>,
    #[serde(rename = "Job Result")]
    pub result: JobResult,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct JobResult {
    #[serde(rename = "Result")]
    result: String,
    #[serde(rename = "Exception", deserialize_with = "or_default")]
    exception: JobException,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct JobException {
    #[serde(rename = "Message", deserialize_with = "or_default")]
    message: String,
}

impl JobResult {
    /// The exception's text, if the job did not succeed.
    pub fn failure(&self) -> Option<&str> {
        (self.result == "JobFailed").then_some(&self.exception.message)
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct StageEvent {
    #[serde(rename = "Stage Info")]
    pub info: StageInfo,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct StageInfo {
    #[serde(rename = "Stage ID")]
    pub id: StageId,
    #[serde(rename = "Stage Attempt ID", deserialize_with = "super::attempt_number")]
    pub attempt: u32,
    #[serde(rename = "Stage Name", deserialize_with = "or_default")]
    pub name: String,
    #[serde(rename = "Number of Tasks")]
    pub partitions: Count,
    #[serde(rename = "Parent IDs")]
    pub parents: Vec<StageId>,
    #[serde(rename = "Submission Time")]
    pub submitted: Option<Timestamp>,
    #[serde(rename = "Completion Time")]
    pub completed: Option<Timestamp>,
    #[serde(rename = "Failure Reason")]
    pub failure: Option<String>,
    #[serde(rename = "Resource Profile Id", deserialize_with = "crate::units::lenient_number")]
    pub resource_profile: i64,
    /// The totals of the SQL metrics that the stage's tasks updated.
    #[serde(rename = "Accumulables", deserialize_with = "sql_totals")]
    pub sql_totals: Vec<(AccumulatorId, Count)>,
}

fn sql_totals<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(AccumulatorId, Count)>, D::Error> {
    #[derive(Deserialize)]
    struct Accumulable<'a> {
        #[serde(rename = "ID", default)]
        id: AccumulatorId,
        #[serde(rename = "Value", default, borrow)]
        value: Option<&'a RawValue>,
    }
    // Spark's own task metrics are JSON numbers. SQL metrics are numbers within strings.
    let total = |accumulable: Accumulable| {
        let digits = accumulable.value?.get().strip_prefix('"')?.strip_suffix('"')?;
        Some((accumulable.id, Count(digits.parse().ok()?)))
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().filter_map(total).collect())
}
