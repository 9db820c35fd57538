//! Sums the occurrences of each fault, in bounded memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Cost, Exhibit, Ledger, Part};
use crate::rules::{FindingPlace, Observation, Round, Severity};
use crate::text::Fingerprint;
use crate::units::{Count, Millis};

/// Beyond twice this many distinct faults, the cheaper half are only counted.
const ENTRIES_KEPT: usize = 500;
const PLACES_KEPT: usize = 10;
const EXHIBITS_KEPT: usize = 24;

/// The occurrences of one fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub key: Fingerprint,
    pub costliest: Observation,
    pub count: Count,
    pub severity: Severity,
    pub has_one_host: bool,
    /// What it was given of the account.
    pub claimed: Ledger,
    /// What it would save if nothing else were fixed: in all, and at its costliest occurrence.
    pub alone: Cost,
    pub alone_once: Cost,
    /// The costliest first.
    pub places: Vec<FindingPlace>,
    /// The keys of the faults that would explain it.
    pub causes: Vec<Fingerprint>,
}

impl Entry {
    pub fn new(observation: Observation) -> Self {
        Self {
            key: observation.key(),
            count: observation.count,
            severity: observation.severity,
            has_one_host: true,
            claimed: Ledger::default(),
            alone: Cost::default(),
            alone_once: Cost::default(),
            places: vec![FindingPlace::new(&observation.place, Cost::default())],
            causes: Vec::new(),
            costliest: observation,
        }
    }

    pub fn grant(&mut self, part: Part, cost: Cost, alone: Cost) {
        self.claimed[part] += cost;
        self.alone += alone;
        self.alone_once = self.alone;
        self.places[0].cost = self.claimed.total().rounded();
    }

    pub fn scale(&mut self, factor: f64) {
        self.claimed = self.claimed.times(factor);
        self.alone = self.alone.times(factor);
        self.alone_once = self.alone_once.times(factor);
        self.places.iter_mut().for_each(|place| place.cost = place.cost.times(factor).rounded());
    }

    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.severity = self.severity.max(other.severity);
        self.has_one_host &= other.has_one_host
            && self.costliest.fault.explain().host() == other.costliest.fault.explain().host();
        self.claimed.add(&other.claimed);
        self.alone += other.alone;
        self.places.extend(other.places);
        self.places.sort_by(|a, b| a.cost.costliest_first(b.cost));
        self.places.truncate(PLACES_KEPT);
        let is_worse = other.costliest.severity.cmp(&self.costliest.severity);
        if is_worse.then(self.alone_once.costliest_first(other.alone_once)).is_gt() {
            (self.costliest, self.alone_once) = (other.costliest, other.alone_once);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Occurrences with other causes stay apart, since a cause may turn out not to be reported.
    pub entries: BTreeMap<Fingerprint, Entry>,
    /// For the costliest occurrences: the key of the fault, its cost, and what illustrates it.
    pub exhibits: Vec<(Fingerprint, Cost, Exhibit)>,
    pub left_out: Count,
    pub left_out_time: Millis,
}

impl Tally {
    pub fn add(&mut self, mut entry: Entry, exhibit: impl FnOnce(&Entry) -> Exhibit) {
        entry.costliest.claims = Vec::new();
        self.keep_exhibit(&entry, exhibit);
        let slot =
            entry.causes.iter().copied().fold(entry.key.and(entry.costliest.instance), Fingerprint::and);
        match self.entries.get_mut(&slot) {
            Some(known) => known.add(entry),
            None => drop(self.entries.insert(slot, entry)),
        }
        if self.entries.len() > 2 * ENTRIES_KEPT {
            self.drop_cheapest();
        }
    }

    fn keep_exhibit(&mut self, entry: &Entry, exhibit: impl FnOnce(&Entry) -> Exhibit) {
        let rank = self.exhibits.partition_point(|(_, cost, _)| cost.costliest_first(entry.alone).is_le());
        let known = self.exhibits.iter().position(|(key, ..)| *key == entry.key);
        let is_worth_keeping =
            entry.costliest.round != Round::Provisional || entry.alone.wall() >= Millis::seconds(1);
        if is_worth_keeping && rank < EXHIBITS_KEPT && known.is_none_or(|known| rank <= known) {
            self.exhibits.retain(|(key, ..)| *key != entry.key);
            self.exhibits.insert(rank, (entry.key, entry.alone, exhibit(entry)));
            self.exhibits.truncate(EXHIBITS_KEPT);
        }
    }

    fn drop_cheapest(&mut self) {
        let mut entries: Vec<_> = std::mem::take(&mut self.entries).into_iter().collect();
        entries.sort_by(|(_, a), (_, b)| a.alone.costliest_first(b.alone));
        for (_, entry) in
            entries.drain(ENTRIES_KEPT..).filter(|(_, entry)| entry.costliest.round != Round::Provisional)
        {
            self.left_out += entry.count;
            self.left_out_time += entry.claimed.total().wall();
        }
        self.entries.extend(entries);
    }
}
