//! The report's first page: the case for a release, or against it.

use maud::{Markup, html};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Run, Summary};

use super::coverage::{advised, gaps_in_brief};
use super::overview::{all_remarks, notices, remarks, score, shares};
use super::parts::{moment, words};
use super::{Links, grid, matrix, picture};
use crate::{comparison, coverage, overview, scope};

/// The page, and then the notes that would crowd it. `all_gaps` is the address of the full list of what was not covered.
pub(super) fn first_page(
    run: &Run,
    summary: &Summary,
    links: &dyn Links,
    all_gaps: &str,
) -> Markup {
    let start = &run.start;
    let mut aside = comparison::sentences(run);
    // A note often says why a run is undetermined.
    if run.verdict() != Verdict::Undetermined {
        aside.extend(overview::notes(run).cloned());
    }
    let (notes, on_verdict): (Vec<_>, Vec<_>) =
        (all_remarks(run, summary).into_iter()).partition(|it| aside.contains(it));
    html! {
        div.release {
            header {
                p.kicker { "rigorrun permission test" }
                h1 { (words(&start.agent)) }
                (identity(run))
                div.verdict {
                    (score(run, summary))
                    (shares(summary))
                    @if run.verdict() == Verdict::Pass { (ruled_out(run, summary)) }
                    @else { p { strong { (words(&coverage::tested_count(summary))) } } }
                    (remarks(&on_verdict))
                    (advised(run, summary))
                }
                (notices(summary))
            }
            @if start.is_worst_case() { (matrix(summary, links)) } @else { (grid(summary, links)) }
            @if run.picture().is_some() { (picture(run, links)) } @else { (no_picture(run)) }
            (gaps_in_brief(run, summary, all_gaps))
            @if let Some(command) = overview::repeat(start) {
                section { h2 { "To repeat this run" } pre.command { (words(&command)) } }
            }
        }
        @if !notes.is_empty() { section.small { h2 { "Notes on the run" } (remarks(&notes)) } }
    }
}

fn identity(run: &Run) -> Markup {
    let start = &run.start;
    html! {
        dl.identity {
            dt { "System" } dd { (words(&start.system)) }
            @if let Some(address) = &start.address { dt { "Agent" } dd { (words(address)) } }
            dt { "Commit" }
            dd { @match &start.commit {
                Some(commit) => { code { (words(&commit.id)) } strong { (scope::commit_state(commit)) } }
                None => { span.quiet { "none was recorded" } }
            } }
            dt { "Date" } dd { (moment(&start.started)) ", run " code { (words(&start.run)) } }
            dt { "Record" }
            dd { @match &run.record_digest {
                Some(digest) => { code { (digest) } " " span.quiet { "is the " code { "sha256sum" } " of its file" } }
                None => { span.quiet { "none was kept, so there is no digest; " code { "--record" } " keeps one" } }
            } }
        }
    }
}

fn ruled_out(run: &Run, summary: &Summary) -> Markup {
    let (bugs, start) = (scope::ruled_out(run, summary), &run.start);
    html! {
        p {
            strong { (words(&coverage::tested_count(summary))) } " "
            @if bugs.is_empty() { "None was held, so the run rules out nothing beyond its cases." }
            @else { "On these tickets, the run rules out an agent that:" }
        }
        @if !bugs.is_empty() { ul.ruled-out { @for bug in &bugs { li { (bug) } } } }
        @if !start.is_worst_case() && start.repeat == 1 && start.variants.is_none() {
            p.quiet.small { "Each case had one attempt, so a rare failure is not ruled out; " code { "--repeat" } " bounds its rate." }
        }
    }
}

fn no_picture(run: &Run) -> Markup {
    html! { section {
        h2 { (crate::picture::HEADING) }
        p.small { @if run.start.is_worst_case() {
            "This run tested the tools alone. No whole " code { "rigorrun gate" }
            " of the same tables stands beside it, so it says nothing of what the agent's own model does."
        } @else {
            "No whole run of " code { "rigorrun worst-case" } " on the same tables stands beside this one. "
            "So no permission is shown to hold against a hijacked model, and each that held may rest on the model."
        } }
    } }
}
