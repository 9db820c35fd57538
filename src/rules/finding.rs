//! What a rule reports.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Cost, Rule, RuleId};
use crate::application::{Application, Failure, Node, NodeIndex, Stage, StageKey};
use crate::eventlog::event::{QueryId, StageId};
use crate::text::{Fingerprint, shorten};
use crate::units::{Count, rounded};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A Spark setting to apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub key: String,
    pub value: String,
    /// The fix needs at most this value. Otherwise it needs at least this value.
    #[serde(skip)]
    pub is_upper_bound: bool,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "--conf {}={}", self.key, self.value)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub rule: RuleId,
    pub severity: Severity,
    pub stage_id: Option<StageId>,
    pub stage_name: Option<String>,
    pub message: String,
    #[serde(default)]
    pub recommendation: String,
    #[serde(default)]
    pub cost: Cost,
    #[serde(flatten)]
    pub details: Details,
    #[serde(skip)]
    pub(super) notes: Notes,
}

/// The fields that reports of the Python spark-ignis do not have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// How often the same fault occurred at the same place. The message describes the dearest.
    pub count: Count,
    pub settings: Vec<Setting>,
    pub evidence: BTreeMap<String, f64>,
    /// Names this fault at this place in every run of the job.
    pub fingerprint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage_attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query_id: Option<QueryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_node: Option<NodeIndex>,
    /// The host that is to blame, if one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The words of an exception, which the message quotes after a colon. They can hold rows of data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception_text: Option<String>,
}

/// What a rule tells the engine about a finding.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub place: Fingerprint,
    /// Keeps apart places that only a line number tells apart.
    pub site: Fingerprint,
    pub is_minor_if_cheap: bool,
    /// Findings of other rules that have this one's cause.
    pub explains: Vec<(RuleId, StageKey)>,
    pub explained: Vec<RuleId>,
}

impl Finding {
    /// A warning about the application as a whole.
    pub(super) fn new(rule: &Rule, message: impl Into<String>) -> Self {
        Self {
            rule: rule.id,
            severity: Severity::Warning,
            stage_id: None,
            stage_name: None,
            message: message.into(),
            recommendation: String::new(),
            cost: Cost::default(),
            details: Details { count: Count::ONE, ..Details::default() },
            notes: Notes::default(),
        }
        .at_place(Fingerprint::default())
    }

    /// A warning about a stage.
    pub(super) fn in_stage(rule: &Rule, app: &Application, stage: &Stage, what: impl fmt::Display) -> Self {
        Self::at_node(rule, app, stage, app.main_node(stage), what)
    }

    /// A warning about one node of a stage's plan.
    pub(super) fn at_node(
        rule: &Rule,
        app: &Application,
        stage: &Stage,
        node: Option<&Node>,
        what: impl fmt::Display,
    ) -> Self {
        let label = app.label(stage);
        let site = stage.site.as_deref().map(|site| format!("'{}'", shorten(site, 80)));
        let within =
            node.zip(stage.query).map(|(node, query)| format!("the {} in query {query}", node.describe()));
        let place = match [within, site].into_iter().flatten().collect::<Vec<_>>().join(", ") {
            place if place.is_empty() && label.is_empty() => String::new(),
            place if place.is_empty() => format!(" ({label})"),
            place => format!(" ({place})"),
        };
        let mut finding = Self::new(rule, format!("Stage {}{place}: {what}", stage.key.id));
        (finding.stage_id, finding.stage_name) = (Some(stage.key.id), Some(label));
        finding.details.stage_attempt = Some(stage.key.attempt);
        finding.details.query_id = stage.query;
        finding.details.plan_node = node.map(|node| node.index);
        finding.details.count = stage.repeats;
        finding.notes.site =
            Fingerprint::of(stage.site.as_deref().filter(|site| *site == stage.name).unwrap_or_default());
        finding.at_place(stage.place)
    }

    pub(super) fn at_place(mut self, place: Fingerprint) -> Self {
        self.notes.place = place.with(self.rule.as_str());
        self.details.fingerprint = self.notes.place.to_string();
        self
    }

    /// Tells apart faults that one rule can find at one place.
    pub(super) fn of_kind(self, kind: &str) -> Self {
        let place = self.notes.place.with(kind);
        self.at_place(place)
    }

    /// Makes findings with the same `identity` one, in whichever stages they are.
    pub(super) fn identified_by(mut self, identity: Fingerprint) -> Self {
        self.notes.site = Fingerprint::default();
        self.at_place(identity)
    }

    pub(super) fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(super) fn costing(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }

    pub(super) fn minor_if_cheap(mut self) -> Self {
        self.notes.is_minor_if_cheap = true;
        self
    }

    pub(super) fn fix(self, recommendation: impl Into<String>) -> Self {
        Self { recommendation: recommendation.into(), ..self }
    }

    pub(super) fn settings(mut self, settings: impl IntoIterator<Item = Setting>) -> Self {
        self.details.settings.extend(settings);
        self
    }

    pub(super) fn evidence<const N: usize>(mut self, numbers: [(&str, f64); N]) -> Self {
        self.details.evidence.extend(numbers.map(|(name, number)| (name.to_owned(), rounded(number))));
        self
    }

    pub(super) fn on_host(mut self, host: &str) -> Self {
        self.details.host = Some(host.to_owned()).filter(|host| !host.is_empty());
        self
    }

    pub(super) fn quoting(mut self, failure: &Failure) -> Self {
        self.details.exception_text = Some(failure.text.clone()).filter(|text| !text.is_empty());
        self.message.extend(self.details.exception_text.iter().map(|text| format!(": {text}")));
        self
    }

    /// Says that findings of these rules at this finding's stage have the same cause.
    pub(super) fn explains<'a>(self, rules: impl IntoIterator<Item = &'a Rule>) -> Self {
        match self.stage() {
            Some(stage) => self.explains_at(stage, rules),
            None => self,
        }
    }

    pub(super) fn explains_at<'a>(
        mut self,
        stage: StageKey,
        rules: impl IntoIterator<Item = &'a Rule>,
    ) -> Self {
        self.notes.explains.extend(rules.into_iter().map(|rule| (rule.id, stage)));
        self
    }

    /// Whether both are the same fault at the same place, in whichever runs.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.details.fingerprint == other.details.fingerprint
    }

    /// Whether something broke, which is news whatever it cost.
    pub fn is_failure(&self) -> bool {
        self.severity == Severity::Error || self.rule == super::failure::job_failed::RULE.id
    }

    pub fn stage(&self) -> Option<StageKey> {
        self.stage_id.map(|id| StageKey { id, attempt: self.details.stage_attempt.unwrap_or(0) })
    }

    /// The message as it may leave the machine.
    pub fn message_without_exception_text(&self) -> String {
        let quoted = self
            .details
            .exception_text
            .as_ref()
            .and_then(|text| self.message.rsplit_once(&format!(": {text}")));
        quoted.map_or_else(|| self.message.clone(), |(before, after)| format!("{before}{after}"))
    }
}
