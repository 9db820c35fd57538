use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::forget_cheapest;
use crate::eventlog::event::RddId;
use crate::model::{Cache, Format, Node, Operator, Outcome, Place, Plan, Stage, Work};
use crate::rules::plan::lacks_plans;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Memory, Observation, Round, Rule, RuleId, Severity,
    WorkCheck, Worth, evidence,
};
use crate::text::{Fingerprint, Masked};
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("wasted-cache"),
    title: "wasted cache",
    severities: &[Severity::Warning],
    fires_when: |_| "a cache is read only once, holds twice the columns that are read, or does not fit".to_owned(),
    explanation: "\
Caching is not free: Spark reads every column, converts it and keeps it on the heap. That is wasted if only one \
action uses the cache, or if most of its columns are never read. A cache that does not fit in memory, and may not use \
the disk, is computed again in part by every action.

Caches that MLlib and Delta make for themselves are left alone, and so are those of a run that failed or has not ended.

The cost of a cache over a Parquet or ORC scan is most of the stage that built it. Over other work it is the share \
that 150 ns for each value would take, up to half. Unread columns count by their share, and misses by the time that \
they added.",
    example: Example {
        before: "events = spark.read.parquet(path).cache()",
        after: "events = spark.read.parquet(path).select(\"day\", \"country\", \"amount\").cache()",
    },
    checks: &[Check::Repeat(check)],
    lacks: lacks_plans,
};

const SHORTEST: Millis = Millis::seconds(3);
const SECONDS_PER_VALUE: f64 = 150e-9;
/// Of the stage that builds a cache, by what lies beneath it.
const SHARE_OVER_COLUMNAR: f64 = 0.9;
const SHARE_OVER_TEXT: f64 = 0.7;
const MOST_OVER_OTHER_WORK: f64 = 0.5;
const SHARE_OVER_RDD: f64 = 0.15;
const FEWEST_UNREAD: Count = Count(4);
/// Spark cuts longer lists of columns short.
const COLUMNS_LISTED: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WastedCache {
    id: RddId,
    /// Whether this is about building the cache, and not about missing it.
    is_build: bool,
    /// Of the build's claim, the share that goes if nothing is cached at all.
    share_of_caching: f64,
    waste: Waste,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Waste {
    ReadOnce,
    UnreadColumns { held: Count, read: Count },
    DoesNotFit { misses: Count, columns: Option<(Count, Count)> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caches {
    known: BTreeMap<RddId, Usage>,
    /// Until the run has ended well, a later action may still read any cache.
    has_ended: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Usage {
    /// Names the cache in every run of the job.
    name: Fingerprint,
    build_time: Millis,
    /// `take()` and `show()` fill only the partitions that they read.
    is_filled: bool,
    reads: Count,
    misses: Count,
    columns_held: Count,
    /// `None` once a reader's columns are unknown.
    columns_read: Option<BTreeSet<Masked>>,
}

fn check(check: WorkCheck, memory: &mut Memory) -> Vec<Observation> {
    let (work, caches) = (check.work, &mut memory.caches);
    caches.has_ended = check.app.outcome() == Outcome::Succeeded && !check.app.is_interactive();
    let mut observations = Vec::new();
    let mut readers = BTreeSet::new();
    for stage in work.stages.iter().filter(|stage| stage.is_whole()) {
        for cache in stage.lineage.caches.iter().filter(|cache| !cache.is_internal) {
            let scans: Vec<&Node> = work
                .nodes_of(stage)
                .filter(|node| matches!(node.operator, Operator::CachedScan { .. }))
                .collect();
            if cache.is_built_here && stage.caller.is_none() && !work.is_micro_batch {
                let (usage, observation) = build(work, stage, cache, &scans);
                caches.known.insert(cache.id, usage);
                observations.push(observation);
            }
            let Some(usage) = caches.known.get_mut(&cache.id) else { continue };
            // The stages that build a cache, sample it and read it can all serve one scan in a plan.
            let reader = (cache.id, scans.first().map(|scan| scan.index).ok_or(stage.key));
            let is_only_building = cache.is_built_here && scans.is_empty() && work.query.is_some();
            if !is_only_building && readers.insert(reader) {
                usage.note_read(&scans);
            }
            // After a lost executor, its part of any cache has to be computed again.
            if usage.is_filled && !cache.is_built_here && check.app.losses.is_empty() {
                observations.extend(miss(work, stage, cache, &scans, usage));
            }
            usage.is_filled |= stage.partitions() >= stage.lineage.partitions;
        }
    }
    forget_cheapest(&mut caches.known, |usage| usage.build_time);
    observations
}

impl Usage {
    fn note_read(&mut self, scans: &[&Node]) {
        self.reads += Count::of(scans.len()).max(Count::ONE);
        let lists = scans.iter().filter_map(|scan| match &scan.operator {
            Operator::CachedScan { columns } if columns.len() < COLUMNS_LISTED => Some(columns),
            _ => None,
        });
        match &mut self.columns_read {
            Some(read) if !scans.is_empty() && lists.clone().count() == scans.len() => {
                read.extend(lists.flatten().cloned())
            }
            unknown => *unknown = None,
        }
    }

    fn columns(&self) -> Option<(Count, Count)> {
        let (held, read) = (self.columns_held, Count::of(self.columns_read.as_ref()?.len()));
        (read / held <= 0.5 && held - read >= FEWEST_UNREAD).then_some((held, read))
    }
}

fn observe(work: &Work, stage: &Stage, name: Fingerprint, fault: WastedCache, share: f64) -> Observation {
    let instance = Fingerprint::of(&format!("{} {}", fault.id, fault.is_build));
    let observation =
        Observation::new(fault, Place::of_stage(work, stage)).identified_by(Identity::Named(name));
    observation.instance(instance).in_round(Round::Provisional).claiming([Claim::of_stage(stage, share)])
}

fn build(work: &Work, stage: &Stage, cache: &Cache, scans: &[&Node]) -> (Usage, Observation) {
    let is_cached_scan = |node: &&Node| matches!(node.operator, Operator::CachedScan { .. });
    // A stage that only fills the cache runs the plan beneath the scan, and not the scan.
    let above_stage = || work.plan()?.above(work.nodes_of(stage).next()?).find(is_cached_scan);
    let cached = work.plan().zip(scans.last().copied().or_else(above_stage));
    let columns_held = cached.and_then(|(plan, scan)| width(plan, scan)).unwrap_or_default();
    let rows = cached.and_then(|(plan, scan)| plan.rows_into(scan)).unwrap_or_default();
    let of_values = Millis::from_seconds(rows.as_f64() * columns_held.as_f64() * SECONDS_PER_VALUE)
        / stage.totals.task_time;
    let of_values = if cached.is_some() { of_values.min(MOST_OVER_OTHER_WORK) } else { SHARE_OVER_RDD };
    // Text has to be parsed with or without a cache, but only for the columns that are read.
    let (share, of_caching) = match cached.and_then(|(plan, scan)| plain_source(plan, scan)) {
        Some(Format::Columnar) => (SHARE_OVER_COLUMNAR, SHARE_OVER_COLUMNAR),
        Some(format) if format.is_text() => (SHARE_OVER_TEXT, of_values),
        _ => (of_values, of_values),
    };
    let place = Place::of_stage(work, stage);
    let origin = cached.and_then(|(plan, scan)| plan.origin(scan)).or(stage.lineage.source.as_ref());
    let name = origin.map_or(place.action_id, |origin| Fingerprint::of_shape(origin));
    let usage = Usage {
        name,
        build_time: stage.totals.task_time,
        columns_held,
        columns_read: Some(BTreeSet::new()),
        ..Usage::default()
    };
    let share_of_caching = if share > 0.0 { of_caching / share } else { 0.0 };
    let fault = WastedCache { id: cache.id, is_build: true, share_of_caching, waste: Waste::ReadOnce };
    (usage, observe(work, stage, name, fault, share))
}

/// How many columns the cache beneath `scan` holds.
fn width(plan: &Plan, scan: &Node) -> Option<Count> {
    let keeps_columns = |node: &&Node| {
        matches!(
            node.operator,
            Operator::Filter { .. }
                | Operator::Sort { .. }
                | Operator::Exchange(_)
                | Operator::AdaptiveRead { .. }
        )
    };
    match &plan.chain(scan).skip(1).find(|node| !keeps_columns(node))?.operator {
        Operator::Project { columns, .. } => Some(*columns),
        Operator::Scan(source) => Some(source.columns),
        _ => None,
    }
}

/// The format of the files, if the cache holds them with no costly step in between.
fn plain_source(plan: &Plan, scan: &Node) -> Option<Format> {
    let is_light = |node: &&Node| {
        matches!(node.operator, Operator::Filter { .. } | Operator::Project { .. })
            && node.computation.is_none()
    };
    Some(plan.chain(scan).skip(1).find(|node| !is_light(node))?.scan()?.format)
}

fn miss(
    work: &Work,
    stage: &Stage,
    cache: &Cache,
    scans: &[&Node],
    usage: &mut Usage,
) -> Option<Observation> {
    let is_built_by =
        |other: &Stage| other.lineage.caches.iter().any(|other| other.id == cache.id && other.is_built_here);
    // In the query that builds the cache, the rows beneath it include those of the build.
    let by_rows = match (work.plan(), scans) {
        (Some(plan), [scan]) if !work.stages.iter().any(is_built_by) => {
            plan.rows_into(scan).zip(scan.rows()).map_or(0.0, |(missed, all)| (missed / all).min(1.0))
        }
        _ => 0.0,
    };
    let has_misses = stage.has_cache_misses();
    if cache.may_use_disk || (by_rows == 0.0 && !has_misses) {
        return None;
    }
    usage.misses += Count::ONE;
    let of_hits = if has_misses {
        stage.tasks.all.median_duration().times(stage.totals.tasks.as_f64())
    } else {
        stage.totals.task_time
    };
    let added = (stage.totals.task_time - of_hits).max(usage.build_time.times(by_rows));
    let fault = WastedCache { id: cache.id, is_build: false, share_of_caching: 0.0, waste: Waste::ReadOnce };
    Some(observe(work, stage, usage.name, fault, (added / stage.totals.task_time).min(SHARE_OVER_COLUMNAR)))
}

impl Explain for WastedCache {
    fn what(&self) -> String {
        let unread = |held, read| format!("holds {held} columns, of which only {read} are ever read");
        match self.waste {
            Waste::ReadOnce => "the cache was filled and then read only once".to_owned(),
            Waste::UnreadColumns { held, read } => format!("the cache {}", unread(held, read)),
            Waste::DoesNotFit { misses, columns } => {
                let why =
                    columns.map(|(held, read)| format!("; it {}", unread(held, read))).unwrap_or_default();
                format!(
                    "the cache does not fit in memory, so {} computed part of it again{why}",
                    misses.noun("later stage")
                )
            }
        }
    }

    fn fix(&self) -> String {
        let fix = match self.waste {
            Waste::ReadOnce => "Remove the cache() or persist().",
            Waste::UnreadColumns { .. } | Waste::DoesNotFit { columns: Some(_), .. } => {
                "Call select() with the columns that are needed before cache()."
            }
            Waste::DoesNotFit { columns: None, .. } => {
                "Cache fewer columns and rows, or persist with StorageLevel.MEMORY_AND_DISK."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        match self.waste {
            Waste::ReadOnce => evidence!["reads": Count::ONE],
            Waste::UnreadColumns { held, read } => evidence!["columns_held": held, "columns_read": read],
            Waste::DoesNotFit { misses, .. } => evidence!["stages_with_misses": misses],
        }
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }

    fn tells_its_count(&self) -> bool {
        true
    }

    fn conclude(&mut self, memory: &Memory) -> Option<f64> {
        let usage = memory.caches.known.get(&self.id)?;
        let columns = usage.columns().filter(|_| memory.caches.has_ended);
        let unread_share = columns.map(|(held, read)| 1.0 - read / held);
        let standing;
        (self.waste, standing) = if usage.reads <= Count::ONE && memory.caches.has_ended {
            (Waste::ReadOnce, self.share_of_caching.max(unread_share.unwrap_or_default()))
        } else if usage.misses > Count::ZERO {
            (Waste::DoesNotFit { misses: usage.misses, columns }, unread_share.unwrap_or_default())
        } else {
            let (held, read) = columns?;
            (Waste::UnreadColumns { held, read }, unread_share?)
        };
        Some(if self.is_build { standing } else { 1.0 })
    }
}
