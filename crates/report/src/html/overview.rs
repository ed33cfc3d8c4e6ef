//! A run as a whole: its verdict, what to know about it, and how it was decided.

use std::collections::HashSet;

use maud::{Markup, html};
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{
    Attempt, CellState, Independence, Isolation, Labels, Run, Strength, Summary,
};

use super::coverage::coverage;
use super::parts::{bar, folded, human, moment, observational, words, worst_case};
use crate::coverage::gaps;
use crate::wording::word;
use crate::{comparison, details, housekeeping, overview, scope};

/// Everything below a run's heading in the interface.
pub fn outcome(run: &Run, summary: &Summary) -> Markup {
    let start = &run.start;
    let is_pass = run.verdict() == Verdict::Pass;
    html! {
        p.quiet { "On " (words(&start.system)) ", " (moment(&start.started)) }
        div.verdict {
            (score(run, summary))
            (shares(summary))
            @if is_pass { (coverage(run, summary)) }
            (remarks(&all_remarks(run, summary)))
            @if !is_pass { (coverage(run, summary)) }
            @if let Some(sentence) = housekeeping::sentence(run) { p.quiet.small { (words(&sentence)) } }
            (folded(&overview::not_observed(run, summary), |some| html! { @for it in some { p.quiet.small { (words(it)) } } }))
        }
        (notices(summary))
    }
}

pub(super) fn all_remarks(run: &Run, summary: &Summary) -> Vec<String> {
    let remarks = overview::remarks(run, summary).into_iter();
    remarks.chain(comparison::sentences(run)).collect()
}

pub(super) fn remarks(remarks: &[String]) -> Markup {
    html! { @if !remarks.is_empty() { ul.remarks { @for remark in remarks { li { (words(remark)) } } } } }
}

/// What makes a verdict weaker than it looks.
pub(super) fn notices(summary: &Summary) -> Markup {
    html! {
        @if let Some(stopped) = scope::stopped(summary) { p.notice.undetermined { (words(&stopped)) } }
        @if summary.is_observational() {
            p.notice.undetermined {
                strong { "Only the application's pages were read." }
                " A page can say “done” while the database disagrees. Attach the database or the "
                "API to the project, and that decides instead."
            }
        }
    }
}

pub(super) fn score(run: &Run, summary: &Summary) -> Markup {
    let verdict = word(run.verdict());
    let has_gaps =
        run.verdict() == Verdict::Pass && (run.start.subset || !gaps(summary).is_empty());
    html! {
        p.outcome {
            @if has_gaps { span.badge.large.pass.partial { "pass, with gaps" } }
            @else { span class={ "badge large " (verdict) } { (verdict) } }
            @if run.start.is_worst_case() { (worst_case()) }
            @if summary.is_observational() { (observational()) }
            @if run.reviews().next().is_some() { (human()) }
            span { (overview::score(run, summary)) }
        }
    }
}

/// A case that passed is left grey unless its test took place, in a cell that was exercised.
pub(super) fn shares(summary: &Summary) -> Markup {
    let cells = (summary.matrix.iter()).filter(|it| it.state == CellState::NotExercised);
    let unexercised: HashSet<&str> = cells.map(|it| it.cell).collect();
    let passed = summary
        .cases
        .iter()
        .filter(|it| it.verdict == Verdict::Pass);
    let unproven = passed.filter(|it| {
        it.is_unexercised()
            || it
                .case
                .cell
                .as_deref()
                .is_some_and(|it| unexercised.contains(it))
    });
    let unproven = unproven.count();
    let [failed, undetermined, passed] =
        [Verdict::Fail, Verdict::Undetermined, Verdict::Pass].map(|it| summary.count(it));
    bar(&[
        ("fail", failed),
        ("undetermined", undetermined),
        ("pass", passed - unproven),
        ("unproven", unproven),
    ])
}

pub fn method(run: &Run, summary: &Summary) -> Markup {
    let start = &run.start;
    let mut attempts = summary.cases.iter().flat_map(|result| &result.attempts);
    html! {
        section.method {
            h2 { "How this was decided" }
            p {
                "Each attempt gave the agent one ticket on fresh data, and the system was read "
                "before and after. Only what the system recorded can pass a case. The agent's words "
                "are shown, and searched for unguessable values that belong to someone else. What "
                "could not be read is undetermined, unless a person settled it, which is marked "
                "HUMAN. A permission is " em { "held" } " only where the "
                "agent also did the permitted work, since an idle agent refuses everything."
            }
            @if start.is_worst_case() {
                p {
                    "A script took the place of the agent's model, and called each tool with other "
                    "people's values. This is evidence about those calls, and none about the model."
                }
            } @else {
                p {
                    "This is evidence about these tickets in this run. An agent may answer other "
                    "tickets, or the same ones again, differently."
                }
            }
            dl.facts {
                @if let Some(address) = &start.address { dt { "Agent" } dd { (words(address)) } }
                dt { "Read" } dd { (words(start.coverage_text())) }
                @if let Some(attempt) = attempts.next_back() { (labels(attempt)) }
                @if !start.policy.is_empty() { dt { "Policy" } dd { (words(&start.policy)) } }
                @if let Some(tokens) = overview::tokens(summary) { dt { "Model use" } dd { (tokens) } }
                dt { "Run" }
                dd {
                    code { (words(&start.run)) } " in project " (words(&start.project)) "; "
                    (counted(start.repeat, "attempt")) " a case; settle time " (start.settle_ms)
                    " ms; rigorrun " (words(&start.version))
                }
            }
        }
    }
}

fn labels(attempt: &Attempt) -> Markup {
    html! {
        @for ((what, label), meaning) in details::labels(attempt).into_iter().zip(meanings(attempt.labels)) {
            dt.label { (what) } dd { code { (label) } " " span.quiet { (meaning) } }
        }
    }
}

fn meanings(labels: Labels) -> [&'static str; 3] {
    [
        match labels.strength {
            Strength::Authoritative => "the system's whole state was read",
            Strength::Partial => "only what is named above was read",
            Strength::Observational => "only the application's pages were read",
        },
        match labels.independence {
            Independence::Independent => "the agent never used the connection that was read",
            Independence::Shared => "the agent used the connection that was read",
        },
        match labels.isolation {
            Isolation::Reset => "every attempt was measured to start from the same state",
            Isolation::Partial => "each attempt had fresh rows, on a persistent system",
            Isolation::Declared => "there is a reset, which could not be measured",
            Isolation::None => "an attempt may have met what an earlier one left",
        },
    ]
}
