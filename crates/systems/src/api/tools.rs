//! An API's calls, as the tools that the proxy offers.

use std::sync::Arc;

use async_trait::async_trait;
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::caller::Caller;
use super::tenants::no_credentials;
use super::view::View;
use crate::SystemError;
use crate::tools::{Access, Tools};
use crate::upstream::Upstream;

/// The connection's own caller, or else each tenant's. Never empty.
pub(super) struct ApiTools(Vec<(Option<String>, Arc<dyn Caller>)>);

impl ApiTools {
    pub fn new(views: &[View]) -> Self {
        Self(
            views
                .iter()
                .map(|it| (it.tenant.clone(), it.caller.clone()))
                .collect(),
        )
    }

    fn first(&self) -> &dyn Caller {
        &*self.0[0].1
    }

    /// An agent that sends no credentials of its own gets the principal's, and never another tenant's.
    fn caller(&self, access: &Access) -> Result<&dyn Caller, SystemError> {
        let needs_ours = access.credentials.is_empty() && self.0[0].0.is_some();
        let Some(tenant) = access.tenant.as_ref().filter(|_| needs_ours) else {
            return Ok(self.first());
        };
        let found = self.0.iter().find(|it| it.0.as_ref() == Some(tenant));
        Ok(&*found.ok_or_else(|| no_credentials(tenant))?.1)
    }
}

#[async_trait]
impl Tools for ApiTools {
    fn list(&self) -> Vec<Value> {
        let operations = self.first().operations().iter();
        operations.map(|it| it.listing.clone()).collect()
    }

    fn name_of(&self, call: &str) -> String {
        let listed = self.first().operation(call).ok();
        let name = listed.and_then(|it| it.listing["name"].as_str());
        name.unwrap_or(call).into()
    }

    fn call_of(&self, tool: &str) -> String {
        let mut operations = self.first().operations().iter();
        let found = operations.find(|it| it.listing["name"] == tool);
        found.map_or(tool, |it| &it.name).into()
    }

    async fn call(&self, name: &str, args: &Row, access: &Access) -> Result<Value, SystemError> {
        self.caller(access)?
            .relay(name, args, &access.credentials)
            .await
    }

    async fn upstream(&self, access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        self.caller(access)?.upstream(access).await
    }
}
