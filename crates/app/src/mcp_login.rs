//! Signs a person in to an MCP server, and stores the login as a secret.

use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use rigorrun_io::child::SECRET_PREFIX;
use rigorrun_io::mcp::oauth::{self, Client, SignIn};
use rigorrun_io::tls::TlsConfig;
use rigorrun_project::CurrentUser;
use rigorrun_project::secrets::{self, Store};
use rigorrun_systems::connector::UserEnvironment;

pub struct Request {
    pub client_id: Option<String>,
    /// The name of a secret.
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub port: u16,
    pub allowed_hosts: Vec<String>,
    pub tls: TlsConfig,
}

/// `show` is given the page on which to sign in.
pub async fn sign_in(
    url: &str,
    name: &str,
    request: Request,
    show: impl FnOnce(&str),
) -> Result<Store> {
    ensure!(
        secrets::store_of(name)? != Some(Store::Environment),
        "{SECRET_PREFIX}{name} is set, and would hide the new login; unset it, or pick another name"
    );
    let server = CurrentUser
        .resolve_api_address(url, &request.allowed_hosts)?
        .parse()?;
    let key = request.tls.client_key.as_deref().map(secrets::get);
    let certificates = request
        .tls
        .load(Path::new("."), key.transpose()?.as_ref())?;
    let secret = request.client_secret.as_deref().map(secrets::get);
    let secret = secret.transpose()?;
    let request = SignIn {
        client: request.client_id.map(|id| Client { id, secret }),
        scopes: request.scopes,
        port: request.port,
        certificates,
    };
    let store = CurrentUser.login_store(name);
    let signed_in = oauth::sign_in(&server, request, &*store, |page| show(page.as_str()));
    signed_in.await.map_err(Error::msg)?;
    secrets::store_of(name)?.context("the login was not stored")
}
