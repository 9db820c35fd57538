use serde::{Deserialize, Serialize};

use crate::model::Part;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, WorkCheck, Worth,
    evidence, lacks_nothing,
};
use crate::spark::engines::Metric;
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("slow-listing"),
    title: "slow listing",
    severities: &[Severity::Warning],
    fires_when: |_| format!("finding the files to read takes {SHORTEST}"),
    explanation: "\
Before it reads a path, Spark lists every folder beneath it, whichever partitions the query then uses. Beyond 32 \
folders it runs a job for that, with one task for each. A table in a catalog, or in Delta or Iceberg, lists only the \
partitions that a query needs.

The cost is nine tenths of the listing jobs, and of the time that scans report for reading metadata.",
    example: Example {
        before: "spark.read.parquet(root).where(\"day = '2026-12-01'\")",
        after: "spark.read.option(\"basePath\", root).parquet(f\"{root}/day=2026-12-01\")",
    },
    checks: &[Check::Work(check)],
    lacks: lacks_nothing,
};

const SHORTEST: Millis = Millis::seconds(3);
/// Any scan takes some time to ask for its files.
const USUAL: Millis = Millis(200);
const SAVED_SHARE: f64 = 0.9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlowListing {
    time: Millis,
    /// Of a listing job.
    paths: Count,
    /// Of a scan.
    files: Count,
}

fn check(check: WorkCheck) -> Option<Observation> {
    let work = check.work;
    let time = if work.is_listing { work.cost().wall() } else { work.ledger[Part::Listing].wall() };
    if time < USUAL {
        return None;
    }
    let listing_stages = work.stages.iter().filter(|_| work.is_listing);
    let scans = work.plan().into_iter().flat_map(|plan| plan.scans());
    let fault = SlowListing {
        time,
        paths: listing_stages.clone().map(|stage| stage.partitions()).sum(),
        files: scans.map(|(node, _)| node.metric(Metric::Files)).sum(),
    };
    let observation = match listing_stages.clone().next() {
        Some(stage) => check.at(stage).found(fault),
        None => check.found(fault),
    };
    let claims = listing_stages.map(|stage| Claim::of_stage(stage, SAVED_SHARE));
    Some(
        observation
            .identified_by(Identity::Run)
            .claiming(claims)
            .claiming([Claim::outside_stages(&[Part::Listing], SAVED_SHARE)]),
    )
}

impl Explain for SlowListing {
    fn what(&self) -> String {
        match self.paths {
            Count::ZERO => format!("finding its {} took the driver {}", self.files.noun("file"), self.time),
            paths => format!("listing {} took {} before any data was read", paths.noun("folder"), self.time),
        }
    }

    fn fix(&self) -> String {
        "Read only the partition folders that are needed (with the basePath option), or read the data as a table of a catalog, Delta or Iceberg. If it has very many small partitions, partition it by a coarser column.".to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["listing_seconds": self.time, "folders": self.paths, "files": self.files]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
