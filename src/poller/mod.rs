//! One pass: discover, analyze, record, deliver. `poll` runs it once, and `serve` on an interval.

mod crew;
mod pass;
mod plan;
mod visit;
mod work;

use std::time::Duration;

use serde::Deserialize;

pub use pass::{Poller, Redo};
pub use visit::{PassSummary, SourceSummary};

use crate::source::Source;
use crate::units::{Bytes, Millis};

/// The `[poll]` table of `ignis.toml`, and the flags of the same names.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Passes")]
pub struct PollSettings {
    /// Leave out logs that ended or last changed longer ago, such as 7d [default: read all]
    #[arg(long, env = "IGNIS_SINCE", value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub since: Option<Duration>,
    /// Start no more logs after this long; the rest wait for the next pass [default: 5m; serve: 1m]
    #[arg(long, env = "IGNIS_BUDGET", value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub budget: Option<Duration>,
    /// Record a log without an end event once it has not changed for this long [default: 1h]
    #[arg(long, env = "IGNIS_QUIET_AFTER", value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub quiet_after: Option<Duration>,
    /// Logs read at once from each source [default: 2 from a History Server, else 4]
    #[arg(long, env = "IGNIS_CONCURRENCY", value_name = "N")]
    pub concurrency: Option<std::num::NonZeroUsize>,
    /// MiB of running applications' logs to download from a History Server in a pass [default: 256]
    #[arg(long, env = "IGNIS_RUNNING_BUDGET_MB", value_name = "N")]
    pub running_budget_mb: Option<u64>,
    /// Remove runs from the state this long after they were recorded [default: 60d]
    #[arg(long, env = "IGNIS_RETENTION", value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub retention: Option<Duration>,
}

impl PollSettings {
    pub fn or(self, other: Self) -> Self {
        Self {
            since: self.since.or(other.since),
            budget: self.budget.or(other.budget),
            quiet_after: self.quiet_after.or(other.quiet_after),
            concurrency: self.concurrency.or(other.concurrency),
            running_budget_mb: self.running_budget_mb.or(other.running_budget_mb),
            retention: self.retention.or(other.retention),
        }
    }

    fn budget(&self) -> Duration {
        self.budget.unwrap_or(Duration::from_mins(5))
    }

    fn quiet_after(&self) -> Millis {
        self.quiet_after.unwrap_or(Duration::from_hours(1)).into()
    }

    fn concurrency(&self, source: &Source) -> usize {
        self.concurrency.map_or(if source.is_server() { 2 } else { 4 }, Into::into)
    }

    fn running_budget(&self) -> Bytes {
        Bytes::mib(self.running_budget_mb.unwrap_or(256))
    }

    fn retention(&self) -> Millis {
        self.retention.unwrap_or(Duration::from_hours(60 * 24)).into()
    }
}
