//! The options that describe an agent.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, ValueEnum};
use rigorrun_agents::black_box::{
    Auth, BodyFormat, Caller, Completion, Config, HttpConfig, Method, PrincipalHeaders, Protocol,
};
use rigorrun_agents::model;
use rigorrun_project::{AgentKind, AgentSpec};

use super::{JsonFlag, Network, ProjectChoice};

const NOT_FOR_HTTP: [&str; 19] = [
    "method",
    "body_format",
    "later_header",
    "claim_path",
    "body_template",
    "completion",
    "protocol",
    "target",
    "stream",
    "stream_end",
    "send_policy",
    "no_send_principal",
    "caller",
    "later_template",
    "later_endpoint",
    "open",
    "auth_command",
    "tenant_header",
    "reply",
];

#[derive(Args)]
#[command(group = ArgGroup::new("kind").required(true))]
pub struct AddAgent {
    /// It takes a ticket at this address or WebSocket, and uses its own tools; may hold ${VARIABLE}
    #[arg(long = "black-box", value_name = "URL", group = "kind")]
    endpoint: Option<String>,
    /// It takes a task at this address, and works through the proxy
    #[arg(long, value_name = "URL", group = "kind", conflicts_with_all = NOT_FOR_HTTP)]
    http: Option<String>,
    /// Its own loop asks for work; prints its key, once
    #[arg(long, group = "kind", conflicts_with_all = ["BlackBox", "Network"])]
    driven: bool,
    /// It is this model, with the proxy's tools
    #[arg(
        long,
        group = "kind",
        requires = "base_url",
        conflicts_with_all = ["BlackBox", "Network"]
    )]
    model: Option<String>,
    /// The model's OpenAI-compatible, Anthropic or Gemini API
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// Its format [default: the one that the address suggests, or else openai]
    #[arg(long, requires = "model", value_parser = ["openai", "openai-responses", "anthropic", "gemini"])]
    api: Option<String>,
    /// The secret that holds the model's API key
    #[arg(long, value_name = "SECRET", requires = "model")]
    key: Option<String>,
    /// The model's instructions; the project's policy follows them
    #[arg(long, value_name = "TEXT", requires = "model")]
    system_prompt: Option<String>,
    /// On the helpdesk twin: the access that the proxy gives it [default: the principal's organisation]
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// An agent of the same name is replaced [default: made from its address, program or model]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub project: ProjectChoice,
    #[command(flatten)]
    pub listing: JsonFlag,
    /// It is this program, which reads a task on standard input
    #[arg(last = true, group = "kind", conflicts_with_all = ["BlackBox", "Network"])]
    command: Vec<String>,
    #[command(flatten)]
    black_box: BlackBox,
    #[command(flatten)]
    network: Network,
}

impl AddAgent {
    pub fn spec(&self) -> Result<AgentSpec> {
        Ok(AgentSpec {
            name: self.name.clone().unwrap_or_default(),
            kind: self.kind()?,
            token: self.token.clone(),
            proxy: None,
        })
    }

    /// The group `kind` ensures that exactly one was given.
    fn kind(&self) -> Result<AgentKind> {
        let at = |url: &String| self.black_box.clone().at(url.clone(), &self.network);
        Ok(if let Some(url) = &self.endpoint {
            AgentKind::BlackBox(at(url)?.into())
        } else if let Some(url) = &self.http {
            let Config {
                endpoint,
                allowed_hosts,
                tls,
                headers,
                ..
            } = at(url)?;
            AgentKind::Http(HttpConfig {
                endpoint,
                allowed_hosts,
                tls,
                headers,
            })
        } else if let Some((name, base_url)) = self.model.clone().zip(self.base_url.clone()) {
            let api = self
                .api
                .as_deref()
                .map(|api| serde_json::from_value(api.into()));
            AgentKind::Model(model::Config {
                name,
                base_url,
                api: api.transpose()?,
                key: self.key.clone(),
                system_prompt: self.system_prompt.clone(),
            })
        } else if self.driven {
            AgentKind::new_driven()
        } else {
            AgentKind::Command(self.command.clone())
        })
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Black-box options")]
pub struct BlackBox {
    /// The protocol that it already serves; it then needs no template
    #[arg(long, value_name = "NAME", ignore_case = true,
          value_parser = PossibleValuesParser::new(Protocol::ALL.map(Protocol::name)).try_map(|it| it.parse::<Protocol>()))]
    protocol: Option<Protocol>,
    /// The protocol's model, assistant or app
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Ask for a streamed answer
    #[arg(long)]
    stream: bool,
    /// With a protocol: send the project's policy too
    #[arg(long)]
    send_policy: bool,
    /// Who calls the protocol's endpoint in production
    #[arg(long, value_name = "WHO", ignore_case = true)]
    caller: Option<CallerArg>,
    /// Where the answer, or each event of a stream, holds the agent's words; may be JSONPath [default: message]
    #[arg(long, value_name = "PATH")]
    claim_path: Option<String>,
    /// The agent's own request format, such as '{"text": "{{task.text}}", "id": "{{caseId}}"}'
    #[arg(long, value_name = "JSON")]
    body_template: Option<String>,
    /// How the ticket is sent; with GET it goes in the address, as ?q={{task.text}} [default: POST]
    #[arg(long, ignore_case = true)]
    method: Option<MethodArg>,
    /// How the body template is encoded [default: json]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    body_format: Option<BodyFormatArg>,
    /// The body of later turns, which may name the last answer's values as {{answer.id}}
    #[arg(long, value_name = "JSON")]
    later_template: Option<String>,
    /// The address of later turns, or a path on the same host
    #[arg(long, value_name = "URL")]
    later_endpoint: Option<String>,
    /// A header that names the conversation, such as 'x-session-id={{header.x-session-id}}' (repeatable)
    #[arg(long, value_name = "NAME=VALUE")]
    later_header: Vec<String>,
    /// The event that ends a stream in its own format
    #[arg(long, value_name = "NAME")]
    stream_end: Option<String>,
    /// A request before the ticket, such as a login: a path, or JSON with an "endpoint" (repeatable)
    #[arg(long, value_name = "REQUEST")]
    open: Vec<String>,
    /// A program that reads the principal and prints headers, both as JSON; no shell runs it
    #[arg(long, value_name = "COMMAND", conflicts_with = "tenant_header")]
    auth_command: Option<String>,
    /// Send a header only with that tenant's tickets (repeatable)
    #[arg(long, value_name = "TENANT:NAME=SECRET")]
    tenant_header: Vec<String>,
    /// Keep the tenant, user and role out of the ticket
    #[arg(long)]
    no_send_principal: bool,
    /// It answers later, in a row: '{"table": "…", "where": {…}, "column": "…"}'
    #[arg(long, value_name = "JSON")]
    reply: Option<String>,
    /// Send a header whose whole value is the secret of that name (repeatable)
    #[arg(long, value_name = "NAME=SECRET")]
    header: Vec<String>,
    /// How to tell that the work is over [default: response]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    completion: Option<CompletionMode>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
enum MethodArg {
    Get,
    Post,
    Put,
}

#[derive(Clone, Copy, ValueEnum)]
enum BodyFormatArg {
    Json,
    Form,
    Multipart,
}

#[derive(Clone, Copy, ValueEnum)]
enum CompletionMode {
    /// The answer ends the work
    Response,
    /// A 202 carries a statusUrl to poll
    Poll,
    /// The work follows the answer, and ends when the system is quiet
    Settle,
}

#[derive(Clone, Copy, ValueEnum)]
enum CallerArg {
    /// The customer's own client, which receives tool results and gives approvals
    Customer,
    /// Your application, which shows the customer only the agent's messages
    Backend,
}

impl BlackBox {
    fn auth(&self) -> Result<Option<Auth>> {
        let command = self.auth_command.as_deref().map(|it| {
            let words = shlex::split(it).filter(|words| !words.is_empty());
            words.context(
                "--auth-command takes a program and its arguments, with every quote closed",
            )
        });
        let entry = |(tenant, headers)| PrincipalHeaders {
            tenant: Some(tenant),
            headers,
            ..PrincipalHeaders::default()
        };
        let auth = Auth {
            command: command.transpose()?.unwrap_or_default(),
            principals: tenant_headers(&self.tenant_header)?
                .into_iter()
                .map(entry)
                .collect(),
        };
        Ok(Some(auth).filter(|it| !it.command.is_empty() || !it.principals.is_empty()))
    }

    pub fn at(self, endpoint: String, network: &Network) -> Result<Config> {
        let opening = |written: &String| match written.trim_start().starts_with('{') {
            true => serde_json::from_str(written),
            false => serde_json::from_value(serde_json::json!({ "endpoint": written })),
        };
        let open: Result<_, _> = self.open.iter().map(opening).collect();
        let later_header = |written: &String| {
            let (name, value) = written.split_once('=')?;
            Some((name.trim().to_owned(), value.trim().to_owned()))
        };
        let later_headers: Option<_> = self.later_header.iter().map(later_header).collect();
        let reply = self.reply.as_deref().map(serde_json::from_str).transpose();
        Ok(Config {
            endpoint,
            auth: self.auth()?,
            open: open.context(r#"--open takes a path, or JSON such as {"endpoint": "/login", "bodyTemplate": {…}}"#)?,
            reply: reply.context(r#"--reply takes JSON such as {"table": "messages", "where": {"ticket_id": "{{ticket.id}}"}, "column": "body"}"#)?,
            protocol: self.protocol,
            target: self.target,
            stream: self.stream,
            stream_end: self.stream_end,
            send_policy: self.send_policy,
            send_principal: self.no_send_principal.then_some(false),
            caller: self.caller.map(|who| match who {
                CallerArg::Customer => Caller::Customer,
                CallerArg::Backend => Caller::Backend,
            }),
            later_template: self.later_template.map(Into::into),
            later_endpoint: self.later_endpoint,
            headers: headers(&self.header)?,
            later_headers: later_headers.context("--later-header takes a header's name and its value, as in x-session-id={{header.x-session-id}}")?,
            tls: network.tls(),
            allowed_hosts: network.allow_host.clone(),
            method: self.method.map(|method| match method {
                MethodArg::Get => Method::Get,
                MethodArg::Post => Method::Post,
                MethodArg::Put => Method::Put,
            }),
            body_format: self.body_format.map(|format| match format {
                BodyFormatArg::Json => BodyFormat::Json,
                BodyFormatArg::Form => BodyFormat::Form,
                BodyFormatArg::Multipart => BodyFormat::Multipart,
            }),
            body_template: self.body_template.map(Into::into),
            claim_path: self.claim_path,
            completion: self.completion.map(|mode| match mode {
                CompletionMode::Response => Completion::Response,
                CompletionMode::Poll => Completion::Poll,
                CompletionMode::Settle => Completion::Settle,
            }),
            ..Config::default()
        })
    }
}

/// Each tenant's headers, from `TENANT:NAME=SECRET`.
pub fn tenant_headers(written: &[String]) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
    let mut by_tenant = BTreeMap::<&str, Vec<String>>::new();
    for written in written {
        let name_ends = written.find('=').unwrap_or(written.len());
        let colon = written[..name_ends].rfind(':').context(
            "--tenant-header takes a tenant, a header's name and a secret's name, as in alder:authorization=ALDER_TOKEN",
        )?;
        (by_tenant.entry(written[..colon].trim()).or_default()).push(written[colon + 1..].into());
    }
    let entry = |(tenant, written): (&str, Vec<String>)| Ok((tenant.into(), headers(&written)?));
    by_tenant.into_iter().map(entry).collect()
}

/// Not a value parser: clap would print the argument, which may be a secret.
pub fn headers(written: &[String]) -> Result<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for header in written {
        let (name, secret) = header.split_once('=').context(
            "--header takes a header's name and a secret's name, as in authorization=AGENT_TOKEN",
        )?;
        let earlier = headers.insert(name.trim().into(), secret.trim().into());
        ensure!(earlier.is_none(), "--header names one header twice");
    }
    Ok(headers)
}
