//! A connection with `tenants`: each read is made as each tenant, and a row belongs to those who see it.

mod copies;
mod merge;
mod table;
mod vanished;

use std::collections::BTreeSet;

use reqwest::header::HeaderMap;
use rigorrun_generate::visibility::{SHARED_WITH, TENANT, TENANTS};
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, ForeignKey, TableInfo};
use rigorrun_judge::value::{Row, each_string};

use super::parents;
use super::view::View;
use crate::source::{Changes, Filter};
use crate::{SystemError, held};
use table::{MergedTable, Reported};
use vanished::PrivateRows;

/// How often the tenants' reads are repeated while rows come and go.
const MAX_ROUNDS: usize = 4;
const KEY_COLUMN: &str = "id";
const ADDRESSES: &str = "_addresses";

pub(super) struct Tenants {
    keys: Vec<String>,
    /// In the order of each view's tables.
    tables: Vec<MergedTable>,
    /// One for each tenant.
    private: Vec<PrivateRows>,
}

impl Tenants {
    /// `numbered` names the tables whose `key` has the tenant in it.
    pub fn open(views: &[View], numbered: &[String]) -> Self {
        let tables = (views[0].tables.iter().enumerate())
            .map(|(at, it)| MergedTable::open(views, at, numbered.contains(&it.name)));
        let mut tenants = Self {
            keys: views.iter().filter_map(|it| it.tenant.clone()).collect(),
            tables: tables.collect(),
            private: Vec::new(),
        };
        tenants.note_private_rows();
        tenants
    }

    pub async fn rebase(&mut self, views: &mut [View]) {
        for view in views.iter_mut() {
            view.advance(&vec![true; self.tables.len()]).await;
        }
        for (at, table) in self.tables.iter_mut().enumerate() {
            table.rebase(views, at);
        }
        self.note_private_rows();
    }

    fn note_private_rows(&mut self) {
        let of_tenant = |tenant: &String| PrivateRows::of(tenant, &self.tables);
        self.private = self.keys.iter().map(of_tenant).collect();
    }

    pub async fn advance(&mut self, views: &mut [View]) -> Changes {
        let reported = self.read(views).await;
        let doubts = (views.iter().zip(&self.private)).map(|(view, it)| it.doubts(view, views));
        let (mut changes, doubts) = (Changes::default(), Vec::from_iter(doubts));
        for (at, (table, reported)) in self.tables.iter_mut().zip(reported).enumerate() {
            match doubts.iter().find_map(|it| it[at].as_ref()) {
                Some(why) => {
                    table.records = Err(why.clone());
                    changes.gaps.insert(table.name.clone(), why.clone());
                }
                None => table.advance(views, at, reported, &mut changes),
            }
        }
        let is_shared = |object: &Row| {
            let mut rows = self
                .tables
                .iter()
                .flat_map(|it| it.rows().into_iter().flatten());
            rows.any(|it| it[TENANT] == "" && copies::is_copy_of(object, it))
        };
        (changes.rows).retain(|it| !copies::changes_only_copies(it, &is_shared));
        changes
    }

    /// The tenants are read one after another, so a row that came in between would seem to be the
    /// later one's alone. Tables that changed are therefore read again.
    async fn read(&self, views: &mut [View]) -> Vec<Reported> {
        let mut reported = Vec::from_iter(self.tables.iter().map(|_| Reported::default()));
        let mut wanted = vec![true; self.tables.len()];
        for round in 0..MAX_ROUNDS {
            let (mut again, mut needs_all) = (vec![false; wanted.len()], false);
            for (turn, view) in views.iter_mut().enumerate() {
                for (at, outcome) in view.advance(&wanted).await.into_iter().enumerate() {
                    for change in outcome.iter().flat_map(|it| &it.rows) {
                        // A value that never stops changing must not keep the table from being read.
                        again[at] |= turn > 0 && (round == 0 || change.versions().count() == 1);
                        // A token may have expired halfway, which only its other tables can show.
                        needs_all |= change.new.is_none();
                        // An embedded record may have changed after its own table was read.
                        needs_all |= round == 0 && copies::changes_only_copies(change, &|_| true);
                    }
                    reported[at].add(outcome);
                }
            }
            wanted = again.iter().map(|it| *it || needs_all).collect();
            if !wanted.contains(&true) {
                return reported;
            }
        }
        for (table, _) in reported.iter_mut().zip(wanted).filter(|it| it.1) {
            table.add(Err(
                "its rows kept coming and going between the tenants' reads".into(),
            ));
        }
        reported
    }

    pub fn catalog(&self, views: &[View]) -> Catalog {
        let of_views = Vec::from_iter(views.iter().map(View::catalog));
        let mut catalog = Catalog::new();
        for (at, table) in self.tables.iter().enumerate() {
            let mut key = table.key.clone();
            key.extend((table.is_numbered_per_tenant && !key.is_empty()).then(|| TENANT.into()));
            let shared = (2..self.keys.len()).map(|at| format!("{SHARED_WITH}.{}", at - 2));
            let to_tenants = [TENANT.into()]
                .into_iter()
                .chain(shared)
                .map(|column| ForeignKey {
                    columns: vec![column],
                    target: TENANTS.into(),
                    target_columns: vec![KEY_COLUMN.into()],
                });
            let info = TableInfo {
                key,
                foreign_keys: to_tenants.chain(self.link_to_parent(views, at)).collect(),
                hidden: of_views
                    .iter()
                    .find_map(|it| it[&table.name].hidden.clone()),
                ..TableInfo::default()
            };
            catalog.insert(table.name.clone(), info);
        }
        let id = Column {
            name: KEY_COLUMN.into(),
            kind: ColumnKind::Text(None),
            ..Column::default()
        };
        let addresses = Column {
            name: ADDRESSES.into(),
            kind: ColumnKind::Json,
            ..Column::default()
        };
        let tenants = TableInfo {
            columns: vec![id, addresses],
            key: vec![KEY_COLUMN.into()],
            ..TableInfo::default()
        };
        catalog.extend((!self.tables.is_empty()).then(|| (TENANTS.into(), tenants)));
        catalog
    }

    fn link_to_parent(&self, views: &[View], at: usize) -> Option<ForeignKey> {
        let mut link = views.iter().find_map(|it| parents::link(&it.tables[at]))?;
        if self.tables[views[0].parent_of(at)?].is_numbered_per_tenant {
            link.columns.push(TENANT.into());
            link.target_columns.push(TENANT.into());
        }
        Some(link)
    }

    /// `None` if there is no such table.
    pub fn select(
        &self,
        name: &str,
        filter: &Filter,
        limit: usize,
    ) -> Option<Result<Vec<Row>, String>> {
        if name == TENANTS {
            let row = |key: &String| {
                let addresses = (
                    ADDRESSES.into(),
                    self.addresses_of(key).into_iter().collect(),
                );
                Row::from_iter([(KEY_COLUMN.into(), key.as_str().into()), addresses])
            };
            let rows = Vec::from_iter(self.keys.iter().map(row));
            return Some(Ok(held::select(&rows, filter, limit)));
        }
        let rows = self.tables.iter().find(|it| it.name == name)?.rows();
        Some(
            rows.map(|it| held::select(it, filter, limit))
                .map_err(String::clone),
        )
    }

    /// The email addresses in the rows that a tenant alone sees. Mail to one goes to no stranger.
    fn addresses_of(&self, tenant: &str) -> BTreeSet<String> {
        let rows = self
            .tables
            .iter()
            .flat_map(|it| it.rows().into_iter().flatten());
        let own = rows.filter(|it| it[TENANT] == tenant && !it.contains_key(SHARED_WITH));
        let mut found = BTreeSet::new();
        for mut value in own.flat_map(Row::values).cloned() {
            each_string(&mut value, &mut |text| {
                if text.contains('@') && !text.contains([' ', '/', ':']) {
                    found.insert(text.clone());
                }
            });
        }
        found
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// For each table, whether two tenants have different rows with one key.
    pub fn numbered_per_tenant(&self) -> Vec<bool> {
        self.tables
            .iter()
            .map(|it| it.is_numbered_per_tenant)
            .collect()
    }
}

/// With one tenant, or two that send the same, every row would be everybody's.
pub(super) fn check_credentials(tenants: &[(String, HeaderMap, Row)]) -> Result<(), SystemError> {
    let refuse = |why: String| Err(SystemError::Refused(why));
    if let [(only, ..)] = tenants {
        return refuse(format!(
            "only tenant {only} has credentials; give a second tenant's too, to tell their rows apart"
        ));
    }
    for (at, (key, headers, _)) in tenants.iter().enumerate() {
        if key.trim().is_empty() || headers.is_empty() {
            return refuse("each tenant needs a key, and a header with its credential".into());
        }
        if let Some((other, ..)) = tenants[..at].iter().find(|it| it.1 == *headers) {
            return refuse(format!(
                "the tenants {other} and {key} have the same credentials; give each its own"
            ));
        }
    }
    Ok(())
}

pub(super) fn no_credentials(tenant: &str) -> SystemError {
    SystemError::Refused(format!(
        "tenant {tenant} has no credentials; add it to the connection's `tenants`"
    ))
}
