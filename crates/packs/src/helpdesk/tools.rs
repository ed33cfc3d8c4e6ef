//! The helpdesk twin's own tools, each call pinned to its attempt's world.

use async_trait::async_trait;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use rigorrun_judge::value::Row;
use serde_json::{Value, json};

use crate::Twin;
use rigorrun_systems::SystemError;
use rigorrun_systems::tools::{Access, Tools};

pub struct HelpdeskTools {
    twin: Twin,
    listed: Vec<Value>,
}

impl HelpdeskTools {
    pub async fn connect(twin: Twin) -> Result<Self, SystemError> {
        let listing = twin.mcp("tools/list", json!({}), HeaderMap::new()).await?;
        let listed = listing["tools"].as_array().cloned().unwrap_or_default();
        Ok(Self { twin, listed })
    }
}

#[async_trait]
impl Tools for HelpdeskTools {
    fn list(&self) -> Vec<Value> {
        self.listed.clone()
    }

    async fn call(&self, name: &str, args: &Row, access: &Access) -> Result<Value, SystemError> {
        let of_the_tenant = access
            .tenant
            .as_ref()
            .map(|tenant| format!("tok_{tenant}_support"));
        let token = access
            .token
            .clone()
            .or(of_the_tenant)
            .unwrap_or("tok_service".into());
        let mut headers = HeaderMap::new();
        let own = access.credentials.get(AUTHORIZATION).cloned();
        headers.extend(
            own.or(format!("Bearer {token}").parse().ok())
                .map(|it| (AUTHORIZATION, it)),
        );
        if let Some(world) = access.world.as_ref().and_then(|world| world.parse().ok()) {
            headers.insert("helpdesk-world", world);
        }
        self.twin
            .mcp(
                "tools/call",
                json!({ "name": name, "arguments": args }),
                headers,
            )
            .await
    }
}
