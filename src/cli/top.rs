//! `ignis top`

use std::time::Duration;

use super::output::Format;
use super::sources::SourceArgs;
use super::{Config, Exit};
use crate::queries::{self, JobWaste};
use crate::render::document::{Block, Cell, Table};
use crate::units::{Millis, Timestamp, core_time, percent};

#[derive(clap::Args)]
pub struct Args {
    /// Count the runs that ended within this time
    #[arg(long, default_value = "7d", value_name = "TIME", value_parser = humantime::parse_duration)]
    since: Duration,
    /// How many jobs to list
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
    /// How to print the list
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: &Args, config: &Config) -> anyhow::Result<Exit> {
    let mut jobs = queries::waste(&args.sources.open_state(config)?, Timestamp::now() - args.since.into())?;
    jobs.retain(|job| args.sources.is_asked_for(&job.key.cluster));
    jobs.truncate(args.limit);
    let has_several_clusters = jobs.iter().any(|job| job.key.cluster != jobs[0].key.cluster);
    let row = |job: &JobWaste| {
        let name = job.key.label(has_several_clusters);
        let share = percent(job.avoidable_core_hours / job.core_hours.max(f64::MIN_POSITIVE));
        let cause = job.main_cause.as_deref().unwrap_or("-");
        vec![
            Cell::new(name),
            Cell::new(core_time(job.avoidable_core_hours * 3600.0)),
            Cell::new(share),
            Cell::new(job.runs),
            Cell::new(job.failed_runs),
            Cell::new(cause),
        ]
    };
    args.output.print(&jobs, || match jobs.as_slice() {
        [] => vec![Block::Paragraph(format!(
            "No run ended in the last {}. Try a longer --since.",
            Millis::from(args.since).as_period()
        ))],
        _ => vec![Block::Table(Table {
            header: vec!["Job", "Avoidable", "Share", "Runs", "Failed", "Main cause"],
            wide_column: 0,
            rows: jobs.iter().map(row).collect(),
        })],
    })?;
    Ok(Exit::Done)
}
