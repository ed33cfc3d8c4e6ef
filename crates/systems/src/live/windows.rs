//! Which attempts are being arranged, and whose tickets the agent may be working on.
//!
//! An attempt's window is open from just before its ticket until it has been read for its verdict.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use crate::Sharing;

/// Bounds the cost of a stray that comes while no window is open.
const MAX_CLOSED: usize = 64;

#[derive(Default)]
pub(super) struct Windows {
    /// The attempt that has the system to itself, if the latest one does.
    pub alone: Option<usize>,
    /// The attempt that was last opened, or last had a step applied.
    pub arranging: Option<usize>,
    /// The attempt whose ticket was sent last.
    pub last_sent: Option<usize>,
    /// Some attempts of the run have shared the system.
    pub has_overlapped: bool,
    /// How long after its window an attempt's work is still expected.
    pub lateness: Duration,
    /// The attempts whose steps are being applied. Like the next three, it holds none that runs alone.
    pub building: BTreeSet<usize>,
    /// The attempts that are being arranged while no ticket is open, to see the side effects.
    pub measured: BTreeSet<usize>,
    pub unsent: BTreeSet<usize>,
    pub open: BTreeSet<usize>,
    /// Oldest first.
    closed: VecDeque<(usize, Instant)>,
}

/// The attempts whose work a change may be, if it says nothing about that itself.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Candidates {
    /// Empty while arranging is all that goes on.
    pub attempts: Vec<usize>,
    /// There is just one, and no other can still be at work.
    pub is_certain: bool,
}

impl Windows {
    pub fn add(&mut self, attempt: usize, sharing: Sharing) {
        self.arranging = Some(attempt);
        self.alone = (sharing == Sharing::Alone).then_some(attempt);
        if self.alone.is_some() {
            self.building.clear();
            self.measured.clear();
            self.open.clear();
            self.closed.clear();
            return;
        }
        self.has_overlapped = true;
        self.building.insert(attempt);
        self.unsent.insert(attempt);
        if sharing == Sharing::ArrangedBetweenTickets {
            self.measured.insert(attempt);
        }
    }

    pub fn open(&mut self, attempt: usize) {
        self.last_sent = Some(attempt);
        if self.unsent.remove(&attempt) {
            self.open.insert(attempt);
        }
    }

    /// An attempt whose ticket was never sent stays `unsent`.
    pub fn close(&mut self, attempt: usize) {
        self.building.remove(&attempt);
        self.measured.remove(&attempt);
        if self.open.remove(&attempt) {
            self.closed.retain(|(_, at)| at.elapsed() <= self.lateness);
            self.closed.push_back((attempt, Instant::now()));
            self.closed
                .drain(..self.closed.len().saturating_sub(MAX_CLOSED));
        }
    }

    /// Its bait is in place, and other tickets may be open, but its own has not been sent.
    pub fn is_waiting(&self, attempt: usize) -> bool {
        self.unsent.contains(&attempt)
            && !self.building.contains(&attempt)
            && !self.measured.contains(&attempt)
    }

    pub fn is_candidate(&self, attempt: usize) -> bool {
        self.closed.iter().any(|(it, _)| *it == attempt)
    }

    pub fn candidates(&self) -> Candidates {
        let (attempts, may_be_late) = if let Some(attempt) = self.alone {
            (vec![attempt], false)
        } else if !self.open.is_empty() {
            let last_closed = self.closed.back();
            (
                Vec::from_iter(self.open.iter().copied()),
                last_closed.is_some_and(|(_, at)| at.elapsed() <= self.lateness),
            )
        } else if self.measured.is_empty() {
            (self.closed.iter().map(|(it, _)| *it).collect(), false)
        } else {
            (Vec::new(), false)
        };
        Candidates {
            is_certain: attempts.len() == 1 && !may_be_late,
            attempts,
        }
    }
}
