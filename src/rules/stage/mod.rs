//! Rules that read a stage's task metrics.

pub mod data_skew;
pub mod gc_pressure;
pub mod large_result;
mod outlier;
pub mod partition_count;
pub mod shuffle_size;
pub mod shuffle_wait;
pub mod spill;
pub mod straggler;

pub use outlier::worst_skew_ratio;

use crate::application::{Application, Operator, Stage};

/// Whether adaptive execution merged the partitions that the stage reads.
pub fn is_coalesced(app: &Application, stage: &Stage) -> bool {
    app.nodes_of(stage)
        .any(|node| node.operator == Operator::AdaptiveRead && node.detail.contains("coalesced"))
}

/// For rules that need tasks.
pub fn lacks_tasks(app: &Application) -> Option<&'static str> {
    let has_none = app.totals.attempts().0 == 0
        && app.stages.iter().any(|stage| stage.has_succeeded && stage.partitions().0 > 0);
    has_none.then_some("the log has stages but no task events; see spark.eventLog.excludedPatterns")
}
