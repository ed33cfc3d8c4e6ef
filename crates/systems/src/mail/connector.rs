//! The mail sink's settings in a project, and how it is opened.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Certificate, Tls};
use crate::connector::{
    Address, ConnectContext, Connector, Description, OpenConnection, Profile, ProposedReads,
    ReadHints, UserEnvironment,
};
use crate::live::Kind;
use crate::read::{Read, ReadKind};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Config {
    pub port: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// The table's name, if not `mail`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
}

impl Config {
    pub fn at(port: u16) -> Self {
        Self {
            port,
            ..Self::default()
        }
    }
}

#[async_trait(?Send)]
impl Connector for Config {
    fn profile(&self) -> Profile {
        Profile {
            kind: Kind::Sink,
            reads: ReadKind::Everything,
            default_name: "mail",
            database_option: None,
        }
    }

    fn describe(&self) -> Description {
        Description {
            address: Address::Plain(format!("127.0.0.1:{}", self.port)),
            secret_names: Vec::new(),
            has_tools: false,
        }
    }

    fn lock_identity(&self, _: &ConnectContext<'_>) -> Result<String> {
        Ok(format!("port {}", self.port))
    }

    async fn remote_identity(&self, _: &ConnectContext<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    async fn open(
        &self,
        _: &str,
        _: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection> {
        let certificate = Certificate::of_user(context.user)?;
        let sink = super::listen(&context.listen, self.port, self.tls, &certificate)?;
        Ok(OpenConnection::new(sink.with_table(self.table.as_deref())))
    }

    async fn propose_reads(
        &self,
        _: &ReadHints<'_>,
        _: &mut ConnectContext<'_>,
    ) -> Result<ProposedReads> {
        Ok(ProposedReads::everything())
    }
}

impl Certificate {
    /// Generated once, so that a mailer that was told to trust it can go on doing so.
    pub fn of_user(user: &dyn UserEnvironment) -> Result<Self> {
        let (path, pem) = user.state_file("mail-sink.pem", || Ok(Self::generate()?.pem))?;
        let certificate = Self { pem };
        ensure!(
            certificate.is_usable(),
            "cannot use {}; delete it, and a new one is made",
            path.display()
        );
        Ok(certificate)
    }
}
