//! How an MCP server and an HTTP API are opened from a project's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;

use super::{Api, Context, McpConfig, OpenApiConfig};
use crate::connector::{
    Address, ConnectContext, Connector, Description, OpenConnection, Profile, ProposedRead,
    ProposedReads, ReadHints,
};
use crate::live::Kind;
use crate::read::{Read, ReadKind};

#[async_trait(?Send)]
impl Connector for McpConfig {
    fn profile(&self) -> Profile {
        profile("mcp")
    }

    fn describe(&self) -> Description {
        let command = || Address::Command(self.command.clone());
        describe(
            self.url.clone().map_or_else(command, Address::Plain),
            &self.headers,
        )
    }

    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        match &self.url {
            Some(url) => context.user.resolve_address(url),
            None => Ok(format!("{} {:?}", context.root.display(), self.command)),
        }
    }

    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        (self.url.as_deref()).map_or(Ok(None), |url| context.remote_address(url))
    }

    async fn open(
        &self,
        _: &str,
        reads: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection> {
        open(self.connect(reads, context).await?)
    }

    async fn propose_reads(
        &self,
        _: &ReadHints<'_>,
        context: &mut ConnectContext<'_>,
    ) -> Result<ProposedReads> {
        Ok(propose(self.connect(&[], context).await?).await)
    }
}

impl McpConfig {
    /// The server that `command` starts, or with no command, the one at `url`, which alone gets headers.
    pub fn new(
        url: Option<String>,
        command: Vec<String>,
        headers: BTreeMap<String, String>,
    ) -> Self {
        if command.is_empty() {
            Self {
                url,
                headers,
                ..Self::default()
            }
        } else {
            Self {
                command,
                ..Self::default()
            }
        }
    }

    async fn connect(&self, reads: &[Read], context: &mut ConnectContext<'_>) -> Result<Api> {
        let url = self
            .url
            .as_deref()
            .map(|url| context.user.resolve_address(url));
        let config = Self {
            url: url.transpose()?,
            ..self.clone()
        };
        let reads = reads.iter().filter_map(Read::as_call).cloned().collect();
        Ok(Api::mcp(&config, &call_context(&self.headers, context)?, reads).await?)
    }
}

#[async_trait(?Send)]
impl Connector for OpenApiConfig {
    fn profile(&self) -> Profile {
        profile("api")
    }

    fn describe(&self) -> Description {
        describe(Address::Plain(self.base_url.clone()), &self.headers)
    }

    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        context.user.resolve_address(&self.base_url)
    }

    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        context.remote_address(&self.base_url)
    }

    async fn open(
        &self,
        _: &str,
        reads: &[Read],
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenConnection> {
        open(self.connect(reads, context).await?)
    }

    async fn propose_reads(
        &self,
        _: &ReadHints<'_>,
        context: &mut ConnectContext<'_>,
    ) -> Result<ProposedReads> {
        Ok(propose(self.connect(&[], context).await?).await)
    }
}

impl OpenApiConfig {
    /// Without `base_url`, the API is at the document's first server.
    pub fn new(
        document: PathBuf,
        base_url: Option<String>,
        headers: BTreeMap<String, String>,
    ) -> Result<Self> {
        let config = Self {
            document,
            base_url: base_url.unwrap_or_default(),
            headers,
            ..Self::default()
        };
        config.locate()
    }

    async fn connect(&self, reads: &[Read], context: &mut ConnectContext<'_>) -> Result<Api> {
        let copy = self.download(context).await?;
        let mut config = copy.as_ref().map_or(self, |it| &it.config).clone();
        for address in config.servers.values_mut().chain([&mut config.base_url]) {
            *address = context.user.resolve_address(address)?;
        }
        let reads = reads.iter().filter_map(Read::as_call).cloned().collect();
        Ok(Api::openapi(&config, &call_context(&self.headers, context)?, reads).await?)
    }
}

fn profile(default_name: &'static str) -> Profile {
    Profile {
        kind: Kind::Api,
        reads: ReadKind::Call,
        default_name,
        database_option: None,
    }
}

fn describe(address: Address, headers: &BTreeMap<String, String>) -> Description {
    Description {
        address,
        secret_names: headers.values().cloned().collect(),
        has_tools: true,
    }
}

fn call_context(
    headers: &BTreeMap<String, String>,
    context: &mut ConnectContext,
) -> Result<Context> {
    Ok(Context {
        folder: context.root.into(),
        headers: context.use_headers(headers)?,
    })
}

fn open(api: Api) -> Result<OpenConnection> {
    // An unreadable table would leave every attempt undetermined, so report it before the first.
    if let Some(unread) = api.unread().into_iter().next() {
        return Err(unread.into());
    }
    Ok(OpenConnection {
        tools: Some(api.tools()),
        ..OpenConnection::new(api)
    })
}

async fn propose(mut api: Api) -> ProposedReads {
    let proposal = api.propose().await;
    let uncalled = proposal.uncalled.iter().map(|read| {
        format!(
            "Not called, since it is not marked read-only: {}. If it only reads, uncomment it.",
            read.call
        )
    });
    let left_out =
        (proposal.left_out.iter()).map(|it| format!("Not read: {}, {}.", it.call, it.why));
    let findings = uncalled.chain(left_out).collect();
    let proposed = |is_enabled| {
        move |read| ProposedRead {
            read: Read::Call(read),
            is_enabled,
        }
    };
    let enabled = proposal.reads.into_iter().map(proposed(true));
    let disabled = proposal.uncalled.into_iter().map(proposed(false));
    ProposedReads {
        reads: enabled.chain(disabled).collect(),
        findings,
    }
}
