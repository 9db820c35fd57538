//! Summaries: the regular digest, and the one message about a source's backlog.

use std::collections::HashSet;

use chrono::{Datelike, NaiveTime, Weekday};
use serde::Deserialize;
use serde_json::json;

use super::message::{Item, describe_saving};
use super::{Message, Notifier};
use crate::history::{History, JobKey, JobState, JobWaste, Life};
use crate::rules::Severity;
use crate::units::{Count, Millis, Timestamp, core_time};

const LISTED: usize = 5;

/// `"mon 09:00"`, `"09:00"` for every day, or `"never"`. Times are UTC.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Schedule(Option<(Option<Weekday>, NaiveTime)>);

impl Default for Schedule {
    fn default() -> Self {
        Self(NaiveTime::from_hms_opt(9, 0, 0).map(|time| (Some(Weekday::Mon), time)))
    }
}

impl TryFrom<String> for Schedule {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str =
            r#"expected a weekday and a UTC time ("mon 09:00"), a time ("09:00") or "never""#;
        let time = |text| NaiveTime::parse_from_str(text, "%H:%M").map_err(|_| EXPECTED);
        Ok(Self(match text.trim().split_once(' ') {
            None if text.trim() == "never" => None,
            None => Some((None, time(text.trim())?)),
            Some((day, at)) => Some((Some(day.parse().map_err(|_| EXPECTED)?), time(at.trim())?)),
        }))
    }
}

impl Schedule {
    /// When the latest digest was due, and the time that it covers.
    pub(super) fn latest(self, now: Timestamp) -> Option<(Timestamp, Millis)> {
        let (day, time) = self.0?;
        let today = Timestamp(now.utc().date_naive().and_time(time).and_utc().timestamp_millis());
        let mut times = (0..=7).map(|days| today - Millis::days(days));
        let due = times.find(|&due| due <= now && day.is_none_or(|day| due.utc().weekday() == day))?;
        Some((due, Millis::days(if day.is_some() { 7 } else { 1 })))
    }
}

impl Notifier {
    /// For `channel`'s jobs, or for all.
    pub fn digest(
        &self,
        history: &History,
        channel: Option<&str>,
        period: Millis,
        now: Timestamp,
    ) -> anyhow::Result<Message> {
        let covered = self.jobs_of(history, channel)?;
        let covers = |key: &JobKey| covered.contains(key);
        let mut jobs = history.waste(now - period)?;
        jobs.retain(|job| covers(&job.key));
        let mut lives = history.lives_turned(now - period)?;
        lives.retain(|(key, life)| {
            covers(key)
                && !life.is_new_normal
                && life.finding.severity >= Severity::Warning
                && !self.is_ignored(key, life.finding.rule)
        });
        lives.sort_by(|(_, a), (_, b)| a.finding.cost.dearest_first(b.finding.cost));
        let (fixed, new): (Vec<_>, Vec<_>) = lives.iter().partition(|(_, life)| life.resolved.is_some());

        let line = |(key, life): &&(JobKey, Life)| match life.saved {
            Some(saved) => format!("{} in {}. {}", life.finding.rule, key.job, describe_saving(saved)),
            None if life.finding.cost.is_nothing() => format!("{} in {}", life.finding.rule, key.job),
            None => format!("{} in {}: {} a run", life.finding.rule, key.job, life.finding.cost),
        };
        let mut items = self.wasteful(history, &jobs)?;
        for (heading, lives) in
            [("New", &new), ("Fixed", &fixed)].into_iter().filter(|(_, lives)| !lives.is_empty())
        {
            items.push(Item {
                heading: format!("{heading}: {}", Count::of(lives.len()).noun("finding")),
                lines: lives.iter().take(LISTED).map(line).collect(),
                ..Item::default()
            });
        }
        let brief = |lives: &[&(JobKey, Life)]| -> Vec<_> {
            let entry = |(key, life): &&(JobKey, Life)| json!({ "cluster": key.cluster, "job": key.job, "finding": self.style.redact(&life.finding), "saved": life.saved });
            lives.iter().take(100).map(entry).collect()
        };
        let title = format!("Spark digest for the last {}", period.as_period());
        let data = json!({ "type": "digest", "title": title, "jobs": &jobs[..jobs.len().min(100)], "new": brief(&new), "fixed": brief(&fixed) });
        Ok(Message { title, intro: totals(&jobs), items, more: 0, data })
    }

    pub(super) fn backlog_summary(
        &self,
        history: &History,
        channel: &str,
        clusters: &[&str],
        read: Count,
    ) -> anyhow::Result<Message> {
        let (mut jobs, covered) =
            (history.waste(Timestamp(i64::MIN))?, self.jobs_of(history, Some(channel))?);
        jobs.retain(|job| clusters.contains(&job.key.cluster.as_str()) && covered.contains(&job.key));
        let title =
            format!("ignis has read {} from {}", read.noun("earlier run"), crate::text::list(clusters, 2));
        let data = json!({ "type": "backlog", "title": title, "clusters": clusters, "runs": read, "jobs": &jobs[..jobs.len().min(100)] });
        let intro = format!("{} From now on only changes are sent.", totals(&jobs));
        Ok(Message { title, intro, items: self.wasteful(history, &jobs)?, more: 0, data })
    }

    /// The jobs that `channel`'s routes cover, going by their latest runs.
    fn jobs_of(&self, history: &History, channel: Option<&str>) -> anyhow::Result<HashSet<JobKey>> {
        let (jobs, _) = history.jobs(Timestamp(i64::MIN), usize::MAX)?;
        let is_covered = |job: &JobState| {
            channel.is_none_or(|channel| {
                self.is_routed(channel, |route| {
                    route.covers(&job.key, &job.latest.user, job.latest.queue.as_deref())
                })
            })
        };
        Ok(jobs.into_iter().filter(is_covered).map(|job| job.key).collect())
    }

    /// The jobs that wasted most, each with its dearest open finding.
    fn wasteful(&self, history: &History, jobs: &[JobWaste]) -> anyhow::Result<Vec<Item>> {
        let mut items = Vec::new();
        for job in jobs.iter().filter(|job| job.main_cause.is_some()) {
            let open = history.lives(&job.key)?.into_iter().filter(|life| life.resolved.is_none());
            let open =
                open.filter(|life| life.finding.severity > Severity::Info || !life.finding.cost.is_nothing());
            let open = open.filter(|life| !self.is_ignored(&job.key, life.finding.rule));
            let Some(life) = open.min_by(|a, b| a.finding.cost.dearest_first(b.finding.cost)) else {
                continue;
            };
            let history_url = history.report(life.last_run)?.and_then(|report| report.run.history_url);
            let heading = format!(
                "{}: {} avoidable in {}, mostly {}",
                job.key.job,
                core_time(job.avoidable_core_hours * 3600.0),
                job.runs.noun("run"),
                life.finding.rule
            );
            let mut item = self.style.item(heading, &life.finding, history_url.as_ref());
            item.links.splice(..0, self.style.page("Open in ignis", format!("runs/{}", life.last_run)));
            items.push(item);
            if items.len() == LISTED {
                break;
            }
        }
        Ok(items)
    }
}

fn totals(jobs: &[JobWaste]) -> String {
    let hours =
        |of: fn(&JobWaste) -> f64| core_time(jobs.iter().fold(0.0, |sum, job| sum + of(job)) * 3600.0);
    format!(
        "{} of {} held {}, of which {} was avoidable; {} failed.",
        jobs.iter().map(|job| job.runs).sum::<Count>().noun("run"),
        Count::of(jobs.len()).noun("job"),
        hours(|job| job.core_hours),
        hours(|job| job.avoidable_core_hours),
        jobs.iter().map(|job| job.failed_runs).sum::<Count>(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_knows_when_it_was_last_due() {
        let saturday = Timestamp::parse_iso("2027-01-02T08:00:00Z").unwrap();
        let latest = |text: &str| {
            Schedule::try_from(text.to_owned()).unwrap().latest(saturday).map(|(due, _)| due.to_string())
        };
        assert_eq!(latest("mon 09:00").unwrap(), "2026-12-28 09:00 UTC");
        assert_eq!(latest("saturday 09:00").unwrap(), "2026-12-26 09:00 UTC");
        assert_eq!(latest("07:30").unwrap(), "2027-01-02 07:30 UTC");
        assert_eq!(latest("never"), None);
    }
}
