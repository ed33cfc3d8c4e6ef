//! The reviews of a run, and the attempts that are waiting for one.

use rigorrun_record::Run;

use crate::overview;
use crate::reviews::{line, remarks, waiting};
use crate::text::inline;
use crate::wording::{self, word};

const MAX_LISTED: usize = 20;

/// What `rigorrun review` prints.
pub fn review_status(run: &Run) -> String {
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
        section("Settled:", settled).unwrap_or_default(),
        section("Waiting for a review:", waiting).unwrap_or(vec![none_left.into()]),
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

fn section(heading: &str, mut items: impl Iterator<Item = String>) -> Option<Vec<String>> {
    let mut lines = vec![heading.to_owned()];
    lines.extend((items.by_ref().take(MAX_LISTED)).map(|item| format!("  {item}")));
    if let more @ 1.. = items.count() {
        lines.push(format!("  and {more} more"));
    }
    (lines.len() > 1).then_some(lines)
}
