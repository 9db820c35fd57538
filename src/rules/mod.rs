//! The rules, one to a file. They are pure functions of an application, or of a job's past runs.

mod advice;
mod cost;
mod engine;
mod failure;
mod finding;
pub mod history;
mod plan;
mod resource;
mod stage;
mod stream;
mod thresholds;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use cost::Cost;
pub use engine::{Check, Unchecked, Verdict, check};
pub use finding::{Finding, Setting, Severity};
pub use stage::worst_skew_ratio;
pub use thresholds::{ThresholdChanges, Thresholds};

use crate::application::Application;

/// Every rule, in the order in which they are listed and run.
pub static RULES: [&Rule; 29] = [
    &stage::data_skew::RULE,
    &stage::shuffle_size::RULE,
    &stage::spill::RULE,
    &stage::partition_count::RULE,
    &failure::failed_tasks::RULE,
    &stage::gc_pressure::RULE,
    &stage::straggler::RULE,
    &failure::job_failed::RULE,
    &failure::executor_lost::RULE,
    &stage::shuffle_wait::RULE,
    &stage::large_result::RULE,
    &plan::small_files::RULE,
    &plan::scan_parallelism::RULE,
    &plan::nested_loop_join::RULE,
    &plan::join_explosion::RULE,
    &plan::missed_broadcast::RULE,
    &plan::large_broadcast::RULE,
    &plan::python_udf::RULE,
    &plan::recomputation::RULE,
    &resource::idle_executors::RULE,
    &resource::oversized_memory::RULE,
    &resource::risky_config::RULE,
    &stream::stream_lag::RULE,
    &stream::stream_state_growth::RULE,
    &stream::stream_late_data::RULE,
    &stream::stream_stalled::RULE,
    &stream::stream_failed::RULE,
    &history::regression::RULE,
    &history::missing_run::RULE,
];

pub struct Rule {
    pub id: RuleId,
    /// The problem in a few words, as other findings cite it.
    pub title: &'static str,
    pub severities: &'static [Severity],
    pub fires_when: fn(&Thresholds) -> String,
    /// Markdown: what is found, why it hurts, what is left alone, and how the cost is estimated.
    pub explanation: &'static str,
    /// `None` for a rule about a job's past runs.
    check: Option<fn(&Check) -> Vec<Finding>>,
    /// What the log lacks for this rule, and how to get it.
    lacks: fn(&Application) -> Option<&'static str>,
}

/// A rule under the settings in force.
#[derive(Serialize)]
pub struct RuleDescription {
    pub id: RuleId,
    pub severities: &'static [Severity],
    pub is_on: bool,
    pub fires_when: String,
    pub explanation: &'static str,
}

impl Rule {
    pub fn describe(&self, settings: &RuleSettings) -> RuleDescription {
        let Self { id, severities, explanation, .. } = *self;
        RuleDescription {
            id,
            severities,
            is_on: settings.is_on(id),
            fires_when: (self.fires_when)(&settings.thresholds),
            explanation,
        }
    }
}

fn lacks_nothing(_: &Application) -> Option<&'static str> {
    None
}

/// The id of a rule that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RuleId(&'static str);

impl RuleId {
    pub fn as_str(self) -> &'static str {
        self.0
    }

    pub fn rule(self) -> &'static Rule {
        RULES.iter().find(|rule| rule.id == self).expect("ids are only made from the list of rules")
    }

    pub fn needs_history(self) -> bool {
        self.rule().check.is_none()
    }
}

impl std::str::FromStr for RuleId {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        let known = RULES.iter().map(|rule| rule.id).find(|known| known.0 == id.trim());
        known.ok_or_else(|| format!("there is no rule '{id}'; `ignis rules` lists them"))
    }
}

impl<'de> Deserialize<'de> for RuleId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.0)
    }
}

/// Which rules run, and with which thresholds.
#[derive(Clone, Debug, Default)]
pub struct RuleSettings {
    pub thresholds: Thresholds,
    /// If not empty, only these run.
    pub select: Vec<RuleId>,
    pub ignore: Vec<RuleId>,
}

impl RuleSettings {
    pub fn is_on(&self, rule: RuleId) -> bool {
        (self.select.is_empty() || self.select.contains(&rule)) && !self.ignore.contains(&rule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_named_once_and_explained() {
        for rule in RULES {
            assert_eq!(RULES.iter().filter(|other| other.id == rule.id).count(), 1);
            assert!(rule.id.0.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
            assert!(rule.explanation.len() > 100 && !rule.severities.is_empty(), "{}", rule.id);
        }
    }
}
