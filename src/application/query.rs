//! One SQL execution.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Operator, Plan, Settings, Stage, StageKey};
use crate::eventlog::event::{AccumulatorId, QueryId, UnparsedPlan};
use crate::text::Fingerprint;
use crate::units::{Count, Timestamp};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Query {
    pub id: QueryId,
    /// A call site, a description or SQL text.
    pub description: String,
    pub started: Option<Timestamp>,
    /// The settings that differ from the application's.
    pub settings: Settings,
    pub plan: Plan,
    pub has_damaged_plan: bool,
    pub(super) running: Option<RunningQuery>,
}

/// What is needed until the final plan is known.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunningQuery {
    pub plan: Option<UnparsedPlan>,
    pub values: FxHashMap<AccumulatorId, Count>,
    pub stages: Vec<(StageKey, Vec<AccumulatorId>)>,
}

impl Query {
    /// Builds the latest plan, with its metrics, and ties the query's stages to it.
    pub(super) fn resolve(&mut self, stages: &mut [Stage]) {
        let Some(running) = self.running.as_ref().filter(|running| !running.stages.is_empty()) else {
            return;
        };
        let info = running.plan.as_ref().map(UnparsedPlan::parse);
        self.has_damaged_plan = matches!(info, Some(Err(_)));
        let Some(Ok(info)) = info else { return };
        let (plan, owners) = Plan::new(&info, &running.values);
        for (key, accumulators) in &running.stages {
            let Some(stage) = stages.iter_mut().rfind(|stage| stage.key == *key) else { continue };
            stage.nodes = plan.nodes_updating(accumulators, &owners);
            let nodes = stage.nodes.iter().filter_map(|&index| plan.node(index));
            let telling =
                nodes.filter(|node| !matches!(node.operator, Operator::Other | Operator::AdaptiveRead));
            // Spark names a stage after whichever thread submitted it, so only a user's site is stable.
            let site = Some(stage.name.as_str()).filter(|name| super::stage::is_user_site(name));
            stage.place = telling.fold(Fingerprint::of_shape(site.unwrap_or_default()), |place, node| {
                let is_location = matches!(node.operator, Operator::Scan | Operator::Write);
                let detail = if is_location {
                    Fingerprint::of_shape(&node.detail)
                } else {
                    Fingerprint::of(&node.keys().unwrap_or_default())
                };
                place.with(&node.name).and(detail)
            });
        }
        self.plan = plan;
    }

    /// Names the same query in another run, even if its plan changed: by what it reads and writes.
    pub fn place(&self) -> Fingerprint {
        let ends =
            self.plan.nodes.iter().filter(|node| matches!(node.operator, Operator::Scan | Operator::Write));
        let mut locations: Vec<_> = ends.map(|node| Fingerprint::of_shape(&node.detail)).collect();
        locations.sort_unstable();
        locations.dedup();
        locations.into_iter().fold(Fingerprint::of_shape(&self.description), Fingerprint::and)
    }
}
