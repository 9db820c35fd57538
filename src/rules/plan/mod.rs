//! Rules that read SQL plans.

pub mod join_explosion;
pub mod large_broadcast;
pub mod missed_broadcast;
pub mod nested_loop_join;
pub mod python_udf;
pub mod row_expansion;
pub mod scan_parallelism;
mod sides;
pub mod small_files;
pub mod table_rewrite;
pub mod unpruned_scan;

pub use sides::Lopsided;

use super::lacks_events;
use crate::model::Application;
use crate::text::list;

pub fn lacks_queries(app: &Application) -> Option<String> {
    lacks_events(app.gaps.has_jobs_of_unlogged_queries && app.longest.queries.is_empty(), "no SQL events")
}

/// What is found in the known parts of a plan is reported all the same.
pub fn lacks_plans(app: &Application) -> Option<String> {
    let unknown: Vec<_> = app.gaps.unknown_operators.iter().collect();
    lacks_queries(app).or_else(|| {
        (!unknown.is_empty()).then(|| format!("the plan operators {} are not understood", list(&unknown, 3)))
    })
}
