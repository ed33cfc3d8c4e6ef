//! The user's own programs that make bait in place of a clone.

use anyhow::{Result, ensure};
use axum::extract::State;
use maud::{Markup, html};
use rigorrun_project::Project;
use rigorrun_project::form_edit::{Part, Shape};

use super::super::settings::save_checked;
use crate::app::App;
use crate::error::WebResult;
use crate::form::{Binding, FormData, field, folded_unless, hidden};
use crate::parts::Fragment;
use crate::project::ProjectRef;

const FIELDS: [Binding; 2] = [
    ("run", "run", Shape::Words),
    ("args", "args", Shape::Yaml("Its arguments")),
];

fn part(table: &str) -> Part {
    Part::Entry("factories", table.into())
}

pub(super) fn section(chosen: &ProjectRef, project: &Project) -> Result<Markup> {
    let tables = project.spec.factories.keys().map(String::as_str);
    let forms = html! {
        p.hint { "Where a copy of a real record will not do. The program reads the owner and the arguments as JSON, and prints the new row or its key." }
        @for (index, table) in tables.chain([""]).enumerate() {
            @let edit = project.edit(part(table))?;
            @let values = FormData::of(&edit, "", &FIELDS);
            @let id = |name: &str| format!("factory-{index}-{name}");
            form.card.narrow.factory method="post" action=(chosen.url("operations/factory")) data-refresh data-forget {
                (hidden("version", &edit.version()))
                @if table.is_empty() {
                    (field("table", "Table").id(id("table")).required().example("orders"))
                    (field("run", "Program").id(id("run")).required().example("bin/make-order"))
                } @else {
                    (hidden("table", table))
                    (field("run", &format!("Program for {table}")).id(id("run")).filled(&values).hint("Left empty, the table's bait is a copy again."))
                }
                (field("args", "Its arguments").id(id("args")).lines(2).filled(&values).example("status: paid").hint("One `name: value` on each line."))
                button id=(id("save")) data-busy="Checking" { "Save the program" }
                div.answer {}
            }
        }
    };
    Ok(html! {
        section #factories data-region { (folded_unless(!project.spec.factories.is_empty(), "Make bait with a program of your own", forms)) }
    })
}

pub(super) async fn save(
    State(app): State<App>,
    project: ProjectRef,
    form: FormData,
) -> WebResult<Fragment> {
    let typed = form.clone();
    let edit = project.with(move |project| {
        let mut edit = project.edit(part(&typed.required("table")?))?;
        ensure!(
            edit.version() == typed.text("version"),
            "This table has a program already, or it has changed since this page showed it. Reload the page."
        );
        typed.apply(&mut edit, "", &FIELDS)?;
        if typed.text("run").is_empty() {
            edit.remove();
        }
        Ok(edit)
    });
    save_checked(&app, &project, edit.await?, &form).await
}
