//! Named secrets: from the environment, the system keychain, or a file with mode 0600.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rigorrun_agents::black_box::check_secret_name;
use rigorrun_io::child::SECRET_PREFIX;
use rigorrun_io::limited;
use rigorrun_io::log;
use rigorrun_io::private_file;
use rigorrun_judge::diagnostic::{Diagnostic, Location};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::home;

/// Room for thousands of the longest secrets.
const MAX_FILE_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Environment,
    Keychain,
    File,
}

impl Store {
    pub fn word(self) -> &'static str {
        match self {
            Self::Environment => "environment",
            Self::Keychain => "keychain",
            Self::File => "file",
        }
    }
}

/// A keychain cannot be listed everywhere, so the file names every secret.
#[derive(Serialize, Deserialize)]
#[serde(tag = "store", rename_all = "lowercase")]
enum Stored {
    Keychain,
    File { value: String },
}

impl Stored {
    fn store(&self) -> Store {
        match self {
            Self::Keychain => Store::Keychain,
            Self::File { .. } => Store::File,
        }
    }
}

pub fn file() -> Result<PathBuf> {
    Ok(home::folder()?.join("secrets.json"))
}

pub fn has_keychain() -> bool {
    keyring::Entry::store_status().is_ok()
}

pub fn set(name: &str, value: &SecretString) -> Result<Store> {
    check_secret_name(name).map_err(|why| anyhow!(why))?;
    let value = value.expose_secret().trim();
    log::hide(value);
    ensure!(!value.is_empty(), "the value is empty; nothing was stored");
    change(|index| {
        let (stored_as, store) = match keychain(name).and_then(|entry| entry.set_password(value)) {
            Ok(()) => (Stored::Keychain, Store::Keychain),
            Err(_) => (
                Stored::File {
                    value: value.into(),
                },
                Store::File,
            ),
        };
        index.insert(name.into(), stored_as);
        Ok(store)
    })
}

pub fn remove(name: &str) -> Result<()> {
    change(|index| match index.remove(name) {
        None => bail!("no secret of that name is stored; `rigorrun secrets list` shows them"),
        Some(Stored::File { .. }) => Ok(()),
        Some(Stored::Keychain) => {
            match keychain(name).and_then(|entry| entry.delete_credential()) {
                Ok(()) | Err(keyring::Error::NoEntry) => Ok(()),
                Err(error) => {
                    bail!("cannot remove it from the keychain ({error}); unlock the keychain")
                }
            }
        }
    })
}

/// A newly stored secret, which is removed on drop unless `keep` is called.
pub struct Fresh {
    pub name: String,
    is_kept: bool,
}

impl Fresh {
    /// A name that no other secret has, for the caller to store under.
    pub fn named(purpose: &str) -> Result<Self> {
        let words = purpose.split(|c: char| !c.is_ascii_alphanumeric());
        let stem = Vec::from_iter(words.filter(|it| !it.is_empty())).join("_");
        let stem =
            Some(stem.to_uppercase()).filter(|it| check_secret_name(&format!("{it}_99")).is_ok());
        let (stem, taken) = (stem.unwrap_or("SECRET".into()), list()?);
        let mut names = [stem.clone()]
            .into_iter()
            .chain((2..).map(|n| format!("{stem}_{n}")));
        let name = (names.find(|it| !taken.contains_key(it))).context("no name is free")?;
        Ok(Self {
            name,
            is_kept: false,
        })
    }

    pub fn holding(purpose: &str, value: &SecretString) -> Result<Self> {
        let fresh = Self::named(purpose)?;
        set(&fresh.name, value)?;
        Ok(fresh)
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for Fresh {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = remove(&self.name);
        }
    }
}

pub fn list() -> Result<BTreeMap<String, Store>> {
    let stored = read_index()?
        .into_iter()
        .map(|(name, stored_as)| (name, stored_as.store()));
    let from_environment = std::env::vars_os().filter_map(|(variable, _)| {
        let name = variable.to_str()?.strip_prefix(SECRET_PREFIX)?;
        Some((name.to_owned(), Store::Environment))
    });
    Ok(stored.chain(from_environment).collect())
}

pub fn get(name: &str) -> Result<SecretString> {
    fetch(name).inspect(|secret| log::hide(secret.expose_secret()))
}

/// Where `get` finds a secret, if it is set.
pub fn store_of(name: &str) -> Result<Option<Store>> {
    check_secret_name(name).map_err(|why| anyhow!(why))?;
    if from_environment(name).is_some() {
        return Ok(Some(Store::Environment));
    }
    Ok(read_index()?.get(name).map(Stored::store))
}

fn from_environment(name: &str) -> Option<String> {
    // CI systems set a variable to nothing where its secret is missing.
    [name.to_owned(), name.to_uppercase()]
        .iter()
        .filter_map(|name| std::env::var(format!("{SECRET_PREFIX}{name}")).ok())
        .find(|value| !value.trim().is_empty())
}

fn fetch(name: &str) -> Result<SecretString> {
    check_secret_name(name).map_err(|why| anyhow!(why))?;
    if let Some(value) = from_environment(name) {
        return Ok(value.trim().into());
    }
    match read_index()?.remove(name) {
        Some(Stored::File { value }) => Ok(value.into()),
        Some(Stored::Keychain) => (keychain(name).and_then(|entry| entry.get_password()))
            .map(SecretString::from)
            .map_err(|error| {
                anyhow!(
                    "cannot read {name} from the keychain ({error}); unlock it, or set {name} again"
                )
            }),
        // Only a name in capitals is repeated: anything else may be a value typed in its place.
        None if name != name.to_uppercase() => bail!(
            "the secret named here is not set: run `rigorrun secrets set NAME`, or set \
             {SECRET_PREFIX}NAME"
        ),
        None => bail!(
            "the secret {name} is not set: run `rigorrun secrets set {name}`, or set \
             {SECRET_PREFIX}{name}"
        ),
    }
}

/// Each state folder uses its own service name in the keychain.
fn keychain(name: &str) -> keyring::Result<keyring::Entry> {
    let service = match home::chosen() {
        Some(folder) => format!(
            "rigorrun:{}",
            folder.canonicalize().unwrap_or(folder).display()
        ),
        None => "rigorrun".into(),
    };
    keyring::Entry::new(&service, name)
}

fn read_index() -> Result<BTreeMap<String, Stored>> {
    let path = file()?;
    match limited::read(&path, MAX_FILE_BYTES) {
        // The parser's message could quote a value.
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
            let location = Location::new(path.to_string_lossy(), error.line(), error.column());
            let cause = "this file is damaged; remove it and set the secrets again";
            Diagnostic::new(cause).at(location).into()
        }),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn change<T>(edit: impl FnOnce(&mut BTreeMap<String, Stored>) -> Result<T>) -> Result<T> {
    let lock = home::lock_file("secrets")?;
    lock.lock()?;
    let mut index = read_index()?;
    let result = edit(&mut index)?;
    let path = file()?;
    private_file::replace(&path, &serde_json::to_vec_pretty(&index)?)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(result)
}
