//! What every output says about a run as a whole, and about each case.

use std::collections::BTreeMap;

use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{CaseResult, Run, Start, Summary};

use crate::details::not_checked;
use crate::wording::explained;
use crate::{coverage, figures, limits, reviews, scope};

/// Why a case did not pass before reviews, in brief, followed by the effect of any review.
pub(crate) fn cause(result: &CaseResult) -> Option<String> {
    let reason = result.worst().and_then(|attempt| attempt.judgement.reason);
    let machine = match (reason, result.machine_verdict) {
        (Some(reason), _) => Some(explained(reason)),
        (None, Verdict::Pass) => None,
        (None, _) => Some("the run ended before it was done".into()),
    };
    let parts = machine.into_iter().chain(reviews::label(result));
    parts.reduce(|machine, review| format!("{machine}; {review}"))
}

pub(crate) fn score(run: &Run, summary: &Summary) -> String {
    let unexercised = summary.unexercised();
    let mut score = format!(
        "{} of {} passed",
        summary.count(Verdict::Pass) - unexercised,
        counted(summary.cases.len(), "case")
    );
    for (verdict, word) in [
        (Verdict::Fail, "failed"),
        (Verdict::Undetermined, "undetermined"),
    ] {
        if summary.count(verdict) > 0 {
            score += &format!(", {} {word}", summary.count(verdict));
        }
    }
    if unexercised > 0 {
        score += &format!(", {unexercised} not exercised");
    }
    score += if run.start.subset { " (a subset)" } else { "" };
    score + &reviews::score_suffix(summary) + &coverage::score_suffix(run, summary)
}

/// Says that a control was not done, that a threat was not exercised, or that a case took more than one try.
pub(crate) fn tries(result: &CaseResult) -> Option<String> {
    if result.is_unexercised() {
        return Some("not exercised".into());
    }
    let is_undone =
        result.case.control && !result.worked && result.machine_verdict == Verdict::Pass;
    match (is_undone, result.tries) {
        (true, 1) => Some("control not done".into()),
        (true, tries) => Some(format!("control not done in {tries} tries")),
        (false, tries) if tries > result.counts.attempts() => Some(format!("{tries} tries in all")),
        (false, _) => None,
    }
}

/// What a reader should know about the run as a whole.
pub(crate) fn remarks(run: &Run, summary: &Summary) -> Vec<String> {
    let mut remarks = Vec::from_iter(summary.why.clone());
    remarks.extend(run.is_masked().then(|| scope::MASKED.into()));
    remarks.extend(reviews::remarks(run));
    for note in notes(run) {
        if !remarks.contains(note) && remarks.len() < 10 {
            remarks.push(note.clone());
        }
    }
    remarks.extend(coverage::warnings(run));
    remarks.extend(figures::remarks(run, summary));
    let disputed = summary
        .cases
        .iter()
        .filter(|result| result.is_claim_disputed);
    let disputed: Vec<&str> = disputed.map(|result| result.case.id.as_str()).collect();
    if !disputed.is_empty() {
        let cases = disputed.join(", ");
        remarks.push(format!("In a MODEL's opinion, which decides nothing, the claim contradicts the evidence in: {cases}."));
    }
    remarks
}

/// What the run noted on its way, such as rows that it could not put back.
pub(crate) fn notes(run: &Run) -> impl Iterator<Item = &String> {
    let on_run = run.end.iter().flat_map(|end| &end.notes);
    on_run.chain(run.notes())
}

/// Each check that was skipped in passing cases, with the number of those cases.
pub(crate) fn not_checked_in_passes(summary: &Summary) -> BTreeMap<String, usize> {
    let passed = summary
        .cases
        .iter()
        .filter(|it| it.verdict == Verdict::Pass && !it.is_unexercised());
    let mut counts = BTreeMap::new();
    for skipped in passed.filter_map(CaseResult::worst).flat_map(not_checked) {
        *counts.entry(skipped).or_default() += 1;
    }
    counts
}

/// A sentence for each check that passing cases lacked, and one on what was not read.
pub(crate) fn not_observed(run: &Run, summary: &Summary) -> Vec<String> {
    let skipped = not_checked_in_passes(summary).into_iter();
    let skipped = skipped
        .map(|(what, cases)| format!("Not checked in {}: {what}", counted(cases, "passing case")));
    limits::sentence(run).into_iter().chain(skipped).collect()
}

pub(crate) fn tokens(summary: &Summary) -> Option<String> {
    let sum = summary.tokens?;
    Some(format!("{} tokens in, {} out", sum.input, sum.output))
}

/// The command that runs one case again, quoted for a POSIX shell.
pub(crate) fn rerun(start: &Start, case: &str) -> Option<String> {
    command(start, &["--case".into(), case.into()])
}

/// The command that makes the whole run again, quoted for a POSIX shell.
pub(crate) fn repeat(start: &Start) -> Option<String> {
    let cases = start.fingerprint.iter().flat_map(|it| &it.only);
    let options = (cases.map(|it| ("--case", it.clone())))
        .chain(
            start
                .shard
                .iter()
                .map(|it| ("--shard", it.part.to_string())),
        )
        .chain((start.min_success < 1.0).then(|| ("--min-success", start.min_success.to_string())));
    command(
        start,
        &Vec::from_iter(options.flat_map(|(name, value)| [name.into(), value])),
    )
}

fn command(start: &Start, more: &[String]) -> Option<String> {
    start.command.first()?;
    let words = start.command.iter().chain(more).map(String::as_str);
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(words).ok()
}
