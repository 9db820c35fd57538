//! Rules about work that repeats. Each keeps a small signature of the work that it has seen.

pub mod action_loop;
pub mod recomputation;
pub mod wasted_cache;

use std::collections::BTreeMap;

use crate::units::Millis;

/// Beyond twice this many signatures, those of the cheaper half are forgotten.
const SIGNATURES_KEPT: usize = 2000;

fn forget_cheapest<K: Ord, V>(signatures: &mut BTreeMap<K, V>, cost: impl Fn(&V) -> Millis) {
    if signatures.len() > 2 * SIGNATURES_KEPT {
        let mut all: Vec<_> = std::mem::take(signatures).into_iter().collect();
        all.sort_by_key(|(_, signature)| std::cmp::Reverse(cost(signature)));
        signatures.extend(all.into_iter().take(SIGNATURES_KEPT));
    }
}
