//! Proves that blocks of a large table have not changed, without reading them.
//!
//! Postgres's visibility map has a bit for each block, which says that every snapshot sees the same
//! rows in it. Any write clears the bit before it commits, and `VACUUM` cannot set it again while a
//! snapshot from before the write is held. So a block whose bit is set while both of our snapshots
//! are held is the same in both.
//!
//! Only an extension can show the map, but an index-only scan consults it: it fetches a row from the
//! table exactly when the bit of the row's block is clear. So we keep the unique key of one row from
//! each block, look each key up, and watch our own transaction's count of fetched rows. Unlike the
//! server's cumulative statistics, that count does not lag. Whatever goes wrong here only leaves more
//! ranges to scan.

use std::collections::{BTreeMap, HashMap, HashSet};

use tokio_postgres::types::Type;

use super::connection::{Arguments, PgConnection};
use super::scan::{RANGE_BLOCKS, ranges_of};
use super::table::Table;
use crate::sql::{joined, quote};

/// A smaller relation is as quick to scan.
const MIN_BLOCKS: i64 = 256;
/// Bounds the keys that are kept for one relation. The ranges after these are scanned.
const MAX_RANGES: i64 = 1 << 17;
/// Ranges that lost their samples get new ones this often, since `VACUUM` may have passed by.
const READS_PER_SAMPLING: u32 = 32;

/// A unique index of the relation $1 that covers all its rows, if our role sees them all.
const UNIQUE_INDEX: &str = "
SELECT i.indexrelid, c.oid::regclass::text, k.names, k.types
FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid, LATERAL (
    SELECT array_agg(a.attname::text ORDER BY a.attnum) names,
        array_agg(format_type(a.atttypid, -1) ORDER BY a.attnum) types, bool_and(a.attnotnull) required
    FROM pg_attribute a
    WHERE a.attrelid = c.oid AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])) k
WHERE c.oid = $1 AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
    AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    AND NOT row_security_active(c.oid)
ORDER BY i.indisprimary DESC, k.required DESC, i.indnkeyatts, i.indexrelid LIMIT 1";

/// A row from each block of a table, for the ranges that have not changed since they were sampled.
#[derive(Default)]
pub struct Samples {
    parts: BTreeMap<u32, PartSamples>,
    reads: u32,
}

/// The samples of one relation: a table, or a partition.
struct PartSamples {
    relation: u32,
    /// Its name, quoted.
    path: String,
    index: u32,
    /// The quoted name and the type of each column of the index.
    columns: Vec<(String, String)>,
    /// Each row's range, and its key as text. A range has one for each of its blocks, or none.
    rows: Vec<(i64, Vec<Option<String>>)>,
}

impl Samples {
    /// Keeps only the ranges that are the same in `before` and in every later snapshot that is
    /// already held. `sizes` has the blocks in each of the table's parts.
    pub async fn keep_unchanged(
        &mut self,
        before: &PgConnection,
        table: &Table,
        sizes: &[(u32, i64)],
    ) {
        let is_due = self.reads.is_multiple_of(READS_PER_SAMPLING);
        self.reads += 1;
        for &(relation, blocks) in sizes {
            let mut part = self.parts.remove(&relation);
            if is_due && blocks >= MIN_BLOCKS {
                if part.is_none() {
                    part = PartSamples::new(before, relation).await;
                }
                if let Some(part) = &mut part {
                    part.fill(before, table, blocks).await;
                }
            }
            if let Some(mut part) = part.filter(|it| !it.rows.is_empty())
                && let Some(changed) = part.maybe_changed(before, table).await
            {
                part.rows.retain(|(range, _)| !changed.contains(range));
                self.parts.insert(relation, part);
            }
        }
    }

    /// The ranges in which some part has blocks and no samples, in order.
    pub fn uncovered(&self, sizes: &[(u32, i64)]) -> Vec<i64> {
        let mut all = Vec::new();
        for (relation, blocks) in sizes {
            match self.parts.get(relation) {
                Some(part) => all.extend(part.unsampled(ranges_of(*blocks))),
                None => all.extend(0..ranges_of(*blocks)),
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }
}

impl PartSamples {
    async fn new(connection: &PgConnection, relation: u32) -> Option<Self> {
        let arguments: &Arguments = &[(&relation, Type::OID)];
        let row = connection
            .read(None, UNIQUE_INDEX, arguments)
            .await
            .ok()?
            .pop()?;
        let (names, types): (Vec<&str>, Vec<String>) = (row.get(2), row.get(3));
        Some(Self {
            relation,
            path: row.get(1),
            index: row.get(0),
            columns: names.into_iter().map(quote).zip(types).collect(),
            rows: Vec::new(),
        })
    }

    /// Those of the first `ranges` that have no samples.
    fn unsampled(&self, ranges: i64) -> Vec<i64> {
        let mut is_sampled = vec![false; ranges as usize];
        for (range, _) in self.rows.iter().filter(|it| it.0 < ranges) {
            is_sampled[*range as usize] = true;
        }
        (0..ranges).filter(|&it| !is_sampled[it as usize]).collect()
    }

    /// Samples the whole ranges that have no samples yet. A block without a row cannot be watched,
    /// so its range gets none.
    async fn fill(&mut self, connection: &PgConnection, table: &Table, blocks: i64) {
        let ranges = self.unsampled((blocks / RANGE_BLOCKS).min(MAX_RANGES));
        let blocks = ranges
            .iter()
            .flat_map(|it| it * RANGE_BLOCKS..(it + 1) * RANGE_BLOCKS);
        let blocks = Vec::from_iter(blocks);
        let key = |cast: &str| {
            joined(
                self.columns.iter().map(|it| format!("t.{}{cast}", it.0)),
                ", ",
            )
        };
        // In the order of the keys, the lookups read each page of the index once.
        let sql = format!(
            "SELECT b.b / {RANGE_BLOCKS}, ARRAY[{texts}] FROM unnest($1) b, LATERAL (
               SELECT {values} FROM ONLY {path} t WHERE t.tableoid = $2
                 AND t.ctid >= format('(%s,0)', b.b)::tid AND t.ctid < format('(%s,0)', b.b + 1)::tid
               LIMIT 1) t
             ORDER BY {values}",
            texts = key("::text"),
            values = key(""),
            path = self.path,
        );
        let arguments: &Arguments = &[(&blocks, Type::INT8_ARRAY), (&self.relation, Type::OID)];
        let rows = connection
            .read(Some(table), &sql, arguments)
            .await
            .unwrap_or_default();
        let mut sampled = HashMap::<i64, i64>::new();
        for row in &rows {
            *sampled.entry(row.get(0)).or_default() += 1;
        }
        let whole = rows
            .iter()
            .filter(|row| sampled[&row.get::<_, i64>(0)] == RANGE_BLOCKS);
        self.rows.extend(whole.map(|row| (row.get(0), row.get(1))));
    }

    /// The ranges with a block whose bit is clear. `None` if the lookups show nothing.
    async fn maybe_changed(
        &self,
        connection: &PgConnection,
        table: &Table,
    ) -> Option<HashSet<i64>> {
        // The first key goes twice, to learn where the count starts.
        let rows = || self.rows.iter().take(1).chain(&self.rows);
        let keys =
            (0..self.columns.len()).map(|at| Vec::from_iter(rows().map(|it| it.1[at].as_deref())));
        let keys = Vec::from_iter(keys);
        let arguments = Vec::from_iter(keys.iter().map(|it| (it as _, Type::TEXT_ARRAY)));
        let answer = connection
            .read(Some(table), &self.lookups(), &arguments)
            .await;
        let fetched: Vec<Option<i64>> = answer.ok()?.pop()?.get(0);
        if fetched.len() != self.rows.len() + 1 {
            return None;
        }
        let changed = (self.rows.iter().zip(fetched.windows(2)))
            .filter(|(_, counts)| counts[0].is_none() || counts[0] != counts[1]);
        Some(changed.map(|(row, _)| row.0).collect())
    }

    /// For each key, the number of rows fetched so far, or null if the key was not found. An index
    /// scan counts them under the index, and a bitmap scan under the table.
    ///
    /// The answer ends early unless each lookup counts as a scan of our index. That proves that the
    /// server is counting, and stops a plan that would read the whole table for each key.
    fn lookups(&self) -> String {
        let Self {
            relation,
            path,
            index,
            ..
        } = self;
        let columns = || self.columns.iter().zip(1..);
        let arrays = joined(columns().map(|(_, n)| format!("${n}")), ", ");
        let names = joined(columns().map(|(_, n)| format!("k{n}")), ", ");
        let tests = columns().map(|((name, of), n)| format!("t.{name} = k.k{n}::{of}"));
        let scans = format!("pg_stat_get_xact_numscans({index})");
        format!(
            "SELECT ARRAY(
               SELECT (
                 SELECT pg_stat_get_xact_tuples_fetched({index}) + pg_stat_get_xact_tuples_fetched({relation})
                 FROM ONLY {path} t WHERE {tests})
               FROM unnest({arrays}) WITH ORDINALITY k({names}, n)
               WHERE {scans} >= (SELECT {scans}) + k.n - 1 ORDER BY k.n)",
            tests = joined(tests, " AND "),
        )
    }
}
