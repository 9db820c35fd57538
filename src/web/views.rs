//! What each page shows. The API returns the same values as JSON.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Site;
use crate::analysis::{Comparison, JobName};
use crate::history::{
    Counter, FailedLog, History, JobKey, JobWaste, LatestRun, Life, RunRow, SourceStatus, Waiting,
};
use crate::rules::{RULES, RuleDescription};
use crate::units::{Count, Timestamp};

const PAGE_SIZE: usize = 50;
const FAILED_LOGS_LISTED: usize = 100;

/// The query string of the fleet's and a job's page.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub q: String,
    pub cluster: String,
    pub job: String,
    pub rule: String,
    pub since: String,
    pub page: Option<u32>,
}

impl Filter {
    pub fn page(&self) -> u32 {
        self.page.unwrap_or(1).max(1)
    }

    fn skipped(&self) -> usize {
        (self.page() as usize - 1).saturating_mul(PAGE_SIZE)
    }

    /// The query string of another page with the same filter.
    pub fn query_for(&self, page: u32) -> String {
        let pairs = [
            ("q", &self.q),
            ("cluster", &self.cluster),
            ("job", &self.job),
            ("rule", &self.rule),
            ("since", &self.since),
            ("page", &page.to_string()),
        ];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()))
            .finish()
    }
}

#[derive(Serialize)]
pub struct Fleet {
    pub since: String,
    pub clusters: BTreeSet<String>,
    pub job_count: Count,
    pub runs: Count,
    pub failed_runs: Count,
    pub core_hours: f64,
    pub avoidable_core_hours: f64,
    pub jobs: Vec<FleetJob>,
    pub has_more: bool,
}

#[derive(Serialize)]
pub struct FleetJob {
    #[serde(flatten)]
    pub waste: JobWaste,
    pub latest: LatestRun,
}

impl Fleet {
    /// Without a period, the last week; or everything, if nothing ran in it.
    pub fn load(history: &History, filter: &Filter) -> anyhow::Result<Self> {
        let waste_in = |period: &str| {
            history.waste(
                humantime::parse_duration(period)
                    .map_or(Timestamp(i64::MIN), |period| Timestamp::now() - period.into()),
            )
        };
        let mut since = if filter.since.is_empty() { "7d" } else { &filter.since };
        let mut waste = waste_in(since)?;
        if waste.is_empty() && filter.since.is_empty() {
            since = "all";
            waste = waste_in(since)?;
        }
        let clusters =
            waste.iter().map(|job| &job.key.cluster).collect::<BTreeSet<_>>().into_iter().cloned().collect();
        let mut latest: FxHashMap<JobKey, LatestRun> = history
            .jobs(Timestamp(i64::MIN), usize::MAX)?
            .0
            .into_iter()
            .map(|job| (job.key, job.latest))
            .collect();
        let sought = filter.q.trim().to_lowercase();
        let matches = |job: &FleetJob| {
            [&job.waste.key.job.0, &job.latest.user].iter().any(|name| name.to_lowercase().contains(&sought))
                && (filter.cluster.is_empty() || filter.cluster == job.waste.key.cluster)
                && (filter.rule.is_empty()
                    || job.latest.findings.iter().any(|tally| tally.rule.as_str() == filter.rule))
        };
        let jobs: Vec<_> = waste
            .into_iter()
            .filter_map(|waste| Some(FleetJob { latest: latest.remove(&waste.key)?, waste }))
            .filter(matches)
            .collect();
        let hours = |of: fn(&JobWaste) -> f64| jobs.iter().fold(0.0, |sum, job| sum + of(&job.waste));
        Ok(Self {
            since: since.to_owned(),
            clusters,
            job_count: Count::of(jobs.len()),
            runs: jobs.iter().map(|job| job.waste.runs).sum(),
            failed_runs: jobs.iter().map(|job| job.waste.failed_runs).sum(),
            core_hours: hours(|job| job.core_hours),
            avoidable_core_hours: hours(|job| job.avoidable_core_hours),
            has_more: jobs.len().saturating_sub(filter.skipped()) > PAGE_SIZE,
            jobs: jobs.into_iter().skip(filter.skipped()).take(PAGE_SIZE).collect(),
        })
    }
}

#[derive(Serialize)]
pub struct Job {
    #[serde(flatten)]
    pub key: JobKey,
    pub latest: LatestRun,
    pub findings: Vec<FindingLife>,
    pub runs: Vec<RunRow>,
    pub has_more: bool,
    /// The latest run against the most typical of those before it.
    pub against_baseline: Option<Comparison>,
}

#[derive(Serialize)]
pub struct FindingLife {
    pub state: &'static str,
    #[serde(flatten)]
    pub life: Life,
}

impl Job {
    pub fn load(history: &History, filter: &Filter) -> anyhow::Result<Option<Self>> {
        let named = history.jobs_named(&JobName(filter.job.clone()))?;
        let Some(job) =
            named.into_iter().find(|job| filter.cluster.is_empty() || job.key.cluster == filter.cluster)
        else {
            return Ok(None);
        };
        let mut runs = history.runs_of_job(&job.key, filter.skipped(), PAGE_SIZE + 1)?;
        let has_more = runs.len() > PAGE_SIZE;
        runs.truncate(PAGE_SIZE);
        let mut lives = history.lives(&job.key)?;
        lives.sort_by(|a, b| {
            a.resolved
                .is_some()
                .cmp(&b.resolved.is_some())
                .then(b.last_seen.cmp(&a.last_seen))
                .then(a.finding.cost.dearest_first(b.finding.cost))
        });
        let baseline =
            history.run(job.latest.id)?.map(|run| history.baseline_of(&run)).transpose()?.flatten();
        let profiles = baseline
            .map(|id| anyhow::Ok(history.profile(id)?.zip(history.profile(job.latest.id)?)))
            .transpose()?
            .flatten();
        Ok(Some(Self {
            key: job.key,
            latest: job.latest,
            findings: lives
                .into_iter()
                .take(PAGE_SIZE)
                .map(|life| FindingLife { state: life.state(), life })
                .collect(),
            runs,
            has_more,
            against_baseline: profiles.map(|(before, after)| Comparison::new(&before, &after)),
        }))
    }
}

pub fn rules(site: &Site) -> Vec<RuleDescription> {
    let settings = site.policy.rules_for(None);
    RULES.iter().map(|rule| rule.describe(&settings)).collect()
}

#[derive(Serialize)]
pub struct Status {
    pub version: &'static str,
    pub sources: Vec<SourceView>,
    pub channels: Vec<ChannelView>,
}

#[derive(Serialize)]
pub struct SourceView {
    pub name: String,
    pub cluster: String,
    pub state: &'static str,
    pub status: SourceStatus,
    pub failed_count: Count,
    pub failed_logs: Vec<FailedLog>,
}

#[derive(Serialize)]
pub struct ChannelView {
    pub name: String,
    pub sent: Count,
    pub waiting: Waiting,
}

impl Status {
    pub fn load(history: &History, site: &Site) -> anyhow::Result<Self> {
        let sources = site.sources.iter().map(|source| {
            let (status, (failed_count, failed_logs)) =
                match history.source_status(&source.address, &source.cluster)? {
                    Some((id, status)) => (status, history.failed_logs(id, FAILED_LOGS_LISTED)?),
                    None => Default::default(),
                };
            let state = match (&status.error, status.last_success) {
                (Some(_), _) => "down",
                (None, Some(_)) => "up",
                (None, None) => "starting",
            };
            Ok(SourceView {
                name: source.name.clone(),
                cluster: source.cluster.clone(),
                state,
                status,
                failed_count,
                failed_logs,
            })
        });
        let channels = site.channels.iter().map(|name| {
            Ok(ChannelView {
                name: name.clone(),
                sent: Count(history.counter(Counter::MessagesSent, name, None)? as u64),
                waiting: history.waiting(name)?,
            })
        });
        Ok(Self {
            version: env!("CARGO_PKG_VERSION"),
            sources: sources.collect::<anyhow::Result<_>>()?,
            channels: channels.collect::<anyhow::Result<_>>()?,
        })
    }
}
