//! A query's final plan, flattened, without wrapper nodes and without literals.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::eventlog::event::{AccumulatorId, MetricInfo, PlanInfo};
use crate::text::{Fingerprint, NAME_LIMIT, expression, scrub, shorten};
use crate::units::{Bytes, Count, Millis, Nanos};

const DETAIL_LIMIT: usize = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeIndex(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    SortMerge,
    ShuffledHash,
    Broadcast,
    NestedLoop,
    Cartesian,
}

impl JoinKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::SortMerge => "sort-merge join",
            Self::ShuffledHash => "shuffled hash join",
            Self::Broadcast => "broadcast join",
            Self::NestedLoop => "nested-loop join",
            Self::Cartesian => "cartesian product",
        }
    }

    pub fn shuffles(self) -> bool {
        matches!(self, Self::SortMerge | Self::ShuffledHash)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    Join(JoinKind),
    Window,
    /// Python that is called once for each row.
    PythonRows,
    Write,
    Scan,
    Aggregate,
    Sort,
    Exchange,
    Broadcast,
    /// An exchange whose result was computed elsewhere in the plan.
    Reused,
    CachedScan,
    Subquery,
    AdaptiveRead,
    Limit,
    #[default]
    Other,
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub index: NodeIndex,
    pub operator: Operator,
    pub name: String,
    /// Keys and conditions. Of a scan or write: the table or path.
    pub detail: String,
    pub children: Vec<NodeIndex>,
    /// Names this node and all below it, literals included: equal nodes compute the same rows.
    pub computation: Fingerprint,
    /// Nodes between the same exchanges share a segment, and run in one stage.
    pub(super) segment: u32,
    pub rows: Option<Count>,
    /// Of an exchange or broadcast: the size in memory.
    pub data_size: Bytes,
    pub files: Count,
    pub file_bytes: Bytes,
    /// The time that the node reports for sorting, shuffling, listing files or broadcasting.
    pub time: Millis,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Parents before their children.
    pub nodes: Vec<Node>,
}

/// Tells which segment of a plan updates which accumulator.
#[derive(Default)]
pub struct Owners {
    writers: FxHashMap<AccumulatorId, u32>,
    /// An exchange also holds the metrics of the segment that reads it.
    readers: FxHashMap<AccumulatorId, u32>,
}

impl Plan {
    pub(super) fn new(info: &PlanInfo, values: &FxHashMap<AccumulatorId, Count>) -> (Self, Owners) {
        let mut builder = Builder { nodes: Vec::new(), owners: Owners::default(), values, segments: 0 };
        builder.visit(info, 0, false, &mut Vec::new());
        (Self { nodes: builder.nodes }, builder.owners)
    }

    /// The nodes that a stage ran, given the accumulators that it updated.
    pub(super) fn nodes_updating(&self, accumulators: &[AccumulatorId], owners: &Owners) -> Vec<NodeIndex> {
        let segments_in = |owners: &FxHashMap<_, u32>| -> Vec<u32> {
            let mut segments: Vec<u32> =
                accumulators.iter().filter_map(|id| owners.get(id).copied()).collect();
            segments.dedup();
            segments
        };
        let segments = Some(segments_in(&owners.writers)).filter(|found| !found.is_empty());
        let segments = segments.unwrap_or_else(|| segments_in(&owners.readers));
        self.nodes.iter().filter(|node| segments.contains(&node.segment)).map(|node| node.index).collect()
    }

    pub fn node(&self, index: NodeIndex) -> Option<&Node> {
        self.nodes.get(index.0 as usize)
    }

    /// The nodes whose rows flow into `node`.
    pub fn inputs<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let children = node.children.iter().filter_map(|&child| self.node(child));
        children.filter(|child| child.operator != Operator::Subquery)
    }

    /// `node` and the nodes below it, for as long as each has a single input.
    pub fn chain<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        std::iter::successors(Some(node), |node| {
            let mut inputs = self.inputs(node);
            inputs.next().filter(|_| inputs.next().is_none())
        })
    }

    /// The rows that `node` yields. Nodes that keep every row do not count them.
    pub fn rows_of(&self, node: &Node) -> Option<Count> {
        self.chain(node).find_map(|node| node.rows)
    }

    pub fn sides<'a>(&'a self, join: &'a Node) -> Option<[&'a Node; 2]> {
        let mut inputs = self.inputs(join);
        Some([inputs.next()?, inputs.next()?])
    }

    /// The table or path that `node`'s rows come from, if there is just one.
    pub fn origin<'a>(&'a self, node: &'a Node) -> Option<&'a str> {
        let scan = self.chain(node).find(|node| node.operator == Operator::Scan);
        scan.map(|scan| scan.detail.as_str()).filter(|origin| !origin.is_empty())
    }
}

impl Node {
    /// The columns that the node joins, groups, sorts or partitions by.
    pub fn keys(&self) -> Option<String> {
        let list = match self.operator {
            Operator::Exchange => self.detail.split_once("partitioning(")?.1.rsplit_once(", ?")?.0,
            Operator::Window => self.detail.split("], [").nth(1)?,
            _ => self.detail.split_once('[')?.1.split_once(']')?.0,
        };
        let list = [" ASC", " DESC", " NULLS FIRST", " NULLS LAST"]
            .iter()
            .fold(list.to_owned(), |list, word| list.replace(word, ""));
        Some(shorten(&list, 60)).filter(|list| list.contains(char::is_alphabetic))
    }

    /// Such as "sort-merge join on `customer_id`".
    pub fn describe(&self) -> String {
        let keyed = |what: &str, word: &str| match self.keys() {
            Some(keys) => format!("{what} {word} `{keys}`"),
            None => what.to_owned(),
        };
        let located = |what: &str, word: &str| match self.detail.as_str() {
            "" => what.to_owned(),
            location => format!("{what} {word} `{}`", shorten(location, 100)),
        };
        match self.operator {
            Operator::Join(kind @ (JoinKind::NestedLoop | JoinKind::Cartesian)) => kind.name().to_owned(),
            Operator::Join(kind) => keyed(kind.name(), "on"),
            Operator::Window => keyed("window", "over"),
            Operator::Aggregate => keyed("aggregation", "by"),
            Operator::Sort => keyed("sort", "by"),
            Operator::Exchange => keyed("shuffle", "by"),
            Operator::Scan => located("scan", "of"),
            Operator::Write => located("write", "to"),
            Operator::PythonRows => "Python UDF".to_owned(),
            Operator::Broadcast => "broadcast".to_owned(),
            _ => self.name.clone(),
        }
    }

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

        let mut children = Vec::new();
        let below = if operator == Operator::CachedScan { self.new_segment() } else { segment };
        for child in info.children.iter().filter(|_| !is_copy) {
            self.visit(child, below, operator == Operator::Reused, &mut children);
        }
        let own = Fingerprint::of(&expression::without_ids(&info.simple_string))
            .with(info.metadata.get("Location").unwrap_or_default());
        let computation =
            children.iter().fold(own, |all, child| all.and(self.nodes[child.0 as usize].computation));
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
