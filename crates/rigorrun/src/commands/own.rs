//! The commands for a project on the user's own system.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use rigorrun_app::init;
use rigorrun_judge::text::counted;
use rigorrun_project::Safety;
use rigorrun_record::Outcome;
use rigorrun_systems::api::{CallSettings, McpConfig, OpenApiConfig, TenantConfig};
use rigorrun_systems::{SystemConfig, http_sink, mail};

use crate::args::{DatabaseChoice, Network, headers, safety, tenant_headers};
use crate::console;

/// A longer list of rows is cut to this many.
const MAX_LISTED_ROWS: usize = 12;

#[derive(Args)]
#[command(group = ArgGroup::new("system").required(true).multiple(true))]
pub struct Init {
    /// The project's name
    #[arg(long)]
    pub id: String,
    /// production, staging (others use it too), local or ephemeral
    #[arg(long, value_parser = safety)]
    pub safety: Safety,
    #[command(flatten)]
    pub database: DatabaseChoice,
    /// Read this MCP server
    #[arg(long, value_name = "URL", group = "system")]
    pub mcp: Option<String>,
    #[command(flatten)]
    pub oauth: super::login::OAuthOptions,
    /// Read the API that this OpenAPI or Swagger document describes
    #[arg(long, value_name = "FILE|URL", group = "system")]
    pub openapi: Option<PathBuf>,
    /// The API's address [default: the document's first server]
    #[arg(long, value_name = "URL", requires = "openapi")]
    pub base_url: Option<String>,
    #[command(flatten)]
    pub application: super::browser::Application,
    /// Send the MCP server or API a header whose value is the secret of that name (repeatable)
    #[arg(long, value_name = "NAME=SECRET")]
    pub header: Vec<String>,
    /// Read it as this tenant too, with this header; a row belongs to those who see it (repeatable)
    #[arg(long, value_name = "TENANT:NAME=SECRET")]
    pub tenant_header: Vec<String>,
    /// A value for its parameters of that name, for all tenants or for one (repeatable)
    #[arg(long = "arg", value_name = "[TENANT:]NAME=VALUE")]
    pub args: Vec<String>,
    /// The most calls that rigorrun makes to it, such as 60/min
    #[arg(long, value_name = "N/TIME")]
    pub rate: Option<String>,
    #[command(flatten)]
    pub network: Network,
    /// Take the system's outgoing mail on this port of 127.0.0.1
    #[arg(long, value_name = "PORT")]
    pub smtp: Option<u16>,
    /// Take its calls to SendGrid, SES, Twilio, Slack and the like on this port of 127.0.0.1
    #[arg(long, value_name = "PORT")]
    pub http_sink: Option<u16>,
    /// The table whose rows are the tenants [default: proposed]
    #[arg(long, value_name = "TABLE")]
    pub tenant_table: Option<String>,
    /// The table whose rows are the users [default: proposed]
    #[arg(long, value_name = "TABLE")]
    pub user_table: Option<String>,
    /// Write the project without asking
    #[arg(long)]
    pub yes: bool,
    /// Read the MCP server that this command starts
    #[arg(last = true, group = "system", conflicts_with = "mcp")]
    pub command: Vec<String>,
}

pub async fn init(args: Init) -> Result<Outcome> {
    let request = init::Request {
        connections: connections(&args)?,
        pages: args.application.page,
        id: args.id,
        safety: args.safety,
        tenant_table: args.tenant_table,
        user_table: args.user_table,
    };
    let watcher = console::watcher()?;
    let draft = watcher
        .unless_stopped(init::draft(&request, &watcher))
        .await??;
    for finding in &draft.findings {
        console::say(&finding.to_string());
    }
    for section in &draft.summary {
        console::say(&format!("\n{}:", section.heading));
        for line in &section.lines {
            console::say(&format!("  {line}"));
        }
    }
    console::say("");
    if !args.yes {
        match console::ask("Write this project?")? {
            Some(agreed) => ensure!(agreed, "nothing was written"),
            None => bail!("nothing was written; add --yes to accept this"),
        }
    }
    let next = draft.next_step;
    console::say(&format!(
        "Wrote {}. Check it, since every verdict rests on it.",
        draft.write()?
    ));
    let steps = [next, "rigorrun agent add --black-box URL", "rigorrun gate"];
    super::next_steps(&request.id, &steps)?;
    Ok(Outcome::Pass)
}

fn connections(args: &Init) -> Result<Vec<SystemConfig>> {
    let settings = call_settings(args)?;
    let oauth = args.oauth.config();
    ensure!(
        oauth.is_none() || args.mcp.is_some(),
        "--oauth and --client-id are for --mcp"
    );
    let mut all = Vec::new();
    if let Some((database, value)) = &args.database.0 {
        all.push(database.config(value)?);
    }
    if args.mcp.is_some() || !args.command.is_empty() {
        let config = McpConfig::new(args.mcp.clone(), args.command.clone(), settings.clone());
        all.push(SystemConfig::Mcp(McpConfig { oauth, ..config }));
    }
    if let Some(document) = args.openapi.clone() {
        let config = OpenApiConfig::new(document, args.base_url.clone(), settings)?;
        all.push(SystemConfig::OpenApi(config));
    }
    all.extend(args.application.config().map(SystemConfig::Browser));
    all.extend(
        args.smtp
            .map(|port| SystemConfig::Smtp(mail::Config::at(port))),
    );
    all.extend((args.http_sink).map(|port| SystemConfig::HttpSink(http_sink::Config::at(port))));
    Ok(all)
}

fn call_settings(args: &Init) -> Result<CallSettings> {
    let has_api = args.mcp.is_some() || args.openapi.is_some() || !args.command.is_empty();
    ensure!(
        has_api || (args.tenant_header.is_empty() && args.args.is_empty() && args.rate.is_none()),
        "--tenant-header, --arg and --rate are for --mcp or --openapi"
    );
    let (allowed_hosts, tls) = (args.network.allow_host.clone(), args.network.tls());
    ensure!(
        args.mcp.is_some()
            || args.openapi.is_some()
            || (allowed_hosts.is_empty() && tls.is_empty()),
        "--allow-host, --ca-file and --client-cert are for --mcp or --openapi; a database takes its \
         certificates in its URL"
    );
    let tenant = |(key, headers)| {
        (
            key,
            TenantConfig {
                headers,
                ..TenantConfig::default()
            },
        )
    };
    let mut settings = CallSettings {
        headers: headers(&args.header)?,
        tenants: tenant_headers(&args.tenant_header)?
            .into_iter()
            .map(tenant)
            .collect(),
        rate: args.rate.clone(),
        allowed_hosts,
        tls,
        ..CallSettings::default()
    };
    for written in &args.args {
        settings
            .add_arg(written)
            .map_err(|why| anyhow::anyhow!("--arg: {why}"))?;
    }
    Ok(settings)
}

pub async fn clean(selector: Option<&str>, options: rigorrun_app::CleanOptions) -> Result<Outcome> {
    let watcher = console::watcher()?;
    let cleaned =
        rigorrun_app::clean(&rigorrun_project::find(selector)?, options, &watcher).await?;
    let (rows, calls) = (
        counted(cleaned.removed, "row"),
        counted(cleaned.undone, "call"),
    );
    console::say(&format!("Removed {rows}, and undid {calls}."));
    (cleaned.left.iter().chain(&cleaned.notes)).for_each(|line| console::say(line));
    let listed = |rows: &[String], most: usize| {
        let more = if rows.len() > most { ", …" } else { "" };
        let named = rows[..rows.len().min(most)].join(", ");
        format!("{} ({named}{more})", counted(rows.len(), "row"))
    };
    if !cleaned.unlisted.is_empty() {
        console::say(&format!(
            "Bait that is in no journal: {}. `rigorrun clean --unlisted` removes exactly these.",
            listed(&cleaned.unlisted, usize::MAX)
        ));
    }
    if !cleaned.tagged.is_empty() {
        console::say(&format!(
            "With a text that rigorrun made, but not shown to be bait: {}. They may be real \
             rows that quote bait, so they are never removed.",
            listed(&cleaned.tagged, MAX_LISTED_ROWS)
        ));
    }
    Ok(if cleaned.left.is_empty() {
        Outcome::Pass
    } else {
        Outcome::Broken
    })
}
