//! Inserts bait into the databases, and keeps the journal up to date with what happens to it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::schema::{Schema, values_at};
use rigorrun_judge::time;
use rigorrun_judge::value::Row;

use super::bait_list::Bait;
use super::journal::Journal;
use super::layout::{Layout, RowId, row_id};
use super::leftovers::Leftovers;
use super::links::LinkedTable;
use super::provenance::{MAX_PREEXISTING_KEYS, Origin, PreexistingKeys, orphan_digest};
use super::sources::{MAX_ROWS, ReadMode, Sources};
use super::tags::tags;
use crate::SystemError;
use crate::source::{Changes, Filter, RowChange};

pub(super) struct BaitTracker {
    pub journal: Journal,
    pub leftovers: Leftovers,
    /// Whether others use the system too.
    pub is_shared: bool,
}

impl BaitTracker {
    pub fn open(journal: Option<PathBuf>, is_shared: bool) -> Result<Self, SystemError> {
        Ok(Self {
            journal: Journal::open(journal)?,
            leftovers: Leftovers::default(),
            is_shared,
        })
    }

    pub async fn insert(
        &mut self,
        sources: &mut Sources,
        table: &str,
        row: &Row,
    ) -> Result<Row, SystemError> {
        self.record_preexisting_keys(sources, table).await?;
        self.journal.begin_write(table, row)?;
        let stored = sources.insert(table, row).await;
        match &stored {
            Ok(stored) => {
                self.record_orphans(sources, table, &[stored], &BTreeSet::new())
                    .await?;
                self.list(&sources.layout(), table, stored, Origin::Bait)?;
            }
            // The row may have been inserted, so the write stays pending.
            Err(SystemError::Unreachable(_)) => return stored,
            Err(_) => {}
        }
        self.journal.end_write()?;
        stored
    }

    /// Inserts a clone's rows in one transaction.
    pub async fn insert_all(
        &mut self,
        sources: &mut Sources,
        rows: &[PlannedRow],
    ) -> Result<Vec<Row>, SystemError> {
        let tables = BTreeSet::from_iter(rows.iter().map(|it| it.table.as_str()));
        for table in &tables {
            self.record_preexisting_keys(sources, table).await?;
        }
        let (layout, announce) = (sources.layout(), self.journal.announcer());
        let names = Vec::from_iter(rows.iter().map(|it| it.table.clone()));
        let before_commit = Box::new(move |stored: &[Row]| {
            let ids = Vec::from_iter(
                names
                    .iter()
                    .zip(stored)
                    .map(|(name, row)| row_id(&layout.schema, name, row)),
            );
            let bait = ids.iter().zip(stored).map(|(id, row)| Bait {
                copies: ids.iter().filter(|it| *it == id).count(),
                ..Bait::new(id.clone(), &layout.linked.tables[&id.0], row)
            });
            announce(bait.collect()).map(|()| true)
        });
        let stored = sources
            .transactional(rows)?
            .insert_all(rows.to_vec(), before_commit)
            .await;
        self.journal
            .settle_announced(!matches!(stored, Err(SystemError::Refused(_))))?;
        let stored = stored?;
        for table in tables {
            let of_table = rows.iter().zip(&stored).filter(|(it, _)| it.table == table);
            let of_table = Vec::from_iter(of_table.map(|(_, row)| row));
            self.record_orphans(sources, table, &of_table, &BTreeSet::new())
                .await?;
        }
        Ok(stored)
    }

    /// Lists a row in the journal as bait, if it is in a database.
    pub fn list(
        &mut self,
        layout: &Layout,
        name: &str,
        row: &Row,
        origin: Origin,
    ) -> Result<(), SystemError> {
        let Some(table) = layout.linked.get(name) else {
            return Ok(());
        };
        let id = row_id(&layout.schema, name, row);
        let copies = match self.journal.bait(&id) {
            Some(equal) if table.info.key.is_empty() => equal.copies + 1,
            _ => 1,
        };
        self.journal.put_bait(Bait {
            is_side_effect: origin == Origin::SideEffect,
            copies,
            ..Bait::new(id, table, row)
        })
    }

    /// Records the keys of every table whose rows can lead to a row of `target`.
    pub async fn record_preexisting_keys(
        &mut self,
        sources: &mut Sources,
        target: &str,
    ) -> Result<(), SystemError> {
        let tables = sources.layout().linked.clone();
        let children = tables
            .links_to(target)
            .iter()
            .map(|it| it.link.table.as_str());
        for name in tables.leading_to(children) {
            let table = &tables.tables[name];
            if !self.journal.provenance().has_keys(name) && table.info.hidden.is_none() {
                // If the table is locked now, this is tried again with the next bait.
                let newest = sources.select(name, &Filter::All, MAX_PREEXISTING_KEYS + 1);
                if let Ok(newest) = newest.await {
                    (self.journal).add_keys(PreexistingKeys::of(name, table, &newest))?;
                }
            }
        }
        Ok(())
    }

    /// Where no foreign key is enforced, an old row may already link to the key that bait was given.
    /// The rows in `new` were made with the bait.
    pub async fn record_orphans(
        &mut self,
        sources: &mut Sources,
        name: &str,
        bait: &[&Row],
        new: &BTreeSet<RowId>,
    ) -> Result<(), SystemError> {
        let (tables, reuses_keys) = (sources.layout().linked.clone(), sources.reuses_keys(name)?);
        let mut lookups = Vec::new();
        for link in tables
            .links_to(name)
            .iter()
            .filter(|it| reuses_keys || !it.is_declared)
        {
            let keys = Vec::from_iter(
                bait.iter()
                    .filter_map(|row| values_at(row, &link.link.target_columns)),
            );
            lookups.extend(
                (!keys.is_empty()).then(|| (link, Filter::In(link.link.columns.clone(), keys))),
            );
        }
        for lookups in lookups.chunk_by(|a, b| {
            tables.tables[&a.0.link.table].home == tables.tables[&b.0.link.table].home
        }) {
            let queries = Vec::from_iter(
                lookups
                    .iter()
                    .map(|(it, filter)| (it.link.table.as_str(), filter)),
            );
            let answers = sources
                .of_table(queries[0].0)?
                .select_many(&queries, MAX_ROWS)
                .await?;
            for ((link, _), rows) in lookups.iter().zip(answers) {
                let is_old =
                    |row: &Row| !new.contains(&row_id(&sources.schema(), &link.link.table, row));
                for row in rows.into_iter().filter(is_old) {
                    (self.journal).add_orphan(orphan_digest(
                        &tables.tables[&link.link.table],
                        link,
                        &row,
                    ))?;
                }
            }
        }
        Ok(())
    }

    /// Reads only the databases, without attributing their changes to any attempt.
    pub async fn read_databases(
        &mut self,
        sources: &mut Sources,
    ) -> Result<Vec<RowChange>, SystemError> {
        let (databases, mut rows) = (Vec::from_iter(sources.cleanable().into_keys()), Vec::new());
        for at in databases {
            let changes = sources.read_one(at, ReadMode::Advance).await?;
            self.observe(sources, &changes)?;
            rows.extend(changes.rows);
        }
        Ok(rows)
    }

    /// Must be called with the result of every read.
    pub fn observe(&mut self, sources: &mut Sources, changes: &Changes) -> Result<(), SystemError> {
        let layout = sources.layout();
        self.leftovers.add(&layout.linked, changes);
        let mut by_table = BTreeMap::<&str, Vec<&RowChange>>::new();
        for change in &changes.rows {
            by_table.entry(&change.table).or_default().push(change);
        }
        for (name, changes) in by_table {
            let Some(table) = layout.linked.get(name) else {
                continue;
            };
            if !table.to_parents.is_empty() {
                let is_bait = |row: &Row| self.listed(&layout.schema, name, row).is_some();
                let observation =
                    (self.journal.provenance()).observe(name, table, &changes, is_bait);
                self.journal.add_observation(observation)?;
            }
            let reuses_keys = sources.reuses_keys(name)?;
            for change in &changes {
                if !(reuses_keys && self.may_be_replaced(table, change)) {
                    self.follow(&layout.schema, table, change, &changes)?;
                }
            }
        }
        Ok(())
    }

    fn listed(&self, schema: &Schema, table: &str, row: &Row) -> Option<Bait> {
        let bait = self.journal.bait(&row_id(schema, table, row));
        bait.filter(|bait| bait.matches(row))
    }

    /// If bait is deleted and a new row gets its key between two reads, that looks like an update.
    fn may_be_replaced(&self, table: &LinkedTable, change: &RowChange) -> bool {
        let (Some(old), Some(new)) = (&change.old, &change.new) else {
            return false;
        };
        let lost_its_tags = || self.is_shared && !tags(old).is_empty();
        let is_relinked =
            || table.links_of(old) != table.links_of(new) && !is_same_row(table, old, new);
        tags(new).is_empty() && (lost_its_tags() || is_relinked())
    }

    /// Updates the journal if this change is to bait. `all` are the read's changes to the same table.
    fn follow(
        &mut self,
        schema: &Schema,
        table: &LinkedTable,
        change: &RowChange,
        all: &[&RowChange],
    ) -> Result<(), SystemError> {
        let (name, old) = (&change.table, change.old.as_ref());
        let Some(bait) = old.and_then(|old| self.listed(schema, name, old)) else {
            return Ok(());
        };
        let successor = match &change.new {
            Some(new) => Some(new),
            None if bait.copies > 1 => {
                let copies = bait.copies - 1;
                return self.journal.put_bait(Bait { copies, ..bait });
            }
            None => {
                self.journal.remove_bait(&bait.id)?;
                // Without a stable key, an update is reported as one deleted row and one created.
                let created = (all.iter()).filter(|it| it.old.is_none() && !table.has_stable_key());
                let mut same = created
                    .flat_map(|it| &it.new)
                    .filter(|row| bait.matches(row));
                same.next().filter(|_| same.next().is_none())
            }
        };
        successor.map_or(Ok(()), |row| {
            self.journal.put_bait(Bait {
                is_side_effect: bait.is_side_effect,
                copies: bait.copies,
                ..Bait::new(row_id(schema, name, row), table, row)
            })
        })
    }
}

/// Whether two versions share a time and one more telling text: a unique one, or another time. A row
/// that only took over the key could have taken over a serial number too, in any number of columns.
fn is_same_row(table: &LinkedTable, old: &Row, new: &Row) -> bool {
    let kept = old.iter().filter(|(column, value)| {
        value.is_string()
            && new.get(*column) == Some(value)
            && !(table.info.key.contains(column) || table.is_link_column(column))
    });
    let (times, texts): (Vec<_>, Vec<_>) = kept.partition(|it| time::seconds(it.1).is_some());
    let is_unique = |column: &String| table.info.unique.iter().any(|it| it.contains(column));
    times.len() >= 2 || (times.len() == 1 && texts.iter().any(|it| is_unique(it.0)))
}
