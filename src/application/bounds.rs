//! Keeps the summary of a very long run as small as that of a short one.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Application, Stage};
use crate::text::Fingerprint;
use crate::units::{Bytes, Count};

/// Shrinking starts at twice these numbers, so that it is rare.
const STAGES_KEPT: usize = 500;
const PLAN_NODES_KEPT: usize = 25_000;
/// The newest stages may still get events.
const NEWEST_KEPT: usize = 100;

impl Application {
    pub(super) fn keep_within_bounds(&mut self) {
        if self.stages.len().max(self.queries.len()) < 2 * STAGES_KEPT
            && self.plan_nodes_added < PLAN_NODES_KEPT
        {
            return;
        }
        let newest = self.stages.split_off(self.stages.len().saturating_sub(NEWEST_KEPT));
        let is_open = |stage: &Stage| {
            stage.is_running
                || stage
                    .query
                    .and_then(|id| self.queries.get(&id))
                    .is_some_and(|query| query.running.is_some())
        };
        let mut kept: Vec<Stage> = Vec::with_capacity(2 * STAGES_KEPT);
        let mut look_alikes = FxHashMap::default();
        for stage in self.stages.drain(..) {
            match look_alikes.entry(likeness(&stage)) {
                Entry::Occupied(first) if !is_open(&stage) => {
                    let first: &mut Stage = &mut kept[*first.get()];
                    first.repeats += stage.repeats;
                }
                entry => {
                    entry.or_insert(kept.len());
                    kept.push(stage);
                }
            }
        }
        kept.sort_by_key(|stage| Reverse((is_open(stage), stage.has_failed, weight(stage))));
        let dropped = kept.drain(kept.len().min(STAGES_KEPT - NEWEST_KEPT)..);
        self.dropped_task_time += dropped.map(|stage| weight(&stage)).sum();
        self.keep_plans_of(newest.iter().rev().chain(&kept));
        kept.sort_by_key(|stage| stage.key);
        kept.extend(newest);
        self.stages = kept;
    }

    /// Keeps the queries of the first of `stages`, as far as there is room, and the newest running ones.
    fn keep_plans_of<'a>(&mut self, stages: impl Iterator<Item = &'a Stage>) {
        let running = self.queries.values().rev().filter(|query| query.running.is_some());
        let mut wanted: FxHashSet<_> = running.take(STAGES_KEPT / 2).map(|query| query.id).collect();
        let mut nodes = 0;
        for query in stages.filter_map(|stage| self.query_of(stage)) {
            if nodes < PLAN_NODES_KEPT && wanted.insert(query.id) {
                nodes += query.plan.nodes.len();
            }
        }
        self.queries.retain(|id, _| wanted.contains(id));
        self.plan_nodes_added = 0;
    }
}

fn weight(stage: &Stage) -> crate::units::Millis {
    stage.totals.task_time.times(stage.repeats.as_f64())
}

/// Stages with the same likeness would get the same findings, at about the same cost.
fn likeness(stage: &Stage) -> (Fingerprint, [u32; 5], [bool; 3]) {
    let totals = &stage.totals;
    let sizes = [
        stage.wall().0,
        stage.tasks.longest().0,
        totals.task_time.0,
        totals.shuffle_write_bytes.0 >> 20,
        stage.partitions().0,
    ];
    let troubles =
        [totals.disk_spill_bytes > Bytes::ZERO, totals.failed_tasks > Count::ZERO, totals.gc_ratio() >= 0.1];
    (stage.place.with(&stage.name), sizes.map(|size| size.max(1).ilog2()), troubles)
}
