//! A person's verdict on an attempt that the evidence left undetermined.
//!
//! The rules are applied whenever a record is read, so a line written by hand can do no more than
//! `rigorrun review`. Counts and statistics ignore reviews, and the matrix never counts one as work
//! done.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::verdict::Verdict;
use serde::{Deserialize, Serialize};

use crate::Counts;

/// The maximum length of a review's note or a waiver's reason.
pub const MAX_NOTE_CHARS: usize = 2000;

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
    #[error("a review must say pass or fail")]
    Undecided,
    #[error("a review needs a note that says what it rests on")]
    NoNote,
    #[error("the attempt was judged again after the review")]
    Outdated,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reviews {
    /// By case and number.
    pub accepted: HashMap<String, BTreeMap<usize, Review>>,
    pub rejected: Vec<(Review, Objection)>,
}

impl Reviews {
    /// Call when an attempt is judged again. That cancels a review that passed it, but not one that
    /// failed it.
    pub fn outdate(&mut self, case: &str, number: usize) {
        let of_case = self.accepted.get_mut(case).into_iter();
        let passes = of_case
            .flat_map(|it| it.extract_if(number..=number, |_, it| it.verdict == Verdict::Pass));
        (self.rejected).extend(passes.map(|(_, review)| (review, Objection::Outdated)));
    }

    pub fn of(&self, case: &str) -> impl Iterator<Item = &Review> + use<'_> {
        self.accepted
            .get(case)
            .into_iter()
            .flat_map(BTreeMap::values)
    }
}

/// How many undetermined attempts were passed and failed by reviews.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReviewCounts {
    pub passed: usize,
    pub failed: usize,
}

impl ReviewCounts {
    pub fn by<'a>(reviews: impl Iterator<Item = &'a Review>) -> Self {
        let mut reviewed = Self::default();
        for review in reviews {
            match review.verdict {
                Verdict::Pass => reviewed.passed += 1,
                _ => reviewed.failed += 1,
            }
        }
        reviewed
    }

    pub fn leaves_open(self, counts: Counts) -> bool {
        counts.undetermined > self.passed
    }

    /// A case's verdict after reviews, given that `repeat` attempts were planned.
    pub fn case(self, machine: Verdict, counts: Counts, repeat: usize) -> Verdict {
        let is_whole = counts.attempts() >= repeat && !self.leaves_open(counts);
        match machine {
            _ if self.failed > 0 => Verdict::Fail,
            Verdict::Undetermined if self.passed > 0 && is_whole => Verdict::Pass,
            machine => machine,
        }
    }
}
