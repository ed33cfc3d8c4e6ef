//! Nominating a web application's pages.

use axum::Router;
use axum::routing::post;
use maud::{Markup, html};
use rigorrun_app::browser::{
    Found, {self},
};
use rigorrun_judge::value::text_of;
use rigorrun_report::text::{clipped, counted, visible};

use crate::App;
use crate::chosen::Chosen;
use crate::form::{Typed, field};
use crate::parts::Fragment;
use crate::problem::Answer;

const ROWS_SHOWN: usize = 3;
const LONGEST_CELL: usize = 80;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/system/page", post(preview))
        .route("/system/page/add", post(add))
}

pub fn form(project: &Chosen) -> Markup {
    html! {
        section.setting {
            div { h2 { "Read another page" } p.hint { "Only what these pages show is seen, so a result is " code { "OBSERVATIONAL" } " until a database or an API is attached." } }
            form method="post" action=(project.url("system/page")) data-forget {
                (field("page", "Its path").required().example("/orders"))
                button data-busy="Reading" { "See what is on it" }
            }
        }
    }
}

async fn preview(project: Chosen, typed: Typed) -> Answer<Fragment> {
    let (found, _) = project
        .reaching(async move |it, _| browser::preview(it, &typed.needed("page")?).await)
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
        p.small.caption { (visible(&browser::describe(part))) }
        @if !part.rows.is_empty() && !part.columns.is_empty() {
            table.table.small {
                thead { tr { @for column in &part.columns { th { (visible(column)) } } } }
                tbody { @for row in part.rows.iter().take(ROWS_SHOWN) { tr { @for column in &part.columns {
                    td { (visible(&clipped(&row.get(column).map(text_of).unwrap_or_default(), LONGEST_CELL))) }
                } } } }
            }
        }
    }
}

async fn add(project: Chosen, typed: Typed) -> Answer<Fragment> {
    let added = project.reaching(async move |project, _| {
        browser::nominate(
            project,
            &browser::preview(project, &typed.needed("page")?).await?,
        )
    });
    let (count, _) = added.await?;
    Ok(html! { p.notice.pass role="status" { "Added " (counted(count, "read")) "." } }.into())
}
