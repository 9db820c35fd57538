//! Recording runs, and reading them back.

use std::fmt;

use rusqlite::{Row, named_params, params};
use serde::{Deserialize, Serialize};

use super::columns::{Packed, pack};
use super::{Counter, History, JobKey};
use crate::analysis::{JobName, Profile, Report};
use crate::application::Outcome;
use crate::rules::Finding;
use crate::text::Fingerprint;
use crate::units::{Count, Millis, Timestamp};

/// The same for an application attempt however it is reached, and in every state file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId(pub(super) i64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RunId {
    type Error = std::num::ParseIntError;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(|id| Self(id.cast_signed()))
    }
}

/// A run that is ready to be stored. Making one is the costly part, so it needs no state file.
pub struct Record {
    pub report: Report,
    pub is_running: bool,
    pub was_watched: bool,
    packed_report: Vec<u8>,
    packed_outline: Vec<u8>,
}

impl Record {
    pub fn new(mut profile: Profile, is_running: bool) -> anyhow::Result<Self> {
        const FINDINGS_KEPT: usize = 100;
        profile.report.findings.truncate(FINDINGS_KEPT);
        profile.report.run.minor_findings.clear();
        let (packed_report, packed_outline) = (pack(&profile.report)?, pack(&profile.outline)?);
        Ok(Self {
            report: profile.report,
            is_running,
            was_watched: is_running,
            packed_report,
            packed_outline,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct RunRow {
    pub id: RunId,
    pub cluster: String,
    pub job: JobName,
    pub app_id: String,
    #[serde(rename = "start_epoch_ms")]
    pub started: Timestamp,
    #[serde(rename = "end_epoch_ms")]
    pub ended: Timestamp,
    /// As in a report, or `running`.
    pub outcome: String,
    pub duration_seconds: f64,
    pub core_seconds: f64,
    pub avoidable_core_seconds: f64,
    pub finding_count: Count,
    pub main_cause: Option<String>,
}

impl RunRow {
    const SELECT: &str = "SELECT id, cluster, job, app_id, started, ended, iif(is_running, 'running', outcome), duration, core_time,
                          avoidable_core_time, finding_count, dearest_rule FROM runs";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let seconds = |column: usize| row.get(column).map(Millis::as_seconds);
        Ok(Self {
            id: RunId(row.get(0)?),
            cluster: row.get(1)?,
            job: row.get(2)?,
            app_id: row.get(3)?,
            started: row.get(4)?,
            ended: row.get(5)?,
            outcome: row.get(6)?,
            duration_seconds: seconds(7)?,
            core_seconds: seconds(8)?,
            avoidable_core_seconds: seconds(9)?,
            finding_count: row.get(10)?,
            main_cause: row.get(11)?,
        })
    }

    pub fn is_running(&self) -> bool {
        self.outcome == "running"
    }

    pub fn job_key(&self) -> JobKey {
        JobKey { cluster: self.cluster.clone(), job: self.job.clone() }
    }
}

impl History {
    /// Stores a run, or replaces its earlier record, and tells whether it was counted as new.
    ///
    /// Its job is marked unsettled in the same transaction. So whatever follows from the run, its
    /// messages included, is worked out by this pass or, after a crash, by the next.
    pub fn record(
        &self,
        cluster: &str,
        record: &Record,
        is_backlog: bool,
        now: Timestamp,
    ) -> anyhow::Result<bool> {
        let (report, run) = (&record.report, &record.report.run);
        let identity = [
            cluster,
            &report.app_id,
            run.attempt_id.as_deref().unwrap_or_default(),
            &run.started.0.to_string(),
        ];
        let id = RunId(Fingerprint::of(&identity.join("\n")).0.cast_signed());
        let sql = "SELECT job, ended, is_running OR outcome = 'unfinished' FROM runs WHERE id = ?";
        let earlier: Option<(JobName, Timestamp, bool)> = self.rows(sql, [id.0], |row| row.try_into())?.pop();
        let was_counted = self.value::<i64>("SELECT run FROM counted WHERE run = ?", [id.0])?.is_some();
        if let Some((job, ended, was_open)) = &earlier {
            // Another source of the same cluster may hold an older copy of the log.
            if *ended > run.ended || (record.is_running && !was_open && *ended == run.ended) {
                return Ok(false);
            }
            self.unsettle(cluster, job, *ended, now)?;
        }
        let has_news = earlier
            .as_ref()
            .map_or(!was_counted, |(_, ended, was_open)| *ended < run.ended || (*was_open && !is_backlog));
        let is_renamed = earlier.is_none_or(|(job, ..)| job != run.job);
        self.execute(
            "INSERT INTO runs (id, cluster, job, app_id, user, started, ended, recorded, outcome, is_running, is_backlog, is_comparable,
                               is_judged, duration, core_time, output_records, was_watched, avoidable_core_time, finding_count)
             VALUES (:id, :cluster, :job, :app_id, :user, :started, :ended, :now, :outcome, :is_running, :is_backlog, :is_comparable,
                     0, :duration, :core_time, :output_records, :was_watched, 0, 0)
             ON CONFLICT (id) DO UPDATE SET job = :job, ended = :ended, recorded = :now, outcome = :outcome, is_running = :is_running,
                 is_backlog = iif(is_judged, :is_backlog, is_backlog AND :is_backlog), is_comparable = :is_comparable,
                 is_judged = is_judged AND :stays_judged, regression_basis = NULL, duration = :duration, core_time = :core_time,
                 output_records = :output_records",
            named_params! {
                ":id": id.0, ":cluster": cluster, ":job": run.job, ":app_id": report.app_id, ":user": run.user, ":started": run.started,
                ":ended": run.ended, ":now": now, ":outcome": run.outcome.as_str(), ":is_running": record.is_running,
                ":is_backlog": is_backlog || !has_news, ":stays_judged": !has_news && !is_renamed,
                ":is_comparable": run.outcome == Outcome::Succeeded && run.complete && !record.is_running && !run.interactive && run.streams.is_empty(),
                ":duration": run.summary.duration(), ":core_time": Millis::from_seconds(run.summary.core_seconds),
                ":was_watched": record.was_watched, ":output_records": run.summary.totals.output_records,
            },
        )?;
        let sql = "REPLACE INTO profiles SELECT arrival, ?, ? FROM runs WHERE id = ?";
        self.execute(sql, params![record.packed_report, record.packed_outline, id.0])?;
        self.index_findings(id, report)?;
        self.unsettle(cluster, &run.job, run.ended, now)?;
        if record.is_running || was_counted {
            return Ok(false);
        }
        self.execute("INSERT INTO counted VALUES (?, ?)", params![id.0, now])?;
        self.count(Counter::Applications, cluster, None, 1.0)?;
        self.count(Counter::FailedApplications, cluster, None, f64::from(run.outcome == Outcome::Failed))?;
        self.count(Counter::CoreSeconds, cluster, None, run.summary.core_seconds)?;
        report.findings.iter().try_for_each(|finding| self.count_finding(cluster, finding))?;
        Ok(true)
    }

    pub(super) fn count_finding(&self, cluster: &str, finding: &Finding) -> anyhow::Result<()> {
        self.count(Counter::Findings, cluster, Some(finding.rule), 1.0)?;
        self.count(Counter::AvoidableCoreSeconds, cluster, Some(finding.rule), finding.cost.core_seconds)
    }

    fn unsettle(
        &self,
        cluster: &str,
        job: &JobName,
        ended: Timestamp,
        now: Timestamp,
    ) -> rusqlite::Result<usize> {
        let sql = "INSERT INTO jobs (cluster, job, unsettled_since, recorded) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET unsettled_since = min(coalesce(unsettled_since, ?3), ?3), recorded = ?4";
        self.execute(sql, params![cluster, job, ended, now])
    }

    fn index_findings(&self, id: RunId, report: &Report) -> rusqlite::Result<usize> {
        let avoidable = Millis::from_seconds(report.run.summary.avoidable.core_seconds);
        let dearest = report.findings.first().map(|finding| finding.rule.as_str());
        let sql = "UPDATE runs SET avoidable_core_time = ?, finding_count = ?, dearest_rule = ? WHERE id = ?";
        self.execute(sql, params![avoidable, Count::of(report.finding_count), dearest, id.0])
    }

    pub(super) fn replace_report(&self, id: RunId, report: &Report) -> anyhow::Result<()> {
        self.execute(
            "UPDATE profiles SET report = ? WHERE arrival = (SELECT arrival FROM runs WHERE id = ?)",
            params![pack(report)?, id.0],
        )?;
        self.index_findings(id, report)?;
        Ok(())
    }

    pub fn report(&self, id: RunId) -> anyhow::Result<Option<Report>> {
        Ok(self
            .value("SELECT report FROM runs JOIN profiles USING (arrival) WHERE id = ?", [id.0])?
            .map(|Packed(report)| report))
    }

    pub fn profile(&self, id: RunId) -> anyhow::Result<Option<Profile>> {
        let read =
            |row: &Row| row.try_into().map(|(Packed(report), Packed(outline))| Profile { report, outline });
        Ok(self
            .rows(
                "SELECT report, outline FROM runs JOIN profiles USING (arrival) WHERE id = ?",
                [id.0],
                read,
            )?
            .pop())
    }

    pub fn run(&self, id: RunId) -> anyhow::Result<Option<RunRow>> {
        Ok(self.rows(&format!("{} WHERE id = ?", RunRow::SELECT), [id.0], RunRow::read)?.pop())
    }

    /// The attempts of an application, in any cluster, the latest first.
    pub fn runs_of_application(&self, app_id: &str) -> anyhow::Result<Vec<RunRow>> {
        Ok(self.rows(
            &format!("{} WHERE app_id = ? ORDER BY ended DESC", RunRow::SELECT),
            [app_id],
            RunRow::read,
        )?)
    }

    /// The latest first.
    pub fn runs_of_job(&self, key: &JobKey, skip: usize, limit: usize) -> anyhow::Result<Vec<RunRow>> {
        let sql = format!(
            "{} WHERE cluster = ? AND job = ? ORDER BY ended DESC, arrival DESC LIMIT ? OFFSET ?",
            RunRow::SELECT
        );
        Ok(self.rows(&sql, params![key.cluster, key.job, Count::of(limit), Count::of(skip)], RunRow::read)?)
    }
}
