//! SQLite's settings in a project, and how it is opened.

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Sqlite;
use crate::connector::{
    Address, ConnectContext, Connector, DatabaseOption, Description, OpenConnection, Profile,
    ProposedReads, ReadHints,
};
use crate::read::{Read, selected_tables};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Config {
    pub path: PathBuf,
}

#[async_trait(?Send)]
impl Connector for Config {
    fn profile(&self) -> Profile {
        Profile::database(DatabaseOption {
            title: "SQLite",
            setting: "path",
            is_secret: false,
            help: "Read this SQLite file",
            field: "file",
            label: "SQLite file",
            example: "shop.db",
        })
    }

    fn describe(&self) -> Description {
        Description {
            address: Address::Plain(self.path.display().to_string()),
            secret_names: Vec::new(),
            has_tools: false,
        }
    }

    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        let path = context.root.join(&self.path);
        Ok(path.canonicalize().unwrap_or(path).display().to_string())
    }

    async fn remote_identity(&self, _: &ConnectContext<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    async fn open(
        &self,
        name: &str,
        reads: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection> {
        let path = context.root.join(&self.path);
        context.lock_beside(&path, &format!("`{name}`")).await?;
        let source = Sqlite::open(&path, &selected_tables(reads))?;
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
