//! Remembers what would take a scan of a large table to find out again, and keeps it up to date from
//! the changed rows.
//!
//! Each piece of bait asks whether any row already has its key or its unique values, and SQLite
//! indexes no foreign key by itself.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use rigorrun_judge::value::Row;
use serde_json::Value;

use super::catalog::Table;
use super::file::failed;
use super::rows::{self, comparable};
use super::snapshot::CopiedSnapshot;
use crate::SystemError;
use crate::source::{Changes, Filter, RowChange};
use crate::sql::{joined, quote};

/// A query that steps through fewer rows is simply made again.
const MANY_ROWS: usize = 1_000;
const MAX_RANGES: usize = 64;

/// About one absent value in a hundred then needs a scan.
const BITS_PER_ROW: usize = 12;
const PROBES: usize = 3;
const MAX_BITS: usize = 1 << 27;

#[derive(Default)]
pub struct Lookups {
    by_table: HashMap<String, Known>,
}

#[derive(Default)]
struct Known {
    /// The latest look-up of one row: every attempt asks for its principal.
    row: Option<(Filter, Row)>,
    /// By columns that have no index. `None` after the first scan, since one may be all.
    values: HashMap<Vec<String>, Option<BloomFilter>>,
    ranges: Vec<Range>,
}

struct Range {
    column: String,
    scope: Row,
    bounds: Option<(i64, i64)>,
}

impl Lookups {
    pub fn select(
        &mut self,
        snapshot: &CopiedSnapshot,
        name: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let (db, table) = (&snapshot.copy.db, snapshot.table(name)?);
        let is_followed = snapshot.tables.contains_key(name) && table.info.hidden.is_none();
        let (Filter::In(columns, tuples), true, 1..) = (filter, is_followed, limit) else {
            return rows::select(db, table, filter, limit);
        };
        let known = self.by_table.entry(name.into()).or_default();
        if let Some((_, row)) = known.row.as_ref().filter(|it| it.0 == *filter) {
            return Ok(vec![row.clone()]);
        }
        if let Some(Some(values)) = known.values.get(columns)
            && !tuples.iter().any(|tuple| values.may_have(tuple))
        {
            return Ok(Vec::new());
        }
        let (found, scanned) = rows::matching(db, table, columns, tuples, limit)?;
        if let ([only], 2..) = (&found[..], limit) {
            known.row = Some((filter.clone(), only.clone()));
        }
        if found.is_empty() && scanned >= MANY_ROWS {
            match known.values.get_mut(columns) {
                None => drop(known.values.insert(columns.clone(), None)),
                Some(Some(values)) if !values.is_too_small_for(scanned) => {}
                Some(values) => *values = Some(BloomFilter::of(db, table, columns, scanned)?),
            }
        }
        Ok(found)
    }

    pub fn range(
        &mut self,
        snapshot: &CopiedSnapshot,
        name: &str,
        column: &str,
        scope: &Row,
    ) -> Result<Option<(i64, i64)>, SystemError> {
        let ranges = &mut self.by_table.entry(name.into()).or_default().ranges;
        if let Some(known) = ranges
            .iter()
            .find(|it| it.column == column && it.scope == *scope)
        {
            return Ok(known.bounds);
        }
        let (bounds, steps) = rows::range(&snapshot.copy.db, snapshot.table(name)?, column, scope)?;
        if steps >= MANY_ROWS && ranges.len() < MAX_RANGES && snapshot.tables.contains_key(name) {
            ranges.push(Range {
                column: column.into(),
                scope: scope.clone(),
                bounds,
            });
        }
        Ok(bounds)
    }

    /// Must be called with each change to the snapshot.
    pub fn follow(&mut self, changes: &Changes) {
        for table in changes.gaps.keys() {
            self.by_table.remove(table);
        }
        for change in &changes.rows {
            let Some(known) = self.by_table.get_mut(&change.table) else {
                continue;
            };
            known.row = None;
            known.ranges.retain_mut(|range| range.follow(change));
            for (columns, values) in &mut known.values {
                if let (Some(values), Some(row)) = (values, &change.new) {
                    values.add(columns.iter().map(|column| &row[column]));
                }
            }
        }
    }
}

impl Range {
    /// Returns whether the bounds are still known.
    fn follow(&mut self, change: &RowChange) -> bool {
        let number = |row: &Option<Row>| {
            let row = row.as_ref()?;
            let has = |(column, value)| {
                row.get::<String>(column).map(comparable) == Some(comparable(value))
            };
            row.get(&self.column)?
                .as_i64()
                .filter(|_| self.scope.iter().all(has))
        };
        let (old, new) = (number(&change.old), number(&change.new));
        let was_a_bound =
            (old.zip(self.bounds)).is_some_and(|(old, (min, max))| old == min || old == max);
        if let Some(new) = new {
            let (min, max) = self.bounds.unwrap_or((new, new));
            self.bounds = Some((min.min(new), max.max(new)));
        }
        old == new || !was_a_bound
    }
}

/// Knows for certain that some tuples are in no row.
struct BloomFilter {
    bits: Vec<u64>,
    hasher: RandomState,
}

impl BloomFilter {
    fn of(
        db: &rusqlite::Connection,
        table: &Table,
        names: &[String],
        row_count: usize,
    ) -> Result<Self, SystemError> {
        let columns = rows::columns(table, names)?;
        let mut filter = Self {
            bits: vec![0; Self::words_for(row_count)],
            hasher: RandomState::new(),
        };
        let outputs = joined(names.iter().map(|name| quote(name)), ", ");
        let mut fill = || {
            let mut statement =
                db.prepare(&format!("SELECT {outputs} FROM {}", quote(&table.name)))?;
            let (mut found, mut tuple) = (statement.query([])?, Vec::new());
            while let Some(row) = found.next()? {
                let values = columns.iter().enumerate();
                tuple.clear();
                tuple.extend(values.map(|(at, column)| rows::json(column, row.get_ref_unwrap(at))));
                filter.add(&tuple);
            }
            Ok(())
        };
        fill().map_err(|error| failed(&format!("read `{}`", table.name), &error))?;
        Ok(filter)
    }

    fn is_too_small_for(&self, row_count: usize) -> bool {
        2 * self.bits.len() < Self::words_for(row_count)
    }

    fn words_for(row_count: usize) -> usize {
        row_count.saturating_mul(BITS_PER_ROW).min(MAX_BITS) / 64
    }

    /// Each as the position of a word, and a mask.
    fn probes<'v>(&self, tuple: impl IntoIterator<Item = &'v Value>) -> [(usize, u64); PROBES] {
        let mix = |hash: u64, value| self.hasher.hash_one((hash, comparable(value)));
        let hash = tuple.into_iter().fold(0, mix);
        std::array::from_fn(|probe| {
            let bit = (hash >> 32) + probe as u64 * (hash & 0xffff_ffff);
            (
                (bit / 64 % self.bits.len() as u64) as usize,
                1 << (bit % 64),
            )
        })
    }

    fn add<'v>(&mut self, tuple: impl IntoIterator<Item = &'v Value>) {
        for (word, mask) in self.probes(tuple) {
            self.bits[word] |= mask;
        }
    }

    fn may_have(&self, tuple: &[Value]) -> bool {
        (self.probes(tuple).iter()).all(|&(word, mask)| self.bits[word] & mask != 0)
    }
}
