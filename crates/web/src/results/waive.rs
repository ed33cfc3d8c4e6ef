//! The form that waives the cells which a run did not exercise.

use axum::response::Redirect;
use maud::{Markup, html};
use rigorrun_record::{MAX_NOTE_CHARS, Run, Summary};
use rigorrun_report::coverage::waivable;
use rigorrun_report::html::words;

use super::Record;
use crate::error::WebResult;
use crate::form::FormData;
use crate::layout::Step;

/// A record never changes, so the project says which of its cells have been waived since.
pub(super) fn section(record: &Record, run: &Run, summary: &Summary) -> Markup {
    let cells = waivable(run, summary);
    let Some(project) = cells.first().and_then(|_| record.project.open().ok()) else {
        return Markup::default();
    };
    let names = cells.iter().map(|it| it.cell);
    let (waived, open): (Vec<_>, Vec<_>) =
        names.partition(|it| project.waivers().contains_key(*it));
    html! {
        section #waive {
            h2 { "Waive a permission" }
            @if !waived.is_empty() {
                p.notice.info {
                    "Waived since this run: " code { (words(&waived.join(", "))) } ". This run keeps its verdict. "
                    a href=(Step::Run.url(&record.project)) { "Start a new run" }
                }
            }
            @if !open.is_empty() {
                form.card method="post" action={ (record.url()) "/waive" } {
                    p.prose {
                        "Waive only work that the agent is not meant to do. The cases still run, a "
                        "violation still fails, and every result shows your reason."
                    }
                    fieldset {
                        legend { "Not exercised" }
                        @for cell in open {
                            label.choice { input type="checkbox" name="cell" value=(cell); code { (words(cell)) } }
                        }
                    }
                    div.field {
                        label for="why" { "Why the agent does not do this" }
                        input #why name="why" maxlength=(MAX_NOTE_CHARS) required;
                    }
                    button.primary { "Waive" }
                }
            }
        }
    }
}

pub(super) async fn save(record: Record, form: FormData) -> WebResult<Redirect> {
    let cells = Vec::from_iter(form.all("cell").map(String::from));
    let why = form.text("why").to_owned();
    (record
        .project
        .with(move |project| project.waive(&cells, &why).map(drop)))
    .await?;
    Ok(Redirect::to(&format!("{}#waive", record.url())))
}
