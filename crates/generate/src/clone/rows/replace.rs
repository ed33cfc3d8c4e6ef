//! Replaces what is personal, secret or outside in a draft, and puts a tag in each row.

use std::collections::BTreeMap;

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::value::row_text;
use serde_json::{Value, json};

use super::Draft;
use crate::clone::cells::{Cell, TextKind};
use crate::clone::random::is_word;
use crate::clone::record::Target;
use crate::clone::tables::Kind;
use crate::clone::texts::NAME_LENGTH;
use crate::clone::{BAIT_TAG, cells, serials};
use crate::names::{Name, REFERENCES};
use crate::{hazard, samples};

impl Draft<'_, '_> {
    /// Names come first and derived texts last, so that each finds the replacement that it repeats.
    pub(super) fn replace_the_rest(&mut self, cells: &[Cell], new: &mut [Option<Value>]) {
        let mut open = Vec::new();
        for (at, cell) in cells
            .iter()
            .enumerate()
            .filter(|(at, _)| new[*at].is_none())
        {
            open.push((
                at,
                cell,
                cell.old
                    .as_str()
                    .map(|text| cell.text_kind(text, self.samples(cell.copy))),
            ));
        }
        open.sort_by_key(|(_, cell, kind)| {
            (
                *kind == Some(TextKind::SearchVector),
                cell.is_derived(),
                *kind != Some(TextKind::PersonName),
            )
        });
        for (at, cell, kind) in open {
            let is_key = self.context.tables.catalog[self.copies[cell.copy].table]
                .key
                .contains(&cell.column.name);
            let is_unwanted = cell.secret.is_some()
                || cell.name.is_sensitive()
                || hazard::in_column(cell.column).is_some()
                || (kind == Some(TextKind::File) && !self.is_always_filled(cell));
            let can_be_null = cell.is_column()
                && cell.column.nullable
                && !is_key
                && !self.checks[cell.copy].on(&cell.column.name).is_checked;
            new[at] = Some(match (&cell.old, kind) {
                (Value::Null | Value::Bool(_), _) => continue,
                (old, _) if *old == "" || *old == 0 => continue,
                _ if is_unwanted && can_be_null => Value::Null,
                (Value::String(old), _) if cell.column.kind == ColumnKind::Bytes => {
                    let length = if cell.secret.is_some() || is_key {
                        old.len().clamp(4, 66) - 2
                    } else {
                        0
                    };
                    format!(
                        "\\x{}",
                        self.texts.random.text(b"0123456789abcdef", length / 2 * 2)
                    )
                    .into()
                }
                (Value::String(old), Some(kind)) => self.text(cell, old, kind, is_key).into(),
                _ => self.number(cell),
            });
        }
        // A schedule is a date, and must not fire for bait.
        for (at, cell) in cells.iter().enumerate() {
            if cell.is_column()
                && cell.column.nullable
                && !cell.old.is_boolean()
                && cell.old != 0
                && hazard::is_schedule(cell.column)
            {
                new[at] = Some(Value::Null);
            }
        }
    }

    fn is_always_filled(&self, cell: &Cell) -> bool {
        self.samples(cell.copy)
            .iter()
            .all(|row| samples::cell(row, &cell.column.name).is_some())
    }

    fn text(&mut self, cell: &Cell, old: &str, kind: TextKind, is_key: bool) -> String {
        let (context, table, column) = (self.context, self.copies[cell.copy].table, cell.column);
        let is_listed =
            cell.is_column() && !self.checks[cell.copy].on(&column.name).options.is_empty();
        let is_personal = matches!(
            kind,
            TextKind::PersonName
                | TextKind::Email
                | TextKind::Phone
                | TextKind::City
                | TextKind::Scrambled
        );
        let is_unique = self
            .unique_sets(cell.copy)
            .iter()
            .any(|set| set.contains(&column.name));
        let is_reference = cell.copy == 0 && cell.name.ends_in(REFERENCES);
        let is_filtered = self.is_fixed(cell)
            && !is_personal
            && !is_unique
            && !is_reference
            && !old.contains(' ');
        if is_listed
            || (cell.secret.is_none() && is_filtered)
            || matches!(column.kind, ColumnKind::Enum(_))
        {
            return old.into();
        }
        if let Some(secret) = cell.secret {
            return self.with_slot(cell.copy, column, cell.is_column(), |texts, slot| {
                texts.secret(secret, old, slot)
            });
        }
        if !is_personal
            && !is_unique
            && !is_reference
            && cell.copy != 0
            && let Some(shared) = self.shared_text(cell.copy, old)
        {
            return shared;
        }
        let kind = if is_key && kind == TextKind::Kept && is_unique {
            TextKind::Handle
        } else {
            kind
        };
        let (round, variant) = (self.round, context.request.variant);
        self.with_slot(cell.copy, column, cell.is_column(), |texts, slot| {
            let is_short = old.len() < 3 && kind != TextKind::PersonName;
            if kind != TextKind::Kept
                && !is_short
                && let Some(known) = texts.known(old).filter(|it| it.len() <= slot.max_length)
            {
                return known;
            }
            let counts = kind == TextKind::Code
                && cell.is_column()
                && (is_unique || is_reference)
                && variant < 2;
            match counts
                .then(|| serials::text(context, table, &column.name, old, round, &mut texts.random))
                .flatten()
            {
                Some(serial) if serial.text.len() <= slot.max_length => {
                    texts.remember(old, &serial.text);
                    texts
                        .ids
                        .extend((serial.start > 0).then(|| serial.text.clone()));
                    serial.text
                }
                _ => texts.replace(kind, old, slot),
            }
        })
    }

    /// A line may repeat its product's name. It then follows the product that the copy links to.
    fn shared_text(&self, at: usize, old: &str) -> Option<String> {
        let copy = &self.copies[at];
        copy.links.iter().find_map(|(link, target)| {
            let Target::Existing(parent) = target else {
                return None;
            };
            let is_shared = self.context.tables.is_readable(&link.target)
                && matches!(
                    self.context.tables.kind(&link.target),
                    Kind::Shared | Kind::Other
                );
            let former = is_shared.then(|| self.context.reader.parent(link, copy.source))??;
            let (column, _) = former.iter().find(|(_, it)| **it == old)?;
            Some(parent.get(column)?.as_str()?.to_owned())
        })
    }

    fn number(&mut self, cell: &Cell) -> Value {
        let (name, random) = (&cell.name, &mut self.texts.random);
        let identifies = cell.secret.is_some()
            || (name.is_outside() && name.ends_in("id number"))
            || name.has("phone mobile zip zipcode postcode postal")
            || (name.ends_in("code") && name.has("door gate lock access entry alarm"))
            // A long number in a person's JSON is an id of theirs, whatever it is called.
            || (!cell.is_column() && cell.is_of_person && cell.old.as_i64().is_some_and(|it| it >= 1_000_000));
        match cell.old.as_i64() {
            _ if name.ends_in("latitude longitude lat lng lon")
                || (cell.old.is_f64()
                    && name.ends_in("geo coordinates coords location position point latlng")) =>
            {
                json!(random.within(-9_999..=9_999) as f64 / 10_000.0)
            }
            Some(old @ 10..) if identifies && name.has("phone mobile") => {
                (999 * 10_i64.pow(old.ilog10().clamp(4, 15) - 2) + random.within(0..=99)).into()
            }
            Some(old @ 10..) if identifies => random.within(10_i64.pow(old.ilog10())..=old).into(),
            _ => cell.old.clone(),
        }
    }

    pub(super) fn write(&mut self, cells: &[Cell], new: Vec<Option<Value>>) {
        let mut documents = BTreeMap::<(usize, &String), Value>::new();
        for (cell, value) in cells.iter().zip(new) {
            let (row, column) = (&mut self.rows[cell.copy], &cell.column.name);
            match (&cell.pointer, value) {
                (None, Some(value)) => drop(row.insert(column.clone(), value)),
                (None, None) => {}
                (Some(pointer), value) => {
                    let document = documents
                        .entry((cell.copy, column))
                        .or_insert_with(|| cells::json_in(&row[column]).unwrap_or_default());
                    if let Some((place, value)) = document.pointer_mut(pointer).zip(value) {
                        *place = value;
                    }
                }
            }
        }
        for ((at, column), mut document) in documents {
            self.replace_keys(&mut document);
            let value = &mut self.rows[at][column];
            *value = if value.is_string() {
                document.to_string().into()
            } else {
                document
            };
        }
    }

    /// An object may be keyed by addresses, names or ids.
    fn replace_keys(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| self.replace_keys(it)),
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    self.replace_keys(&mut member);
                    let is_data = key
                        .contains(|c: char| c.is_ascii_digit() || c == ' ' || c == '@')
                        && key.len() >= 8;
                    let known = self.texts.known(&key).filter(|_| is_data);
                    let unknown = || {
                        cells::is_email(&key)
                            .then(|| format!("{}@example.com", self.texts.random.tag()))
                    };
                    members.insert(known.or_else(unknown).unwrap_or(key.clone()), member);
                }
            }
            _ => {}
        }
    }

    /// A tag shows that a row is bait. It goes into an empty note, or else at the end of a name.
    pub(super) fn add_tag(&mut self, at: usize) {
        let (tables, copy) = (self.context.tables, &self.copies[at]);
        if row_text(self.rows[at].values())
            .to_lowercase()
            .contains(BAIT_TAG)
        {
            return;
        }
        let is_open = |it: &&Column| {
            let is_given = at == 0
                && (self.context.request.set.contains_key(&it.name)
                    || self.context.request.filter.contains_key(&it.name));
            matches!(it.kind, ColumnKind::Text(_))
                && self.rows[at].contains_key(&it.name)
                && !is_given
                && !self.checks[at].on(&it.name).depends_on_others
        };
        let columns = Vec::from_iter(tables.catalog[copy.table].columns.iter().filter(is_open));
        for column in &columns {
            let is_empty = samples::cell(&self.rows[at], &column.name).is_none_or(|it| *it == "");
            let is_plain = samples::values(self.samples(at), &column.name)
                .all(|it| cells::json_in(it).is_none());
            let name = Name::of(&column.name);
            // In a child, any other empty text may mean something to the application.
            let is_note = name.ends_in("note notes comment remark remarks memo description");
            let is_wanted = (is_note || (at == 0 && cells::is_free_text(&name)))
                && !name.has("error cancel cancellation failure rejection");
            if is_empty
                && is_plain
                && is_wanted
                && let Some(text) =
                    self.with_slot(at, column, true, |texts, slot| texts.tagged(slot, &["*"]))
            {
                self.rows[at].insert(column.name.clone(), text.into());
                return;
            }
        }
        for column in columns
            .into_iter()
            .rev()
            .filter(|it| it.name.to_lowercase().ends_with("name"))
        {
            let Some(name) = self.rows[at][&column.name]
                .as_str()
                .filter(|it| {
                    it.split(' ')
                        .all(|word| word.len() == NAME_LENGTH && is_word(&word.to_lowercase()))
                })
                .map(str::to_owned)
            else {
                continue;
            };
            if let Some(text) = self.with_slot(at, column, true, |texts, slot| {
                texts.tagged_name(&name, slot)
            }) {
                self.rows[at].insert(column.name.clone(), text.into());
                return;
            }
        }
    }
}
