//! From the tally to a list worth reading: symptoms join their causes, and cheap faults are set aside.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::claims::Books;
use super::tally::Entry;
use super::{Judge, links, wording};
use crate::model::{Application, Cost, Exhibit, Ledger};
use crate::rules::{
    Check, Finding, Observation, RuleId, RuleSettings, RunCheck, Severity, Thresholds, Worth,
};
use crate::text::Fingerprint;
use crate::units::{Count, Millis, Timestamp};

/// However often it repeats, a delay shorter than this is within the noise of scheduling.
const NOISE: Millis = Millis::seconds(1);
/// Beyond this many cheap findings of one rule, they are reported as one.
const CHEAP_LISTED: usize = 3;
const MINOR_SHARES_IN_SUM: f64 = 3.0;
const MINOR_KEPT: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unchecked {
    pub rule: RuleId,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// Failures first, then the costliest.
    pub findings: Vec<Finding>,
    pub minor: Vec<Finding>,
    pub minor_count: Count,
    pub unchecked: Vec<Unchecked>,
    /// The cheapest occurrences, if there were too many kinds to keep, and the time that they claimed.
    pub left_out: (Count, Millis),
    pub exhibits: Vec<Exhibit>,
    pub worst_skew_ratio: f64,
}

/// A fault with all its occurrences, and its symptoms.
pub struct Case {
    pub entry: Entry,
    pub symptoms: Vec<Entry>,
    /// It stands for cheap faults at several places.
    pub is_folded: bool,
}

impl Case {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::once(&self.entry).chain(&self.symptoms)
    }
}

/// The cost from which a fault is worth a fix.
#[derive(Clone, Copy)]
pub struct Floor {
    time: Millis,
    /// Of the run, for minor faults of one kind together.
    share_in_sum: f64,
    whole: Cost,
}

impl Floor {
    fn new(whole: Cost, thresholds: &Thresholds) -> Self {
        let time =
            whole.wall().times(thresholds.minor_share).min(Millis::from_seconds(thresholds.minor_seconds));
        Self { time, share_in_sum: thresholds.minor_share * MINOR_SHARES_IN_SUM, whole }
    }

    /// Core time counts as the time for which the run's usual cores would be held.
    fn length_of(self, cost: Cost) -> Millis {
        self.whole.wall().times(cost.share_of(self.whole))
    }

    pub fn is_cheap(self, entry: &Entry) -> bool {
        let length = self.length_of(entry.alone);
        // A user who sets no floor wants to see everything.
        let least = |least: Millis| if self.time == Millis::ZERO { Millis::ZERO } else { least };
        match entry.costliest.fault.explain().worth() {
            Worth::InSum(sum) => length < self.time.max(least(sum)),
            _ => length < self.time || self.length_of(entry.alone_once) < NOISE.min(self.time),
        }
    }

    /// A fault at many places is minor at each, however much of the run it takes.
    fn add_up<'a>(self, minor: impl Iterator<Item = &'a Entry>) -> bool {
        let felt: Vec<Cost> = minor
            .filter(|entry| self.length_of(entry.alone_once) >= NOISE)
            .map(|entry| entry.alone)
            .collect();
        felt.len() > CHEAP_LISTED && felt.into_iter().sum::<Cost>().share_of(self.whole) > self.share_in_sum
    }

    pub fn is_minor(self, entry: &Entry) -> bool {
        !matches!(entry.costliest.fault.explain().worth(), Worth::Always | Worth::InfoUnlessCostly)
            && self.is_cheap(entry)
    }
}

impl Judge {
    /// `app` has been finished, and all its work checked.
    pub fn verdict(mut self, app: &Application, settings: &RuleSettings, as_of: Timestamp) -> Verdict {
        let account = app.account();
        let (whole, mut entries) = (account.total(), self.concluded_entries());
        let floor = Floor::new(whole, &settings.thresholds);
        let mut unchecked = Vec::new();
        let mut checks = Vec::new();
        for rule in settings.active() {
            match (rule.lacks)(app) {
                Some(reason) => unchecked.push(Unchecked { rule: rule.id.clone(), reason }),
                None => checks.extend(rule.checks),
            }
        }
        for is_remainder in [false, true] {
            let unclaimed = unclaimed(&account, &entries, floor);
            let (conf, thresholds, leftovers) = (app.conf(), &settings.thresholds, &self.leftovers);
            let run = RunCheck { app, conf, thresholds, as_of, whole, unclaimed: &unclaimed, leftovers };
            let observations = checks.iter().flat_map(|check| observe(check, run, is_remainder)).collect();
            entries.extend(Books::of_run(unclaimed.clone()).settle(observations));
        }
        let (reported, minor) = gather(entries, floor);
        let reported = fold_cheap(reported, floor);
        let keys: BTreeSet<_> = reported.iter().flat_map(Case::entries).map(|entry| entry.key).collect();
        let exhibits = self.tally.exhibits.into_iter().filter(|(key, ..)| keys.contains(key));
        let minor_count = Count::of(minor.len());
        let mut minor = wording::findings(minor, app, floor, whole);
        minor.truncate(MINOR_KEPT);
        Verdict {
            findings: wording::findings(reported, app, floor, whole),
            minor,
            minor_count,
            unchecked,
            left_out: (self.tally.left_out, self.tally.left_out_time),
            exhibits: exhibits.map(|(.., exhibit)| exhibit).collect(),
            worst_skew_ratio: self.skew_peaks.worst(app.duration()),
        }
    }

    fn concluded_entries(&mut self) -> Vec<Entry> {
        let entries = std::mem::take(&mut self.tally.entries).into_values();
        let conclude = |mut entry: Entry| {
            let standing = entry.costliest.fault.conclude(&self.memory)?;
            entry.scale(standing);
            Some(entry)
        };
        entries.filter_map(conclude).collect()
    }
}

fn observe(check: &Check, run: RunCheck, is_remainder: bool) -> Vec<Observation> {
    match (check, is_remainder) {
        (Check::Stream(of_stream), false) => {
            run.app.streams.iter().filter_map(|stream| of_stream(run, stream)).collect()
        }
        (Check::Run(of_run), false) | (Check::Remainder(of_run), true) => of_run(run),
        _ => Vec::new(),
    }
}

/// Minor faults are not counted as savings, so their time stays open to other claims.
fn unclaimed(account: &Ledger, entries: &[Entry], floor: Floor) -> Ledger {
    let mut unclaimed = account.clone();
    let (reported, _) = gather(entries.to_vec(), floor);
    reported.iter().flat_map(Case::entries).for_each(|entry| unclaimed.subtract(&entry.claimed));
    unclaimed
}

fn merge(entries: impl IntoIterator<Item = Entry>) -> BTreeMap<Fingerprint, Entry> {
    let mut merged: BTreeMap<Fingerprint, Entry> = BTreeMap::new();
    for entry in entries {
        match merged.get_mut(&entry.key) {
            Some(known) => known.add(entry),
            None => drop(merged.insert(entry.key, entry)),
        }
    }
    merged
}

/// The cases to report, and the minor ones. Only a cause that is reported takes its symptoms in.
fn gather(mut entries: Vec<Entry>, floor: Floor) -> (Vec<Case>, Vec<Case>) {
    links::within_run(&mut entries);
    let totals = merge(entries.iter().cloned());
    let mut by_rule: BTreeMap<&RuleId, Vec<&Entry>> = BTreeMap::new();
    totals
        .values()
        .for_each(|entry| by_rule.entry(&entry.costliest.fault.rule().id).or_default().push(entry));
    by_rule.retain(|_, alike| floor.add_up(alike.iter().copied().filter(|entry| floor.is_minor(entry))));
    let strong_cause = |entry: &Entry| {
        let causes = entry.causes.iter().filter(|&&key| key != entry.key).filter_map(|key| totals.get(key));
        causes
            .filter(|cause| !floor.is_minor(cause) || by_rule.contains_key(&cause.costliest.fault.rule().id))
            .min_by(|a, b| a.alone.costliest_first(b.alone))
            .map(|cause| cause.key)
    };
    // A cause whose every occurrence is itself a symptom passes its own symptoms on.
    let mut passed_to: BTreeMap<Fingerprint, Option<Fingerprint>> = BTreeMap::new();
    for entry in &entries {
        let cause = strong_cause(entry);
        passed_to.entry(entry.key).and_modify(|known| *known = known.and(cause)).or_insert(cause);
    }
    let root_of = |entry: &Entry| {
        let chain = std::iter::successors(strong_cause(entry), |key| passed_to.get(key).copied().flatten());
        // Faults that explain each other in a circle have no root, and each stands alone.
        chain
            .take(passed_to.len())
            .find(|key| passed_to.get(key) == Some(&None))
            .filter(|&root| root != entry.key)
    };
    let mut symptoms: BTreeMap<Fingerprint, Vec<Entry>> = BTreeMap::new();
    let mut causes = Vec::new();
    for entry in entries.iter().cloned() {
        match root_of(&entry) {
            Some(root) => symptoms.entry(root).or_default().push(entry),
            None => causes.push(entry),
        }
    }
    let cases = merge(causes).into_values().map(|entry| {
        let symptoms = merge(symptoms.remove(&entry.key).unwrap_or_default()).into_values().collect();
        Case { entry, symptoms, is_folded: false }
    });
    let (mut reported, cheap): (Vec<_>, Vec<_>) =
        cases.partition(|case| !floor.is_minor(&case.entry) || !case.symptoms.is_empty());
    let mut minor = Vec::new();
    for alike in by_kind(cheap) {
        if floor.add_up(alike.iter().map(|case| &case.entry)) {
            reported.extend(fold(alike));
        } else {
            minor.extend(alike);
        }
    }
    (reported, minor)
}

fn by_kind(cases: Vec<Case>) -> impl Iterator<Item = Vec<Case>> {
    let mut by_kind: BTreeMap<(&RuleId, String), Vec<Case>> = BTreeMap::new();
    for case in cases {
        let fault = &case.entry.costliest.fault;
        by_kind.entry((&fault.rule().id, fault.explain().kind().to_owned())).or_default().push(case);
    }
    by_kind.into_values()
}

fn fold(alike: Vec<Case>) -> Option<Case> {
    alike.into_iter().reduce(|mut all, case| {
        all.entry.add(case.entry);
        all.symptoms.extend(case.symptoms);
        Case { is_folded: true, ..all }
    })
}

/// Some rules fire whatever the cost. A long job would list dozens of these, and bury the rest.
fn fold_cheap(cases: Vec<Case>, floor: Floor) -> Vec<Case> {
    let is_cheap = |case: &Case| {
        let is_failure = case.entry.severity == Severity::Error
            || case.entry.costliest.fault.explain().failure().is_some();
        case.entry.costliest.place.stage.is_some()
            && !is_failure
            && case.entries().all(|entry| floor.is_cheap(entry))
    };
    let (cheap, mut cases): (Vec<_>, Vec<_>) = cases.into_iter().partition(is_cheap);
    for alike in by_kind(cheap) {
        if alike.len() <= CHEAP_LISTED {
            cases.extend(alike);
        } else {
            cases.extend(fold(alike));
        }
    }
    cases
}
