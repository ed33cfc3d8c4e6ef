//! A project's system: what is read, its secrets, and the whole of `project.yaml`.

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use maud::{Markup, html};
use rigorrun_app::browser;
use rigorrun_app::overview::{self, Role, Table};
use rigorrun_app::settings::check_file;
use rigorrun_project::revise::{Text, TypedFile};
use rigorrun_project::{Project, secrets};
use rigorrun_report::text::visible;

use super::settings::{self, unchecked};
use super::{clean, tenancy, web_pages};
use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, field, folded, hidden};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, heading, lazy, saved, sentence};
use crate::project::ProjectRef;
use crate::work;

/// A longer list would push what follows it out of sight.
const MAX_UNFOLDED_TABLES: usize = 20;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/system", get(page))
        .route("/system/tables", get(read_tables))
        .route("/system/secret", post(save_secret))
        .route("/system/file", post(save_file))
}

async fn page(project: ProjectRef) -> WebResult {
    let chosen = project.clone();
    // A broken project still gets its editor.
    let body = work::call(async move || {
        let sections = chosen.open().and_then(|it| sections(&chosen, &it));
        let is_broken = sections.is_err();
        Ok(html! {
            (sections.unwrap_or_else(|error| WebError::from(error).notice()))
            (editor(&chosen, is_broken))
        })
    });
    let body = body.await?;
    Ok(Page::new("System").within(&project, Step::System).body(html! {
        (heading("System", "Every verdict comes from reading this, before and after each ticket."))
        (body)
    }))
}

fn sections(chosen: &ProjectRef, project: &Project) -> Result<Markup> {
    let outline = project.outline();
    Ok(html! {
        dl #connections.card.connections data-region {
            @for it in &outline.connections {
                dt { (visible(&it.name)) } dd { span.badge.plain { (it.kind) } " " code { (visible(&it.address)) } }
            }
            dt { "safety" } dd { (rigorrun_report::html::word(outline.safety)) }
        }
        section {
            h2 { "What is read" }
            @match project.pack() {
                Some(pack) => p.prose { (pack.profile().evidence) },
                None => div #tables data-region { (lazy(&chosen.url("system/tables"), "Connecting")) },
            }
        }
        @if browser::is_in(project) && !outline.takes_bait { (web_pages::form(chosen)) }
        @if project.pack().is_none() { (tenancy::form(chosen, project)?) }
        (settings::forms(chosen, project)?)
        (secret_forms(chosen, project)?)
        @if project.pack().is_none() && outline.takes_bait { (clean::form(chosen)) }
    })
}

fn secret_forms(chosen: &ProjectRef, project: &Project) -> Result<Markup> {
    let (names, stored) = (project.secret_names(None)?, secrets::list()?);
    Ok(html! {
        section #secrets.setting data-region hidden[names.is_empty()] {
            div { h2 { "Secrets" } p.hint { "The project names them, and their values stay on this machine. No page ever shows one." } }
            @for name in &names {
                @let hint = match stored.get(name) {
                    Some(secrets::Store::Environment) => "Set in the environment, which comes before a stored value.".into(),
                    Some(store) => format!("Stored in a {}. A new value replaces it for every project that names it.", store.word()),
                    None => "Not set on this machine.".to_owned(),
                };
                form method="post" action=(chosen.url("system/secret")) data-refresh data-forget {
                    (hidden("name", name))
                    (field("value", name).id(format!("secret-{name}")).secret().required().hint(hint))
                    button id={ "store-" (name) } { "Store" span.unseen { " " (name) } }
                    div.answer {}
                }
            }
        }
    })
}

fn editor(chosen: &ProjectRef, is_broken: bool) -> Markup {
    html! {
        section #file.setting data-region {
            div { h2 { "The whole file" } p.hint { "For all else, such as what to ignore." } }
            @match Text::read(&chosen.folder) {
                Err(error) => (WebError::from(error).notice()),
                Ok(file) => form method="post" action=(chosen.url("system/file")) data-refresh data-forget {
                    (hidden("base", &file.text))
                    @if is_broken { (hidden("mends", "yes")) }
                    (field("text", &file.path).lines(file.text.lines().count().clamp(8, 30) + 1).value(&file.text)
                        .hint("It is saved only if it is valid. What was saved elsewhere meanwhile is kept."))
                    button #save-file data-busy="Checking" { "Save the file" }
                    div.answer {}
                },
            }
        }
    }
}

pub fn tables(tables: &[Table]) -> Markup {
    match tables.len() {
        ..=MAX_UNFOLDED_TABLES => table_list(tables),
        count => folded(&format!("All {count} tables"), table_list(tables)),
    }
}

fn table_list(tables: &[Table]) -> Markup {
    let role = |role| match role {
        Role::Tenants => ("info", "tenants"),
        Role::Users => ("info", "users"),
        Role::Memberships => ("plain", "memberships"),
        Role::Log => ("plain", "log"),
        Role::Ignored => ("undetermined", "ignored"),
    };
    html! {
        @if tables.is_empty() {
            p.notice.undetermined { (sentence("Nothing is read yet, so no case can pass. Add `reads` to the project's file.")) }
        } @else {
            table.table.tables {
                thead { tr { th { "Table" } th { "Key" } th { "Points at" } th.number { "Columns" } } }
                tbody { @for table in tables { tr {
                    th scope="row" {
                        code { (visible(&table.name)) }
                        @if let Some((tone, word)) = table.role.map(role) { " " span class={ "badge " (tone) } { (word) } }
                        @if let Some(why) = &table.hidden { p.hint { "Partial, since " (visible(why)) "." } }
                    }
                    td { @if table.key.is_empty() { span.quiet { "none" } } @else { code { (visible(&table.key.join(", "))) } } }
                    td { code { (visible(&table.parents.join(", "))) } }
                    td.number title=(visible(&table.columns.join(", "))) { @if !table.columns.is_empty() { (table.columns.len()) } }
                } } }
            }
            p.hint.caption { "A change anywhere else is not seen." }
        }
    }
}

async fn read_tables(State(app): State<App>, project: ProjectRef) -> WebResult<Fragment> {
    app.require_idle(&project)?;
    let (found, _) = project
        .with_system(async |it, watcher| overview::tables(it, watcher).await)
        .await?;
    Ok(tables(&found).into())
}

async fn save_secret(_: ProjectRef, form: FormData) -> WebResult<Fragment> {
    work::call(async move || secrets::set(form.text("name"), &form.text("value").into())).await?;
    Ok(saved())
}

async fn save_file(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Response> {
    let (chosen, mends) = (project.clone(), form.has("mends"));
    let outcome = work::watched(async move |watcher| {
        let file = TypedFile::new(&chosen.folder, form.raw("base"), form.raw("text"))?;
        let check = async {
            app.require_idle(&chosen)?;
            check_file(&file, watcher).await
        };
        if !form.has("anyway")
            && let Err(error) = check.await
        {
            return Ok(Err(unchecked(error)));
        }
        file.save().map(Ok)
    });
    outcome.await?.0?;
    // The page of a broken project has its error, and none of the other forms.
    Ok(match mends {
        true => Redirect::to(&Step::System.url(&project)).into_response(),
        false => saved().into_response(),
    })
}
