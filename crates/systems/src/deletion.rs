//! A request to delete exactly these rows, and what the databases share to carry one out.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::value::Row;
use serde_json::{Value, json};

use crate::SystemError;

/// It is carried out in one transaction, which is rolled back if a foreign key or a trigger would
/// delete any other row, or a foreign key would set a null.
#[derive(Clone, Debug, Default)]
pub struct Deletion {
    /// Done first: these columns of each row are set to null.
    pub unlinks: Vec<(Target, Vec<String>)>,
    /// In order. The rows of one step may point at each other.
    pub steps: Vec<Vec<Target>>,
    /// Rows that held a deleted row's key before that row was made. They stay as they are.
    pub orphans: Vec<Target>,
    /// Tables in which triggers may delete other rows.
    pub trigger_tables: BTreeSet<String>,
}

/// One row. A table without a key may have equal rows, and each copy is then a target of its own.
#[derive(Clone, Debug)]
pub struct Target {
    pub table: String,
    /// Its key (or, with none, every column), and any other values that it must still have.
    pub values: Row,
}

#[derive(Debug, thiserror::Error)]
pub enum DeleteError {
    #[error("deleting it would delete or change other rows in `{0}`")]
    Affects(String),
    #[error(transparent)]
    System(#[from] SystemError),
}

/// How often a server is asked for a deletion that meets another writer.
pub(crate) const MAX_DELETE_TRIES: usize = 4;

pub(crate) enum DeleteFailure {
    /// Another transaction changed a row first, so the same deletion may work next time.
    Conflict(SystemError),
    Failed(DeleteError),
}

impl From<SystemError> for DeleteFailure {
    fn from(error: SystemError) -> Self {
        Self::Failed(error.into())
    }
}

impl Deletion {
    /// Compares how many rows each table lost with how many it was meant to.
    pub(crate) fn check(&self, lost: &BTreeMap<String, usize>) -> Result<(), DeleteError> {
        let mut meant = BTreeMap::<&String, usize>::new();
        for target in self.steps.iter().flatten() {
            *meant.entry(&target.table).or_default() += 1;
        }
        for (table, count) in lost {
            if count > meant.get(table).unwrap_or(&0) && !self.trigger_tables.contains(table) {
                return Err(DeleteError::Affects(table.clone()));
            }
        }
        let is_short = |(table, count): &(&String, usize)| lost.get(*table).unwrap_or(&0) < count;
        match meant.into_iter().find(is_short) {
            Some((table, _)) => Err(not_deleted(table).into()),
            None => Ok(()),
        }
    }
}

pub(crate) fn not_deleted(table: &str) -> SystemError {
    SystemError::Refused(format!(
        "a trigger, a policy or another writer kept the row in `{table}`"
    ))
}

pub(crate) fn by_table(targets: &[Target]) -> BTreeMap<&str, Vec<&Row>> {
    let mut tables = BTreeMap::<&str, Vec<&Row>>::new();
    for Target { table, values } in targets {
        tables.entry(table).or_default().push(values);
    }
    tables
}

/// Rows of one table that one query can look up.
pub(crate) struct Lookup<'a> {
    /// The columns to search by. No wanted row has a null there.
    pub columns: Vec<&'a String>,
    wanted: Vec<&'a Row>,
}

impl<'a> Lookup<'a> {
    pub fn of(table: &str, info: &TableInfo, rows: &[&'a Row]) -> Result<Vec<Self>, SystemError> {
        let mut groups = BTreeMap::<(Vec<&String>, Vec<&String>), Vec<&Row>>::new();
        for &row in rows {
            let is_set = |column: &String| row.get(column).is_some_and(|it| !it.is_null());
            let has_key = !info.key.is_empty() && info.key.iter().all(is_set);
            if !has_key && !info.columns.iter().all(|it| row.contains_key(&it.name)) {
                return Err(SystemError::Refused(format!(
                    "the values given do not name one row of `{table}`, so none was deleted"
                )));
            }
            let searched = |it: &&String| is_set(it) && (!has_key || info.key.contains(it));
            let shape = (row.keys().filter(searched).collect(), row.keys().collect());
            groups.entry(shape).or_default().push(row);
        }
        let lookup = |((columns, _), wanted)| Self { columns, wanted };
        Ok(groups.into_iter().map(lookup).collect())
    }

    /// For each wanted row, its values in `columns`.
    pub fn tuples(&self) -> impl Iterator<Item = Vec<&'a Value>> {
        let tuple = |row: &&'a Row| self.columns.iter().map(|it| &row[*it]).collect();
        self.wanted.iter().map(tuple)
    }

    /// Of the rows that the query found, one for each wanted row that has all its values.
    pub fn pick<Place>(&self, mut found: Vec<(Row, Place)>) -> Vec<(Row, Place)> {
        let values = |row: &Row| {
            let values = self.wanted[0].keys().map(|column| row.get(column));
            let mut values = json!(values.collect::<Vec<_>>());
            values.sort_all_objects();
            values.to_string()
        };
        let mut copies = HashMap::<String, usize>::new();
        for row in &self.wanted {
            *copies.entry(values(row)).or_default() += 1;
        }
        found.retain(|(row, _)| {
            let left = copies.get_mut(&values(row)).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_some()
        });
        found
    }
}
