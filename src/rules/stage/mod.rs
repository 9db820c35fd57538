//! Rules that read a stage's task metrics.

pub mod data_skew;
pub mod gc_pressure;
pub mod group_by_key;
mod outlier;
pub mod partition_count;
mod partitions;
pub mod schema_inference;
pub mod shuffle_size;
pub mod shuffle_wait;
pub mod single_partition;
pub mod spill;
pub mod straggler;

pub use outlier::SkewPeaks;

use super::lacks_events;
use crate::model::Application;
use crate::units::Count;

pub fn lacks_tasks(app: &Application) -> Option<String> {
    lacks_events(
        app.totals.attempts() == Count::ZERO && app.gaps.task_events > Count::ZERO,
        "stages but no task events",
    )
}
