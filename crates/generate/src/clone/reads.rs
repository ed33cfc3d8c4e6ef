//! The queries that planning needs, and their answers so far.

use std::cell::RefCell;
use std::collections::HashMap;

use rigorrun_judge::schema::{Link, tuple_text, values_at};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::Stop;

/// How many of a table's newest rows show what its values look like.
pub(super) const SAMPLE_ROWS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// Real rows in which `columns` equal one of `tuples`. Without columns, the newest real rows.
    Real {
        table: String,
        columns: Vec<String>,
        tuples: Vec<Vec<Value>>,
        limit: usize,
    },
    /// One row with these values, whether real or bait.
    Any { table: String, values: Row },
    /// Of the rows with the values in `scope`, whether real or bait: a row with the `min` and the
    /// `max` of an integer column.
    Range {
        table: String,
        column: String,
        scope: Row,
    },
}

pub type Answers = HashMap<Query, Vec<Row>>;

/// Treats a query without an answer as having no rows, and remembers to ask for it.
pub(super) struct Reader<'a> {
    answers: &'a Answers,
    earlier: &'a [(String, Row)],
    missing: RefCell<Vec<Query>>,
}

impl<'a> Reader<'a> {
    pub fn new(answers: &'a Answers, earlier: &'a [(String, Row)]) -> Self {
        Self {
            answers,
            earlier,
            missing: RefCell::default(),
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.missing.borrow().is_empty()
    }

    pub fn require_answers(&self) -> Result<(), Stop> {
        match self.is_waiting() {
            true => Err(Stop::Needs(self.missing.borrow().clone())),
            false => Ok(()),
        }
    }

    fn ask(&self, query: Query) -> &'a [Row] {
        if let Some(rows) = self.answers.get(&query) {
            return rows;
        }
        let mut missing = self.missing.borrow_mut();
        if !missing.contains(&query) {
            missing.push(query);
        }
        &[]
    }

    pub fn matching(
        &self,
        table: &str,
        columns: Vec<String>,
        tuples: Vec<Vec<Value>>,
        limit: usize,
    ) -> &'a [Row] {
        if tuples.is_empty() {
            return &[];
        }
        self.ask(Query::Real {
            table: table.into(),
            columns,
            tuples,
            limit,
        })
    }

    /// Real rows with these values. Without values, the newest.
    pub fn having(&self, table: &str, values: &Row) -> &'a [Row] {
        let (columns, tuple) = values.clone().into_iter().unzip();
        self.matching(table, columns, vec![tuple], SAMPLE_ROWS)
    }

    pub fn samples(&self, table: &str) -> &'a [Row] {
        self.having(table, &Row::new())
    }

    /// The real rows that point at one of `parents` through `link`.
    pub fn children(&self, link: &Link, parents: &[&Row], limit: usize) -> &'a [Row] {
        let (columns, tuples) = pointing_at(link, parents);
        self.matching(&link.table, columns, tuples, limit)
    }

    /// The row with these values: bait of an earlier step, or else a real row.
    pub fn row(&self, table: &str, columns: &[String], values: Vec<Value>) -> Option<&'a Row> {
        let bait = self.earlier_in(table).find(|it| has(it, columns, &values));
        bait.or_else(|| {
            self.matching(table, columns.into(), vec![values], 1)
                .first()
        })
    }

    pub fn parent(&self, link: &Link, child: &Row) -> Option<&'a Row> {
        self.row(&link.target, &link.target_columns, link.values(child)?)
    }

    /// Whether any row has these values.
    pub fn is_taken(&self, table: &str, values: Row) -> bool {
        let (columns, tuple): (Vec<_>, Vec<_>) = values.clone().into_iter().unzip();
        let table = table.to_owned();
        let is_bait = self.earlier_in(&table).any(|it| has(it, &columns, &tuple));
        is_bait || !self.ask(Query::Any { table, values }).is_empty()
    }

    /// The least and the greatest value of a column, among the rows with the values in `scope`.
    pub fn range(&self, table: &str, column: &str, scope: &Row) -> Option<(i64, i64)> {
        let stored = self.ask(Query::Range {
            table: table.into(),
            column: column.into(),
            scope: scope.clone(),
        });
        let (columns, tuple): (Vec<_>, Vec<_>) = scope.clone().into_iter().unzip();
        let bait = self
            .earlier_in(table)
            .filter(|it| has(it, &columns, &tuple));
        let values =
            (stored.iter().flat_map(Row::values)).chain(bait.filter_map(|it| it.get(column)));
        let numbers = Vec::from_iter(values.filter_map(Value::as_i64));
        Some((*numbers.iter().min()?, *numbers.iter().max()?))
    }

    pub fn earlier_in(&self, table: &str) -> impl Iterator<Item = &'a Row> {
        let rows = self.earlier.iter().filter(move |(of, _)| of == table);
        rows.map(|(_, row)| row)
    }
}

/// The columns and the tuples that select the rows which point at one of `parents` through `link`.
pub(super) fn pointing_at(link: &Link, parents: &[&Row]) -> (Vec<String>, Vec<Vec<Value>>) {
    let (type_column, type_name) = link.when.clone().unzip();
    let tuples = parents.iter().filter_map(|parent| {
        let mut tuple = values_at(parent, &link.target_columns)?;
        tuple.extend(type_name.clone().map(Value::from));
        Some(tuple)
    });
    let columns = link.columns.iter().cloned().chain(type_column);
    (columns.collect(), tuples.collect())
}

pub(super) fn has(row: &Row, columns: &[String], values: &[Value]) -> bool {
    values_at(row, columns).is_some_and(|it| tuple_text(&it) == tuple_text(values))
}

pub(super) fn points_at(link: &Link, child: &Row, parent: &Row) -> bool {
    (link.values(child)).is_some_and(|values| has(parent, &link.target_columns, &values))
}
