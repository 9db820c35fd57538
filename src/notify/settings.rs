//! The `[notify]` and `[channel.NAME]` tables of `ignis.toml`.

use serde::Deserialize;

use super::digest::Schedule;
use super::routing::{Ignore, Route};
use super::{EmailSettings, HookSettings};
use crate::rules::Severity;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    pub min_severity: Severity,
    /// The share of its run that a finding must cost. Failures, and findings without a cost, always pass.
    pub min_share: f64,
    /// Whether findings of shells and notebooks are sent as they happen.
    pub interactive: bool,
    /// Whether messages quote exceptions, which can hold rows of data.
    pub exception_text: bool,
    pub messages_per_hour: usize,
    pub digest: Schedule,
    /// If empty, the digest goes to every channel.
    pub digest_channels: Vec<String>,
    #[serde(rename = "route")]
    pub routes: Vec<Route>,
    #[serde(rename = "ignore")]
    pub ignores: Vec<Ignore>,
}

impl Default for NotifySettings {
    fn default() -> Self {
        Self {
            min_severity: Severity::Warning,
            min_share: 0.05,
            interactive: false,
            exception_text: false,
            messages_per_hour: 6,
            digest: Schedule::default(),
            digest_channels: Vec::new(),
            routes: Vec::new(),
            ignores: Vec::new(),
        }
    }
}

/// `[channel.NAME.slack]` and so on.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelSettings {
    Slack(HookSettings),
    Teams(HookSettings),
    Webhook(HookSettings),
    Email(EmailSettings),
}
