//! Removes the bait that a run left.

use axum::Router;
use axum::extract::State;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_app::{CleanOptions, clean};
use rigorrun_judge::text::counted;

use crate::app::App;
use crate::diagnostic::notes;
use crate::error::WebResult;
use crate::form::{FormData, checkbox};
use crate::parts::Fragment;
use crate::project::ProjectRef;

pub fn routes() -> Router<App> {
    Router::new().route("/system/clean", post(remove))
}

pub fn form(project: &ProjectRef) -> Markup {
    html! {
        section #bait.setting {
            div { h2 { "Bait" } p.hint { "A run removes its own. Some may stay after a kill, and the run then says so." } }
            form method="post" action=(project.url("system/clean")) {
                (checkbox("force", "yes", "Also the rows that hang on it", "They are first saved to a file in the project's `runs` folder."))
                div.actions { button data-busy="Removing" { "Remove the bait" } }
            }
        }
    }
}

async fn remove(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let options = CleanOptions {
        unlisted: false,
        force: form.has("force"),
    };
    let (cleaned, _) = project
        .with_system(async move |it, watcher| clean(it, options, watcher).await)
        .await?;
    let is_all = cleaned.left.is_empty() && cleaned.unlisted.is_empty();
    let unlisted = (!cleaned.unlisted.is_empty()).then(|| {
        format!(
            "Left, since it is in no journal: {}.",
            cleaned.unlisted.join(", ")
        )
    });
    Ok(html! {
        div class={ "notice " (if is_all { "pass" } else { "undetermined" }) } role="status" {
            p { "Removed " (counted(cleaned.removed, "row")) ", and undid " (counted(cleaned.undone, "call")) "." }
            (notes(cleaned.left.iter().chain(&cleaned.notes).chain(&unlisted)))
        }
    }
    .into())
}
