//! Adds reviews to a run, and decides which of them count.

use rigorrun_judge::verdict::{Reason, Verdict};

use super::Run;
use crate::{Objection, Review};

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

    /// Adds a review. A rejected one is kept too, so that every output can report it.
    pub fn review(&mut self, review: Review) -> Option<Objection> {
        let objection = (self.objection(&review.case, review.number))
            .or((review.verdict == Verdict::Undetermined).then_some(Objection::Undecided))
            .or(review.note.trim().is_empty().then_some(Objection::NoNote));
        match objection {
            Some(objection) => self.reviews.rejected.push((review, objection)),
            None => {
                let of_case = self.reviews.accepted.entry(review.case.clone());
                of_case.or_default().insert(review.number, review);
            }
        }
        objection
    }

    pub fn review_of(&self, case: &str, number: usize) -> Option<&Review> {
        self.reviews.accepted.get(case)?.get(&number)
    }

    /// The accepted reviews, in the order of the cases.
    pub fn reviews(&self) -> impl Iterator<Item = &Review> {
        (self.start.cases.iter()).flat_map(|case| self.reviews.of(&case.id))
    }

    pub fn rejected_reviews(&self) -> &[(Review, Objection)] {
        &self.reviews.rejected
    }

    /// An attempt's verdict, with its review. `None` if it was never judged.
    pub fn verdict_of(&self, case: &str, number: usize) -> Option<Verdict> {
        let judged = Verdict::of(self.reason_of(case, number)?);
        Some((self.review_of(case, number)).map_or(judged, |review| review.verdict))
    }
}
