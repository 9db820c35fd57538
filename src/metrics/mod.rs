//! Prometheus metrics, built afresh from the state so that they survive restarts.

mod families;
mod fleet;
mod jobs;
mod push;

use std::time::Duration;

use serde::Deserialize;

pub use push::push;

use crate::analysis::Pattern;
use crate::history::History;
use crate::source::Feed;
use crate::units::Timestamp;
use families::Families;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The `[metrics]` table of `ignis.toml`.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Metrics")]
pub struct MetricSettings {
    /// Export at most this many jobs, those that ran last [default: 5000]
    #[arg(long, env = "IGNIS_MAX_JOBS", value_name = "N")]
    pub max_jobs: Option<usize>,
    /// Drop a job's series this long after its last run was recorded [default: 14d]
    #[arg(long, env = "IGNIS_EXPIRE_AFTER", value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub expire_after: Option<Duration>,
    #[arg(skip)]
    pub custom_events: Vec<CustomExport>,
    /// Patterns for `observation.column`.
    #[arg(skip)]
    pub observed: Vec<Pattern>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomExport {
    class: Pattern,
    fields: Vec<Pattern>,
}

impl MetricSettings {
    pub fn or(self, file: Self) -> Self {
        Self {
            max_jobs: self.max_jobs.or(file.max_jobs),
            expire_after: self.expire_after.or(file.expire_after),
            ..file
        }
    }
}

/// The text of `/metrics`.
pub fn render(
    history: &History,
    feeds: &[Feed],
    channels: &[&str],
    pages_url: Option<&str>,
    settings: &MetricSettings,
) -> anyhow::Result<String> {
    let mut families = Families::default();
    let since = Timestamp::now() - settings.expire_after.unwrap_or(Duration::from_hours(14 * 24)).into();
    let (jobs, dropped) = history.jobs(since, settings.max_jobs.unwrap_or(5000))?;
    let about = [pages_url.unwrap_or("http://localhost:9918"), env!("CARGO_PKG_VERSION")];
    families.add(
        ("build_info", "The version of ignis, and the address of its pages."),
        ["url", "version"],
        [(about, 1.0)],
    );
    jobs::add(&mut families, &jobs, dropped, settings);
    fleet::add_counters(&mut families, history, feeds)?;
    fleet::add_sources(&mut families, history, feeds)?;
    fleet::add_channels(&mut families, history, channels)?;
    families.encode()
}
