//! A table's definition, and how its rows are selected and decoded.

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::column::{Storage, StoredColumn};
use super::connection::Cells;
use crate::SystemError;
use crate::sql::{self, joined};

#[derive(Clone, PartialEq)]
pub struct Table {
    pub name: String,
    pub info: TableInfo,
    /// Database and name, as the binary log has them.
    pub location: (String, String),
    /// The same, quoted.
    pub path: String,
    pub engine: String,
    /// MariaDB keeps its old rows, and counts a deletion as an update.
    pub is_versioned: bool,
    /// One for each of `info.columns`.
    pub columns: Vec<StoredColumn>,
    /// What else can be altered: declared types, defaults and the time of its creation.
    pub definition: String,
}

/// A row as it was read.
#[derive(Clone)]
pub struct StoredRow {
    pub row: Row,
    /// See `Table::hash`.
    pub hash: u64,
    pub bytes: usize,
}

impl Table {
    /// Other engines show each write at once, to every transaction, and cannot roll it back.
    pub fn has_snapshots(&self) -> bool {
        self.engine.eq_ignore_ascii_case("InnoDB")
    }

    pub fn column(&self, name: &str) -> Result<&StoredColumn, SystemError> {
        Ok(&self.columns[sql::column(&self.name, &self.info, name)?.0])
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|it| it.name == name)
    }

    pub fn auto_increment(&self) -> Option<&StoredColumn> {
        self.columns.iter().find(|it| it.is_auto_increment)
    }

    /// The key's column, if it is one integer.
    pub fn integer_key(&self) -> Option<&StoredColumn> {
        let [only] = &self.info.key[..] else {
            return None;
        };
        let column = self.column(only).ok()?;
        matches!(column.storage, Storage::Integer { .. }).then_some(column)
    }

    /// An expression for 60 bits of a hash of the row's exact values. CRCs would not do: they are
    /// linear, so two rows that swap a value can leave their sum as it was.
    pub fn hash(&self) -> String {
        let stored = self.columns.iter().filter(|it| !it.is_virtual);
        let values = joined(stored.map(|it| format!(", {}", it.hashed())), "");
        format!("CAST(CONV(LEFT(SHA2(CONCAT_WS(',', ''{values}), 256), 15), 16, 10) AS UNSIGNED)")
    }

    /// An expression for the bytes in the row's long columns.
    pub fn long_bytes(&self) -> String {
        let long = self.columns.iter().filter(|it| it.is_long);
        let lengths = long.map(|it| format!(" + IFNULL(LENGTH({}), 0)", it.quoted()));
        format!("0{}", joined(lengths, ""))
    }

    /// A query for `decode`. Columns are listed, since `*` leaves out invisible ones.
    pub fn select(&self, clauses: &str) -> String {
        let columns = joined(self.columns.iter().map(StoredColumn::selected), ", ");
        format!(
            "SELECT {columns}, {} FROM {} {clauses}",
            self.hash(),
            self.path
        )
    }

    pub fn decode(&self, cells: &Cells) -> StoredRow {
        let values = self.columns.iter().zip(&cells.0).map(|(column, cell)| {
            let value = cell.as_ref().map_or(Value::Null, |it| column.decode(it));
            (column.name.clone(), value)
        });
        StoredRow {
            row: values.collect(),
            hash: cells.number(self.columns.len()).unwrap_or_default(),
            bytes: cells.0.iter().flatten().map(Vec::len).sum(),
        }
    }

    pub fn decode_all(&self, rows: &[Cells]) -> Vec<StoredRow> {
        rows.iter().map(|it| self.decode(it)).collect()
    }

    pub fn key_of(&self, row: &Row) -> Vec<Value> {
        let value = |name| row.get(name).cloned().unwrap_or_default();
        self.info.key.iter().map(value).collect()
    }
}
