//! Rules about what broke.

pub mod executor_lost;
pub mod failed_tasks;
pub mod job_failed;
pub mod remedy;
