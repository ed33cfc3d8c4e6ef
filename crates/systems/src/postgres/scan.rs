//! Finds the ranges of blocks in which a table may differ between two held snapshots.
//!
//! A range has not changed if the visibility map says so, or else if it has no recently written row
//! version and as many rows as before.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use tokio_postgres::types::Type;

use super::connection::{Arguments, PgConnection, QueryError};
use super::table::Table;
use super::visibility::Samples;
use crate::sql::joined;

pub const RANGE_BLOCKS: i64 = 8;
/// Tables of up to this many ranges are counted several to a statement.
const SMALL_TABLE_RANGES: i64 = 32;
const SMALL_TABLES_AT_ONCE: usize = 32;

/// What one comparison learnt about a table in its later snapshot, for the next comparison.
#[derive(Default)]
pub struct TableState {
    ranges: i64,
    /// The number of rows in each range that was scanned.
    counts: BTreeMap<i64, i64>,
    samples: Samples,
}

impl TableState {
    /// `None` unless the table is small and all of it was counted.
    fn small_total(&self) -> Option<i64> {
        let is_small = self.ranges <= SMALL_TABLE_RANGES && self.counts.len() as i64 == self.ranges;
        is_small.then(|| self.counts.values().sum())
    }
}

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub before: &'a PgConnection,
    pub after: &'a PgConnection,
    /// Whatever `before` cannot see was written by this transaction or a later one.
    pub since: &'a str,
}

/// True of the row versions of `t` that were written by the transaction `$1` or a later one. A frozen
/// row from before a wraparound can look as if it were from the future.
pub const IS_RECENT: &str = "age(t.xmin) <= (SELECT age($1::xid8::xid)) AND age(t.xmin) >= 0";

/// True of the rows of `t` in the range numbered `r.r`. A bare `r` could be a column of `t`.
pub fn in_range() -> String {
    let start = |range| format!("format('(%s,0)', {range} * {RANGE_BLOCKS})::tid");
    format!(
        "t.ctid >= {} AND t.ctid < {}",
        start("r.r"),
        start("(r.r + 1)")
    )
}

impl Comparison<'_> {
    /// The names of the small tables that have not changed. Any other needs a `scan`.
    pub async fn unchanged_small<'t>(
        self,
        tables: &[&'t Table],
        states: &BTreeMap<String, TableState>,
    ) -> BTreeSet<&'t str> {
        let small = tables.iter().filter(|it| !it.partitioned);
        let small = small.filter_map(|&it| Some((it, states.get(&it.name)?.small_total()?)));
        let small = Vec::from_iter(small);
        let batches = small.chunks(SMALL_TABLES_AT_ONCE);
        let unchanged = join_all(batches.map(|batch| self.unchanged_among(batch))).await;
        unchanged.into_iter().flatten().collect()
    }

    /// Each table comes with its earlier number of rows.
    async fn unchanged_among<'t>(self, batch: &[(&'t Table, i64)]) -> Vec<&'t str> {
        let tests = batch.iter().map(|(table, total)| {
            format!(
                "(SELECT count(*) = {total} AND count(*) FILTER (WHERE {IS_RECENT}) = 0
                  FROM {} WHERE t.ctid >= '(0,0)')",
                table.relation()
            )
        });
        let sql = format!("SELECT ARRAY[{}]", joined(tests, ", "));
        let tables = Vec::from_iter(batch.iter().map(|it| it.0));
        let arguments: &Arguments = &[(&self.since, Type::TEXT)];
        // After an error each table is scanned alone, which shows whose error it is.
        let rows = self.after.read_once(&tables, &sql, arguments).await;
        let answers: Vec<bool> = rows
            .iter()
            .flatten()
            .flat_map(|it| it.get::<_, Vec<bool>>(0))
            .collect();
        let unchanged = tables.into_iter().zip(answers).filter(|it| it.1);
        unchanged.map(|(table, _)| table.name.as_str()).collect()
    }

    /// Returns the table's next state, and the ranges in which something may have changed.
    pub async fn scan(
        self,
        table: &Table,
        earlier: TableState,
    ) -> Result<(TableState, Vec<i64>), QueryError> {
        let TableState {
            counts: mut was,
            mut samples,
            ..
        } = earlier;
        let sizes = self.sizes(table).await?;
        // Row-level security can hide or reveal a row that nobody has written.
        if table.info.hidden.is_none() {
            samples.keep_unchanged(self.before, table, &sizes).await;
        }
        let ranges = samples.uncovered(&sizes);
        let uncounted = Vec::from_iter(ranges.iter().copied().filter(|it| !was.contains_key(it)));
        let (counted, scanned) = tokio::join!(
            self.count_before(table, &uncounted),
            self.count_after(table, &ranges)
        );
        was.extend(counted?);
        let (mut counts, mut suspects) = (BTreeMap::new(), Vec::new());
        for (range, total, has_recent) in scanned? {
            counts.insert(range, total);
            if has_recent || was.get(&range) != Some(&total) {
                suspects.push(range);
            }
        }
        let ranges = sizes.iter().map(|it| ranges_of(it.1)).max().unwrap_or(0);
        Ok((
            TableState {
                ranges,
                counts,
                samples,
            },
            suspects,
        ))
    }

    /// The blocks in each part. `VACUUM` cuts off none that holds a row of either snapshot.
    async fn sizes(self, table: &Table) -> Result<Vec<(u32, i64)>, QueryError> {
        let sql = "SELECT part, pg_relation_size(part) / current_setting('block_size')::int
            FROM unnest($1) part";
        let parts = Vec::from_iter(table.parts.iter().map(|part| part.0));
        let arguments: &Arguments = &[(&parts, Type::OID_ARRAY)];
        let rows = self.after.read(Some(table), sql, arguments).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    async fn count_before(
        self,
        table: &Table,
        ranges: &[i64],
    ) -> Result<Vec<(i64, i64)>, QueryError> {
        if ranges.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT r.r, (SELECT count(*) FROM {} WHERE {}) FROM unnest($1) r",
            table.relation(),
            in_range(),
        );
        let arguments: &Arguments = &[(&ranges, Type::INT8_ARRAY)];
        let rows = self.before.read(Some(table), &sql, arguments).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    /// For each range: its number, its rows, and whether any of them is recent.
    async fn count_after(
        self,
        table: &Table,
        ranges: &[i64],
    ) -> Result<Vec<(i64, i64, bool)>, QueryError> {
        // The least age is quicker to find than testing each row, and nearly always settles it.
        let rows = format!("{} WHERE {}", table.relation(), in_range());
        let sql = format!(
            "SELECT r.r, c.total, CASE WHEN c.youngest <= (SELECT age($1::xid8::xid))
               THEN c.youngest >= 0 OR EXISTS (SELECT FROM {rows} AND {IS_RECENT}) ELSE false END
             FROM unnest($2) r, LATERAL (SELECT count(*) total, min(age(t.xmin)) youngest FROM {rows}) c"
        );
        let arguments: &Arguments = &[(&self.since, Type::TEXT), (&ranges, Type::INT8_ARRAY)];
        let rows = self.after.read(Some(table), &sql, arguments).await?;
        Ok(rows
            .iter()
            .map(|row| (row.get(0), row.get(1), row.get(2)))
            .collect())
    }
}

/// How many ranges it takes to cover these blocks.
pub fn ranges_of(blocks: i64) -> i64 {
    (blocks + RANGE_BLOCKS - 1) / RANGE_BLOCKS
}
