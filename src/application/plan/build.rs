//! From the plan that Spark logs to ours.

use rustc_hash::FxHashMap;

use super::{JoinKind, Node, NodeIndex, Operator, Owners, Plan, computation};
use crate::eventlog::event::{AccumulatorId, MetricInfo, PlanInfo};
use crate::text::{Fingerprint, NAME_LIMIT, expression, scrub, shorten};
use crate::units::{Bytes, Count, Millis, Nanos};

const DETAIL_LIMIT: usize = 500;

impl Plan {
    pub(in crate::application) fn new(
        info: &PlanInfo,
        values: &FxHashMap<AccumulatorId, Count>,
    ) -> (Self, Owners) {
        let mut builder = Builder {
            nodes: Vec::new(),
            lineages: Vec::new(),
            owners: Owners::default(),
            values,
            segments: 0,
        };
        builder.visit(info, 0, false, &mut Vec::new());
        (Self { nodes: builder.nodes }, builder.owners)
    }
}

impl Operator {
    /// Vendors add prefixes (`Photon`, `Gpu`), so names are matched by their parts.
    fn of(name: &str, text: &str) -> Self {
        let name = name.split(' ').find(|word| *word != "Execute").unwrap_or(name);
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        // Spark's code for a plain Python UDF whose rows travel in Arrow batches.
        let is_arrow_row_udf = name == "ArrowEvalPython" && text.ends_with(", 101");
        match name {
            _ if has(&["NestedLoopJoin"]) => Self::Join(JoinKind::NestedLoop),
            _ if has(&["CartesianProduct"]) => Self::Join(JoinKind::Cartesian),
            _ if has(&["SortMergeJoin"]) => Self::Join(JoinKind::SortMerge),
            _ if has(&["BroadcastHashJoin"]) => Self::Join(JoinKind::Broadcast),
            _ if has(&["HashJoin"]) => Self::Join(JoinKind::ShuffledHash),
            _ if has(&["Reused"]) => Self::Reused,
            _ if has(&["BroadcastExchange"]) => Self::Broadcast,
            _ if name.ends_with("Exchange") || name.ends_with("ExchangeSink") => Self::Exchange,
            _ if has(&["ShuffleRead"]) => Self::AdaptiveRead,
            _ if has(&["Subquery"]) => Self::Subquery,
            _ if has(&["InMemoryTableScan"]) => Self::CachedScan,
            _ if has(&["Scan"]) && !has(&["LocalTable"]) && !text.contains("ExistingRDD") => Self::Scan,
            _ if has(&["BatchEvalPython"]) || is_arrow_row_udf => Self::PythonRows,
            _ if has(&["InsertInto", "AppendData", "Overwrite", "AsSelect", "WriteTo", "WriteInto"]) => {
                Self::Write
            }
            _ if has(&["Window"]) => Self::Window,
            _ if has(&["Agg"]) => Self::Aggregate,
            _ if has(&["Limit", "TakeOrdered"]) => Self::Limit,
            _ if has(&["Sort"]) => Self::Sort,
            _ => Self::Other,
        }
    }
}

impl Node {
    fn measure(&mut self, metric: &MetricInfo, value: Option<Count>) {
        let Count(number) = value.unwrap_or_default();
        match &*metric.name {
            "number of output rows" | "shuffle records written" => {
                self.rows = value.max(self.rows).or(Some(Count::ZERO))
            }
            "data size" => self.data_size = Bytes(number),
            "number of files read" | "number of written files" => self.files = Count(number),
            "size of files read" | "written output" => self.file_bytes = Bytes(number),
            "sort time" | "shuffle write time" | "fetch wait time" | "metadata time" | "time to collect"
            | "time to build" | "time to broadcast" => {
                self.time +=
                    if metric.metric_type == "nsTiming" { Nanos(number).into() } else { Millis(number) };
            }
            _ => {}
        }
    }
}

struct Builder<'a> {
    nodes: Vec<Node>,
    /// For each node: where its rows come from.
    lineages: Vec<Fingerprint>,
    owners: Owners,
    values: &'a FxHashMap<AccumulatorId, Count>,
    segments: u32,
}

impl Builder<'_> {
    /// Adds the nodes of `info`, and appends the topmost to `siblings`. Below a reused exchange
    /// stands a copy of a subtree that ran elsewhere, of which only the top is kept.
    fn visit(&mut self, info: &PlanInfo, parent_segment: u32, is_copy: bool, siblings: &mut Vec<NodeIndex>) {
        const WRAPPERS: [&str; 6] = [
            "WholeStageCodegen",
            "InputAdapter",
            "QueryStage",
            "AdaptiveSparkPlan",
            "ColumnarToRow",
            "RowToColumnar",
        ];
        let is_wrapper = WRAPPERS.iter().any(|wrapper| info.node_name.contains(wrapper));
        let operator =
            if is_wrapper { Operator::Other } else { Operator::of(&info.node_name, &info.simple_string) };
        let segment = match operator {
            Operator::Exchange | Operator::Broadcast | Operator::Subquery => self.new_segment(),
            _ => parent_segment,
        };
        for metric in &info.metrics {
            if operator == Operator::Exchange && !metric.name.contains("written") {
                self.owners.readers.entry(metric.accumulator_id).or_insert(parent_segment);
            } else if !is_copy && operator != Operator::Reused {
                self.owners.writers.insert(metric.accumulator_id, segment);
            }
        }
        if is_wrapper {
            return info.children.iter().for_each(|child| self.visit(child, segment, is_copy, siblings));
        }

        let index = NodeIndex(self.nodes.len() as u32);
        siblings.push(index);
        let (name, detail) = name_and_detail(info, operator);
        let mut node = Node { index, operator, name, detail, segment, ..Node::default() };
        for metric in &info.metrics {
            node.measure(metric, self.values.get(&metric.accumulator_id).copied());
        }
        self.nodes.push(node);
        self.lineages.push(Fingerprint::default());

        let mut children = Vec::new();
        let below = if operator == Operator::CachedScan { self.new_segment() } else { segment };
        for child in info.children.iter().filter(|_| !is_copy) {
            self.visit(child, below, operator == Operator::Reused, &mut children);
        }
        let inputs = children.iter().map(|child| self.lineages[child.0 as usize]);
        let (lineage, computation) = computation::identify(info, operator, inputs);
        self.lineages[index.0 as usize] = lineage;
        let node = &mut self.nodes[index.0 as usize];
        (node.children, node.computation) = (children, computation);
    }

    fn new_segment(&mut self) -> u32 {
        self.segments += 1;
        self.segments
    }
}

fn name_and_detail(info: &PlanInfo, operator: Operator) -> (String, String) {
    let words = if matches!(info.node_name.split(' ').next(), Some("Scan" | "Execute")) { 2 } else { 1 };
    let name = info.node_name.split([' ', '(']).take(words).collect::<Vec<_>>().join(" ");
    let arguments = info.simple_string.strip_prefix(&*name).unwrap_or(&info.simple_string).trim_start();
    let detail = match operator {
        Operator::Scan => scrub(scan_location(info), NAME_LIMIT),
        Operator::Write => {
            let target =
                arguments.split([',', ' ']).next().filter(|target| !target.contains(['$', '[', '#']));
            scrub(&target.unwrap_or_default().replace('`', ""), NAME_LIMIT)
        }
        Operator::Other
        | Operator::CachedScan
        | Operator::Reused
        | Operator::Subquery
        | Operator::Broadcast
            if !name.ends_with("Filter") =>
        {
            String::new()
        }
        _ => shorten(
            expression::without_literals(arguments, DETAIL_LIMIT).trim_end_matches(", ?"),
            DETAIL_LIMIT,
        ),
    };
    (scrub(&name, 60), detail)
}

/// The table's name, or else the first path.
fn scan_location<'a>(info: &'a PlanInfo) -> &'a str {
    if let Some((_, relation)) = info.node_name.split_once("JDBCRelation(") {
        return relation.rsplit_once(") [").map_or(relation, |(table, _)| table);
    }
    let table = info.node_name.split(' ').skip(1).find(|word| word.contains('.') && !word.contains('/'));
    let location =
        info.metadata.get("Location").or_else(|| Some(info.simple_string.split_once("Location: ")?.1));
    let path = location.and_then(|location| location.split_once('[')?.1.split([',', ']']).next());
    table.or(path).or(info.node_name.split(' ').nth(1)).unwrap_or_default()
}
