//! The list of rules, and the explanation of one.

use super::document::{Block, Cell, Document, Table};
use crate::rules::{RULES, Rule, RuleSettings, Thresholds};

pub fn severities(rule: &Rule) -> String {
    rule.severities.iter().map(|severity| severity.as_str()).collect::<Vec<_>>().join(", ")
}

pub fn list(settings: &RuleSettings) -> Document {
    let row = |rule: &&Rule| {
        let severity = if settings.is_on(&rule.id) { severities(rule) } else { "off".to_owned() };
        vec![Cell::new(&rule.id), Cell::new(severity), Cell::new((rule.fires_when)(&settings.thresholds))]
    };
    vec![Block::Table(Table {
        header: vec!["Rule", "Severity", "Fires when"],
        wide_column: 2,
        rows: RULES.iter().map(row).collect(),
    })]
}

pub fn explanation(rule: &Rule, settings: &RuleSettings) -> Document {
    let when =
        format!("Fires when {}. Severity: {}.", (rule.fires_when)(&settings.thresholds), severities(rule));
    vec![
        Block::Heading(rule.id.to_string()),
        Block::Paragraph(when),
        Block::Prose(rule.explanation),
        Block::Code("Before", rule.example.before),
        Block::Code("After", rule.example.after),
    ]
}

/// The whole rule reference, as in `docs/rules.md`.
pub fn reference(settings: &RuleSettings) -> Document {
    let thresholds = Thresholds::ALL.iter().zip(settings.thresholds.values()).map(|(threshold, value)| {
        vec![Cell::new(format!("`{}`", threshold.key)), Cell::new(value), Cell::new(threshold.meaning)]
    });
    let mut blocks = vec![
        Block::Title("Rules".into()),
        Block::Prose("This page is the output of `ignis rules --output markdown`."),
    ];
    blocks.extend(list(settings));
    blocks.extend([
        Block::Heading("Thresholds".into()),
        Block::Prose("Each is a key under `[thresholds]` in `ignis.toml`, a flag (`--skew-ratio`) and a variable (`IGNIS_SKEW_RATIO`)."),
        Block::Table(Table { header: vec!["Key", "Value", "Meaning"], wide_column: 2, rows: thresholds.collect() }),
    ]);
    blocks.extend(RULES.iter().flat_map(|rule| explanation(rule, settings)));
    blocks
}
