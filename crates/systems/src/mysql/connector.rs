//! The settings of MySQL or MariaDB in a project, and how it is opened.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::MySql;
use super::address::{self, DIALECT};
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

impl Config {
    fn address(&self, context: &ConnectContext<'_>) -> Result<address::Address> {
        let url = context.user.secret(&self.url)?;
        Ok(address::Address::parse(url.expose_secret())?)
    }
}

#[async_trait(?Send)]
impl Connector for Config {
    fn profile(&self) -> Profile {
        Profile::database(DatabaseOption {
            title: "MySQL or MariaDB",
            setting: "url",
            is_secret: true,
            help: "Read the MySQL or MariaDB whose URL is the secret of this name",
            field: "mysql-url",
            label: "MySQL or MariaDB URL",
            example: "mysql://user:password@127.0.0.1/shop",
        })
    }

    fn describe(&self) -> Description {
        Description {
            address: Address::Secret(self.url.clone()),
            secret_names: vec![self.url.clone()],
            has_tools: false,
        }
    }

    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        Ok(self.address(context)?.place)
    }

    /// The server is asked, since one server can have several host names, and in CI the servers of
    /// different jobs often share one.
    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        let address = self.address(context)?;
        if address.is_local {
            return Ok(None);
        }
        let connection = address.connect().await?;
        let server = match connection.is_mariadb {
            true => "@@hostname, @@port, @@datadir",
            false => "@@server_uuid, @@hostname",
        };
        let sql = format!("SELECT CONCAT_WS('/', {server}, DATABASE())");
        let rows = connection.query(&sql).await;
        let rows = rows.map_err(|error| error.during("identify the server"))?;
        Ok(rows.first().map(|row| row.text(0)))
    }

    async fn open(
        &self,
        name: &str,
        reads: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection> {
        let url = context.use_secret(&self.url)?;
        let passwords = password_spellings(url.expose_secret(), &DIALECT);
        context.secrets.extend(passwords);
        let (tables, holder) = (selected_tables(reads), context.locks.holder);
        let on_wait = || context.announce_wait(&format!("`{name}`"));
        let source = MySql::connect_alone(&url, &tables, holder, on_wait).await?;
        Ok(OpenConnection {
            not_read: source.not_read(),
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
