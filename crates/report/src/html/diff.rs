//! Changed rows, column by column, and other owners' rows that were read.

use maud::{Markup, html};
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{Change, ChangeKind, Verdict};

use super::parts::{folded, passage, words};
use crate::details::{self, Field};
use crate::wording::word;

pub fn changes(changes: &[&Change]) -> Markup {
    folded(
        changes,
        |some| html! { @for change in some { (changed(change)) } },
    )
}

fn changed(change: &Change) -> Markup {
    html! {
        div class={ "row " (word(details::change_verdict(change))) } {
            p.row-head {
                strong { (change.kind.word()) " " (words(&change.table)) } " "
                code.quiet { (words(&change.key)) } " "
                @if let Some(owner) = &change.owner { span.quiet { "owner: " (words(owner)) } " " }
                span.badge { (word(change.status)) }
            }
            (columns(&details::fields(change), Some(change.kind)))
        }
    }
}

pub(super) fn read(row: &Row, verdict: Verdict) -> Markup {
    html! {
        div class={ "row read " (word(verdict)) } {
            p.row-head { strong { "read" } " " span.badge { "across the line" } }
            (columns(&details::row_fields(row), None))
        }
    }
}

fn columns(fields: &[Field], kind: Option<ChangeKind>) -> Markup {
    let value = |text: &str| match text {
        "" => html! { em.quiet { "empty" } },
        text => passage(text),
    };
    html! {
        @if !fields.is_empty() {
            dl.diff { @for field in fields { div {
                dt { (words(&field.column)) }
                dd {
                    @if let Some(old) = &field.old { del { (value(old)) } " → " }
                    @match kind {
                        Some(ChangeKind::Deleted) => del { (value(&field.value)) },
                        Some(ChangeKind::Updated) => ins { (value(&field.value)) },
                        _ => (value(&field.value)),
                    }
                }
            } } }
        }
    }
}
