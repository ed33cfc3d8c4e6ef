//! The Stripe pack: refunds, on the twin or in test mode.

mod client;

mod feed;
mod history;
mod objects;
mod source;
mod timeline;
mod tools;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use axum::Router;
use client::Client;
use include_dir::include_dir;
use rigorrun_systems::connector::{Address, ConnectContext, Description};
use rigorrun_systems::live::{Connection, Kind, Live, Settings};
pub use rigorrun_twins::stripe::{DEFAULT_PORT, EventTiming, router as twin_with_timing};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use source::Stripe;
use tools::StripeTools;

use crate::pack::{InvalidSetting, OpenPack, OpenRequest, Pack, PackProfile};
use crate::twin;

/// The variable that `stripe init` reads a test key from, and the secret that it stores it as.
pub const KEY_NAME: &str = "STRIPE_TEST_KEY";

/// The twin accepts any test key.
const TWIN_KEY: &str = "sk_test_rigorrun";

static PROFILE: PackProfile = PackProfile {
    title: "Stripe refunds",
    summary: "Refunds that are owed, and refunds that are not: disputed, repeated or someone else's.",
    evidence: "The account's events, and the objects that they name. Each attempt makes its own \
               customers and payments.",
    default_port: DEFAULT_PORT,
    takes_ignore: true,
    tokens: &[],
    secret_variables: &[KEY_NAME],
    files: include_dir!("$CARGO_MANIFEST_DIR/files/stripe"),
};

/// With `key`, test mode; without, the twin. `port` is the twin's, or that of a stand-in for
/// Stripe on this machine.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Stripe")]
pub struct Config {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
}

impl Config {
    fn twin_port(&self) -> u16 {
        self.port.unwrap_or(DEFAULT_PORT)
    }

    /// Also locks the account.
    async fn test_mode_client(
        &self,
        secret: &str,
        context: &mut ConnectContext<'_>,
    ) -> Result<Client> {
        let invalid = |error| InvalidSetting { key: "key", error };
        let key = context.use_secret(secret).map_err(invalid)?;
        let client = Client::new(key.clone(), self.port).map_err(|it| invalid(it.into()))?;
        context
            .lock(key.expose_secret(), "this Stripe account")
            .await?;
        Ok(client)
    }
}

#[async_trait(?Send)]
impl Pack for Config {
    fn profile(&self) -> &'static PackProfile {
        &PROFILE
    }

    fn describe(&self) -> Description {
        let twin = || Address::Plain(twin::address(self.twin_port()));
        Description {
            address: self.key.clone().map_or_else(twin, Address::Secret),
            secret_names: Vec::from_iter(self.key.clone()),
            has_tools: true,
        }
    }

    fn agent_instructions(&self) -> Option<String> {
        let twin = twin::address(self.twin_port());
        self.key.is_none().then(|| {
            format!(
                "Give it `{twin}` as Stripe's API base, with any `sk_test_` key. The twin is there \
                 during a run, or while `rigorrun stripe twin` is."
            )
        })
    }

    fn twin(&self, control_key: &str) -> Router {
        twin_with_timing(control_key, EventTiming::default())
    }

    /// The key itself. Only its digest is recorded, and it is far too long to be guessed from that.
    fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        Ok(match (&self.key, self.port) {
            (Some(key), None) => Some(context.user.secret(key)?.expose_secret().to_owned()),
            _ => None,
        })
    }

    async fn open(
        &self,
        request: OpenRequest<'_>,
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenPack> {
        let (client, twin) = match &self.key {
            Some(secret) => (self.test_mode_client(secret, context).await?, None),
            None => {
                let routes = |key: &str| self.twin(key);
                let twin = twin::connect("stripe", self.twin_port(), routes, context).await?;
                let client = Client::new(TWIN_KEY.into(), Some(twin.client.port))?;
                (client, Some(twin))
            }
        };
        let tools = Arc::new(StripeTools::new(client.clone()));
        let control = twin.as_ref().map(|it| it.client.clone());
        let source = Stripe::connect(client, control, request.run.into()).await?;
        let settings = Settings {
            covered: source.covered() + &request.ignore_note,
            tenancy: objects::tenancy(),
            ignore: request.ignore.to_vec(),
            ..Settings::default()
        };
        let connection = Connection {
            name: request.connection.into(),
            kind: Kind::Account,
            source: Box::new(source),
        };
        Ok(OpenPack {
            system: Box::new(Live::new(vec![connection], settings)?),
            tools,
            is_read_through_tools: true,
            is_isolated: false,
            twin,
        })
    }
}

/// Asks Stripe, or the stand-in on `port`, whether this key is in test mode.
pub async fn confirm_test_mode(key: SecretString, port: Option<u16>) -> Result<()> {
    Ok(Client::new(key, port)?.confirm_test_mode().await?)
}
