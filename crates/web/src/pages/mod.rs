//! The pages that set up a project and start a run.

mod agents;
mod api_settings;
mod boundary;
mod cases;
mod ci;
mod clean;
mod connect;
mod credentials;
mod home;
mod oauth;
mod operations;
mod packs;
mod progress;
mod quality;
mod rules;
mod run;
mod settings;
mod system;
mod teach;
mod tenancy;
mod tools;
mod try_out;
mod waivers;
mod web_pages;
mod worst_case;

use anyhow::{Result, ensure};
use axum::Router;
use axum::response::Redirect;
use axum::routing::get;

pub use run::run_options;

use crate::app::App;
use crate::layout::Step;
use crate::project::ProjectRef;

pub fn routes() -> Router<App> {
    let onward = async |project: ProjectRef| Redirect::to(&Step::next_for(&project).url(&project));
    let project = Router::new()
        .route("/", get(onward))
        .merge(system::routes())
        .merge(settings::routes())
        .merge(clean::routes())
        .merge(operations::routes())
        .merge(boundary::routes())
        .merge(waivers::routes())
        .merge(tenancy::routes())
        .merge(teach::routes())
        .merge(tools::routes())
        .merge(web_pages::routes())
        .merge(rules::routes())
        .merge(cases::routes())
        .merge(quality::routes())
        .merge(agents::routes())
        .merge(run::routes())
        .merge(worst_case::routes())
        .merge(ci::routes());
    Router::new()
        .merge(home::routes())
        .merge(packs::routes())
        .merge(try_out::routes())
        .merge(connect::routes())
        .merge(oauth::routes())
        .nest("/projects/{id}", project)
}

impl App {
    /// A run has its system to itself, so a page that reads it would wait to the end.
    fn require_idle(&self, project: &ProjectRef) -> Result<()> {
        ensure!(
            !self.runs.is_running(&project.id),
            "A run is using this system. Come back when it has ended."
        );
        Ok(())
    }
}
