//! Makes one finding of a fault that occurs at many places.

use std::collections::BTreeMap;

use super::case::{CHEAP_LISTED, Case, Floor};
use crate::rules::Severity;

/// A slow host, or a heap that is short, shows in every stage.
pub fn fold_common_causes(cases: Vec<Case>, floor: Floor) -> Vec<Case> {
    let is_common = |case: &Case| {
        case.entry.costliest.fault.explain().has_one_cause_everywhere()
            && case.entry.has_one_host
            && !floor.is_minor(&case.entry)
    };
    let key_of = |case: &Case| {
        let fault = &case.entry.costliest.fault;
        (&fault.rule().id, fault.explain().host().cloned())
    };
    let mut folded = Vec::new();
    for alike in grouped(cases, key_of) {
        if alike.iter().filter(|case| is_common(case)).count() > CHEAP_LISTED {
            folded.extend(fold(alike));
        } else {
            folded.extend(alike);
        }
    }
    folded
}

pub fn by_kind(cases: Vec<Case>) -> impl Iterator<Item = Vec<Case>> {
    grouped(cases, |case| {
        let fault = &case.entry.costliest.fault;
        (&fault.rule().id, fault.explain().kind().to_owned())
    })
}

fn grouped<K: Ord>(cases: Vec<Case>, key_of: impl Fn(&Case) -> K) -> impl Iterator<Item = Vec<Case>> {
    let mut groups: BTreeMap<K, Vec<Case>> = BTreeMap::new();
    for case in cases {
        groups.entry(key_of(&case)).or_default().push(case);
    }
    groups.into_values()
}

pub fn fold(alike: Vec<Case>) -> Option<Case> {
    alike.into_iter().reduce(|mut all, case| {
        all.entry.add(case.entry);
        all.symptoms.extend(case.symptoms);
        Case { is_folded: true, ..all }
    })
}

/// Some rules fire whatever the cost. A long job would list dozens of these, and bury the rest.
pub fn fold_cheap(cases: Vec<Case>, floor: Floor) -> Vec<Case> {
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
