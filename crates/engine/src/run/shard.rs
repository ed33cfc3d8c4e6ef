//! Splits a run's cases among several machines.

use rigorrun_judge::case::Case;
use rigorrun_project::LoadedCase;
use rigorrun_record::{Run, Shard, ShardIndex};

/// An agent that does none of this many cases is unlikely to do any other.
const MAX_BORROWED: usize = 20;

/// Assigns cases in turn. Those that expect work go first, so that few shards have to borrow one.
pub(super) fn assign(all_cases: &[&LoadedCase], part: ShardIndex, whole_is_subset: bool) -> Shard {
    let mut order: Vec<usize> = (0..all_cases.len()).collect();
    order.sort_by_key(|&position| !expects_work(&all_cases[position].case));
    let mut positions = Vec::from_iter(order.into_iter().skip(part.index - 1).step_by(part.of));
    positions.sort();
    Shard {
        part,
        positions,
        whole_cases: all_cases.len(),
        whole_is_subset,
    }
}

/// A shard must show that its agent is connected to its system. If its own cases show no work, it
/// borrows these from other shards. Controls come last, since the agent may be unable to do them.
pub(super) fn borrowable<'a>(all_cases: &[&'a LoadedCase], shard: &Shard) -> Vec<&'a LoadedCase> {
    if shard.positions.is_empty() || shard.whole_is_subset {
        return Vec::new();
    }
    let others = (0..all_cases.len()).filter(|it| shard.positions.binary_search(it).is_err());
    let mut cases: Vec<&LoadedCase> = others.map(|position| all_cases[position]).collect();
    cases.retain(|it| expects_work(&it.case));
    cases.sort_by_key(|it| it.case.control);
    cases.truncate(MAX_BORROWED);
    cases
}

fn expects_work(case: &Case) -> bool {
    !case.expect.is_empty() && !case.expects_proof()
}

/// A shard borrows until its agent has done some work, or has done worse than miss a case.
pub(super) fn needs_to_borrow(run: &Run, case: &Case) -> bool {
    !run.shows_work()
        && run.borrowed_problems().next().is_none()
        && run.borrowed().iter().all(|it| it.case != case.id)
}
