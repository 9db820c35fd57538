//! Draws the consequences of recorded runs: regressions, the lives of findings and their news,
//! each job's latest state, and which jobs are overdue.

use anyhow::Context;
use rusqlite::params;

use super::columns::Json;
use super::life::Sighting;
use super::{Audience, Change, History, JobKey, LatestRun, Life, RunId, RunRow};
use crate::analysis::{JobName, Policy};
use crate::rules::history::missing_run::{self, RUNS_SEEN, Rhythm};
use crate::rules::{Finding, RuleSettings};
use crate::units::{Count, Millis, Timestamp};

const RUNS_SIDE_BY_SIDE: usize = 50;
const JOBS_PER_TRANSACTION: usize = 200;
/// Of a job's backlog, only so many of the latest runs bear on the present.
const BACKLOG_RUNS_JUDGED: usize = 10;
/// A run that ends further ahead than this had a wrong clock.
const CLOCK_TOLERANCE: Millis = Millis::hours(1);

impl History {
    pub fn settle(
        &self,
        policy: &Policy,
        audience: &dyn Audience,
        on_regression: &mut dyn FnMut(&JobName, &Finding),
    ) -> anyhow::Result<()> {
        let sql =
            "SELECT cluster, job, unsettled_since, judged_until FROM jobs WHERE unsettled_since NOTNULL";
        let jobs: Vec<(String, JobName, Timestamp, Option<Timestamp>)> =
            self.rows(sql, [], |row| row.try_into())?;
        for jobs in jobs.chunks(JOBS_PER_TRANSACTION) {
            self.transaction(|| {
                jobs.iter().cloned().try_for_each(|(cluster, job, since, judged_until)| {
                    let key = JobKey { cluster, job };
                    let rules = policy.rules_for(Some(&key.job));
                    self.revise_regressions(&key, since, &rules, on_regression)?;
                    self.judge_runs(&key, since, judged_until, &rules, audience)?;
                    self.update_job(&key)
                })
            })?;
        }
        Ok(())
    }

    /// A run that ended before one that was already judged is history, and changes no life.
    /// One that ran beside it is not: its faults are told, though it clears none.
    fn judge_runs(
        &self,
        key: &JobKey,
        since: Timestamp,
        judged_until: Option<Timestamp>,
        rules: &RuleSettings,
        audience: &dyn Audience,
    ) -> anyhow::Result<()> {
        let sql = "SELECT id, is_running, is_backlog, ended >= ?4 FROM runs
                   WHERE cluster = ?1 AND job = ?2 AND ended >= ?3 AND NOT is_judged AND (ended >= ?4 OR was_watched)
                   ORDER BY ended, arrival";
        let parameters = params![key.cluster, key.job, since, judged_until.unwrap_or(since)];
        let mut runs: Vec<(i64, bool, bool, bool)> = self.rows(sql, parameters, |row| row.try_into())?;
        let mut remaining = runs.len();
        runs.retain(|(_, _, is_backlog, _)| {
            remaining -= 1;
            !is_backlog || remaining < BACKLOG_RUNS_JUDGED
        });
        let mut lives = self.lives(key)?;
        for (id, is_running, is_backlog, is_latest) in runs {
            let report = self.report(RunId(id))?.context("a run has no report")?;
            let at = Sighting { key, run: RunId(id), report: &report, is_running };
            let findings: Vec<_> = report
                .findings
                .iter()
                .filter(|finding| is_latest || is_running || finding.is_failure())
                .collect();
            for finding in &findings {
                if !lives.iter().any(|life| life.finding.is_same_fault(finding)) {
                    lives.push(Life::begin(finding, &at));
                }
            }
            for life in &mut lives {
                let before = (life.runs > Count::ZERO).then_some(life.resolved);
                let changes = match findings.iter().find(|finding| life.finding.is_same_fault(finding)) {
                    Some(finding) => life.present(finding, &at, audience),
                    None if life.resolved.is_none() && self.may_clear(life, &at, is_latest)? => {
                        life.absent(&at, rules)
                    }
                    None => continue,
                };
                let has_turned = before != Some(life.resolved) && !is_backlog;
                self.save_life(key, life, has_turned.then_some(report.run.ended))?;
                if !is_backlog {
                    self.announce(&changes, life, &at)?;
                }
            }
        }
        let sql =
            "UPDATE runs SET is_judged = 1 WHERE cluster = ? AND job = ? AND ended >= ? AND NOT is_judged";
        self.execute(sql, params![key.cluster, key.job, since])?;
        Ok(())
    }

    /// An application says nothing about the faults of another that runs beside it.
    fn may_clear(&self, life: &Life, at: &Sighting, is_latest: bool) -> anyhow::Result<bool> {
        if life.last_run == at.run {
            return Ok(true);
        }
        let ran_beside = at.is_running && at.report.run.started < life.last_seen;
        Ok(is_latest && !ran_beside && self.run(life.last_run)?.is_none_or(|run| !run.is_running()))
    }

    fn announce(&self, changes: &[(String, Change)], life: &Life, at: &Sighting) -> anyhow::Result<()> {
        for (channel, change) in changes {
            let news = at.news(*change, life);
            // Back before anyone heard that it had gone: to them it never did.
            if *change == Change::New && life.relapses > 0 && self.withdraw_resolution(channel, &news)? {
                continue;
            }
            self.add_news(channel, &news, at.report.run.ended)?;
        }
        Ok(())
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
        let mut runs = self.runs_of_job(key, 0, RUNS_SEEN)?;
        // A run from the future would stay the latest, and turn every true run into history.
        let now = Timestamp::now();
        let ahead = runs.iter().take_while(|run| run.ended.since(now) > CLOCK_TOLERANCE).count();
        let judged_until = runs.get(ahead).map(|run| run.ended);
        if judged_until.is_some() {
            runs.drain(..ahead);
        }
        let Some(row) = runs.first() else {
            self.execute("DELETE FROM jobs WHERE cluster = ? AND job = ?", params![key.cluster, key.job])?;
            return Ok(());
        };
        let report_of = |run: &RunRow| self.report(run.id)?.context("a run has no report");
        let mut latest = LatestRun::of(row.id, report_of(row)?, row.is_running());
        // Several streaming applications can go by one name, each with queries of its own.
        let running_since = runs.iter().filter(|run| run.is_running()).map(|run| run.started).min();
        for run in runs[1..]
            .iter()
            .take_while(|run| running_since.is_some_and(|since| run.ended > since))
            .take(RUNS_SIDE_BY_SIDE)
        {
            latest.add_concurrent(report_of(run)?, run.is_running());
        }
        let times: Vec<_> = runs.iter().map(|run| (run.started, run.ended.since(run.started))).collect();
        let rhythm = Rhythm::of(&times).filter(|_| !latest.is_interactive && !latest.is_running);
        let sql = "UPDATE jobs SET unsettled_since = NULL, judged_until = ?7, is_missing = is_missing AND ended >= ?1, ended = ?1,
                   latest = ?2, rhythm = ?3, overdue_at = ?4 WHERE cluster = ?5 AND job = ?6";
        self.execute(
            sql,
            params![
                row.ended,
                Json(&latest),
                rhythm.map(Json),
                rhythm.map(|rhythm| rhythm.overdue_at),
                key.cluster,
                key.job,
                judged_until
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
            let known = self.lives(&key)?.into_iter().find(|life| life.finding.is_same_fault(&finding));
            let mut life = known.unwrap_or_else(|| Life::begin(&finding, &at));
            let is_fresh = rhythm.overdue_at >= watched_since;
            let changes = life.present(&finding, &at, audience);
            self.save_life(&key, &life, is_fresh.then_some(now))?;
            self.count_finding(cluster, &finding)?;
            if is_fresh {
                self.announce(&changes, &life, &at)?;
            }
        }
        Ok(())
    }
}
