//! One table as all the tenants see it together.

use std::collections::{BTreeSet, HashMap, HashSet};

use rigorrun_generate::visibility::TENANT;
use rigorrun_judge::value::Row;

use super::merge;
use crate::api::view::{Outcome, View};
use crate::held::texts;
use crate::lists::keys::Key;
use crate::source::{Changes, Unconfirmed};

pub(super) struct MergedTable {
    pub name: String,
    /// The columns that identify a row for one tenant.
    pub key: Vec<String>,
    /// Two tenants may have different rows with one key. It is settled when the table is opened,
    /// since a key must not change while bait exists.
    pub is_numbered_per_tenant: bool,
    /// The rows of each key, or why they are not known.
    pub records: Result<Vec<(Key, Vec<Row>)>, String>,
    /// The keys of the rows that every tenant has seen.
    common: HashSet<Key>,
}

/// What the tenants' own reads of a table reported since it was last merged.
#[derive(Default)]
pub(super) struct Reported {
    rows: Vec<Row>,
    unconfirmed: Vec<Unconfirmed>,
    pub gap: Option<String>,
}

impl Reported {
    pub fn add(&mut self, outcome: Outcome) {
        match outcome {
            Ok(changes) => {
                let versions = changes.rows.into_iter().flat_map(|it| [it.old, it.new]);
                self.rows.extend(versions.flatten());
                self.unconfirmed.extend(changes.unconfirmed);
            }
            Err(why) => drop(self.gap.get_or_insert(why)),
        }
    }
}

impl MergedTable {
    /// `at` is its position in each view.
    pub fn open(views: &[View], at: usize, is_numbered_per_tenant: bool) -> Self {
        let mut table = Self {
            name: views[0].tables[at].name.clone(),
            key: Vec::new(),
            is_numbered_per_tenant: true,
            records: Ok(Vec::new()),
            common: HashSet::new(),
        };
        table.records = table.merge(views, at);
        let has_twins = table.records.iter().flatten().any(|it| it.1.len() > 1);
        table.is_numbered_per_tenant = is_numbered_per_tenant || has_twins;
        table
    }

    /// Starts again, after a reset.
    pub fn rebase(&mut self, views: &[View], at: usize) {
        self.common.clear();
        self.records = self.merge(views, at);
    }

    pub fn rows(&self) -> Result<impl Iterator<Item = &Row>, &String> {
        Ok(self.records.as_ref()?.iter().flat_map(|it| &it.1))
    }

    fn merge(&mut self, views: &[View], at: usize) -> Result<Vec<(Key, Vec<Row>)>, String> {
        let keys = views.iter().map(|it| &it.tables[at].key);
        let mut keys = BTreeSet::from_iter(keys.filter(|it| !it.is_empty()));
        self.key = keys.pop_first().cloned().unwrap_or_default();
        if !keys.is_empty() {
            return Err("its key differs between the tenants: name one with `key:`".into());
        }
        let (mut seen, mut positions) = (Vec::<(Key, Vec<_>)>::new(), HashMap::new());
        for view in views {
            let tenant = view.tenant.as_deref().unwrap_or_default();
            for row in view.tables[at]
                .rows()
                .map_err(|why| view.with_tenant(&why))?
            {
                let key = texts(row, &self.key).unwrap_or_default();
                let position = *positions.entry(key.clone()).or_insert_with(|| {
                    seen.push((key, Vec::new()));
                    seen.len() - 1
                });
                seen[position].1.push((tenant, row));
            }
        }
        let tenants = Vec::from_iter(views.iter().filter_map(|it| it.tenant.clone()));
        let combine = |(key, seen): (Key, Vec<_>)| {
            let rows = merge::combine(&tenants, &seen, self.common.contains(&key));
            (key, rows)
        };
        let records = Vec::from_iter(seen.into_iter().map(combine));
        if !self.is_numbered_per_tenant && records.iter().any(|it| it.1.len() > 1) {
            let key = self.key.join(", ");
            return Err(format!(
                "two tenants see different rows with the same `{key}`; if each numbers its own, give the read `key: [{key}, {TENANT}]`"
            ));
        }
        let is_common = |(_, rows): &&(Key, Vec<Row>)| rows[0][TENANT] == "";
        self.common = records
            .iter()
            .filter(is_common)
            .map(|it| it.0.clone())
            .collect();
        Ok(records)
    }

    /// Adds what changed since the last merge to `changes`.
    pub fn advance(
        &mut self,
        views: &[View],
        at: usize,
        reported: Reported,
        changes: &mut Changes,
    ) {
        let merged = self.merge(views, at);
        let old = std::mem::replace(&mut self.records, merged);
        let gap = match (reported.gap.clone(), &old, &self.records) {
            (Some(why), ..) => Some(why),
            (_, _, Err(why)) => Some(why.clone()),
            (_, Err(why), _) => Some(format!("the read before this one failed: {why}")),
            (None, Ok(old), Ok(new)) => self.compare(old, new, &reported, changes),
        };
        changes.gaps.extend(gap.map(|why| (self.name.clone(), why)));
    }

    /// Returns the reason for a gap, if a change cannot be told from a change of view.
    fn compare(
        &self,
        old: &[(Key, Vec<Row>)],
        new: &[(Key, Vec<Row>)],
        reported: &Reported,
        changes: &mut Changes,
    ) -> Option<String> {
        let key_of = |row: &Row| texts(row, &self.key).unwrap_or_default();
        let (mut gap, mut done) = (None, HashSet::new());
        let [old, new] = [old, new]
            .map(|it| HashMap::<_, _>::from_iter(it.iter().map(|(key, rows)| (key, &rows[..]))));
        for key in reported
            .rows
            .iter()
            .map(key_of)
            .filter(|it| done.insert(it.clone()))
        {
            let [was, is] = [&old, &new].map(|it| it.get(&key).copied().unwrap_or_default());
            let Some(found) = merge::changes(&self.name, was, is, self.is_numbered_per_tenant)
            else {
                gap = Some(format!(
                    "rows with the same `{}` changed for several tenants at once, and may be one row or several",
                    self.key.join(", ")
                ));
                continue;
            };
            let doubts = reported
                .unconfirmed
                .iter()
                .filter(|it| key_of(&it.row) == key);
            let doubt = doubts.max_by_key(|it| it.is_partial);
            for change in found {
                match (doubt, &change.old, &change.new) {
                    // A list that shows only some rows says nothing about who may see this one.
                    (Some(doubt), Some(_), Some(_)) if doubt.is_partial => {
                        gap = Some(doubt.why.clone());
                        continue;
                    }
                    (Some(doubt), Some(row), None) | (Some(doubt), None, Some(row)) => {
                        let row = row.clone();
                        changes.unconfirmed.push(Unconfirmed {
                            row,
                            ..doubt.clone()
                        });
                    }
                    _ => {}
                }
                changes.rows.push(change);
            }
        }
        gap
    }
}
