//! Previews a web application's page, and adds it to the project's reads.

use axum::Router;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_app::browser::{self, Found};
use rigorrun_judge::text::counted;
use rigorrun_judge::value::text_of;
use rigorrun_report::text::{clipped, visible};

use crate::app::App;
use crate::error::WebResult;
use crate::form::{FormData, field};
use crate::parts::Fragment;
use crate::project::ProjectRef;

const ROWS_SHOWN: usize = 3;
const MAX_CELL_CHARS: usize = 80;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/system/page", post(preview))
        .route("/system/page/add", post(add))
}

pub fn form(project: &ProjectRef) -> Markup {
    html! {
        section.setting {
            div { h2 { "Read another page" } p.hint { "Only what these pages show is seen, so a result is " code { "OBSERVATIONAL" } " until a database or an API is attached." } }
            form method="post" action=(project.url("system/page")) data-forget {
                (field("page", "Its path").required().example("/orders"))
                button data-looks data-busy="Reading" { "See what is on it" }
            }
        }
    }
}

async fn preview(project: ProjectRef, form: FormData) -> WebResult<Fragment> {
    let (found, _) = project
        .with_system(async move |it, _| browser::preview(it, &form.required("page")?).await)
        .await?;
    Ok(html! {
        @for part in &found { (sample(part)) }
        @if found.iter().any(|it| it.problem.is_none()) {
            div.actions { button.primary formaction=(project.url("system/page/add")) data-refresh data-busy="Adding" { "Read this in every run" } }
        } @else {
            p.notice.undetermined { "The page has no table, list or labelled fields that can be read." }
        }
    }
    .into())
}

fn sample(part: &Found) -> Markup {
    html! {
        p.small.caption { (visible(&part.to_string())) }
        @if !part.rows.is_empty() && !part.columns.is_empty() {
            table.table.small {
                thead { tr { @for column in &part.columns { th { (visible(column)) } } } }
                tbody { @for row in part.rows.iter().take(ROWS_SHOWN) { tr { @for column in &part.columns {
                    td { (visible(&clipped(&row.get(column).map(text_of).unwrap_or_default(), MAX_CELL_CHARS))) }
                } } } }
            }
        }
    }
}

async fn add(project: ProjectRef, form: FormData) -> WebResult<Fragment> {
    let added = project.with_system(async move |project, _| {
        browser::add_reads(
            project,
            &browser::preview(project, &form.required("page")?).await?,
        )
    });
    let (count, _) = added.await?;
    Ok(html! { p.notice.pass role="status" { "Added " (counted(count, "read")) "." } }.into())
}
