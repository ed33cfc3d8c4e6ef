//! The journal's side of a removal: finding what it lists, and striking off what has gone.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::value::Row;
use serde_json::Value;

use super::explore::Root;
use super::plan::Origin;
use super::{Cleaned, Round};
use crate::SystemError;
use crate::live::context::{KEYS_AT_ONCE, MAX_ROWS};
use crate::live::journal::Bait;
use crate::live::ledger::row_id;
use crate::live::links::{Tables, digest};
use crate::live::listed;
use crate::live::naming::tags;
use crate::live::world::World;
use crate::source::Filter;

const MAX_NAMED: usize = 10;

impl World {
    pub(super) async fn undo_calls(&mut self, cleaned: &mut Cleaned) -> Result<(), SystemError> {
        let mut rest = self.journal.outstanding.clone();
        for undo in std::mem::take(&mut rest.undos).into_iter().rev() {
            let call = async {
                let callee = self.callee(Some(&undo.from))?;
                callee.source.call(&undo.call.call, &undo.call.args).await
            };
            match call.await {
                Ok(_) => cleaned.undone += 1,
                Err(error) => {
                    let name = &undo.call.call;
                    cleaned
                        .left
                        .push(format!("Bait may be left: `{name}` failed: {error}."));
                    // A refusal would only be repeated: the agent may have removed it already.
                    if !matches!(error, SystemError::Refused(_)) {
                        rest.undos.insert(0, undo);
                    }
                }
            }
        }
        self.journal.replace(rest)
    }

    /// An insert that was cut short may have been made. Nobody else had its fresh texts yet.
    pub(super) async fn resolve_plans(&mut self, cleaned: &mut Cleaned) -> Result<(), SystemError> {
        for plan in self.journal.outstanding.plans.clone() {
            let name = &plan.what;
            match (self.tables.get(name), plan.tags.first()) {
                (Some(_), Some(tag)) => {
                    let filter = Filter::Contains(tag.clone());
                    for row in self
                        .source_of(name)?
                        .select(name, &filter, MAX_ROWS)
                        .await?
                    {
                        let is_listed = self.journal.lists(&row_id(&self.schema, name, &row));
                        if !is_listed && plan.tags.iter().all(|tag| tags(&row).contains(tag)) {
                            self.list_as_bait(name, &row, Origin::Bait)?;
                        }
                    }
                }
                (Some(_), None) => {}
                (None, tag) => cleaned.left.push(format!(
                    "A call of `{name}` was cut short; anything that it made holds {}.",
                    tag.map_or("its arguments", String::as_str)
                )),
            }
        }
        let mut rest = self.journal.outstanding.clone();
        rest.plans.clear();
        self.journal.replace(rest)
    }

    /// The journal's bait that is still there, and beside it the same as roots.
    pub(super) async fn find_listed(
        &mut self,
        tables: &Tables,
        cleaned: &mut Cleaned,
    ) -> Result<(Vec<Bait>, Vec<Root>), SystemError> {
        let all = self.journal.outstanding.bait.clone();
        let mut lookups = BTreeMap::<(&str, Vec<String>), Vec<Vec<Value>>>::new();
        for bait in all.iter().filter(|bait| tables.get(&bait.id.0).is_some()) {
            let plain = bait
                .key
                .clone()
                .into_iter()
                .filter(|(_, it)| it.is_string() || it.is_number());
            let (columns, values) = plain.unzip();
            lookups
                .entry((&bait.id.0, columns))
                .or_default()
                .push(values);
        }
        let mut rows = HashMap::<(&str, String), (Row, usize)>::new();
        for ((name, columns), keys) in lookups {
            let table = &tables.tables[name];
            for keys in keys.chunks(KEYS_AT_ONCE) {
                let filter = Filter::In(columns.clone(), keys.into());
                let found = self.connections[table.home]
                    .source
                    .select(name, &filter, MAX_ROWS);
                let mut copies = HashMap::new();
                for row in found.await? {
                    copies.entry((name, table.id(&row))).or_insert((row, 0)).1 += 1;
                }
                rows.extend(copies);
            }
        }
        let (mut there, mut roots, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for bait in &all {
            let name = &bait.id.0;
            match rows.remove(&(name, digest(&bait.key))) {
                Some((row, copies)) if bait.is(&row) => {
                    let origin = if bait.is_side_effect {
                        Origin::SideEffect
                    } else {
                        Origin::Bait
                    };
                    roots.push(Root {
                        table: name.clone(),
                        row,
                        origin,
                        copies: copies.min(bait.copies),
                    });
                    there.push(bait.clone());
                }
                Some((row, _)) => replaced.push(tables.tables[name].shown(name, &row)),
                None => {}
            }
        }
        // A reset hands bait's keys to other rows as a matter of course.
        if !replaced.is_empty() && self.reset.is_none() {
            cleaned.notes.push(format!(
                "Not removed, since it has a key that bait had but none of that bait's values: {}.",
                listed(&replaced, MAX_NAMED)
            ));
        }
        Ok((there, roots))
    }

    /// Leaves in the journal the bait that is still there. After the last round, a side effect that
    /// stays is no longer ours to remove.
    pub(super) fn strike_off(
        &mut self,
        bait: Vec<Bait>,
        round: &Round,
        is_last: bool,
    ) -> Result<(), SystemError> {
        let stays = |(row, bait): &(usize, Bait)| {
            !(round.executed.deleted.contains(row) || (is_last && bait.is_side_effect))
        };
        let mut rest = self.journal.outstanding.clone();
        rest.bait = bait
            .into_iter()
            .enumerate()
            .filter(stays)
            .map(|it| it.1)
            .collect();
        self.journal.replace(rest)
    }
}

impl Round<'_> {
    /// The new rows that stay on bait, each with its table, its id and its original links.
    pub(super) fn staying_dependents(&self) -> Vec<(String, String, Vec<String>)> {
        let mut links = BTreeMap::<usize, Vec<String>>::new();
        for (edge, link) in self.found.graph.edges.iter().zip(&self.found.links) {
            if edge.is_original && !self.executed.deleted.contains(&edge.child) {
                let digest = link.digest(&self.found.rows[edge.child].row);
                links.entry(edge.child).or_default().extend(digest);
            }
        }
        let entry = |(row, links): (usize, Vec<String>)| {
            let found = &self.found.rows[row];
            (found.name.to_owned(), found.table.id(&found.row), links)
        };
        links.into_iter().map(entry).collect()
    }
}
