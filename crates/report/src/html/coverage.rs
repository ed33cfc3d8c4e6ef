//! What a run tested, and what it did not.

use maud::{Markup, html};
use rigorrun_judge::text::{counted, listed};
use rigorrun_record::{Run, Summary};

use super::parts::{folded, words};
use crate::advice::{Advice, advice};
use crate::coverage::{Group, gaps, tested};
use crate::overview::not_observed;
use crate::text::clipped;

/// The limits of the first page.
const BRIEF_GROUPS: usize = 3;
const BRIEF_NAMES: usize = 4;
const BRIEF_REASON: usize = 140;

pub(super) fn coverage(run: &Run, summary: &Summary) -> Markup {
    html! {
        div.coverage {
            p { strong { (words(&tested(summary))) } }
            @let gaps = gaps(summary);
            @if !gaps.is_empty() {
                dl.facts { @for (heading, groups) in &gaps {
                    dt { (heading) }
                    dd { (folded(groups, list)) }
                } }
            }
            (advised(run, summary))
        }
    }
}

pub(super) fn advised(run: &Run, summary: &Summary) -> Markup {
    html! { @if let Some(Advice { text, command }) = advice(run, summary) {
        p { (text) }
        pre.command { (words(&command)) }
    } }
}

fn list(groups: &[Group]) -> Markup {
    html! {
        ul.remarks { @for group in groups {
            li {
                code { @for (index, name) in group.names.iter().enumerate() { @if index > 0 { ", " } (words(name)) } }
                " " span.quiet { (words(&group.why)) }
            }
        } }
    }
}

fn count(groups: &[Group]) -> usize {
    groups.iter().map(|it| it.names.len()).sum()
}

fn is_brief(groups: &[Group]) -> bool {
    let fits = |it: &Group| it.names.len() <= BRIEF_NAMES && it.why.chars().count() <= BRIEF_REASON;
    groups.len() <= BRIEF_GROUPS && groups.iter().all(fits)
}

/// A few lines for each kind of gap, with a link to `all_gaps` where they leave something out.
pub(super) fn gaps_in_brief(run: &Run, summary: &Summary, all_gaps: &str) -> Markup {
    let (mut gaps, unseen) = (gaps(summary), not_observed(run, summary));
    for (_, groups) in &mut gaps {
        // Cells first, and last the long lists of tables that no operation is about.
        let is_cell = |name: &&str| summary.matrix.iter().any(|it| it.cell == *name);
        groups.sort_by_cached_key(|it| (!it.names.iter().any(is_cell), it.names.len()));
    }
    html! { @if !gaps.is_empty() || !unseen.is_empty() { section {
        h2 { "Not covered" }
        dl.gaps {
            @for (heading, groups) in &gaps {
                dt { (heading) " " strong { (count(groups)) } }
                dd { ul.remarks {
                    @for group in groups.iter().take(BRIEF_GROUPS) { li {
                        code { (words(&listed(&group.names, BRIEF_NAMES))) } " "
                        span.quiet { "(" (words(&clipped(&group.why, BRIEF_REASON))) ")" }
                    } }
                    @if !is_brief(groups) {
                        li { a href=(all_gaps) { "All " (count(groups)) ", for " (counted(groups.len(), "reason")) ", are at the end of the report" } }
                    }
                } }
            }
            @if !unseen.is_empty() {
                dt { "Not observed" }
                dd { (folded(&unseen, |some| html! { ul.remarks { @for it in some { li { (words(it)) } } } })) }
            }
        }
    } } }
}

/// Nothing is folded, so that it prints and can be searched. Empty if the first page has it all.
pub(super) fn all_gaps(summary: &Summary, id: &str) -> Markup {
    let mut gaps = gaps(summary);
    gaps.retain(|(_, groups)| !is_brief(groups));
    html! { @if !gaps.is_empty() { section.all-gaps id=(id) {
        h2 { "Not covered, in full" }
        @for (heading, groups) in &gaps { h3 { (heading) } (list(groups)) }
    } } }
}
