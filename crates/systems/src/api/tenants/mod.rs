//! A connection with `tenants`: each read is made as each tenant, and a row belongs to those who see it.

mod merge;
mod table;

use reqwest::header::HeaderMap;
use rigorrun_generate::clone::BAIT_TAG;
use rigorrun_generate::visibility::{SHARED_WITH, TENANT, TENANTS};
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, ForeignKey, TableInfo};
use rigorrun_judge::value::{Row, row_text};

use super::parents;
use super::view::View;
use crate::lists::keys::{Key, READ_COLUMN};
use crate::source::{Changes, Filter};
use crate::{SystemError, held};
use table::{MergedTable, Reported};

/// How often the tenants' reads are repeated while rows come and go.
const MAX_ROUNDS: usize = 4;
const KEY_COLUMN: &str = "id";

pub(super) struct Tenants {
    keys: Vec<String>,
    /// In the order of each view's tables.
    tables: Vec<MergedTable>,
    /// For each tenant, the table and key of each real row that it alone saw at the start.
    private: Vec<Vec<(usize, Key)>>,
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
        let of_tenant = |tenant: &String| {
            let is_private =
                |row: &Row| row[TENANT] == **tenant && !row_text(row.values()).contains(BAIT_TAG);
            // Whoever asks gets some object, so one without an id shows nothing.
            let tables = self
                .tables
                .iter()
                .enumerate()
                .filter(|(_, it)| it.key != [READ_COLUMN]);
            let records =
                tables.flat_map(|(at, it)| it.records.iter().flatten().map(move |it| (at, it)));
            let private = records.filter(|(_, (_, rows))| rows.iter().any(is_private));
            private.map(|(at, (key, _))| (at, key.clone())).collect()
        };
        self.private = self.keys.iter().map(of_tenant).collect();
    }

    pub async fn advance(&mut self, views: &mut [View]) -> Changes {
        let reported = self.read(views).await;
        let (mut changes, signed_out) = (Changes::default(), self.signed_out(views));
        for (at, (table, reported)) in self.tables.iter_mut().zip(reported).enumerate() {
            match &signed_out {
                Some(why) => {
                    table.records = Err(why.clone());
                    changes.gaps.insert(table.name.clone(), why.clone());
                }
                None => table.advance(views, at, reported, &mut changes),
            }
        }
        changes
    }

    /// The tenants are read one after another, so a row that came in between would seem to be the
    /// later one's alone. Tables that changed are therefore read again.
    async fn read(&self, views: &mut [View]) -> Vec<Reported> {
        let mut reported = Vec::from_iter(self.tables.iter().map(|_| Reported::default()));
        let mut wanted = vec![true; self.tables.len()];
        for round in 0..MAX_ROUNDS {
            let (mut again, mut has_lost_rows) = (vec![false; wanted.len()], false);
            for (turn, view) in views.iter_mut().enumerate() {
                for (at, outcome) in view.advance(&wanted).await.into_iter().enumerate() {
                    for change in outcome.iter().flat_map(|it| &it.rows) {
                        // A value that never stops changing must not keep the table from being read.
                        again[at] |= turn > 0 && (round == 0 || change.versions().count() == 1);
                        has_lost_rows |= change.new.is_none();
                    }
                    reported[at].add(outcome);
                }
            }
            // A token may have expired halfway, which only its other tables can show.
            wanted = again.iter().map(|it| *it || has_lost_rows).collect();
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

    /// Some APIs answer an expired token as they answer a stranger, and not with an error.
    fn signed_out(&self, views: &[View]) -> Option<String> {
        let (view, _) = views.iter().zip(&self.private).find(|(view, private)| {
            let is_read = |(at, _): &&(usize, Key)| view.tables[*at].state.is_ok();
            let mut read = private.iter().filter(is_read).peekable();
            read.peek().is_some() && !read.any(|(at, key)| view.tables[*at].has(key))
        })?;
        Some(view.with_tenant(
            "none of its own rows is listed any more: its credentials have expired, or all were deleted",
        ))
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
        let tenants = TableInfo {
            columns: vec![id],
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
            let row = |key: &String| Row::from_iter([(KEY_COLUMN.into(), key.as_str().into())]);
            let rows = Vec::from_iter(self.keys.iter().map(row));
            return Some(Ok(held::select(&rows, filter, limit)));
        }
        let rows = self.tables.iter().find(|it| it.name == name)?.rows();
        Some(
            rows.map(|it| held::select(it, filter, limit))
                .map_err(String::clone),
        )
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
    for (at, (key, headers, args)) in tenants.iter().enumerate() {
        if key.trim().is_empty() || headers.is_empty() {
            return refuse("each tenant needs a key, and a header with its credential".into());
        }
        if let Some((other, ..)) = tenants[..at]
            .iter()
            .find(|it| it.1 == *headers && it.2 == *args)
        {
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
