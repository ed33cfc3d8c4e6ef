//! What every output says about a person's reviews.

use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Reason;
use rigorrun_record::{CaseResult, MAX_REPEATS, Review, Run, Summary};

use crate::overview;
use crate::text::inline;
use crate::wording::{self, word};

const MAX_LISTED: usize = 20;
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

/// What `rigorrun review` prints.
pub fn standing(run: &Run) -> String {
    let summary = run.summary();
    let settled = (run.reviews()).map(|review| format!("{}: {}", review.case, line(review)));
    let waiting = waiting(run).map(|(case, number, reason)| {
        format!("{case}, attempt {number}: {}", wording::explained(reason))
    });
    let none_left = match run.end {
        Some(_) => "No attempt is waiting for a review.",
        None => "The run has not ended, so nothing in it can be reviewed yet.",
    };
    let lines = [
        listed("Settled:", settled).unwrap_or_default(),
        listed("Waiting for a review:", waiting).unwrap_or(vec![none_left.into()]),
        summary.why.iter().cloned().chain(remarks(run)).collect(),
        vec![format!(
            "{}  {}",
            word(run.verdict()).to_uppercase(),
            overview::score(run, &summary)
        )],
    ];
    let lines: Vec<String> = lines.iter().flatten().map(|line| inline(line)).collect();
    lines.join("\n")
}

fn listed(heading: &str, mut items: impl Iterator<Item = String>) -> Option<Vec<String>> {
    let mut lines = vec![heading.to_owned()];
    lines.extend((items.by_ref().take(MAX_LISTED)).map(|item| format!("  {item}")));
    if let more @ 1.. = items.count() {
        lines.push(format!("  and {more} more"));
    }
    (lines.len() > 1).then_some(lines)
}
