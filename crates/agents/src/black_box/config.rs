//! A black-box agent's settings, and the checks that need no request.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use rigorrun_io::tls::TlsConfig;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::{self, Address, Hosts};
use super::body::{Template, names_a_ticket};
use super::claim::ClaimPath;
use super::request::Body;
use super::templates::Templates;
use super::{Auth, Opening, Protocol};
use crate::ConfigError;
use crate::error::error_at;
use crate::reply_row::ReplyRow;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "BlackBox")]
pub struct Config {
    pub endpoint: String,
    /// Hosts to reach over https; or, as `http://agent:8000`, one address on a private network.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "TlsConfig::is_empty")]
    pub tls: TlsConfig,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_format: Option<BodyFormat>,
    /// Header names to the names of secrets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_template: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion: Option<Completion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settle_quiet_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// The protocol's model, assistant or app.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Asks for a streamed answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stream: bool,
    /// The event that ends a stream in no protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_end: Option<String>,
    /// With a protocol: sends the project's policy too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub send_policy: bool,
    /// False keeps the identity out of the ticket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send_principal: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<Caller>,
    /// The body of every turn but the first. It may also name `answer.…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later_template: Option<Value>,
    /// The address of every turn but the first, or a path on the same host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later_endpoint: Option<String>,
    /// Headers that name the conversation, such as `x-session-id: "{{header.x-session-id}}"`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub later_headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<Opening>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<ReplyRow>,
}

/// With GET, the ticket goes in the address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    Get,
    #[default]
    Post,
    Put,
}

impl From<Method> for reqwest::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Get => Self::GET,
            Method::Post => Self::POST,
            Method::Put => Self::PUT,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BodyFormat {
    #[default]
    Json,
    Form,
    Multipart,
}

/// Who calls a protocol's endpoint in production.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Caller {
    /// The customer's own client, which receives tool results and gives approvals.
    Customer,
    /// An application, which shows the customer only the agent's messages.
    Backend,
}

/// An agent that speaks `rigorrun/agent/2` over HTTP.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HttpConfig {
    pub endpoint: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "TlsConfig::is_empty")]
    pub tls: TlsConfig,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}

impl From<HttpConfig> for Config {
    fn from(
        HttpConfig {
            endpoint,
            allowed_hosts,
            tls,
            headers,
        }: HttpConfig,
    ) -> Self {
        Self {
            endpoint,
            allowed_hosts,
            tls,
            headers,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Completion {
    #[default]
    Response,
    Poll,
    Settle,
}

const MAX_SETTLE_MS: u64 = 3_600_000;

impl Config {
    /// An address with `${NAME}` in it is checked in full only when it is used.
    pub fn check(&self) -> Result<(), ConfigError> {
        let later = self.later_endpoint.iter().map(|it| ("laterEndpoint", it));
        let opening = self.open.iter().map(|it| ("open", &it.endpoint));
        let addresses = [("endpoint", &self.endpoint)]
            .into_iter()
            .chain(later)
            .chain(opening);
        let mut texts = addresses
            .clone()
            .map(|(_, it)| it)
            .chain(&self.allowed_hosts);
        if texts.any(|text| text.contains("${")) {
            for (key, address) in addresses {
                address::refuse_credentials(address).map_err(error_at(key))?;
            }
        } else {
            let (endpoint, hosts) = self.address()?;
            Templates::new(self, &endpoint, &hosts)?;
        }
        check_headers(&self.headers).map_err(error_at("headers"))?;
        let key = self.tls.client_key.as_deref();
        key.map_or(Ok(()), check_secret_name)
            .map_err(error_at("tls"))?;
        self.auth
            .iter()
            .try_for_each(Auth::check)
            .map_err(error_at("auth"))?;
        self.open
            .iter()
            .try_for_each(Opening::check)
            .map_err(error_at("open"))?;
        self.check_combinations()?;
        if self.settle_quiet_ms > Some(MAX_SETTLE_MS) {
            let message = format!("this is in milliseconds, and at most {MAX_SETTLE_MS}");
            return Err(error_at("settleQuietMs")(message));
        }
        self.bodies()?;
        self.claim_path().map(drop)
    }

    fn check_combinations(&self) -> Result<(), ConfigError> {
        let has_target = self.target.as_ref().is_some_and(|it| !it.trim().is_empty());
        let (misplaced, why) = match self.protocol {
            Some(protocol) => {
                let name = protocol.name();
                match (protocol.needs_target(), has_target) {
                    (Some(what), false) => {
                        let message = Diagnostic::new(format!(
                            "{name} needs the name of the {what}: give it with "
                        ))
                        .and(Setting::Target)
                        .and(" (in a project: `target`)");
                        return Err(error_at("protocol")(message));
                    }
                    (None, true) => {
                        return Err(error_at("target")(format!(
                            "{name} takes no target; leave it out"
                        )));
                    }
                    _ => {}
                }
                let keys = vec![
                    ("laterTemplate", self.later_template.is_some()),
                    ("laterEndpoint", self.later_endpoint.is_some()),
                    ("laterHeaders", !self.later_headers.is_empty()),
                    ("method", self.method.is_some_and(|it| it != Method::Post)),
                    ("bodyFormat", self.sends_fields()),
                    ("streamEnd", self.stream_end.is_some()),
                    ("completion", self.completion == Some(Completion::Poll)),
                ];
                (
                    keys,
                    Diagnostic::new(
                        "is for an endpoint's own format, and the protocol settles it; leave it out",
                    ),
                )
            }
            None => {
                let keys = vec![
                    ("target", has_target),
                    ("sendPolicy", self.send_policy),
                    ("caller", self.caller.is_some()),
                ];
                (
                    keys,
                    Diagnostic::new("goes with a protocol: name one with ")
                        .and(Setting::Protocol)
                        .and(" (in a project: `protocol`)"),
                )
            }
        };
        match misplaced.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => Err(error_at(key)(Diagnostic::new(format!("`{key}` ")).and(why))),
            None => Ok(()),
        }
    }

    pub(super) fn is_get(&self) -> bool {
        self.method == Some(Method::Get)
    }

    fn sends_fields(&self) -> bool {
        self.body_format.is_some_and(|it| it != BodyFormat::Json)
    }

    /// A filled template as it is sent.
    pub(super) fn body(&self, filled: Value) -> Body {
        match self.body_format.unwrap_or_default() {
            BodyFormat::Json => Body::Json(filled),
            BodyFormat::Form => Body::Form(filled),
            BodyFormat::Multipart => Body::Multipart(filled),
        }
    }

    /// Whether the address, the method and the body's format go together.
    pub(super) fn check_transport(&self, endpoint: &Address) -> Result<(), ConfigError> {
        let refuse = |keys: &[(&'static str, bool)], why: &str| match keys.iter().find(|it| it.1) {
            Some((key, _)) => Err(error_at(key)(format!("`{key}` {why}; leave it out"))),
            None => Ok(()),
        };
        if endpoint.is_socket {
            let keys = [
                ("protocol", self.protocol.is_some()),
                ("method", self.method.is_some_and(|it| it != Method::Post)),
                ("bodyFormat", self.sends_fields()),
                ("laterEndpoint", self.later_endpoint.is_some()),
                ("completion", self.completion == Some(Completion::Poll)),
            ];
            return refuse(&keys, "does not go with a WebSocket");
        }
        if self.protocol.is_some() {
            return Ok(());
        }
        if self.is_get() {
            let keys = [
                ("bodyTemplate", self.body_template.is_some()),
                ("laterTemplate", self.later_template.is_some()),
                ("bodyFormat", self.sends_fields()),
            ];
            refuse(&keys, "is for a body, and a GET has none")?;
            if !names_a_ticket(&endpoint.names) {
                return Err(error_at("endpoint")(
                    "with GET the ticket goes in the address: end it with ?q={{task.text}}",
                ));
            }
        }
        if self.sends_fields() && self.body_template.is_none() {
            let message = Diagnostic::new("name the form's fields with ")
                .and(Setting::BodyTemplate.set_to(r#"{"message": "{{task.text}}"}"#));
            return Err(error_at("bodyFormat")(message));
        }
        Ok(())
    }

    pub(super) fn address(&self) -> Result<(Address, Hosts), ConfigError> {
        let hosts = Hosts::new(&self.allowed_hosts).map_err(error_at("allowedHosts"))?;
        let address = Address::of_agent(&self.endpoint, &hosts).map_err(error_at("endpoint"))?;
        Ok((address, hosts))
    }

    /// The templates of the first turn, and of later ones.
    pub(super) fn bodies(&self) -> Result<(Option<Template>, Option<Template>), ConfigError> {
        let read = |written: &Value| match (Template::new(written)?, self.protocol) {
            (template, Some(_)) if !template.body.is_object() => {
                Err("with a protocol, the body template is an object of members to add".to_owned())
            }
            (template, None) if self.sends_fields() && !template.body.is_object() => Err(
                "for a form, the body template is an object with a member for each field".into(),
            ),
            (template, None) if !template.sends_a_ticket() => {
                Err("the body template sends no ticket; add \"{{task.text}}\"".into())
            }
            (template, _) => Ok(template),
        };
        let first = self.body_template.as_ref().map(read).transpose();
        let later = self.later_template.as_ref().map(read).transpose();
        Ok((
            first.map_err(error_at("bodyTemplate"))?,
            later.map_err(error_at("laterTemplate"))?,
        ))
    }

    pub(super) fn claim_path(&self) -> Result<ClaimPath, ConfigError> {
        ClaimPath::new(self.claim_path.as_deref().unwrap_or("message"))
            .map_err(error_at("claimPath"))
    }
}

pub(super) fn check_headers(headers: &BTreeMap<String, String>) -> Result<(), String> {
    headers.iter().try_for_each(|(header, secret)| {
        HeaderName::try_from(header).map_err(|_| "a header's name is letters, digits and `-`")?;
        check_secret_name(secret)
    })
}

/// The message never repeats the name: it may be the secret itself, typed in its place.
pub fn check_secret_name(name: &str) -> Result<(), String> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && name.len() <= 64 && !address::looks_like_a_key(name) {
        return Ok(());
    }
    Err(
        "give the name of a secret, such as AGENT_TOKEN (letters, digits and `_`), never its \
         value; store the value with `rigorrun secrets set AGENT_TOKEN`"
            .into(),
    )
}
