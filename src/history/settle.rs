//! Draws the consequences of recorded runs: regressions, the lives of findings and their news,
//! each job's latest state, and which jobs are overdue.

use anyhow::Context;
use rusqlite::params;

use super::columns::Json;
use super::life::Sighting;
use super::{Audience, Change, History, JobKey, LatestRun, Life, RunId};
use crate::analysis::{JobName, Policy};
use crate::rules::Finding;
use crate::rules::history::missing_run::{self, RUNS_SEEN, Rhythm};
use crate::units::{Count, Timestamp};

const JOBS_PER_TRANSACTION: usize = 200;
/// Of a job's backlog, only so many of the latest runs bear on the present.
const BACKLOG_RUNS_JUDGED: usize = 10;

impl History {
    pub fn settle(&self, policy: &Policy, audience: &dyn Audience) -> anyhow::Result<()> {
        let sql =
            "SELECT cluster, job, unsettled_since, judged_until FROM jobs WHERE unsettled_since NOTNULL";
        let jobs: Vec<(String, JobName, Timestamp, Option<Timestamp>)> =
            self.rows(sql, [], |row| row.try_into())?;
        for jobs in jobs.chunks(JOBS_PER_TRANSACTION) {
            self.transaction(|| {
                jobs.iter().cloned().try_for_each(|(cluster, job, since, judged_until)| {
                    let key = JobKey { cluster, job };
                    self.revise_regressions(&key, since, &policy.rules_for(Some(&key.job)))?;
                    self.judge_runs(&key, since, judged_until, policy, audience)?;
                    self.update_job(&key)
                })
            })?;
        }
        Ok(())
    }

    /// A run that ended before one that was already judged is history, and changes no life.
    fn judge_runs(
        &self,
        key: &JobKey,
        since: Timestamp,
        judged_until: Option<Timestamp>,
        policy: &Policy,
        audience: &dyn Audience,
    ) -> anyhow::Result<()> {
        let sql = "SELECT id, is_running, is_backlog FROM runs WHERE cluster = ? AND job = ? AND ended >= ? AND NOT is_judged ORDER BY ended, arrival";
        let from = since.max(judged_until.unwrap_or(since));
        let runs: Vec<(i64, bool, bool)> =
            self.rows(sql, params![key.cluster, key.job, from], |row| row.try_into())?;
        let first_that_matters = runs.len().saturating_sub(BACKLOG_RUNS_JUDGED);
        let rules = policy.rules_for(Some(&key.job));
        let mut lives = self.lives(key)?;
        for (_, &(id, is_running, is_backlog)) in runs
            .iter()
            .enumerate()
            .filter(|(index, (.., is_backlog))| !is_backlog || *index >= first_that_matters)
        {
            let report = self.report(RunId(id))?.context("a run has no report")?;
            let at = Sighting { key, run: RunId(id), report: &report, is_running };
            for finding in &report.findings {
                if !lives.iter().any(|life| is_same(&life.finding, finding)) {
                    lives.push(Life::begin(finding, &at));
                }
            }
            for life in &mut lives {
                let before = (life.runs > Count::ZERO).then_some(life.resolved);
                let change = match report.findings.iter().find(|finding| is_same(&life.finding, finding)) {
                    Some(finding) => life.present(finding, &at, audience.is_news(key, &report, finding)),
                    None if life.resolved.is_some() => continue,
                    None => life.absent(&at, &rules),
                };
                let has_turned = before != Some(life.resolved) && !is_backlog;
                self.save_life(key, life, has_turned.then_some(report.run.ended))?;
                if let Some(change) = change.filter(|_| !is_backlog) {
                    self.announce(change, life, &at, audience)?;
                }
            }
        }
        self.execute(
            "UPDATE runs SET is_judged = 1 WHERE cluster = ? AND job = ? AND ended >= ? AND NOT is_judged",
            params![key.cluster, key.job, since],
        )?;
        Ok(())
    }

    fn announce(
        &self,
        change: Change,
        life: &Life,
        at: &Sighting,
        audience: &dyn Audience,
    ) -> anyhow::Result<()> {
        let news = at.news(change, life);
        audience
            .channels_for(&news)
            .iter()
            .try_for_each(|channel| self.add_news(channel, &news, at.report.run.ended))
    }

    fn save_life(&self, key: &JobKey, life: &Life, turned: Option<Timestamp>) -> rusqlite::Result<usize> {
        let sql = "INSERT INTO lives VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET turned = coalesce(?4, turned), life = ?5";
        self.execute(sql, params![key.cluster, key.job, life.finding.details.fingerprint, turned, Json(life)])
    }

    pub fn lives(&self, key: &JobKey) -> anyhow::Result<Vec<Life>> {
        Ok(self.rows(
            "SELECT life FROM lives WHERE cluster = ? AND job = ?",
            params![key.cluster, key.job],
            |row| row.get(0).map(|Json(life)| life),
        )?)
    }

    /// The findings that appeared or were resolved since `since`.
    pub fn lives_turned(&self, since: Timestamp) -> anyhow::Result<Vec<(JobKey, Life)>> {
        let read = |row: &rusqlite::Row| {
            row.try_into().map(|(cluster, job, Json(life))| (JobKey { cluster, job }, life))
        };
        Ok(self.rows("SELECT cluster, job, life FROM lives WHERE turned >= ?", [since], read)?)
    }

    fn update_job(&self, key: &JobKey) -> anyhow::Result<()> {
        let runs = self.runs_of_job(key, 0, RUNS_SEEN)?;
        let Some(row) = runs.first() else {
            self.execute("DELETE FROM jobs WHERE cluster = ? AND job = ?", params![key.cluster, key.job])?;
            return Ok(());
        };
        let latest = LatestRun::of(
            row.id,
            self.report(row.id)?.context("a run has no report")?,
            row.outcome == "running",
        );
        let times: Vec<_> = runs.iter().map(|run| (run.started, run.ended.since(run.started))).collect();
        let rhythm = Rhythm::of(&times).filter(|_| !latest.is_interactive && !latest.is_running);
        let sql = "UPDATE jobs SET unsettled_since = NULL, judged_until = ?1, is_missing = is_missing AND ended >= ?1, ended = ?1,
                   latest = ?2, rhythm = ?3, overdue_at = ?4 WHERE cluster = ?5 AND job = ?6";
        self.execute(
            sql,
            params![
                row.ended,
                Json(&latest),
                rhythm.map(Json),
                rhythm.map(|rhythm| rhythm.overdue_at),
                key.cluster,
                key.job
            ],
        )?;
        Ok(())
    }

    /// Flags the overdue jobs of a cluster whose sources are all up to date. A job that was
    /// already overdue when ignis first looked, at `watched_since`, is no news.
    pub fn flag_missing_runs(
        &self,
        cluster: &str,
        running: &[JobName],
        watched_since: Timestamp,
        now: Timestamp,
        policy: &Policy,
        audience: &dyn Audience,
    ) -> anyhow::Result<()> {
        let sql = "SELECT job, rhythm, latest, is_missing FROM jobs INDEXED BY jobs_overdue WHERE overdue_at <= ? AND cluster = ?";
        let overdue: Vec<(JobName, Json<Rhythm>, Json<LatestRun>, bool)> =
            self.rows(sql, params![now, cluster], |row| row.try_into())?;
        for (job, Json(rhythm), Json(latest), was_missing) in overdue {
            let is_expected =
                !running.contains(&job) && policy.rules_for(Some(&job)).is_on(missing_run::RULE.id);
            let finding = rhythm.check(now).filter(|_| is_expected);
            let is_retired = now >= rhythm.retired_at;
            if finding.is_some() != was_missing || is_retired {
                let sql = "UPDATE jobs SET is_missing = ?, overdue_at = iif(?, NULL, overdue_at) WHERE cluster = ? AND job = ?";
                self.execute(sql, params![finding.is_some(), is_retired, cluster, job])?;
            }
            let Some(finding) = finding.filter(|_| !was_missing) else { continue };
            let Some(mut report) = self.report(latest.id)? else { continue };
            report.run.ended = rhythm.overdue_at;
            let key = JobKey { cluster: cluster.to_owned(), job };
            let at = Sighting { key: &key, run: latest.id, report: &report, is_running: false };
            let known = self.lives(&key)?.into_iter().find(|life| is_same(&life.finding, &finding));
            let mut life = known.unwrap_or_else(|| Life::begin(&finding, &at));
            let is_fresh = rhythm.overdue_at >= watched_since;
            let change = life.present(&finding, &at, is_fresh && audience.is_news(&key, &report, &finding));
            self.save_life(&key, &life, is_fresh.then_some(now))?;
            self.count_finding(cluster, &finding)?;
            change.map(|change| self.announce(change, &life, &at, audience)).transpose()?;
        }
        Ok(())
    }
}

fn is_same(a: &Finding, b: &Finding) -> bool {
    a.details.fingerprint == b.details.fingerprint
}
