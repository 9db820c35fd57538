//! Totals that only grow, whatever is pruned.

use rusqlite::params;

use super::History;
use crate::rules::RuleId;

#[derive(Clone, Copy, Debug)]
pub enum Counter {
    Applications,
    FailedApplications,
    CoreSeconds,
    /// By rule.
    Findings,
    /// By rule.
    AvoidableCoreSeconds,
    MessagesSent,
    DeliveriesFailed,
    MessagesDropped,
}

impl Counter {
    fn name(self) -> &'static str {
        match self {
            Self::Applications => "applications",
            Self::FailedApplications => "failed_applications",
            Self::CoreSeconds => "core_seconds",
            Self::Findings => "findings",
            Self::AvoidableCoreSeconds => "avoidable_core_seconds",
            Self::MessagesSent => "messages_sent",
            Self::DeliveriesFailed => "deliveries_failed",
            Self::MessagesDropped => "messages_dropped",
        }
    }
}

impl History {
    /// `scope` is a cluster or a channel.
    pub fn count(
        &self,
        counter: Counter,
        scope: &str,
        rule: Option<RuleId>,
        amount: f64,
    ) -> anyhow::Result<()> {
        let sql = "INSERT INTO counters VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value";
        self.execute(sql, params![counter.name(), scope, rule.map_or("", RuleId::as_str), amount])?;
        Ok(())
    }

    pub fn counter(&self, counter: Counter, scope: &str, rule: Option<RuleId>) -> anyhow::Result<f64> {
        let sql = "SELECT value FROM counters WHERE name = ? AND scope = ? AND rule = ?";
        Ok(self.value(sql, [counter.name(), scope, rule.map_or("", RuleId::as_str)])?.unwrap_or(0.0))
    }
}
