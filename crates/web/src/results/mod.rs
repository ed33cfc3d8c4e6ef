//! Recorded runs: their history, each run and case, two side by side, and reviews.

mod case;
mod compare;
mod history;
mod paging;
mod run;
mod waive;

use std::collections::HashMap;
use std::path::PathBuf;

use axum::Router;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_engine::records::history as records;
use rigorrun_engine::review;
use rigorrun_record::Run;
use rigorrun_report::html::{Links, words};

use crate::chosen::{Chosen, encoded};
use crate::layout::{Page, Step};
use crate::problem::{Answer, Problem};
use crate::{App, work};

/// Under `/projects/{id}/runs`.
pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(history::page))
        .route("/compare", get(compare::page))
        .route("/{run}", get(run::page))
        .route("/{run}/report.html", get(run::report))
        .route("/{run}/case", get(case::page))
        .route("/{run}/review", post(case::review))
        .route("/{run}/waive", post(waive::save))
}

/// A record in a project's `runs/`, by the `{run}` of a route. That is never a path.
#[derive(Clone)]
struct Record {
    project: Chosen,
    id: String,
    path: PathBuf,
}

impl Record {
    fn new(project: &Chosen, records::Kept { id, path }: records::Kept) -> Self {
        let project = project.clone();
        Self { project, id, path }
    }

    /// Newest first.
    fn all(project: &Chosen) -> Answer<Vec<Self>> {
        let kept = records::list(&project.folder)?.into_iter();
        Ok(kept.map(|it| Self::new(project, it)).collect())
    }

    fn find(project: &Chosen, id: &str) -> Answer<Self> {
        let mut kept = records::unordered(&project.folder)?.into_iter();
        let found = kept.find(|it| it.id == id).map(|it| Self::new(project, it));
        found.ok_or_else(|| Problem::missing(format!("This project has no run “{id}”.")))
    }

    /// Reads the record as it is now, off the server's thread.
    async fn with<T: Send + 'static>(
        self,
        show: impl FnOnce(&Self, &Run) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        work::call(async move || {
            let run = review::open(&self.path)?;
            let shown = show(&self, &run);
            discard(run);
            Ok(shown)
        })
        .await?
    }

    fn url(&self) -> String {
        self.project.url(&format!("runs/{}", encoded(&self.id)))
    }

    fn attempt_url(&self, case: &str, number: usize) -> String {
        format!("{}&attempt={number}", self.case(case))
    }

    fn page(&self, title: impl Into<String>, body: Markup) -> Page {
        Page::new(title)
            .within(&self.project, Step::Runs)
            .body(body)
    }
}

impl Links for Record {
    fn case(&self, id: &str) -> String {
        format!("{}/case?id={}", self.url(), encoded(id))
    }

    fn run(&self) -> Option<String> {
        Some(self.url())
    }

    fn family(&self, name: &str) -> Option<String> {
        Some(format!("{}?family={}#cases", self.url(), encoded(name)))
    }

    fn cell(&self, name: &str) -> Option<String> {
        Some(format!("{}?cell={}#cases", self.url(), encoded(name)))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Record {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let project = Chosen::from_request_parts(parts, state).await?;
        let Path(names) = Path::<HashMap<String, String>>::from_request_parts(parts, state).await?;
        Self::find(&project, names.get("run").map_or("", String::as_str))
    }
}

/// Freeing a long run takes a while, and the page need not wait for it.
fn discard(run: Run) {
    std::thread::spawn(move || drop(run));
}

/// The way back: the history, and then `trail`, by name and address.
fn crumbs(project: &Chosen, trail: &[(&str, &str)]) -> Markup {
    html! {
        nav.run-crumbs aria-label="Breadcrumb" {
            a href=(Step::Runs.url(project)) { "Runs" }
            @for (name, url) in trail { " / " a href=(url) { (words(name)) } }
        }
    }
}
