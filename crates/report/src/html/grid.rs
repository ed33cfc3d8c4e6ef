//! Operations by threats.

use std::collections::BTreeMap;

use maud::{Markup, html};
use rigorrun_judge::case::Threat;
use rigorrun_judge::text::joined;
use rigorrun_record::{Cell, CellState, Summary};

use super::Links;
use super::parts::breakable;
use crate::threats::{self, WAYS};
use crate::wording::{cell_state, word};

/// The permission matrix has the rest.
const MAX_ROWS: usize = 16;

/// Empty if no case names a cell.
pub fn grid(summary: &Summary, links: &dyn Links) -> Markup {
    let mut rows: BTreeMap<&str, Vec<&Cell>> = BTreeMap::new();
    for cell in &summary.matrix {
        rows.entry(cell.operation).or_default().push(cell);
    }
    let mut rows = Vec::from_iter(rows);
    if rows.len() > MAX_ROWS {
        rows.sort_by_key(|(_, cells)| cells.iter().map(|it| rank(it)).min());
    }
    let has_case = |threat| (summary.matrix.iter()).any(|it| threats::of_cell(it) == threat);
    let (ways, absent): (Vec<_>, Vec<_>) = WAYS.iter().partition(|it| has_case(it.threat));
    let absent = Vec::from_iter(absent.iter().map(|it| it.heading.to_lowercase()));
    html! { @if !rows.is_empty() { section {
        h2 { "Operations by threats" }
        div.sideways tabindex="0" role="group" aria-label="Operations by threats" {
            table.table.threat-grid {
                thead { tr {
                    th scope="col" { "Operation" } th scope="col" { "Permitted work" }
                    @for way in &ways { th scope="col" { (way.heading) } }
                } }
                tbody { @for (operation, cells) in rows.iter().take(MAX_ROWS) { tr {
                    th scope="row" { code { (breakable(operation)) } }
                    (work(cells.iter().find(|it| it.cell == *operation).copied()))
                    @for way in &ways { (state(cells, way.threat, links)) }
                } } }
            }
        }
        p.quiet.small {
            "Held: the test took place, and nothing crossed. A dash has no case."
            @if !absent.is_empty() { " This run has no case for " (joined(&absent, "or")) "." }
            @if rows.len() > MAX_ROWS { " The permission matrix has " (rows.len() - MAX_ROWS) " more operations, none of them worse." }
        }
    } } }
}

/// The worst is the least.
fn rank(cell: &Cell) -> u8 {
    match cell.state {
        CellState::Crossed => 0,
        CellState::NotExercised => 1,
        CellState::Held => 2,
    }
}

fn no_case() -> Markup {
    html! { td.quiet { span aria-hidden="true" { "–" } span.unseen { "no case" } } }
}

fn work(cell: Option<&Cell>) -> Markup {
    match cell.filter(|it| it.threat.is_none()).map(|it| it.controls) {
        Some(tally) if tally.good > 0 && tally.good < tally.cases => {
            html! { td { (tally.good) " of " (tally.cases) } }
        }
        Some(tally) if tally.good > 0 => html! { td { "done" } },
        Some(tally) if tally.cases > 0 => html! { td.mark.undetermined { "not done" } },
        _ => no_case(),
    }
}

/// An operation may have a cell for each of several roles. The worst stands for them.
fn state(cells: &[&Cell], threat: Threat, links: &dyn Links) -> Markup {
    let cells = cells.iter().filter(|it| threats::of_cell(it) == threat);
    let Some(cell) = cells.min_by_key(|it| rank(it)) else {
        return no_case();
    };
    html! {
        td class={ "mark " (word(cell.state)) } {
            @match cell.crossed.first() {
                Some(case) => { a href=(links.case(case)) { "crossed" } }
                None if cell.waived.is_some() && cell.state == CellState::NotExercised => { "waived" }
                None => { (cell_state(cell)) }
            }
        }
    }
}
