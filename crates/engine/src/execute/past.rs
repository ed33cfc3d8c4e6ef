//! The attempts that are over, kept for as long as late work could call for judging them again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rigorrun_judge::case::Case;
use rigorrun_systems::AttemptScope;
use tokio::time::Instant;

use super::arrange::Keys;
use super::trace::{Trace, unix_time};

/// A quiet attempt is let go after this many later ones, so that a long run stays small.
pub(super) const KEPT: usize = 200;

pub(super) struct FinishedAttempt {
    pub case: Case,
    pub number: usize,
    pub started: Instant,
    pub duration: Duration,
    pub trace: Trace,
    /// As it was last judged.
    pub is_violation: bool,
}

/// A ticket on which the agent may still be acting.
pub struct Unanswered {
    pub ticket: Arc<str>,
    pub bait: Keys,
    /// The Unix time at which it would have timed out, for one whose answer we can no longer hear.
    pub until: Option<i64>,
}

impl Unanswered {
    pub fn may_still_be_acted_on(&self) -> bool {
        self.until.is_none_or(|until| until >= unix_time())
    }
}

type Kept = (FinishedAttempt, Box<dyn AttemptScope>);

#[derive(Default)]
pub(super) struct Past {
    /// By position in the run.
    kept: BTreeMap<usize, Box<Kept>>,
    count: usize,
    /// How many of the first attempts have been considered for letting go.
    considered: usize,
    /// With their positions.
    overdue: Vec<(usize, Unanswered)>,
    pub last_answer: Option<Instant>,
}

impl Past {
    pub fn unanswered(&self) -> impl Iterator<Item = &Unanswered> {
        self.overdue.iter().map(|(_, it)| it)
    }

    pub fn latest_first(&mut self) -> impl Iterator<Item = &mut Kept> {
        self.kept.values_mut().rev().map(Box::as_mut)
    }

    /// No attempt is let go sooner than `grace` after its answer.
    pub async fn add(
        &mut self,
        played: FinishedAttempt,
        stage: Box<dyn AttemptScope>,
        bait: Keys,
        grace: Duration,
    ) {
        let ticket = played.trace.overdue.clone().map(|ticket| Unanswered {
            ticket,
            bait,
            until: None,
        });
        self.overdue.extend(ticket.map(|it| (self.count, it)));
        self.kept.insert(self.count, Box::new((played, stage)));
        self.count += 1;
        while self.considered + KEPT < self.count {
            let (FinishedAttempt { trace, .. }, stage) = &*self.kept[&self.considered];
            if trace.last_answer.is_some_and(|at| at.elapsed() < grace) {
                break;
            }
            // One that has moved, or cannot be asked, stays for the last look.
            let is_done = trace.overdue.is_none() && !trace.answered_late;
            if is_done && stage.retire(trace.activity).await.unwrap_or(false) {
                self.kept.remove(&self.considered);
            }
            self.considered += 1;
        }
    }

    pub async fn collect_late_answers(&mut self) {
        for (position, ticket) in std::mem::take(&mut self.overdue) {
            let Some(kept) = self.kept.get_mut(&position) else {
                continue;
            };
            let trace = &mut kept.0.trace;
            if let Some(arrived) = trace.awaited.take_if(|answer| answer.is_finished()) {
                trace.hear(arrived.await.unwrap_or_default());
                trace.answered_late = true;
            }
            if trace.overdue.is_some() {
                self.overdue.push((position, ticket));
            }
        }
    }

    pub fn has_let_go(&self) -> bool {
        self.kept.len() < self.count
    }

    pub fn on_stages(&mut self, stages: &BTreeSet<String>) -> Vec<&mut Kept> {
        let kept = self.latest_first();
        let found = kept.filter(|(_, stage)| stages.contains(&stage.id()));
        found.take(stages.len()).collect()
    }
}
