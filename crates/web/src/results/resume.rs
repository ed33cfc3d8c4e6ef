//! A run that has not ended: it is still going, or can go on.

use axum::extract::State;
use axum::response::Redirect;
use maud::{Markup, html};
use rigorrun_app::run::{self, Mode, find_stopped};
use rigorrun_judge::text::counted;
use rigorrun_record::Run;
use rigorrun_report::html::{moment, words};

use super::Record;
use crate::app::App;
use crate::error::WebResult;
use crate::pages::run_options;

/// In place of a verdict, which it does not have yet. `is_ours` if these pages started it.
pub(super) fn going(record: &Record, run: &Run, is_ours: bool) -> Markup {
    let (done, all) = (
        run.summary().counts.attempts(),
        run.start.cases.len() * run.start.repeat,
    );
    html! {
        h1 { (words(&run.start.agent)) }
        p.quiet { "On " (words(&run.start.system)) ", " (moment(&run.start.started)) }
        div.card.going {
            p { span.badge.info { "running" } " " strong { (done) } " of " (counted(all, "attempt")) " so far" }
            progress aria-label="Attempts" value=(done) max=(all) {}
            @if is_ours { a href=(record.project.url("live")) { "Follow it" } }
            @else { p.quiet { "It was started elsewhere. Reload the page to see what has come since." } }
        }
    }
}

pub(super) fn offer(record: &Record, run: &Run) -> Markup {
    let start = &run.start;
    let can_go_on = run.is_cut_short()
        && start.fingerprint.is_some()
        && start.merged.is_empty()
        && !start.command.is_empty();
    html! {
        @if run.end.is_none() { p.notice { "This record has no end: the run was killed." } }
        @if can_go_on && start.is_worst_case() {
            p.quiet.small { "In a terminal, " code.command { "rigorrun worst-case --resume " (words(&start.run)) } " does the attempts that are left." }
        } @else if can_go_on {
            form.actions method="post" action={ (record.url()) "/resume" } {
                button { "Go on with the run" } span.hint { "Does the attempts that are left." }
            }
        }
    }
}

pub(super) async fn start(State(app): State<App>, record: Record) -> WebResult<Redirect> {
    let (project, shared) = (record.project.clone(), app.clone());
    app.runs.start(&project.id, async move |watcher| {
        let stopped = find_stopped(&record.path.to_string_lossy(), None)?;
        let (id, agent) = (Some(&*record.project.id), Some(&*stopped.agent));
        let options = run_options(&shared, &record.project.open()?, agent, stopped.options);
        Ok(vec![
            run::project(id, agent, &Mode::Run, &options, watcher).await?,
        ])
    })?;
    Ok(Redirect::to(&project.url("live")))
}
