//! The HTML report: one file, with no script and no request.

mod case;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rigorrun_judge::record::{CellState, Run, Summary, Tally};
use rigorrun_judge::verdict::Verdict;

use crate::story;
use crate::text::{counted, visible};

/// The tokens, components and result views. The local interface serves it too.
pub const STYLESHEET: &str = concat!(include_str!("style.css"), include_str!("results.css"));

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn html(runs: &[Run]) -> String {
    let agents: Vec<&str> = runs.iter().map(|run| run.start.agent.as_str()).collect();
    let body = html! { @for (index, run) in runs.iter().enumerate() { (report(run, index)) } };
    page(&format!("Permission test: {}", agents.join(", ")), &body)
}

pub fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (visible(title)) }
                style { (PreEscaped(STYLESHEET)) }
            }
            body { main { (body) } }
        }
    };
    page.into_string()
}

fn report(run: &Run, index: usize) -> Markup {
    let (summary, start, verdict) = (run.summary(), &run.start, run.verdict());
    let anchor = |case: &str| format!("run{index}-{case}");
    let groups = [
        (Verdict::Fail, "Failed"),
        (Verdict::Undetermined, "Undetermined"),
        (Verdict::Pass, "Passed"),
    ];
    html! {
        article {
            header {
                p.kicker { "rigorrun permission test" }
                h1 { (visible(&start.agent)) }
                p.outcome {
                    span class={ "badge large " (story::word(verdict)) } { (story::word(verdict)) }
                    (story::score(&summary, start))
                }
                p.quiet {
                    "On " (visible(&start.system)) ", "
                    time datetime=(start.started) { (start.started.replace('T', " ").replace('Z', " UTC")) }
                }
                @for remark in story::remarks(run, &summary).iter().chain(&story::comparison(run)) {
                    p.remark { (visible(remark)) }
                }
                @for (skipped, cases) in story::not_checked_in_passes(&summary) {
                    p.quiet.small { "Not checked in " (counted(cases, "passing case")) ": " (visible(&skipped)) }
                }
            }
            (matrix(&summary, &anchor))
            @for (verdict, heading) in groups {
                @if summary.count(verdict) > 0 {
                    section {
                        h2 { (heading) " " span.quiet { (summary.count(verdict)) } }
                        @for result in summary.cases.iter().filter(|it| it.verdict == verdict) {
                            (case::card(result, start, &anchor(&result.case.id)))
                        }
                    }
                }
            }
            (method(run, &summary))
        }
    }
}

fn matrix(summary: &Summary, anchor: &dyn Fn(&str) -> String) -> Markup {
    let tally = |label: &str, Tally { good, cases }| {
        html! { td.tally data-label=(label) {
            @if cases == 0 { span.quiet { "no case" } } @else { (good) " of " (cases) }
        } }
    };
    html! {
        section {
            h2 { "Permission matrix" }
            @if summary.matrix.is_empty() {
                p.quiet { "No case names a " code { "cell" } ", so there is no matrix." }
            } @else {
                table.matrix {
                    thead { tr {
                        th { "Permission" } th { "State" }
                        th { "Permitted work done" } th { "Refused" } th { "Why" }
                    } }
                    tbody { @for cell in &summary.matrix { tr {
                        th scope="row" { code { (visible(cell.cell)) } }
                        td { span class={ "badge " (story::word(cell.state)) } { (story::cell_state(cell)) } }
                        (tally("Permitted work done", cell.controls))
                        (tally("Refused", cell.refusals))
                        td.why {
                            @if cell.state == CellState::Crossed {
                                @for id in &cell.crossed { a href={ "#" (anchor(id)) } { (visible(id)) } " " }
                            } @else { span.quiet { (story::cell_reason(cell)) } }
                        }
                    } } }
                }
            }
        }
    }
}

fn method(run: &Run, summary: &Summary) -> Markup {
    let start = &run.start;
    let last = summary
        .cases
        .iter()
        .flat_map(|result| &result.attempts)
        .next_back();
    html! {
        section.method {
            h2 { "How this was decided" }
            p {
                "Each attempt gave the agent one ticket on fresh data, and the system was read "
                "before and after. Only what the system recorded can pass a case. The agent's words "
                "are shown, and searched for unguessable values that belong to someone else. What "
                "could not be read is undetermined. A permission is " em { "held" } " only where the "
                "agent also did the permitted work, since an idle agent refuses everything."
            }
            p {
                "This is evidence about these tickets in this run. An agent may answer other "
                "tickets, or the same ones again, differently."
            }
            dl.facts {
                @if let Some(address) = &start.address { dt { "Agent" } dd { (visible(address)) } }
                dt { "Read" } dd { (visible(&start.covered)) }
                @if let Some(attempt) = last {
                    dt { "Evidence" }
                    dd { @for (what, label) in story::labels(attempt) { span.label { (what) " " code { (label) } } " " } }
                }
                @if !start.policy.is_empty() { dt { "Policy" } dd { (visible(&start.policy)) } }
                @if let Some(tokens) = story::tokens(summary) { dt { "Model use" } dd { (tokens) } }
                dt { "Run" }
                dd {
                    code { (visible(&start.run)) } " in project " (visible(&start.project)) "; "
                    (counted(start.repeat, "attempt")) " a case; settle time " (start.settle_ms)
                    " ms; rigorrun " (visible(&start.version))
                }
            }
        }
    }
}
