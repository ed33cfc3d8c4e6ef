//! An MCP server or an HTTP API, read through the calls that a project nominates.

mod caller;
mod columns;
mod config;
mod connector;
mod credentials;
mod document;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod hints;

mod list;
mod lookup;
mod mcp;
mod membership;

mod openapi;
mod paging;
mod propose;
mod retry;
mod rows;
mod states;
mod table;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use serde_json::Value;

use crate::read::CallRead;
use crate::source::{Callable, Changes, Filter, Source};
use crate::tools::{Access, Tools};
use crate::upstream::Upstream;
use crate::{SystemError, held};
use caller::Caller;
pub use config::{Context, McpConfig, OpenApiConfig};
use list::ListError;
pub use openapi::DocumentCopy;
pub use propose::{LeftOut, Proposal};
use retry::Purpose;
use table::{ReadError, Table};

/// Each poll lists every table, and counts against the same rate limit as the agent's calls.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Api {
    caller: Arc<dyn Caller>,
    tables: Vec<Table>,
    catalog: Catalog,
}

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct ApiError {
    /// The index of the read that it is about, if it is about one.
    pub read: Option<usize>,
    pub error: SystemError,
}

impl ApiError {
    fn of_read(index: usize, error: SystemError) -> Self {
        Self {
            read: Some(index),
            error,
        }
    }
}

impl From<SystemError> for ApiError {
    fn from(error: SystemError) -> Self {
        Self { read: None, error }
    }
}

impl From<&ReadError> for ApiError {
    fn from(unread: &ReadError) -> Self {
        let error = match &unread.error {
            ListError::Call(SystemError::Refused(why)) => SystemError::Refused(why.clone()),
            ListError::Call(SystemError::Unreachable(why)) => SystemError::Unreachable(why.clone()),
            _ => SystemError::Unreachable(unread.to_string()),
        };
        Self::of_read(unread.read, error)
    }
}

impl Api {
    pub async fn mcp(
        config: &McpConfig,
        context: &Context,
        reads: Vec<CallRead>,
    ) -> Result<Self, ApiError> {
        Self::open(Box::new(mcp::Mcp::connect(config, context).await?), reads).await
    }

    pub async fn openapi(
        config: &OpenApiConfig,
        context: &Context,
        reads: Vec<CallRead>,
    ) -> Result<Self, ApiError> {
        Self::open(Box::new(openapi::OpenApi::load(config, context)?), reads).await
    }

    /// A call that fails here is an error. An unusable answer is only a gap, since arranging rows
    /// may fix it, as when an empty list is answered with a sentence.
    async fn open(caller: Box<dyn Caller>, reads: Vec<CallRead>) -> Result<Self, ApiError> {
        let mut tables: Vec<Table> = Vec::new();
        for (index, read) in reads.into_iter().enumerate() {
            (caller.operation(&read.call)).map_err(|error| ApiError::of_read(index, error))?;
            let name = read.table_name();
            let position = tables.iter().position(|table| table.name == name);
            let position = position.unwrap_or_else(|| {
                tables.push(Table::new(name));
                tables.len() - 1
            });
            tables[position].add(index, read)?;
        }
        for table in &mut tables {
            table.open(caller.as_ref()).await;
            if let Err(
                unread @ ReadError {
                    error: ListError::Call(_),
                    ..
                },
            ) = &table.state
            {
                return Err(unread.into());
            }
        }
        let catalog = catalog_of(&tables, caller.as_ref());
        Ok(Self {
            caller: caller.into(),
            tables,
            catalog,
        })
    }

    /// The tools use this connection, since a server that we started keeps its state in its
    /// process.
    pub fn tools(&self) -> Arc<dyn Tools> {
        Arc::new(ApiTools(self.caller.clone()))
    }

    /// The error of each table whose last read failed.
    pub fn unread(&self) -> Vec<ApiError> {
        let unread = self.tables.iter().filter_map(|t| t.state.as_ref().err());
        unread.map(ApiError::from).collect()
    }
}

fn catalog_of(tables: &[Table], caller: &dyn Caller) -> Catalog {
    let entry = |table: &Table| (table.name.clone(), table.info(caller));
    tables.iter().map(entry).collect()
}

#[async_trait]
impl Source for Api {
    fn name(&self) -> String {
        self.caller.name()
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn limits(&self) -> Vec<String> {
        let (mut limits, mut unproven) = (Vec::new(), Vec::new());
        for list in self
            .tables
            .iter()
            .flat_map(|it| &it.lists)
            .filter(|it| !it.read.complete)
        {
            let call = list.read.call.as_str();
            if let Some(filter) = &list.states.filter {
                limits.push(format!(
                    "Rows that {call} leaves out are not seen: {filter}."
                ));
            } else if list.is_end_unproven && !unproven.contains(&call) {
                unproven.push(call);
            }
        }
        if !unproven.is_empty() {
            limits.push(format!(
                "Nothing shows whether these list every row: {}.",
                unproven.join(", ")
            ));
        }
        limits.extend(
            (!self.tables.is_empty()).then(|| crate::lists::filters::REVERTED_CHANGES_LIMIT.into()),
        );
        limits
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        let mut changes = Changes::default();
        for table in &mut self.tables {
            match table.advance(self.caller.as_ref()).await {
                Ok(found) => {
                    changes.rows.extend(found.rows);
                    changes.unconfirmed.extend(found.unconfirmed);
                }
                Err(why) => drop(changes.gaps.insert(table.name.clone(), why)),
            }
        }
        self.catalog = catalog_of(&self.tables, self.caller.as_ref());
        Ok(changes)
    }

    fn poll_interval(&self) -> Duration {
        if self.tables.is_empty() {
            Duration::ZERO
        } else {
            POLL_INTERVAL
        }
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let unknown =
            || SystemError::Refused(format!("no read of {} fills `{table}`", self.name()));
        let found = self.tables.iter().find(|known| known.name == table);
        let found = found.ok_or_else(unknown)?;
        match &found.state {
            Ok(reading) => {
                let mut rows = held::select(&reading.rows, filter, limit);
                rows.extend(held::select(
                    &found.membership.unlisted,
                    filter,
                    limit - rows.len(),
                ));
                Ok(rows)
            }
            Err(unread) => Err(SystemError::Unreachable(unread.to_string())),
        }
    }

    fn as_callable(&mut self) -> Option<&mut dyn Callable> {
        Some(self)
    }
}

#[async_trait]
impl Callable for Api {
    fn check_call(&self, name: &str) -> Result<(), SystemError> {
        self.caller.operation(name).map(drop)
    }

    async fn call(&mut self, name: &str, args: &Row) -> Result<Value, SystemError> {
        self.caller.operation(name)?;
        let body = self
            .caller
            .call(name, args, None, Purpose::Write)
            .await?
            .body;
        if rows::reports_failure(&body) {
            let words = self.caller.secrets().quote(&body.to_string());
            return Err(SystemError::Refused(format!(
                "{name} answered an error: {words}"
            )));
        }
        Ok(body)
    }
}

struct ApiTools(Arc<dyn Caller>);

#[async_trait]
impl Tools for ApiTools {
    fn list(&self) -> Vec<Value> {
        self.0
            .operations()
            .iter()
            .map(|it| it.listing.clone())
            .collect()
    }

    fn name_of(&self, call: &str) -> String {
        let listed = self.0.operation(call).ok();
        let name = listed.and_then(|it| it.listing["name"].as_str());
        name.unwrap_or(call).into()
    }

    async fn call(&self, name: &str, args: &Row, access: &Access) -> Result<Value, SystemError> {
        self.0.relay(name, args, &access.credentials).await
    }

    async fn upstream(&self, access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        self.0.upstream(access).await
    }
}
