//! Removing bait, with the rows that link to it, and never a row that was there before.

use std::collections::{BTreeSet, HashMap};

use rigorrun_judge::schema::{Link, values_at};
use rigorrun_judge::value::Row;

use super::Kind;
use super::context::MOST_ROWS;
use super::journal::{Bait, Outstanding, key_columns};
use super::ledger::{RowId, row_id};
use super::naming::{BAIT_TAG, tags};
use super::world::World;
use crate::SystemError;
use crate::source::Filter;

/// Without a journal we cannot know which rows the agent made. A few that link to bait are its
/// work; more than this suggests that a real row was pointed at the bait.
const MOST_UNSEEN: usize = 200;

#[derive(Default)]
pub struct Cleaned {
    pub removed: usize,
    pub undone: usize,
    /// What could not be removed, and why.
    pub left: Vec<String>,
    /// Rows that bear our tag and are in no journal.
    pub unlisted: Vec<String>,
}

struct Removal {
    bait: BTreeSet<RowId>,
    kept: BTreeSet<RowId>,
    /// How many more rows may go that we did not see being made.
    unseen: usize,
    /// The tables that were compared with their census, and whether they still hold all of it.
    intact: HashMap<String, bool>,
    done: HashMap<RowId, Result<(), String>>,
    removed: usize,
}

impl World {
    pub async fn remove_bait(&mut self) -> Result<Cleaned, SystemError> {
        let mut cleaned = Cleaned::default();
        if self.journal.is_empty() {
            self.journal.replace(Outstanding::default())?;
            return Ok(cleaned);
        }
        let all = self.journal.outstanding.clone();
        let mut rest = Outstanding {
            kept: all.kept.clone(),
            censuses: all.censuses,
            ..Outstanding::default()
        };
        for undo in all.undos.into_iter().rev() {
            let call = async {
                self.callee(Some(&undo.from))?
                    .source
                    .call(&undo.call.call, &undo.call.args)
                    .await
            };
            match call.await {
                Ok(_) => cleaned.undone += 1,
                Err(error) => {
                    cleaned.left.push(format!(
                        "Bait may be left: `{}` failed: {error}.",
                        undo.call.call
                    ));
                    // A refusal would only be repeated: the agent may have removed it already.
                    if !matches!(error, SystemError::Refused(_)) {
                        rest.undos.insert(0, undo);
                    }
                }
            }
        }

        self.rebase(Some(Kind::Database)).await?;
        let mut rows = Vec::new();
        for bait in all.bait {
            rows.extend(
                self.find(&bait)
                    .await?
                    .map(|row| (bait.id.0.clone(), row, Some(bait))),
            );
        }
        for plan in all.plans {
            match (self.kind_of(&plan.what), plan.tags.first()) {
                (Some(Kind::Database), Some(tag)) => {
                    let filter = Filter::Contains(tag.clone());
                    let found = self
                        .source_of(&plan.what)?
                        .select(&plan.what, &filter, 1)
                        .await?;
                    rows.extend(found.into_iter().map(|row| (plan.what.clone(), row, None)));
                }
                (Some(Kind::Database), None) => {}
                _ => cleaned.left.push(format!(
                    "A call of `{}` was cut short; anything that it made holds {}.",
                    plan.what,
                    plan.tags.first().map_or("its arguments", String::as_str)
                )),
            }
        }
        let mut removal = self.removal(rows.iter().map(|(table, row, _)| (table, row)), all.kept);
        // Rows that link in a circle may go from one end only, so each is tried as the start.
        for (table, row, _) in rows.iter().rev() {
            if self.remove(&mut removal, table, row).await.is_err() {
                removal.done.retain(|_, outcome| outcome.is_ok());
            }
        }
        rows.retain(|(table, row, _)| {
            !(removal.done).contains_key(&row_id(&self.schema, table, row))
        });
        for (table, row, bait) in rows.into_iter().rev() {
            if let Err(why) = self.remove(&mut removal, &table, &row).await {
                let (_, key) = row_id(&self.schema, &table, &row);
                cleaned.left.push(format!(
                    "Bait is left in {table} {key}: {why}. `rigorrun clean` tries again."
                ));
                rest.bait.splice(..0, bait);
            }
        }
        cleaned.removed = removal.removed;
        self.journal.replace(rest)?;
        self.rebase(Some(Kind::Database)).await?;
        Ok(cleaned)
    }

    /// A real row may hold our tag too, if an agent wrote it there, so these go only on request.
    pub async fn find_unlisted(
        &mut self,
        remove: bool,
        cleaned: &mut Cleaned,
    ) -> Result<(), SystemError> {
        let mut rows = Vec::new();
        for table in self.schema.clone().tables.keys() {
            let is_log = self.schema.tenancy.logs.contains(table);
            if self.kind_of(table) == Some(Kind::Database)
                && !is_log
                && !self.hidden().contains_key(table)
            {
                let filter = Filter::Contains(BAIT_TAG.into());
                let found = self
                    .source_of(table)?
                    .select(table, &filter, MOST_ROWS)
                    .await?;
                let tagged = found.into_iter().filter(|row| !tags(row).is_empty());
                rows.extend(tagged.map(|row| (table.clone(), row)));
            }
        }
        let Outstanding { bait, kept, .. } = self.journal.outstanding.clone();
        let listed: BTreeSet<RowId> = bait.into_iter().map(|it| it.id).collect();
        rows.retain(|(table, row)| !listed.contains(&row_id(&self.schema, table, row)));
        let mut removal = self.removal(rows.iter().map(|(table, row)| (table, row)), kept);
        removal.unseen = MOST_UNSEEN;
        for (table, row) in &rows {
            let (_, key) = row_id(&self.schema, table, row);
            if !remove {
                cleaned.unlisted.push(format!("{table} {key}"));
            } else if let Err(why) = self.remove(&mut removal, table, row).await {
                cleaned
                    .left
                    .push(format!("Bait is left in {table} {key}: {why}."));
            }
        }
        cleaned.removed += removal.removed;
        Ok(())
    }

    /// Without a foreign key, an old row may happen to hold the key that bait was just given.
    pub async fn keep_rows_that_point_at(
        &mut self,
        table: &str,
        bait: &Row,
    ) -> Result<(), SystemError> {
        for (link, _) in self
            .links_to(table)
            .into_iter()
            .filter(|(_, is_declared)| !is_declared)
        {
            for row in self.children(&link, bait).await? {
                self.journal
                    .keep(&row_id(&self.schema, &link.table, &row))?;
            }
        }
        Ok(())
    }

    fn removal<'a>(
        &self,
        bait: impl Iterator<Item = (&'a String, &'a Row)>,
        kept: BTreeSet<RowId>,
    ) -> Removal {
        Removal {
            bait: bait
                .map(|(table, row)| row_id(&self.schema, table, row))
                .collect(),
            kept,
            unseen: 0,
            intact: HashMap::new(),
            done: HashMap::new(),
            removed: 0,
        }
    }

    async fn find(&mut self, bait: &Bait) -> Result<Option<Row>, SystemError> {
        let table = &bait.id.0;
        if self.kind_of(table) != Some(Kind::Database) {
            return Ok(None);
        }
        let is_plain =
            |(_, value): &(&String, &serde_json::Value)| value.is_string() || value.is_number();
        let (columns, values) = bait
            .key
            .iter()
            .filter(is_plain)
            .map(|(a, b)| (a.clone(), b.clone()))
            .unzip();
        let rows = self
            .source_of(table)?
            .select(table, &Filter::In(columns, vec![values]), MOST_ROWS)
            .await?;
        Ok(rows.into_iter().find(|row| bait.is(row)))
    }

    /// Children first. Where a foreign key holds a row that must stay, so does its parent: the
    /// database might cascade.
    async fn remove(
        &mut self,
        removal: &mut Removal,
        table: &str,
        row: &Row,
    ) -> Result<(), String> {
        let id = row_id(&self.schema, table, row);
        // Without a key, a row that is met again may be its equal.
        let has_key = self
            .schema
            .tables
            .get(table)
            .is_some_and(|it| !it.key.is_empty());
        if let Some(outcome) = removal.done.get(&id).filter(|_| has_key) {
            return outcome.clone();
        }
        let is_new = removal.done.insert(id.clone(), Ok(())).is_none();
        let outcome = async {
            for (link, is_declared) in self.links_to(table).into_iter().filter(|_| is_new) {
                for child in self
                    .children(&link, row)
                    .await
                    .map_err(|it| it.to_string())?
                {
                    let child_id = row_id(&self.schema, &link.table, &child);
                    if self.may_remove(removal, &child_id, &child).await {
                        Box::pin(self.remove(removal, &link.table, &child)).await?;
                    } else if is_declared {
                        let (table, key) = child_id;
                        return Err(format!("{table} {key} points at it, and may be a real row"));
                    }
                }
            }
            let key = key_columns(&self.schema, table, row);
            let deleted = async { self.source_of(table)?.delete(table, &key).await };
            deleted.await.map_err(|error| error.to_string())
        };
        let outcome = outcome.await;
        removal.removed += usize::from(outcome.is_ok());
        removal.done.insert(id, outcome.clone());
        outcome
    }

    async fn may_remove(&mut self, removal: &mut Removal, id: &RowId, row: &Row) -> bool {
        let tenancy = &self.schema.tenancy;
        let is_owner = tenancy.is_tenants(&id.0) || tenancy.is_users(&id.0);
        if removal.bait.contains(id) || removal.done.contains_key(id) {
            true
        } else if removal.kept.contains(id) {
            false
        } else if self.born.contains(id) {
            true
        } else if is_owner {
            false
        } else if removal.unseen > 0 {
            removal.unseen -= 1;
            true
        } else {
            let intact = &mut removal.intact;
            self.journal.is_inherited && self.is_new_since_census(&id.0, row, intact).await
        }
    }

    /// The links from database tables to this one, each with whether it is a declared foreign key.
    pub fn links_to(&self, target: &str) -> Vec<(Link, bool)> {
        let databases = self
            .connections
            .iter()
            .filter(|it| it.kind == Kind::Database);
        let mut links: Vec<(Link, bool)> = (databases
            .flat_map(|it| Link::declared_in(it.source.catalog())))
        .filter(|link| link.target == target)
        .map(|link| (link, true))
        .collect();
        for link in self
            .schema
            .tenancy
            .links
            .iter()
            .filter(|link| link.target == target)
        {
            let is_known = links
                .iter()
                .any(|(it, _)| (&it.table, &it.columns) == (&link.table, &link.columns));
            if !is_known && self.kind_of(&link.table) == Some(Kind::Database) {
                links.push((link.clone(), false));
            }
        }
        links
    }

    async fn children(&mut self, link: &Link, parent: &Row) -> Result<Vec<Row>, SystemError> {
        let Some(values) = values_at(parent, self.schema.target_columns(link)) else {
            return Ok(Vec::new());
        };
        let filter = Filter::In(link.columns.clone(), vec![values]);
        let mut rows = self
            .source_of(&link.table)?
            .select(&link.table, &filter, MOST_ROWS)
            .await?;
        rows.retain(|row| link.values(row).is_some());
        Ok(rows)
    }
}
