//! Runs the rules, and turns what they find into a list worth reading: one cause is one finding,
//! cheap ones are set aside, fixes agree, and the costs fit within the run.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Cost, Finding, RULES, RuleId, RuleSettings, Severity, Thresholds, advice};
use crate::application::{Application, Stage, StageKey};
use crate::text::{Fingerprint, list};
use crate::units::{Count, Millis, Timestamp};

/// However often it repeats, a delay shorter than this is within the noise of scheduling.
const NOISE: Millis = Millis::seconds(1);
/// Beyond this many cheap findings of one rule, they are reported as one.
const CHEAP_LISTED: usize = 3;
const MINOR_KEPT: usize = 100;

/// What a rule gets to see.
pub struct Check<'a> {
    pub app: &'a Application,
    pub thresholds: &'a Thresholds,
    /// The time up to which the log is known: its last event, or now if it is being watched.
    pub as_of: Timestamp,
    /// What earlier rules found.
    pub found: &'a [Finding],
    run: Millis,
}

impl<'a> Check<'a> {
    pub(super) fn each_stage(&self, check: impl Fn(&'a Stage) -> Option<Finding>) -> Vec<Finding> {
        self.app.stages.iter().filter_map(check).collect()
    }

    pub(super) fn has_too_many_partitions(&self, stage: &Stage) -> bool {
        stage.partitions().as_f64() > self.thresholds.max_partitions
    }

    /// The cost from which a finding is worth a fix.
    pub(super) fn floor(&self) -> Millis {
        self.run.times(self.thresholds.minor_share).min(Millis::from_seconds(self.thresholds.minor_seconds))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unchecked {
    pub rule: RuleId,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// The dearest first.
    pub findings: Vec<Finding>,
    pub minor: Vec<Finding>,
    pub minor_count: Count,
    pub unchecked: Vec<Unchecked>,
}

pub fn check(app: &Application, settings: &RuleSettings, as_of: Timestamp) -> Verdict {
    let context = Check { app, thresholds: &settings.thresholds, as_of, found: &[], run: app.duration() };
    let (mut found, mut unchecked) = (Vec::new(), Vec::new());
    for rule in RULES.iter().filter(|rule| settings.is_on(rule.id)) {
        if let Some(reason) = (rule.lacks)(app) {
            unchecked.push(Unchecked { rule: rule.id, reason: reason.to_owned() });
        } else if let Some(check) = rule.check {
            let new = check(&Check { found: &found, ..context });
            found.extend(new);
        }
    }
    found.sort_by(|a, b| a.cost.dearest_first(b.cost));
    let floor = context.floor();
    absorb_explained(&mut found, floor);
    let (minor, findings): (Vec<_>, Vec<_>) =
        merge_repeats(found).into_iter().partition(|merged| merged.is_minor(floor));
    let finish = |merged: Vec<Merged>| {
        let mut findings: Vec<Finding> = merged.into_iter().map(Merged::finish).collect();
        findings.sort_by(|a, b| a.cost.dearest_first(b.cost).then(b.severity.cmp(&a.severity)));
        findings
    };
    let mut findings = fold_cheap(findings, floor);
    fit_within_run(&mut findings, app);
    let (mut findings, mut minor) = (finish(findings), finish(minor));
    advice::reconcile(&mut findings);
    let minor_count = Count::of(minor.len());
    minor.truncate(MINOR_KEPT);
    Verdict { findings, minor, minor_count, unchecked }
}

/// The occurrences of one fault at one place.
struct Merged {
    dearest: Finding,
    dearest_once: Millis,
    places: Count,
}

impl Merged {
    fn new(dearest: Finding) -> Self {
        Self { dearest_once: dearest.cost.wall().per(dearest.details.count), dearest, places: Count::ONE }
    }

    fn add(&mut self, other: &Finding) {
        let all = &mut self.dearest;
        all.cost = all.cost + other.cost;
        all.details.count += other.details.count;
        all.severity = all.severity.max(other.severity);
        all.notes.explained.extend(&other.notes.explained);
        if all.details.host != other.details.host {
            all.details.host = None;
        }
    }

    fn is_cheap(&self, floor: Millis) -> bool {
        self.dearest.cost.wall() < floor || self.dearest_once < NOISE.min(floor)
    }

    fn is_minor(&self, floor: Millis) -> bool {
        self.dearest.notes.is_minor_if_cheap && self.is_cheap(floor)
    }

    fn finish(self) -> Finding {
        let mut finding = self.dearest;
        let mut titles: Vec<_> = finding.notes.explained.iter().map(|rule| rule.rule().title).collect();
        titles.sort_unstable();
        titles.dedup();
        if !titles.is_empty() {
            finding.message += &format!("; it also explains the {}", list(&titles, 4));
        }
        match (finding.details.count, self.places) {
            (Count::ONE, _) => {}
            (count, Count::ONE) => finding.message += &format!(" ({count} times)"),
            (count, places) => {
                finding.message +=
                    &format!(" (the worst of {count}, at {places} places that each cost little)")
            }
        }

        finding
    }
}

fn key_of(finding: &Finding) -> Fingerprint {
    finding.notes.place.and(finding.notes.site)
}

/// `findings` come dearest first.
fn merge_repeats(findings: impl IntoIterator<Item = Finding>) -> Vec<Merged> {
    let mut merged: Vec<Merged> = Vec::new();
    let mut index_by_key = FxHashMap::default();
    for finding in findings {
        match *index_by_key.entry(key_of(&finding)).or_insert(merged.len()) {
            index if index < merged.len() => merged[index].add(&finding),
            _ => merged.push(Merged::new(finding)),
        }
    }
    merged
}

/// Removes the findings that another one explains, provided that the other is reported.
fn absorb_explained(findings: &mut Vec<Finding>, floor: Millis) {
    let explaining = findings.iter().filter(|finding| !finding.notes.explains.is_empty());
    let merged = merge_repeats(explaining.cloned());
    let reported: FxHashSet<_> = merged
        .iter()
        .filter(|merged| !merged.is_minor(floor))
        .map(|merged| key_of(&merged.dearest))
        .collect();
    let mut explainers: FxHashMap<(RuleId, StageKey), usize> = FxHashMap::default();
    for (index, finding) in
        findings.iter().enumerate().filter(|(_, finding)| reported.contains(&key_of(finding)))
    {
        for &symptom in &finding.notes.explains {
            explainers.entry(symptom).or_insert(index);
        }
    }
    let mut absorbed_by: Vec<Option<usize>> = vec![None; findings.len()];
    for index in 0..findings.len() {
        let explainer =
            findings[index].stage().and_then(|stage| explainers.get(&(findings[index].rule, stage)));
        // The explanation may itself have been absorbed, even by this very finding.
        let root = std::iter::successors(explainer.copied(), |&other| absorbed_by[other]).last();
        if let Some(Ok([cause, symptom])) = root.map(|root| findings.get_disjoint_mut([root, index])) {
            absorb(cause, symptom, floor);
            absorbed_by[index] = root;
        }
    }
    let mut absorbed_by = absorbed_by.into_iter();
    findings.retain(|_| absorbed_by.next().flatten().is_none());
}

/// Removing the cause also saves what its symptom cost.
fn absorb(cause: &mut Finding, symptom: &Finding, floor: Millis) {
    if symptom.cost.wall() >= floor || !symptom.notes.is_minor_if_cheap {
        cause.notes.explained.push(symptom.rule);
        cause.severity = cause.severity.max(symptom.severity);
    }
    cause.cost = std::cmp::min_by(cause.cost, symptom.cost, |a, b| a.dearest_first(*b));
}

/// Some rules fire whatever the cost. A long job would list dozens of these, and bury the rest.
fn fold_cheap(findings: Vec<Merged>, floor: Millis) -> Vec<Merged> {
    let is_cheap = |merged: &Merged| {
        merged.dearest.stage_id.is_some()
            && merged.dearest.severity < Severity::Error
            && merged.is_cheap(floor)
    };
    let (cheap, mut findings): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_cheap);
    let mut by_rule: BTreeMap<RuleId, Vec<Merged>> = BTreeMap::new();
    cheap.into_iter().for_each(|merged| by_rule.entry(merged.dearest.rule).or_default().push(merged));
    for mut of_rule in by_rule.into_values() {
        if of_rule.len() > CHEAP_LISTED {
            let rest = of_rule.split_off(1);
            rest.iter().for_each(|other| of_rule[0].add(&other.dearest));
            of_rule[0].places += Count::of(rest.len());
        }
        findings.extend(of_rule);
    }
    findings
}

/// Each rule estimates as if it were alone, but a second can only be saved once.
fn fit_within_run(findings: &mut [Merged], app: &Application) {
    fn fit(mut costs: Vec<&mut Cost>, most: Cost) {
        let total: Cost = costs.iter().map(|cost| **cost).sum();
        let shrink = |part: f64, total: f64, most: f64| {
            if total > most { (part * most / total * 1000.0).floor() / 1000.0 } else { part }
        };
        for cost in &mut costs {
            cost.wall_seconds = shrink(cost.wall_seconds, total.wall_seconds, most.wall_seconds);
            cost.core_seconds = shrink(cost.core_seconds, total.core_seconds, most.core_seconds);
        }
    }
    let mut by_stage: BTreeMap<StageKey, Vec<&mut Cost>> = BTreeMap::new();
    // Failures, shuffles and repeated findings also cost time outside the stage that they name.
    let is_within_stage =
        |finding: &Finding| finding.details.count == Count::ONE && finding.notes.is_minor_if_cheap;
    for finding in
        findings.iter_mut().map(|merged| &mut merged.dearest).filter(|finding| is_within_stage(finding))
    {
        if let Some(stage) = finding.stage() {
            by_stage.entry(stage).or_default().push(&mut finding.cost);
        }
    }
    for (key, costs) in by_stage.into_iter().filter(|(_, costs)| costs.len() > 1) {
        if let Some(stage) = app.stage(key) {
            fit(costs, Cost::of_delay(stage, stage.wall()));
        }
    }
    fit(
        findings.iter_mut().map(|merged| &mut merged.dearest.cost).collect(),
        Cost::new(app.duration(), app.core_time()),
    );
}
