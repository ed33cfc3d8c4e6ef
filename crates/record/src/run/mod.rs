//! A run in memory: a few bytes for each attempt, and some or all attempts in full.

mod case_attempts;
mod masked;
mod reviews;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use rigorrun_judge::verdict::{Reason, Remedy, Verdict};

use crate::review::Reviews;
use crate::{Attempt, End, Resume, SafeWords, Start};
pub use case_attempts::TryCounts;
pub(crate) use case_attempts::{AttemptSummary, CaseAttempts};

pub const MAX_REPEATS: usize = 100_000;

const MAX_NOTES: usize = 10;

/// A parsed record. If `end` is missing, the run was killed.
#[derive(Clone, Debug)]
pub struct Run {
    pub start: Start,
    pub end: Option<End>,
    pub resumed: Vec<Resume>,
    /// The SHA-256 of the whole file that holds this run, in hex. `None` if no file does.
    pub record_digest: Option<String>,
    borrowed: Vec<Attempt>,
    origin: Option<Origin>,
    longest_ms: u64,
    pub(crate) by_case: HashMap<String, CaseAttempts>,
    notes: Vec<String>,
    /// By case and number, of the attempts that are undetermined.
    remedies: BTreeMap<(String, usize), Vec<Remedy>>,
    pub(crate) reviews: Reviews,
    /// Set in a masked run.
    safe_words: Option<SafeWords>,
}

/// Where a run's first line is.
#[derive(Clone, Debug)]
pub struct Origin {
    pub path: PathBuf,
    pub offset: u64,
}

impl Run {
    /// A run that keeps every attempt in full.
    pub fn new(start: Start) -> Self {
        let attempts = (start.cases.iter()).map(|case| (case.id.clone(), CaseAttempts::default()));
        Self {
            by_case: attempts.collect(),
            start,
            end: None,
            resumed: Vec::new(),
            record_digest: None,
            borrowed: Vec::new(),
            origin: None,
            longest_ms: 0,
            notes: Vec::new(),
            remedies: BTreeMap::new(),
            reviews: Reviews::default(),
            safe_words: None,
        }
    }

    /// A run that keeps in full only each case's first attempt of each rank. The rest can be
    /// read from `origin`.
    pub fn abridged(start: Start, origin: Origin) -> Self {
        Self {
            origin: Some(origin),
            ..Self::new(start)
        }
    }

    /// `None` if every attempt is kept in full.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    pub fn plans(&self, case: &str, number: usize) -> bool {
        (1..=self.start.repeat.min(MAX_REPEATS)).contains(&number)
            && self.by_case.contains_key(case)
    }

    pub fn has_judged(&self, case: &str, number: usize) -> bool {
        let summaries = self.by_case.get(case).map(|it| &it.summaries);
        summaries.is_some_and(|it| it.get(number - 1).is_some_and(Option::is_some))
    }

    /// The highest number among a case's judged attempts, or 0.
    pub fn highest_number(&self, case: &str) -> usize {
        self.by_case.get(case).map_or(0, |it| it.summaries.len())
    }

    /// `None` if it was never judged, and no reason if it passed.
    pub fn reason_of(&self, case: &str, number: usize) -> Option<Option<Reason>> {
        let summaries = &self.by_case.get(case)?.summaries;
        Some((*summaries.get(number.checked_sub(1)?)?)?.reason)
    }

    /// The tries of a planned or borrowed attempt. All zero if it was never judged.
    pub fn tried(&self, case: &str, number: usize) -> TryCounts {
        let summary = match self.by_case.get(case) {
            Some(attempts) => attempts
                .summaries
                .get(number.wrapping_sub(1))
                .copied()
                .flatten(),
            None => (self.borrowed.iter().find(|it| it.case == case)).map(AttemptSummary::of),
        };
        summary.map(|it| it.tried).unwrap_or_default()
    }

    /// Some attempt of this case showed its expected work.
    pub fn shows_work_in(&self, case: &str) -> bool {
        (self.by_case.get(case)).is_some_and(|attempts| attempts.summaries().any(|it| it.worked))
    }

    /// How many of the recorded attempts were skipped, so that no ticket was sent.
    pub fn skipped(&self) -> usize {
        let all = self.by_case.values().flat_map(CaseAttempts::summaries);
        all.filter(|it| it.is_skipped).count()
    }

    /// Whether this run has controls in the cell, and none of them has shown its work.
    pub fn has_undone_control(&self, cell: &str) -> bool {
        let cases = self.start.cases.iter();
        let mut controls = cases
            .filter(|it| it.control && it.cell.as_deref() == Some(cell))
            .peekable();
        controls.peek().is_some() && controls.all(|it| !self.shows_work_in(&it.id))
    }

    /// Adds a planned attempt, replacing an earlier one with the same case and number.
    pub fn add(&mut self, attempt: Attempt) {
        self.reviews.outdate(&attempt.case, attempt.number);
        for note in &attempt.notes {
            if self.notes.len() < MAX_NOTES && !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
        let id = (attempt.case.clone(), attempt.number);
        self.remedies.remove(&id);
        if attempt.judgement.verdict == Verdict::Undetermined {
            for remedy in attempt.judgement.remedies() {
                remedy.add_to(self.remedies.entry(id.clone()).or_default());
            }
        }
        self.longest_ms = self.longest_ms.max(attempt.duration_ms);
        let attempts = self.by_case.get_mut(&attempt.case);
        let attempts = attempts.expect("an attempt of a planned case");
        attempts.count(&attempt);
        let (number, rank) = (attempt.number, attempt.rank());
        if self.origin.is_some() {
            let is_alike = |it: &Attempt| it.rank() == rank;
            (attempts.retained)
                .retain(|it| it.number < number || it.number > number && !is_alike(it));
            if attempts.retained.iter().any(is_alike) {
                return;
            }
        }
        attempts.retain(attempt);
    }

    /// Adds an attempt at another shard's case, replacing an earlier one at that case.
    pub fn add_borrowed(&mut self, attempt: Attempt) {
        self.borrowed.retain(|it| it.case != attempt.case);
        self.borrowed.push(attempt);
    }

    /// If a shard's own cases show no work, it runs cases of other shards to prove that its agent
    /// is connected to its system.
    pub fn borrowed(&self) -> &[Attempt] {
        &self.borrowed
    }

    /// The borrowed attempts that were violations or undetermined. Passes and misses are left out
    /// of every figure, so that a merge counts each case as often as a whole run does.
    pub fn borrowed_problems(&self) -> impl Iterator<Item = &Attempt> {
        (self.borrowed.iter())
            .filter(|it| !matches!(it.judgement.reason, None | Some(Reason::Missed)))
    }

    /// Whether an abridged run has dropped some case's worst attempt. That can happen when an
    /// attempt is judged again.
    pub fn lacks_evidence(&self) -> bool {
        self.by_case.values().any(|attempts| {
            let worst = attempts.worst();
            worst.is_some_and(|worst| attempts.retained.iter().all(|it| it.number != worst))
        })
    }

    /// The case and number of each case's worst attempt.
    pub fn worst_attempts(&self) -> Vec<(String, usize)> {
        let each = self.by_case.iter();
        each.filter_map(|(case, attempts)| Some((case.clone(), attempts.worst()?)))
            .collect()
    }

    /// Keeps in full an attempt that has already been counted.
    pub fn retain(&mut self, attempt: Attempt) {
        if let Some(attempts) = self.by_case.get_mut(&attempt.case) {
            attempts.retain(attempt);
        }
    }

    pub fn close(&mut self, end: End) {
        for attempt in self.by_case.values_mut().flat_map(|it| &mut it.retained) {
            end.relabel(attempt);
        }
        self.end = Some(end);
    }

    pub fn resume(&mut self, resume: Resume) {
        self.end = None;
        if resume.coverage.is_some() {
            self.start.coverage.clone_from(&resume.coverage);
        }
        self.start.commit.take_if(|_| resume.is_other_checkout);
        self.resumed.push(resume);
    }

    /// How long its slowest attempt took.
    pub fn longest_ms(&self) -> u64 {
        self.longest_ms
    }

    /// The numbers of a case's judged attempts.
    pub fn numbers_of(&self, case: &str) -> impl Iterator<Item = usize> + use<'_> {
        let summaries = self
            .by_case
            .get(case)
            .into_iter()
            .flat_map(|it| &it.summaries);
        (1..)
            .zip(summaries)
            .filter_map(|(number, it)| it.and(Some(number)))
    }

    /// A case's attempts that are kept in full.
    pub fn attempts_of(&self, case: &str) -> impl Iterator<Item = &Attempt> + use<'_> {
        self.by_case
            .get(case)
            .into_iter()
            .flat_map(|it| &it.retained)
    }

    /// `None` if the attempt is not kept in full.
    pub fn attempt(&self, case: &str, number: usize) -> Option<&Attempt> {
        let retained = &self.by_case.get(case)?.retained;
        retained.get(
            retained
                .binary_search_by_key(&number, |it| it.number)
                .ok()?,
        )
    }

    /// The project lines that would settle the changes which left attempts undetermined.
    pub fn remedies(&self) -> Vec<Remedy> {
        let mut all = Vec::new();
        (self.remedies.values().flatten()).for_each(|it| it.add_to(&mut all));
        all
    }

    /// The first few different notes on attempts.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
