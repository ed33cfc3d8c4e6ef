//! The finished attempts that are still tracked, so that late work can have them judged again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rigorrun_systems::{AttemptScope, SystemError};
use tokio::time::Instant;
use tracing::debug;

use super::finished::FinishedAttempt;
use crate::attempt::RowKeys;
use crate::clock::unix_time;

/// Only this many attempts are tracked, to bound a long run's memory. A later write to an older
/// one makes the run undetermined.
pub(super) const MAX_TRACKED: usize = 200;

/// A ticket on which the agent may still be acting.
pub struct UnansweredTicket {
    pub text: Arc<str>,
    pub bait: RowKeys,
    /// For a ticket from before a resume, whose answer cannot arrive: its timeout, in Unix time.
    pub expires_at: Option<i64>,
}

impl UnansweredTicket {
    pub fn may_still_be_acted_on(&self) -> bool {
        self.expires_at.is_none_or(|time| time >= unix_time())
    }
}

pub(super) struct TrackedAttempt {
    pub finished: FinishedAttempt,
    pub scope: Box<dyn AttemptScope>,
}

#[derive(Default)]
pub(super) struct RecentAttempts {
    /// By position in the run.
    tracked: BTreeMap<usize, Box<TrackedAttempt>>,
    added: usize,
    /// The position of the oldest attempt that has not been considered for retirement.
    next_to_retire: usize,
    /// Each with its attempt's position.
    unanswered: Vec<(usize, UnansweredTicket)>,
    pub last_answer_at: Option<Instant>,
}

impl RecentAttempts {
    pub fn add(&mut self, finished: FinishedAttempt, scope: Box<dyn AttemptScope>, bait: RowKeys) {
        self.last_answer_at = self.last_answer_at.max(finished.observed.last_answer_at);
        if let Some(text) = finished.observed.overdue_ticket.clone() {
            let ticket = UnansweredTicket {
                text,
                bait,
                expires_at: None,
            };
            self.unanswered.push((self.added, ticket));
        }
        self.tracked
            .insert(self.added, Box::new(TrackedAttempt { finished, scope }));
        self.added += 1;
    }

    /// Stops tracking the attempts beyond `MAX_TRACKED`, once `grace` has passed since their answers.
    pub async fn retire_old(&mut self, grace: Duration) {
        while self.next_to_retire + MAX_TRACKED < self.added {
            let TrackedAttempt { finished, scope } = &*self.tracked[&self.next_to_retire];
            let observed = &finished.observed;
            if observed
                .last_answer_at
                .is_some_and(|at| at.elapsed() < grace)
            {
                break;
            }
            // An attempt that has new activity, or cannot be polled, is kept for the last look.
            let is_done = observed.overdue_ticket.is_none() && !observed.answered_late;
            if is_done && scope.retire(observed.activity).await.unwrap_or(false) {
                self.tracked.remove(&self.next_to_retire);
            }
            self.next_to_retire += 1;
        }
    }

    /// One read serves the polls of all scopes.
    pub async fn bring_up_to_date(&self) -> Result<(), SystemError> {
        match self.tracked.values().next_back() {
            Some(newest) => newest.scope.activity().await.map(drop),
            None => Ok(()),
        }
    }

    pub fn has_retired_any(&self) -> bool {
        self.tracked.len() < self.added
    }

    pub fn unanswered(&self) -> impl Iterator<Item = &UnansweredTicket> {
        self.unanswered.iter().map(|(_, ticket)| ticket)
    }

    /// Stores the answers that have arrived since their attempts timed out.
    pub async fn collect_late_answers(&mut self) {
        for (position, ticket) in std::mem::take(&mut self.unanswered) {
            let Some(tracked) = self.tracked.get_mut(&position) else {
                continue;
            };
            let finished = &mut tracked.finished;
            if let Some(answer) = finished
                .observed
                .pending_answer
                .take_if(|it| it.is_finished())
            {
                debug!(parent: &finished.span(), "the answer arrived late");
                finished
                    .observed
                    .add_answer(answer.await.unwrap_or_default());
                finished.observed.answered_late = true;
            }
            if finished.observed.overdue_ticket.is_some() {
                self.unanswered.push((position, ticket));
            }
        }
    }

    pub fn newest_first(&mut self) -> impl Iterator<Item = &mut TrackedAttempt> {
        self.tracked.values_mut().rev().map(Box::as_mut)
    }

    pub fn with_scopes(&mut self, ids: &BTreeSet<String>) -> Vec<&mut TrackedAttempt> {
        let found = self
            .newest_first()
            .filter(|it| ids.contains(&it.scope.id()));
        found.take(ids.len()).collect()
    }
}
