use serde::{Deserialize, Serialize};

use super::lacks_plans;
use crate::model::{Node, Operator, Part, Plan};
use crate::rules::{
    Advise, Check, Claim, Example, Explain, Measure, Observation, Rule, RuleId, Severity, StageCheck, Worth,
    evidence,
};
use crate::spark::engines::Metric;
use crate::spark::{format_size, settings};
use crate::text::Masked;
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("large-broadcast"),
    title: "large broadcast",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a broadcast takes {LARGE} in memory"),
    explanation: "\
A table was broadcast that is large enough to hurt. The driver collects it and builds it alone while the cluster \
waits, and every executor holds a copy. The job fails when the table outgrows the driver's memory or Spark's limit of 8 GiB.

The cost is the time that the driver took to build and send it, while no task ran.",
    example: Example { before: "events.join(broadcast(users), \"user_id\")", after: "events.join(users, \"user_id\")" },
    checks: &[Check::Node(check)],
    lacks: lacks_plans,
};

const LARGE: Bytes = Bytes::mib(512);
const SOUND_THRESHOLD: Bytes = Bytes::mib(100);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LargeBroadcast {
    size: Bytes,
    rows: Count,
    origin: Option<Masked>,
    time: Millis,
}

fn check(at: StageCheck, plan: &Plan, node: &Node) -> Option<Observation> {
    if node.operator != Operator::Broadcast || node.data_size() < LARGE {
        return None;
    }
    let fault = LargeBroadcast {
        size: node.data_size(),
        rows: node.rows().unwrap_or_default(),
        origin: plan.origin(node).cloned(),
        time: node.time(Metric::BroadcastTime),
    };
    let share = node.metric(Metric::BroadcastTime) / plan.total(Metric::BroadcastTime);
    let threshold = at.conf.lower(&settings::BROADCAST_THRESHOLD, format_size(SOUND_THRESHOLD));
    Some(
        at.found_at(Some(node), fault)
            .claiming([Claim::outside_stages(&[Part::Broadcast], share)])
            .advising(threshold),
    )
}

impl Explain for LargeBroadcast {
    fn what(&self) -> String {
        let origin = self.origin.as_ref().map(|origin| format!(" of `{origin}`")).unwrap_or_default();
        format!(
            "broadcast {}{origin} ({}), which took the driver {}",
            self.size,
            self.rows.noun("row"),
            self.time
        )
    }

    fn fix(&self) -> String {
        "Drop columns and rows from this side, or let it be shuffled: remove any broadcast hint, or add a merge hint.".to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["broadcast_bytes": self.size]
    }

    fn worth(&self) -> Worth {
        Worth::Always
    }
}
