//! The progress page of a run.

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use rigorrun_app::tickets;
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{PlannedCase, Run};
use rigorrun_report::html::badge;
use rigorrun_report::text::time_left_in_words;
use rigorrun_report::text::visible;

use crate::app::App;
use crate::diagnostic::notes;
use crate::live::{ActiveRun, Phase, State};
use crate::parts::{Fragment, empty, polled, sentence, waiting};

const MAX_LISTED: usize = 40;

pub struct ProgressUrls<F> {
    /// The parent of the `progress` and `cancel` routes.
    pub base: String,
    /// Where a run is started.
    pub start: String,
    pub result: F,
}

pub fn page<F>(title: &str, live: &ActiveRun, urls: &ProgressUrls<F>) -> Markup {
    let (base, state) = (&urls.base, live.state());
    let again = html! { p.onward { a.button href=(urls.start) { "Back" } } };
    match &state.phase {
        Phase::Broken(problem) => html! {
            h1 { "The run could not be made" }
            p.lede { "This says nothing about the agent's behaviour." }
            (problem.notice()) (again)
        },
        Phase::Cancelled => html! {
            h1 { "Cancelled" }
            (empty("No ticket was sent", "The run was cancelled before it began, so there is no record.", None))
            (again)
        },
        _ => html! {
            form.cluster.apart method="post" action={ (base) "/cancel" } {
                h1 { (title) }
                button { "Cancel the run" }
            }
            (polled(&format!("{base}/progress"), 400, progress_view(&state, live.is_cancelled())))
        },
    }
}

pub fn fragment(
    app: &App,
    project: &str,
    urls: &ProgressUrls<impl Fn(&Run) -> String>,
) -> Response {
    let Some(live) = app.runs.latest(project) else {
        return Redirect::to(&urls.start).into_response();
    };
    let state = live.state();
    match &state.phase {
        Phase::Done(runs) if !runs.is_empty() => {
            Redirect::to(&(urls.result)(&runs[0])).into_response()
        }
        _ if state.is_over() => Redirect::to(&urls.base).into_response(),
        _ => Fragment::from(progress_view(&state, live.is_cancelled())).into_response(),
    }
}

pub fn cancel(app: &App, project: &str) {
    app.runs.latest(project).inspect(|live| live.cancel());
}

fn progress_view(state: &State, is_cancelled: bool) -> Markup {
    let verdicts = || state.verdicts.values().flat_map(|it| it.values());
    let (done, all) = (verdicts().count(), state.cases.len() * state.repeat);
    let doing = match &state.phase {
        Phase::Clearing => "Clearing up what the run arranged",
        _ if is_cancelled => "Stopping",
        Phase::Running(_) => "The agent is working",
        Phase::LastLook => "Watching for late writes",
        _ => "Checking the cases, the system and the agent",
    };
    let tallies = [
        (Verdict::Fail, "failed"),
        (Verdict::Undetermined, "undetermined"),
        (Verdict::Pass, "passed"),
    ];
    let tallies =
        tallies.map(|(verdict, word)| (verdicts().filter(|it| **it == verdict).count(), word));
    // A long list scrolls with the run.
    let first = (state.verdicts.len().saturating_sub(MAX_LISTED / 2))
        .min(state.cases.len().saturating_sub(MAX_LISTED));
    html! {
        div.card.going {
            div.cluster.apart {
                (waiting(doing))
                @if all > 0 { p { strong { (done) } " of " (counted(all, "attempt")) } }
            }
            @if all > 0 {
                progress aria-label="Attempts" value=(done) max=(all) {}
                p.quiet.small {
                    (visible(&state.agent))
                    @for (count, word) in tallies { @if count > 0 { " · " (count) " " (word) } }
                    @if let (Phase::Running(_), Some(left)) = (&state.phase, state.time_left) { " · " (time_left_in_words(left)) }
                }
            }
            (notes(&state.notices))
        }
        @if all > 0 {
            ul.roster { @for case in state.cases.iter().skip(first).take(MAX_LISTED) { (line(case, state)) } }
            p.footnote { "A verdict can still change, if the agent's work lands late. The run goes on if you leave this page." }
        }
    }
}

fn line(case: &PlannedCase, state: &State) -> Markup {
    let verdicts = state.verdicts.get(&case.id);
    let done = verdicts.map_or(0, |it| it.len());
    let is_playing =
        matches!(&state.phase, Phase::Running(id) if *id == case.id) && done < state.repeat;
    html! {
        li {
            span.state {
                @match verdicts.and_then(|it| it.values().max()) {
                    Some(verdict) => (badge(verdict)),
                    None if is_playing => span.badge.info { "working" },
                    None => span.quiet.small { "waiting" },
                }
            }
            span { (sentence(&tickets::in_words(case.title.as_ref().unwrap_or(&case.id)))) }
            @if state.repeat > 1 { span.quiet.small.end { (done) " of " (state.repeat) } }
        }
    }
}
