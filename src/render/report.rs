//! What a report says, in order.

use super::document::{Block, Cell, Document, Table};
use crate::analysis::{Report, StreamReport};
use crate::application::Outcome;
use crate::rules::Finding;
use crate::text::list;
use crate::units::{Count, Millis, core_time, percent};

pub fn document(report: &Report) -> Document {
    let run = &report.run;
    let mut blocks = vec![
        Block::Title(format!("{} ({})", report.title(), identity(report))),
        Block::Paragraph(overview(report).join("\n")),
    ];
    blocks.extend(shortcomings(report).map(Block::Warning));
    if report.findings.is_empty() {
        blocks.push(Block::Paragraph(verdict_without_findings(report).to_owned()));
    } else {
        blocks.push(findings_table(&report.findings, true));
        blocks.extend(report.findings.iter().zip(1..).map(|(finding, number)| Block::Fix {
            number,
            label: finding.rule.to_string(),
            text: finding.recommendation.clone(),
            lines: finding.details.settings.iter().map(ToString::to_string).collect(),
        }));
    }
    if !run.minor_findings.is_empty() {
        blocks.extend([Block::Heading("Minor findings".into()), findings_table(&run.minor_findings, false)]);
    }
    for stream in &run.streams {
        blocks.extend([
            Block::Heading(format!("Streaming query {}", stream.label())),
            Block::Bullets(stream_facts(stream)),
        ]);
    }
    if !run.custom_events.is_empty() {
        let counts = run.custom_events.iter().map(|(class, events)| format!("{class}: {}", events.count));
        blocks.extend([Block::Heading("Custom events".into()), Block::Bullets(counts.collect())]);
    }
    if run.minor_findings.is_empty() && run.minor_count > Count::ZERO {
        blocks.push(Block::Note(format!(
            "{} cost too little to list (--all).",
            run.minor_count.noun("minor finding")
        )));
    }
    blocks.extend(unchecked(report).into_iter().map(Block::Note));
    blocks
}

/// The id, the attempt and the version of Spark.
pub fn identity(report: &Report) -> String {
    let attempt = report.run.attempt_id.as_ref().map(|attempt| format!("attempt {attempt}"));
    let version = Some(&report.run.spark_version)
        .filter(|version| !version.is_empty())
        .map(|version| format!("Spark {version}"));
    [Some(report.app_id.clone()), attempt, version].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The run in a sentence or two.
pub fn overview(report: &Report) -> Vec<String> {
    let summary = &report.run.summary;
    let outcome = match report.run.outcome {
        Outcome::Succeeded => "Succeeded in",
        Outcome::Failed => "Failed after",
        Outcome::Unfinished => "Unfinished after",
    };
    let money = |core_seconds: f64| {
        summary
            .price_per_core_hour
            .map(|price| format!(" (costing {:.2})", price * core_seconds / 3600.0))
            .unwrap_or_default()
    };
    let mut lines = vec![format!(
        "{outcome} {}: {}{}, cores {} busy, {} in {}.",
        summary.duration(),
        core_time(summary.core_seconds),
        money(summary.core_seconds),
        percent(summary.busy_ratio),
        summary.totals.tasks.noun("task"),
        summary.stages.noun("stage"),
    )];
    let avoidable = summary.avoidable;
    if avoidable.core_seconds > summary.core_seconds / 200.0 {
        let share = percent(avoidable.core_seconds / summary.core_seconds.max(avoidable.core_seconds));
        lines.push(format!(
            "Could save about {avoidable}{}, which is {share} of the run.",
            money(avoidable.core_seconds)
        ));
    }
    lines
}

pub fn shortcomings(report: &Report) -> Option<String> {
    let state = if report.run.damaged { "Damaged log" } else { "Incomplete log" };
    (!report.run.complete).then(|| format!("{state}: {}.", report.run.incomplete_reasons.join("; ")))
}

pub fn verdict_without_findings(report: &Report) -> &'static str {
    match (report.run.damaged, report.run.complete) {
        (true, _) => "The part that could be read shows no findings. That says nothing about the rest.",
        (false, false) => "No findings as far as the log goes.",
        (false, true) => "No issues found.",
    }
}

/// What was not looked at, and why.
pub fn unchecked(report: &Report) -> Vec<String> {
    let mut by_reason: Vec<_> = report.run.unchecked.iter().collect();
    by_reason.sort_by_key(|unchecked| &unchecked.reason);
    let groups = by_reason.chunk_by(|a, b| a.reason == b.reason).map(|group| {
        let rules: Vec<_> = group.iter().map(|unchecked| unchecked.rule.as_str()).collect();
        format!("Not checked: {} ({}).", list(&rules, 20), group[0].reason)
    });
    let ratio = report.run.unexamined_ratio;
    let dropped = (ratio >= 0.01).then(|| {
        format!("Not checked: the cheapest of very many stages, with {} of the task time.", percent(ratio))
    });
    groups.chain(dropped).collect()
}

pub fn findings_table(findings: &[Finding], is_numbered: bool) -> Block {
    let skip = usize::from(!is_numbered);
    let row = |(finding, number): (&Finding, usize)| {
        let stage = finding.stage_id.map_or("-".to_owned(), |id| id.to_string());
        let cells = [
            Cell::new(number),
            Cell::of_severity(finding.severity),
            Cell::new(finding.rule),
            Cell::new(stage),
            Cell::new(&finding.message),
            Cell::new(finding.cost.to_string().replace(", ", "\n")),
        ];
        cells.into_iter().skip(skip).collect()
    };
    let header = ["#", "Severity", "Rule", "Stage", "Message", "Cost"][skip..].to_vec();
    Block::Table(Table { header, wide_column: 4 - skip, rows: findings.iter().zip(1..).map(row).collect() })
}

pub fn stream_facts(stream: &StreamReport) -> Vec<String> {
    let ending = match &stream.error {
        Some(error) => format!("{} with {error}", stream.state.as_str()),
        None => stream.state.as_str().to_owned(),
    };
    let restarts = if stream.restarts > Count::ZERO {
        format!(" and {}", stream.restarts.noun("restart"))
    } else {
        String::new()
    };
    let mut phases: Vec<_> = stream.phase_shares.iter().filter(|(_, share)| **share >= 0.05).collect();
    phases.sort_by(|a, b| b.1.total_cmp(a.1));
    let phases: Vec<_> =
        phases.iter().map(|(phase, share)| format!(", {} {phase}", percent(**share))).collect();
    let mut facts = vec![
        format!(
            "{} after {}{restarts}, with {}",
            crate::text::capitalize(&ending),
            stream.batches.noun("batch"),
            stream.input_rows.noun("row")
        ),
        format!(
            "Rows a second: {} arriving, {} processed",
            Count::ONE.times(stream.input_rows_per_second),
            Count::ONE.times(stream.processed_rows_per_second)
        ),
        format!("Batch time: {}{}", Millis::from_seconds(stream.batch_seconds), phases.concat()),
    ];
    facts.extend(
        (stream.state_rows > Count::ZERO)
            .then(|| format!("State: {} in {}", stream.state_rows.noun("row"), stream.state_bytes)),
    );
    facts.extend(stream.watermark_delay_seconds.map(|delay| {
        format!(
            "Watermark: {} behind, {} dropped",
            Millis::from_seconds(delay),
            stream.dropped_rows.noun("late row")
        )
    }));
    facts.extend(stream.lag_offsets.map(|lag| format!("Lag: {}", lag.noun("offset"))));
    facts.extend(stream.observed_metrics.iter().map(|(name, value)| format!("Observed {name}: {value}")));
    facts
}
