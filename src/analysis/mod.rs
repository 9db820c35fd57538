//! From a log to its report: reads the parts, names the job and runs the rules.

mod bookmark;
mod comparison;
mod job_name;
mod policy;
mod reading;
mod report;
mod reporting;

pub use comparison::{Comparison, gained};
pub use job_name::JobName;
pub use policy::{JobOverride, Naming, Pattern, Policy, RuleSwitches};
pub use reading::{AnalysisError, Observer, Reader, Reading, Readings};
pub use report::{Profile, Report, Run, StreamReport, Summary, TimeAccount};
