//! Each question that people ask of the state, answered once for the pages, the API and the commands.

mod filter;
mod fleet;
mod job;
mod status;
mod waste;

pub use filter::Filter;
pub use fleet::Fleet;
pub use job::{Job, RunWithFindings, find_jobs, find_run, runs_with_findings};
pub use status::{SourceName, Status};
pub use waste::{JobWaste, waste};
