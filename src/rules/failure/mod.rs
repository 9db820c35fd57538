//! Rules about what broke.

pub mod executor_lost;
pub mod failed_tasks;
pub mod job_failed;

use super::Setting;
use super::advice::{InForce, MAX_RESULT_SIZE};
use crate::application::{Cause, Failure};
use crate::units::Bytes;

/// What to do about a failure.
pub fn remedy(failure: &Failure, in_force: InForce) -> (String, Option<Setting>) {
    let place = failure
        .site
        .as_ref()
        .map_or("the code that raised it".to_owned(), |site| format!("the code at {site}"));
    let words = match failure.cause {
        Cause::OutOfMemory => {
            let words = "Give each task less data (more partitions, no collect or huge groups), or more memory.";
            return (words.to_owned(), in_force.more_heap().filter(|_| failure.class != "MemoryError"));
        }
        Cause::ResultTooLarge => {
            let limit = in_force.size(MAX_RESULT_SIZE, Bytes::gib(1));
            let words = "Write the result to storage, or aggregate it before collecting. Raise the limit only if the driver has the memory.";
            return (words.to_owned(), in_force.set(MAX_RESULT_SIZE, limit.times(2.0).as_setting()));
        }
        Cause::BroadcastFailed => "Remove the broadcast hint from this join or lower spark.sql.autoBroadcastJoinThreshold, so that it is shuffled.".to_owned(),
        Cause::ExecutorLost => "Find out why the executor went, in its own log and in the cluster manager's.".to_owned(),
        Cause::FetchFailed => "The executor that held the shuffle data died or hung. Read its log: the usual causes are memory and a full disk.".to_owned(),
        Cause::MissingFile => "Check that the input exists when the job starts, and that nothing overwrites it while the job reads.".to_owned(),
        Cause::PermissionDenied => "Give the job's user or role access to the path, and check that its credentials outlast the run.".to_owned(),
        Cause::DiskFull => "Give the executors more local disk (spark.local.dir), or shuffle and spill less.".to_owned(),
        Cause::Connection => format!("Check the service that {place} calls. Retry the call there, and limit how many tasks make it at once."),
        Cause::Python | Cause::Jvm => format!("Correct {place}, or handle the records that it cannot process."),
    };
    (words, None)
}
