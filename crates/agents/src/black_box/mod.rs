//! An agent behind an HTTP endpoint, whose calls we do not see.

mod address;
mod auth;
mod body;
mod chunks;
mod claim;
mod config;
mod events;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod later_headers;
mod opening;
mod options;
mod parser;
mod preview;
mod probe;
mod protocol;
mod reply;
mod request;
mod shape;
mod socket;
mod templates;
mod tenants;
mod turn;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap};
use rigorrun_io::http::Clients;
use rigorrun_judge::case::Principal;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::Reason;
use secrecy::{ExposeSecret, SecretString};

pub use crate::reply_row::ReplyRow;
pub use address::{api_address, system_address, without_query};
pub use auth::{Auth, PrincipalHeaders};
pub use config::{BodyFormat, Caller, Completion, Config, HttpConfig, Method, check_secret_name};
pub use opening::Opening;
pub use preview::{Preview, preview};
pub use protocol::Protocol;

use crate::agent::DEFAULT_SETTLE;
use crate::command::Command;
use crate::envelope::encode;
use crate::error::error_at;
use crate::session::AgentSession;
use crate::{Agent, Answer, ConfigError, Task};
use address::{Address, Hosts};
use auth::{RecentSecrets, set_header};
use claim::ClaimPath;
use reply::TurnError;
use request::{Body, Request};
use templates::Templates;
use tenants::PrintedHeaders;
use turn::Turn;

pub struct BlackBox {
    config: Config,
    clients: Clients,
    endpoint: Address,
    hosts: Hosts,
    headers: HeaderMap,
    /// One map for each entry of `auth.principals`.
    principal_headers: Vec<HeaderMap>,
    auth_command: Option<Command>,
    printed_headers: PrintedHeaders,
    /// The secrets that opening requests name, by placeholder.
    opening_secrets: BTreeMap<String, SecretString>,
    recent_secrets: RecentSecrets,
    templates: Templates,
    claim_path: ClaimPath,
    /// It speaks `rigorrun/agent/2`.
    is_proxied: bool,
    advice: OnceLock<Diagnostic>,
}

impl BlackBox {
    /// An auth command and relative paths start in `folder`. `secret` gives a secret's value by its name.
    pub fn new(
        config: &Config,
        folder: &Path,
        mut secret: impl FnMut(&str) -> Result<SecretString, String>,
    ) -> Result<Self, ConfigError> {
        config.check()?;
        let (endpoint, hosts) = config.address()?;
        let templates = Templates::new(config, &endpoint, &hosts)?;
        let mut opening_secrets = BTreeMap::new();
        let bodies = templates.opening.iter().flat_map(|it| &it.body);
        for name in bodies.flat_map(|it| &it.names) {
            if let Some(secret_name) = name.strip_prefix("secret.") {
                opening_secrets
                    .insert(name.clone(), secret(secret_name).map_err(error_at("open"))?);
            }
        }
        let key = config.tls.client_key.as_deref().map(&mut secret);
        let key = key.transpose().map_err(error_at("tls"))?;
        let certificates = config.tls.load(folder, key.as_ref());
        let mut headers_of = |named: &BTreeMap<String, String>| {
            let mut headers = HeaderMap::new();
            for (name, secret_name) in named {
                if !set_header(&mut headers, name, secret(secret_name)?.expose_secret()) {
                    return Err(format!(
                        "{secret_name} has a line break; set it again, as one line"
                    ));
                }
            }
            Ok(headers)
        };
        let auth = config.auth.clone().unwrap_or_default();
        let by_principal = auth.principals.iter().map(|it| headers_of(&it.headers));
        let principal_headers = by_principal
            .collect::<Result<_, _>>()
            .map_err(error_at("auth"))?;
        Ok(Self {
            clients: Clients::new(certificates.map_err(error_at("tls"))?),
            headers: headers_of(&config.headers).map_err(error_at("headers"))?,
            auth_command: (!auth.command.is_empty()).then(|| Command {
                words: auth.command,
                folder: folder.into(),
            }),
            claim_path: config.claim_path()?,
            config: config.clone(),
            recent_secrets: RecentSecrets::default(),
            printed_headers: PrintedHeaders::default(),
            is_proxied: false,
            advice: OnceLock::new(),
            principal_headers,
            opening_secrets,
            templates,
            endpoint,
            hosts,
        })
    }

    /// The same endpoint, speaking `rigorrun/agent/2`.
    pub fn into_http_agent(self) -> Self {
        Self {
            is_proxied: true,
            ..self
        }
    }

    /// Who calls this endpoint in production, if that is known.
    fn caller(&self) -> Option<Caller> {
        let is_in_doubt = self
            .config
            .protocol
            .is_some_and(Protocol::may_serve_a_backend);
        (self.config.caller).or((!is_in_doubt).then_some(Caller::Customer))
    }

    fn expects_a_claim(&self) -> bool {
        self.config.protocol.is_none() && self.config.reply.is_none()
    }

    /// Adds the credentials, which go only to the agent's own origin and the hosts that the user
    /// allowed.
    fn prepare(
        &self,
        request: Request,
        session: &AgentSession,
    ) -> Result<RequestBuilder, TurnError> {
        let (url, state) = (request.url, session.state());
        let mut credentials = HeaderMap::new();
        if url.origin() == self.endpoint.url.origin() || self.hosts.lists(&url) {
            credentials.extend(self.headers.clone());
            credentials.extend(state.headers.clone());
            let given = credentials.get(COOKIE).and_then(|it| it.to_str().ok());
            let cookies = given
                .map(String::from)
                .into_iter()
                .chain(state.cookies.pairs_for(&url));
            let cookies: Vec<String> = cookies.collect();
            if !cookies.is_empty() {
                set_header(&mut credentials, COOKIE.as_str(), &cookies.join("; "));
            }
        }
        let client = self.clients.get(&url);
        let client = client.map_err(|why| TurnError::new(Reason::HarnessError, why))?;
        let mut builder = client.request(request.method, url);
        if let Some((content_type, body)) = request.body.encode() {
            builder = builder.header(CONTENT_TYPE, content_type).body(body);
        }
        let headers = request.headers.into_iter();
        Ok(
            (headers.fold(builder, |it, (name, value)| it.header(name, value)))
                .headers(credentials),
        )
    }
}

#[async_trait]
impl Agent for BlackBox {
    fn address(&self) -> Option<String> {
        Some(self.endpoint.shown())
    }

    fn settle(&self) -> Duration {
        // A bot's first reply may only say that it has started work.
        let may_go_on =
            self.config.completion == Some(Completion::Settle) || self.config.reply.is_some();
        let usual = match may_go_on {
            true => Duration::from_secs(5),
            false => DEFAULT_SETTLE,
        };
        self.config
            .settle_quiet_ms
            .map_or(usual, Duration::from_millis)
    }

    fn takes_later_turns(&self) -> bool {
        self.carries_later_turns()
    }

    fn is_told_the_principal(&self) -> bool {
        self.config.send_principal != Some(false)
    }

    fn has_own_credentials(&self, second: &Principal, first: &Principal) -> bool {
        self.has_headers_for(second, first)
    }

    fn why_no_second_tenant(&self, second: &Principal, first: &Principal) -> Option<String> {
        self.why_not_for(second, first)
    }

    fn reply_row(&self) -> Option<&ReplyRow> {
        self.config.reply.as_ref()
    }

    fn reply_filter(&self, task: &Task) -> Result<Row, ConfigError> {
        self.filter(&self.scope(task, false))
    }

    fn supplied(&self, task: &Task) -> Result<String, ConfigError> {
        let mut adapter = self.config.protocol.map(Protocol::adapter);
        let request = self.request(&task.without_history(), adapter.as_mut(), true)?;
        let mut supplied = match request.body {
            Body::Json(body) | Body::Form(body) | Body::Multipart(body) => encode(&body),
            Body::Encoded(json) => json,
            Body::None => String::new(),
        };
        if !self.endpoint.names.is_empty() || self.templates.later_address.is_some() {
            let url = request.url.as_str();
            let decoded = percent_decode_str(url).decode_utf8_lossy();
            supplied += url;
            if decoded != url {
                supplied.extend(["\n", &decoded]);
            }
        }
        let is_later =
            |name| (self.config.later_headers.keys()).any(|it| it.eq_ignore_ascii_case(name));
        for (_, value) in request.headers.iter().filter(|(name, _)| is_later(name)) {
            supplied.extend(["\n", value]);
        }
        let scope = self.scope(task, true);
        let opening = self.templates.opening.iter().filter(|_| task.turn() == 1);
        for step in opening {
            let names = step
                .body
                .iter()
                .flat_map(|it| &it.names)
                .chain(&step.address.names);
            let values =
                names.filter_map(|name| scope.fill(&format!("{{{{{name}}}}}").into()).ok());
            supplied.extend(values.map(|it| format!("\n{it}")));
        }
        Ok(supplied)
    }

    fn sends_any_task(&self) -> bool {
        let config = &self.config;
        self.templates.names.is_empty()
            && config.protocol.is_none()
            && config.auth.is_none()
            && config.open.is_empty()
            && config.reply.is_none()
    }

    fn preflight(&self, task: &Task, schema: &Schema) -> Result<(), ConfigError> {
        self.supplied(task)?;
        self.supplied(&task.followed_by("", "…"))?;
        let mut scope = self.scope(task, true);
        if let Some(reply) = &self.config.reply {
            reply.check(schema).map_err(error_at("reply"))?;
            self.filter(&scope)?;
        }
        scope.assume(self.opening_secrets.keys());
        for step in &self.templates.opening {
            step.request(&scope).map_err(error_at("open"))?;
        }
        let who = task.principal.clone().unwrap_or_default();
        // A placeholder that setup has yet to fill may match any entry.
        let is_unfilled = |it: &Option<String>| it.as_ref().is_some_and(|it| it.contains("{{"));
        match &self.config.auth {
            Some(auth) if auth.command.is_empty() && !is_unfilled(&who.tenant) => {
                let may_fit =
                    is_unfilled(&who.user) && auth.principals.iter().any(|it| it.user.is_some());
                auth.entry_for(&who)
                    .map(drop)
                    .or_else(|why| may_fit.then_some(()).ok_or(why))
            }
            _ => Ok(()),
        }
        .map_err(error_at("auth"))
    }

    async fn probe(&self, time_limit: Duration) -> Result<(), Diagnostic> {
        let tried = self.send_probe(time_limit).await;
        tried.map_err(|problem| {
            Diagnostic::new(format!("the agent at {} ", self.endpoint.shown())).and(problem)
        })
    }

    fn advice(&self) -> Option<Diagnostic> {
        self.advice.get().cloned()
    }

    fn needs_opening(&self, task: &Task) -> bool {
        let config = &self.config;
        let has_opening = |protocol: Protocol| {
            let opening = self.with_context(task, true, |it| protocol.adapter().opening(it));
            opening.is_ok_and(|it| it.is_some())
        };
        config.auth.is_some() || !config.open.is_empty() || config.protocol.is_some_and(has_opening)
    }

    async fn open(&self, task: &Task) -> Option<Answer> {
        if !self.needs_opening(task) {
            return None;
        }
        let mut busy = None;
        let opened = self.open_conversation(task, &mut busy).await;
        let secrets = std::mem::take(&mut task.session.state().secrets);
        let answer = Answer {
            secrets: self.recent_secrets.remember(secrets, ""),
            ..Answer::default()
        };
        let Err(stop) = opened else {
            return Some(answer);
        };
        let reason = busy.map_or(stop.reason, |_| Reason::AgentError);
        Some(Answer { busy, ..answer }.stopped(reason, format!("no ticket was sent: {}", stop.why)))
    }

    async fn send(&self, task: Task) -> Answer {
        Turn::execute(self, &task).await
    }
}
