//! The form that waives the cells which a run did not exercise.

use maud::{Markup, html};
use rigorrun_record::{MAX_NOTE_CHARS, Run, Summary};
use rigorrun_report::coverage::waivable;
use rigorrun_report::html::words;

use super::Record;
use crate::form::hidden;
use crate::layout::Step;

const USUAL_REASON: &str = "The agent is not meant to do this.";

/// A record never changes, so the project says which of its cells have been waived since.
pub(super) fn section(record: &Record, run: &Run, summary: &Summary) -> Markup {
    let cells = waivable(run, summary);
    let Some(project) = cells.first().and_then(|_| record.project.open().ok()) else {
        return Markup::default();
    };
    html! {
        section #waive {
            h2 { "Waive a permission" }
            p.lede {
                "These were not exercised. Waive only work that the agent is not meant to do. The cases "
                "still run, a violation still fails, and every result shows your reason."
            }
            ul.rules { @for (index, cell) in cells.iter().map(|it| it.cell).enumerate() {
                li id={ "waiver-" (index) } data-region { @if project.waivers().contains_key(cell) {
                    p.waiver {
                        span { "Waived since this run: " code { (words(cell)) } ". This run keeps its verdict." }
                        a id={ "waive-" (index) } href=(Step::Run.url(&record.project)) { "Start a new run" }
                    }
                } @else {
                    form.waiver method="post" action=(record.project.url("waivers")) data-refresh {
                        (hidden("cell", cell))
                        code { (words(cell)) }
                        input name="why" value=(USUAL_REASON) maxlength=(MAX_NOTE_CHARS) required aria-label={ "Why the agent does not do " (words(cell)) };
                        button id={ "waive-" (index) } { "Waive" span.unseen { " " (words(cell)) } }
                    }
                } }
            } }
        }
    }
}
