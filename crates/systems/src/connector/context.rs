//! What a connector may use while it connects, and what it leaves for the run to hold.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rigorrun_io::address::is_local;
use rigorrun_io::listen::Listen;
use rigorrun_io::mcp::oauth::LoginStore;
use rigorrun_io::tls::{Certificates, TlsConfig};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use url::Url;

use super::lock::Locks;

/// The user's secrets, variables and private state folder.
pub trait UserEnvironment {
    fn secret(&self, name: &str) -> Result<SecretString>;

    /// A secret that is rewritten whenever its tokens are renewed.
    fn login_store(&self, name: &str) -> Box<dyn LoginStore>;

    /// Expands `${VARIABLE}`, and refuses an address that is unsafe or holds a credential.
    fn resolve_address(&self, written: &str) -> Result<String>;

    /// Like `resolve_address`, but `allowed_hosts` may allow plain http on a private network.
    fn resolve_api_address(&self, written: &str, allowed_hosts: &[String]) -> Result<String>;

    fn lock_file(&self, name: &str) -> Result<File>;

    /// The path and the text of a file in the state folder, which `generate` fills on first use.
    fn state_file(&self, name: &str, generate: fn() -> Result<String>)
    -> Result<(PathBuf, String)>;
}

/// Shared by all the connections of one run.
pub struct ConnectContext<'a> {
    /// Where relative paths and commands start.
    pub root: &'a Path,
    pub user: &'a dyn UserEnvironment,
    /// Where sinks and twins listen.
    pub listen: Listen,
    /// Shows the user a notice, such as that we are waiting for a lock.
    pub notify: Box<dyn Fn(&str) + 'a>,
    /// The secrets that were used so far. A record must mask them.
    pub secrets: Vec<SecretString>,
    pub locks: Locks,
}

impl<'a> ConnectContext<'a> {
    pub fn new(root: &'a Path, user: &'a dyn UserEnvironment) -> Self {
        Self {
            root,
            user,
            listen: Listen::default(),
            notify: Box::new(|_| {}),
            secrets: Vec::new(),
            locks: Locks::default(),
        }
    }

    /// Reads a secret, and adds it to those that are masked.
    pub fn use_secret(&mut self, name: &str) -> Result<SecretString> {
        let secret = self.user.secret(name)?;
        self.secrets.push(secret.clone());
        Ok(secret)
    }

    /// Resolves headers whose values are the names of secrets.
    pub(crate) fn use_headers(&mut self, names: &BTreeMap<String, String>) -> Result<HeaderMap> {
        let header = |(header, secret): (&String, &String)| {
            let mut value = HeaderValue::from_str(self.use_secret(secret)?.expose_secret())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(header)?, value))
        };
        names.iter().map(header).collect()
    }

    pub(crate) fn use_certificates(&mut self, tls: &TlsConfig) -> Result<Certificates> {
        let key = tls.client_key.as_deref().map(|it| self.use_secret(it));
        Ok(tls.load(self.root, key.transpose()?.as_ref())?)
    }

    /// Waits for this user's other runs on the system that `identity` names and `shown` describes.
    pub async fn lock(&mut self, identity: &str, shown: &str) -> Result<()> {
        let file = self
            .user
            .lock_file(&hex::encode(&Sha256::digest(identity)[..8]))?;
        let on_wait = || (self.notify)(&wait_notice(shown));
        Ok(self.locks.take(file, on_wait).await?)
    }

    /// Waits for any user's runs on a database file.
    pub(crate) async fn lock_beside(&mut self, database: &Path, shown: &str) -> Result<()> {
        let on_wait = || (self.notify)(&wait_notice(shown));
        Ok(self.locks.take_beside(database, on_wait).await?)
    }

    /// For a system that has a lock of its own.
    pub(crate) fn announce_wait(&self, shown: &str) {
        (self.notify)(&wait_notice(shown));
    }
}

/// A resolved address's origin and path, unless it is on this machine.
pub(crate) fn remote_address(resolved: &str) -> Result<Option<String>> {
    let url = Url::parse(resolved)?;
    let (origin, path) = (url.origin().ascii_serialization(), url.path());
    Ok((!is_local(&url)).then(|| origin + path.trim_end_matches('/')))
}

fn wait_notice(shown: &str) -> String {
    format!("Waiting for another run to finish with {shown}.")
}
