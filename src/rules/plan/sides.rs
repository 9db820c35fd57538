//! The two sides of a join.

use crate::model::{Node, Operator, Plan, Side};
use crate::units::{Bytes, Count};

/// The rows of a join's left and right side.
pub fn rows_into(plan: &Plan, join: &Node) -> Option<(Count, Count)> {
    let [left, right] = plan.sides(join)?;
    plan.rows_of(left).zip(plan.rows_of(right))
}

/// The exchanges of a shuffled join whose small side could be broadcast.
pub struct Lopsided<'a> {
    pub small: &'a Node,
    pub large: &'a Node,
}

impl<'a> Lopsided<'a> {
    pub const SMALL: Bytes = Bytes::mib(100);
    pub const SIZE_RATIO: f64 = 10.0;

    pub fn of(plan: &'a Plan, node: &'a Node) -> Option<Self> {
        let kind = node.join().filter(|join| join.strategy.shuffles())?.kind?;
        let [left, right] = plan.sides(node)?.map(|side| exchange_of(plan, side));
        let (left, right) = left.zip(right)?;
        let choices = [
            (Side::Left, Self { large: left, small: right }),
            (Side::Right, Self { large: right, small: left }),
        ];
        let fits = |sides: &Self| {
            sides.small.data_size() < Self::SMALL
                && sides.large.data_size() / sides.small.data_size() >= Self::SIZE_RATIO
        };
        choices
            .into_iter()
            .find(|(large_side, sides)| kind.can_split(*large_side) && fits(sides))
            .map(|(_, sides)| sides)
    }
}

/// The exchange that feeds a side of a join directly, with nothing but a sort in between.
fn exchange_of<'a>(plan: &'a Plan, side: &'a Node) -> Option<&'a Node> {
    let passes_rows = |node: &&Node| {
        matches!(node.operator, Operator::Sort { .. } | Operator::AdaptiveRead { .. } | Operator::Reused)
    };
    let source = plan.chain(side).find(|node| !passes_rows(node))?;
    (matches!(source.operator, Operator::Exchange(_)) && source.data_size() > Bytes::ZERO).then_some(source)
}
