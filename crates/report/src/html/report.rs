//! The HTML report: one file, with no script and no request.

use std::collections::HashSet;

use maud::{Markup, html};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{CaseResult, Run, Start};

use super::coverage::all_gaps;
use super::release::first_page;
use super::{Card, Links, case_badges, families, matrix, method, page, words};
use crate::{figures, housekeeping, overview};

/// Per verdict, so that a long run's file opens quickly. The other cases get one line each.
const MAX_CARDS: usize = 300;
const MAX_OPEN: usize = 20;

pub fn html(runs: &[Run]) -> String {
    let agents: Vec<&str> = runs.iter().map(|run| run.start.agent.as_str()).collect();
    let body = html! { @for (index, run) in runs.iter().enumerate() { (report(run, index)) } };
    page(&format!("Permission test: {}", agents.join(", ")), &body)
}

/// Links within the report of the run at this position.
struct Anchors(usize);

impl Anchors {
    fn of(&self, case: &str) -> String {
        format!("run{}-{case}", self.0)
    }
}

impl Links for Anchors {
    fn case(&self, id: &str) -> String {
        format!("#{}", self.of(id))
    }
}

/// The report of one run. Its links stay within it, since a page may hold several.
pub fn report(run: &Run, position: usize) -> Markup {
    let anchors = &Anchors(position);
    let (summary, start) = (run.summary(), &run.start);
    let gaps = format!("gaps{position}");
    let groups = [
        (Verdict::Fail, "Failed"),
        (Verdict::Undetermined, "Undetermined"),
        (Verdict::Pass, "Passed"),
    ];
    html! {
        article {
            (first_page(run, &summary, anchors, &format!("#{gaps}")))
            @if !start.is_worst_case() { (matrix(&summary, anchors)) }
            (families(&summary, anchors))
            @for (verdict, heading) in groups {
                @let results: Vec<_> = summary.cases.iter().filter(|it| it.verdict == verdict).collect();
                @if !results.is_empty() {
                    section {
                        h2 { (heading) " " span.quiet { (results.len()) } }
                        (cases(results, start, anchors))
                    }
                }
            }
            (all_gaps(&summary, &gaps))
            (method(run, &summary))
            @if let Some(sentence) = housekeeping::sentence(run) { p.quiet.small { (words(&sentence)) } }
        }
    }
}

fn cases(mut results: Vec<&CaseResult>, start: &Start, anchors: &Anchors) -> Markup {
    // Where not all fit, reviewed cases come first, and then one of each permission.
    if results.len() > MAX_CARDS {
        let mut seen = HashSet::new();
        results.sort_by_cached_key(|it| (it.reviews.is_empty(), !seen.insert(&it.case.cell)));
    }
    let (first, rest) = results.split_at(results.len().min(MAX_CARDS));
    html! {
        @for (index, result) in first.iter().enumerate() {
            (Card {
                result,
                start,
                anchor: Some(anchors.of(&result.case.id)),
                is_open: index < MAX_OPEN && result.machine_verdict != Verdict::Pass,
                actions: Markup::default(),
            })
        }
        @if !rest.is_empty() {
            details.more {
                summary { (rest.len()) " more, without their evidence" }
                p.quiet { "The run's record has it: " code { "rigorrun open" } " or " code { "rigorrun report --json" } " shows it." }
                ul.roll { @for result in rest {
                    li id=(anchors.of(&result.case.id)) {
                        (case_badges(result)) " " code { (words(&result.case.id)) } " "
                        span.quiet { (overview::cause(result).or(figures::rate(result, start)).unwrap_or_default()) }
                    }
                } }
            }
        }
    }
}
