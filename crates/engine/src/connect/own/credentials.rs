//! The secrets that connections are given, kept so that a record can mask them.

use std::collections::BTreeMap;

use anyhow::Result;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rigorrun_project::secrets;
use secrecy::{ExposeSecret, SecretString};

use super::Opened;

impl Opened {
    /// Those that the connections were given.
    pub fn secrets(&self) -> &[SecretString] {
        &self.secrets
    }

    pub(super) fn secret(&mut self, name: &str) -> Result<SecretString> {
        let secret = secrets::get(name)?;
        self.secrets.push(secret.clone());
        Ok(secret)
    }

    pub(super) fn headers(&mut self, names: &BTreeMap<String, String>) -> Result<HeaderMap> {
        let header = |(header, secret): (&String, &String)| {
            let mut value = HeaderValue::from_str(self.secret(secret)?.expose_secret())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(header)?, value))
        };
        names.iter().map(header).collect()
    }
}

/// As written and as decoded: an agent that shares the database may repeat either.
pub(super) fn passwords_in(address: &str) -> Vec<SecretString> {
    let url = url::Url::parse(address).ok();
    let written = url.as_ref().and_then(|url| url.password());
    let decoded = written.map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
    decoded
        .iter()
        .map(|it| &**it)
        .chain(written)
        .map(SecretString::from)
        .collect()
}
