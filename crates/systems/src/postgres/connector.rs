//! Postgres's settings in a project, and how it is opened.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::Postgres;
use super::address::DIALECT;
use super::instance::remote_instance;
use super::lock::Holder;
use crate::connector::{
    Address, ConnectContext, Connector, DatabaseOption, Description, OpenConnection, Profile,
    ProposedReads, ReadHints,
};
use crate::database_url::password_spellings;
use crate::read::{Read, selected_tables};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Config {
    /// The name of a secret.
    pub url: String,
}

#[async_trait(?Send)]
impl Connector for Config {
    fn profile(&self) -> Profile {
        Profile::database(DatabaseOption {
            title: "Postgres",
            setting: "url",
            is_secret: true,
            help: "Read the Postgres whose URL is the secret of this name",
            field: "database-url",
            label: "Connection URL",
            example: "postgres://user:password@127.0.0.1/shop",
        })
    }

    fn describe(&self) -> Description {
        Description {
            address: Address::Secret(self.url.clone()),
            secret_names: vec![self.url.clone()],
            has_tools: false,
        }
    }

    /// The host, port and database.
    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        let url = context.user.secret(&self.url)?;
        let after_password = url.expose_secret().rsplit('@').next().unwrap_or_default();
        Ok(after_password.split('?').next().unwrap_or_default().into())
    }

    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        Ok(remote_instance(&context.user.secret(&self.url)?).await?)
    }

    async fn open(
        &self,
        name: &str,
        reads: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection> {
        let url = context.use_secret(&self.url)?;
        context
            .secrets
            .extend(password_spellings(url.expose_secret(), &DIALECT));
        let (tables, holder) = (selected_tables(reads), Holder(context.locks.holder));
        let on_wait = || context.announce_wait(&format!("`{name}`"));
        let source = Postgres::connect_alone(&url, &tables, holder, on_wait).await?;
        Ok(OpenConnection {
            not_read: source.not_read(),
            platform_schemas: source.left_out(),
            ..OpenConnection::new(source)
        })
    }

    async fn propose_reads(
        &self,
        _: &ReadHints<'_>,
        _: &mut ConnectContext<'_>,
    ) -> Result<ProposedReads> {
        Ok(ProposedReads::everything())
    }
}
