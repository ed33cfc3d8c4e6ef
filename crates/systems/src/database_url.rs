//! The URL of a database server, as its own tools, ORMs and JDBC write it.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::Url;

use crate::SystemError;

pub type Parameters = BTreeMap<String, String>;

pub struct Dialect {
    /// The usual one comes first.
    pub schemes: &'static [&'static str],
    pub default_port: &'static str,
}

impl Dialect {
    /// Quotes no part of the URL, since any part of a malformed one may be the password.
    pub fn malformed(&self) -> SystemError {
        SystemError::Refused(format!(
            "the database URL is not of the form {}://USER:PASSWORD@HOST:PORT/DATABASE; \
             percent-encode any `/`, `?` or `@` in the password",
            self.schemes[0]
        ))
    }
}

/// Every part of the URL, under libpq's name for it.
pub fn parameters(url: &str, dialect: &Dialect) -> Option<Parameters> {
    let (scheme, rest) = url.strip_prefix("jdbc:").unwrap_or(url).split_once("://")?;
    let scheme = scheme.split('+').next()?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    if !dialect.schemes.contains(&scheme) || database.contains('@') {
        return None;
    }
    let servers = servers.split(',').map(|server| {
        let split = server.rsplit_once(':').filter(|_| !server.ends_with(']'));
        let (host, port) = split.unwrap_or((server, dialect.default_port));
        (host.trim_matches(['[', ']']), port)
    });
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut parts = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for part in query.split('&').filter(|part| !part.is_empty()) {
        let (name, value) = part.split_once('=')?;
        // A stray `@` means that a `?` in the password was taken for the query's.
        let is_stray = |(_, after): (&str, &str)| match name {
            "user" => after.contains(['/', ':']),
            _ => !["password", "sslrootcert"].contains(&name),
        };
        if part.rsplit_once('@').is_some_and(is_stray) {
            return None;
        }
        parts.push((name, value));
    }
    let decode = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    (parts.into_iter().filter(|(_, value)| !value.is_empty()))
        .map(|(name, value)| Some((decode(name)?, decode(value)?)))
        .collect()
}

/// The URL's password, decoded and as written. An agent that shares the database may repeat either.
pub fn password_spellings(url: &str, dialect: &Dialect) -> Vec<SecretString> {
    let parsed = Url::parse(url.strip_prefix("jdbc:").unwrap_or(url)).ok();
    let written = parsed.as_ref().and_then(Url::password).map(String::from);
    let decoded = parameters(url.trim(), dialect).and_then(|mut it| it.remove("password"));
    decoded.into_iter().chain(written).map(Into::into).collect()
}

/// Whatever a password holds, its end is never taken for a part of the URL that errors show.
#[cfg(feature = "fuzzing")]
pub fn check_password_is_hidden(
    text: &str,
    dialect: &Dialect,
    parse: impl Fn(&str) -> Option<Parameters>,
) {
    const END: &str = "7thEnd0fThePassw0rd";
    parse(text);
    let url = format!("{}://ana:{text}{END}@db.example/shop", dialect.schemes[0]);
    let Some(parts) = parse(&url).filter(|_| !text.contains("0fThe")) else {
        return;
    };
    let get = |name: &str| parts.get(name).map(String::as_str);
    let shown = [get("host"), get("port"), get("dbname").or(get("user"))];
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    if get("port").is_none_or(|ports| ports.split(',').all(is_port)) {
        assert!(
            !shown.iter().flatten().any(|it| it.contains(END)),
            "{parts:?}"
        );
    }
}
