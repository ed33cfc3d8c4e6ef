//! Gives the copied rows their values, and puts them in an order in which they can be inserted.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::markers::{Guessable, Marker};
use rigorrun_judge::value::{Row, is_named_by, row_text, text_of};
use serde_json::{Value, json};

use super::amounts::{self, Amounts};
use super::cells::{self, Cell, TextKind};
use super::dates::{self, Shift, Window};
use super::random::Random;
use super::reads::SAMPLE_ROWS;
use super::record::{RowCopy, Target};
use super::tables::Kind;
use super::texts::{Slot, Texts};
use super::{BAIT_TAG, Context, Plan, PlannedRow, Reference, Stop, serials};
use crate::access::Privilege;
use crate::graph::unique_sets;
use crate::names::{Name, REFERENCES};
use crate::values::{self, Checks};
use crate::{hazard, samples};

/// How often values are drawn again because a row already has them.
const MAX_ROUNDS: usize = 24;
/// Each guessable marker can match by chance, so a record has only a few.
const MAX_AMOUNT_MARKERS: usize = 5;
const MAX_DATE_MARKERS: usize = 3;
/// A shorter fresh value may equal one that a row already has.
const SURELY_NEW: usize = 14;

pub(super) fn plan(context: &Context, copies: &[RowCopy]) -> Result<Plan, Stop> {
    for copy in copies {
        context.reader.samples(copy.table);
    }
    context.reader.require_answers()?;
    let checks = Vec::from_iter(
        copies
            .iter()
            .map(|it| Checks::new(&context.tables.catalog[it.table].checks)),
    );
    let mut taken = String::new();
    for round in 0..MAX_ROUNDS {
        let mut draft = Draft {
            context,
            copies,
            checks: &checks,
            round,
            rows: copies.iter().map(|it| linked_row(context, it)).collect(),
            texts: Texts::new(
                Random::new(&context.request.seed, round),
                round.saturating_sub(4) / 4,
            ),
            days: Vec::new(),
        };
        draft.fill()?;
        match draft.taken_values() {
            Some(values) => taken = values,
            None => return Ok(draft.into_plan()),
        }
        context.reader.require_answers()?;
    }
    Err(format!("no unused value was found for {taken}").into())
}

/// The source row with its links to existing rows set, and without what the database fills in.
fn linked_row(context: &Context, copy: &RowCopy) -> Row {
    let (info, mut row) = (&context.tables.catalog[copy.table], copy.source.clone());
    let is_linked = |column: &String| {
        copy.links
            .iter()
            .any(|(link, _)| link.columns.contains(column))
    };
    for column in &info.columns {
        if column.generated
            || (column.has_default && info.key.contains(&column.name) && !is_linked(&column.name))
        {
            row.shift_remove(&column.name);
        }
    }
    for (link, _) in copy.links.iter().filter(|(_, it)| *it == Target::Nothing) {
        for column in link
            .columns
            .iter()
            .filter(|it| context.tables.is_nullable(copy.table, it))
        {
            row.insert(column.clone(), Value::Null);
        }
    }
    for (link, target) in &copy.links {
        if let Target::Existing(parent) = target
            && context.tables.is_readable(&link.target)
        {
            for (column, key) in link.columns.iter().zip(&link.target_columns) {
                row.entry(column)
                    .and_modify(|it| *it = parent.get(key).cloned().unwrap_or_default());
            }
        }
    }
    row
}

struct Draft<'d, 'a> {
    context: &'d Context<'a>,
    copies: &'d [RowCopy<'a>],
    checks: &'d [Checks],
    round: usize,
    /// One for each of `copies`.
    rows: Vec<Row>,
    texts: Texts,
    days: Vec<String>,
}

impl<'a> Draft<'_, 'a> {
    fn fill(&mut self) -> Result<(), String> {
        let cells = self.cells();
        let mut new: Vec<Option<Value>> = vec![None; cells.len()];
        self.apply_step_values();
        // Variant 1 keeps the dates, and the later ones keep the amounts too.
        if self.context.request.variant < 2 {
            self.redraw_amounts(&cells, &mut new);
        }
        self.move_dates(&cells, &mut new);
        self.replace_the_rest(&cells, &mut new);
        self.write(&cells, new);
        for at in 0..self.copies.len() {
            self.remove_privileges(at)?;
            self.make_unique(at);
        }
        for at in 0..self.copies.len() {
            self.add_tag(at);
        }
        self.rows[0].extend(self.context.request.set.clone());
        Ok(())
    }

    fn samples(&self, at: usize) -> &'a [Row] {
        self.context.reader.samples(self.copies[at].table)
    }

    fn is_link_column(&self, at: usize, column: &String) -> bool {
        let mut links = self.copies[at].links.iter();
        links.any(|(link, _)| {
            link.columns.contains(column) || link.when.as_ref().is_some_and(|it| it.0 == *column)
        })
    }

    /// The values of `where` that the pattern lacks.
    fn unmet_filter(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        let source = self.copies[0].source;
        let is_unmet = move |(column, value): &(&String, &Value)| {
            source
                .get(*column)
                .is_some_and(|it| !is_named_by(it, value))
        };
        self.context.request.filter.iter().filter(is_unmet)
    }

    /// Every value that may need replacing.
    fn cells(&self) -> Vec<Cell<'a>> {
        let (tables, mut cells) = (self.context.tables, Vec::new());
        for (at, copy) in self.copies.iter().enumerate() {
            let is_given = |column: &String| {
                at == 0
                    && (self.context.request.set.contains_key(column)
                        || self.unmet_filter().any(|it| it.0 == column))
            };
            for column in &tables.catalog[copy.table].columns {
                let name = &column.name;
                if samples::cell(&self.rows[at], name).is_some()
                    && !self.is_link_column(at, name)
                    && !is_given(name)
                {
                    let is_person = tables.kind(copy.table) == Kind::Person;
                    cells.extend(cells::of_column(
                        at,
                        copy.table,
                        copy.source,
                        column,
                        is_person,
                    ));
                }
            }
        }
        cells
    }

    /// Copies of a value that the step sets, such as its lower-case form, follow it.
    fn apply_step_values(&mut self) {
        for (column, value) in self.unmet_filter().chain(self.context.request.set) {
            if let (Some(Value::String(old)), Value::String(new)) =
                (self.copies[0].source.get(column), value)
                && !Name::of(column).ends_in(crate::names::ENUMS)
            {
                self.texts.remember(old, new);
            }
            if !self.is_link_column(0, column) {
                self.rows[0].insert(column.clone(), value.clone());
            }
        }
    }

    fn label(&self, at: usize, column: &Column) -> String {
        format!("the {} of a row in {}", column.name, self.copies[at].table)
    }

    fn add_guessable(&mut self, cell: &Cell, value: &Value, kind: Guessable) {
        let label = self.label(cell.copy, cell.column);
        self.texts.markers.push(Marker {
            label,
            value: text_of(value),
            core: text_of(value),
            guessable: Some(kind),
            ..Marker::default()
        });
    }

    /// Whether the step asks for this very value, or a `CHECK` lists the values allowed.
    fn is_fixed(&self, cell: &Cell) -> bool {
        let is_filtered =
            cell.copy == 0 && self.context.request.filter.contains_key(&cell.column.name);
        is_filtered
            || (cell.is_column()
                && !self.checks[cell.copy]
                    .on(&cell.column.name)
                    .options
                    .is_empty())
    }

    fn redraw_amounts(&mut self, cells: &[Cell], new: &mut [Option<Value>]) {
        let number = |cell: &Cell| {
            cell.old
                .as_f64()
                .or_else(|| cell.old.as_str()?.parse().ok())
                .filter(|it: &f64| it.abs() < 1e13)
        };
        let is_amount = |cell: &Cell| {
            let has_currency = || {
                self.copies[cell.copy]
                    .source
                    .keys()
                    .any(|it| it.to_lowercase().contains("currency"))
            };
            (amounts::is_amount(&cell.name) || (cell.name.0 == ["value"] && has_currency()))
                && cell.secret.is_none()
                && number(cell).is_some()
        };
        let found = Vec::from_iter(cells.iter().enumerate().filter(|(_, it)| is_amount(it)));
        let is_fractional = |cell: &Cell| {
            !cell.name.has("cents")
                && (cell.column.kind == ColumnKind::Decimal || text_of(&cell.old).contains('.'))
        };
        let uses_fractions = found.iter().any(|(_, it)| is_fractional(it));
        let has_cents = |cell: &Cell| {
            is_fractional(cell) || (uses_fractions && !cell.is_column() && !cell.name.has("cents"))
        };
        let units = |cell: &Cell| {
            (number(cell).unwrap_or(0.0) * if has_cents(cell) { 100.0 } else { 1.0 }).round() as i64
        };
        let mut all = Amounts::default();
        for (_, cell) in &found {
            all.add(
                format!("{}.{}", self.copies[cell.copy].table, cell.name.spoken()),
                units(cell),
                cell.quantity,
            );
        }
        // If one amount cannot change, the sums hold only if none does.
        let is_stuck = |cell: &Cell| {
            self.is_fixed(cell)
                || matches!(cell.column.kind, ColumnKind::Integer(max) if max < 100_000)
        };
        let is_set = |column: &String| amounts::is_amount(&Name::of(column));
        let redrawn = match found.iter().any(|(_, it)| units(it) != 0 && is_stuck(it))
            || self.context.request.set.keys().any(is_set)
        {
            true => BTreeMap::new(),
            false => all.redraw(&mut self.texts.random),
        };
        let mut candidates = Vec::new();
        for &(at, cell) in &found {
            let Some(amount) = redrawn
                .get(&units(cell).abs())
                .map(|it| it * units(cell).signum())
            else {
                new[at] = Some(cell.old.clone());
                continue;
            };
            let value = match (has_cents(cell), cell.old.is_string()) {
                (true, true) => format!("{:.2}", amount as f64 / 100.0).into(),
                (true, false) => json!(amount as f64 / 100.0),
                (false, true) => amount.to_string().into(),
                (false, false) => amount.into(),
            };
            candidates.extend(
                (amount >= 1000 && amount % 10 != 0).then(|| (cell, amount, value.clone())),
            );
            new[at] = Some(value);
        }
        candidates.sort_by_key(|(cell, amount, _)| (cell.copy != 0, -amount));
        let mut seen = BTreeSet::new();
        for (cell, _, value) in candidates
            .into_iter()
            .filter(|it| seen.insert(it.1))
            .take(MAX_AMOUNT_MARKERS)
        {
            self.add_guessable(cell, &value, Guessable::Amount);
        }
    }

    fn move_dates(&mut self, cells: &[Cell], new: &mut [Option<Value>]) {
        let request = self.context.request;
        let found = Vec::from_iter(
            cells
                .iter()
                .enumerate()
                .filter_map(|(at, it)| Some((at, it, dates::seconds(&it.name, &it.old)?))),
        );
        let is_birthday = |cell: &Cell| cell.name.has("birth birthday birthdate dob born");
        let is_marked = |cell: &Cell| {
            cell.copy == 0 && cell.is_column() && !cell.name.has("updated modified last")
        };
        let marked = Vec::from_iter(found.iter().filter(|it| is_marked(it.1)).map(|it| it.2));
        let days_of = |row: &Row| {
            Vec::from_iter(
                row.iter()
                    .filter_map(|(column, it)| dates::seconds(&Name::of(column), it)),
            )
        };
        let real_days = found
            .iter()
            .filter(|it| is_marked(it.1))
            .flat_map(|(_, cell, _)| {
                samples::values(self.samples(0), &cell.column.name)
                    .filter_map(|it| dates::seconds(&cell.name, it))
            });
        let real_days = Vec::from_iter(BTreeSet::from_iter(real_days.map(dates::day_of)));
        // A booking must stay within the dates of its shared event.
        let mut parents = self.copies.iter().flat_map(|it| &it.links);
        let is_in_window = parents.any(|(_, it)| matches!(it, Target::Existing(row) if days_of(row).iter().any(|it| *it > request.now)));
        // After a few rounds, the dates themselves may be what is taken.
        let is_crowded = self.round > 2;
        let has_money = cells
            .iter()
            .any(|it| amounts::is_amount(&it.name) && it.old != 0);
        let window = Window {
            now: request.now,
            moves_future: !is_in_window || is_crowded,
            stays_recent: has_money
                && !is_crowded
                && marked
                    .iter()
                    .any(|it| (0..dates::RECENT).contains(&(request.now - it))),
            marked: &marked,
            taken: request.taken_days,
            real: (&real_days, self.samples(0).len() < SAMPLE_ROWS),
        };
        let shift = match (request.variant == 0 || is_crowded)
            && !found.iter().any(|it| self.is_fixed(it.1))
        {
            true => Shift::draw(&window, &mut self.texts.random),
            false => Shift::none(request.now),
        };
        for (at, cell, seconds) in found {
            let days = if is_birthday(cell) {
                -self.texts.random.within(100..=3000)
            } else {
                shift.days_for(seconds)
            };
            let value = dates::moved(&cell.old, days).unwrap_or_else(|| cell.old.clone());
            let day = dates::day_of(dates::seconds(&cell.name, &value).unwrap_or_default());
            let has_room =
                self.days.len() < MAX_DATE_MARKERS && is_marked(cell) && shift.gives_markers;
            if days != 0 && (has_room || is_birthday(cell)) && !self.days.contains(&day) {
                self.days.push(day);
                self.add_guessable(cell, &value, Guessable::Date);
            }
            new[at] = Some(value);
        }
    }

    /// Names come first and derived texts last, so that each finds the replacement that it repeats.
    fn replace_the_rest(&mut self, cells: &[Cell], new: &mut [Option<Value>]) {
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

    fn with_slot<T>(
        &mut self,
        at: usize,
        column: &Column,
        is_column: bool,
        work: impl FnOnce(&mut Texts, &Slot) -> T,
    ) -> T {
        let constraints = self.checks[at].on(&column.name);
        let real = samples::values(self.samples(at), &column.name).filter_map(Value::as_str);
        let info = &self.context.tables.catalog[self.copies[at].table];
        let slot = Slot {
            label: self.label(at, column),
            max_length: match column.kind {
                ColumnKind::Text(Some(max)) if is_column => max,
                _ => usize::MAX,
            },
            accepts: &|text| !is_column || constraints.accepts(text),
            samples: real.filter(|it| is_column && !it.is_empty()).collect(),
            is_marked: !info.key.contains(&column.name) && column.kind != ColumnKind::Uuid,
        };
        work(&mut self.texts, &slot)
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
            || name.has("phone mobile zip zipcode postcode postal");
        match cell.old.as_i64() {
            _ if name.ends_in("latitude longitude lat lng lon") => {
                json!(random.within(-9_999..=9_999) as f64 / 10_000.0)
            }
            Some(old @ 10..) if identifies && name.has("phone mobile") => {
                (999 * 10_i64.pow(old.ilog10().max(4) - 2) + random.within(0..=99)).into()
            }
            Some(old @ 10..) if identifies => random.within(10_i64.pow(old.ilog10())..=old).into(),
            _ => cell.old.clone(),
        }
    }

    fn write(&mut self, cells: &[Cell], new: Vec<Option<Value>>) {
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

    /// People and memberships get the least of every role. Elsewhere only an administrator's is replaced.
    fn remove_privileges(&mut self, at: usize) -> Result<(), String> {
        let (tables, copy) = (self.context.tables, &self.copies[at]);
        let is_membership = copy.links.iter().any(|(link, _)| {
            tables.kind(&link.target) == Kind::Person
                && tables.joins_to(&link.target).contains(link)
        });
        let holds_access =
            is_membership || matches!(tables.kind(copy.table), Kind::Person | Kind::Tenant);
        let info = &tables.catalog[copy.table];
        for column in info
            .columns
            .iter()
            .filter(|it| !self.is_link_column(at, &it.name))
            .collect::<Vec<_>>()
        {
            let Some(value) = samples::cell(copy.source, &column.name)
                .filter(|_| self.rows[at].contains_key(&column.name))
            else {
                continue;
            };
            let is_role = || {
                Name::of(&column.name).has("role roles")
                    && Privilege::of_role(value) == Privilege::Admin
            };
            if (holds_access || is_role())
                && let Some(least) =
                    values::unprivileged(copy.table, info, column, self.samples(at), copy.source)?
            {
                self.rows[at].insert(column.name.clone(), least);
            }
            // A container that is made for bait must not show on a storefront.
            let is_shown = (copy.part == RecordPart::Parent
                && Name::of(&column.name).ends_in("public published live listed"))
                || self.makes_public(at, &column.name);
            if is_shown && (*value == true || *value == 1) {
                self.rows[at].insert(
                    column.name.clone(),
                    if value.is_boolean() {
                        false.into()
                    } else {
                        0.into()
                    },
                );
            }
        }
        Ok(())
    }

    /// Whether the project counts the row as public because of this column, which the step did not ask for.
    fn makes_public(&self, at: usize, column: &str) -> bool {
        let (tenancy, copy) = (&self.context.tables.tenancy, &self.copies[at]);
        let mut rules = tenancy.public.iter().filter(|it| it.table == copy.table);
        rules.any(|it| it.filter.contains_key(column))
            && tenancy.is_public(copy.table, copy.source)
            && (at != 0 || !self.context.request.filter.contains_key(column))
    }

    /// The unique sets in which the copy could repeat another row.
    fn unique_sets(&self, at: usize) -> Vec<&'a Vec<String>> {
        let (copy, row) = (&self.copies[at], &self.rows[at]);
        let can_repeat = |set: &&Vec<String>| {
            set.iter().all(|it| samples::cell(row, it).is_some())
                && !copy.links_to_copy(set)
                && !serials::is_partial(self.samples(at), set)
        };
        unique_sets(&self.context.tables.catalog[copy.table])
            .filter(can_repeat)
            .collect()
    }

    /// Gives a new value to each unique set that has none, and to the number that people quote.
    fn make_unique(&mut self, at: usize) {
        let (context, copy) = (self.context, &self.copies[at]);
        let info = &context.tables.catalog[copy.table];
        let is_quoted = |column: &Column| {
            at == 0
                && matches!(column.kind, ColumnKind::Integer(_))
                && Name::of(&column.name).ends_in("number no num nr index iid reference ref code")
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
                matches!(it.kind, ColumnKind::Integer(_)) && !Name::of(&it.name).is_id()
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
                let number = serials::integer(
                    context,
                    copy.table,
                    &column.name,
                    &scope,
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

    /// A tag shows that a row is bait. It goes into an empty note, or else at the end of a name.
    fn add_tag(&mut self, at: usize) {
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
            let is_wanted = cells::is_free_text(&name)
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
                .filter(|it| Some(*it) != copy.source[&column.name].as_str())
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

    /// Names a unique set or a reference whose new value some row already has.
    fn taken_values(&self) -> Option<String> {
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

    /// Each row comes after those that it links to. A cycle is broken at a link that may be null.
    fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = Vec::new();
        while order.len() < self.copies.len() {
            let unmet = |at: usize| {
                let links = self.copies[at].links.iter();
                let unmet = links.filter(
                    |(_, it)| matches!(it, Target::Copy(to) if *to != at && !order.contains(to)),
                );
                unmet
                    .map(|(link, _)| {
                        if self.context.tables.is_optional(link) {
                            1
                        } else {
                            2
                        }
                    })
                    .max()
            };
            let next = (0..self.copies.len())
                .filter(|it| !order.contains(it))
                .min_by_key(|&it| unmet(it));
            order.extend(next);
        }
        order
    }

    fn into_plan(self) -> Plan {
        let order = self.order();
        let position = |copy: usize| order.iter().position(|it| *it == copy).unwrap_or_default();
        let rows = order.iter().map(|&at| {
            let (copy, mut values, mut references) = (
                &self.copies[at],
                self.rows[at].clone(),
                Vec::<Reference>::new(),
            );
            for (link, target) in &copy.links {
                let Target::Copy(parent) = *target else {
                    continue;
                };
                for (column, target_column) in link.columns.iter().zip(&link.target_columns) {
                    let is_set = at == 0 && self.context.request.set.contains_key(column);
                    if is_set
                        || !values.contains_key(column)
                        || references.iter().any(|it| it.column == *column)
                    {
                        continue;
                    }
                    // Until a later row exists, a required link holds the pattern's value, which is valid.
                    if position(parent) >= position(at)
                        && self.context.tables.is_nullable(copy.table, column)
                    {
                        values[column] = Value::Null;
                    }
                    references.push(Reference {
                        column: column.clone(),
                        row: position(parent),
                        target_column: target_column.clone(),
                    });
                }
            }
            PlannedRow {
                table: copy.table.into(),
                part: copy.part,
                values,
                references,
            }
        });
        Plan {
            rows: rows.collect(),
            markers: self.texts.markers.clone(),
            ids: self.texts.ids.clone(),
            days: self.days.clone(),
        }
    }
}
