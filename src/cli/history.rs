//! `ignis history`

use anyhow::ensure;

use super::output::Format;
use super::sources::SourceArgs;
use super::{Config, Exit};
use crate::analysis::JobName;
use crate::history::RunRow;
use crate::render::document::{Block, Cell, Table};
use crate::rules::Finding;
use crate::units::{Millis, core_time};

#[derive(clap::Args)]
pub struct Args {
    /// The job, or the name of one of its applications
    job: String,
    /// How many runs to list, the latest first
    #[arg(long, default_value_t = 30, value_name = "N")]
    limit: usize,
    /// How to print the list
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(serde::Serialize)]
struct Run {
    #[serde(flatten)]
    row: RunRow,
    findings: Vec<Finding>,
}

pub fn run(args: &Args, config: &Config) -> anyhow::Result<Exit> {
    let history = args.sources.open_state(config)?;
    let mut jobs = history.jobs_named(&JobName(args.job.clone()))?;
    if jobs.is_empty() {
        jobs = history.jobs_named(&JobName(JobName::without_run_marks(&args.job)))?;
    }
    jobs.retain(|job| args.sources.is_asked_for(&job.key.cluster));
    ensure!(!jobs.is_empty(), "there is no job '{}'; `ignis top` lists the jobs", args.job);
    let (mut runs, mut blocks) = (Vec::new(), Vec::new());
    for job in jobs {
        let first = runs.len();
        for row in history.runs_of_job(&job.key, 0, args.limit)? {
            runs.push(Run {
                findings: history.report(row.id)?.map(|report| report.findings).unwrap_or_default(),
                row,
            });
        }
        let header = vec!["Ended", "Application", "Outcome", "Duration", "Core time", "Findings"];
        blocks.push(Block::Title(job.key.label(true)));
        blocks.push(Block::Table(Table {
            header,
            wide_column: 5,
            rows: runs[first..].iter().map(cells).collect(),
        }));
        let regression = runs
            .get(first)
            .and_then(|latest| latest.findings.iter().find(|finding| finding.rule.needs_history()));
        blocks.extend(
            regression.map(|finding| Block::Paragraph(format!("The latest run: {}.", finding.message))),
        );
    }
    args.output.print(&runs, || blocks)?;
    Ok(Exit::Done)
}

fn cells(Run { row, findings }: &Run) -> Vec<Cell> {
    let rules: Vec<_> = findings.iter().map(|finding| finding.rule.as_str()).collect();
    let duration = Millis::from_seconds(row.duration_seconds);
    vec![
        Cell::new(row.ended),
        Cell::new(&row.app_id),
        Cell::new(&row.outcome),
        Cell::new(duration),
        Cell::new(core_time(row.core_seconds)),
        Cell::new(rules.join(", ")),
    ]
}
