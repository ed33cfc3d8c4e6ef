//! Gives the copied rows their values, and puts them in an order in which they can be inserted.

mod numbers;
mod privileges;
mod replace;
mod unique;

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::value::{Row, is_named_by};
use serde_json::Value;

use super::cells::Cell;
use super::random::Random;
use super::record::{RowCopy, Target};
use super::texts::{Slot, Texts};
use super::{Context, Plan, PlannedRow, Reference, Stop, cells, serials};
use crate::graph::unique_sets;
use crate::names::Name;
use crate::values::Checks;
use crate::{samples, values};

/// How often values are drawn again because a row already has them.
const MAX_ROUNDS: usize = 24;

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
    let partial_sets = Vec::from_iter(copies.iter().map(|it| {
        let (info, samples) = (
            &context.tables.catalog[it.table],
            context.reader.samples(it.table),
        );
        unique_sets(info)
            .filter(|set| serials::is_partial(samples, set))
            .collect()
    }));
    let mut taken = String::new();
    for round in 0..MAX_ROUNDS {
        let mut draft = Draft {
            context,
            copies,
            checks: &checks,
            partial_sets: &partial_sets,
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
            let none = values::zero(context.reader.samples(copy.table), column);
            row.insert(column.clone(), none.cloned().unwrap_or_default());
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
    /// For each of `copies`, the unique sets whose index covers only some rows.
    partial_sets: &'d [Vec<&'a Vec<String>>],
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
                    let kind = tables.kind(copy.table);
                    cells.extend(cells::of_column(at, copy.table, copy.source, column, kind));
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
                made: None,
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
