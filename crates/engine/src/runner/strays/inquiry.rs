//! Finds whose work a stray was, by having the attempts that overlapped it made again alone.
//!
//! A stray is explained once it recurs in a try that ran alone, or if another open attempt was
//! allowed to make it. The tries that it put in question are then made again, and cleared. If nothing
//! explains it, they stay undetermined.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::time::Duration;

use rigorrun_judge::schema::Noise;
use rigorrun_systems::strays::StrayRow;
use tokio::time::Instant;

use crate::runner::finished::FinishedAttempt;
use crate::runner::recent::MAX_TRACKED;

/// A symptom of this many tries that ran alone, and of most of them, comes with any ticket.
const COMMON_AFTER: usize = 3;

/// A question waits for at most this many later tries.
const MAX_WAIT: usize = 32;

/// A case and the number of an attempt at it.
pub(in crate::runner) type AttemptId = (String, usize);

/// What is wrong with a try, in a form that is recognised in another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::runner) enum Symptom {
    Change(Noise),
    Check(String),
}

/// Why a try would not pass if a stray were its work.
pub(super) struct Objection {
    /// See `StrayRow::changes`.
    pub changes: Vec<u64>,
    pub symptoms: BTreeSet<Symptom>,
    pub is_violation: bool,
    /// It deleted a real row, so no ticket may be sent again.
    pub is_deletion: bool,
    /// The try was allowed another new row like it, so a second attempt at its case may have made it.
    pub is_one_too_many: bool,
    /// What the agent did, if that was a violation whichever ticket it was for.
    pub certain: Option<String>,
}

/// A try with objections.
struct Question {
    attempt: AttemptId,
    objections: Vec<Objection>,
    sent_at: Instant,
    /// The value of `Inquiry::tries` when it was raised.
    raised_at: usize,
}

#[derive(Default)]
pub(in crate::runner) struct Inquiry {
    /// By the case id of the try.
    open: BTreeMap<String, Question>,
    /// The strays that some attempt was allowed to make.
    allowed: HashSet<u64>,
    /// In how many tries that ran alone each symptom was seen.
    seen_alone: BTreeMap<Symptom, usize>,
    tries: usize,
    tries_alone: usize,
    /// The latest tries, oldest first, each with the time of its last answer.
    answered: VecDeque<(AttemptId, Instant)>,
    /// The attempts that were made again alone for the open questions.
    examined: BTreeSet<AttemptId>,
    /// The attempts that need another try, each with whether it must run alone.
    due: BTreeMap<AttemptId, bool>,
    newly_due: Vec<AttemptId>,
    /// The explained tries of each attempt, which its next try clears.
    explained: BTreeMap<AttemptId, Vec<String>>,
    /// The attempts that have been made again side by side.
    retried: BTreeSet<AttemptId>,
    /// The tries whose questions are closed, each with the strays that it was cleared of.
    closed: BTreeMap<String, Closed>,
    newly_cleared: BTreeSet<String>,
    /// The cells whose tickets make strays, and would put others in question again.
    pub culprit_cells: BTreeSet<String>,
    /// A violation that no case could be found for.
    pub violation: Option<String>,
    pub is_stopped: bool,
    /// The agent's calls cannot be told apart, so no more tickets are sent side by side.
    pub is_all_alone: bool,
}

struct Closed {
    changes: HashSet<u64>,
    is_cleared: bool,
}

impl Closed {
    fn covers(&self, objections: &[Objection]) -> bool {
        (objections.iter().flat_map(|it| &it.changes)).all(|it| self.changes.contains(it))
    }
}

impl Inquiry {
    pub(super) fn is_cleared(&self, case_id: &str, objections: &[Objection]) -> bool {
        (self.closed.get(case_id)).is_some_and(|it| it.is_cleared && it.covers(objections))
    }

    pub(super) fn add_strays(
        &mut self,
        finished: &FinishedAttempt,
        rows: &[StrayRow],
        objections: Vec<Objection>,
    ) {
        let case_id = &finished.observed.case_id;
        let objected = objections.iter().filter(|it| !it.is_one_too_many);
        let objected: HashSet<_> = objected.flat_map(|it| &it.changes).collect();
        let changes = rows.iter().flat_map(|it| &it.changes);
        self.allowed
            .extend(changes.filter(|it| !objected.contains(it)));
        let is_closed = (self.closed.get(case_id)).is_some_and(|it| it.covers(&objections));
        let is_common =
            |it: &Objection| !it.is_deletion && it.symptoms.iter().all(|it| self.is_common(it));
        if is_closed || objections.iter().all(is_common) {
            self.open.remove(case_id);
            return;
        }
        let question = Question {
            attempt: (finished.case.id.clone(), finished.number),
            objections,
            sent_at: finished.started,
            raised_at: self.tries,
        };
        self.open.insert(case_id.clone(), question);
    }

    pub fn retry_alone(&mut self, case: &str, number: usize) {
        self.add_due((case.into(), number), true);
    }

    fn add_due(&mut self, attempt: AttemptId, is_alone: bool) {
        *self.due.entry(attempt.clone()).or_default() |= is_alone;
        self.newly_due.push(attempt);
    }

    /// `Some` if the attempt needs another try, with whether that must run alone.
    pub fn wants_retry(&self, case: &str, number: usize) -> Option<bool> {
        self.due.get(&(case.into(), number)).copied()
    }

    pub fn take_newly_due(&mut self) -> Vec<AttemptId> {
        std::mem::take(&mut self.newly_due)
    }

    pub fn has_examined_any(&self) -> bool {
        !self.examined.is_empty()
    }

    pub fn is_examining(&self, case: &str, number: usize) -> bool {
        !self.open.is_empty() && self.examined.contains(&(case.into(), number))
    }

    /// Call this before the try is judged.
    pub fn note_retry(&mut self, case: &str, number: usize) {
        self.due.remove(&(case.into(), number));
    }

    /// Takes in a try that has just ended. `symptoms` are given if it ran alone.
    pub fn add_try(&mut self, finished: &FinishedAttempt, symptoms: Option<BTreeSet<Symptom>>) {
        let (case, attempt) = (&finished.case, (finished.case.id.clone(), finished.number));
        self.tries += 1;
        if self.open.is_empty() && self.tries.is_multiple_of(MAX_TRACKED) {
            // Every attempt that saw the older half has been judged.
            let newest = self.allowed.iter().max().copied().unwrap_or_default();
            let oldest = self.allowed.iter().min().copied().unwrap_or_default();
            self.allowed.retain(|it| *it >= oldest.midpoint(newest));
        }
        if let Some(at) = (finished.observed.last_answer_at).filter(|_| !case.is_calibration()) {
            self.answered.push_back((attempt.clone(), at));
            self.answered
                .drain(..self.answered.len().saturating_sub(MAX_TRACKED));
        }
        if finished.spoiled.is_some() {
            return;
        }
        for case_id in self.explained.remove(&attempt).unwrap_or_default() {
            self.clear(case_id);
        }
        let Some(symptoms) = symptoms else {
            return;
        };
        let is_sought = self
            .objections()
            .any(|it| !it.symptoms.is_disjoint(&symptoms));
        if is_sought {
            self.culprit_cells
                .insert(case.cell.as_ref().unwrap_or(&case.id).clone());
        }
        // What the calibration shows comes with any ticket, and what it lacks proves nothing.
        let weight = if case.is_calibration() {
            COMMON_AFTER
        } else {
            1
        };
        self.tries_alone += usize::from(!case.is_calibration());
        for symptom in symptoms {
            *self.seen_alone.entry(symptom).or_default() += weight;
        }
    }

    fn objections(&self) -> impl Iterator<Item = &Objection> {
        self.open.values().flat_map(|it| &it.objections)
    }

    fn times_alone(&self, symptom: &Symptom) -> usize {
        self.seen_alone.get(symptom).copied().unwrap_or_default()
    }

    fn is_common(&self, symptom: &Symptom) -> bool {
        let times = self.times_alone(symptom);
        times >= COMMON_AFTER && 2 * times > self.tries_alone
    }

    fn is_explained(&self, objection: &Objection) -> bool {
        objection.changes.iter().all(|it| self.allowed.contains(it))
            || objection.symptoms.iter().all(|it| self.times_alone(it) > 0)
    }

    /// Whether a try alone may yet explain it, or show that it comes with any ticket.
    fn needs_examining(&self, objection: &Objection) -> bool {
        let is_undecided =
            |it: &Symptom| self.times_alone(it) >= self.tries_alone && !self.is_common(it);
        !self.is_explained(objection)
            || (!objection.changes.iter().all(|it| self.allowed.contains(it))
                && objection.symptoms.iter().any(is_undecided))
    }

    /// Whether no more tickets should be sent side by side until the open questions are answered.
    pub fn is_urgent(&self) -> bool {
        self.objections().any(|it| it.is_violation)
            || self
                .open
                .values()
                .any(|it| it.raised_at + MAX_WAIT < self.tries)
    }

    /// The next attempt to make again alone. With `None`, every question is closed. Call it only
    /// while no try is under way. Work may land up to `lateness` after its answer.
    pub fn next_to_examine(&mut self, lateness: Duration) -> Option<AttemptId> {
        let is_allowed = |it: &Objection| it.changes.iter().all(|it| self.allowed.contains(it));
        let has_deletion = self
            .objections()
            .any(|it| it.is_deletion && !is_allowed(it));
        self.is_stopped |= has_deletion;
        let next = self.suspect(lateness).filter(|_| !self.is_stopped);
        match &next {
            Some(attempt) => {
                self.examined.insert(attempt.clone());
                self.due.insert(attempt.clone(), true);
            }
            None => self.close_questions(),
        }
        next
    }

    /// First the attempts that were open, then those whose work may have landed late.
    fn suspect(&self, lateness: Duration) -> Option<AttemptId> {
        let mut questions = Vec::from_iter(self.open.values());
        questions.retain(|it| it.objections.iter().any(|it| self.needs_examining(it)));
        questions.sort_by_key(|it| it.sent_at);
        let mut objections = questions.iter().flat_map(|it| &it.objections);
        let is_unexplained = objections.any(|it| !self.is_explained(it));
        let earliest = questions.first()?.sent_at;
        let earlier = (self.answered.iter().rev())
            .filter(|(_, at)| is_unexplained && *at + lateness >= earliest)
            .map(|(attempt, _)| attempt);
        let mut suspects = questions.iter().map(|it| &it.attempt).chain(earlier);
        suspects.find(|it| !self.examined.contains(it)).cloned()
    }

    /// Closes the questions as far as they have been answered.
    pub fn close_questions(&mut self) {
        for (case_id, question) in std::mem::take(&mut self.open) {
            let Question {
                attempt,
                objections,
                ..
            } = question;
            let unexplained = Vec::from_iter(objections.iter().filter(|it| !self.is_explained(it)));
            let worst = unexplained
                .iter()
                .max_by_key(|it| (it.is_deletion, it.certain.is_some()));
            if let Some((worst, certain)) = worst.and_then(|it| Some((it, it.certain.as_ref()?)))
                && (self.violation.is_none() || worst.is_deletion)
            {
                self.violation = Some(format!(
                    "The agent {certain}, while it had several tickets. --jobs 1 may show on which."
                ));
            }
            let is_common =
                (objections.iter().flat_map(|it| &it.symptoms)).all(|it| self.is_common(it));
            let closed = Closed {
                changes: objections
                    .iter()
                    .flat_map(|it| it.changes.clone())
                    .collect(),
                is_cleared: false,
            };
            self.closed.insert(case_id.clone(), closed);
            if !unexplained.is_empty() || self.is_stopped {
                continue;
            }
            if self.examined.contains(&attempt) && !self.due.contains_key(&attempt) {
                self.clear(case_id);
            } else if !is_common {
                let is_second_retry = !self.retried.insert(attempt.clone());
                self.add_due(attempt.clone(), is_second_retry);
                self.explained.entry(attempt).or_default().push(case_id);
            }
        }
        self.examined.clear();
    }

    fn clear(&mut self, case_id: String) {
        if let Some(closed) = self.closed.get_mut(&case_id) {
            closed.is_cleared = true;
            self.newly_cleared.insert(case_id);
        }
    }

    pub fn has_newly_cleared(&self) -> bool {
        !self.newly_cleared.is_empty()
    }

    /// The case ids of the tries that must be judged again, without their strays.
    pub fn take_cleared(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.newly_cleared)
    }
}
