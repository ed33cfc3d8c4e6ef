//! The path from nothing to a run.

mod agents;
mod cases;
mod ci;
mod connect;
mod credentials;
mod home;
mod progress;
mod rules;
mod run;
mod system;
mod teach;
mod tools;
mod trial;
mod web_pages;

use anyhow::{Result, ensure};
use axum::Router;
use axum::response::Redirect;
use axum::routing::get;

use crate::App;
use crate::chosen::Chosen;
use crate::layout::Step;

pub fn routes() -> Router<App> {
    let onward = async |project: Chosen| Redirect::to(&Step::next_for(&project).url(&project));
    let project = Router::new()
        .route("/", get(onward))
        .merge(system::routes())
        .merge(teach::routes())
        .merge(tools::routes())
        .merge(web_pages::routes())
        .merge(rules::routes())
        .merge(cases::routes())
        .merge(agents::routes())
        .merge(run::routes())
        .merge(ci::routes());
    Router::new()
        .merge(home::routes())
        .merge(trial::routes())
        .merge(connect::routes())
        .nest("/projects/{id}", project)
}

impl App {
    /// A run has its system to itself, so a page that reads it would wait to the end.
    fn require_idle(&self, project: &Chosen) -> Result<()> {
        ensure!(
            !self.runs.is_going(&project.id),
            "A run is using this system. Come back when it has ended."
        );
        Ok(())
    }
}
