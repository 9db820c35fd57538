//! Judges runs against the runs of their job that came before them.

use anyhow::Context;
use rusqlite::params;

use super::{History, JobKey, RunId, RunRow};
use crate::analysis::{JobName, gained};
use crate::rules::history::regression::{self, BASELINE_RUNS, Vitals};
use crate::rules::{Finding, RuleSettings};
use crate::text::Fingerprint;
use crate::units::{Count, Timestamp};

struct Comparable {
    id: RunId,
    ended: Timestamp,
    vitals: Vitals,
    basis: Option<i64>,
    is_judged: bool,
}

impl History {
    /// Newest first. Runs that ended together are ordered by id, which no order of arrival changes.
    fn comparable(
        &self,
        key: &JobKey,
        from: Timestamp,
        before: Timestamp,
        limit: usize,
    ) -> rusqlite::Result<Vec<Comparable>> {
        let sql = "SELECT id, ended, duration, core_time, output_records, regression_basis, is_judged FROM runs
                   WHERE cluster = ? AND job = ? AND ended >= ? AND ended < ? AND is_comparable ORDER BY ended DESC, id DESC LIMIT ?";
        self.rows(sql, params![key.cluster, key.job, from, before, Count::of(limit)], |row| {
            let vitals =
                Vitals { duration: row.get(2)?, core_time: row.get(3)?, output_records: row.get(4)? };
            Ok(Comparable {
                id: RunId(row.get(0)?),
                ended: row.get(1)?,
                vitals,
                basis: row.get(5)?,
                is_judged: row.get(6)?,
            })
        })
    }

    fn runs_before(&self, key: &JobKey, time: Timestamp) -> rusqlite::Result<Vec<Comparable>> {
        self.comparable(key, Timestamp(i64::MIN), time, BASELINE_RUNS)
    }

    /// The most typical of the successful runs before `run`.
    pub fn baseline_of(&self, run: &RunRow) -> anyhow::Result<Option<RunId>> {
        let earlier = self.runs_before(&run.job_key(), run.ended)?;
        let vitals: Vec<_> = earlier.iter().map(|run| run.vitals).collect();
        Ok(regression::typical(&vitals).map(|index| earlier[index].id))
    }

    /// Gives or takes the `regression` finding of each run that ended at `since` or later. A run
    /// that arrives late changes the baseline of those after it, so the order of arrival does not matter.
    pub(super) fn revise_regressions(
        &self,
        key: &JobKey,
        since: Timestamp,
        rules: &RuleSettings,
        on_new: &mut dyn FnMut(&JobName, &Finding),
    ) -> anyhow::Result<()> {
        let mut runs = self.comparable(key, since, Timestamp(i64::MAX), usize::MAX)?;
        runs.extend(self.runs_before(key, since)?);
        let vitals: Vec<_> = runs.iter().map(|run| run.vitals).collect();
        for (index, run) in runs.iter().enumerate().take_while(|(_, run)| run.ended >= since) {
            let earlier = index + 1..runs.len().min(index + 1 + BASELINE_RUNS);
            let deviation = regression::deviation(run.vitals, &vitals[earlier.clone()], &rules.thresholds)
                .filter(|_| rules.is_on(regression::RULE.id));
            let earlier = &runs[earlier];
            let basis = earlier
                .iter()
                .fold(Fingerprint::default(), |all, run| all.and(Fingerprint(run.id.0.cast_unsigned())));
            let basis = deviation.as_ref().map(|_| basis.0.cast_signed());
            if basis == run.basis {
                continue;
            }
            let load = |id| self.profile(id)?.context("a run has no profile");
            let mut profile = load(run.id)?;
            let mut findings = profile.report.findings.clone();
            findings.retain(|finding| finding.rule != regression::RULE.id);
            if let Some(deviation) = deviation {
                let typical = load(earlier[deviation.typical].id)?;
                let finding = deviation.explain(
                    &typical.outline,
                    &profile.outline,
                    &gained(&typical.report, &profile.report),
                );
                if !run.is_judged && run.basis.is_none() {
                    self.count_finding(&key.cluster, &finding)?;
                    on_new(&key.job, &finding);
                }
                findings.push(finding);
            }
            profile.report.set_findings(findings);
            self.replace_report(run.id, &profile.report)?;
            self.execute("UPDATE runs SET regression_basis = ? WHERE id = ?", params![basis, run.id.0])?;
        }
        Ok(())
    }
}
