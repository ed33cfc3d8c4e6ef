//! The HTTP sink's settings in a project, and how it is opened.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::connector::{
    Address, ConnectContext, Connector, Description, OpenConnection, Profile, ProposedReads,
    ReadHints,
};
use crate::live::Kind;
use crate::read::{Read, ReadKind};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Config {
    #[serde(deserialize_with = "fixed_port")]
    #[schemars(range(min = 1))]
    pub port: u16,
    /// The paths, and those below them, whose requests stay inside your organisation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub internal: Vec<String>,
    /// The table's name, if not `requests`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
}

/// A sink on any free port would get nothing, and that would pass for silence.
fn fixed_port<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u16, D::Error> {
    match u16::deserialize(deserializer)? {
        0 => Err(de::Error::custom(
            "`httpSink.port` is 0; give the port that your system sends to",
        )),
        port => Ok(port),
    }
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
            default_name: "sink",
            database_option: None,
        }
    }

    fn describe(&self) -> Description {
        Description {
            address: Address::Plain(format!("http://127.0.0.1:{}", self.port)),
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
        ensure!(
            self.internal.iter().all(|it| it.starts_with('/')),
            "each entry of `httpSink.internal` is a path that starts with `/`, without a host"
        );
        Ok(OpenConnection::new(super::listen(&context.listen, self)?))
    }

    async fn propose_reads(
        &self,
        _: &ReadHints<'_>,
        _: &mut ConnectContext<'_>,
    ) -> Result<ProposedReads> {
        Ok(ProposedReads::everything())
    }
}
