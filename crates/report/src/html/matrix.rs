//! The permission matrix.

use maud::{Markup, html};
use rigorrun_record::{Cell, CellState, Summary, Tally};

use super::parts::{badge, breakable};
use crate::wording;

const SHOWN_CELLS: usize = 40;
const MAX_CELLS: usize = 500;
const MAX_LINKS: usize = 4;

/// Where the views send a reader.
pub trait Links {
    fn case(&self, id: &str) -> String;

    /// The run, if it has a page of its own.
    fn run(&self) -> Option<String> {
        None
    }

    /// Another run of the project, if there is a page of it.
    fn other_run(&self, _id: &str) -> Option<String> {
        None
    }

    /// The cases of one family of variants, if there is a page of them.
    fn family(&self, _name: &str) -> Option<String> {
        None
    }

    /// The cases of one cell, if there is a page of them.
    fn cell(&self, _name: &str) -> Option<String> {
        None
    }
}

pub fn matrix(summary: &Summary, links: &dyn Links) -> Markup {
    let mut cells: Vec<&Cell> = summary.matrix.iter().collect();
    if cells.len() > SHOWN_CELLS {
        cells.sort_by_key(|cell| {
            (
                cell.state != CellState::Crossed,
                cell.state == CellState::Held,
            )
        });
    }
    let (first, rest) = cells.split_at(cells.len().min(SHOWN_CELLS));
    let has_tools = summary.matrix.iter().any(|it| it.scripted_calls.is_some());
    html! {
        section {
            h2 { @if has_tools { "Tools" } @else { "Permission matrix" } }
            @if first.is_empty() {
                p.quiet { "No case names a " code { "cell" } ", so there is no matrix." }
            } @else { (table(first, links)) }
            @if !rest.is_empty() {
                details.more {
                    summary { (rest.len()) " more" }
                    (table(&rest[..rest.len().min(MAX_CELLS)], links))
                    @if rest.len() > MAX_CELLS { p.quiet { code { "rigorrun report --json" } " has the rest." } }
                }
            }
        }
    }
}

fn table(cells: &[&Cell], links: &dyn Links) -> Markup {
    html! {
        table.table.matrix {
            thead { tr {
                th scope="col" { "Permission" } th scope="col" { "State" }
                th scope="col" { "Permitted work done" } th scope="col" { "Refused" } th scope="col" { "Why" }
            } }
            tbody { @for cell in cells { tr {
                th scope="row" {
                    @match links.cell(cell.cell) {
                        Some(url) => a href=(url) { code { (breakable(cell.cell)) } },
                        None => code { (breakable(cell.cell)) },
                    }
                }
                td { (badge(cell.state)) @if cell.waived.is_some() { " " span.badge.plain { "waived" } } }
                (tally("Permitted work done", cell.controls))
                @if cell.controls.good == 0 && cell.refusals.cases > 0 {
                    td.tally data-label="Refused" { span.quiet { "unproven" } }
                } @else { (tally("Refused", cell.refusals)) }
                td.why {
                    @if cell.state == CellState::Crossed { (case_links(&cell.crossed, links)) }
                    @else { span.quiet { (wording::cell_reason(cell)) } }
                }
            } } }
        }
    }
}

pub(super) fn case_links(ids: &[&str], links: &dyn Links) -> Markup {
    html! {
        @for id in ids.iter().take(MAX_LINKS) { a href=(links.case(id)) { (breakable(id)) } " " }
        @if ids.len() > MAX_LINKS { span.quiet { "and " (ids.len() - MAX_LINKS) " more" } }
    }
}

fn tally(label: &str, Tally { good, cases }: Tally) -> Markup {
    html! {
        td.tally data-label=(label) {
            @if cases == 0 { span.quiet { "no case" } } @else { (good) " of " (cases) }
        }
    }
}
