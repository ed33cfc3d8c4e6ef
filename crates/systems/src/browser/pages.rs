//! The nominated pages, as a source of changed rows.

use std::sync::Arc;

use async_trait::async_trait;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;

use super::listing::PageError;
use super::tab::{Role, Tab};
use super::table::{ReadError, Table};
use super::{Browser, Login};
use crate::api::ApiError;
use crate::read::PageRead;
use crate::source::{Changes, Filter, Source};
use crate::{SystemError, held};

pub struct Pages {
    browser: Arc<Browser>,
    /// Used only for reading. No agent has access to it.
    tab: Option<Tab>,
    tables: Vec<Table>,
    catalog: Catalog,
}

impl Pages {
    /// A page that cannot be read here is an error: it would leave every attempt undetermined.
    pub async fn open(browser: Arc<Browser>, reads: Vec<PageRead>) -> Result<Self, ApiError> {
        let refuse = |index, why| ApiError {
            read: Some(index),
            error: SystemError::Refused(why),
        };
        let mut tables: Vec<Table> = Vec::new();
        for (index, read) in reads.into_iter().enumerate() {
            (browser.site.page(&read.page)).map_err(|why| refuse(index, why))?;
            let position = tables.iter().position(|table| table.name == read.table);
            let position = position.unwrap_or_else(|| {
                tables.push(Table::new(read.table.clone()));
                tables.len() - 1
            });
            let table = &mut tables[position];
            if table.key.is_empty() {
                table.key.clone_from(&read.key);
            } else if !read.key.is_empty() && read.key != table.key {
                let (name, key) = (&table.name, table.key.join(", "));
                let why =
                    format!("an earlier read gives `{name}` the key `{key}`: use the same one");
                return Err(refuse(index, why));
            }
            table.reads.push((index, read));
        }
        let tab = match tables.is_empty() {
            true => None,
            false => Some(browser.tab(Role::Judge).await?),
        };
        let mut pages = Self {
            browser,
            tab,
            tables,
            catalog: Catalog::new(),
        };
        for at in 0..pages.tables.len() {
            let rows = pages.read(at).await;
            let rows = rows.map_err(|(index, why)| refuse(index, why))?;
            let table = &mut pages.tables[at];
            drop(table.advance(rows));
            pages.catalog.insert(table.name.clone(), table.info());
        }
        Ok(pages)
    }

    /// If the session has ended, as it may after a reset, signs in again with the password.
    async fn read(&mut self, at: usize) -> Result<Vec<Row>, (usize, String)> {
        let mut read = self.read_once(at).await;
        if let (Err((_, PageError::SignedOut)), Some(Login::Password { .. })) =
            (&read, &self.browser.login)
        {
            self.tab = None;
            read = self.read_once(at).await;
        }
        read.map_err(|(index, fault)| {
            let mut reads = self.tables[at].reads.iter();
            let page = reads.find(|it| it.0 == index).map_or("", |it| &it.1.page);
            (index, format!("{page}: {}", self.browser.explain(fault)))
        })
    }

    async fn read_once(&mut self, at: usize) -> Result<Vec<Row>, ReadError> {
        let table = &mut self.tables[at];
        let tab = match self.tab.take() {
            Some(tab) => tab,
            None => (self.browser.tab(Role::Judge).await)
                .map_err(|error| (table.reads[0].0, error.into()))?,
        };
        let read = table.read(&tab).await;
        if read.is_ok() || tab.is_open().await {
            self.tab = Some(tab);
        }
        read
    }
}

impl Browser {
    pub(super) fn explain(&self, fault: PageError) -> String {
        match fault {
            PageError::SignedOut => self.signed_out().into(),
            PageError::Unread(why) => why,
        }
    }
}

#[async_trait]
impl Source for Pages {
    fn name(&self) -> String {
        self.browser.name()
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn limits(&self) -> Vec<String> {
        let limits = [
            "A row that no page lists is not seen.",
            crate::lists::filters::REVERTED_CHANGES_LIMIT,
        ];
        let limits = limits.into_iter().filter(|_| !self.tables.is_empty());
        limits.map(String::from).collect()
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        let mut changes = Changes::default();
        for at in 0..self.tables.len() {
            let read = self.read(at).await;
            let table = &mut self.tables[at];
            let advanced = match read {
                Ok(rows) => table.advance(rows),
                Err((_, why)) => Err(table.failure.insert(why).clone()),
            };
            match advanced {
                Ok(found) => {
                    changes.rows.extend(found.rows);
                    changes.unconfirmed.extend(found.unconfirmed);
                }
                Err(why) => drop(changes.gaps.insert(table.name.clone(), why)),
            }
        }
        Ok(changes)
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let found = self.tables.iter().find(|known| known.name == table);
        let found =
            found.ok_or_else(|| SystemError::Refused(format!("no page fills `{table}`")))?;
        match &found.failure {
            None => Ok(held::select(found.rows(), filter, limit)),
            Some(why) => Err(SystemError::Unreachable(why.clone())),
        }
    }
}
