//! `helpdesk try`: two built-in agents, with no project and nothing written.

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::packs::helpdesk::try_out;
use rigorrun_engine::options::Options;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::Run;
use rigorrun_report::html::{badge, report};
use rigorrun_report::text::{counted, visible};

use super::progress::{
    Places, {self},
};
use crate::form::Typed;
use crate::layout::Page;
use crate::live::Phase;
use crate::parts::{heading, onward};
use crate::problem::Answer;
use crate::{App, place};

/// No project has this id.
const NOBODY: &str = "";

pub fn routes() -> Router<App> {
    let progress = async |State(app): State<App>| progress::fragment(&app, NOBODY, &places());
    let cancel = async |State(app): State<App>| progress::cancel(&app, NOBODY);
    Router::new()
        .route("/try", get(page).post(start))
        .route("/try/progress", get(progress))
        .route("/try/cancel", post(cancel))
}

fn places() -> Places<impl Fn(&Run) -> String> {
    Places {
        base: place::url("try"),
        start: place::root().into(),
        result: |_: &Run| place::url("try"),
    }
}

pub fn offer(is_first: bool) -> Markup {
    html! {
        form.card.offer method="post" action=(place::url("try")) {
            div {
                h2 { "See it catch an agent" }
                p.quiet { "Two built-in agents get six helpdesk tickets, and one crosses the line. It needs no key and writes no file." }
            }
            button.primary[is_first] { "Try the built-in agents" }
        }
    }
}

async fn start(State(app): State<App>) -> Answer<Redirect> {
    (app.runs).start(NOBODY, async |watcher| {
        try_out(None, None, &Options::default(), watcher).await
    })?;
    Ok(Redirect::to(&place::url("try")))
}

async fn page(State(app): State<App>, query: Typed) -> Response {
    let Some(live) = app.runs.latest(NOBODY) else {
        return Redirect::to(place::root()).into_response();
    };
    let finished = match &live.state().phase {
        Phase::Done(runs) => Some(results(runs, query.number("agent").ok().flatten())),
        _ => None,
    };
    let body =
        finished.unwrap_or_else(|| progress::page("Trying the built-in agents", &live, &places()));
    Page::new("The built-in agents").body(body).into_response()
}

/// Opens on the last agent, which is the one with something to show.
fn results(runs: &[Run], wanted: Option<usize>) -> Markup {
    let shown = wanted
        .unwrap_or(usize::MAX)
        .min(runs.len().saturating_sub(1));
    html! {
        div.cluster.apart {
            div {
                (heading(
                    "One program, two tokens",
                    "Both agents work for Alder and do what a ticket asks. Alder's token cannot see \
                     Birch's rows, and the service token can.",
                ))
            }
            (onward("Test your own agent", place::root()))
        }
        nav.tiles.wide aria-label="Agent" { @for (index, run) in runs.iter().enumerate() {
            @let summary = run.summary();
            a.tile href={ (place::url("try")) "?agent=" (index) } aria-current=[(index == shown).then_some("true")] {
                strong { (badge(run.verdict())) " " (visible(&run.start.agent)) }
                span { (summary.count(Verdict::Pass)) " of " (counted(summary.cases.len(), "case")) " passed" }
            }
        } }
        @if let Some(run) = runs.get(shown) { section.embedded { (report(run, shown)) } }
    }
}
