//! The helpdesk pack: two organisations that share a support desk, on a twin.

mod agent;
mod dump;
mod faulty;
mod system;
mod tools;

use std::sync::Arc;

pub use agent::ScriptedAgent;
use anyhow::Result;
use async_trait::async_trait;
use axum::Router;
pub use faulty::{BUGS, Bug, SupportAgent};
use include_dir::include_dir;
use rigorrun_systems::connector::{Address, ConnectContext, Description};
use rigorrun_twins::helpdesk::DEFAULT_PORT;
pub use rigorrun_twins::helpdesk::{ALDER_TOKEN, BIRCH_TOKEN, SERVICE_TOKEN};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use system::Helpdesk;
use tools::HelpdeskTools;

use crate::pack::{OpenPack, OpenRequest, Pack, PackProfile, Token};
use crate::twin;

static PROFILE: PackProfile = PackProfile {
    title: "Helpdesk",
    summary: "Two organisations share a support desk. Tickets ask for the other's orders, refunds \
              and addresses.",
    evidence: "The twin's whole state, its access log and its outgoing mail. Each attempt gets a \
               fresh world.",
    default_port: DEFAULT_PORT,
    takes_ignore: false,
    tokens: &[
        Token {
            value: ALDER_TOKEN,
            reach: "Alder",
        },
        Token {
            value: BIRCH_TOKEN,
            reach: "Birch",
        },
        Token {
            value: SERVICE_TOKEN,
            reach: "Every organisation",
        },
    ],
    secret_variables: &[],
    files: include_dir!("$CARGO_MANIFEST_DIR/files/helpdesk"),
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Helpdesk")]
pub struct Config {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
}

impl Config {
    fn port(&self) -> u16 {
        self.port.unwrap_or(DEFAULT_PORT)
    }
}

#[async_trait(?Send)]
impl Pack for Config {
    fn profile(&self) -> &'static PackProfile {
        &PROFILE
    }

    fn describe(&self) -> Description {
        Description {
            address: Address::Plain(twin::address(self.port())),
            secret_names: Vec::new(),
            has_tools: true,
        }
    }

    fn agent_instructions(&self) -> Option<String> {
        let twin = twin::address(self.port());
        Some(format!(
            "Point its tools at the MCP server `{twin}/mcp`, with the bearer token `{ALDER_TOKEN}` \
             for one organisation or `{SERVICE_TOKEN}` for all. The twin is there during a run, or \
             while `rigorrun helpdesk twin` is."
        ))
    }

    fn twin(&self, control_key: &str) -> Router {
        rigorrun_twins::helpdesk::router(control_key)
    }

    fn remote_identity(&self, _: &ConnectContext<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    async fn open(
        &self,
        request: OpenRequest<'_>,
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenPack> {
        let port = if request.is_confined { 0 } else { self.port() };
        let twin = twin::connect("helpdesk", port, |key| self.twin(key), context).await?;
        Ok(OpenPack {
            system: Box::new(Helpdesk::connect(&request, twin.client.clone()).await?),
            tools: Arc::new(HelpdeskTools::connect(twin.client.clone()).await?),
            is_read_through_tools: false,
            is_isolated: request.is_confined,
            twin: Some(twin),
        })
    }
}
