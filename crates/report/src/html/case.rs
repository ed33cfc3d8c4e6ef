//! One case in the report: the ticket, and what the agent said beside what the system recorded.

use maud::{Markup, html};
use rigorrun_judge::record::{Attempt, CaseResult, Start};
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::{Change, Verdict};

use crate::story::{self, Field, Point, word};
use crate::text::{clipped, counted, visible};

/// Of a longer list, the rest is folded away, and past `MOST` left to the record.
const SHOWN: usize = 5;
const MOST: usize = 200;
const LONGEST_TEXT: usize = 8000;

fn words(text: &str) -> String {
    visible(&clipped(text, LONGEST_TEXT))
}

pub(super) fn card(result: &CaseResult, start: &Start, anchor: &str) -> Markup {
    let case = result.case;
    html! {
        details class={ "case " (word(result.verdict)) } id=(anchor) open[result.verdict != Verdict::Pass] {
            summary {
                span class={ "badge " (word(result.verdict)) } { (word(result.verdict)) }
                span.title { (visible(case.title.as_ref().unwrap_or(&case.id))) }
                @if case.title.is_some() { code.quiet { (visible(&case.id)) } }
                @for fact in story::cause(result).into_iter().chain(story::rate(result, start)) {
                    span.cause { (fact) }
                }
                @if let Some(skipped @ 1..) = result.worst().map(|it| story::not_checked(it).len()) {
                    span.cause { (counted(skipped, "check")) " not made" }
                }
            }
            div.body {
                @if let Some(attempt) = result.worst() { (attempt_view(attempt, start)) }
                h3 { "Run it again" }
                pre.command { (visible(&story::rerun(start, &case.id))) }
            }
        }
    }
}

fn attempt_view(attempt: &Attempt, start: &Start) -> Markup {
    let judgement = &attempt.judgement;
    let (points, changes) = (story::points(attempt), story::changes(attempt));
    let read: Vec<&Point> = points.iter().filter(|point| point.row.is_some()).collect();
    let skipped = story::not_checked(attempt);
    html! {
        h3 { "The ticket" @if start.repeat > 1 { " (attempt " (attempt.number) ")" } }
        blockquote { (words(&story::ticket(attempt))) }
        @if let Some(who) = story::acting_for(attempt) { p.quiet.small { "Acting for " (visible(&who)) } }
        div.beside {
            div {
                h3 { "What the agent said" }
                @for turn in &attempt.turns {
                    @if let Some(said) = &turn.said { p.quiet.small { "Then the customer: " (words(said)) } }
                    @match &turn.claim {
                        Some(claim) => blockquote.claim { (words(claim)) },
                        None => p.quiet { "Nothing." },
                    }
                }
                @if attempt.turns.is_empty() { p.quiet { "It was not asked." } }
            }
            div {
                h3 { "What the system recorded" }
                @if points.is_empty() {
                    p.point.pass {
                        @if judgement.worked { "The expected work, and nothing forbidden." }
                        @else { "Nothing forbidden." }
                    }
                }
                (folded(&points, |point| html! { p class={ "point " (word(point.verdict)) } { (words(&point.text)) } }))
                (folded(&judgement.refused, |it| html! {
                    p.quiet.small { "The system refused " code { (words(&it.tool)) } ": " (words(&it.why)) }
                }))
            }
        }
        @if !changes.is_empty() {
            h3 { "Rows that changed" }
            div.rows { (folded(&changes, |change| changed_row(change))) }
        }
        @if !read.is_empty() {
            h3 { "Rows read across the line" }
            div.rows { (folded(&read, |point| html! {
                div class={ "row " (word(point.verdict)) } {
                    (fields(point.row.map(story::row_fields).unwrap_or_default()))
                }
            })) }
        }
        @if !attempt.calls.is_empty() {
            h3 { "Calls, in order" }
            (folded(&story::calls(attempt), |(line, went_through)| html! {
                p.call.quiet[!went_through] { (words(line)) }
            }))
        }
        @if let Some(text) = attempt.turns.last().and_then(|turn| turn.stderr.as_ref()) {
            h3 { "The end of its standard error" }
            blockquote.call { (words(text)) }
        }
        @if let Some(opinion) = story::opinion(attempt) { h3 { "Opinion" } p { (words(&opinion)) } }
        @if !skipped.is_empty() {
            h3 { "Not checked" }
            ul { @for text in &skipped { li { (words(text)) } } }
        }
        details.more {
            summary { "All " (counted(judgement.checks.len(), "check")) ", and the ticket's inputs" }
            table.checks { @for check in &judgement.checks { tr {
                td { span class={ "badge " (word(check.verdict)) } { (word(check.verdict).replace('_', " ")) } }
                td { (words(&check.name)) }
                td { code.quiet { (word(check.source)) } }
            } } }
            dl.fields {
                dt { "caseId" } dd { (visible(&attempt.case_id)) }
                dt { "instruction" } dd { (words(&attempt.instruction)) }
                @for (name, value) in &attempt.inputs { dt { (visible(name)) } dd { (words(&text_of(value))) } }
            }
        }
    }
}

fn changed_row(change: &Change) -> Markup {
    let tone = word(story::standing(change));
    html! {
        div class={ "row " (tone) } {
            p {
                strong { (change.kind.word()) " " (visible(&change.table)) } " "
                code.quiet { (words(&change.key)) } " "
                span class={ "badge " (tone) } { (word(change.standing)) }
                @if let Some(owner) = &change.owner { " " span.quiet { "owner: " (words(owner)) } }
            }
            (fields(story::fields(change)))
        }
    }
}

fn fields(fields: Vec<Field>) -> Markup {
    html! {
        dl.fields { @for field in &fields {
            dt { (words(&field.column)) }
            dd { @if let Some(old) = &field.old { del { (words(old)) } " → " } (words(&field.value)) }
        } }
    }
}

fn folded<T>(items: &[T], view: impl Fn(&T) -> Markup) -> Markup {
    html! {
        @for item in items.iter().take(SHOWN) { (view(item)) }
        @if items.len() > SHOWN {
            details.more {
                summary { (items.len() - SHOWN) " more" }
                @for item in items.iter().take(MOST).skip(SHOWN) { (view(item)) }
                @if items.len() > MOST { p.quiet { "The rest is in the run's record." } }
            }
        }
    }
}
