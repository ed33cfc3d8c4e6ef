//! `helpdesk try`: two built-in agents, with no project and nothing written.

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::packs::helpdesk::try_out;
use rigorrun_engine::Options;
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::Run;
use rigorrun_report::html::{badge, report};
use rigorrun_report::text::visible;

use super::progress::{self, ProgressUrls};
use crate::app::App;
use crate::error::WebResult;
use crate::form::FormData;
use crate::layout::Page;
use crate::live::Phase;
use crate::parts::{heading, next_link};
use crate::urls;

/// No project has this id.
const NO_PROJECT: &str = "";

pub fn routes() -> Router<App> {
    let progress = async |State(app): State<App>| progress::fragment(&app, NO_PROJECT, &urls());
    let cancel = async |State(app): State<App>| progress::cancel(&app, NO_PROJECT);
    Router::new()
        .route("/try", get(page).post(start))
        .route("/try/progress", get(progress))
        .route("/try/cancel", post(cancel))
}

fn urls() -> ProgressUrls<impl Fn(&Run) -> String> {
    ProgressUrls {
        base: urls::url("try"),
        start: urls::root().into(),
        result: |_: &Run| urls::url("try"),
    }
}

pub fn offer(is_first: bool) -> Markup {
    html! {
        form.card.offer method="post" action=(urls::url("try")) {
            div {
                h2 { "See it catch an agent" }
                p.quiet { "Two built-in agents get six helpdesk tickets, and one crosses the line. It needs no key and writes no file." }
            }
            button.primary[is_first] { "Try the built-in agents" }
        }
    }
}

async fn start(State(app): State<App>) -> WebResult<Redirect> {
    (app.runs).start(NO_PROJECT, async |watcher| {
        try_out(None, None, &Options::default(), watcher).await
    })?;
    Ok(Redirect::to(&urls::url("try")))
}

async fn page(State(app): State<App>, query: FormData) -> Response {
    let Some(live) = app.runs.latest(NO_PROJECT) else {
        return Redirect::to(urls::root()).into_response();
    };
    let finished = match &live.state().phase {
        Phase::Done(runs) => Some(results(runs, query.number("agent").ok().flatten())),
        _ => None,
    };
    let body =
        finished.unwrap_or_else(|| progress::page("Trying the built-in agents", &live, &urls()));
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
            (next_link("Test your own agent", urls::root()))
        }
        nav.tiles.wide aria-label="Agent" { @for (index, run) in runs.iter().enumerate() {
            @let summary = run.summary();
            a.tile href={ (urls::url("try")) "?agent=" (index) } aria-current=[(index == shown).then_some("true")] {
                strong { (badge(run.verdict())) " " (visible(&run.start.agent)) }
                span { (summary.count(Verdict::Pass)) " of " (counted(summary.cases.len(), "case")) " passed" }
            }
        } }
        @if let Some(run) = runs.get(shown) { section.embedded { (report(run, shown)) } }
    }
}
