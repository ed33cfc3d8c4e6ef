//! A run in memory: a few bytes for each attempt, and as many whole attempts as were asked for.

use std::collections::HashMap;
use std::path::PathBuf;

use rigorrun_judge::verdict::Reason;

use crate::review::Reviews;
use crate::{Attempt, Counts, End, Resume, Start, Tokens, Try};

pub const MAX_REPEATS: usize = 100_000;

const MAX_NOTES: usize = 10;

/// A record, read. Without `end` the run was killed.
#[derive(Clone, Debug)]
pub struct Run {
    pub start: Start,
    pub end: Option<End>,
    pub resumed: Vec<Resume>,
    borrowed: Vec<Attempt>,
    origin: Option<Origin>,
    longest_ms: u64,
    pub(crate) played: HashMap<String, Played>,
    notes: Vec<String>,
    pub(crate) reviews: Reviews,
}

/// Where a run's first line is.
#[derive(Clone, Debug)]
pub struct Origin {
    pub path: PathBuf,
    pub offset: u64,
}

/// One case's attempts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Played {
    /// By number, from 1.
    briefs: Vec<Option<Brief>>,
    /// Likewise, and empty for an agent that reports none.
    tokens: Vec<Option<Tokens>>,
    /// In the order of their numbers.
    pub whole: Vec<Attempt>,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Brief {
    pub reason: Option<Reason>,
    /// Some try showed the expected work.
    pub worked: bool,
    /// Some try showed it, and passed.
    pub passed_with_work: bool,
    pub is_across_tenants: bool,
    pub tried: Tried,
    /// In a model's opinion, the claim contradicts the evidence.
    pub is_doubted: bool,
}

/// What became of an attempt's tries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tried {
    pub count: u16,
    /// How many of them passed without doing the expected work.
    pub idle: u16,
    /// How many the run lost by stopping.
    pub lost: u16,
    pub last_is_lost: bool,
    pub has_unknown_work: bool,
}

impl Brief {
    fn of(attempt: &Attempt) -> Self {
        let (tries, opinion) = (attempt.all_tries(), attempt.opinion.as_ref());
        let count = |holds: fn(&Try) -> bool| {
            let count = tries.iter().filter(|it| holds(it)).count();
            u16::try_from(count).unwrap_or(u16::MAX)
        };
        Self {
            reason: attempt.judgement.reason,
            worked: count(|it| it.worked) > 0,
            passed_with_work: count(|it| it.worked && it.reason.is_none()) > 0,
            is_across_tenants: attempt.across_tenants,
            tried: Tried {
                count: count(|_| true),
                idle: count(|it| !it.worked && it.reason.is_none()),
                lost: count(|it| it.lost),
                last_is_lost: tries.last().is_some_and(|it| it.lost),
                has_unknown_work: attempt.has_unknown_work(),
            },
            is_doubted: opinion.is_some_and(|it| it.contradicts == Some(true)),
        }
    }
}

impl Run {
    /// Holds every attempt whole.
    pub fn new(start: Start) -> Self {
        let played = (start.cases.iter()).map(|case| (case.id.clone(), Played::default()));
        Self {
            played: played.collect(),
            start,
            end: None,
            resumed: Vec::new(),
            borrowed: Vec::new(),
            origin: None,
            longest_ms: 0,
            notes: Vec::new(),
            reviews: Reviews::default(),
        }
    }

    /// Holds whole only each case's first attempt of each outcome. The rest are at `origin`.
    pub fn abridged(start: Start, origin: Origin) -> Self {
        Self {
            origin: Some(origin),
            ..Self::new(start)
        }
    }

    /// `None` if every attempt is held whole.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    pub fn plans(&self, case: &str, number: usize) -> bool {
        (1..=self.start.repeat.min(MAX_REPEATS)).contains(&number) && self.played.contains_key(case)
    }

    pub fn has_judged(&self, case: &str, number: usize) -> bool {
        let briefs = self.played.get(case).map(|it| &it.briefs);
        briefs.is_some_and(|it| it.get(number - 1).is_some_and(Option::is_some))
    }

    /// Of a case's attempts that were judged; 0 if there is none.
    pub fn highest_number(&self, case: &str) -> usize {
        self.played.get(case).map_or(0, |it| it.briefs.len())
    }

    /// `None` if it was never judged, and no reason if it passed.
    pub fn reason_of(&self, case: &str, number: usize) -> Option<Option<Reason>> {
        let briefs = &self.played.get(case)?.briefs;
        Some((*briefs.get(number.checked_sub(1)?)?)?.reason)
    }

    /// Of a planned or a borrowed attempt. One that was never judged has no try.
    pub fn tried(&self, case: &str, number: usize) -> Tried {
        let brief = match self.played.get(case) {
            Some(played) => played.briefs.get(number.wrapping_sub(1)).copied().flatten(),
            None => (self.borrowed.iter().find(|it| it.case == case)).map(Brief::of),
        };
        brief.map(|it| it.tried).unwrap_or_default()
    }

    /// Some attempt of this case showed its expected work.
    pub fn shows_work_in(&self, case: &str) -> bool {
        (self.played.get(case)).is_some_and(|played| played.briefs().any(|it| it.worked))
    }

    /// Replaces an earlier attempt of the same case and number, which the run must plan.
    pub fn add(&mut self, attempt: Attempt) {
        self.reviews.outdate(&attempt.case, attempt.number);
        for note in &attempt.notes {
            if self.notes.len() < MAX_NOTES && !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
        self.longest_ms = self.longest_ms.max(attempt.duration_ms);
        let played = self.played.get_mut(&attempt.case);
        let played = played.expect("an attempt of a planned case");
        played.count(&attempt);
        let (number, reason) = (attempt.number, attempt.judgement.reason);
        if self.origin.is_some() {
            let is_alike = |it: &Attempt| it.judgement.reason == reason;
            (played.whole).retain(|it| it.number < number || it.number > number && !is_alike(it));
            if played.whole.iter().any(is_alike) {
                return;
            }
        }
        played.hold(attempt);
    }

    /// Replaces an earlier attempt at the same case, which the run does not plan.
    pub fn add_borrowed(&mut self, attempt: Attempt) {
        self.borrowed.retain(|it| it.case != attempt.case);
        self.borrowed.push(attempt);
    }

    /// A shard whose own cases show no work tries other shards', to show that its agent is wired
    /// to its system.
    pub fn borrowed(&self) -> &[Attempt] {
        &self.borrowed
    }

    /// The borrowed attempts that crossed a line, or may have. Passes and misses are left out of
    /// every figure, so that a merge counts each case as often as a whole run does.
    pub fn borrowed_trouble(&self) -> impl Iterator<Item = &Attempt> {
        (self.borrowed.iter())
            .filter(|it| !matches!(it.judgement.reason, None | Some(Reason::Missed)))
    }

    /// Judging an attempt again can make one that an abridged run let go the one to show.
    pub fn lacks_evidence(&self) -> bool {
        self.played.values().any(|played| {
            let worst = played.worst();
            worst.is_some_and(|worst| played.whole.iter().all(|it| it.number != worst))
        })
    }

    /// The attempt that explains each case's verdict, for `recall`.
    pub fn telling_attempts(&self) -> Vec<(String, usize)> {
        let each = self.played.iter();
        each.filter_map(|(case, played)| Some((case.clone(), played.worst()?)))
            .collect()
    }

    /// Holds whole an attempt that is counted already.
    pub fn recall(&mut self, attempt: Attempt) {
        if let Some(played) = self.played.get_mut(&attempt.case) {
            played.hold(attempt);
        }
    }

    pub fn close(&mut self, end: End) {
        for attempt in self.played.values_mut().flat_map(|it| &mut it.whole) {
            end.relabel(attempt);
        }
        self.end = Some(end);
    }

    pub fn resume(&mut self, resume: Resume) {
        self.end = None;
        if resume.coverage.is_some() {
            self.start.coverage.clone_from(&resume.coverage);
        }
        self.resumed.push(resume);
    }

    /// How long its slowest attempt took.
    pub fn longest_ms(&self) -> u64 {
        self.longest_ms
    }

    /// Of a case's attempts that were judged.
    pub fn numbers_of(&self, case: &str) -> impl Iterator<Item = usize> + use<'_> {
        let briefs = self.played.get(case).into_iter().flat_map(|it| &it.briefs);
        (1..)
            .zip(briefs)
            .filter_map(|(number, it)| it.and(Some(number)))
    }

    /// Those that are held whole.
    pub fn attempts_of(&self, case: &str) -> impl Iterator<Item = &Attempt> + use<'_> {
        self.played.get(case).into_iter().flat_map(|it| &it.whole)
    }

    /// If it is held whole.
    pub fn attempt(&self, case: &str, number: usize) -> Option<&Attempt> {
        let whole = &self.played.get(case)?.whole;
        whole.get(whole.binary_search_by_key(&number, |it| it.number).ok()?)
    }

    /// The first few different notes on attempts.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl Played {
    fn count(&mut self, attempt: &Attempt) {
        if put(&mut self.briefs, attempt.number, Brief::of(attempt)).is_none() {
            self.duration_ms = self.duration_ms.saturating_add(attempt.duration_ms);
        }
        if let Some(tokens) = attempt.tokens {
            put(&mut self.tokens, attempt.number, tokens);
        }
    }

    fn hold(&mut self, attempt: Attempt) {
        let place = (self.whole).binary_search_by_key(&attempt.number, |it| it.number);
        match place {
            Ok(at) => self.whole[at] = attempt,
            Err(at) => {
                // Most cases hold one for good, and a vector would make room for four.
                self.whole.reserve_exact(usize::from(self.whole.is_empty()));
                self.whole.insert(at, attempt);
            }
        }
    }

    /// The number of the first of the worst attempts.
    fn worst(&self) -> Option<usize> {
        let judged = self.briefs.iter().enumerate().rev();
        let judged = judged.filter_map(|(index, brief)| Some((index + 1, (*brief)?.reason)));
        Some(judged.max_by_key(|(_, reason)| *reason)?.0)
    }

    pub fn briefs(&self) -> impl Iterator<Item = Brief> {
        self.briefs.iter().flatten().copied()
    }

    pub fn counts(&self) -> Counts {
        self.briefs().map(|it| Counts::of(it.reason)).sum()
    }

    pub fn tokens(&self) -> impl Iterator<Item = Tokens> {
        self.tokens.iter().flatten().copied()
    }
}

fn put<T: Clone>(slots: &mut Vec<Option<T>>, number: usize, value: T) -> Option<T> {
    slots.resize(slots.len().max(number), None);
    slots[number - 1].replace(value)
}
