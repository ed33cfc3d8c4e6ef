//! An MCP server or an HTTP API, read through the calls that a project nominates.

mod arguments;
mod caller;
mod columns;
mod config;
mod connector;
mod credentials;
mod document;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod hazard;
mod hints;
mod list;
mod lookup;
mod mcp;
mod membership;
mod openapi;
mod order;
mod pace;
mod paging;
mod parents;
mod propose;
mod retry;
mod rows;
mod states;
mod table;
mod tenants;
mod tools;
mod view;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_generate::visibility::TENANT;
pub use rigorrun_generate::visibility::TENANTS;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::text::joined;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::read::CallRead;
use crate::source::{Callable, Changes, Filter, Source};
use crate::tools::Tools;
use crate::{SystemError, held};
use caller::Caller;
pub use config::{CallSettings, Context, McpConfig, OpenApiConfig, TenantConfig};
pub use mcp::OAuthConfig;
pub use openapi::DocumentCopy;
use pace::{Pace, Paced};
pub use propose::{LeftOut, Proposal, Reason};
use retry::Purpose;
use tenants::Tenants;
use tools::ApiTools;
use view::View;

/// Each poll lists every table, and counts against the same rate limit as the agent's calls.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Api {
    /// One for each tenant, or else one with the connection's own headers.
    views: Vec<View>,
    tenants: Option<Tenants>,
    /// Beside tenants, the connection's own credentials, if it has any. They read nothing.
    own: Option<View>,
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

impl Api {
    pub async fn mcp(
        config: &McpConfig,
        context: &Context,
        reads: Vec<CallRead>,
    ) -> Result<Self, ApiError> {
        let connect = async |context: &Context| mcp::Mcp::connect(config, context).await;
        Self::open(context, connect, reads).await
    }

    pub async fn openapi(
        config: &OpenApiConfig,
        context: &Context,
        reads: Vec<CallRead>,
    ) -> Result<Self, ApiError> {
        let connect = async |context: &Context| openapi::OpenApi::load(config, context);
        Self::open(context, connect, reads).await
    }

    async fn open<C: Caller + 'static>(
        context: &Context,
        connect: impl AsyncFn(&Context) -> Result<C, SystemError>,
        mut reads: Vec<CallRead>,
    ) -> Result<Self, ApiError> {
        tenants::check_credentials(&context.tenants)?;
        let pace = Pace::new(context.interval);
        let view = async |tenant: Option<&String>, context: Context| {
            let caller = connect(&context).await;
            let caller = Box::new(caller.map_err(|error| view::of_tenant(tenant, error))?);
            Ok::<_, SystemError>(View {
                tenant: tenant.cloned(),
                caller: Arc::new(Paced {
                    caller,
                    pace: pace.clone(),
                }),
                args: context.args,
                tables: Vec::new(),
            })
        };
        let mut views = Vec::new();
        for (key, headers, args) in &context.tenants {
            let mut context = context.clone();
            context.headers.extend(headers.clone());
            context.args.extend(args.clone());
            views.push(view(Some(key), context).await?);
        }
        // A header that no tenant replaces is only a part of their credentials.
        let mut replaced = context.tenants.iter().flat_map(|it| it.1.keys());
        let own = match views.is_empty() || replaced.any(|it| context.headers.contains_key(it)) {
            true => Some(view(None, context.clone()).await?),
            false => None,
        };
        let (mut views, own) = match views.is_empty() {
            true => (Vec::from_iter(own), None),
            false => (views, own),
        };
        let mut numbered = Vec::new();
        for read in reads.iter_mut().filter(|_| !context.tenants.is_empty()) {
            numbered.extend(
                read.key
                    .iter()
                    .any(|it| it == TENANT)
                    .then(|| read.table_name()),
            );
            read.key.retain(|it| it != TENANT);
        }
        for view in &mut views {
            view.open(&reads).await?;
        }
        let mut api = Self {
            tenants: (!context.tenants.is_empty()).then(|| Tenants::open(&views, &numbered)),
            views,
            own,
            catalog: Catalog::new(),
        };
        api.update_catalog();
        Ok(api)
    }

    /// The tools use this connection, since a server that we started keeps its state in its
    /// process.
    pub fn tools(&self) -> Arc<dyn Tools> {
        let views = self
            .own
            .as_ref()
            .map_or(&self.views[..], std::slice::from_ref);
        Arc::new(ApiTools::new(views))
    }

    /// The error of each table whose last read failed.
    pub fn unread(&self) -> Vec<ApiError> {
        self.views.iter().flat_map(View::unread).collect()
    }

    fn update_catalog(&mut self) {
        self.catalog = match &self.tenants {
            Some(tenants) => tenants.catalog(&self.views),
            None => self.views[0].catalog(),
        };
    }

    /// The credentials for a call of our own. `_tenant` among its arguments chooses a tenant's.
    fn view_for(&self, args: &mut Row) -> Result<&View, SystemError> {
        let Some(tenant) = args.shift_remove(TENANT).map(|it| text_of(&it)) else {
            return Ok(self.own.as_ref().unwrap_or(&self.views[0]));
        };
        let view = self
            .views
            .iter()
            .find(|it| it.tenant.as_ref() == Some(&tenant));
        view.ok_or_else(|| tenants::no_credentials(&tenant))
    }
}

#[async_trait]
impl Source for Api {
    fn name(&self) -> String {
        self.views[0].caller.name()
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn limits(&self) -> Vec<String> {
        let seen = self.tenants.iter().map(|it| {
            format!(
                "Only rows that tenant {} can list are seen, and not the order of a list inside a row.",
                joined(it.keys(), "or")
            )
        });
        seen.chain(view::limits(&self.views)).collect()
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        let mut changes = Changes::default();
        if let Some(tenants) = &mut self.tenants {
            changes = tenants.advance(&mut self.views).await;
        } else {
            let view = &mut self.views[0];
            let outcomes = view.advance(&vec![true; view.tables.len()]).await;
            for (table, outcome) in view.tables.iter().zip(outcomes) {
                match outcome {
                    Ok(found) => changes.append(found),
                    Err(why) => drop(changes.gaps.insert(table.name.clone(), why)),
                }
            }
        }
        self.update_catalog();
        Ok(changes)
    }

    async fn rebase(&mut self) -> Result<(), SystemError> {
        let Some(tenants) = &mut self.tenants else {
            return self.advance().await.map(drop);
        };
        tenants.rebase(&mut self.views).await;
        self.update_catalog();
        Ok(())
    }

    fn poll_interval(&self) -> Duration {
        if self.catalog.is_empty() {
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
        let view = &self.views[0];
        let rows = match &self.tenants {
            Some(tenants) => tenants.select(table, filter, limit),
            None => (view.position(table))
                .map(|at| Ok(held::select(view.tables[at].rows()?, filter, limit))),
        };
        let unknown =
            || SystemError::Refused(format!("no read of {} fills `{table}`", self.name()));
        rows.ok_or_else(unknown)?.map_err(SystemError::Unreachable)
    }

    fn as_callable(&mut self) -> Option<&mut dyn Callable> {
        Some(self)
    }
}

#[async_trait]
impl Callable for Api {
    fn check_call(&self, name: &str) -> Result<(), SystemError> {
        let view = self.own.as_ref().unwrap_or(&self.views[0]);
        view.caller.operation(name).map(drop)
    }

    async fn call(&mut self, name: &str, args: &Row) -> Result<Value, SystemError> {
        let mut args = args.clone();
        let View {
            caller,
            args: defaults,
            ..
        } = self.view_for(&mut args)?;
        let args = arguments::with_defaults(caller.operation(name)?, &args, defaults);
        let body = caller.call(name, &args, None, Purpose::Write).await?.body;
        if rows::reports_failure(&body) {
            let words = caller.secrets().quote(&body.to_string());
            return Err(SystemError::Refused(format!(
                "{name} answered an error: {words}"
            )));
        }
        Ok(body)
    }
}
