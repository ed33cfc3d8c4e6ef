//! What every output says about a person's reviews.

use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Reason;
use rigorrun_record::{CaseResult, MAX_REPEATS, Review, Run, Summary};

use crate::wording::{self, word};

const MAX_REJECTED: usize = 3;

/// "HUMAN review of attempt 2: pass, by Ann, 2027-01-05 09:30:00 UTC. The note."
pub(crate) fn line(review: &Review) -> String {
    let (number, verdict) = (review.number, word(review.verdict));
    let (signature, note) = (signature(review), &review.note);
    format!("HUMAN review of attempt {number}: {verdict}, {signature}. {note}")
}

pub(crate) fn signature(review: &Review) -> String {
    let by = review.by.iter().map(|name| format!("by {name}, "));
    by.collect::<String>() + &wording::moment(&review.at)
}

/// The label next to the verdict of a case that reviews decided.
pub(crate) fn label(result: &CaseResult) -> Option<String> {
    (result.verdict != result.machine_verdict)
        .then(|| format!("{} by HUMAN review", word(result.verdict)))
}

/// The suffix of the score line that counts the cases that reviews decided.
pub(crate) fn score_suffix(summary: &Summary) -> String {
    match summary.cases.iter().filter_map(label).count() {
        0 => String::new(),
        cases => format!("; HUMAN review decided {cases}"),
    }
}

pub(crate) fn remarks(run: &Run) -> Vec<String> {
    let (settled, rejected) = (run.reviews().count(), run.rejected_reviews());
    let mut remarks = Vec::from_iter((settled > 0).then(|| {
        format!(
            "HUMAN review settled {}. The machine's verdict on the run is {}, and the rates count \
             its verdicts alone.",
            counted(settled, "attempt"),
            word(run.machine_verdict())
        )
    }));
    remarks.extend(rejected.iter().take(MAX_REJECTED).map(|(review, why)| {
        let (number, case) = (review.number, &review.case);
        format!("A HUMAN review of attempt {number} of {case} does not count: {why}.")
    }));
    if rejected.len() > MAX_REJECTED {
        remarks.push(format!("In all, {} reviews do not count.", rejected.len()));
    }
    remarks
}

/// The attempts that are waiting for a review, by case and number.
pub fn waiting(run: &Run) -> impl Iterator<Item = (&str, usize, Reason)> {
    (run.start.cases.iter()).flat_map(|case| {
        waiting_in(run, &case.id).map(|(number, reason)| (case.id.as_str(), number, reason))
    })
}

pub fn waiting_in(run: &Run, case: &str) -> impl Iterator<Item = (usize, Reason)> {
    (1..=run.start.repeat.min(MAX_REPEATS)).filter_map(|number| {
        let is_open =
            run.objection(case, number).is_none() && run.review_of(case, number).is_none();
        Some((number, run.reason_of(case, number)??)).filter(|_| is_open)
    })
}
