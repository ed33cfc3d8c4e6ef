//! The whole of `project.yaml`, as text that a form edits.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rigorrun_judge::sensitive::{is_secret_parameter, without_passwords};
use rigorrun_judge::value::Row;
use serde_json::Value;

use crate::home;
use crate::project::{FILE, Project};
use crate::yaml::{SourceFile, shown};

pub(crate) fn changed_since(source: &SourceFile) -> String {
    format!(
        "This has changed since this page showed it, so nothing was saved. Reload the page to see \
         {} as it is now.",
        shown(&source.path)
    )
}

/// A project's file, which need not be valid.
pub struct Text {
    pub path: String,
    pub text: String,
}

impl Text {
    pub fn read(folder: &Path) -> Result<Self> {
        let source = SourceFile::read(&folder.join(FILE))?;
        let path = shown(&source.path);
        ensure!(
            without_passwords(&source.text) == source.text && !has_key_in_address(&source.text),
            "{path} seems to hold a password, so it is not shown. Store that as a secret, and \
             put the secret's name in its place."
        );
        Ok(Self {
            path,
            text: source.text,
        })
    }
}

fn has_key_in_address(text: &str) -> bool {
    let addresses = text.split_whitespace().filter(|it| it.contains("://"));
    let parameters = addresses.flat_map(|it| it.split(['?', '&']).skip(1));
    parameters
        .filter_map(|it| it.split_once('='))
        .any(|(name, value)| is_secret_parameter(name) && !value.starts_with(['{', '$']))
}

/// A valid project that was typed, and is not saved yet.
pub struct TypedFile {
    pub project: Project,
    replaces: SourceFile,
}

impl TypedFile {
    /// `base` is the text that the form showed. What was saved since then is kept, and it is an
    /// error if that cannot be. The file keeps its kind of line ending.
    pub fn new(folder: &Path, base: &str, typed: &str) -> Result<Self> {
        let saved = SourceFile::read(&folder.join(FILE))?;
        let ending = if saved.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let file = |text: &str| SourceFile {
            path: saved.path.clone(),
            text: text.lines().flat_map(|line| [line, ending]).collect(),
        };
        let mut project = Project::parse(folder, file(typed))?;
        if !base.lines().eq(saved.text.lines()) {
            let both = with_saved_changes(&file(base), &project.source, &saved);
            project = Project::parse(folder, both.with_context(|| changed_since(&saved))?)?;
        }
        Ok(Self {
            project,
            replaces: saved,
        })
    }

    /// Whether it changes a key other than these.
    pub fn changes_more_than(&self, keys: &[&str]) -> bool {
        let [old, new] = [&self.replaces, &self.project.source].map(|source| {
            let mut settings: Row = source.single().unwrap_or_default();
            settings.retain(|key, _| !keys.contains(&key.as_str()));
            settings
        });
        old != new
    }

    pub fn save(&self) -> Result<()> {
        let lock = home::lock_file("projects")?;
        lock.lock()?;
        let saved = SourceFile::read(&self.replaces.path)?;
        ensure!(saved.text == self.replaces.text, changed_since(&saved));
        self.project.save()
    }
}

/// `None` if both changed the same value, or if a new comment in `saved` would be lost.
fn with_saved_changes(
    base: &SourceFile,
    typed: &SourceFile,
    saved: &SourceFile,
) -> Option<SourceFile> {
    let [old, ours, theirs] = [base, typed, saved].map(|it| it.single::<Value>().ok());
    let both = typed.edited(&merge_values(&old?, &ours?, &theirs?)?).ok()?;
    let mut comments = saved
        .text
        .lines()
        .filter_map(|line| Some(&line[line.find('#')?..]));
    comments
        .all(|it| base.text.contains(it) || both.text.contains(it))
        .then_some(both)
}

fn merge_values(base: &Value, ours: &Value, theirs: &Value) -> Option<Value> {
    if ours == base {
        return Some(theirs.clone());
    }
    if theirs == base || theirs == ours {
        return Some(ours.clone());
    }
    let mut both = Row::new();
    for key in ours.as_object()?.keys().chain(theirs.as_object()?.keys()) {
        let value = merge_values(&base[key], &ours[key], &theirs[key])?;
        if !value.is_null() || ours.get(key) == Some(&Value::Null) {
            both.insert(key.clone(), value);
        }
    }
    Some(both.into())
}

/// Splits as a shell would. No shell runs it.
pub fn command_words(line: &str) -> Result<Vec<String>> {
    shlex::split(line).context("a quotation mark in the command is not closed")
}
