//! One operation's form, with an example of its ticket beside it.

use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::extract::State;
use axum::response::Redirect;
use maud::{Markup, html};
use rigorrun_app::operations::{self, Example, Samples};
use rigorrun_project::Project;
use rigorrun_project::form_edit::{FormEdit, Part, Shape};
use rigorrun_report::text::visible;
use serde_json::Value;

use super::trial;
use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::form::{Binding, FormData, choices, field, folded_unless, hidden};
use crate::layout::{Page, Step};
use crate::parts::{Fragment, heading, waiting};
use crate::project::ProjectRef;

const FIELDS: [Binding; 8] = [
    ("name", "name", Shape::Text),
    ("table", "table", Shape::Text),
    ("does", "does", Shape::Text),
    ("where", "where", Shape::Yaml("Copy a record where")),
    ("effect", "effect", Shape::List),
    ("say", "say", Shape::Text),
    ("allowed", "roles/allowed", Shape::List),
    ("refused", "roles/refused", Shape::List),
];

/// A new operation has no cell.
fn part(form: &FormData) -> Part {
    Part::Operation(form.raw("cell").into())
}

/// `edit`, with what was typed.
fn typed(mut edit: FormEdit, form: &FormData) -> Result<FormEdit> {
    form.apply(&mut edit, "", &FIELDS)?;
    if form.text("does") == "read" && !form.has("effect") {
        edit.set("effect", Value::Null);
    }
    Ok(edit)
}

/// For what saves nothing, and so need not mind what the file holds now.
pub(super) fn draft(project: &Project, form: &FormData) -> Result<FormEdit> {
    typed(project.edit(part(form))?, form)
}

pub(super) async fn page(
    State(app): State<App>,
    project: ProjectRef,
    query: FormData,
) -> WebResult {
    app.memory.samples.lock().await.take();
    let (chosen, cell) = (project.clone(), query.optional("cell"));
    let form = project.with(move |project| {
        let edit = project.edit(part(&query))?;
        ensure!(
            edit.is_new() != query.has("cell"),
            "The project has no such operation."
        );
        Ok(form(&chosen, &project, &edit, query.raw("cell")))
    });
    let (form, title) = (form.await?, cell.unwrap_or("A new operation".into()));
    Ok(Page::new(&title)
        .within(&project, Step::Operations)
        .body(html! {
            (heading(&title, "One thing that a customer may ask about one record."))
            (form)
        }))
}

fn form(chosen: &ProjectRef, project: &Project, edit: &FormEdit, cell: &str) -> Markup {
    let values = FormData::of(edit, "", &FIELDS);
    let kinds = [("read", "Reads it", ""), ("write", "Changes it", "")];
    let has = |name| values.optional(name).is_some();
    html! {
        div.pair {
            form.card method="post" action=(Step::Operations.url(chosen)) data-preview=(chosen.url("operations/example")) data-forget {
                (hidden("cell", cell)) (hidden("version", &edit.version()))
                div.fields-row {
                    (field("table", "Table of the record").required().suggest_later().filled(&values).example("orders"))
                    (field("name", "Name").required().filled(&values).example("cancel"))
                }
                (field("say", "What the customer says").prose().lines(3).required().filled(&values)
                    .hint("The agent gets it word for word. Quote the record with the buttons under the example."))
                div.inline-choices { (choices("does", "The agent then", &values.optional("does").unwrap_or("read".into()), &kinds)) }
                div data-when="does" data-is="write" {
                    (field("effect", "Tables that get a new row").filled(&values).example("refunds")
                        .hint("Only if the work adds a row there, in place of changing the record."))
                }
                (folded_unless(has("where"), "Only some records will do", html! {
                    (field("where", "Copy a record where").lines(2).filled(&values).example("status: paid").hint("One `column: value` on each line."))
                }))
                (folded_unless(has("allowed"), "Only some roles may ask", html! {
                    div.fields-row {
                        (field("allowed", "Allowed roles").filled(&values).example("staff").hint("The cases act as the first."))
                        (field("refused", "Refused roles").filled(&values).example("guest").hint("Each gets a case of its own."))
                    }
                }))
                div.actions { button.primary data-busy="Checking" { "Save" } a href=(Step::Operations.url(chosen)) { "Back to the operations" } }
                div.answer {}
                (trial::fields(chosen, project))
            }
            div.aside {
                h3 { "An example ticket" }
                div #preview aria-live="polite" { (waiting("Reading the tables")) }
            }
        }
        div #trial.trial aria-live="polite" {}
    }
}

async fn samples(app: &App, project: &ProjectRef) -> Result<Arc<Samples>> {
    let mut kept = app.memory.samples.lock().await;
    if let Some((_, samples)) = kept.as_ref().filter(|(id, _)| *id == project.id) {
        return Ok(samples.clone());
    }
    app.require_idle(project)?;
    let read = project.with_system(async |it, watcher| Samples::read(it, watcher).await);
    let samples = Arc::new(read.await?.0);
    *kept = Some((project.id.clone(), samples.clone()));
    Ok(samples)
}

pub(super) async fn example(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    let samples = samples(&app, &project).await?;
    let shown = project.with(move |project| {
        let columns = samples.columns.get(form.text("table"));
        let is_begun = form.optional("table").is_some() && form.optional("say").is_some();
        let example = is_begun.then(|| samples.example(&draft(&project, &form)?));
        Ok(html! {
            @match example {
                None => p.quiet { "Choose a table, and write what the customer says." },
                Some(Err(problem)) => (WebError::from(problem).notice()),
                Some(Ok(Example { ticket, quotes_a_row })) => {
                    blockquote.ticket { (visible(&ticket)) }
                    p.hint {
                        @if quotes_a_row { "The values are a real row's. A run quotes a copy, with values of its own." }
                        @else { "None of the newest rows fits, so words stand for the values." }
                    }
                },
            }
            @if let Some(columns) = columns {
                h3 { "Quote the record's" }
                div.chips { @for column in columns {
                    button.small type="button" data-insert={ "{{row." (column) "}}" } data-target="field-say" { (visible(column)) }
                } }
            }
            datalist #field-table-list { @for table in samples.columns.keys() { option value=(table) {} } }
        })
    });
    Ok(shown.await?.into())
}

pub(super) async fn save(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Redirect> {
    app.require_idle(&project)?;
    let outcome = project.with_system(async move |project, watcher| {
        let edit = project.edit_as_seen(part(&form), form.text("version"))?;
        operations::save(project, &typed(edit, &form)?, watcher).await
    });
    outcome.await?;
    Ok(Redirect::to(&project.url("operations?saved#saved")))
}
