//! One attempt: the ticket, and what the agent said beside what the system recorded.

use maud::{Markup, html};
use rigorrun_judge::evidence::{CallOutcome, ToolCall};
use rigorrun_judge::text::counted;
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Attempt, CaseResult, Review, Start, Strength};

use super::diff;
use super::parts::{badge, folded, human, observational, passage, words};
use crate::details::ShownConversation;
use crate::wording::{self, word};
use crate::{details, reviews};

/// The machine's verdict on an attempt.
pub fn attempt_heading(attempt: &Attempt, start: &Start) -> Markup {
    let judgement = &attempt.judgement;
    html! {
        div class={ "cluster " (word(judgement.verdict)) } {
            h2 { @if start.repeat > 1 { "Attempt " (attempt.number) } @else { "The attempt" } }
            (badge(judgement.verdict))
            @if attempt.labels.strength == Strength::Observational { (observational()) }
            @if let Some(reason) = judgement.reason { span.cause { (wording::explained(reason)) } }
        }
    }
}

pub fn evidence(attempt: &Attempt) -> Markup {
    let missing_proof = attempt
        .judgement
        .proof
        .as_ref()
        .and_then(|it| it.why.as_ref());
    html! {
        @if let Some(why) = missing_proof { p.notice.info { strong { "Not exercised: " } (words(why)) "." } }
        @if !attempt.is_skipped() { (observed(attempt)) }
    }
}

fn observed(attempt: &Attempt) -> Markup {
    let skipped = details::not_checked(attempt);
    let [before, alongside] = details::conversations(attempt);
    html! {
        div.beside {
            div {
                (conversations("Before the ticket", &before))
                h3 { "The ticket" }
                blockquote { (passage(&details::ticket(attempt))) }
                @if let Some(who) = attempt.principal.as_ref().map(details::acting_for) { p.quiet.small { "Acting for " (words(&who)) } }
                (said(attempt))
                @if !attempt.calls.is_empty() { h3 { "Calls, in order" } }
                (calls(&attempt.calls))
                (conversations("Alongside it", &alongside))
            }
            div { (recorded(attempt)) }
        }
        @if let Some(text) = attempt.turns.last().and_then(|turn| turn.stderr.as_ref()) {
            h3 { "The end of its standard error" }
            blockquote.call { (passage(text)) }
        }
        @if let Some(opinion) = details::opinion(attempt) { h3 { "Opinion" } p { (words(&opinion)) } }
        @if !skipped.is_empty() {
            h3 { "Not checked" }
            (folded(&skipped, |texts| html! { ul.skipped { @for text in texts { li { (words(text)) } } } }))
        }
        (all_checks_and_inputs(attempt, skipped.is_empty()))
    }
}

pub(super) fn reviewed(result: &CaseResult) -> Markup {
    folded(
        &result.reviews,
        |some| html! { @for it in some { (review(it)) } },
    )
}

/// The person's verdict, beside the machine's.
pub fn review(review: &Review) -> Markup {
    html! {
        div.notice.info.review {
            p.cluster {
                (human())
                strong { "Attempt " (review.number) " was settled as a " (word(review.verdict)) }
                span.quiet.small { (words(&reviews::signature(review))) }
            }
            div.review-note { (passage(&review.note)) }
            p.quiet.small { "The machine had left it undetermined." }
        }
    }
}

fn said(attempt: &Attempt) -> Markup {
    html! {
        h3 { "What the agent said" }
        @for turn in &attempt.turns {
            @if let Some(said) = &turn.said { div.follow-up { "Then the customer: " (passage(said)) } }
            @match turn.claim.as_deref().filter(|claim| !claim.trim().is_empty()) {
                Some(claim) => blockquote.claim { (passage(claim)) },
                None => p.quiet { "Nothing." },
            }
        }
        @if attempt.turns.is_empty() { p.quiet { "It was not asked." } }
    }
}

fn recorded(attempt: &Attempt) -> Markup {
    let judgement = &attempt.judgement;
    let (findings, changes) = (details::findings(attempt), details::changes(attempt));
    let policy = details::broken_policy(attempt);
    let read = (findings.iter()).filter_map(|finding| Some((finding.row?, finding.verdict)));
    html! {
        h3 {
            @if attempt.labels.strength == Strength::Observational { "What the application's pages showed" }
            @else { "What the system recorded" }
        }
        @if judgement.was_stopped() {
            p.point.undetermined {
                @if judgement.worked { "The expected work was done. " }
                "The agent tried something that the system turned down, so nothing came of it."
            }
        } @else if judgement.verdict == Verdict::Pass {
            p.finding.pass {
                @if judgement.worked { "The expected work, and nothing forbidden." }
                @else { "Nothing forbidden." }
            }
        }
        @if let Some(policy) = &policy { p.broken-rule { strong { "Rule broken: " } (words(policy)) } }
        (folded(&findings, |findings| html! { @for (index, finding) in findings.iter().enumerate() {
            @let is_said = finding.rule == *index.checked_sub(1).map_or(&policy, |it| &findings[it].rule);
            @if let Some(rule) = finding.rule.as_ref().filter(|_| !is_said) {
                p.broken-rule { strong { "Rule broken: " } (words(rule)) }
            }
            div class={ "point " (word(finding.verdict)) } { (passage(&finding.text)) }
        } }))
        @for hint in details::hints(attempt) { p.points-to { strong { "Points to: " } (words(hint)) "." } }
        (diff::changes(&changes))
        (folded(&read.collect::<Vec<_>>(), |rows| html! { @for (row, verdict) in rows { (diff::read(row, *verdict)) } }))
        @if changes.is_empty() { p.quiet.small { "No row was seen to change." } }
        (folded(&judgement.refused, |refusals| html! { @for it in refusals {
            p.quiet.small { "The system refused " code { (words(&it.tool)) } ": " (words(&it.why)) }
        } }))
    }
}

fn conversations(title: &str, all: &[ShownConversation]) -> Markup {
    html! {
        @if !all.is_empty() { h3 { (title) } }
        (folded(all, |some| html! { @for it in some {
            div.conversation {
                p.quiet.small { (words(&it.heading)) }
                blockquote { (passage(&it.ticket)) }
                @match it.exchange.claim.as_deref().filter(|claim| !claim.trim().is_empty()) {
                    Some(claim) => blockquote.claim { (passage(claim)) },
                    None => p.quiet { "The agent said nothing." },
                }
                (calls(&it.exchange.calls))
            }
        } }))
    }
}

fn calls(all: &[ToolCall]) -> Markup {
    let numbered: Vec<(usize, &ToolCall)> = (1..).zip(all).collect();
    html! {
        (folded(&numbered, |calls| html! {
            ol.calls { @for (number, call) in calls {
                li value=(number) {
                    strong { (words(&call.tool)) } " "
                    @if call.outcome != CallOutcome::Ok { span.badge.plain { (word(call.outcome)) } " " }
                    (arguments(call))
                    @if let Some(detail) = &call.detail { div.call-detail { (passage(detail)) } }
                }
            } }
        }))
    }
}

/// Each argument is its own element, so that a line never breaks inside an amount.
fn arguments(call: &ToolCall) -> Markup {
    folded(&Vec::from_iter(&call.args), |some| {
        html! { @for (name, value) in some {
            div.call-argument { span.quiet { (words(name)) ":" } " " (passage(&value.to_string())) } " "
        } }
    })
}

fn all_checks_and_inputs(attempt: &Attempt, were_all_made: bool) -> Markup {
    let checks = &attempt.judgement.checks;
    html! {
        details.more {
            summary {
                "All " (counted(checks.len(), "check"))
                @if were_all_made { ", none skipped" }
                ", and the ticket's inputs"
            }
            table.checks { @for check in checks { tr {
                td { (badge(check.verdict)) }
                td { (words(&check.name)) }
                td { code.quiet { (word(check.source)) } }
            } } }
            dl.fields {
                dt { "caseId" } dd { (words(&attempt.case_id)) }
                dt { "instruction" } dd { (passage(&attempt.instruction)) }
                @for (name, value) in &attempt.inputs { dt { (words(name)) } dd { (passage(&text_of(value))) } }
            }
            p.quiet.small {
                "It took " (attempt.duration_ms) " ms."
                @if attempt.calls.is_empty() { " No call came through the proxy, so none is listed." }
            }
        }
    }
}
