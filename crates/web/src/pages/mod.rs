//! The path from nothing to a run.

use axum::Router;
use axum::routing::get;
use maud::html;
use rigorrun_runner::project;

use crate::App;
use crate::chosen::Chosen;
use crate::layout::{Page, Step};
use crate::problem::Answer;

pub fn routes() -> Router<App> {
    Router::new().route("/", get(home))
}

async fn home() -> Answer {
    let projects = project::all()?.into_iter().map(Chosen::at);
    Ok(Page::new("Projects").body(html! {
        h1 { "Projects" }
        @for project in projects { p { a href=(Step::Runs.url(&project)) { (project.id) } } }
    }))
}
