//! A plan as the rows of a tree.

use crate::model::{NodeIndex, NodeOutline};
use crate::units::{Bytes, Count};

pub struct PlanRow {
    /// The lines of the tree, to the left of the node.
    pub branches: String,
    pub name: String,
    pub detail: String,
    pub figures: String,
    pub is_guilty: bool,
}

/// Deeper levels are not indented further, or a long plan would be mostly indentation.
const DEEPEST_INDENT: usize = 40;

pub fn rows(nodes: &[NodeOutline], guilty: Option<NodeIndex>) -> Vec<PlanRow> {
    let mut rows = Vec::new();
    // Each node with its own branch, and the indentation that it hands down.
    let mut pending = vec![(NodeIndex(0), String::new(), String::new())];
    while let Some((index, branches, below)) = pending.pop().filter(|_| rows.len() < nodes.len()) {
        let Some(node) = nodes.get(index.0 as usize) else { continue };
        let figures = [
            node.rows.filter(|&rows| rows > Count::ZERO).map(|rows| rows.noun("row")),
            (node.data_size > Bytes::ZERO).then(|| node.data_size.to_string()),
            (node.files > Count::ZERO).then(|| format!("{} in {}", node.file_bytes, node.files.noun("file"))),
        ];
        let figures = figures.into_iter().flatten().collect::<Vec<_>>().join(", ");
        rows.push(PlanRow {
            branches,
            name: node.name.to_string(),
            detail: node.detail.to_string(),
            figures,
            is_guilty: guilty == Some(index),
        });
        for (position, &child) in node.children.iter().enumerate().rev() {
            let (branch, indent) =
                if position + 1 == node.children.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
            let indent = if below.chars().count() < DEEPEST_INDENT { indent } else { "" };
            pending.push((child, format!("{below}{branch}"), format!("{below}{indent}")));
        }
    }
    rows
}
