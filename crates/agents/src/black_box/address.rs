//! Where tickets may go. No message here repeats a query or a password.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rigorrun_io::address::is_local;
use rigorrun_io::log;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::sensitive::{is_secret_parameter, url_passwords};
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, text_of};
use url::{Position, Url};

use super::body::{TemplateValues, known_names};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

const KEY_PREFIXES: [&str; 4] = ["sk_", "rk_", "pk_", "whsec_"];

/// The hosts off this machine that the user has named.
pub(super) struct Hosts(Vec<String>);

impl Hosts {
    pub fn new(written: &[String]) -> Result<Self, String> {
        let host = |written: &String| {
            let text = expand(written)?;
            let bare = text.trim().trim_start_matches("https://");
            let url = Url::parse(&format!("https://{bare}")).ok();
            let host = url.and_then(|url| url.host_str().map(str::to_owned));
            (host.filter(|host| !host.contains('*')))
                .ok_or_else(|| "name each host in full, such as staging.example.com".to_owned())
        };
        written.iter().map(host).collect::<Result<_, _>>().map(Self)
    }

    pub fn lists(&self, url: &Url) -> bool {
        (self.0.iter()).any(|host| url.host_str() == Some(host))
    }

    pub fn admit(&self, url: &Url) -> Result<(), Diagnostic> {
        let host = url.host_str().unwrap_or_default();
        if !matches!(url.scheme(), "http" | "https") {
            Err("an address starts with http:// or https://".into())
        } else if !url.username().is_empty() || url.password().is_some() {
            Err(credentials("a user name or password"))
        } else if is_local(url) {
            Ok(())
        } else if url.scheme() != "https" {
            Err(format!(
                "{host} is off this machine, so it must be reached over https; for an agent on \
                 this machine, use 127.0.0.1"
            )
            .into())
        } else if !self.lists(url) {
            Err(
                Diagnostic::new(format!("{host} is off this machine: allow it with "))
                    .and(Setting::AllowedHost.set_to(host))
                    .and(" (in a project: `allowedHosts`)"),
            )
        } else {
            Ok(())
        }
    }
}

/// An address whose path and query may hold placeholders.
pub(super) struct Address {
    text: String,
    /// With its placeholders as they are written.
    pub url: Url,
    pub names: Vec<String>,
}

impl Address {
    pub fn new(written: &str, hosts: &Hosts) -> Result<Self, Diagnostic> {
        let text = expand(written.trim())?;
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
            url: endpoint(written, hosts)?,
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
        match self.names.is_empty() {
            true => without_query(self.url.as_str()).into(),
            false => without_query(&self.text).into(),
        }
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

fn endpoint(written: &str, hosts: &Hosts) -> Result<Url, Diagnostic> {
    let text = expand(written)?;
    let url = Url::parse(&text).map_err(|error| {
        format!("this is not an address ({error}); write it like http://127.0.0.1:8000/")
    })?;
    // A value from the environment may be a key under any name, and an answer may repeat it.
    for (_, value) in url.query_pairs() {
        if written.contains("${") && !written.contains(&*value) {
            log::hide(&value);
        }
    }
    refuse_credentials(&text)?;
    hosts.admit(&url)?;
    Ok(url)
}

/// For a system that a project reads: the same rules, but naming its address allows its host.
pub fn system_address(written: &str) -> Result<String, Diagnostic> {
    let text = expand(written)?;
    let host = Url::parse(&text)
        .ok()
        .and_then(|url| url.host_str().map(str::to_owned));
    endpoint(written, &Hosts(Vec::from_iter(host))).map(|_| text)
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
        is_secret_parameter(&name) || looks_like_a_key(&name) || looks_like_a_key(&value)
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
