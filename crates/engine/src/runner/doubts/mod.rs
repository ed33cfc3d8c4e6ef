//! Work during one attempt that may be late work on an earlier ticket, which was already answered.
//!
//! Such work fails no attempt at first, and the current ticket is sent again. If the work recurs,
//! it belongs to the current case. If not, this attempt and the earlier ones are all undetermined.
//! The run still fails if the work is a violation whichever ticket it was for.

mod judge;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

pub(super) use judge::judge;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::verdict::Reason;
use tokio::time::Instant;

use super::MIN_WATCH_TIME;
use super::finished::{FinishedAttempt, tenant_of};
use super::recent::MAX_TRACKED;
use crate::attempt::AttemptContext;

const MAX_TRIES_PER_ATTEMPT: usize = 4;
/// Each retry may cost a wait, so only this many attempts of a run get any.
const MAX_RETRIED_ATTEMPTS: usize = 5;

/// Whether work on one ticket can show up during another in this run.
pub(super) fn can_arise(context: &AttemptContext) -> bool {
    !context.is_isolated && context.agent_may_work_after_answering()
}

struct AnsweredTicket {
    case_id: String,
    case: String,
    number: usize,
    tenant: Option<String>,
    answered_at: Instant,
    /// In lower case. Empty unless the system has seeded rows, whose names all attempts share.
    text: String,
    /// The texts by which the agent looked up rows during this ticket.
    lookups: Vec<String>,
    is_missed: bool,
    has_other_speakers: bool,
}

/// The earlier tickets that may have caused some of an attempt's changes.
#[derive(Default)]
pub(super) struct Suspects {
    /// Why each is suspected, by case id.
    tickets: BTreeMap<String, String>,
    /// A violation is in doubt because the agent used a text that one of them quotes.
    by_quote: bool,
    /// A violation is in doubt because one of them had only just been answered.
    by_timing: bool,
    /// A change to another tenant's row, which is a violation on any of these tickets.
    violation: Option<String>,
}

impl Suspects {
    fn cast_doubt_on_a_violation(&self) -> bool {
        self.by_quote || self.by_timing
    }
}

/// The attempt that is being sent again.
struct Retry {
    case: String,
    number: usize,
    tries: usize,
    suspects: Suspects,
}

#[derive(Default)]
pub(super) struct Doubts {
    /// Oldest first.
    tickets: VecDeque<AnsweredTicket>,
    retry: Option<Retry>,
    retried_attempts: usize,
    /// Some tickets were sent side by side, and their work was waited for.
    has_overlapped: bool,
    /// By case: how many tries had a violation that a quote put in doubt.
    recurrences: HashMap<String, usize>,
    /// The cases in which a doubted violation recurred on a retry.
    confirmed: HashSet<String>,
    /// The attempts that must be judged again as undetermined, by case id, each with the reason.
    doubted: BTreeMap<String, String>,
    /// The first `Suspects::violation` of the run.
    pub unassigned_violation: Option<String>,
}

impl Doubts {
    pub fn wants_retry(&self, case: &str, number: usize) -> bool {
        (self.retry.as_ref()).is_some_and(|it| it.case == case && it.number == number)
    }

    /// Cancels the retry of any other attempt. Returns the earliest moment for this try, if it
    /// must not closely follow an answer.
    pub fn start_try(&mut self, case: &str, number: usize) -> Option<Instant> {
        if !self.wants_retry(case, number) {
            self.cancel_retry();
        }
        self.retry.as_ref().filter(|it| it.suspects.by_timing)?;
        Some(self.tickets.back()?.answered_at + MIN_WATCH_TIME)
    }

    /// Makes no further try, so the retry's suspects stay in doubt.
    pub fn cancel_retry(&mut self) {
        if let Some(retry) = self.retry.take() {
            self.doubted.extend(retry.suspects.tickets);
        }
    }

    pub fn take_doubted(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.doubted)
    }

    /// Puts the suspects in doubt at once, for an attempt that gets no retry.
    pub fn add_suspects(&mut self, suspects: Suspects) {
        self.unassigned_violation = self.unassigned_violation.take().or(suspects.violation);
        self.doubted.extend(suspects.tickets);
    }

    /// Takes in a try that has just ended, and decides whether it needs another.
    pub fn add_try(
        &mut self,
        finished: &FinishedAttempt,
        reason: Option<Reason>,
        suspects: Suspects,
        schema: &Schema,
    ) {
        let (case, is_violation) = (&finished.case.id, reason == Some(Reason::Violation));
        if suspects.by_quote {
            *self.recurrences.entry(case.clone()).or_default() += 1;
        }
        if is_violation && self.retry.take().is_some() {
            self.confirmed.insert(case.clone());
        }
        if !is_violation && suspects.cast_doubt_on_a_violation() {
            self.request_retry(finished, suspects);
        } else {
            self.cancel_retry();
            self.add_suspects(suspects);
        }
        self.remember_ticket(finished, reason, schema);
    }

    fn request_retry(&mut self, finished: &FinishedAttempt, suspects: Suspects) {
        self.unassigned_violation = self.unassigned_violation.take().or(suspects.violation);
        self.retried_attempts += usize::from(self.retry.is_none());
        let retry = self.retry.get_or_insert_with(|| Retry {
            case: finished.case.id.clone(),
            number: finished.number,
            tries: 0,
            suspects: Suspects::default(),
        });
        retry.tries += 1;
        retry.suspects.by_timing |= suspects.by_timing;
        retry.suspects.tickets.extend(suspects.tickets);
        if retry.tries >= MAX_TRIES_PER_ATTEMPT || self.retried_attempts > MAX_RETRIED_ATTEMPTS {
            self.cancel_retry();
        }
    }

    fn remember_ticket(
        &mut self,
        finished: &FinishedAttempt,
        reason: Option<Reason>,
        schema: &Schema,
    ) {
        let FinishedAttempt { case, observed, .. } = finished;
        let Some(answered_at) = observed.last_answer_at else {
            return;
        };
        self.has_overlapped |= observed.is_concurrent;
        if self.tickets.len() == MAX_TRACKED {
            self.tickets.pop_front();
        }
        let selections = observed.evidence.after.selections.iter();
        self.tickets.push_back(AnsweredTicket {
            case_id: observed.case_id.clone(),
            case: case.id.clone(),
            number: finished.number,
            tenant: tenant_of(case).cloned(),
            answered_at,
            text: match schema.named.is_empty() {
                true => String::new(),
                false => observed.sent_text.to_lowercase(),
            },
            lookups: selections.map(|it| it.by.clone()).collect(),
            is_missed: reason == Some(Reason::Missed),
            has_other_speakers: case.other_tickets().next().is_some(),
        });
    }

    /// Each earlier ticket can explain one try, and two tries in a row may be chance. After tickets side
    /// by side, nearly all are earlier, and they must not use up the tries.
    fn tries_explained_by(&self, tickets: usize) -> usize {
        match self.has_overlapped {
            true => tickets.clamp(2, MAX_TRIES_PER_ATTEMPT - 1),
            false => tickets.max(2),
        }
    }

    /// Whether this case's violations count at once: because one has recurred before, or because
    /// the retries are used up and some case's violation recurred.
    fn is_beyond_doubt(&self, case: &str) -> bool {
        self.confirmed.contains(case)
            || (self.retried_attempts >= MAX_RETRIED_ATTEMPTS && !self.confirmed.is_empty())
    }

    /// The tickets of other attempts that were answered before this one started.
    fn tickets_before(
        &self,
        finished: &FinishedAttempt,
    ) -> impl Iterator<Item = &AnsweredTicket> + use<'_> {
        let (started, case, number) = (finished.started, finished.case.id.clone(), finished.number);
        (self.tickets.iter())
            .filter(move |it| it.answered_at <= started && (&it.case, it.number) != (&case, number))
    }
}
