//! A query's final plan, flattened, without wrapper nodes and without literals.

mod build;
mod computation;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::eventlog::event::AccumulatorId;
use crate::text::{Fingerprint, shorten};
use crate::units::{Bytes, Count, Millis};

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub index: NodeIndex,
    pub operator: Operator,
    pub name: String,
    /// Keys and conditions. Of a scan or write: the table or path.
    pub detail: String,
    pub children: Vec<NodeIndex>,
    /// Of a node that does costly work: the same wherever that work is done on the same input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computation: Option<Fingerprint>,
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

    /// The indices of `node` and of everything below it, which follow it without a gap.
    pub fn subtree(&self, node: &Node) -> std::ops::RangeInclusive<NodeIndex> {
        let last = std::iter::successors(Some(node), |node| self.node(*node.children.last()?)).last();
        node.index..=last.unwrap_or(node).index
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
}
