//! Applies a mutant's changes to a copy of the system's rows.

use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::{Value, json};

use super::mutation::Mutation;
use crate::job::fixture::{CaseFixture, FixtureRow};
use crate::job::rules::{Assignment, Rule, Test, ValueSource, Write};

/// Higher than the key of any real row.
const UNUSED_KEY: usize = 9_000_000_000;

pub(super) struct Simulation<'a> {
    pub fixture: CaseFixture<'a>,
    pub schema: &'a Schema,
    pub now: Value,
    pub run: SimulatedRun,
    pub keys_used: usize,
}

impl Simulation<'_> {
    pub fn do_job(&mut self, mutation: &Mutation) {
        let fixture = self.fixture.clone();
        self.keys_used += fixture.job.rows.len();
        let mut calls = fixture.job.calls.clone();
        if let Mutation::Ignores(Rule {
            test: Test::Order { first, .. },
            ..
        }) = mutation
        {
            calls.sort_by_key(|it| it == first);
        }
        self.run.calls.extend(calls);
        for write in fixture
            .writes
            .iter()
            .filter(|it| !mutation.skips(&it.template.name))
        {
            self.apply(&fixture, write, mutation);
        }
    }

    fn apply(&mut self, fixture: &CaseFixture, write: &Write, mutation: &Mutation) {
        let (name, table) = (&write.template.name, &write.template.table);
        let at = fixture
            .find(name)
            .filter(|_| write.kind != ChangeKind::Created);
        if at.is_none() && write.kind != ChangeKind::Created {
            return;
        }
        let old = at.map(|at| fixture.rows[at].row.clone());
        let columns = self
            .schema
            .tables
            .get(table)
            .into_iter()
            .flat_map(|it| &it.columns);
        let empty = || columns.map(|it| (it.clone(), Value::Null)).collect();
        let mut new = old.clone().unwrap_or_else(empty);
        for assignment in &write.values {
            put(
                &mut new,
                assignment.column,
                self.value(fixture, write, assignment),
            );
        }
        if let Some((column, value)) = mutation.wrong_value(fixture, name, &new) {
            put(&mut new, column, value);
        }
        if let Some(at) = at {
            self.fixture.rows[at].row.clone_from(&new);
        }
        self.change(
            table,
            old.as_ref(),
            (write.kind != ChangeKind::Deleted).then_some(new),
        );
    }

    /// `fixture` is the state before this performance of the job.
    fn value(&self, fixture: &CaseFixture, write: &Write, assignment: &Assignment) -> Value {
        let fresh = |row: &str| {
            let position = fixture.job.rows.iter().position(|it| it.name == row);
            json!(UNUSED_KEY + self.keys_used + position.unwrap_or_default())
        };
        fixture
            .sample(write, assignment)
            .unwrap_or_else(|| match assignment.source {
                ValueSource::Clock => self.now.clone(),
                ValueSource::Fresh => fresh(&write.template.name),
                ValueSource::From(term) => fresh(&term.row),
                _ => (write
                    .template
                    .links
                    .get(assignment.column)
                    .and_then(|it| fixture.get(it)))
                .unwrap_or(json!("some text")),
            })
    }

    fn change(&mut self, table: &str, old: Option<&Row>, new: Option<Row>) {
        let key = |row: &Row| self.schema.key_of(table, row);
        // A read leaves out the real rows that have not changed.
        let before = &mut self.run.before.tables.entry(table.into()).or_default().rows;
        if let Some(old) = old.filter(|old| !before.iter().any(|it| key(it) == key(old))) {
            before.push(old.clone());
        }
        let rows = &mut self.run.after.tables.entry(table.into()).or_default().rows;
        let at = old.and_then(|old| rows.iter().position(|it| key(it) == key(old)));
        // An arranged row comes without its secrets, which must stay as they are.
        let mut stored = at.map(|at| rows.remove(at)).unwrap_or_default();
        if let Some(mut new) = new {
            let is_known = at.is_some();
            new.retain(|column, value| {
                !is_known || old.and_then(|it| it.get(column)) != Some(value)
            });
            stored.extend(new);
            rows.push(stored);
        }
    }

    /// Adds a row that differs from this one in its key alone, as if it had always been there.
    fn lookalike(&mut self, table: &str, row: &Row) -> Row {
        let mut row = row.clone();
        let key = match self.schema.tables.get(table).map(|it| &it.key) {
            Some(key) if !key.is_empty() => key.clone(),
            _ => Vec::from_iter(row.keys().cloned()),
        };
        row.extend(
            key.into_iter()
                .map(|column| (column, json!(UNUSED_KEY - 1))),
        );
        for read in [&mut self.run.before, &mut self.run.after] {
            read.tables
                .entry(table.into())
                .or_default()
                .rows
                .push(row.clone());
        }
        row
    }

    pub fn target_wrong_row(&mut self) {
        let fixture = self.fixture.clone();
        let changed = fixture
            .writes
            .iter()
            .filter(|it| it.kind != ChangeKind::Created)
            .map(|it| &it.template.name);
        let linked = fixture
            .writes
            .iter()
            .flat_map(|it| &it.values)
            .flat_map(|it| it.source.terms())
            .map(|it| &it.row);
        let mut rows = changed.chain(linked.filter(|it| !fixture.inputs_naming(it).is_empty()));
        if let Some((name, at)) = rows.find_map(|it| Some((it, fixture.find(it)?))) {
            let row = self.lookalike(&fixture.rows[at].template.table, &fixture.rows[at].row);
            for (input, by) in fixture.inputs_naming(name) {
                self.fixture
                    .set_input(input, row.get(&by.column).cloned().unwrap_or_default());
            }
            self.fixture.rows[at].row = row;
        }
    }

    /// Edits or deletes a row that the job should leave alone. One of the case's own rows is
    /// preferred, since an `allow` entry that is too loose is likeliest to excuse that.
    pub fn damage_another_row(&mut self, deletes: bool) {
        let fixture = self.fixture.clone();
        let is_spared = |it: &&FixtureRow| match fixture.write(&it.name) {
            Some(write) => !deletes && write.kind == ChangeKind::Updated,
            None => !it.is_real,
        };
        let (table, old) = match (fixture.rows.iter().find(is_spared), fixture.writes.first()) {
            (Some(fixture_row), _) => (&fixture_row.template.table, fixture_row.row.clone()),
            (None, Some(write)) => (
                &write.template.table,
                self.lookalike(&write.template.table, &write.template.values),
            ),
            (None, None) => return,
        };
        let key = self.schema.tables.get(table).map_or(&[][..], |it| &it.key);
        let is_written = |column: &str| {
            fixture
                .writes
                .iter()
                .any(|it| it.template.table == *table && it.source(column).is_some())
        };
        let column = old.keys().rfind(|it| !key.contains(it) && !is_written(it));
        let mut new = old.clone();
        put(
            &mut new,
            column.map_or("note", String::as_str),
            json!("edited"),
        );
        self.change(table, Some(&old), (!deletes).then_some(new));
    }
}

/// Sets a column, or a dotted path within one.
fn put(row: &mut Row, path: &str, value: Value) {
    match path.split_once('.').filter(|_| !row.contains_key(path)) {
        None => drop(row.insert(path.into(), value)),
        Some((column, rest)) => {
            let mut inner = row
                .get(column)
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            put(&mut inner, rest, value);
            row.insert(column.into(), inner.into());
        }
    }
}
/// What reads of the system would have shown.
pub struct SimulatedRun {
    pub before: Snapshot,
    pub after: Snapshot,
    /// The tools that it called, in order.
    pub calls: Vec<String>,
}
