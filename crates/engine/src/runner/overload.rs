//! Tells when a try may have been spoiled by our own load, so that it is made again.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use rigorrun_judge::verdict::Judgement;

use super::finished::FinishedAttempt;
use crate::attempt::{MAX_PAUSE, Slots};

/// An attempt whose tries were spoiled this often runs alone.
const MAX_SPOILED_SIDE_BY_SIDE: usize = 2;
const MAX_SPOILED: usize = 5;

/// For a busy agent that does not say how long to wait. It doubles with each try.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// An agent that catches its errors may answer as usual, and say this.
const PHRASES: [&str; 19] = [
    "database is locked",
    "table is locked",
    "sqlite_busy",
    "deadlock",
    "lock wait timeout",
    "could not serialize",
    "too many requests",
    "too many connections",
    "too many clients",
    "rate limit",
    "rate-limit",
    "overloaded",
    "at capacity",
    "again later",
    "try later",
    "again in a",
    "temporarily unavailable",
    "is busy",
    "m busy",
];

#[derive(Default)]
pub(super) struct Overload {
    /// How many tries were spoiled, by case and number.
    spoiled: HashMap<(String, usize), usize>,
    /// The phrases that the agent also says when it has one ticket.
    usual_phrases: BTreeSet<&'static str>,
}

impl Overload {
    pub fn must_run_alone(&self, case: &str, number: usize) -> bool {
        let spoiled = self.spoiled.get(&(case.into(), number));
        spoiled.is_some_and(|it| *it >= MAX_SPOILED_SIDE_BY_SIDE)
    }

    /// Takes in a try that has just ended, and eases the load if it shows any. Returns why it is
    /// spoiled, if it is.
    pub fn add_try(
        &mut self,
        finished: &FinishedAttempt,
        judgement: &Judgement,
        slots: &Slots,
    ) -> Option<&'static str> {
        let observed = &finished.observed;
        let claims = observed.exchanges.iter().flat_map(|it| &it.claim);
        let claims = Vec::from_iter(claims.map(|it| it.to_lowercase()));
        let mut phrases =
            (PHRASES.into_iter()).filter(|it| claims.iter().any(|text| text.contains(it)));
        let why = if observed.is_concurrent {
            if !observed.has_failed()
                && (judgement.worked || phrases.all(|it| self.usual_phrases.contains(it)))
            {
                return None;
            }
            slots.note_overload(observed.sent_under);
            "the agent did not finish while it had other tickets too"
        } else {
            self.usual_phrases.extend(phrases);
            let is_housekeeping = observed.evidence.housekeeping.is_some() && !judgement.worked;
            observed
                .busy
                .filter(|_| judgement.changes.is_empty() || is_housekeeping)?;
            "the agent was busy"
        };
        let key = (finished.case.id.clone(), finished.number);
        let spoiled = self.spoiled.entry(key).or_default();
        let backoff = FIRST_PAUSE * (1 << (*spoiled).min(MAX_SPOILED));
        let pause = observed.busy.map(|it| it.retry_after.unwrap_or(backoff));
        if *spoiled == MAX_SPOILED || pause > Some(MAX_PAUSE) {
            return None;
        }
        *spoiled += 1;
        if let Some(pause) = pause {
            slots.pause(
                pause.saturating_sub(
                    observed
                        .last_answer_at
                        .map(|it| it.elapsed())
                        .unwrap_or_default(),
                ),
            );
        }
        Some(why)
    }
}
