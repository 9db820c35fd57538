//! Lines in log4j's usual layout: ISO time, level, logger, message.

use crate::analysis::Report;
use crate::model::{ProgressEvent, ProgressKind};
use crate::rules::{Finding, Severity};
use crate::text::{Masked, one_line};
use crate::units::Timestamp;

pub fn line(time: Timestamp, severity: Severity, logger: &str, message: &str) -> String {
    let level = match severity {
        Severity::Info => "INFO",
        Severity::Warning => "WARN",
        Severity::Error => "ERROR",
    };
    format!("{} {level} {logger}: {}\n", time.iso(), one_line(message))
}

pub fn progress(progress: &ProgressEvent) -> String {
    let numbers = |numbers: &std::collections::BTreeMap<Masked, f64>| {
        numbers.iter().map(|(name, value)| format!(" {name}={value}")).collect::<String>()
    };
    let after = |word: &str, text: &Option<String>| {
        text.as_ref().map(|text| format!("{word}{text}")).unwrap_or_default()
    };
    let (logger, error, message) = match &progress.kind {
        ProgressKind::ApplicationStarted { app_id, app_name } => {
            ("application", &None, format!("Application {app_name} ({app_id}) started"))
        }
        ProgressKind::ApplicationEnded => ("application", &None, "Application ended".to_owned()),
        ProgressKind::JobStarted { job_id, description } => (
            "job",
            &None,
            format!("Job {job_id} started{}", after(": ", &description.as_ref().map(Masked::to_string))),
        ),
        ProgressKind::JobEnded { job_id, result, error } => {
            ("job", error, format!("Job {job_id} ended: {result}"))
        }
        ProgressKind::QueryStarted { query } => ("query", &None, format!("Query {query} started")),
        ProgressKind::QueryProgress { query, batch_id, rows, duration_ms, observed } => (
            "query",
            &None,
            format!(
                "Query {query} progressed: batch {}, {} in {duration_ms}{}",
                batch_id.0,
                rows.noun("row"),
                numbers(observed)
            ),
        ),
        ProgressKind::QueryTerminated { query, error } => {
            ("query", error, format!("Query {query} terminated"))
        }
        ProgressKind::Custom { class, fields } => ("event", &None, format!("{class}{}", numbers(fields))),
    };
    let severity = if error.is_some() { Severity::Error } else { Severity::Info };
    line(progress.time, severity, &format!("ignis.{logger}"), &format!("{message}{}", after(" with ", error)))
}

pub fn finding(finding: &Finding, time: Timestamp) -> String {
    let cost = if finding.cost.is_nothing() { String::new() } else { format!(" Cost: {}.", finding.cost) };
    let settings: String = finding.details.settings.iter().map(|setting| format!(" {setting}")).collect();
    let message =
        format!("[{}] {}.{cost} Fix: {}{settings}", finding.rule, finding.message, finding.recommendation);
    line(time, finding.severity, "ignis.finding", &message)
}

/// The run as a whole, without its findings.
pub fn summary(report: &Report, time: Timestamp) -> String {
    let found = match report.findings.len() {
        0 => super::report::verdict_without_findings(report).to_owned(),
        count => format!("{}.", crate::units::Count::of(count).noun("finding")),
    };
    let warning =
        super::report::shortcomings(report).map(|text| line(time, Severity::Warning, "ignis", &text));
    let overview = format!(
        "{} ({}): {} {found}",
        report.title(),
        report.app_id,
        super::report::overview(report).join(" ")
    );
    warning.unwrap_or_default() + &line(time, Severity::Info, "ignis", &overview)
}
