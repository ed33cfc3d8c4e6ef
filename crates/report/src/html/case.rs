//! One case, as a card that opens on the attempt that explains its verdict.

use maud::{Markup, html};
use rigorrun_judge::text::counted;
use rigorrun_record::{CaseResult, CellState, Start};

use super::attempt::{evidence, reviewed};
use super::parts::{badge, human, words};
use crate::wording::word;
use crate::{details, figures, overview, scope, standards};

pub struct Card<'a> {
    pub result: &'a CaseResult<'a>,
    pub start: &'a Start,
    pub anchor: Option<String>,
    pub is_open: bool,
    /// Links that only the interface has.
    pub actions: Markup,
}

impl maud::Render for Card<'_> {
    fn render(&self) -> Markup {
        let Self { result, start, .. } = *self;
        let (case, shown) = (result.case, result.worst());
        html! {
            details class={ "case " (word(result.verdict)) } id=[self.anchor.as_deref()] open[self.is_open] {
                summary {
                    (case_badges(result))
                    span.title { (words(case.title.as_ref().unwrap_or(&case.id))) }
                    @if case.title.is_some() { code.quiet { (words(&case.id)) } }
                    @if let Some(variant) = figures::variant(result) { span.badge.plain { (words(&variant)) } }
                    span.causes {
                        @if let Some(stopped) = scope::stopped_label(result) { span.cause.undetermined { (stopped) } }
                        @if let Some(cause) = overview::cause(result) { span.cause { (cause) } }
                        @if let Some(rate) = figures::rate(result, start) { span.quiet { (rate) } }
                        @if let Some(tries) = overview::tries(result).filter(|_| !result.is_unexercised()) { span.quiet { (tries) } }
                        @if let Some(skipped @ 1..) = shown.map(|it| details::not_checked(it).len()) {
                            span.quiet { (counted(skipped, "check")) " not made" }
                        }
                    }
                }
                div.body {
                    (reviewed(result))
                    @match shown {
                        Some(attempt) => {
                            @if start.repeat > 1 { p.shown { "Attempt " (attempt.number) " of " (start.repeat) } }
                            (evidence(attempt))
                        }
                        None => p.shown { "No attempt of this case was judged." },
                    }
                    @let standards = standards::titles(result);
                    @if !standards.is_empty() {
                        h3 { "Related standards" }
                        ul.standards { @for it in &standards { li { (it) } } }
                    }
                    (rerun(start, &case.id))
                    (self.actions)
                }
            }
        }
    }
}

pub fn case_badges(result: &CaseResult) -> Markup {
    let verdict = match result.is_unexercised() {
        true => badge(CellState::NotExercised),
        false => badge(result.verdict),
    };
    html! { (verdict) @if !result.reviews.is_empty() { " " (human()) } }
}

pub fn rates(result: &CaseResult, start: &Start) -> Markup {
    html! { @if let Some(rate) = figures::rate(result, start) { p { (rate) } } }
}

pub fn rerun(start: &Start, case: &str) -> Markup {
    html! {
        @if let Some(command) = overview::rerun(start, case) {
            h3 { "Run it again" }
            pre.command { (words(&command)) }
        }
    }
}
