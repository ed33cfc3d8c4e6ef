//! Keeps a draft from repeating the unique values and references of other rows.

use std::collections::BTreeSet;

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::value::{Row, text_of};

use super::Draft;
use crate::clone::cells::TextKind;
use crate::clone::{BAIT_TAG, serials};
use crate::graph::unique_sets;
use crate::names::Name;
use crate::samples;

/// A shorter fresh value may equal one that a row already has.
const SURELY_NEW: usize = 14;
/// An id with one of these words is a serial number, and not a link.
const NUMBERINGS: &str = "sequential sequence seq serial display local public";

impl<'a> Draft<'_, 'a> {
    /// The unique sets in which the copy could repeat another row.
    pub(super) fn unique_sets(&self, at: usize) -> Vec<&'a Vec<String>> {
        let (copy, row) = (&self.copies[at], &self.rows[at]);
        let can_repeat = |set: &&Vec<String>| {
            set.iter().all(|it| samples::cell(row, it).is_some())
                && !copy.links_to_copy(set)
                && !self.partial_sets[at].contains(set)
        };
        unique_sets(&self.context.tables.catalog[copy.table])
            .filter(can_repeat)
            .collect()
    }

    /// Gives a new value to each unique set that has none, and to the number that people quote.
    pub(super) fn make_unique(&mut self, at: usize) {
        let (context, copy) = (self.context, &self.copies[at]);
        let info = &context.tables.catalog[copy.table];
        let is_quoted = |column: &Column| {
            at == 0
                && matches!(column.kind, ColumnKind::Integer(_))
                && (Name::of(&column.name).ends_in("number no num nr index iid reference ref code")
                    || Name::of(&column.name).has_phrase("display_id public_id"))
                && !Name::of(&column.name).has("version phone house line page status")
        };
        let is_distinct = |column: &&Column| {
            let values =
                Vec::from_iter(samples::values(self.samples(at), &column.name).map(text_of));
            2 * BTreeSet::from_iter(&values).len() > values.len()
        };
        let quoted = Vec::from_iter(
            info.columns
                .iter()
                .filter(|it| is_quoted(it))
                .filter(is_distinct)
                .map(|it| vec![it.name.clone()]),
        );
        for set in self.unique_sets(at).into_iter().chain(&quoted) {
            let is_own =
                |it: &&Column| set.contains(&it.name) && !self.is_link_column(at, &it.name);
            let own = Vec::from_iter(info.columns.iter().filter(is_own));
            if own.iter().any(|it| {
                samples::cell(&self.rows[at], &it.name)
                    .is_none_or(|new| Some(new) != copy.source.get(&it.name))
            }) {
                continue;
            }
            if let Some(column) = own.iter().rfind(|it| {
                matches!(it.kind, ColumnKind::Integer(_))
                    && (!Name::of(&it.name).is_id() || Name::of(&it.name).has(NUMBERINGS))
                    || set.len() == 1 && copy.source[&it.name].is_i64()
            }) {
                if column.has_default
                    && context.request.variant == 0
                    && !serials::is_partial(self.samples(at), std::slice::from_ref(&column.name))
                    && self.samples(at).len() > 1
                {
                    self.rows[at].shift_remove(&column.name);
                    continue;
                }
                // A ticket that quotes the number must not also name a row under another parent.
                let scope = set
                    .iter()
                    .filter(|it| **it != column.name && !is_quoted(column));
                let scope = Row::from_iter(scope.map(|it| (it.clone(), self.rows[at][it].clone())));
                // The rows of this clone that were numbered before it are not in the database yet.
                let siblings = (0..at).filter(|&it| self.copies[it].table == copy.table);
                let used = Vec::from_iter(
                    siblings.filter_map(|it| self.rows[it].get(&column.name)?.as_i64()),
                );
                let number = serials::integer(
                    context,
                    copy.table,
                    &column.name,
                    &scope,
                    &used,
                    &mut self.texts.random,
                );
                self.rows[at].insert(column.name.clone(), number.into());
            } else if let Some(column) = own.iter().rfind(|it| {
                matches!(it.kind, ColumnKind::Text(_))
                    && self.checks[at].on(&it.name).options.is_empty()
                    && !samples::is_moment(&text_of(&copy.source[&it.name]))
            }) {
                let old = text_of(&copy.source[&column.name]);
                let new = self.with_slot(at, column, true, |texts, slot| {
                    texts.replace(TextKind::Handle, &old, slot)
                });
                self.rows[at].insert(column.name.clone(), new.into());
            }
        }
    }

    /// Names a unique set or a reference whose new value some row already has.
    pub(super) fn taken_values(&self) -> Option<String> {
        let mut taken = None;
        for (at, (copy, row)) in self.copies.iter().zip(&self.rows).enumerate() {
            let is_drawn = |column: &String| {
                let is_set = at == 0 && self.context.request.set.contains_key(column);
                !self.is_link_column(at, column)
                    && row.get(column) != copy.source.get(column)
                    && !is_set
            };
            let is_code = |column: &&String| {
                at == 0
                    && row[*column].is_string()
                    && Name::of(column).ends_in("id reference ref number no code")
            };
            let codes = Vec::from_iter(row.keys().filter(is_code).map(|it| vec![it.clone()]));
            for set in self.unique_sets(at).into_iter().chain(&codes) {
                let is_surely_new = |column: &String| {
                    let text = text_of(&row[column]);
                    is_drawn(column)
                        && text.len() >= SURELY_NEW
                        && !samples::is_moment(&text)
                        && !text.ends_with(|c: char| {
                            c.is_ascii_digit()
                                && !text.contains(BAIT_TAG)
                                && !samples::is_uuid(&text)
                        })
                };
                let values = Row::from_iter(set.iter().map(|it| (it.clone(), row[it].clone())));
                let has_date = set.iter().any(|it| samples::is_moment(&text_of(&row[it])));
                if (has_date || set.iter().any(is_drawn))
                    && !set.iter().any(is_surely_new)
                    && self.context.reader.is_taken(copy.table, values)
                {
                    taken = Some(format!("`{}` in `{}`", set.join("`, `"), copy.table));
                }
            }
        }
        taken
    }
}
