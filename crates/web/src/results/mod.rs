//! Recorded runs: their history, each run and case, two side by side, and reviews.

mod allow;
mod case;
mod compare;
mod history;
mod paging;
mod resume;
mod run;
mod waive;

use std::collections::HashMap;
use std::path::PathBuf;

use axum::Router;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::history::{RecordFile, is_going, list, list_unordered};
use rigorrun_engine::records;
use rigorrun_record::Run;
use rigorrun_report::html::{Links, words};

use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::layout::{Page, Step};
use crate::project::{ProjectRef, url_encode};
use crate::work;

/// Under `/projects/{id}/runs`.
pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(history::page))
        .route("/compare", get(compare::page))
        .route("/{run}", get(run::page))
        .route("/{run}/report.html", get(run::report))
        .route("/{run}/masked.html", get(run::masked_report))
        .route("/{run}/case", get(case::page))
        .route("/{run}/review", post(case::review))
        .route("/{run}/allow", post(allow::save))
        .route("/{run}/resume", post(resume::start))
}

/// A record in a project's `runs/`, by the `{run}` of a route. That is never a path.
#[derive(Clone)]
struct Record {
    project: ProjectRef,
    id: String,
    path: PathBuf,
}

impl Record {
    fn new(project: &ProjectRef, RecordFile { id, path }: RecordFile) -> Self {
        let project = project.clone();
        Self { project, id, path }
    }

    /// Newest first.
    fn all(project: &ProjectRef) -> WebResult<Vec<Self>> {
        let files = list(&project.folder)?.into_iter();
        Ok(files.map(|it| Self::new(project, it)).collect())
    }

    fn find(project: &ProjectRef, id: &str) -> WebResult<Self> {
        let mut files = list_unordered(&project.folder)?.into_iter();
        let found = files
            .find(|it| it.id == id)
            .map(|it| Self::new(project, it));
        found.ok_or_else(|| WebError::missing(format!("This project has no run “{id}”.")))
    }

    /// Reads the record as it is now, off the server's thread.
    async fn with<T: Send + 'static>(
        self,
        show: impl FnOnce(&Self, &Run) -> WebResult<T> + Send + 'static,
    ) -> WebResult<T> {
        work::call(async move || {
            let run = records::read_single(&self.path)?;
            let shown = show(&self, &run);
            discard(run);
            Ok(shown)
        })
        .await?
    }

    fn is_going(&self, run: &Run) -> bool {
        run.is_cut_short() && is_going(&self.path)
    }

    fn url(&self) -> String {
        self.project.url(&format!("runs/{}", url_encode(&self.id)))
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
        format!("{}/case?id={}", self.url(), url_encode(id))
    }

    fn run(&self) -> Option<String> {
        Some(self.url())
    }

    fn other_run(&self, id: &str) -> Option<String> {
        Self::find(&self.project, id).ok().map(|it| it.url())
    }

    fn family(&self, name: &str) -> Option<String> {
        Some(format!("{}?family={}#cases", self.url(), url_encode(name)))
    }

    fn cell(&self, name: &str) -> Option<String> {
        Some(format!("{}?cell={}#cases", self.url(), url_encode(name)))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Record {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> WebResult<Self> {
        let project = ProjectRef::from_request_parts(parts, state).await?;
        let Path(names) = Path::<HashMap<String, String>>::from_request_parts(parts, state).await?;
        Self::find(&project, names.get("run").map_or("", String::as_str))
    }
}

/// Freeing a long run takes a while, and the page need not wait for it.
fn discard(run: Run) {
    std::thread::spawn(move || drop(run));
}

/// Breadcrumbs: the run history, then each name and URL in `trail`.
fn breadcrumbs(project: &ProjectRef, trail: &[(&str, &str)]) -> Markup {
    html! {
        nav.run-crumbs aria-label="Breadcrumb" {
            a href=(Step::Runs.url(project)) { "Runs" }
            @for (name, url) in trail { " / " a href=(url) { (words(name)) } }
        }
    }
}
