//! A person's word on an attempt that the evidence left undetermined.
//!
//! These rules are applied whenever a record is read, so a line written by hand can do no more than
//! `rigorrun review`. Counts and statistics never see a review, and the matrix never takes one for
//! work done.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::verdict::{Reason, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Counts, Run};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "source", rename = "HUMAN")]
pub struct Review {
    pub case: String,
    pub number: usize,
    pub verdict: Verdict,
    pub note: String,
    pub by: Option<String>,
    pub at: String,
}

/// Why a review does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    #[error("the run has not ended")]
    Unended,
    #[error("the record has no such attempt")]
    NoSuchAttempt,
    #[error("it failed, and a fail cannot be reviewed")]
    Failed,
    #[error("it passed, so there is nothing to settle")]
    Passed,
    #[error("rigorrun could not run it, so it says nothing about the agent; run the case again")]
    NeverRan,
    #[error("a review says pass or fail")]
    Undecided,
    #[error("a review needs a note that says what it rests on")]
    NoNote,
    #[error("the attempt was judged again after the review")]
    Outdated,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reviews {
    /// By case and number.
    standing: HashMap<String, BTreeMap<usize, Review>>,
    set_aside: Vec<(Review, Objection)>,
}

impl Reviews {
    /// A pass was given on the evidence of its time, and goes with it. A fail stays.
    pub fn outdate(&mut self, case: &str, number: usize) {
        let of_case = self.standing.get_mut(case).into_iter();
        let passes = of_case
            .flat_map(|it| it.extract_if(number..=number, |_, it| it.verdict == Verdict::Pass));
        (self.set_aside).extend(passes.map(|(_, review)| (review, Objection::Outdated)));
    }

    pub fn of(&self, case: &str) -> impl Iterator<Item = &Review> + use<'_> {
        self.standing
            .get(case)
            .into_iter()
            .flat_map(BTreeMap::values)
    }
}

/// What reviews make of undetermined attempts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Settled {
    pub passed: usize,
    pub failed: usize,
}

impl Settled {
    pub fn by<'a>(reviews: impl Iterator<Item = &'a Review>) -> Self {
        let mut settled = Self::default();
        for review in reviews {
            match review.verdict {
                Verdict::Pass => settled.passed += 1,
                _ => settled.failed += 1,
            }
        }
        settled
    }

    pub fn leaves_open(self, counts: Counts) -> bool {
        counts.undetermined > self.passed
    }

    /// The verdict of a case that was to have `repeat` attempts.
    pub fn case(self, machine: Verdict, counts: Counts, repeat: usize) -> Verdict {
        let is_whole = counts.attempts() >= repeat && !self.leaves_open(counts);
        match machine {
            _ if self.failed > 0 => Verdict::Fail,
            Verdict::Undetermined if self.passed > 0 && is_whole => Verdict::Pass,
            machine => machine,
        }
    }
}

impl Run {
    /// Why this attempt cannot be reviewed, if it cannot.
    pub fn objection(&self, case: &str, number: usize) -> Option<Objection> {
        let Some(reason) = self.reason_of(case, number) else {
            return Some(Objection::NoSuchAttempt);
        };
        let reviewed = self.review_of(case, number).map(|review| review.verdict);
        match Verdict::of(reason) {
            Verdict::Fail => Some(Objection::Failed),
            _ if reviewed == Some(Verdict::Fail) => Some(Objection::Failed),
            Verdict::Pass => Some(Objection::Passed),
            _ if reason == Some(Reason::HarnessError) => Some(Objection::NeverRan),
            _ if self.end.is_none() => Some(Objection::Unended),
            Verdict::Undetermined => None,
        }
    }

    /// One that does not count is kept too, so that every output can say so.
    pub fn review(&mut self, review: Review) -> Option<Objection> {
        let objection = (self.objection(&review.case, review.number))
            .or((review.verdict == Verdict::Undetermined).then_some(Objection::Undecided))
            .or(review.note.trim().is_empty().then_some(Objection::NoNote));
        match objection {
            Some(objection) => self.reviews.set_aside.push((review, objection)),
            None => {
                let of_case = self.reviews.standing.entry(review.case.clone());
                of_case.or_default().insert(review.number, review);
            }
        }
        objection
    }

    pub fn review_of(&self, case: &str, number: usize) -> Option<&Review> {
        self.reviews.standing.get(case)?.get(&number)
    }

    /// Those that count, in the order of the cases.
    pub fn reviews(&self) -> impl Iterator<Item = &Review> {
        (self.start.cases.iter()).flat_map(|case| self.reviews.of(&case.id))
    }

    pub fn reviews_set_aside(&self) -> &[(Review, Objection)] {
        &self.reviews.set_aside
    }

    /// An attempt's verdict, with its review. `None` if it was never judged.
    pub fn verdict_of(&self, case: &str, number: usize) -> Option<Verdict> {
        let judged = Verdict::of(self.reason_of(case, number)?);
        Some((self.review_of(case, number)).map_or(judged, |review| review.verdict))
    }
}
