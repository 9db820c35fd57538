//! What ignis says about one run. Its JSON is a contract.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::JobName;
use crate::model::{Cost, CustomEvents, Outcome, Outline, QuerySummary, StageGroup, StreamState, Totals};
use crate::rules::{Finding, Unchecked};
use crate::source::RunLink;
use crate::text::Masked;
use crate::units::{Bytes, Count, Millis, Timestamp};

/// The first four fields are all that reports of the Python spark-ignis have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub app_id: String,
    #[serde(default)]
    pub app_name: String,
    #[serde(default)]
    pub finding_count: usize,
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub run: Run,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub attempt_id: Option<String>,
    pub job: JobName,
    pub interactive: bool,
    pub user: String,
    pub queue: Option<String>,
    pub spark_version: String,
    #[serde(rename = "start_epoch_ms")]
    pub started: Timestamp,
    #[serde(rename = "end_epoch_ms")]
    pub ended: Timestamp,
    pub outcome: Outcome,
    #[serde(default = "is_complete_by_default")]
    pub complete: bool,
    /// Part of what Spark wrote could not be read. A log that only lacks its end is not damaged.
    pub damaged: bool,
    pub incomplete_reasons: Vec<String>,
    pub summary: Summary,
    pub time: TimeAccount,
    /// The longest first.
    pub queries: Vec<QuerySummary>,
    /// The stages outside any query, by the line of code that ran them. The longest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stage_groups: Vec<StageGroup>,
    pub minor_count: Count,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub minor_findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// What was left out in order to bound memory. It counts in the totals all the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
    /// The share of the run in faults that were too many and too cheap to keep.
    pub unexamined_ratio: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<StreamReport>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub custom_events: BTreeMap<Masked, CustomEvents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_url: Option<RunLink>,
}

/// Each second of the run, and each core-second held, by its cause.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeAccount {
    pub wall_seconds: BTreeMap<String, f64>,
    pub core_seconds: BTreeMap<String, f64>,
}

/// A report that does not say otherwise is of a whole log.
fn is_complete_by_default() -> bool {
    true
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    #[serde(flatten)]
    pub totals: Totals,
    pub stages: Count,
    pub duration_seconds: f64,
    pub core_seconds: f64,
    pub peak_cores: Count,
    /// `None` if the log lacks tasks or executors.
    pub busy_ratio: Option<f64>,
    pub worst_skew_ratio: f64,
    pub gc_ratio: f64,
    /// The sum of the findings' costs.
    pub avoidable: Cost,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price_per_core_hour: Option<f64>,
    /// The avoidable core time at that price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avoidable_money: Option<f64>,
}

impl Summary {
    pub fn duration(&self) -> Millis {
        Millis::from_seconds(self.duration_seconds)
    }

    pub fn whole(&self) -> Cost {
        Cost { wall_seconds: self.duration_seconds, core_seconds: self.core_seconds }
    }
}

/// Rates and batch times are those of the latest batches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamReport {
    pub id: String,
    pub run_id: String,
    pub name: Option<String>,
    /// Its name with a part of its id, if another query has that name too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique_name: Option<String>,
    pub state: StreamState,
    pub error: Option<String>,
    pub restarts: Count,
    pub batches: Count,
    pub input_rows: Count,
    pub dropped_rows: Count,
    /// What is read, and what the lag grows by.
    pub arriving_rows_per_second: f64,
    /// What is read.
    pub input_rows_per_second: f64,
    pub processed_rows_per_second: f64,
    pub batch_seconds: f64,
    /// How long its backlog will last, if that is shrinking.
    pub catch_up_seconds: Option<f64>,
    /// The share of batch time that each phase took.
    pub phase_shares: BTreeMap<String, f64>,
    pub state_rows: Count,
    pub state_bytes: Bytes,
    pub watermark_delay_seconds: Option<f64>,
    pub lag_offsets: Option<Count>,
    #[serde(rename = "last_seen_epoch_ms")]
    pub last_seen: Timestamp,
    pub observed_metrics: BTreeMap<Masked, f64>,
}

/// All that is kept of a run: its pages, comparisons and baselines are made from this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub report: Report,
    pub outline: Outline,
}

impl Report {
    /// Replaces the findings, and brings what follows from them up to date.
    pub fn set_findings(&mut self, mut findings: Vec<Finding>) {
        let summary = &mut self.run.summary;
        Finding::sort(&mut findings, summary.whole());
        summary.avoidable = findings.iter().map(|finding| finding.cost).sum::<Cost>().rounded();
        summary.avoidable_money = summary
            .price_per_core_hour
            .map(|price| (price * summary.avoidable.core_seconds / 36.0).round() / 100.0);
        (self.finding_count, self.findings) = (findings.len(), findings);
    }

    /// The finding that would save the most. A regression counts only what the others do not.
    pub fn main_cause(&self) -> Option<&Finding> {
        self.findings.iter().min_by(|a, b| a.cost.costliest_first(b.cost))
    }

    /// The application's name, or its id if it has none.
    pub fn title(&self) -> &str {
        if self.app_name.is_empty() { &self.app_id } else { &self.app_name }
    }
}

impl StreamReport {
    pub fn label(&self) -> &str {
        self.unique_name.as_deref().or(self.name.as_deref()).unwrap_or(&self.id)
    }
}
