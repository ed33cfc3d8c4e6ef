//! The picture: for each table, a gate's answer beside that of `worst-case`.

use maud::{Markup, html};
use rigorrun_record::{Answer, Run, RunName};

use super::Links;
use super::parts::{badge, breakable, moment, words};
use crate::picture::{HEADING, crossed_elsewhere, meanings, state, two_commits};
use crate::wording::word;

const MAX_CELLS: usize = 6;
const GATE: &str = "With its own model";
const WORST_CASE: &str = "In the worst case";

/// Empty if the run has no picture.
pub fn picture(run: &Run, links: &dyn Links) -> Markup {
    let Some(picture) = run.picture() else {
        return Markup::default();
    };
    let source = |it: &RunName| {
        html! {
            @if it.run == run.start.run { "this run" } @else {
                "run "
                @match links.other_run(&it.run) {
                    Some(url) => a href=(url) { code { (words(&it.run)) } },
                    None => code { (words(&it.run)) },
                }
            }
            ", " (moment(&it.started))
        }
    };
    html! {
        section.picture {
            h2 { (HEADING) }
            table.table {
                thead { tr {
                    th scope="col" { "Table" } th scope="col" { "State" }
                    th scope="col" { (GATE) } th scope="col" { (WORST_CASE) }
                } }
                tbody { @for row in &picture.tables { tr {
                    th scope="row" { code { (breakable(&row.table)) } }
                    td { span class={ "badge " (word(row.state)) } { (state(row)) } }
                    (answer(GATE, &row.gate))
                    (answer(WORST_CASE, &row.worst_case))
                } } }
            }
            @if let Some(sentence) = crossed_elsewhere(&picture) { p.notice.fail { (words(&sentence)) } }
            @if let Some(sentence) = two_commits(&picture) { p.notice { (words(&sentence)) } }
            p.small {
                "The gate is " (source(&picture.gate)) ". The worst case, in which a script took the model's place, is "
                (source(&picture.worst_case)) "."
            }
            ul.remarks.quiet.small { @for meaning in meanings(&picture) { li { (meaning) } } }
        }
    }
}

fn answer(label: &str, Answer { state, cells }: &Answer) -> Markup {
    html! {
        td.answer data-label=(label) {
            (badge(state))
            @for cell in cells.iter().take(MAX_CELLS) { " " code.quiet { (words(cell)) } }
            @if cells.len() > MAX_CELLS { " " span.quiet { "and " (cells.len() - MAX_CELLS) " more" } }
        }
    }
}
