//! The helpdesk twin's own tools, each call pinned to its attempt's world.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use rigorrun_io::mcp::{self, Client, Session};
use rigorrun_judge::value::Row;
use rigorrun_systems::SystemError;
use rigorrun_systems::tools::{Access, Tools};
use serde_json::Value;

use crate::twin::TwinClient;

const CALL_TIMEOUT: Duration = Duration::from_secs(20);

pub struct HelpdeskTools {
    twin: TwinClient,
    listed: Vec<Value>,
}

impl HelpdeskTools {
    pub async fn connect(twin: TwinClient) -> Result<Self, SystemError> {
        let session = open_session(&twin, &HeaderMap::new()).await?;
        let listed = session.list_tools().await.map_err(failed)?;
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
        // The twin is stateless, so a session for each call costs little.
        let session = open_session(&self.twin, &headers).await?;
        session.call_tool(name, args).await.map_err(failed)
    }
}

async fn open_session(twin: &TwinClient, headers: &HeaderMap) -> Result<Session, SystemError> {
    let url = format!("{}/mcp", twin.address());
    Session::connect_local(&url, headers, Some(CALL_TIMEOUT))
        .await
        .map_err(failed)
}

fn failed(error: mcp::Error) -> SystemError {
    SystemError::Unreachable(format!("the helpdesk twin does not answer: {error}"))
}
