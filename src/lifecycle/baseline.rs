//! Judges runs against the runs of their job that came before them.

use super::RunId;
use crate::rules::RuleSettings;
use crate::rules::history::regression::{self, BASELINE_RUNS, Deviation, Vitals};
use crate::text::Fingerprint;
use crate::units::Timestamp;

/// A run that succeeded, was read whole and is a batch job's.
pub struct ComparableRun {
    pub id: RunId,
    pub ended: Timestamp,
    pub vitals: Vitals,
    /// Of the baseline that its regression was worked out against, if it has one.
    pub basis: Option<Fingerprint>,
    pub is_judged: bool,
}

/// A run whose `regression` finding has to be given, taken or worked out anew.
pub struct Revision<'a> {
    pub run: &'a ComparableRun,
    pub basis: Option<Fingerprint>,
    /// With the run to compare it with.
    pub deviation: Option<(Deviation, RunId)>,
}

/// For the runs that ended at `since` or later. `runs` come newest first. A run that arrives late
/// changes the baseline of those after it, so the order of arrival does not matter.
pub fn revisions<'a>(runs: &'a [ComparableRun], since: Timestamp, rules: &RuleSettings) -> Vec<Revision<'a>> {
    let vitals: Vec<_> = runs.iter().map(|run| run.vitals).collect();
    let revise = |(index, run): (usize, &'a ComparableRun)| {
        let earlier = index + 1..runs.len().min(index + 1 + BASELINE_RUNS);
        let deviation = regression::deviation(run.vitals, &vitals[earlier.clone()], &rules.thresholds)
            .filter(|_| rules.is_on(&regression::RULE.id));
        let earlier = &runs[earlier];
        let ids = earlier.iter().map(|run| Fingerprint(run.id.0.cast_unsigned()));
        let basis = deviation.is_some().then(|| ids.fold(Fingerprint::default(), Fingerprint::and));
        let typical = deviation.as_ref().map(|deviation| earlier[deviation.typical].id);
        (basis != run.basis).then(|| Revision { run, basis, deviation: deviation.zip(typical) })
    };
    runs.iter().enumerate().take_while(|(_, run)| run.ended >= since).filter_map(revise).collect()
}
