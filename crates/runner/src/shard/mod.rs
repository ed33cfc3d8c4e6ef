//! One run on several machines: dealing out its cases, and joining the records.

mod fit;
mod merge;

use rigorrun_judge::record::{Part, Shard};

pub use merge::{Merged, merge};

use crate::project::Written;

/// The cases that expect work are dealt first, so that as many shards as can be have one: it shows
/// that the shard's agent is wired to its system.
pub(crate) fn deal(whole: &[&Written], part: Part, whole_is_subset: bool) -> Shard {
    let mut order: Vec<usize> = (0..whole.len()).collect();
    order.sort_by_key(|&position| whole[position].case.expect.is_empty());
    let hand = order.into_iter().skip(part.index - 1).step_by(part.of);
    let mut positions: Vec<usize> = hand.collect();
    positions.sort();
    Shard {
        part,
        positions,
        whole_cases: whole.len(),
        whole_is_subset,
    }
}
