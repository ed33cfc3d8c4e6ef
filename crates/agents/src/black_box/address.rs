//! Where tickets may go. No message here repeats a query or a password.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rigorrun_io::address::is_local;
use rigorrun_io::{log, private_network};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::sensitive::{is_secret_parameter, url_passwords};
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, text_of};
use url::{Origin, Position, Url};

use super::body::{TemplateValues, known_names};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

const KEY_PREFIXES: [&str; 4] = ["sk_", "rk_", "pk_", "whsec_"];

/// The places off this machine that the user has named.
#[derive(Default)]
pub(super) struct Hosts {
    /// For https, on any port.
    names: Vec<String>,
    /// For plain http, which the client sends only to a private network.
    plain: Vec<Origin>,
    /// No setting could allow plain http.
    is_https_only: bool,
}

impl Hosts {
    pub fn new(written: &[String]) -> Result<Self, String> {
        let mut hosts = Self::default();
        for written in written {
            let text = expand(written)?.trim().to_lowercase();
            let text = as_http(&text).unwrap_or(text);
            let url = match text.contains("://") {
                true => Url::parse(&text),
                false => Url::parse(&format!("https://{text}")),
            };
            let url = url.ok();
            match url
                .as_ref()
                .and_then(|it| Some((it, it.scheme(), it.host_str()?)))
            {
                Some((_, "https", host)) if !host.contains('*') => hosts.names.push(host.into()),
                Some((url, "http", host)) if !host.contains('*') => {
                    private_network::check_literal(url).map_err(|it| it.to_string())?;
                    hosts.plain.push(url.origin());
                }
                _ => {
                    return Err("name each host in full, such as staging.example.com, or \
                                http://agent:8000 for plain http"
                        .into());
                }
            }
        }
        Ok(hosts)
    }

    pub fn lists(&self, url: &Url) -> bool {
        let is_named = (self.names.iter()).any(|host| url.host_str() == Some(host));
        is_named && (url.scheme() == "https" || is_local(url)) || self.plain.contains(&url.origin())
    }

    pub fn admit(&self, url: &Url) -> Result<(), Diagnostic> {
        let host = url.host_str().unwrap_or_default();
        let allow = |why: String, value: &str| {
            Err(Diagnostic::new(why)
                .and(Setting::AllowedHost.set_to(value))
                .and(" (in a project: `allowedHosts`)"))
        };
        let needs_https = format!("{host} is off this machine, so it must be reached over https");
        if !matches!(url.scheme(), "http" | "https") {
            Err("an address starts with http:// or https://".into())
        } else if !url.username().is_empty() || url.password().is_some() {
            Err(credentials("a user name or password"))
        } else if is_local(url) || self.lists(url) {
            Ok(())
        } else if url.scheme() == "https" {
            allow(format!("{host} is off this machine: allow it with "), host)
        } else if self.is_https_only || private_network::check_literal(url).is_err() {
            Err(format!("{needs_https}; for a server on this machine, use 127.0.0.1").into())
        } else {
            allow(
                format!(
                    "{needs_https}. On a private network, such as Compose's, allow plain http with "
                ),
                &url.origin().ascii_serialization(),
            )
        }
    }
}

/// The address at which a WebSocket's handshake is made, if this is a WebSocket's.
fn as_http(address: &str) -> Option<String> {
    let (scheme, rest) = address.split_once("://")?;
    match &*scheme.to_lowercase() {
        "ws" => Some(format!("http://{rest}")),
        "wss" => Some(format!("https://{rest}")),
        _ => None,
    }
}

/// An address whose path and query may hold placeholders.
pub(super) struct Address {
    text: String,
    /// With its placeholders as they are written.
    pub url: Url,
    pub names: Vec<String>,
    /// It was written with ws:// or wss://, and is held with http:// or https://.
    pub is_socket: bool,
}

impl Address {
    /// The address that takes tickets, which alone may be a WebSocket's.
    pub fn of_agent(written: &str, hosts: &Hosts) -> Result<Self, Diagnostic> {
        let text = expand(written.trim())?;
        let handshake = as_http(&text);
        Ok(Self {
            is_socket: handshake.is_some(),
            ..Self::expanded(written, handshake.unwrap_or(text), hosts)?
        })
    }

    fn new(written: &str, hosts: &Hosts) -> Result<Self, Diagnostic> {
        Self::expanded(written, expand(written.trim())?, hosts)
    }

    fn expanded(written: &str, text: String, hosts: &Hosts) -> Result<Self, Diagnostic> {
        if text
            .splitn(4, ['/', '?'])
            .take(3)
            .any(|it| it.contains("{{"))
        {
            return Err(
                "a placeholder may stand in an address's path or query, never in its host".into(),
            );
        }
        Ok(Self {
            url: endpoint(written, &text, hosts)?,
            is_socket: false,
            names: known_names(&text.as_str().into())?,
            text,
        })
    }

    /// Another address: a whole one, or a path on this one's host.
    pub fn join(&self, written: &str, hosts: &Hosts) -> Result<Self, Diagnostic> {
        match written.trim() {
            path if path.starts_with('/') => Self::new(
                &format!("{}{path}", &self.url[..Position::BeforePath]),
                hosts,
            ),
            whole => Self::new(whole, hosts),
        }
    }

    pub fn shown(&self) -> String {
        let shown = match self.names.is_empty() {
            true => without_query(self.url.as_str()),
            false => without_query(&self.text),
        };
        match self.is_socket {
            true => shown.replacen("http", "ws", 1),
            false => shown.into(),
        }
    }

    pub fn names_in_path(&self) -> Vec<String> {
        template::names(&without_query(&self.text).into())
    }

    /// Without the query's parameters that hold a placeholder.
    pub fn without_placeholder_parameters(&self) -> Url {
        let mut url = self.url.clone();
        let pairs = self.url.query().unwrap_or_default().split('&');
        let query = Vec::from_iter(pairs.filter(|it| !it.contains("{{"))).join("&");
        url.set_query(Some(query.as_str()).filter(|it| !it.is_empty()));
        url
    }

    /// Each value stays one path segment, or one value of the query.
    pub fn fill(&self, scope: &TemplateValues) -> Result<Url, String> {
        if self.names.is_empty() {
            return Ok(self.url.clone());
        }
        let mut values = Row::new();
        for name in &self.names {
            let placeholder = format!("{{{{{name}}}}}");
            let value = scope.fill(&placeholder.as_str().into())?;
            let text = text_of(&value);
            if value.is_null() || matches!(&*text, "" | "." | "..") {
                return Err(format!(
                    "`{placeholder}` has no value that an address can hold"
                ));
            }
            let encoded = utf8_percent_encode(&text, RESERVED);
            values.insert(name.clone(), encoded.to_string().into());
        }
        let mut text = self.text.clone();
        template::fill_text(&mut text, &values).map_err(|why| why.to_string())?;
        Url::parse(&text).map_err(|error| error.to_string())
    }
}

/// `text` is `written` with its variables expanded.
fn endpoint(written: &str, text: &str, hosts: &Hosts) -> Result<Url, Diagnostic> {
    let url = Url::parse(text).map_err(|error| {
        format!("this is not an address ({error}); write it like http://127.0.0.1:8000/")
    })?;
    // A value from the environment may be a key under any name, and an answer may repeat it.
    for (_, value) in url.query_pairs() {
        if written.contains("${") && !written.contains(&*value) {
            log::hide(&value);
        }
    }
    refuse_credentials(text)?;
    hosts.admit(&url)?;
    Ok(url)
}

/// For a system that a project reads: the same rules, but naming its address allows its host.
pub fn system_address(written: &str) -> Result<String, Diagnostic> {
    let hosts = Hosts {
        is_https_only: true,
        ..Hosts::default()
    };
    named_address(written, hosts)
}

/// Like `system_address`, for a connection whose `allowedHosts` may allow plain http.
pub fn api_address(written: &str, allowed_hosts: &[String]) -> Result<String, Diagnostic> {
    named_address(written, Hosts::new(allowed_hosts)?)
}

fn named_address(written: &str, mut hosts: Hosts) -> Result<String, Diagnostic> {
    let text = expand(written)?;
    let url = Url::parse(&text).ok();
    (hosts.names).extend(url.and_then(|url| url.host_str().map(str::to_owned)));
    endpoint(written, &text, &hosts).map(|_| text)
}

/// Works on the text, so that it also covers an address that still holds `${NAME}`.
pub(super) fn refuse_credentials(address: &str) -> Result<(), Diagnostic> {
    let (path, query) = address.split_once(['?', '#']).unwrap_or((address, ""));
    if path
        .split('/')
        .nth(2)
        .is_some_and(|host| host.contains('@'))
        || !url_passwords(address).is_empty()
    {
        return Err(credentials("a user name or password"));
    }
    let in_query = url::form_urlencoded::parse(query.as_bytes()).any(|(name, value)| {
        // A browser's WebSocket can send no header, so a login's token often goes in the address.
        let is_filled_later = value.starts_with("{{") && value.ends_with("}}");
        is_secret_parameter(&name) && !is_filled_later
            || looks_like_a_key(&name)
            || looks_like_a_key(&value)
    });
    if in_query || path.split('/').any(looks_like_a_key) {
        return Err(credentials("what looks like a key"));
    }
    Ok(())
}

fn credentials(what: &str) -> Diagnostic {
    let cause =
        format!("the address holds {what}, which would end up in files and logs: send it with ");
    Diagnostic::new(cause).and(Setting::Credential)
}

pub(super) fn looks_like_a_key(value: &str) -> bool {
    KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
}

/// An address as it is always shown.
pub fn without_query(address: &str) -> &str {
    address.split(['?', '#']).next().unwrap_or_default()
}

/// An address with only those parameters whose value is a placeholder, and so is no secret.
pub(super) fn with_placeholders_only(address: &str) -> String {
    let query = address.split_once('?').map_or("", |(_, query)| query);
    let is_placeholder = |pair: &&str| pair.contains("={{") && pair.ends_with("}}");
    match Vec::from_iter(query.split('&').filter(is_placeholder)).join("&") {
        query if query.is_empty() => without_query(address).into(),
        query => format!("{}?{query}", without_query(address)),
    }
}

fn expand(written: &str) -> Result<String, String> {
    let mut chunks = written.split("${");
    let mut text = chunks.next().unwrap_or_default().to_owned();
    for piece in chunks {
        let (name, rest) = piece.split_once('}').ok_or("`${` needs a closing `}`")?;
        let value = std::env::var(name).ok().filter(|value| !value.is_empty());
        text += &value.ok_or_else(|| format!("set the environment variable {name}"))?;
        text += rest;
    }
    Ok(text)
}
