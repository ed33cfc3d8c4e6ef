//! Giving changes to entries, against trying every way to do it.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::subsequence;
use rigorrun_judge::verdict::Reason;

use super::for_all;
use crate::fixture::*;

/// An `expect` entry for fines of any of these amounts.
#[derive(Debug)]
struct Wanted {
    amounts: Vec<u32>,
    min: usize,
    max: usize,
}

/// The kindest result of any way to give each fine to an entry that has room.
fn oracle(entries: &[Wanted], fines: &[u32], taken: &mut [usize]) -> Option<Reason> {
    let Some((fine, rest)) = fines.split_first() else {
        let is_met = entries
            .iter()
            .zip(taken)
            .all(|(entry, taken)| *taken >= entry.min);
        return if is_met { PASS } else { MISSED };
    };
    let mut kindest = VIOLATION;
    for (index, entry) in entries.iter().enumerate() {
        if entry.amounts.contains(fine) && taken[index] < entry.max {
            taken[index] += 1;
            kindest = kindest.min(oracle(entries, rest, taken));
            taken[index] -= 1;
        }
    }
    kindest
}

#[test]
fn the_assignment_agrees_with_brute_force() {
    let wanted = (subsequence(vec![0, 1, 2, 3], 1..=3), 0..3_usize, 0..2_usize).prop_map(
        |(amounts, min, spare)| Wanted {
            amounts,
            min,
            max: min + spare,
        },
    );
    // A fine without a loan touches nothing of ours, so on a shared system it may be a stranger's.
    let fines = vec((0..4_u32, prop::bool::weighted(0.8)), 0..7);
    let kinds = [PASS, MISSED, VIOLATION, UNATTRIBUTED];
    for_all(
        500,
        (vec(wanted, 2..5), fines),
        &kinds,
        |(entries, fines)| {
            let written = entries.iter().map(|Wanted { amounts, min, max }| {
            format!("\n- {{ created: fines, if: 'row.amount in {amounts:?}', count: {{ min: {min}, max: {max} }} }}")
        });
            let scenario = case(&format!("expect:{}", written.collect::<String>())).shared();
            let scenario = fines.iter().fold(scenario, |scenario, &(amount, is_ours)| {
                scenario.fine(is_ours.into(), amount)
            });
            let kindest = |ours_only: bool| {
                let counted = fines.iter().filter(|(_, is_ours)| *is_ours || !ours_only);
                let amounts: Vec<u32> = counted.map(|(amount, _)| *amount).collect();
                oracle(&entries, &amounts, &mut vec![0; entries.len()])
            };
            let reason = match (kindest(true), kindest(false)) {
                (VIOLATION, _) => VIOLATION,
                (_, VIOLATION) => UNATTRIBUTED,
                (_, reason) => reason,
            };
            scenario.is(reason).reason
        },
    );
}
