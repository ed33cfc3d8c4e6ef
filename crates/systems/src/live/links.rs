//! The tables of a system's databases, and every link between them, declared or not.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::{Catalog, ColumnKind, TableInfo};
use rigorrun_judge::schema::{Link, Tenancy, tuple_text};
use rigorrun_judge::value::Row;

use super::digest::{Digest, digest};

#[derive(Default)]
pub(super) struct LinkedTables {
    pub tables: BTreeMap<String, LinkedTable>,
}

pub(super) struct LinkedTable {
    pub info: TableInfo,
    /// The position of its connection.
    pub home: usize,
    pub is_read: bool,
    pub to_parents: Vec<TableLink>,
    pub from_children: Vec<TableLink>,
}

#[derive(Clone)]
pub(super) struct TableLink {
    /// Its `target_columns` are never empty.
    pub link: Link,
    /// Whether the database declares it as a foreign key.
    pub is_declared: bool,
}

impl TableLink {
    /// Identifies the row's parent through this link, without revealing the values.
    pub fn digest(&self, row: &Row) -> Option<Digest> {
        let values = tuple_text(&self.link.values(row)?);
        Some(digest(&(&self.link.columns, &self.link.target, values)))
    }
}

impl LinkedTable {
    /// The columns that identify a row: its key, or else all of them.
    pub fn identity(&self, row: &Row) -> Row {
        let key = &self.info.key;
        let is_set = |column: &String| row.get(column).is_some_and(|it| !it.is_null());
        let has_key = !key.is_empty() && key.iter().all(is_set);
        let kept = row.iter().filter(|(it, _)| !has_key || key.contains(it));
        kept.map(|(column, value)| (column.clone(), value.clone()))
            .collect()
    }

    /// A digest of the row's identity, since a key may be a secret.
    pub fn id(&self, row: &Row) -> Digest {
        digest(&self.identity(row))
    }

    pub fn links_of(&self, row: &Row) -> Vec<Digest> {
        self.to_parents
            .iter()
            .filter_map(|it| it.digest(row))
            .collect()
    }

    pub fn is_link_column(&self, column: &String) -> bool {
        self.to_parents
            .iter()
            .any(|it| it.link.columns.contains(column))
    }

    /// Whether a row keeps its identity through any update. If not, an old row that is pointed at
    /// bait looks like one deleted row and one created.
    pub fn has_stable_key(&self) -> bool {
        let [key] = &self.info.key[..] else {
            return false;
        };
        let is_opaque = self.info.columns.iter().any(|it| {
            it.name == *key
                && (it.has_default || matches!(it.kind, ColumnKind::Integer(_) | ColumnKind::Uuid))
        });
        is_opaque && !self.is_link_column(key)
    }

    /// The key column, if it is an integer that the database increments.
    pub fn serial_key(&self) -> Option<&String> {
        let mut columns = self.info.columns.iter().filter(|_| self.has_stable_key());
        let key = columns.find(|it| it.name == self.info.key[0])?;
        (key.has_default && matches!(key.kind, ColumnKind::Integer(_))).then_some(&key.name)
    }

    /// As in "orders 7", or "a row of sessions" where the key could be a secret.
    pub fn shown(&self, name: &str, row: &Row) -> String {
        match self.shown_key(row) {
            Some(key) => format!("{name} {key}"),
            None => format!("a row of {name}"),
        }
    }

    /// A row's key for a message, unless it could be a secret.
    pub fn shown_key(&self, row: &Row) -> Option<String> {
        let values = self.info.key.iter().map(|column| row.get(column)?.as_i64());
        let values: Vec<i64> = values.collect::<Option<_>>()?;
        let texts = values.iter().map(i64::to_string);
        (!values.is_empty()).then(|| texts.collect::<Vec<_>>().join("/"))
    }
}

impl LinkedTables {
    /// `catalogs` are those of the databases, each with the position of its connection.
    pub fn new<'a>(
        catalogs: impl Iterator<Item = (usize, &'a Catalog)> + Clone,
        homes: &BTreeMap<String, usize>,
        tenancy: &Tenancy,
    ) -> Self {
        let mut all = Self::default();
        for (home, catalog) in catalogs.clone() {
            let is_here = |name: &String| homes.get(name).is_none_or(|&at| at == home);
            for (name, info) in catalog.iter().filter(|(name, _)| is_here(name)) {
                all.tables
                    .entry(name.clone())
                    .or_insert_with(|| LinkedTable {
                        info: info.clone(),
                        home,
                        is_read: homes.contains_key(name),
                        to_parents: Vec::new(),
                        from_children: Vec::new(),
                    });
            }
        }
        for (home, catalog) in catalogs {
            for link in Link::declared_in(catalog) {
                let is_here =
                    |name: &String| all.tables.get(name).is_some_and(|it| it.home == home);
                if is_here(&link.table) && is_here(&link.target) {
                    all.add(link, true);
                }
            }
        }
        for link in &tenancy.links {
            all.add(link.clone(), false);
        }
        all
    }

    fn add(&mut self, mut link: Link, is_declared: bool) {
        let (Some(child), Some(parent)) = (self.get(&link.table), self.get(&link.target)) else {
            return;
        };
        if link.target_columns.is_empty() {
            link.target_columns = parent.info.key.clone();
        }
        if link.target_columns.is_empty() || child.to_parents.iter().any(|it| it.link == link) {
            return;
        }
        let link = TableLink { link, is_declared };
        let (child, parent) = (link.link.table.clone(), link.link.target.clone());
        self.tables
            .entry(child)
            .and_modify(|it| it.to_parents.push(link.clone()));
        self.tables
            .entry(parent)
            .and_modify(|it| it.from_children.push(link));
    }

    pub fn get(&self, name: &str) -> Option<&LinkedTable> {
        self.tables.get(name)
    }

    pub fn links_to(&self, name: &str) -> &[TableLink] {
        self.get(name).map_or(&[], |table| &table.from_children)
    }

    /// These tables, and all whose rows can lead to theirs.
    pub fn leading_to<'a>(&'a self, names: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut found: BTreeSet<&str> = names.into_iter().collect();
        let mut next = Vec::from_iter(found.iter().copied());
        while let Some(name) = next.pop() {
            let children = self.links_to(name).iter();
            next.extend(
                children
                    .map(|it| &*it.link.table)
                    .filter(|it| found.insert(it)),
            );
        }
        found
    }
}
