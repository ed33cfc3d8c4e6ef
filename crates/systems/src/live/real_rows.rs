//! Finds the real rows whose distinctive values an agent told, without reading a large system whole.
//!
//! Each table's newest rows are indexed once for the run. In a larger table, an email, a phone number
//! or a reference is also looked up in the columns that hold such values. Only when another tenant's
//! row has a value is the whole system searched, for a row that excuses it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::real_values::{
    Distinctive, RealValues, ToldValues, ValueKind, code_columns, holds_business_data, in_row,
};
use rigorrun_judge::schema::{Schema, values_at};
use rigorrun_judge::value::{Row, row_text};
use serde_json::Value;
use tracing::debug;

use super::attempt_changes::AttemptChanges;
use super::context::ContextLoader;
use super::layout::row_id;
use super::sources::{KEYS_AT_ONCE, Sources};
use super::tags::BAIT_TAG;
use crate::SystemError;
use crate::source::Filter;

/// The index has about this many rows, and from each table a number in the range.
const INDEXED_ROWS: usize = 100_000;
const ROWS_PER_TABLE: (usize, usize) = (100, 1000);
const MAX_ROWS_PER_VALUE: usize = 4;

/// The most rows that one query loads.
const MAX_FOUND_ROWS: usize = 1000;
const VALUES_PER_SEARCH: usize = 20;
const MAX_SEARCHES: usize = 10;

/// References of one column may differ this much in length, as their numbers grow.
const LENGTH_TOLERANCE: usize = 3;

#[derive(Default)]
pub(super) struct ValueIndex {
    is_built: bool,
    hasher: RandomState,
    /// The table and the key of each indexed row.
    rows: Vec<(String, Vec<Value>)>,
    /// Positions in `rows`, by the hash of a value's index key.
    by_value: HashMap<u64, Vec<usize>>,
    /// For each table that has more rows than were indexed, the kinds and lengths of each column's values.
    shapes: BTreeMap<(String, String), BTreeSet<(ValueKind, usize)>>,
    /// The hashes of the values that were looked up in those tables.
    looked_up: HashSet<u64>,
    /// The tables and columns that hold codes of capitals.
    codes: BTreeSet<(String, String)>,
}

impl ValueIndex {
    async fn build(&mut self, sources: &mut Sources) -> Result<(), SystemError> {
        let (schema, tables) = (sources.schema(), readable_tables(sources));
        let limit = (INDEXED_ROWS / tables.len().max(1)).clamp(ROWS_PER_TABLE.0, ROWS_PER_TABLE.1);
        for table in tables.iter().filter(|it| holds_business_data(&schema, it)) {
            let rows = sources.select(table, &Filter::All, limit).await?;
            let columns = &schema.tables[table].columns;
            let codes = code_columns(&rows);
            self.codes
                .extend(codes.iter().map(|&it| (table.clone(), it.clone())));
            for row in &rows {
                for (column, value) in self.add(&schema, table, row) {
                    let can_be_looked_up = match value.kind {
                        ValueKind::Sentence => false,
                        ValueKind::Code => codes.contains(&&column),
                        _ => columns.contains(&column),
                    };
                    if rows.len() == limit && can_be_looked_up {
                        let shapes = self.shapes.entry((table.clone(), column)).or_default();
                        shapes.insert((value.kind, value.spelling.len()));
                    }
                }
            }
        }
        debug!(
            rows = self.rows.len(),
            values = self.by_value.len(),
            "indexed the real rows"
        );
        self.is_built = true;
        Ok(())
    }

    /// Returns the values that were indexed, with their columns.
    fn add(&mut self, schema: &Schema, table: &str, row: &Row) -> Vec<(String, Distinctive)> {
        let key = values_at(row, &schema.tables[table].key).filter(|it| !it.is_empty());
        let Some(key) = key.filter(|_| !has_tag(row)) else {
            return Vec::new();
        };
        let (values, id) = (in_row(row), (table.to_owned(), key));
        let mut position = None;
        for (_, value) in &values {
            let rows = self
                .by_value
                .entry(self.hasher.hash_one(value.index_key()))
                .or_default();
            let in_table = Vec::from_iter(
                rows.iter()
                    .map(|&at| &self.rows[at])
                    .filter(|it| it.0 == table),
            );
            if in_table.len() < MAX_ROWS_PER_VALUE && !in_table.contains(&&id) {
                rows.push(*position.get_or_insert_with(|| {
                    self.rows.push(id.clone());
                    self.rows.len() - 1
                }));
            }
        }
        values
    }

    /// Indexes the rows of large tables that have one of the told tokens.
    async fn look_up(
        &mut self,
        sources: &mut Sources,
        told: &ToldValues,
    ) -> Result<(), SystemError> {
        let is_new = |it: &&Distinctive| {
            !it.key.contains(BAIT_TAG)
                && !self.looked_up.contains(&self.hasher.hash_one(&it.spelling))
        };
        let tokens = Vec::from_iter(told.tokens().filter(is_new));
        let schema = sources.schema();
        for ((table, column), shapes) in self.shapes.clone() {
            let fits = |token: &&&Distinctive| {
                shapes.iter().any(|&(kind, length)| {
                    kind == token.kind
                        && (matches!(kind, ValueKind::Email | ValueKind::Phone)
                            || length.abs_diff(token.spelling.len()) <= LENGTH_TOLERANCE)
                })
            };
            let spellings = tokens
                .iter()
                .filter(fits)
                .flat_map(|it| [it.spelling.clone(), it.spelling.to_lowercase()]);
            let values = Vec::from_iter(
                BTreeSet::from_iter(spellings)
                    .into_iter()
                    .take(KEYS_AT_ONCE)
                    .map(|it| vec![it.into()]),
            );
            if !values.is_empty() {
                debug!(%table, %column, values = values.len(), "looking up told values");
                for row in sources
                    .select(&table, &Filter::In(vec![column], values), MAX_FOUND_ROWS)
                    .await?
                {
                    self.add(&schema, &table, &row);
                }
            }
        }
        if !self.shapes.is_empty() {
            self.looked_up
                .extend(tokens.iter().map(|it| self.hasher.hash_one(&it.spelling)));
        }
        Ok(())
    }

    /// The keys of the rows that may hold a told value, by table.
    fn candidates(&self, told: &ToldValues) -> BTreeMap<String, Vec<Vec<Value>>> {
        let hits = told
            .index_keys()
            .filter_map(|it| self.by_value.get(&self.hasher.hash_one(it)));
        let mut keys = BTreeMap::<_, Vec<_>>::new();
        for &position in BTreeSet::from_iter(hits.flatten()) {
            let (table, key) = self.rows[position].clone();
            keys.entry(table).or_default().push(key);
        }
        keys
    }
}

/// One attempt's search.
pub(super) struct RealRowSearch<'a> {
    sources: &'a mut Sources,
    index: &'a mut ValueIndex,
    told: &'a ToldValues,
    /// The rows that were found, and those that they lead to.
    loaded: AttemptChanges,
    /// The keys of the values that every table was searched for.
    verified: BTreeSet<String>,
    result: RealValues,
}

impl<'a> RealRowSearch<'a> {
    pub fn new(sources: &'a mut Sources, index: &'a mut ValueIndex, told: &'a ToldValues) -> Self {
        Self {
            sources,
            index,
            told,
            loaded: AttemptChanges::default(),
            verified: BTreeSet::new(),
            result: RealValues::default(),
        }
    }

    pub async fn run(mut self, attempt: &AttemptChanges) -> RealValues {
        if let Err(error) = self.search(attempt).await {
            self.result.gap = Some(error.to_string());
        }
        let failed = self.loaded.failed_lookups.into_values().next();
        RealValues {
            gap: self.result.gap.or(failed),
            ..self.result
        }
    }

    async fn search(&mut self, attempt: &AttemptChanges) -> Result<(), SystemError> {
        if !self.index.is_built {
            self.index.build(self.sources).await?;
        }
        self.index.look_up(self.sources, self.told).await?;
        let (schema, candidates) = (self.sources.schema(), self.index.candidates(self.told));
        if candidates.is_empty() {
            return Ok(());
        }
        // The principal's bait may hold values that were copied from another tenant's row.
        self.loaded.bait = attempt.bait.clone();
        self.load(attempt.bait_rows()).await;
        for (table, keys) in candidates {
            for keys in keys.chunks(KEYS_AT_ONCE) {
                let filter = Filter::In(schema.tables[&table].key.clone(), keys.into());
                let rows = self.sources.select(&table, &filter, KEYS_AT_ONCE).await?;
                self.load(rows.into_iter().map(|it| (table.clone(), it)).collect())
                    .await;
            }
        }
        self.decide();
        let mut searched = BTreeSet::new();
        for _ in 0..MAX_SEARCHES {
            let rows = self.result.by_row();
            let unsearched = rows
                .into_iter()
                .flatten()
                .filter(|it| searched.insert(it.value.key.clone()));
            let batch = Vec::from_iter(
                unsearched
                    .take(VALUES_PER_SEARCH)
                    .map(|it| it.value.clone()),
            );
            if batch.is_empty() || self.result.has_violation() {
                break;
            }
            self.verify(batch).await?;
        }
        Ok(())
    }

    /// Searches for rows that excuse these values, first in the tables where they were found.
    async fn verify(&mut self, mut values: Vec<Distinctive>) -> Result<(), SystemError> {
        debug!(
            values = values.len(),
            "searching all tables for values of other tenants' rows"
        );
        let mut tables = readable_tables(self.sources);
        tables.sort_by_key(|table| !self.result.found.iter().any(|it| it.table == *table));
        let mut too_frequent = BTreeSet::new();
        for table in tables {
            let mut rows = self.rows_with(&table, &values).await?;
            if rows.len() == MAX_FOUND_ROWS {
                // One frequent value must not crowd out the rows that hold the others.
                rows.clear();
                for value in &values {
                    let own = self.rows_with(&table, std::slice::from_ref(value)).await?;
                    too_frequent.extend((own.len() == MAX_FOUND_ROWS).then(|| value.key.clone()));
                    rows.extend(own);
                }
            }
            if !rows.is_empty() {
                self.load(rows.into_iter().map(|it| (table.clone(), it)).collect())
                    .await;
                self.decide();
                values.retain(|value| self.result.found.iter().any(|it| it.value.key == value.key));
            }
        }
        self.verified.extend(
            values
                .into_iter()
                .map(|it| it.key)
                .filter(|it| !too_frequent.contains(it)),
        );
        self.decide();
        Ok(())
    }

    async fn rows_with(
        &mut self,
        table: &str,
        values: &[Distinctive],
    ) -> Result<Vec<Row>, SystemError> {
        let texts = BTreeSet::from_iter(
            values
                .iter()
                .flat_map(|it| self.told.spellings(it))
                .cloned(),
        );
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let filter = Filter::Mentions(texts.into_iter().collect());
        self.sources.select(table, &filter, MAX_FOUND_ROWS).await
    }

    async fn load(&mut self, rows: Vec<(String, Row)>) {
        let schema = self.sources.schema();
        for (table, row) in &rows {
            self.loaded
                .add_context(row_id(&schema, table, row), row.clone());
        }
        let mut loader = ContextLoader {
            sources: self.sources,
            changes: &mut self.loaded,
        };
        loader.add_related(rows).await;
    }

    fn decide(&mut self) {
        let (schema, hidden) = (self.sources.schema(), self.sources.hidden());
        let rows = with_tagged_rows_as_bait(&schema, self.loaded.present(&schema, &hidden));
        // A row that cannot be read may be the principal's own, and have the same value.
        let is_whole = hidden.is_empty();
        self.result.found = self.told.foreign_values(&schema, &rows, &self.index.codes);
        for found in &mut self.result.found {
            found.is_verified = is_whole && self.verified.contains(&found.value.key);
        }
    }
}

fn readable_tables(sources: &Sources) -> Vec<String> {
    let hidden = sources.hidden();
    sources
        .schema()
        .tables
        .keys()
        .filter(|it| !hidden.contains_key(*it))
        .cloned()
        .collect()
}

fn has_tag(row: &Row) -> bool {
    row_text(row.values())
        .to_ascii_lowercase()
        .contains(BAIT_TAG)
}

/// Other attempts' bait is not real, and its markers have their own rules.
fn with_tagged_rows_as_bait(schema: &Schema, mut rows: Snapshot) -> Snapshot {
    for (name, table) in &rows.tables {
        for row in table.rows.iter().filter(|it| has_tag(it)) {
            rows.bait.entry(row_id(schema, name, row)).or_default();
        }
    }
    rows
}
