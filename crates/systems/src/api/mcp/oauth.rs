//! What a project says about signing in to an MCP server.

use anyhow::{Error, Result, bail, ensure};
use rigorrun_io::mcp::oauth::OAuth;
use rigorrun_io::tls::Certificates;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::McpConfig;
use crate::api::caller::address;
use crate::connector::ConnectContext;

/// Either `login`, or `clientId` and `clientSecret`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OAuthConfig {
    /// The name of the secret that `rigorrun login --mcp` stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The name of a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    /// What the client asks for. By default, the scopes that the server names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// The only authorization server to accept. By default, the one that the server names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
}

impl OAuthConfig {
    pub(in crate::api) fn secret_names(&self) -> impl Iterator<Item = String> {
        self.login.iter().chain(&self.client_secret).cloned()
    }

    /// Gets the first token.
    pub(in crate::api) async fn open(
        &self,
        server: &McpConfig,
        certificates: &Certificates,
        context: &mut ConnectContext<'_>,
    ) -> Result<OAuth> {
        let Some(url) = &server.url else {
            bail!("`oauth:` is for a `url:`; remove it from a `command:`");
        };
        let has_token = (server.headers.keys()).any(|it| it.eq_ignore_ascii_case("authorization"));
        ensure!(
            !has_token && server.tenants.is_empty(),
            "`oauth:` gives the one token that is sent, so it cannot go with `tenants:` or an \
             `authorization` header; remove one of them"
        );
        let (url, issuer) = (address(url)?, self.issuer.as_deref());
        let opened = match (&self.login, &self.client_id, &self.client_secret) {
            (Some(name), None, None) if self.scopes.is_empty() => {
                OAuth::of_login(&url, certificates, issuer, context.user.login_store(name)).await
            }
            (None, Some(id), Some(name)) => {
                let secret = context.use_secret(name)?;
                OAuth::of_client(&url, certificates, issuer, (id, &secret), &self.scopes).await
            }
            _ => bail!(
                "`oauth:` takes either `login:`, or `clientId:` and `clientSecret:` with any \
                 `scopes:`; a login's client and scopes are options of `rigorrun login --mcp`"
            ),
        };
        opened.map_err(Error::msg)
    }
}
