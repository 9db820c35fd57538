//! One occurrence of a fault, as a rule reports it.

use serde::{Deserialize, Serialize};

use super::{Advice, Fault, Measure, Memory, Severity};
use crate::model::{Failure, Part, Place, Stage, StageKey};
use crate::text::{Fingerprint, Masked};
use crate::units::{Count, Millis};

/// What every kind of fault can tell of itself. Sentences are made only once the run is judged.
pub trait Explain {
    /// What happened. It follows the place and a colon.
    fn what(&self) -> String;
    fn fix(&self) -> String;
    fn evidence(&self) -> Vec<Measure>;

    fn worth(&self) -> Worth {
        Worth::IfCostly
    }

    /// Tells apart the faults that one rule can find at one place.
    fn kind(&self) -> &str {
        ""
    }

    /// Whether its own words say how often it occurred.
    fn tells_its_count(&self) -> bool {
        false
    }

    /// The host that is to blame, if one is.
    fn host(&self) -> Option<&Masked> {
        None
    }

    /// Whether its occurrences at many places, on one host or on all, have a single cause.
    fn has_one_cause_everywhere(&self) -> bool {
        false
    }

    fn failure(&self) -> Option<&Failure> {
        None
    }

    /// Updates the fault with what the rest of the run showed. Returns the share of its claims that
    /// stands, or `None` if it was no fault after all.
    fn conclude(&mut self, _memory: &Memory) -> Option<f64> {
        Some(1.0)
    }
}

/// When a fault is worth a finding. Costly means beyond `--minor-share` or `--minor-seconds`.
#[derive(Clone, Copy, PartialEq)]
pub enum Worth {
    Always,
    /// Always, but as info unless it is costly.
    InfoUnlessCostly,
    /// If it is costly, and some occurrence is longer than the noise of scheduling.
    IfCostly,
    /// If all its occurrences together are costly and take this long, however short each is.
    InSum(Millis),
}

/// Which occurrences are one finding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Identity {
    /// Those at the same operator of the same action.
    Operator,
    /// Those in the same action, which is one line of code.
    Action,
    /// Those about the same thing, such as a table.
    Named(Fingerprint),
    Run,
}

/// Claims of a later round get only what those of earlier rounds leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Round {
    Direct,
    /// The work as a whole was needless, whatever else was wrong within it.
    Repeated,
    /// Only the rest of the run will tell whether this is a fault.
    Provisional,
}

/// The share of some parts of the account that a fix would save.
#[derive(Clone, Debug)]
pub struct Claim {
    /// `None` for the work's time outside its stages, or for the whole run's.
    pub stage: Option<StageKey>,
    pub parts: Vec<Part>,
    pub wall_share: f64,
    pub core_share: f64,
}

impl Claim {
    pub fn outside_stages(parts: &[Part], share: f64) -> Self {
        let share = if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) };
        Self { stage: None, parts: parts.to_vec(), wall_share: share, core_share: share }
    }

    pub fn of_parts(stage: &Stage, parts: &[Part], share: f64) -> Self {
        Self { stage: Some(stage.key), ..Self::outside_stages(parts, share) }
    }

    /// The stage would be shorter by this share.
    pub fn of_stage(stage: &Stage, share: f64) -> Self {
        Self::of_parts(stage, Part::OF_STAGE, share)
    }

    /// This much of the stage's task time is needless, but no more than `most` of it.
    pub fn of_task_time(stage: &Stage, time: Millis, most: f64) -> Self {
        Self::of_stage(stage, (time / stage.totals.task_time).min(most))
    }

    pub fn of_cores_alone(self) -> Self {
        Self { wall_share: 0.0, ..self }
    }

    pub fn of_wall_alone(self) -> Self {
        Self { core_share: 0.0, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub fault: Fault,
    pub place: Place,
    pub severity: Severity,
    /// A failure that repeats is observed once.
    pub count: Count,
    pub advice: Vec<Advice>,
    pub identity: Identity,
    /// Keeps occurrences apart until each has been concluded.
    pub instance: Fingerprint,
    pub round: Round,
    #[serde(skip)]
    pub claims: Vec<Claim>,
}

impl Observation {
    pub fn new(fault: impl Into<Fault>, place: Place) -> Self {
        Self {
            fault: fault.into(),
            place,
            severity: Severity::Warning,
            count: Count::ONE,
            advice: Vec::new(),
            identity: Identity::Operator,
            instance: Fingerprint::default(),
            round: Round::Direct,
            claims: Vec::new(),
        }
    }

    pub fn of_run(fault: impl Into<Fault>) -> Self {
        Self::new(fault, Place::default()).identified_by(Identity::Run)
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn identified_by(self, identity: Identity) -> Self {
        Self { identity, ..self }
    }

    pub fn instance(self, instance: Fingerprint) -> Self {
        Self { instance, ..self }
    }

    pub fn in_round(self, round: Round) -> Self {
        Self { round, ..self }
    }

    pub fn claiming(mut self, claims: impl IntoIterator<Item = Claim>) -> Self {
        self.claims.extend(claims);
        self
    }

    pub fn advising(mut self, advice: impl IntoIterator<Item = Advice>) -> Self {
        self.advice.extend(advice);
        self
    }

    /// The line of code that tells it from others with its fingerprint.
    pub fn line(&self) -> Option<u32> {
        let code =
            self.place.code_line().filter(|_| matches!(self.identity, Identity::Operator | Identity::Action));
        code.map(|code| code.line)
    }

    /// The same in every run of the job, wherever the line moves.
    pub fn fingerprint(&self) -> Fingerprint {
        let subject = match self.identity {
            Identity::Operator => self.place.action_id.and(self.place.operator_id),
            Identity::Action => self.place.action_id,
            Identity::Named(name) => name,
            Identity::Run => Fingerprint::default(),
        };
        subject.with(self.fault.rule().id.as_str()).with(self.fault.explain().kind())
    }

    /// Occurrences with the same key are one finding.
    pub fn key(&self) -> Fingerprint {
        self.fingerprint().and(Fingerprint(self.line().unwrap_or_default().into()))
    }
}
