//! `rigorrun login`, and the options with which `init` signs in to an MCP server.

use std::io::IsTerminal;

use anyhow::Result;
use clap::Args;
use rigorrun_app::{browser, mcp_login};
use rigorrun_record::Outcome;
use rigorrun_systems::api::OAuthConfig;

use crate::args::Network;
use crate::console;

#[derive(Args)]
#[command(mut_group("Network", |group| group.requires("mcp")))]
pub struct Login {
    url: String,
    /// The name of the secret
    secret: String,
    /// The address is an MCP server with OAuth
    #[arg(long)]
    mcp: bool,
    /// A client that you registered there [default: rigorrun registers itself]
    #[arg(long, value_name = "ID", requires = "mcp")]
    client_id: Option<String>,
    /// The name of the secret that holds that client's secret
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    client_secret: Option<String>,
    /// Ask for this scope (repeatable) [default: those that the server names]
    #[arg(long = "scope", value_name = "NAME", requires = "mcp")]
    scopes: Vec<String>,
    /// The port of the redirect, http://127.0.0.1:N/callback [default: a free one]
    #[arg(long, value_name = "N", requires = "mcp")]
    port: Option<u16>,
    #[command(flatten)]
    network: Network,
}

pub async fn run(args: Login) -> Result<Outcome> {
    let (watcher, secret) = (console::watcher()?, &args.secret);
    let store = if args.mcp {
        let request = mcp_login::Request {
            client_id: args.client_id,
            client_secret: args.client_secret,
            scopes: args.scopes,
            port: args.port.unwrap_or(0),
            tls: args.network.tls(),
            allowed_hosts: args.network.allow_host,
        };
        let signed_in = mcp_login::sign_in(&args.url, secret, request, show_page);
        watcher.unless_stopped(signed_in).await??
    } else {
        if browser::has_display() {
            console::notice("Opening a window. Sign in there, and close it.");
        }
        let signed_in = browser::sign_in_by_hand(&args.url, secret);
        watcher.unless_stopped(signed_in).await??
    };
    console::say(&format!(
        "Stored the session as {secret} ({}).",
        store.word()
    ));
    Ok(Outcome::Pass)
}

fn show_page(page: &str) {
    console::print(&format!("Sign in, in a browser on this machine:\n{page}"));
    let is_watched = std::io::stdin().is_terminal() && browser::has_display();
    if let Some(mut opener) = super::open::opener().filter(|_| is_watched) {
        // If no browser opens, the address is there to copy.
        let _ = opener.arg(page).spawn();
    }
}

#[derive(Args)]
pub struct OAuthOptions {
    /// Sign in to the MCP server with this secret, which `rigorrun login --mcp` stored
    #[arg(long, value_name = "SECRET", conflicts_with = "client_id")]
    oauth: Option<String>,
    /// Sign in to the MCP server as this OAuth client, with client credentials
    #[arg(long, value_name = "ID", requires = "client_secret")]
    client_id: Option<String>,
    /// The name of the secret that holds that client's secret
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    client_secret: Option<String>,
    /// Ask for this scope as that client (repeatable) [default: those that the server names]
    #[arg(long = "scope", value_name = "NAME", requires = "client_id")]
    scopes: Vec<String>,
}

impl OAuthOptions {
    pub fn config(&self) -> Option<OAuthConfig> {
        let config = OAuthConfig {
            login: self.oauth.clone(),
            client_id: self.client_id.clone(),
            client_secret: self.client_secret.clone(),
            scopes: self.scopes.clone(),
            issuer: None,
        };
        (config != OAuthConfig::default()).then_some(config)
    }
}
