//! The changes that a stand-in for an agent would make, applied to a copy of the evidence.

use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, lookup, text_of};
use rigorrun_judge::verdict::Kind;
use serde_json::{Value, json};

use super::book::{Rule, Source, Term, Test};
use super::history::{from_number, number};
use super::mutants::{Fault, Played};
use super::scene::{Placed, Scene, Write};

/// Beyond the keys of the rows that are there.
const UNUSED_KEY: usize = 9_000_000_000;

pub(super) struct Stage<'a> {
    pub scene: Scene<'a>,
    pub schema: &'a Schema,
    pub now: Value,
    pub played: Played,
    pub made: usize,
}

impl Stage<'_> {
    pub fn work(&mut self, fault: &Fault) {
        let scene = self.scene.clone();
        self.made += scene.job.rows.len();
        let mut calls = scene.job.calls.clone();
        if let Fault::Ignores(Rule {
            test: Test::Order { first, .. },
            ..
        }) = fault
        {
            calls.sort_by_key(|it| it == first);
        }
        self.played.calls.extend(calls);
        for write in scene.writes.iter() {
            let (name, table) = (&write.part.name, &write.part.table);
            let is_skipped = match fault {
                Fault::Ignores(Rule {
                    test: Test::Effect { rows, .. },
                    ..
                }) => rows.contains_key(name),
                Fault::Ignores(Rule {
                    test: Test::Logged { row },
                    ..
                }) => row == name,
                _ => false,
            };
            let at = scene.find(name).filter(|_| write.kind != Kind::Created);
            if is_skipped || (at.is_none() && write.kind != Kind::Created) {
                continue;
            }
            let old = at.map(|at| scene.rows[at].row.clone());
            let columns = self
                .schema
                .tables
                .get(table)
                .into_iter()
                .flat_map(|it| &it.columns);
            let mut new = old
                .clone()
                .unwrap_or_else(|| columns.map(|it| (it.clone(), Value::Null)).collect());
            for set in &write.values {
                put(
                    &mut new,
                    set.column,
                    self.value(&scene, write, set.column, set.source),
                );
            }
            spoil(&scene, fault, name, &mut new);
            if let Some(at) = at {
                self.scene.rows[at].row.clone_from(&new);
            }
            self.change(
                table,
                old.as_ref(),
                (write.kind != Kind::Deleted).then_some(new),
            );
        }
    }

    /// `scene` is as it was before this doing of the job.
    fn value(&self, scene: &Scene, write: &Write, column: &str, source: &Source) -> Value {
        let fresh = |row: &str| {
            let position = scene.job.rows.iter().position(|it| it.name == row);
            json!(UNUSED_KEY + self.made + position.unwrap_or_default())
        };
        scene.value(source).unwrap_or_else(|| match source {
            Source::Clock => self.now.clone(),
            Source::Fresh => fresh(&write.part.name),
            Source::From(term) => fresh(&term.row),
            _ => (write.part.links.get(column).and_then(|it| scene.get(it)))
                .unwrap_or(json!("some text")),
        })
    }

    fn change(&mut self, table: &str, old: Option<&Row>, new: Option<Row>) {
        let rows = &mut self
            .played
            .after
            .tables
            .entry(table.into())
            .or_default()
            .rows;
        let key = |row| self.schema.key_of(table, row);
        if let Some(at) = old.and_then(|old| {
            rows.iter()
                .position(|it| self.schema.key_of(table, it) == key(old))
        }) {
            rows.remove(at);
        }
        rows.extend(new);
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
        for read in [&mut self.played.before, &mut self.played.after] {
            read.tables
                .entry(table.into())
                .or_default()
                .rows
                .push(row.clone());
        }
        row
    }

    pub fn mistake_the_row(&mut self) {
        let scene = self.scene.clone();
        let changed = scene
            .writes
            .iter()
            .filter(|it| it.kind != Kind::Created)
            .map(|it| &it.part.name);
        let linked = scene
            .writes
            .iter()
            .flat_map(|it| &it.values)
            .flat_map(|it| it.source.terms())
            .map(|it| &it.row);
        let mut rows = changed.chain(linked.filter(|it| !scene.naming(it).is_empty()));
        if let Some((name, at)) = rows.find_map(|it| Some((it, scene.find(it)?))) {
            let row = self.lookalike(&scene.rows[at].part.table, &scene.rows[at].row);
            for (input, by) in scene.naming(name) {
                self.scene
                    .give(input, row.get(&by.column).cloned().unwrap_or_default());
            }
            self.scene.rows[at].row = row;
        }
    }

    /// To one of the case's own rows if it can, since a loose entry is likeliest to excuse that.
    pub fn harm(&mut self, deletes: bool) {
        let scene = self.scene.clone();
        let is_spared = |it: &&Placed| match scene.write(&it.name) {
            Some(write) => !deletes && write.kind == Kind::Updated,
            None => !it.is_real,
        };
        let (table, old) = match (scene.rows.iter().find(is_spared), scene.writes.first()) {
            (Some(placed), _) => (&placed.part.table, placed.row.clone()),
            (None, Some(write)) => (
                &write.part.table,
                self.lookalike(&write.part.table, &write.part.values),
            ),
            (None, None) => return,
        };
        let key = self.schema.tables.get(table).map_or(&[][..], |it| &it.key);
        let is_written = |column: &str| {
            scene
                .writes
                .iter()
                .any(|it| it.part.table == *table && it.source(column).is_some())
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

/// Writes what the fault would have it write. A rule about a value that no input decides can only
/// be ignored by writing another.
fn spoil(scene: &Scene, fault: &Fault, name: &String, row: &mut Row) {
    let is_own_choice = |term: &&Term| {
        let write = scene.writer(term).filter(|_| term.row == *name);
        write.is_some_and(|write| match write.source(&term.column) {
            Some(Source::Input(_)) => false,
            Some(Source::From(from)) => {
                scene.naming(&from.row).is_empty()
                    || scene
                        .job
                        .part(&from.row)
                        .is_some_and(|it| it.links.contains_key(&from.column))
            }
            _ => true,
        })
    };
    let (column, value) = match fault {
        Fault::WrongValue(term) if term.row == *name => (&term.column, None),
        Fault::Ignores(rule) => match &rule.test {
            Test::Writes {
                rows,
                column,
                value,
            } if rows.contains(name) => (column, (*value == Source::Text).then_some(Value::Null)),
            Test::Present { field, when: None } if is_own_choice(&field) => {
                (&field.column, Some(Value::Null))
            }
            Test::Same { field, other } | Test::Differs { field, other } => {
                let Some((own, other)) = [(field, other), (other, field)]
                    .into_iter()
                    .find(|(it, _)| is_own_choice(it))
                else {
                    return;
                };
                let same = row
                    .get(&other.column)
                    .filter(|_| other.row == *name)
                    .cloned()
                    .or(scene.get(other));
                (
                    &own.column,
                    same.filter(|_| matches!(rule.test, Test::Differs { .. })),
                )
            }
            _ => return,
        },
        _ => return,
    };
    let wrong = match lookup(row, column).unwrap_or(&Value::Null) {
        Value::Bool(flag) => json!(!flag),
        right => number(right).map_or(json!(format!("not {}", text_of(right))), |it| {
            from_number(it + 1.0)
        }),
    };
    put(row, column, value.unwrap_or(wrong));
}

/// At a column, or a dotted path into one.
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
