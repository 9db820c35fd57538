//! One SQL execution.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Operator, Outcome, Plan, Settings};
use crate::eventlog::event::{AccumulatorId, QueryId, UnparsedPlan};
use crate::text::Masked;
use crate::units::{Bytes, Count};

// Past any of these, building and optimising the plan takes the driver seconds.
const HUGE_WIDTH: Count = Count(100);
const HUGE_UNION: Count = Count(20);
const HUGE_NODES: Count = Count(300);
const HUGE_TEXT: Bytes = Bytes(100_000);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Query {
    pub id: QueryId,
    /// The query that it runs within, as an insert does within `CREATE TABLE AS`.
    pub root: Option<QueryId>,
    /// A call site, a description or SQL text.
    pub description: Masked,
    /// Who sent it to a server. Otherwise it is the application's user's.
    pub user: Option<Masked>,
    pub outcome: Outcome,
    /// The settings that differ from the application's.
    pub settings: Settings,
    pub plan_text_size: Bytes,
    /// Of a step of a Delta `MERGE`, `UPDATE` or `DELETE`: the rows that it has been seen to change.
    pub rows_changed_by_root: Option<Count>,
    /// Later work has gone on without it, so Spark dropped its end event.
    pub(super) lacks_its_end: bool,
    pub(super) plan: LatestPlan,
    pub(super) metrics: FxHashMap<AccumulatorId, Count>,
}

/// Adaptive execution logs many plans for a query and only the last counts, so parsing waits.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Option<Plan>")]
pub(super) enum LatestPlan {
    #[default]
    Missing,
    Logged(UnparsedPlan),
    Parsed(Plan),
    Damaged,
}

/// What makes a plan huge.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HugePlan {
    Columns(Count),
    UnionInputs(Count),
    Operators(Count),
    Text(Bytes),
}

impl LatestPlan {
    pub fn parse(&mut self) {
        if let Self::Logged(logged) = self {
            *self = Plan::parse(logged).map_or(Self::Damaged, Self::Parsed);
        }
    }
}

impl From<Option<Plan>> for LatestPlan {
    fn from(plan: Option<Plan>) -> Self {
        plan.map_or(Self::Missing, Self::Parsed)
    }
}

/// The logged plan holds literals and cannot be serialised, so a checkpoint gets the parsed one.
impl Serialize for LatestPlan {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Logged(logged) => Plan::parse(logged).serialize(serializer),
            Self::Parsed(plan) => serializer.serialize_some(plan),
            Self::Missing | Self::Damaged => serializer.serialize_none(),
        }
    }
}

impl Query {
    /// The final plan with its metrics, once the query has ended.
    pub fn plan(&self) -> Option<&Plan> {
        match &self.plan {
            LatestPlan::Parsed(plan) => Some(plan),
            _ => None,
        }
    }

    pub fn huge_plan(&self) -> Option<HugePlan> {
        let nodes = self.plan().map_or(&[][..], |plan| &plan.nodes);
        let (mut columns, mut union_inputs) = (Count::ZERO, Count::ZERO);
        for node in nodes {
            match node.operator {
                Operator::Project { columns: width, computed } if computed > Count::ZERO => {
                    columns = columns.max(width)
                }
                Operator::Union => union_inputs += Count::of(node.children.len()),
                _ => {}
            }
        }
        if union_inputs >= HUGE_UNION {
            Some(HugePlan::UnionInputs(union_inputs))
        } else if columns >= HUGE_WIDTH {
            Some(HugePlan::Columns(columns))
        } else if Count::of(nodes.len()) >= HUGE_NODES {
            Some(HugePlan::Operators(Count::of(nodes.len())))
        } else {
            (self.plan_text_size >= HUGE_TEXT).then_some(HugePlan::Text(self.plan_text_size))
        }
    }
}
