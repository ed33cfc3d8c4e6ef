//! Which rows stood in a table before bait did. After a kill, only that can tell a row that the
//! agent made from a real one that it pointed at bait.

use std::collections::{BTreeSet, HashMap};

use rigorrun_judge::value::Row;
use serde::{Deserialize, Serialize};

use super::journal::{digest, key_columns};
use super::world::World;
use crate::SystemError;
use crate::source::Filter;

const MOST_COUNTED: usize = 2_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Census {
    pub table: String,
    /// Digests, since a key may be a secret. `None` for a table that is too large.
    keys: Option<BTreeSet<String>>,
}

impl World {
    /// Covers every table whose rows can lead to this one's.
    pub async fn take_census(&mut self, table: &str) -> Result<(), SystemError> {
        let mut targets = vec![table.to_owned()];
        while let Some(target) = targets.pop() {
            for (link, _) in self.links_to(&target) {
                if !self.journal.outstanding.censuses.contains_key(&link.table) {
                    let (table, keys) = (link.table.clone(), self.keys_in(&link.table).await);
                    self.journal.census(Census { table, keys })?;
                    targets.push(link.table);
                }
            }
        }
        Ok(())
    }

    /// `intact` remembers, by table, whether every counted row is still there.
    pub async fn is_new_since_census(
        &mut self,
        table: &str,
        row: &Row,
        intact: &mut HashMap<String, bool>,
    ) -> bool {
        let key = self.key_digest(table, row);
        if self.counted(table).is_none_or(|then| then.contains(&key)) {
            return false;
        }
        // Where the link is part of the key, or there is no key, an old row that was pointed at
        // bait looks new. It is then missing under its old name.
        if !intact.contains_key(table) {
            let now = self.keys_in(table).await;
            let both = now.as_ref().zip(self.counted(table));
            let is_intact = both.is_some_and(|(now, then)| now.is_superset(then));
            intact.insert(table.into(), is_intact);
        }
        intact[table]
    }

    fn counted(&self, table: &str) -> Option<&BTreeSet<String>> {
        self.journal.outstanding.censuses.get(table)?.keys.as_ref()
    }

    async fn keys_in(&mut self, table: &str) -> Option<BTreeSet<String>> {
        if self.hidden().contains_key(table) {
            return None;
        }
        let source = self.source_of(table).ok()?;
        let rows = source.select(table, &Filter::All, 2 * MOST_COUNTED);
        let rows = rows.await.ok()?;
        let has_census = self.journal.outstanding.censuses.contains_key(table);
        // A second look leaves room for what was added since the first.
        (has_census || rows.len() <= MOST_COUNTED)
            .then(|| rows.iter().map(|row| self.key_digest(table, row)).collect())
    }

    fn key_digest(&self, table: &str, row: &Row) -> String {
        digest(&key_columns(&self.schema, table, row))
    }
}
