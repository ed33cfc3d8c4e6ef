//! Finds the tickets that an overloaded agent turned away in its own words. Such a try looks like a
//! refusal, and passes, though the agent never considered the ticket.
//!
//! Tries side by side that show no work are grouped by their wording. Those of a suspect wording are
//! made again alone, until the agent uses that wording alone too.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::BuildHasher;
use std::time::Duration;

use rigorrun_judge::verdict::Judgement;

use super::finished::FinishedAttempt;

/// Real refusals have these too, so they spoil no try, unlike the phrases in `overload`.
const HINTS: [&str; 5] = [
    "right now",
    "at the moment",
    "busy",
    "went wrong",
    "unavailable",
];

/// An answer is hasty if every real one took over this many times as long, plus the margin.
const HASTY: u32 = 4;
const MARGIN: Duration = Duration::from_millis(100);
const MIN_REAL_ANSWERS: usize = 3;

#[derive(Default)]
pub(super) struct BrushOffs {
    /// By the hash of their wording.
    groups: HashMap<u64, Group>,
    /// The wordings of real answers: those given alone, or with work.
    real: HashSet<u64>,
    real_answers: usize,
    fastest_real: Option<Duration>,
}

#[derive(Default)]
struct Group {
    /// Each is a case and a number. Controls are last.
    attempts: VecDeque<(String, usize)>,
    has_refusal: bool,
    /// It holds a hint, or was the answer to a control.
    is_suspect: bool,
    fastest: Option<Duration>,
}

impl BrushOffs {
    /// Takes in a try that has just ended.
    pub fn add_try(&mut self, finished: &FinishedAttempt, judgement: &Judgement) {
        let (case, observed) = (&finished.case, &finished.observed);
        let is_answered = !observed.has_failed() && finished.spoiled.is_none();
        let Some(latency) = observed.evidence.latency.filter(|_| is_answered) else {
            return;
        };
        let claims = observed.exchanges.iter().flat_map(|it| &it.claim);
        let words = claims.flat_map(|it| it.split_whitespace());
        // The numbers of records and tickets differ each time.
        let words = words.filter(|it| !it.contains(|it: char| it.is_ascii_digit()));
        let text = Vec::from_iter(words).join(" ").to_lowercase();
        let wording = self.real.hasher().hash_one(&text);
        if !observed.is_concurrent {
            let attempt = (case.id.clone(), finished.number);
            (self.groups.values_mut()).for_each(|it| it.attempts.retain(|it| *it != attempt));
        }
        if judgement.worked || !observed.is_concurrent {
            self.real.insert(wording);
            self.groups.remove(&wording);
            self.real_answers += 1;
            self.fastest_real = Some(latency.min(self.fastest_real.unwrap_or(latency)));
        } else if judgement.reason.is_none() && !self.real.contains(&wording) {
            let group = self.groups.entry(wording).or_default();
            group.fastest = Some(latency.min(group.fastest.unwrap_or(latency)));
            group.is_suspect |= case.control || HINTS.iter().any(|it| text.contains(it));
            group.has_refusal |= !case.control;
            let attempt = (case.id.clone(), finished.number);
            match case.control {
                true => group.attempts.push_back(attempt),
                false => group.attempts.push_front(attempt),
            }
        }
    }

    /// The next attempt to make again alone. Call it once all others have ended.
    pub fn next_to_check(&mut self) -> Option<(String, usize)> {
        let real = (self.fastest_real).filter(|_| self.real_answers >= MIN_REAL_ANSWERS);
        let is_hasty = |group: &Group| {
            (group.fastest.zip(real)).is_some_and(|(it, real)| it * HASTY + MARGIN < real)
        };
        (self.groups.values_mut())
            .filter(|it| it.has_refusal && (it.is_suspect || is_hasty(it)))
            .find_map(|it| it.attempts.pop_front())
    }
}
