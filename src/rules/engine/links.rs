//! Which fault explains which. One cause is one finding, and its symptoms stay attached to it.

use super::tally::Entry;
use crate::rules::Fault::{self, *};

/// Where a symptom has to be for the cause to explain it.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// In a stage of which the cause claims a part.
    Stage,
    Work,
    Run,
}

/// The table. `is_costlier` tells whether the cause costs at least as much as the symptom.
fn link(cause: &Fault, symptom: &Fault, is_costlier: bool) -> Option<Reach> {
    let of_volume = matches!(symptom, Spill(_) | GcPressure(_) | ShuffleSize(_) | ShuffleWait(_));
    let is_narrow = matches!(symptom, PartitionCount(count) if count.is_too_few());
    let in_stage = |applies: bool| applies.then_some(Reach::Stage);
    let in_work = |applies: bool| applies.then_some(Reach::Work);
    let in_run = |applies: bool| applies.then_some(Reach::Run);
    match (cause, symptom) {
        (DataSkew(skew), Spill(_)) => in_stage(skew.explains_spill),
        (DataSkew(skew), GcPressure(_)) => in_stage(skew.explains_gc),
        (DataSkew(skew), ShuffleWait(_)) => in_stage(skew.explains_fetch_wait),
        (DataSkew(_), _) => in_stage(is_narrow || matches!(symptom, MissedBroadcast(_))),
        (Straggler(slow), GcPressure(_)) => in_stage(slow.is_in_gc()),
        (Straggler(slow), ShuffleWait(_)) => in_stage(slow.is_in_fetches()),
        (Straggler(_), PartitionCount(count)) => in_stage(count.is_uneven()),
        (Straggler(_), PythonUdf(_)) => in_stage(is_costlier),
        (Spill(spill), GcPressure(_)) => in_stage(spill.explains_gc),
        (Spill(spill), _) => in_stage(spill.is_to_disk() && is_narrow && is_costlier),
        (PartitionCount(count), Spill(spill)) => {
            in_stage(count.is_too_few() && (is_costlier || !spill.is_to_disk()))
        }
        (ShuffleSize(_), ShuffleWait(_)) => in_stage(true),
        (PartitionCount(count), GcPressure(_) | Straggler(_) | ShuffleWait(_)) => {
            in_stage(!count.is_too_few())
        }
        (SinglePartition(_), Spill(_) | GcPressure(_) | PartitionCount(_) | ScanParallelism(_)) => {
            in_stage(true)
        }
        (SchemaInference(_), ScanParallelism(_) | GcPressure(_) | Straggler(_) | DataSkew(_)) => {
            in_stage(true)
        }
        (GroupByKey(_), _) => in_stage(of_volume || is_narrow || matches!(symptom, DataSkew(_))),

        // Uneven input files are skewed whatever is joined to them.
        (JoinExplosion(_), DataSkew(skew)) => in_stage(skew.is_of_a_shuffle()),
        (JoinExplosion(_), _) => {
            in_stage(of_volume || is_narrow || matches!(symptom, Straggler(_) | MissedBroadcast(_)))
        }
        (NestedLoopJoin(_), _) => {
            in_stage(of_volume || is_narrow || matches!(symptom, Straggler(_) | ScanParallelism(_)))
        }
        (RowExpansion(_), _) => {
            in_stage(of_volume || is_narrow || matches!(symptom, Straggler(_) | MissedBroadcast(_)))
        }
        (MissedBroadcast(_), Spill(_) | ShuffleSize(_) | ShuffleWait(_)) => in_stage(true),
        (LargeBroadcast(_), LargeResult(_) | GcPressure(_)) => in_stage(true),
        (UnprunedScan(_), SmallFiles(_) | DataSkew(_) | Straggler(_) | GcPressure(_)) => in_stage(true),
        (TableRewrite(_), _) => {
            in_work(of_volume || is_narrow || matches!(symptom, MissedBroadcast(_) | Recomputation(_)))
        }
        (SmallFiles(_), PartitionCount(_) | Straggler(_) | GcPressure(_)) => in_stage(true),
        (SmallFiles(files), SlowCommit(_)) => in_work(files.are_written() && is_costlier),
        (SmallFiles(files), SlowListing(_)) => in_run(!files.are_written()),
        (SlowCommit(_), SmallFiles(files)) => in_work(files.are_written() && is_costlier),
        (SlowListing(_), GcPressure(_) | Straggler(_) | DataSkew(_)) => in_stage(true),
        (LargeResult(_), GcPressure(_)) => in_stage(true),
        (SlowPlanning(planning), _) => {
            in_work(planning.is_of_a_huge_plan() && (is_narrow || matches!(symptom, Straggler(_))))
        }

        (WastedCache(_), Spill(_) | GcPressure(_) | Straggler(_)) => in_stage(true),
        (ActionLoop(_), Recomputation(repeated)) => in_work(repeated.is_only_a_read()),
        (ActionLoop(_), _) => {
            in_work(is_narrow || matches!(symptom, SlowCommit(_) | SlowPlanning(_) | SmallFiles(_)))
        }
        (Recomputation(repeated), ActionLoop(_)) => in_work(!repeated.is_only_a_read()),

        (ExecutorLost(_), FailedTasks(tasks)) => in_run(tasks.are_of_lost_executors()),
        (ExecutorLost(_), JobFailed(job)) => in_run(job.is_of_a_lost_executor()),
        (ExecutorLost(lost), GcPressure(gc)) => in_run(lost.is_of_heap() && gc.has_lost_executors),
        (ExecutorLost(lost), Spill(spill)) => in_run(lost.is_of_heap() && spill.has_lost_executors),
        (JobFailed(job), FailedTasks(tasks)) => in_run(tasks.led_to(cause.explain().failure(), job.stage())),
        (StreamFailed(_), FailedTasks(tasks)) => in_run(tasks.ended_a_batch()),
        _ => None,
    }
}

fn reach(cause: &Entry, symptom: &Entry) -> Option<Reach> {
    let is_costlier = cause.alone.costliest_first(symptom.alone).is_le();
    link(&cause.costliest.fault, &symptom.costliest.fault, is_costlier)
}

/// Notes the possible causes of each of the faults in one piece of work.
pub fn within_work(entries: &mut [Entry]) {
    note_causes(entries, |cause, symptom| match reach(cause, symptom) {
        Some(Reach::Stage) => {
            let stage = symptom.costliest.place.stage;
            let mut stages =
                cause.costliest.claims.iter().map(|claim| claim.stage).chain([cause.costliest.place.stage]);
            stage.is_some() && stages.any(|claimed| claimed == stage)
        }
        reach => reach == Some(Reach::Work),
    });
}

pub fn within_run(entries: &mut [Entry]) {
    note_causes(entries, |cause, symptom| reach(cause, symptom) == Some(Reach::Run));
}

fn note_causes(entries: &mut [Entry], explains: impl Fn(&Entry, &Entry) -> bool) {
    for index in 0..entries.len() {
        let causes: Vec<_> =
            entries.iter().filter(|cause| explains(cause, &entries[index])).map(|cause| cause.key).collect();
        let known = &mut entries[index].causes;
        known.extend(causes);
        known.sort_unstable();
        known.dedup();
    }
}
