//! Finds the row that each input of a demonstration identifies.

use std::cmp::Reverse;

use rigorrun_judge::value::Row;
use serde_json::Value;

use super::{RelatedRow, RelatedRows};
use crate::graph::is_unique;
use crate::job::history::ColumnClass;
use crate::job::rules::Presence;
use crate::job::value::{number, same_value, scale};
use crate::names::{Name, is_in};
use crate::samples;

/// How many words two names share, apart from such as `id` and `is`.
pub(crate) fn shared_words(a: &str, b: &str) -> usize {
    let (a, b) = (Name::of(a).singular(), Name::of(b).singular());
    let shared = a.0.iter().filter(|word| b.0.contains(word));
    shared
        .filter(|word| !is_in("id by is has num at on unix", word))
        .count()
}

impl<'a> RelatedRows<'a> {
    /// The member that an input identifies, and by which column. If the job neither changed nor
    /// linked to that row, it is added.
    pub(super) fn bind_input(&mut self, name: &str, value: &Value) -> Option<(usize, String)> {
        let is_amount = !Name::of(name).is_id() && self.is_written_as_number(name, value);
        self.best_member(name, value, is_amount).or_else(|| {
            let (table, row, column) = self.search_tables(name, value, is_amount)?;
            let at = self.push(table, row, 1);
            self.members[at].is_searched = true;
            Some((at, column))
        })
    }

    fn is_written_as_number(&self, name: &str, value: &Value) -> bool {
        self.members.iter().any(|member| {
            let mut new = member
                .change
                .and_then(|it| it.new.as_ref())
                .into_iter()
                .flatten();
            new.any(|(column, it)| {
                number(it).is_some_and(|it| scale(value, it).is_some())
                    && match self.history.class(member.table, column) {
                        ColumnClass::Number => true,
                        ColumnClass::Enum | ColumnClass::Flag => shared_words(name, column) > 0,
                        _ => false,
                    }
            })
        })
    }

    /// Of the members that hold the value, the one whose names agree most with the input's. An amount
    /// may equal a key by chance, so for an amount some name must agree.
    fn best_member(&self, name: &str, value: &Value, is_amount: bool) -> Option<(usize, String)> {
        let existing = self
            .members
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is == Presence::Existing);
        let candidates = existing.filter_map(|(at, member)| {
            let column = self.identifying_column(member, name, value)?;
            let links = self.members.iter().flat_map(|it| it.final_links());
            let by_link = links
                .filter(|(_, (target, _))| *target == at)
                .map(|(it, _)| shared_words(name, it));
            let score = by_link.max().unwrap_or(0)
                + shared_words(name, member.table)
                + shared_words(name, &column);
            let rank = (score, !self.is_named(at), Reverse(member.depth));
            (score > 0 || !is_amount).then_some((rank, (at, column)))
        });
        candidates
            .rev()
            .max_by_key(|(rank, _)| *rank)
            .map(|(_, found)| found)
    }

    fn identifying_column(&self, member: &RelatedRow, name: &str, value: &Value) -> Option<String> {
        let holding = member.row.iter().filter(|(_, it)| same_value(it, value));
        let columns = holding
            .map(|(it, _)| it)
            .filter(|it| self.identifies(member, it, name));
        // An issue's id may equal its number. A ticket that also names the repository means the number.
        let names_parent = member.links.values().any(|(parent, _)| {
            let mut cells = self.members[*parent]
                .row
                .values()
                .filter(|it| it.is_string());
            cells.any(|cell| self.demo.inputs.values().any(|it| it == cell))
        });
        let rank = |column: &&String| {
            let is_key = self.history.catalog[member.table].key.contains(column);
            let is_number =
                self.history.is_scoped_number(member.table, column) && value.is_number();
            let is_meant = match Name::of(name).is_id() || (value.is_number() && !names_parent) {
                true => is_key,
                false => is_number,
            };
            (shared_words(name, column), is_meant)
        };
        columns.rev().max_by_key(rank).cloned()
    }

    /// Whether an input of this name could tell the member from other rows by this column.
    pub fn identifies(&self, member: &RelatedRow, column: &str, name: &str) -> bool {
        let (history, table, value) = (self.history, member.table, &member.row[column]);
        let is_distinctive = || {
            let equal =
                samples::values(history.rows(table), column).filter(|it| same_value(it, value));
            history.link_at(table, column).is_none()
                && (equal.count() <= 1
                    || shared_words(name, table) > 0
                    || history.is_scoped_number(table, column))
        };
        history.class_of(table, column, value) == ColumnClass::Private
            && (is_unique(&history.catalog[table], column) || is_distinctive())
    }

    /// A row of any table that holds the value in a unique column, and that the job did not write.
    fn search_tables(
        &self,
        name: &str,
        value: &Value,
        is_amount: bool,
    ) -> Option<(&'a str, &'a Row, String)> {
        let history = self.history;
        let is_likely = |table: &str| {
            !history.is_declared_log(table)
                && !history.is_mail(table)
                && (value.is_string() || (!is_amount && shared_words(name, table) > 0))
        };
        let is_written = |row: &Row| {
            self.members
                .iter()
                .any(|it| it.change.and_then(|it| it.new.as_ref()) == Some(row))
        };
        for (table, info) in history.catalog.iter().filter(|(it, _)| is_likely(it)) {
            for column in info.columns.iter().filter(|it| is_unique(info, &it.name)) {
                let holds = |row: &&Row| {
                    row.get(&column.name)
                        .is_some_and(|it| same_value(it, value))
                };
                if let Some(row) = history
                    .rows(table)
                    .iter()
                    .find(holds)
                    .filter(|it| !is_written(it))
                {
                    return Some((table, row, column.name.clone()));
                }
            }
        }
        None
    }
}
