//! Making bait in a database, and keeping the journal up to date with what happens around it.

use std::collections::BTreeMap;

use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::Row;

use super::context::MAX_ROWS;
use super::journal::Bait;
use super::ledger::row_id;
use super::links::{Table, TableLink, digest};
use super::naming::tags;
use super::provenance::{Census, MAX_CENSUS_ROWS};
use super::removal::Origin;
use super::world::World;
use crate::SystemError;
use crate::source::{Changes, Filter, RowChange};

/// Stands for one row's link to one parent.
pub(super) fn orphan_digest(table: &Table, link: &TableLink, row: &Row) -> String {
    digest(&(&link.link.table, table.id(row), link.digest(row)))
}

impl World {
    pub async fn insert_bait(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        self.take_censuses(table).await?;
        self.journal.plan(table, row)?;
        let stored = self.source_of(table)?.insert(table, row).await;
        match &stored {
            Ok(stored) => {
                self.note_orphans(table, stored).await?;
                self.list_as_bait(table, stored, Origin::Bait)?;
            }
            // It may have been made, so the plan stands.
            Err(SystemError::Unreachable(_)) => return stored,
            Err(_) => {}
        }
        self.journal.settle_plan()?;
        stored
    }

    pub fn list_as_bait(
        &mut self,
        name: &str,
        row: &Row,
        origin: Origin,
    ) -> Result<(), SystemError> {
        let Some(table) = self.tables.get(name) else {
            return Ok(());
        };
        let id = row_id(&self.schema, name, row);
        let copies = match self.journal.bait(&id) {
            Some(equal) if table.info.key.is_empty() => equal.copies + 1,
            _ => 1,
        };
        self.journal.made(Bait {
            is_side_effect: origin == Origin::SideEffect,
            copies,
            ..Bait::new(id, table, row)
        })
    }

    /// Of every table whose rows can lead to this one's.
    async fn take_censuses(&mut self, target: &str) -> Result<(), SystemError> {
        let tables = self.tables.clone();
        let children = tables
            .get(target)
            .into_iter()
            .flat_map(|it| &it.from_children);
        for name in tables.leading_to(children.map(|it| &*it.link.table)) {
            let table = &tables.tables[name];
            if !self.journal.provenance().has_census(name) && table.info.hidden.is_none() {
                let newest = self
                    .source_of(name)?
                    .select(name, &Filter::All, MAX_CENSUS_ROWS + 1);
                // A table that is locked just now is counted with the next bait.
                if let Ok(newest) = newest.await {
                    self.journal.census(Census::of(name, table, &newest))?;
                }
            }
        }
        Ok(())
    }

    /// Where no foreign key is enforced, an old row may hold the key that bait was just given.
    async fn note_orphans(&mut self, name: &str, bait: &Row) -> Result<(), SystemError> {
        let (tables, is_reused) = (self.tables.clone(), self.source_of(name)?.reuses_keys(name));
        let links = tables
            .get(name)
            .into_iter()
            .flat_map(|it| &it.from_children);
        for link in links.filter(|it| is_reused || !it.is_declared) {
            let Some(key) = values_at(bait, &link.link.target_columns) else {
                continue;
            };
            let (child, filter) = (
                &link.link.table,
                Filter::In(link.link.columns.clone(), vec![key]),
            );
            for row in self
                .source_of(child)?
                .select(child, &filter, MAX_ROWS)
                .await?
            {
                self.journal
                    .orphan(orphan_digest(&tables.tables[child], link, &row))?;
            }
        }
        Ok(())
    }

    /// Takes in what one read of the databases showed.
    pub fn observe(&mut self, changes: &Changes) -> Result<(), SystemError> {
        let tables = self.tables.clone();
        self.leftovers.add(&tables, changes);
        let mut by_table = BTreeMap::<&str, Vec<&RowChange>>::new();
        for change in &changes.rows {
            by_table.entry(&change.table).or_default().push(change);
        }
        for (name, changes) in by_table {
            let Some(table) = tables.get(name) else {
                continue;
            };
            if !table.to_parents.is_empty() {
                let is_bait = |row: &Row| self.listed_bait(name, row).is_some();
                let seen = self
                    .journal
                    .provenance()
                    .observe(name, table, &changes, is_bait);
                self.journal.seen(seen)?;
            }
            self.follow_bait(name, table, &changes)?;
        }
        Ok(())
    }

    fn listed_bait(&self, table: &str, row: &Row) -> Option<&Bait> {
        let bait = self.journal.bait(&row_id(&self.schema, table, row));
        bait.filter(|bait| bait.is(row))
    }

    fn follow_bait(
        &mut self,
        name: &str,
        table: &Table,
        changes: &[&RowChange],
    ) -> Result<(), SystemError> {
        for change in changes {
            let Some(old) = &change.old else { continue };
            let Some(bait) = self.listed_bait(name, old).cloned() else {
                continue;
            };
            let now = match &change.new {
                Some(new) if self.may_be_another_row(name, table, old, new)? => continue,
                Some(new) => Some(new),
                None if bait.copies > 1 => {
                    let copies = bait.copies - 1;
                    self.journal.made(Bait { copies, ..bait })?;
                    continue;
                }
                None => {
                    self.journal.gone(&bait.id)?;
                    // Where a key is not stable, an update shows as a row that went and one that came.
                    let came = changes
                        .iter()
                        .filter(|it| it.old.is_none() && !table.has_stable_key());
                    let mut same = came.flat_map(|it| &it.new).filter(|row| bait.is(row));
                    same.next().filter(|_| same.next().is_none())
                }
            };
            if let Some(row) = now {
                self.journal.made(Bait {
                    is_side_effect: bait.is_side_effect,
                    copies: bait.copies,
                    ..Bait::new(row_id(&self.schema, name, row), table, row)
                })?;
            }
        }
        Ok(())
    }

    /// Bait that was deleted between two reads, and whose key went to a new row, looks updated.
    fn may_be_another_row(
        &mut self,
        name: &str,
        table: &Table,
        old: &Row,
        new: &Row,
    ) -> Result<bool, SystemError> {
        let has_lost_its_tags = self.is_shared && !tags(old).is_empty();
        Ok(tags(new).is_empty()
            && (has_lost_its_tags || table.links_of(old) != table.links_of(new))
            && self.source_of(name)?.reuses_keys(name))
    }
}
