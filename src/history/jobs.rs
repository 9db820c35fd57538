//! Jobs as they stand now, and what they have wasted.

use std::collections::BTreeMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::{History, RunId};
use crate::analysis::{JobName, Report, StreamReport};
use crate::application::{CustomEvents, Outcome};
use crate::rules::history::missing_run;
use crate::rules::{Cost, Finding, RuleId, Severity};
use crate::units::{Bytes, Count, Millis, Timestamp};

/// The same name on two clusters is two jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobKey {
    pub cluster: String,
    pub job: JobName,
}

impl JobKey {
    pub fn label(&self, names_cluster: bool) -> String {
        if names_cluster { format!("{} on {}", self.job, self.cluster) } else { self.job.to_string() }
    }
}

/// A job's latest run, cut down to what is shown for thousands of jobs at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LatestRun {
    pub id: RunId,
    #[serde(rename = "end_epoch_ms")]
    pub ended: Timestamp,
    pub user: String,
    pub queue: Option<String>,
    pub outcome: Outcome,
    pub is_running: bool,
    pub is_interactive: bool,
    pub duration_seconds: f64,
    pub core_seconds: f64,
    pub skew_ratio: f64,
    pub gc_ratio: f64,
    pub spill_bytes: Bytes,
    pub shuffle_bytes: Bytes,
    pub input_bytes: Bytes,
    pub failed_tasks: Count,
    pub findings: Vec<FindingTally>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<StreamReport>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub custom_events: BTreeMap<String, CustomEvents>,
}

/// The findings of one rule and severity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingTally {
    pub rule: RuleId,
    pub severity: Severity,
    pub count: Count,
    pub cost: Cost,
}

fn tally(tallies: &mut Vec<FindingTally>, findings: &[Finding]) {
    for &Finding { rule, severity, cost, .. } in findings {
        match tallies.iter_mut().find(|tally| (tally.rule, tally.severity) == (rule, severity)) {
            Some(tally) => (tally.count, tally.cost) = (tally.count + Count::ONE, tally.cost + cost),
            None => tallies.push(FindingTally { rule, severity, count: Count::ONE, cost }),
        }
    }
}

impl LatestRun {
    pub fn state(&self) -> &'static str {
        if self.is_running { "running" } else { self.outcome.as_str() }
    }

    /// Takes in another application of the job, unless a later one has taken over its queries.
    pub(super) fn add_concurrent(&mut self, report: Report, is_running: bool) {
        let is_new = |stream: &StreamReport| self.streams.iter().all(|known| known.label() != stream.label());
        let streams: Vec<_> = report.run.streams.into_iter().filter(is_new).collect();
        let has_failed = report.run.outcome == Outcome::Failed;
        if !streams.is_empty() && (is_running || has_failed) {
            self.is_running |= is_running;
            self.streams.extend(streams);
            tally(&mut self.findings, &report.findings);
        }
    }

    pub(super) fn of(id: RunId, report: Report, is_running: bool) -> Self {
        let mut findings = Vec::new();
        tally(&mut findings, &report.findings);
        let (run, summary) = (&report.run, &report.run.summary);
        Self {
            id,
            ended: run.ended,
            user: run.user.clone(),
            queue: run.queue.clone(),
            outcome: run.outcome,
            is_running,
            is_interactive: run.interactive,
            duration_seconds: summary.duration_seconds,
            core_seconds: summary.core_seconds,
            skew_ratio: summary.worst_skew_ratio,
            gc_ratio: summary.gc_ratio,
            spill_bytes: summary.totals.disk_spill_bytes,
            shuffle_bytes: summary.totals.shuffle_write_bytes,
            input_bytes: summary.totals.input_bytes,
            failed_tasks: summary.totals.failed_tasks,
            findings,
            streams: report.run.streams,
            custom_events: report.run.custom_events,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct JobState {
    #[serde(flatten)]
    pub key: JobKey,
    /// Its findings include `missing-run` while the job is overdue.
    pub latest: LatestRun,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct JobWaste {
    #[serde(flatten)]
    pub key: JobKey,
    pub runs: Count,
    pub failed_runs: Count,
    pub core_hours: f64,
    pub avoidable_core_hours: f64,
    /// The rule that was the dearest in the runs that wasted most.
    pub main_cause: Option<String>,
}

impl History {
    /// Up to `limit` of the jobs with a run recorded since `since`, those that ran last first,
    /// and the number left out.
    pub fn jobs(&self, since: Timestamp, limit: usize) -> anyhow::Result<(Vec<JobState>, Count)> {
        const LIVE: &str = "FROM jobs WHERE latest NOTNULL AND (+recorded >= ? OR is_missing)";
        let sql = format!(
            "SELECT cluster, job, latest, is_missing FROM jobs WHERE rowid IN (SELECT rowid {LIVE} ORDER BY ended DESC, cluster, job LIMIT ?)"
        );
        let jobs = self.rows(&sql, params![since, Count::of(limit)], read_job)?;
        let all: Count = self.value(&format!("SELECT count(*) {LIVE}"), [since])?.unwrap_or_default();
        let left_out = all - Count::of(jobs.len());
        Ok((jobs, left_out))
    }

    /// The jobs of this name, in any cluster.
    pub fn jobs_named(&self, job: &JobName) -> anyhow::Result<Vec<JobState>> {
        Ok(self.rows("SELECT cluster, job, latest, is_missing FROM jobs WHERE job = ? AND latest NOTNULL ORDER BY cluster", [job], read_job)?)
    }

    /// The jobs with a run that ended since `since`, those that wasted most first.
    pub fn waste(&self, since: Timestamp) -> anyhow::Result<Vec<JobWaste>> {
        let sql = "SELECT cluster, job, dearest_rule, core_time, avoidable_core_time, outcome = 'failed' FROM runs INDEXED BY runs_by_end WHERE ended >= ?";
        let hours = |time: Millis| time / Millis::hours(1);
        // Summed here, since SQLite would sort every row in order to group them.
        let mut jobs: rustc_hash::FxHashMap<JobKey, (JobWaste, BTreeMap<String, Millis>)> =
            Default::default();
        self.rows(sql, [since], |row| {
            let (waste, by_rule) = jobs.entry(JobKey { cluster: row.get(0)?, job: row.get(1)? }).or_default();
            let avoidable: Millis = row.get(4)?;
            waste.runs += Count::ONE;
            waste.failed_runs += row.get(5)?;
            waste.core_hours += hours(row.get(3)?);
            waste.avoidable_core_hours += hours(avoidable);
            if let Some(rule) = row.get(2)? {
                *by_rule.entry(rule).or_default() += avoidable;
            }
            Ok(())
        })?;
        let named = jobs.into_iter().map(|(key, (waste, by_rule))| JobWaste {
            key,
            main_cause: by_rule.into_iter().max_by_key(|(_, time)| *time).map(|(rule, _)| rule),
            ..waste
        });
        let mut jobs: Vec<_> = named.collect();
        jobs.sort_by(|a, b| {
            b.avoidable_core_hours.total_cmp(&a.avoidable_core_hours).then_with(|| a.key.cmp(&b.key))
        });
        Ok(jobs)
    }
}

fn read_job(row: &rusqlite::Row) -> rusqlite::Result<JobState> {
    let Json::<LatestRun>(mut latest) = row.get(2)?;
    if row.get(3)? {
        latest.findings.push(FindingTally {
            rule: missing_run::RULE.id,
            severity: Severity::Error,
            count: Count::ONE,
            cost: Cost::default(),
        });
    }
    Ok(JobState { key: JobKey { cluster: row.get(0)?, job: row.get(1)? }, latest })
}
