//! Rules about time in which the driver works and the executors wait.

pub mod large_result;
pub mod slow_commit;
pub mod slow_listing;
pub mod slow_planning;
