use serde::{Deserialize, Serialize};

use crate::model::{HugePlan, Part};
use crate::rules::plan::lacks_queries;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, WorkCheck, Worth,
    evidence,
};
use crate::units::Millis;

pub static RULE: Rule = Rule {
    id: RuleId::new("slow-planning"),
    title: "slow planning",
    severities: &[Severity::Warning],
    fires_when: |_| format!("the driver takes {SHORTEST} longer than is usual to build and plan queries"),
    explanation: "\
The driver built, optimised or compiled a query while no task ran. Each call of `withColumn()` or `union()` analyses \
the whole plan again, so a loop of them takes time that grows with the square of its length. That time passes before \
Spark logs the query, so it is counted only when the plan that follows is huge.

The first two seconds of planning an ordinary query are left alone.

The cost is the planning time beyond that, or nine tenths of it for a huge plan.",
    example: Example {
        before: "for name, value in features.items():\n    df = df.withColumn(name, value)",
        after: "df = df.withColumns(features)",
    },
    checks: &[Check::Work(check)],
    lacks: lacks_queries,
};

/// What any query may take, with the loading of classes for the first of its kind.
const USUAL: Millis = Millis::seconds(2);
const SHORTEST: Millis = Millis::seconds(4);
const SAVED_OF_HUGE_PLAN: f64 = 0.9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlowPlanning {
    time: Millis,
    huge_plan: Option<HugePlan>,
}

fn check(check: WorkCheck) -> Option<Observation> {
    let query = check.work.query.as_ref().filter(|_| !check.work.is_micro_batch)?;
    let (time, huge_plan) = (check.work.ledger[Part::Planning].wall(), query.huge_plan());
    let (share, identity) = match huge_plan {
        Some(_) if time >= USUAL.times(0.5) => (SAVED_OF_HUGE_PLAN, Identity::Action),
        _ if time > USUAL => ((time - USUAL) / time, Identity::Run),
        _ => return None,
    };
    let claim = Claim::outside_stages(&[Part::Planning], share);
    Some(check.found(SlowPlanning { time, huge_plan }).identified_by(identity).claiming([claim]))
}

impl SlowPlanning {
    pub fn is_of_a_huge_plan(&self) -> bool {
        self.huge_plan.is_some()
    }
}

impl Explain for SlowPlanning {
    fn what(&self) -> String {
        let size = match self.huge_plan {
            Some(HugePlan::Columns(columns)) => format!("; it computes {columns} columns"),
            Some(HugePlan::UnionInputs(inputs)) => format!("; it is a union of {inputs} inputs"),
            Some(HugePlan::Operators(operators)) => format!("; it has {operators} operators"),
            Some(HugePlan::Text(size)) => format!("; its plan is {size} of text"),
            None => String::new(),
        };
        format!("the driver took {} to build and plan it, with no task running{size}", self.time)
    }

    fn fix(&self) -> String {
        let fix = match self.huge_plan {
            Some(HugePlan::Columns(_)) => {
                "This points to withColumn() in a loop. Add all the columns in one select() or withColumns()."
            }
            Some(HugePlan::UnionInputs(_)) => {
                "This points to union() in a loop. Read all the paths in one call, or replace the loop with one groupBy() or join."
            }
            Some(_) => {
                "This points to a DataFrame that is built up in a loop, with withColumn(), union() or join(). Build it in one step, or cut its plan with localCheckpoint() every few rounds."
            }
            None => {
                "The plan is not large, so look at what planning waits for: the metastore, the listing of many partitions, or a long IN list."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["planning_seconds": self.time]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
