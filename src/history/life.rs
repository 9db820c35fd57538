//! The life of a finding across the runs of its job: new, ongoing, worse, resolved.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{JobKey, RunId};
use crate::analysis::Report;
use crate::application::Outcome;
use crate::rules::history::{missing_run, regression};
use crate::rules::{Cost, Finding, RuleSettings, Severity};
use crate::source::RunLink;
use crate::units::{Count, Millis, Timestamp};

/// The clean runs in a row that resolve a finding. It doubles each time the finding comes back.
const CLEAN_RUNS: u32 = 3;
const MOST_DOUBLINGS: u32 = 4;
/// The share by which runs must shrink for a regression to count as undone.
const RECOVERY: f64 = 0.15;
const WORSE_FACTOR: f64 = 2.0;
const WORSE_BY: Millis = Millis::seconds(5);

/// Decides what is worth telling, and to whom.
pub trait Audience {
    /// The channels that want to hear of this finding of this run.
    fn channels_for(&self, key: &JobKey, report: &Report, finding: &Finding) -> Vec<String>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    New,
    Worse,
    Resolved,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    pub change: Change,
    #[serde(flatten)]
    pub key: JobKey,
    pub run: RunId,
    pub app_id: String,
    pub user: String,
    pub queue: Option<String>,
    pub history_url: Option<RunLink>,
    /// Of a resolved finding: as it last was.
    pub finding: Finding,
    /// Of a resolved finding: how much less a run has taken since, on average.
    pub saved: Option<Cost>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Life {
    /// As it was last seen.
    pub finding: Finding,
    pub last_run: RunId,
    #[serde(rename = "first_seen_epoch_ms")]
    pub first_seen: Timestamp,
    #[serde(rename = "last_seen_epoch_ms")]
    pub last_seen: Timestamp,
    #[serde(rename = "resolved_epoch_ms")]
    pub resolved: Option<Timestamp>,
    pub runs: Count,
    pub saved: Option<Cost>,
    pub relapses: u32,
    /// A regression that ended because the job stayed that slow. Nothing was fixed.
    pub is_new_normal: bool,
    /// The channels that know of it, and how bad it was when each was last told.
    told: BTreeMap<String, (Severity, Cost)>,
    /// The length of runs with the finding, as a moving average, and the sum over the clean runs since.
    run_with: Cost,
    runs_without: Cost,
    clean_runs: u32,
}

/// One run, or one look at a running application.
pub(super) struct Sighting<'a> {
    pub key: &'a JobKey,
    pub run: RunId,
    pub report: &'a Report,
    pub is_running: bool,
}

impl Sighting<'_> {
    fn length(&self) -> Cost {
        let summary = &self.report.run.summary;
        Cost { wall_seconds: summary.duration_seconds, core_seconds: summary.core_seconds }
    }

    pub fn news(&self, change: Change, life: &Life) -> News {
        let run = &self.report.run;
        News {
            change,
            key: self.key.clone(),
            run: self.run,
            app_id: self.report.app_id.clone(),
            user: run.user.clone(),
            queue: run.queue.clone(),
            history_url: run.history_url.clone(),
            finding: life.finding.clone(),
            saved: life.saved.filter(|_| change == Change::Resolved),
        }
    }

    /// Whether the absence of a finding of this rule means that the fault is gone.
    fn clears(&self, finding: &Finding) -> bool {
        let run = &self.report.run;
        let is_whole =
            if self.is_running { !run.damaged } else { run.complete && run.outcome == Outcome::Succeeded };
        is_whole && run.unchecked.iter().all(|unchecked| unchecked.rule != finding.rule)
    }
}

impl Life {
    pub(super) fn begin(finding: &Finding, at: &Sighting) -> Self {
        Self {
            finding: finding.clone(),
            last_run: at.run,
            first_seen: at.report.run.ended,
            last_seen: at.report.run.ended,
            resolved: None,
            runs: Count::ZERO,
            saved: None,
            relapses: 0,
            is_new_normal: false,
            told: BTreeMap::new(),
            run_with: at.length(),
            runs_without: Cost::default(),
            clean_runs: 0,
        }
    }

    /// Returns what each channel is to be told.
    pub(super) fn present(
        &mut self,
        finding: &Finding,
        at: &Sighting,
        audience: &dyn Audience,
    ) -> Vec<(String, Change)> {
        if self.resolved.is_some() {
            *self = Self { relapses: self.relapses + 1, ..Self::begin(finding, at) };
        }
        self.runs += Count((self.runs == Count::ZERO || self.last_run != at.run).into());
        (self.finding, self.last_run, self.last_seen) = (finding.clone(), at.run, at.report.run.ended);
        (self.clean_runs, self.runs_without) = (0, Cost::default());
        self.run_with = self.run_with.times(0.7) + at.length().times(0.3);
        let has_doubled =
            |told: Cost| finding.cost.wall() >= told.wall().times(WORSE_FACTOR).max(told.wall() + WORSE_BY);
        // The cost of a running application grows merely because it runs, and that of a failure with when it struck.
        let cost_counts = !at.is_running && finding.severity < Severity::Error;
        let tell = |channel: String| {
            let change = match self.told.get(&channel) {
                None => Change::New,
                Some(&(severity, cost))
                    if finding.severity > severity || (cost_counts && has_doubled(cost)) =>
                {
                    Change::Worse
                }
                Some(_) => return None,
            };
            self.told.insert(channel.clone(), (finding.severity, finding.cost));
            Some((channel, change))
        };
        audience.channels_for(at.key, at.report, finding).into_iter().filter_map(tell).collect()
    }

    pub(super) fn absent(&mut self, at: &Sighting, rules: &RuleSettings) -> Vec<(String, Change)> {
        let is_missing_run = self.finding.rule == missing_run::RULE.id;
        if !rules.is_on(self.finding.rule) || !(is_missing_run || at.clears(&self.finding)) {
            return Vec::new();
        }
        self.clean_runs += 1;
        self.runs_without = self.runs_without + at.length();
        if !is_missing_run && self.clean_runs < CLEAN_RUNS << self.relapses.min(MOST_DOUBLINGS) {
            return Vec::new();
        }
        self.resolved = Some(at.report.run.ended);
        let saved = self.run_with - self.runs_without.times(1.0 / f64::from(self.clean_runs));
        let is_measurable = at.report.run.streams.is_empty()
            && !self.finding.cost.is_nothing()
            && self.finding.severity < Severity::Error;
        self.saved = is_measurable.then_some(saved);
        let is_slowdown = self.finding.rule == regression::RULE.id
            && self.finding.details.evidence.contains_key("usual_duration_seconds");
        self.is_new_normal = is_slowdown && saved.core_seconds < self.run_with.core_seconds * RECOVERY;
        let told = std::mem::take(&mut self.told).into_keys().filter(|_| !self.is_new_normal);
        told.map(|channel| (channel, Change::Resolved)).collect()
    }

    pub fn state(&self) -> &'static str {
        match (self.resolved, self.clean_runs, self.runs) {
            (Some(_), ..) if self.is_new_normal => "accepted",
            (Some(_), ..) => "resolved",
            (None, 1.., _) => "fading",
            (None, 0, Count::ONE) => "new",
            (None, 0, _) => "ongoing",
        }
    }
}
