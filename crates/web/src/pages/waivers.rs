//! A project's waivers, which can be added and withdrawn.

use std::collections::BTreeSet;

use axum::Router;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_project::Project;
use rigorrun_project::form_edit::Part;
use rigorrun_project::listing::ListedCase;
use rigorrun_report::text::visible;

use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, field, folded, hidden};
use crate::project::ProjectRef;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/waivers", post(add))
        .route("/waivers/withdraw", post(withdraw))
}

pub fn section(chosen: &ProjectRef, project: &Project, cases: &[ListedCase]) -> Markup {
    let controls = cases.iter().filter(|it| it.case.control);
    let cells = controls.filter_map(|it| it.case.cell.as_deref());
    let open = BTreeSet::from_iter(cells.filter(|it| !project.waivers().contains_key(*it)));
    html! {
        section #waivers data-region hidden[project.waivers().is_empty()] {
            h2 { "Waived" }
            p.lede { "A run can pass without this work being done. A violation there still fails." }
            ul.rules { @for (cell, why) in project.waivers() { li {
                form.agent method="post" action=(chosen.url("waivers/withdraw")) data-refresh {
                    (hidden("cell", cell))
                    div { p.statement { code { (visible(cell)) } } p.hint { (visible(why)) } }
                    div.decision { button.small { "Withdraw" span.unseen { " " (visible(cell)) } } }
                }
            } } }
        }
        div #new-waiver data-region { @if !open.is_empty() {
            (folded("Waive a permission", html! {
                form.card.narrow method="post" action=(chosen.url("waivers")) data-refresh {
                    (field("cell", "Permission").select(open.iter().map(|it| (*it, *it))))
                    (field("why", "Why the agent does not do this").prose().required())
                    button { "Waive" }
                }
            }))
        } }
    }
}

async fn add(project: ProjectRef, form: FormData) -> WebResult<()> {
    let cells = Vec::from_iter(form.all("cell").map(String::from));
    Ok(project
        .with(move |it| it.waive(&cells, form.text("why")).map(drop))
        .await?)
}

async fn withdraw(project: ProjectRef, form: FormData) -> WebResult<()> {
    let outcome = project.with(move |project| {
        let mut edit = project.edit(Part::Entry("waive", form.raw("cell").into()))?;
        edit.remove();
        project.save_edit(&edit)
    });
    Ok(outcome.await?)
}
