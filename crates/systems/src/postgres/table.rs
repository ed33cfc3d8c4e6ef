//! A table as one snapshot sees it, and how its rows are selected and decoded.

use rigorrun_judge::catalog::{Column, TableInfo};
use rigorrun_judge::value::Row;
use serde_json::Value;

use crate::sql::{exact_json, joined, quote};

#[derive(PartialEq)]
pub struct Table {
    pub name: String,
    pub info: TableInfo,
    pub oid: u32,
    /// Schema and name, quoted.
    pub path: String,
    pub partitioned: bool,
    /// Each relation that holds its rows, and that relation's file.
    pub parts: Vec<(u32, u32)>,
    /// One for each of `info.columns`.
    pub types: Vec<ColumnType>,
    /// Whether we may read `ctid` and `xmin`, without which changes cannot be found.
    pub versioned: bool,
    /// What else can be altered: defaults, constraints, triggers, policies and enum labels.
    pub definition: String,
}

#[derive(PartialEq)]
pub struct ColumnType {
    pub declared: String,
    /// With no domain or length, so that a cast to it never cuts a value short.
    pub base: String,
    pub readable: bool,
}

impl Table {
    /// For `FROM`, as `t`. A table that inherits from this one has its own name and rows.
    pub fn relation(&self) -> String {
        let only = if self.partitioned { "" } else { "ONLY " };
        format!("{only}{} t", self.path)
    }

    pub fn readable(&self) -> impl Iterator<Item = &Column> {
        let columns = self.info.columns.iter().zip(&self.types);
        columns.filter(|(_, of)| of.readable).map(|(c, _)| c)
    }

    /// One output column that holds the row, for `decode`.
    pub fn cells(&self) -> String {
        let cell = |column: &Column| format!("to_json(t.{})::text", quote(&column.name));
        format!("ARRAY[{}]::text[]", joined(self.readable().map(cell), ","))
    }

    /// The row, and its size as text.
    pub fn decode(&self, row: &tokio_postgres::Row) -> (Row, usize) {
        let cells: Vec<Option<&str>> = row.get(0);
        let size = cells.iter().flatten().map(|cell| cell.len()).sum();
        let values = cells.into_iter().map(|c| c.map_or(Value::Null, exact_json));
        let names = self.readable().map(|column| column.name.clone());
        (names.zip(values).collect(), size)
    }
}
