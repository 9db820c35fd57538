use serde::{Deserialize, Serialize};

use super::lacks_plans;
use crate::model::{Node, Operator, Plan, Scan};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    Worth, evidence,
};
use crate::spark::engines::Metric;
use crate::text::{Fingerprint, Masked};
use crate::units::{Count, Millis, percent};

pub static RULE: Rule = Rule {
    id: RuleId::new("unpruned-scan"),
    title: "unpruned scan",
    severities: &[Severity::Warning],
    fires_when: |_| format!("a scan reads all of {FEWEST_PARTITIONS} or more partitions, and a filter keeps under {}", percent(MOST_KEPT)),
    explanation: "\
A partitioned table was read whole, and a filter then dropped most of its rows. Spark skips partitions only for a \
condition on the partition column itself: not for one on a timestamp that it was derived from, nor for one inside a \
UDF or in an `OR` with other columns.

The filter has to look related to the partitions: it names the partition column, or a date or timestamp column, or \
most tasks kept no row at all. A filter that picks a few rows from every partition is left alone.

The cost is the share of the stage that went into the dropped rows, up to nine tenths of it.",
    example: Example {
        before: "events.where(to_date(\"time\") == day)",
        after: "events.where(col(\"day\") == day)",
    },
    checks: &[Check::Node(check)],
    lacks: lacks_plans,
};

const FEWEST_PARTITIONS: Count = Count(5);
const MOST_KEPT: f64 = 0.25;
const EMPTY_TASK_SHARE: f64 = 0.6;
const MOST_SAVED: f64 = 0.9;
const SHORTEST: Millis = Millis::seconds(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnprunedScan {
    partitions: Count,
    read: Count,
    kept: Count,
    partition_columns: Option<Masked>,
    filter_columns: Masked,
}

fn check(at: StageCheck, plan: &Plan, node: &Node) -> Option<Observation> {
    let scan = node.scan().filter(|scan| !scan.has_partition_filter)?;
    let (partitions, read) = (node.metric(Metric::Partitions), node.rows()?);
    let passes_rows = |above: &&Node| {
        matches!(above.operator, Operator::Filter { .. } | Operator::Project { .. } | Operator::Python { .. })
    };
    let filters: Vec<_> = plan
        .above(node)
        .take_while(passes_rows)
        .filter_map(|above| match &above.operator {
            Operator::Filter { columns, .. } => Some((above, columns)),
            _ => None,
        })
        .collect();
    let kept = filters.last()?.0.rows()?;
    let mut columns: Vec<Masked> = filters.iter().flat_map(|(_, columns)| columns.iter().cloned()).collect();
    columns.sort_unstable();
    columns.dedup();
    if partitions < FEWEST_PARTITIONS
        || kept / read > MOST_KEPT
        || read == Count::ZERO
        || !is_related(at, scan, &columns)
    {
        return None;
    }
    let fault = UnprunedScan {
        partitions,
        read,
        kept,
        partition_columns: (!scan.partition_columns.is_empty())
            .then(|| Masked::join(&scan.partition_columns, ", ")),
        filter_columns: Masked::join(&columns, ", ").shortened(60),
    };
    let claim = Claim::of_stage(at.stage, MOST_SAVED * (1.0 - kept / read));
    let table = Identity::Named(Fingerprint::of_shape(&scan.location));
    Some(at.found_at(Some(node), fault).identified_by(table).claiming([claim]))
}

fn is_related(at: StageCheck, scan: &Scan, filtered: &[Masked]) -> bool {
    const PERIODS: [&str; 8] = ["date", "day", "dt", "ds", "month", "year", "week", "hour"];
    let is_period = |column: &Masked| {
        column.to_lowercase().split('_').any(|word| PERIODS.iter().any(|period| word.ends_with(period)))
    };
    let is_by_time = scan.partition_columns.is_empty() || scan.partition_columns.iter().any(is_period);
    let totals = &at.stage.totals;
    // Only rows that are shuffled or written show in a task's metrics.
    let has_many_empty_tasks = totals.tasks >= FEWEST_PARTITIONS
        && (EMPTY_TASK_SHARE..1.0).contains(&(at.stage.empty_tasks / totals.tasks));
    has_many_empty_tasks
        || filtered.iter().any(|column| {
            scan.partition_columns.contains(column) || (is_by_time && scan.time_columns.contains(column))
        })
}

impl Explain for UnprunedScan {
    fn what(&self) -> String {
        let Self { partitions, read, kept, filter_columns, .. } = self;
        format!(
            "read all {partitions} partitions, and the filter on `{filter_columns}` kept {} of the {read} rows",
            percent(*kept / *read)
        )
    }

    fn fix(&self) -> String {
        let column =
            self.partition_columns.as_ref().map_or(String::new(), |columns| format!(" (`{columns}`)"));
        format!(
            "Add a plain condition on the partition column{column}, outside any UDF or OR, so that Spark skips the other partitions."
        )
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["partitions": self.partitions, "rows_read": self.read, "rows_kept": self.kept]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
