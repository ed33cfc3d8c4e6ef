//! The journal's part in a removal: finding the bait that it lists, and unlisting what was deleted.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::Cleaned;
use super::found::Root;
use super::round::Round;
use crate::SystemError;
use crate::live::bait::BaitTracker;
use crate::live::bait_list::Bait;
use crate::live::digest::{Digest, digest};
use crate::live::journal::{Journal, PendingWrite};
use crate::live::layout::row_id;
use crate::live::links::{LinkedTables, TableLink};
use crate::live::provenance::Origin;
use crate::live::sources::{KEYS_AT_ONCE, MAX_ROWS, Sources};
use crate::live::tags::tags;
use crate::source::Filter;

#[derive(Default)]
pub struct Listed {
    /// The journal's bait that still exists.
    pub bait: Vec<Bait>,
    /// The same rows, in the same order.
    pub roots: Vec<Root>,
    /// The names of rows that have the key of bait, but none of its values.
    pub replaced: Vec<String>,
}

pub async fn undo_calls(
    sources: &mut Sources,
    journal: &mut Journal,
    cleaned: &mut Cleaned,
) -> Result<(), SystemError> {
    let mut to_retry = Vec::new();
    for undo in journal.outstanding().undos.iter().rev() {
        let name = &undo.call.call;
        match sources.call(Some(&undo.from), name, &undo.call.args).await {
            Ok(_) => cleaned.undone += 1,
            Err(error) => {
                (cleaned.left).push(format!("Bait may be left: `{name}` failed: {error}."));
                // A refusal would only be repeated: the agent may have removed the bait already.
                if !matches!(error, SystemError::Refused(_)) {
                    to_retry.insert(0, undo.clone());
                }
            }
        }
    }
    journal.rewrite(|it| it.undos = to_retry)
}

/// An interrupted insert may have succeeded. Nobody else knew its tags yet, so a row that holds them
/// all is that bait.
pub async fn resolve_pending_writes(
    sources: &mut Sources,
    bait: &mut BaitTracker,
    cleaned: &mut Cleaned,
) -> Result<(), SystemError> {
    let layout = sources.layout();
    for write in bait.journal.outstanding().pending.clone() {
        let (name, tag) = (&write.what, write.tags.first());
        if layout.linked.get(name).is_none() {
            cleaned.left.push(format!(
                "A call of `{name}` was interrupted; any row that it made contains {}.",
                tag.map_or("its arguments", String::as_str)
            ));
        } else if write.is_factory {
            resolve_factory(sources, bait, &write, cleaned).await?;
        } else if let Some(tag) = tag {
            let filter = Filter::Contains(tag.clone());
            for row in sources.select(name, &filter, MAX_ROWS).await? {
                let is_listed = bait.journal.lists(&row_id(&layout.schema, name, &row));
                if !is_listed && write.tags.iter().all(|tag| tags(&row).contains(tag)) {
                    bait.list(&layout, name, &row, Origin::Bait)?;
                }
            }
        }
    }
    bait.journal.rewrite(|it| it.pending.clear())
}

/// Lists the rows of an interrupted factory's table that hold one of its tags.
async fn resolve_factory(
    sources: &mut Sources,
    bait: &mut BaitTracker,
    write: &PendingWrite,
    cleaned: &mut Cleaned,
) -> Result<(), SystemError> {
    let (layout, name, mut has_record) = (sources.layout(), &write.what, false);
    for tag in &write.tags {
        for row in sources
            .select(name, &Filter::Contains(tag.clone()), MAX_ROWS)
            .await?
        {
            has_record = true;
            if !bait.journal.lists(&row_id(&layout.schema, name, &row)) {
                bait.list(&layout, name, &row, Origin::Bait)?;
            }
        }
    }
    if !has_record {
        cleaned.left.push(format!("A factory for `{}` was interrupted, and no row there holds a marker from its `args`. If it made a row, remove that by hand.", write.what));
    }
    Ok(())
}

pub async fn find_listed(
    sources: &mut Sources,
    all: &[Bait],
    tables: &LinkedTables,
) -> Result<Listed, SystemError> {
    let (mut rows, mut listed) = (
        rows_with_keys_of(all, sources, tables).await?,
        Listed::default(),
    );
    let mut replaced = Vec::new();
    for bait in all {
        let name = &bait.id.0;
        match rows.remove(&(name, digest(&bait.key))) {
            Some((row, copies)) if bait.matches(&row) => {
                listed.roots.push(Root {
                    table: name.clone(),
                    row,
                    origin: match bait.is_side_effect {
                        true => Origin::SideEffect,
                        false => Origin::Bait,
                    },
                    copies: copies.min(bait.copies),
                });
                listed.bait.push(bait.clone());
            }
            Some((row, _)) => replaced.push((name.clone(), row)),
            None => {}
        }
    }
    // A join row has only keys, so it looks the same when a real row has taken its parent's key.
    while let Some(at) = listed
        .roots
        .iter()
        .position(|root| tags(&root.row).is_empty() && points_at_any(tables, root, &replaced))
    {
        listed.bait.remove(at);
        let root = listed.roots.remove(at);
        replaced.push((root.table, root.row));
    }
    listed.replaced = replaced
        .iter()
        .map(|(name, row)| tables.tables[name].shown(name, row))
        .collect();
    Ok(listed)
}

fn points_at_any(tables: &LinkedTables, child: &Root, rows: &[(String, Row)]) -> bool {
    tables.tables[&child.table]
        .to_parents
        .iter()
        .any(|TableLink { link, .. }| {
            let mut parents = rows.iter().filter(|(name, _)| *name == link.target);
            parents.any(|(_, row)| {
                link.values(&child.row)
                    .is_some_and(|key| values_at(row, &link.target_columns) == Some(key))
            })
        })
}

/// By table and id, each row with the number of rows that are equal to it.
async fn rows_with_keys_of<'b>(
    bait: &'b [Bait],
    sources: &mut Sources,
    tables: &LinkedTables,
) -> Result<HashMap<(&'b str, Digest), (Row, usize)>, SystemError> {
    let mut lookups = BTreeMap::<(&str, Vec<String>), Vec<Vec<Value>>>::new();
    for bait in bait.iter().filter(|bait| tables.get(&bait.id.0).is_some()) {
        let (columns, values) = (bait.key.clone().into_iter())
            .filter(|(_, it)| it.is_string() || it.is_number())
            .unzip();
        lookups
            .entry((&bait.id.0, columns))
            .or_default()
            .push(values);
    }
    let mut rows = HashMap::new();
    for ((name, columns), keys) in lookups {
        let table = &tables.tables[name];
        for keys in keys.chunks(KEYS_AT_ONCE) {
            let filter = Filter::In(columns.clone(), keys.into());
            let mut copies = HashMap::new();
            for row in sources
                .at(table.home)
                .select(name, &filter, MAX_ROWS)
                .await?
            {
                copies.entry((name, table.id(&row))).or_insert((row, 0)).1 += 1;
            }
            rows.extend(copies);
        }
    }
    Ok(rows)
}

/// Leaves in the journal only the `bait` that this round did not delete. After the last round, the
/// side effects that remain are unlisted too, and will not be tried again.
pub fn unlist_deleted(
    journal: &mut Journal,
    bait: Vec<Bait>,
    round: &Round,
    is_last: bool,
) -> Result<(), SystemError> {
    let remaining = bait.into_iter().enumerate().filter(|(row, bait)| {
        !(round.executed.deleted.contains(row) || (is_last && bait.is_side_effect))
    });
    journal.rewrite(|it| it.bait = remaining.map(|(_, bait)| bait).collect())
}
