//! What each job has wasted.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::lifecycle::JobKey;
use crate::store::Store;
use crate::units::{Count, Millis, Timestamp};

#[derive(Clone, Debug, Default, Serialize)]
pub struct JobWaste {
    #[serde(flatten)]
    pub key: JobKey,
    pub runs: Count,
    pub failed_runs: Count,
    pub core_hours: f64,
    pub avoidable_core_hours: f64,
    /// The rule that was the costliest in the runs that wasted most.
    pub main_cause: Option<String>,
}

/// The jobs with a run that ended since `since`, those that wasted most first.
pub fn waste(store: &Store, since: Timestamp) -> anyhow::Result<Vec<JobWaste>> {
    let hours = |time: Millis| time / Millis::hours(1);
    // Summed here, since SQLite would sort every row in order to group them.
    let mut jobs: FxHashMap<JobKey, (JobWaste, BTreeMap<String, Millis>)> = FxHashMap::default();
    store.scan_waste(since, |run| {
        let (waste, by_rule) = jobs.entry(run.key).or_default();
        waste.runs += Count::ONE;
        waste.failed_runs += Count(run.has_failed.into());
        waste.core_hours += hours(run.core_time);
        waste.avoidable_core_hours += hours(run.avoidable);
        if let Some(rule) = run.main_rule {
            *by_rule.entry(rule).or_default() += run.avoidable;
        }
    })?;
    let named = jobs.into_iter().map(|(key, (waste, by_rule))| JobWaste {
        key,
        main_cause: by_rule.into_iter().max_by_key(|(_, time)| *time).map(|(rule, _)| rule),
        ..waste
    });
    let mut jobs: Vec<_> = named.collect();
    jobs.sort_by(|a, b| {
        b.avoidable_core_hours.total_cmp(&a.avoidable_core_hours).then_with(|| a.key.cmp(&b.key))
    });
    Ok(jobs)
}
