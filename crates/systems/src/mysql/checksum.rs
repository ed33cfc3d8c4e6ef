//! Sums of the hashes of a table's rows, which tell whether it holds what it should.

use std::collections::BTreeMap;

use super::connection::{Cells, MyConnection, QueryError};
use super::table::Table;
use crate::sql::joined;

/// A table within both of these is summed on every read, whatever the binary log says.
pub const SMALL_ROWS: i64 = 2_000;
const SMALL_BYTES: u64 = 2 << 20;
const TABLES_AT_ONCE: usize = 32;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Checksum {
    pub rows: i64,
    hashes: u64,
}

impl Checksum {
    pub fn of(hashes: impl IntoIterator<Item = u64>) -> Self {
        let one = |hashes| Self { rows: 1, hashes };
        hashes
            .into_iter()
            .map(one)
            .fold(Self::default(), Self::plus)
    }

    /// The two expressions that `parse` reads.
    pub fn selected(table: &Table) -> String {
        format!("COUNT(*), SUM({})", table.hash())
    }

    pub fn parse(cells: &Cells) -> Self {
        Self {
            rows: cells.number(0).unwrap_or_default(),
            hashes: cells.number::<u128>(1).unwrap_or_default() as u64,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            hashes: self.hashes.wrapping_add(other.hashes),
        }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            rows: self.rows - other.rows,
            hashes: self.hashes.wrapping_sub(other.hashes),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Summed {
    pub checksum: Checksum,
    pub is_large: bool,
}

/// Scans these tables in the held snapshot. The result is by table.
pub async fn sum<'a>(
    connection: &MyConnection,
    tables: &[&'a Table],
) -> BTreeMap<&'a str, Result<Summed, QueryError>> {
    let mut sums = BTreeMap::new();
    let mut batches = Vec::from_iter(tables.chunks(TABLES_AT_ONCE));
    while let Some(batch) = batches.pop() {
        let queries = batch.iter().enumerate().map(|(at, table)| {
            let (checksum, bytes) = (Checksum::selected(table), table.long_bytes());
            format!("SELECT {checksum}, SUM({bytes}), {at} FROM {}", table.path)
        });
        let sql = format!("{} ORDER BY 4", joined(queries, " UNION ALL "));
        match (connection.read(&sql).await, batch) {
            (Ok(rows), _) => sums.extend(batch.iter().zip(rows).map(|(table, cells)| {
                let checksum = Checksum::parse(&cells);
                let is_large = checksum.rows > SMALL_ROWS || cells.number(2) > Some(SMALL_BYTES);
                (table.name.as_str(), Ok(Summed { checksum, is_large }))
            })),
            (Err(error), [only]) => drop(sums.insert(only.name.as_str(), Err(error))),
            (Err(_), _) => batches.extend(batch.chunks(1)),
        }
    }
    sums
}
