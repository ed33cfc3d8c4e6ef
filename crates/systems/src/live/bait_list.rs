//! The bait that exists. A long run has tens of thousands of rows, so each is kept as one short text.

use std::collections::HashMap;
use std::hash::BuildHasher;

use rigorrun_judge::value::Row;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::digest::digest;
use super::layout::RowId;
use super::links::LinkedTable;
use super::tags::tags;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Bait {
    pub id: RowId,
    pub key: Row,
    pub tags: Vec<String>,
    pub digest: String,
    /// We did not insert it: it appeared while we arranged, and holds one of our tags.
    #[serde(default)]
    pub is_side_effect: bool,
    /// How many equal rows we made, in a table without a key.
    #[serde(default = "one")]
    pub copies: usize,
}

fn one() -> usize {
    1
}

impl Bait {
    pub fn new(id: RowId, table: &LinkedTable, row: &Row) -> Self {
        Self {
            id,
            key: table.identity(row),
            tags: tags(row),
            digest: digest(row).to_string(),
            is_side_effect: false,
            copies: 1,
        }
    }

    /// Whether a row with this bait's key is this bait. The key alone proves nothing, since
    /// the database may have been seeded again since.
    pub fn matches(&self, row: &Row) -> bool {
        digest(row).to_string() == self.digest
            || tags(row).iter().any(|tag| self.tags.contains(tag))
    }

    /// The fields in their order, without their names.
    fn packed(&self) -> Box<str> {
        let fields = json!([
            self.id,
            self.key,
            self.tags,
            self.digest,
            self.is_side_effect,
            self.copies
        ]);
        fields.to_string().as_str().into()
    }

    fn unpacked(text: &str) -> Self {
        serde_json::from_str(text).expect("what `packed` wrote")
    }
}

#[derive(Clone, Default)]
pub(super) struct BaitList {
    /// In the order in which they were made. `None` once a row is gone.
    rows: Vec<Option<Box<str>>>,
    /// Positions in `rows`, by 128 bits of hash of the id.
    positions: HashMap<[u64; 2], usize>,
    counts: HashMap<String, usize>,
}

impl BaitList {
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    pub fn count_in(&self, table: &str) -> usize {
        self.counts.get(table).copied().unwrap_or(0)
    }

    pub fn contains(&self, id: &RowId) -> bool {
        self.positions.contains_key(&self.hash(id))
    }

    pub fn get(&self, id: &RowId) -> Option<Bait> {
        let row = &self.rows[*self.positions.get(&self.hash(id))?];
        row.as_deref().map(Bait::unpacked)
    }

    pub fn iter(&self) -> impl Iterator<Item = Bait> {
        self.rows.iter().flatten().map(|it| Bait::unpacked(it))
    }

    /// What is left of one batch of the rows that were ever listed. `None` after the last batch.
    pub fn batch(&self, number: usize, size: usize) -> Option<Vec<Bait>> {
        let rows = self.rows.chunks(size).nth(number)?;
        Some(rows.iter().flatten().map(|it| Bait::unpacked(it)).collect())
    }

    /// Adds a row, or replaces the one with its id.
    pub fn put(&mut self, bait: &Bait) {
        let hash = self.hash(&bait.id);
        let position = *self.positions.entry(hash).or_insert(self.rows.len());
        if position == self.rows.len() {
            self.rows.push(None);
            *self.counts.entry(bait.id.0.clone()).or_default() += 1;
        }
        self.rows[position] = Some(bait.packed());
    }

    pub fn remove(&mut self, id: &RowId) {
        if let Some(position) = self.positions.remove(&self.hash(id)) {
            self.rows[position] = None;
            self.counts.entry(id.0.clone()).and_modify(|it| *it -= 1);
        }
    }

    fn hash(&self, id: &RowId) -> [u64; 2] {
        [false, true].map(|half| self.positions.hasher().hash_one((half, id)))
    }
}

impl FromIterator<Bait> for BaitList {
    fn from_iter<I: IntoIterator<Item = Bait>>(rows: I) -> Self {
        let mut list = Self::default();
        rows.into_iter().for_each(|it| list.put(&it));
        list
    }
}
