//! Tells when a change to one attempt's bait may be another attempt's work. It does no I/O.
//!
//! No ticket names a decoy, or bait whose ticket has not been sent. A change to those comes from a
//! statement without a `WHERE`, a write to the wrong row, or a worker. From then on, such a kind of
//! change says nothing about its attempt, whichever bait it strikes.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use rigorrun_judge::schema::Noise;
use tokio::time::Instant;

use super::layout::RowId;

/// A loop over rows may strike a named record this long before its first decoy.
const LOOK_BACK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Sweeps {
    kinds: BTreeSet<Noise>,
    /// Oldest first.
    recent: VecDeque<BaitChange>,
}

struct BaitChange {
    at: Instant,
    attempt: usize,
    row: RowId,
    kinds: BTreeSet<Noise>,
}

impl Sweeps {
    pub fn covers(&self, kinds: &BTreeSet<Noise>) -> bool {
        !self.kinds.is_disjoint(kinds)
    }

    /// Notes a change that went to the attempt whose bait it struck.
    pub fn remember(&mut self, attempt: usize, row: RowId, kinds: BTreeSet<Noise>) {
        let old = self
            .recent
            .partition_point(|it| it.at.elapsed() > LOOK_BACK);
        self.recent.drain(..old);
        self.recent.push_back(BaitChange {
            at: Instant::now(),
            attempt,
            row,
            kinds,
        });
    }

    /// Notes a change to bait that no ticket named. Returns the rows, each with its attempt, that a
    /// change of that kind has just struck too.
    pub fn add(&mut self, kinds: &BTreeSet<Noise>) -> Vec<(usize, RowId)> {
        let new = BTreeSet::from_iter(kinds.difference(&self.kinds).cloned());
        let struck = (self.recent.iter())
            .filter(|it| !it.kinds.is_disjoint(&new) && it.at.elapsed() <= LOOK_BACK)
            .map(|it| (it.attempt, it.row.clone()))
            .collect();
        self.kinds.extend(new);
        struck
    }
}
