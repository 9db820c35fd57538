use serde::{Deserialize, Serialize};

use crate::model::{Operator, Part};
use crate::rules::stage::lacks_tasks;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    WorkCheck, Worth, evidence,
};
use crate::spark::settings;
use crate::units::{Bytes, Count, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId::new("large-result"),
    title: "large result",
    severities: &[Severity::Warning],
    fires_when: |_| {
        format!("a stage sends the driver half of {}, or the driver works alone on {LEAST_COLLECTED} that it collected", settings::MAX_RESULT_SIZE.key)
    },
    explanation: "\
An action such as `collect()` or `toPandas()` pulled a lot of data into the driver. The job fails on the day that the \
result passes `spark.driver.maxResultSize` or the driver's memory. Where no limit is set, 1 GiB counts as large.

A smaller result is a fault too if the driver then works on it alone, on one core, while the executors wait. A pause \
is put down to the result only up to two seconds for each MiB of it.

The cost is the time spent sending and receiving the result, and nine tenths of the driver's time after it.",
    example: Example {
        before: "orders.toPandas().groupby(\"shop\")[\"total\"].sum()",
        after: "orders.groupBy(\"shop\").sum(\"total\").toPandas()",
    },
    checks: &[Check::Stage(check_size), Check::Work(check_driver)],
    lacks: lacks_tasks,
};

const LARGE_WITHOUT_LIMIT: Bytes = Bytes::gib(1);
const LEAST_COLLECTED: Bytes = Bytes::mib(8);
const MOST_WORK_PER_MIB: Millis = Millis::seconds(2);
const SHORTEST_WORK: Millis = Millis::seconds(3);
/// The rest is what the same work would take in Spark.
const SAVED_SHARE: f64 = 0.9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LargeResult {
    size: Bytes,
    limit: Bytes,
    content: Content,
    /// How long the driver then worked alone.
    driver_time: Millis,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Content {
    TaskReports,
    Broadcast,
    Rows,
}

fn check_size(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    let content = if totals.shuffle_write_bytes > Bytes::ZERO {
        Content::TaskReports
    } else if at.nodes().any(|node| node.operator == Operator::Broadcast) {
        Content::Broadcast
    } else {
        Content::Rows
    };
    let limit = at.conf.size(&settings::MAX_RESULT_SIZE);
    let fault = LargeResult { size: totals.result_bytes, limit, content, driver_time: Millis::ZERO };
    let claims =
        [Claim::of_parts(stage, &[Part::Overhead], 1.0), Claim::outside_stages(&[Part::Result], 1.0)];
    // The place is that which the work after it will remember.
    fault.is_near_limit().then(|| at.found_at(None, fault).identified_by(Identity::Action).claiming(claims))
}

fn check_driver(check: WorkCheck) -> Option<Observation> {
    let previous =
        check.work.previous.as_ref().filter(|previous| !previous.is_listing && !previous.has_written)?;
    let (size, pause) = (previous.result_bytes, check.work.ledger[Part::Driver].wall());
    if size < LEAST_COLLECTED || pause < SHORTEST_WORK || check.app.is_interactive() {
        return None;
    }
    let driver_time = pause.min(MOST_WORK_PER_MIB.times(size / Bytes::mib(1)));
    let fault = LargeResult {
        size,
        limit: check.conf.size(&settings::MAX_RESULT_SIZE),
        content: Content::Rows,
        driver_time,
    };
    // A result near the limit has been counted already.
    let count = Count((!fault.is_near_limit()).into());
    let claim = Claim::outside_stages(&[Part::Driver], SAVED_SHARE * (driver_time / pause));
    Some(
        Observation { count, ..Observation::new(fault, previous.place.clone()) }
            .identified_by(Identity::Action)
            .claiming([claim]),
    )
}

impl LargeResult {
    fn is_near_limit(&self) -> bool {
        self.size >= if self.limit == Bytes::ZERO { LARGE_WITHOUT_LIMIT } else { self.limit.times(0.5) }
    }
}

impl Explain for LargeResult {
    fn what(&self) -> String {
        let mut what = format!("sent {} to the driver", self.size);
        if self.is_near_limit() {
            what += &match self.limit {
                Bytes::ZERO => ", with no limit set".to_owned(),
                limit => format!(", {} of the limit of {limit}", percent(self.size / limit)),
            };
        }
        if self.driver_time > Millis::ZERO {
            what += &format!("; the driver then worked alone for {}", self.driver_time);
        }
        what
    }

    fn fix(&self) -> String {
        let fix = match self.content {
            Content::TaskReports => {
                "These are the reports of very many tasks. Use fewer, larger partitions in this stage."
            }
            Content::Broadcast => {
                "The driver collects this side of a join in order to broadcast it. Make it smaller, or let it be shuffled."
            }
            Content::Rows if self.driver_time > Millis::ZERO => {
                "Do that work in Spark, with DataFrame operations or applyInPandas(), and call collect() or toPandas() only on its result."
            }
            Content::Rows => {
                "Write the result to storage, or aggregate or limit it before collecting. toLocalIterator() brings one partition at a time."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["result_bytes": self.size, "limit_bytes": self.limit, "driver_seconds": self.driver_time]
    }

    fn worth(&self) -> Worth {
        if self.is_near_limit() { Worth::Always } else { Worth::InSum(SHORTEST_WORK) }
    }
}
