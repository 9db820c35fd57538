//! What ignis says about one run. Its JSON is a contract.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{JobName, Policy, Reading};
use crate::application::{Application, Batch, CustomEvents, Outcome, Outline, Stream, StreamState, Totals};
use crate::rules::{self, Cost, Finding, Unchecked};
use crate::source::RunLink;
use crate::units::{Bytes, Count, Millis, Timestamp, rounded};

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
    pub minor_count: Count,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub minor_findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// The share of task time in stages that were too many to keep. They count in the totals only.
    pub unexamined_ratio: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<StreamReport>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub custom_events: BTreeMap<String, CustomEvents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_url: Option<RunLink>,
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
    pub busy_ratio: f64,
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
}

/// Rates and batch times are those of the latest batches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamReport {
    pub id: String,
    pub run_id: String,
    pub name: Option<String>,
    pub state: StreamState,
    pub error: Option<String>,
    pub restarts: Count,
    pub batches: Count,
    pub input_rows: Count,
    pub dropped_rows: Count,
    pub input_rows_per_second: f64,
    pub processed_rows_per_second: f64,
    pub batch_seconds: f64,
    /// The share of all batch time that each phase took.
    pub phase_shares: BTreeMap<String, f64>,
    pub state_rows: Count,
    pub state_bytes: Bytes,
    pub watermark_delay_seconds: Option<f64>,
    pub lag_offsets: Option<Count>,
    #[serde(rename = "last_seen_epoch_ms")]
    pub last_seen: Timestamp,
    pub observed_metrics: BTreeMap<String, f64>,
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
        findings.sort_by(|a, b| a.cost.dearest_first(b.cost));
        let summary = &mut self.run.summary;
        summary.avoidable = findings.iter().map(|finding| finding.cost).sum();
        summary.avoidable_money = summary
            .price_per_core_hour
            .map(|price| (price * summary.avoidable.core_seconds / 36.0).round() / 100.0);
        (self.finding_count, self.findings) = (findings.len(), findings);
    }

    /// The application's name, or its id if it has none.
    pub fn title(&self) -> &str {
        if self.app_name.is_empty() { &self.app_id } else { &self.app_name }
    }
}

impl StreamReport {
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }

    fn of(stream: &Stream) -> Self {
        const LATEST: usize = 5;
        let latest = || stream.recent.iter().rev().take(LATEST);
        let rows: Count = latest().map(|batch| batch.rows).sum();
        let time = |of: fn(&Batch) -> Millis| latest().map(of).sum::<Millis>();
        let rate = |time: Millis| rounded(rows.as_f64() / time.max(Millis(1)).as_seconds());
        let last = stream.recent.back().copied().unwrap_or_default();
        // Time spent idle since the last batch is time in which nothing arrived.
        let idle = stream.last_seen.since(last.began + last.duration);
        Self {
            id: stream.id.clone(),
            run_id: stream.run_id.clone(),
            name: stream.name.clone(),
            state: stream.state,
            error: stream.failure.as_ref().map(|failure| failure.headline()),
            restarts: stream.restarts,
            batches: stream.batches,
            input_rows: stream.rows,
            dropped_rows: stream.dropped_rows,
            input_rows_per_second: rate(time(|batch| batch.interval) + idle),
            processed_rows_per_second: rate(time(|batch| batch.duration)),
            batch_seconds: time(|batch| batch.duration).per(Count::of(latest().count())).as_seconds(),
            phase_shares: stream
                .phases
                .iter()
                .map(|(phase, &time)| (phase.clone(), rounded(time / stream.batch_time)))
                .collect(),
            state_rows: last.state_rows,
            state_bytes: last.state_bytes,
            watermark_delay_seconds: last.watermark_delay().map(Millis::as_seconds),
            lag_offsets: last.lag,
            last_seen: stream.last_seen,
            observed_metrics: stream.observed.clone(),
        }
    }
}

impl Reading {
    /// Runs the rules. `silence` is how long a log that is being watched has not grown.
    pub fn report(&mut self, policy: &Policy, silence: Millis) -> Report {
        self.app.settle();
        let app = &self.app;
        let (job, interactive) = JobName::of(app, &policy.naming);
        let as_of = app.last_event() + if app.has_end_event { Millis::ZERO } else { silence };
        let verdict = rules::check(app, &policy.rules_for(Some(&job)), as_of);
        let (damaged, incomplete_reasons) = self.shortcomings();
        let non_empty = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let run = Run {
            attempt_id: non_empty(&app.attempt),
            job,
            interactive,
            user: app.user.clone(),
            queue: app
                .settings
                .get("spark.yarn.queue")
                .or(app.settings.get("spark.kubernetes.namespace"))
                .map(str::to_owned),
            spark_version: app.spark_version.clone(),
            started: app.started(),
            ended: app.last_event(),
            outcome: app.outcome(),
            complete: incomplete_reasons.is_empty(),
            damaged,
            incomplete_reasons,
            summary: summarize(app, policy),
            minor_count: verdict.minor_count,
            minor_findings: verdict.minor,
            unchecked: verdict.unchecked,
            unexamined_ratio: rounded(app.dropped_task_time / app.totals.task_time),
            streams: app.streams.iter().map(StreamReport::of).collect(),
            custom_events: app.custom_events.clone(),
            history_url: None,
        };
        let app_id = non_empty(&app.id).unwrap_or_else(|| self.log_name.clone());
        let mut report = Report { app_id, app_name: app.name.clone(), run, ..Report::default() };
        report.set_findings(verdict.findings);
        report
    }

    pub fn profile(&mut self, policy: &Policy, silence: Millis) -> Profile {
        let report = self.report(policy, silence);
        let flagged: Vec<_> = report.findings.iter().filter_map(Finding::stage).collect();
        Profile { outline: self.app.outline(&flagged), report }
    }

    /// Whether the log is damaged, and every way in which it is less than whole.
    fn shortcomings(&self) -> (bool, Vec<String>) {
        let app = &self.app;
        let mut reasons = self.damage.clone();
        if app.missing_rollovers > Count::ZERO {
            reasons.push(format!("the Databricks log lacks {}", app.missing_rollovers.noun("file")));
        }
        let damaged_plan = app.queries.values().find(|query| query.has_damaged_plan);
        reasons.extend(damaged_plan.map(|query| format!("the plan of query {} is damaged", query.id)));
        let is_damaged = !reasons.is_empty();
        let others = [
            (self.is_compacted, "the History Server compacted the log, so finished jobs are missing from it"),
            (!app.has_start_event, "the log has no start event"),
            (
                !app.is_logged_to_end(),
                "the log has no end event, so the application is running or its driver was killed",
            ),
        ];
        reasons
            .extend(others.into_iter().filter(|(applies, _)| *applies).map(|(_, reason)| reason.to_owned()));
        (is_damaged, reasons)
    }
}

fn summarize(app: &Application, policy: &Policy) -> Summary {
    let busy: Millis = app.cluster.timeline.busy.iter().copied().sum();
    Summary {
        totals: app.totals.clone(),
        stages: app.stage_count,
        duration_seconds: app.duration().as_seconds(),
        core_seconds: app.core_time().as_seconds(),
        peak_cores: app.cluster.peak_cores,
        busy_ratio: rounded((busy.max(app.totals.task_time) / app.core_time()).min(1.0)),
        worst_skew_ratio: rules::worst_skew_ratio(app),
        gc_ratio: rounded(app.totals.gc_ratio()),
        price_per_core_hour: policy.price_per_core_hour,
        ..Summary::default()
    }
}
