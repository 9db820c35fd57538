//! What a rule gets to see.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Claim, Fault, Memory, Observation, Thresholds};
use crate::model::{Application, Cost, EffectiveConf, Ledger, Node, Part, Place, Plan, Stage, Stream, Work};
use crate::units::{Millis, Timestamp};

pub enum Check {
    Stage(fn(StageCheck) -> Option<Observation>),
    /// For each plan node that a stage ran.
    Node(fn(StageCheck, &Plan, &Node) -> Option<Observation>),
    Work(fn(WorkCheck) -> Option<Observation>),
    /// For each piece of work, knowing what came before it.
    Repeat(fn(WorkCheck, &mut Memory) -> Vec<Observation>),
    Stream(fn(RunCheck, &Stream) -> Option<Observation>),
    Run(fn(RunCheck) -> Vec<Observation>),
    /// Last of all, on the time that no other finding has claimed.
    Remainder(fn(RunCheck) -> Vec<Observation>),
}

#[derive(Clone, Copy)]
pub struct WorkCheck<'a> {
    /// As far as it has been read.
    pub app: &'a Application,
    pub work: &'a Work,
    pub conf: EffectiveConf<'a>,
    pub thresholds: &'a Thresholds,
}

#[derive(Clone, Copy)]
pub struct StageCheck<'a> {
    pub app: &'a Application,
    pub work: &'a Work,
    pub stage: &'a Stage,
    pub conf: EffectiveConf<'a>,
    pub thresholds: &'a Thresholds,
}

#[derive(Clone, Copy)]
pub struct RunCheck<'a> {
    pub app: &'a Application,
    pub conf: EffectiveConf<'a>,
    pub thresholds: &'a Thresholds,
    /// The time up to which the log is known: its last event, or now if it is being watched.
    pub as_of: Timestamp,
    pub whole: Cost,
    /// The account, less what the findings about single pieces of work have claimed.
    pub unclaimed: &'a Ledger,
    pub leftovers: &'a BTreeMap<Part, Leftover>,
}

/// Where the time of one cause lies that no rule claimed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leftover {
    pub total: Cost,
    pub largest: Cost,
    pub place: Place,
}

impl<'a> WorkCheck<'a> {
    pub fn at(self, stage: &'a Stage) -> StageCheck<'a> {
        StageCheck { app: self.app, work: self.work, stage, conf: self.conf, thresholds: self.thresholds }
    }

    pub fn found(self, fault: impl Into<Fault>) -> Observation {
        Observation::new(fault, Place::of_work(self.work))
    }
}

impl<'a> StageCheck<'a> {
    pub fn found(self, fault: impl Into<Fault>) -> Observation {
        Observation::new(fault, Place::of_stage(self.work, self.stage))
    }

    pub fn found_at(self, node: Option<&Node>, fault: impl Into<Fault>) -> Observation {
        Observation::new(fault, Place::of_node(self.work, self.stage, node))
    }

    pub fn nodes(self) -> impl Iterator<Item = &'a Node> {
        self.work.nodes_of(self.stage)
    }

    pub fn has_too_many_partitions(self) -> bool {
        self.stage.partitions().as_f64() > self.thresholds.max_partitions
    }
}

impl RunCheck<'_> {
    pub fn claimed(self, part: Part) -> Cost {
        self.app.account()[part] - self.unclaimed[part]
    }

    /// A claim on as much of `parts` as holds `core_time`.
    pub fn claim_core_time(self, parts: &[Part], core_time: Millis) -> Claim {
        Claim::outside_stages(parts, core_time / self.unclaimed.sum(parts).core_time())
    }

    /// A claim on as much of `parts` as lasts `wall`.
    pub fn claim_wall(self, parts: &[Part], wall: Millis) -> Claim {
        Claim::outside_stages(parts, wall / self.unclaimed.sum(parts).wall())
    }
}
