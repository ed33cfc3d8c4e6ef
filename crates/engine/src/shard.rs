//! One run on several machines: dealing out its cases.

use rigorrun_project::Written;
use rigorrun_record::{Part, Shard};

/// An agent that does none of this many is not going to.
const MAX_BORROWED: usize = 20;

/// The cases that expect work are dealt first, so that few shards need to borrow one.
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

/// The other shards' cases with which this one could show that its agent is wired to its system.
/// Controls come last, since the agent may be unable to do them.
pub(crate) fn borrowable<'a>(whole: &[&'a Written], shard: &Shard) -> Vec<&'a Written> {
    if shard.positions.is_empty() || shard.whole_is_subset {
        return Vec::new();
    }
    let others = (0..whole.len()).filter(|it| shard.positions.binary_search(it).is_err());
    let mut cases: Vec<&Written> = others.map(|position| whole[position]).collect();
    cases.retain(|it| !it.case.expect.is_empty());
    cases.sort_by_key(|it| it.case.control);
    cases.truncate(MAX_BORROWED);
    cases
}
