//! Edits from the interface. Each names the version of the file that the page showed, and is refused
//! if the file has changed since.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_judge::value::Row;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::home;
use crate::project::{FILE, Project};
use crate::yaml::{SourceFile, shown};

impl SourceFile {
    pub fn version(&self) -> String {
        hex::encode(&Sha256::digest(&self.text)[..8])
    }

    pub fn require_version(&self, seen: &str) -> Result<()> {
        ensure!(
            self.version() == seen,
            "{} has changed since this page showed it, so nothing was saved. Reload the page, \
             and make your change again.",
            shown(&self.path)
        );
        Ok(())
    }
}

/// A project's file, which need not be valid.
pub struct Text {
    pub path: String,
    pub text: String,
    pub version: String,
}

impl Text {
    pub fn read(folder: &Path) -> Result<Self> {
        let source = SourceFile::read(&folder.join(FILE))?;
        let path = shown(&source.path);
        ensure!(
            without_passwords(&source.text) == source.text,
            "{path} seems to hold a password, so it is not shown. Store that as a secret, and \
             put the secret's name in its place."
        );
        Ok(Self {
            path,
            version: source.version(),
            text: source.text,
        })
    }

    /// The file keeps its kind of line ending. It stays as it was unless `text` is a valid project.
    pub fn replace(folder: &Path, seen: &str, text: &str) -> Result<()> {
        let lock = home::lock_file("projects")?;
        lock.lock()?;
        let old = SourceFile::read(&folder.join(FILE))?;
        old.require_version(seen)?;
        let ending = if old.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let text = text.lines().flat_map(|line| [line, ending]).collect();
        Project::parse(folder, SourceFile { text, ..old })?.save()
    }
}

impl Project {
    pub fn version(&self) -> String {
        self.source.version()
    }

    /// The project, unless its file has changed since `version`.
    pub fn as_seen(self, version: &str) -> Result<Self> {
        self.source.require_version(version)?;
        Ok(self)
    }

    pub fn set_policy(&self, policy: &str) -> Result<()> {
        self.set("policy", (!policy.is_empty()).then(|| policy.into()))
    }

    /// A tool of the system's if `is_a_call`, or else a command line. Empty for none.
    pub fn set_reset(&self, reset: &str, is_a_call: bool) -> Result<()> {
        let reset = match reset {
            "" => None,
            call if is_a_call => Some(json!({ "call": call })),
            line => Some(json!({ "command": command_words(line)? })),
        };
        self.set("reset", reset)
    }

    fn set(&self, key: &str, value: Option<Value>) -> Result<()> {
        self.rewrite(|project| match (value, project.as_object_mut()) {
            (Some(value), Some(keys)) => drop(keys.insert(key.into(), value)),
            (None, Some(keys)) => drop(keys.shift_remove(key)),
            (_, None) => {}
        })
    }
}

/// Splits as a shell would. No shell runs it.
pub fn command_words(line: &str) -> Result<Vec<String>> {
    shlex::split(line).context("a quotation mark in the command is not closed")
}

/// The `given` settings, overridden by the YAML that was typed in the field `place`.
pub fn settings<T: DeserializeOwned>(mut given: Value, place: &str, typed: &str) -> Result<T> {
    let source = SourceFile {
        path: place.into(),
        text: typed.into(),
    };
    for more in source.documents::<Row>()? {
        crate::edit::merge(&mut given, more.into());
    }
    serde_json::from_value(given).with_context(|| place.to_owned())
}
