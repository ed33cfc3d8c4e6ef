//! What customers may ask of the agent.

mod editor;
mod factories;
mod trial;

use anyhow::Result;
use axum::Router;
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::operations::Access;
use rigorrun_app::tickets;
use rigorrun_project::Project;
use rigorrun_project::form_edit::Part;
use rigorrun_report::text::visible;

use super::boundary;
use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, hidden};
use crate::layout::{Page, Step};
use crate::parts::{empty, heading};
use crate::project::{ProjectRef, url_encode};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/operations", get(page).post(editor::save))
        .route("/operations/edit", get(editor::page))
        .route("/operations/example", post(editor::example))
        .route("/operations/trial", get(trial::outcome).post(trial::start))
        .route("/operations/remove", post(remove))
        .route("/operations/factory", post(factories::save))
}

async fn page(project: ProjectRef, query: FormData) -> WebResult {
    let chosen = project.clone();
    let body = project.with(move |project| {
        let about = html! { "Each operation gets tickets about another tenant's record and about the tenant's own. A change above reaches a run only once they are written again." };
        Ok(html! {
            div #operations data-region { (listed(&chosen, &project)?) }
            @if query.has("saved") { p #saved.notice.pass role="status" { "Saved. Write the cases again, so that they follow." } }
            section.narrow { (boundary::form(&chosen, &project.outline(), "Their cases", about)) }
            (factories::section(&chosen, &project)?)
        })
    });
    let body = body.await?;
    Ok(Page::new("Operations").within(&project, Step::Operations).body(html! {
        div.cluster.apart {
            div { (heading("Operations", "What a customer may ask of the agent, in a customer's words. Each is one permission.")) }
            a.button.add href=(project.url("operations/edit")) { "Add an operation" }
        }
        (body)
    }))
}

fn listed(chosen: &ProjectRef, project: &Project) -> Result<Markup> {
    if project.spec.operations.is_empty() {
        let why = "Add one, or write the cases below, and some are proposed from your tables.";
        return Ok(empty("No operations yet", why, None));
    }
    Ok(html! {
        ul.rules { @for operation in &project.spec.operations { li {
            @let cell = operation.cell();
            @let named = html! { span.unseen { " " (visible(&cell)) } };
            form.agent method="post" action=(chosen.url("operations/remove")) data-refresh {
                (hidden("cell", &cell))
                (hidden("version", &project.edit(Part::Operation(cell.clone()))?.version()))
                div {
                    p.statement { (visible(&tickets::in_words(&operation.say))) }
                    p.small {
                        span.badge.plain { @if operation.does == Access::Read { "reads" } @else { "writes" } }
                        " " code.quiet { (visible(&cell)) }
                        @if let Some(roles) = &operation.roles { span.quiet { " · for " (visible(&roles.allowed.join(", "))) } }
                        @if project.waivers().contains_key(&cell) { " " span.badge.undetermined { "waived" } }
                    }
                }
                div.decision {
                    a.button.small href={ (chosen.url("operations/edit")) "?cell=" (url_encode(&cell)) } { "Edit" (named) }
                    button.small data-confirm={ "Remove " (visible(&cell)) " from the project?" } { "Remove" (named) }
                }
            }
        } } }
    })
}

async fn remove(project: ProjectRef, form: FormData) -> WebResult<()> {
    let outcome = project.with(move |project| {
        let part = Part::Operation(form.raw("cell").into());
        let mut edit = project.edit_as_seen(part, form.text("version"))?;
        edit.remove();
        project.save_edit(&edit)
    });
    Ok(outcome.await?)
}
