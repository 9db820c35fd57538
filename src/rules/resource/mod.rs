//! Rules about the application's resources and settings as a whole.

pub mod executor_wait;
pub mod idle_executors;
pub mod oversized_memory;
pub mod risky_config;
pub mod unexplained_time;

use crate::model::Application;
use crate::units::Count;

fn lacks_executors(app: &Application) -> Option<String> {
    let is_unknown = !app.cluster.are_cores_known() && app.totals.tasks > Count::ZERO;
    is_unknown.then(|| "the log does not tell which executors were held".to_owned())
}
