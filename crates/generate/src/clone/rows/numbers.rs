//! Redraws the amounts and moves the dates of a draft, and makes markers of some.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::markers::{Guessable, Marker};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::Draft;
use crate::clone::amounts::Amounts;
use crate::clone::cells::Cell;
use crate::clone::dates::{Shift, Window};
use crate::clone::record::Target;
use crate::clone::{amounts, dates};
use crate::names::Name;
use crate::samples;

const MAX_DATE_MARKERS: usize = 3;
/// Each guessable marker can match by chance, so a record has only a few.
const MAX_AMOUNT_MARKERS: usize = 5;

impl Draft<'_, '_> {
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

    pub(super) fn redraw_amounts(&mut self, cells: &[Cell], new: &mut [Option<Value>]) {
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
        for cell in cells
            .iter()
            .filter(|it| it.name.has("tax taxes vat") && it.name.has("rate percent percentage"))
        {
            all.add_rate(number(cell).unwrap_or(0.0));
        }
        for (_, cell) in &found {
            all.add(
                format!("{}.{}", self.copies[cell.copy].table, cell.name.spoken()),
                units(cell),
                cell.quantity,
            );
        }
        // The largest amount that `where` gives the record, with the pattern's value there.
        let given =
            (self.unmet_filter()).filter(|(column, _)| amounts::is_amount(&Name::of(column)));
        let given = given.filter_map(|(column, wanted)| {
            let (table, old) = (self.copies[0].table, &self.copies[0].source[column]);
            let is_decimal = (self.context.tables.column(table, column)?.kind
                == ColumnKind::Decimal
                || text_of(old).contains('.'))
                && !Name::of(column).has("cents");
            let units = |value: &Value| {
                let number: f64 = text_of(value).parse().ok()?;
                let units = (number * if is_decimal { 100.0 } else { 1.0 }).round() as i64;
                (1..10_000_000_000_000).contains(&units).then_some(units)
            };
            Some((units(old)?, units(wanted)?))
        });
        let given = given.max();
        if let Some((old, _)) = given {
            all.add(String::new(), old, 1);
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
            false => match given {
                Some((old, wanted)) => all.rescale(old, wanted),
                None => all.redraw(&mut self.texts.random),
            },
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
            // An amount that follows from the case's own is the same in every attempt.
            candidates.extend(
                (given.is_none() && amount >= 1000 && amount % 100 != 0)
                    .then(|| (cell, amount, value.clone())),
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

    pub(super) fn move_dates(&mut self, cells: &[Cell], new: &mut [Option<Value>]) {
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
            real: &real_days,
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
}
