//! The plan parser, on the plans that five versions of Spark log for the same queries.

use ignis::eventlog::event::UnparsedPlan;
use ignis::model::{Operator, Plan};
use serde_json::Value;

use crate::support::*;

const VERSIONS: [&str; 5] = ["2.4", "3.0", "3.3", "3.5", "4.3"];

/// A query of `scripts/plans`, and an operator that its plan has in every version.
const EXPECTED: [(&str, &str); 30] = [
    ("inner_sort_merge", "inner sort-merge join [customer_id]"),
    ("full_outer", "full outer sort-merge join [InnerId]"),
    ("left_broadcast", "left broadcast join [customer_id]"),
    ("left_semi", "semi sort-merge join [customer_id]"),
    ("left_anti", "anti sort-merge join [customer_id]"),
    ("right_outer", "right sort-merge join [customer_id]"),
    ("shuffled_hash", "inner shuffled hash join [customer_id]"),
    ("two_keys", "inner sort-merge join [customer_id, InnerId]"),
    ("cast_key", "inner sort-merge join [id]"),
    ("join_with_condition", "inner sort-merge join [customer_id] if (amount > low)"),
    ("nested_loop", "nested-loop join [] if"),
    ("cartesian", "cartesian product []"),
    ("window_partitioned", "window [customer_id] by [updated_at]"),
    ("window_global", "window [] by [updated_at]"),
    ("window_unordered", "window [customer_id] by []"),
    ("top_n", "window [customer_id] by ["),
    ("aggregate", "aggregate [customer_id]"),
    ("count_distincts", "Expand { is_for_distincts: true }"),
    ("explode", "generate [tag]"),
    ("repartition_number", "exchange RoundRobin UserNumber"),
    ("repartition_column", "exchange hash [customer_id]"),
    ("repartition_one", "UserNumber"),
    ("coalesce_one", "Coalesce { partitions: Count(1) }"),
    ("sort", "exchange range ["),
    ("pruned_scan", "Columnar scan, pruned"),
    ("filtered_scan", "filter on [region]"),
    ("csv_scan", "Csv scan, whole"),
    ("cached_scan", "CachedScan"),
    ("python_udf", "Python {"),
    ("write", "write file:/data/out"),
];

fn describe(operator: &Operator) -> String {
    use ignis::model::Partitioning::{Hash, Range};
    let names = |keys: &[_]| format!("[{}]", ignis::text::Masked::join(keys, ", "));
    match operator {
        Operator::Join(join) => {
            let condition =
                join.condition.as_ref().map(|condition| format!(" if {condition}")).unwrap_or_default();
            let kind = join.kind.map_or("unknown", |kind| kind.name());
            format!("{kind} {} {}{condition}", join.strategy.name(), names(&join.keys))
        }
        Operator::Window { partition_keys, order_keys } => {
            format!("window {} by {}", names(partition_keys), names(order_keys))
        }
        Operator::Aggregate(aggregate) => format!("aggregate {}", names(&aggregate.keys)),
        Operator::Generate { columns } => format!("generate {}", names(columns)),
        Operator::Exchange(exchange) => match &exchange.partitioning {
            Hash(keys) => format!("exchange hash {} {:?}", names(keys), exchange.origin),
            Range(keys) => format!("exchange range {} {:?}", names(keys), exchange.origin),
            other => format!("exchange {other:?} {:?}", exchange.origin),
        },
        Operator::Scan(scan) => {
            let extent = if scan.has_partition_filter { "pruned" } else { "whole" };
            format!("{:?} scan, {extent}", scan.format)
        }
        Operator::Filter { columns, .. } => format!("filter on {}", names(columns)),
        Operator::Write(write) => format!("write {}", write.target),
        other => format!("{other:?}"),
    }
}

#[test]
fn each_version_gives_the_same_operators() {
    let mut wrong = Vec::new();
    for version in VERSIONS {
        let file = std::fs::read_to_string(repository(&format!("tests/plans/spark-{version}.json"))).unwrap();
        let plans: Value = file.parse().unwrap();
        for (query, expected) in EXPECTED {
            let plan = Plan::parse(&UnparsedPlan::new(&plans[query].to_string())).unwrap();
            let operators: Vec<_> = plan.nodes.iter().map(|node| describe(&node.operator)).collect();
            if !operators.iter().any(|operator| operator.contains(expected)) {
                wrong.push(format!("{version} {query}: {operators:?}"));
            }
            assert!(plan.nodes.iter().all(|node| node.operator != Operator::Unknown), "{version} {query}");
            assert_lacks(serde_json::to_string(&plan).unwrap(), "LITERAL");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
