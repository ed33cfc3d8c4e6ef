//! How an MCP server and an HTTP API are opened from a project's settings.

use std::path::PathBuf;

use anyhow::{Error, Result};
use async_trait::async_trait;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};

use super::config::interval;
use super::{Api, CallSettings, Context, McpConfig, OAuthConfig, OpenApiConfig};
use crate::connector::{
    Address, ConnectContext, Connector, Description, OpenConnection, Profile, ProposedRead,
    ProposedReads, ReadHints, remote_address,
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
        let mut description = describe(
            self.url.clone().map_or_else(command, Address::Plain),
            &self.settings(),
        );
        let of_oauth = self.oauth.iter().flat_map(OAuthConfig::secret_names);
        description.secret_names.extend(of_oauth);
        description
    }

    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        match &self.url {
            Some(url) => context.user.resolve_api_address(url, &self.allowed_hosts),
            None => Ok(format!("{} {:?}", context.root.display(), self.command)),
        }
    }

    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        (self.url.as_deref()).map_or(Ok(None), |_| remote_address(&self.lock_identity(context)?))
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
        propose(self.connect(&[], context).await?).await
    }
}

impl McpConfig {
    /// The server that `command` starts, or with no command, the one at `url`, which alone gets headers.
    pub fn new(url: Option<String>, command: Vec<String>, settings: CallSettings) -> Self {
        let CallSettings {
            headers,
            args,
            tenants,
            rate,
            allowed_hosts,
            tls,
        } = settings;
        let is_remote = command.is_empty();
        Self {
            url: url.filter(|_| is_remote),
            headers: if is_remote {
                headers
            } else {
                Default::default()
            },
            command,
            capabilities: None,
            oauth: None,
            args,
            tenants,
            rate,
            allowed_hosts,
            tls,
        }
    }

    fn settings(&self) -> CallSettings {
        CallSettings {
            headers: self.headers.clone(),
            args: self.args.clone(),
            tenants: self.tenants.clone(),
            rate: self.rate.clone(),
            allowed_hosts: self.allowed_hosts.clone(),
            tls: self.tls.clone(),
        }
    }

    async fn connect(&self, reads: &[Read], context: &mut ConnectContext<'_>) -> Result<Api> {
        let url = self
            .url
            .as_deref()
            .map(|url| context.user.resolve_api_address(url, &self.allowed_hosts));
        let config = Self {
            url: url.transpose()?,
            ..self.clone()
        };
        let reads = reads.iter().filter_map(Read::as_call).cloned().collect();
        let mut calls = call_context(self.settings(), context)?;
        if let Some(oauth) = &self.oauth {
            calls.oauth = Some(
                oauth
                    .open(&config, &calls.certificates, context)
                    .await?
                    .into(),
            );
        }
        Ok(Api::mcp(&config, &calls, reads).await?)
    }
}

#[async_trait(?Send)]
impl Connector for OpenApiConfig {
    fn profile(&self) -> Profile {
        profile("api")
    }

    fn describe(&self) -> Description {
        describe(Address::Plain(self.base_url.clone()), &self.settings())
    }

    fn lock_identity(&self, context: &ConnectContext<'_>) -> Result<String> {
        context
            .user
            .resolve_api_address(&self.base_url, &self.allowed_hosts)
    }

    async fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>> {
        remote_address(&self.lock_identity(context)?)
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
        propose(self.connect(&[], context).await?).await
    }
}

impl OpenApiConfig {
    /// Without `base_url`, the API is at the document's first server.
    pub fn new(
        document: PathBuf,
        base_url: Option<String>,
        settings: CallSettings,
    ) -> Result<Self> {
        let CallSettings {
            headers,
            args,
            tenants,
            rate,
            allowed_hosts,
            tls,
        } = settings;
        let config = Self {
            document,
            base_url: base_url.unwrap_or_default(),
            headers,
            args,
            tenants,
            rate,
            allowed_hosts,
            tls,
            ..Self::default()
        };
        config.locate()
    }

    fn settings(&self) -> CallSettings {
        CallSettings {
            headers: self.headers.clone(),
            args: self.args.clone(),
            tenants: self.tenants.clone(),
            rate: self.rate.clone(),
            allowed_hosts: self.allowed_hosts.clone(),
            tls: self.tls.clone(),
        }
    }

    async fn connect(&self, reads: &[Read], context: &mut ConnectContext<'_>) -> Result<Api> {
        let copy = self.download(context).await?;
        let mut config = copy.as_ref().map_or(self, |it| &it.config).clone();
        for address in config.servers.values_mut().chain([&mut config.base_url]) {
            *address = context
                .user
                .resolve_api_address(address, &self.allowed_hosts)?;
        }
        let reads = reads.iter().filter_map(Read::as_call).cloned().collect();
        Ok(Api::openapi(&config, &call_context(self.settings(), context)?, reads).await?)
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

fn describe(address: Address, settings: &CallSettings) -> Description {
    let of_tenants = settings.tenants.values().flat_map(|it| it.headers.values());
    Description {
        address,
        secret_names: settings
            .headers
            .values()
            .chain(of_tenants)
            .chain(&settings.tls.client_key)
            .cloned()
            .collect(),
        has_tools: true,
    }
}

fn call_context(settings: CallSettings, context: &mut ConnectContext) -> Result<Context> {
    let mut tenants = Vec::new();
    for (key, tenant) in settings.tenants {
        tenants.push((key, context.use_headers(&tenant.headers)?, tenant.args));
    }
    let interval = settings.rate.as_deref().map(interval).transpose();
    Ok(Context {
        folder: context.root.into(),
        headers: context.use_headers(&settings.headers)?,
        oauth: None,
        certificates: context.use_certificates(&settings.tls)?,
        args: settings.args,
        tenants,
        interval: interval.map_err(Error::msg)?.unwrap_or_default(),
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

async fn propose(mut api: Api) -> Result<ProposedReads> {
    let proposal = api.propose().await;
    let with_advice = |why: String| match api.tenants {
        Some(_) => Diagnostic::new(why),
        None => Diagnostic::new(why + ". Give a credential that the API accepts with ")
            .and(Setting::Credential),
    };
    proposal.check_signed_in().map_err(with_advice)?;
    let findings = proposal.summary();
    let proposed = |is_enabled| {
        move |read| ProposedRead {
            read: Read::Call(read),
            is_enabled,
        }
    };
    let enabled = proposal.reads.into_iter().map(proposed(true));
    let disabled = proposal.optional.into_iter().chain(proposal.uncalled);
    Ok(ProposedReads {
        reads: enabled.chain(disabled.map(proposed(false))).collect(),
        findings,
    })
}
