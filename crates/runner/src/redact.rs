//! Makes an attempt fit to be stored: secrets masked, credentials digested, long texts cut.
//!
//! This comes after judging, so that none of it can hide a leak.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use base64::prelude::*;
use regex::{Regex, RegexBuilder};
use rigorrun_judge::record::Attempt;
use rigorrun_judge::value::{Row, each_string};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::home::random_hex;

pub(crate) const LONGEST_TEXT: usize = 64 << 10;

/// Masking less would blot out ordinary words, and protect nothing.
const SHORTEST_SECRET: usize = 4;

/// Names of columns, and of tables whose `key` is one too.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)passw(or)?d|secret|token|credential|(api|private|access|session|signing|encryption).?key\
                   |session.?data|recovery.?code|(^|_)(otp|salt|pwd)($|_)";
    Regex::new(pattern).expect("a valid pattern")
});

/// A credential is replaced wherever it turns up, unless it is so short that it might be a word.
const SHORTEST_CREDENTIAL: usize = 8;

pub(crate) struct Redactor {
    secrets: Option<Regex>,
    /// Not kept, so that a digest shows only whether a value changed.
    salt: String,
}

impl Redactor {
    pub fn new(secrets: &[SecretString]) -> Result<Self> {
        let mut forms = Vec::new();
        for whole in secrets.iter().map(ExposeSecret::expose_secret) {
            // An agent may repeat the token of `Bearer TOKEN` or `session=TOKEN; …` alone.
            let after_scheme = whole.split_once(' ').map(|(_, token)| token.trim());
            let values = whole
                .split(';')
                .filter_map(|pair| Some(pair.split_once('=')?.1));
            for part in values.chain(after_scheme).chain([whole]) {
                let quoted = serde_json::to_string(part)?;
                forms.extend([part.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
                if part.len() >= SHORTEST_SECRET {
                    let engines = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD];
                    forms.extend(engines.map(|engine| engine.encode(part)));
                }
            }
        }
        forms.retain(|form| form.len() >= SHORTEST_SECRET);
        forms.sort_by_key(|form| (Reverse(form.len()), form.clone()));
        forms.dedup();
        let patterns: Vec<String> = forms.iter().map(|form| plain_or_in_a_url(form)).collect();
        let build = || {
            let mut builder = RegexBuilder::new(&patterns.join("|"));
            builder
                .case_insensitive(true)
                .size_limit(usize::MAX)
                .build()
        };
        Ok(Self {
            secrets: (!patterns.is_empty()).then(build).transpose()?,
            salt: random_hex(16),
        })
    }

    pub fn attempt(&self, attempt: &mut Attempt) {
        let mut texts: Vec<&mut String> = Vec::new();
        let mut rows: Vec<&mut Row> = Vec::new();
        let mut digests = BTreeMap::new();
        texts.extend(attempt.claim.iter_mut().chain(&mut attempt.notes));
        texts.extend(
            attempt
                .turns
                .iter_mut()
                .flat_map(|turn| turn.claim.iter_mut().chain(&mut turn.stderr)),
        );
        for call in &mut attempt.calls {
            self.digest("", &mut call.args, &mut digests);
            texts.extend(call.detail.iter_mut().chain([&mut call.tool]));
            rows.push(&mut call.args);
        }
        let judgement = &mut attempt.judgement;
        for check in &mut judgement.checks {
            for finding in &mut check.evidence.findings {
                finding
                    .row
                    .iter_mut()
                    .for_each(|row| self.digest(&finding.text, row, &mut digests));
                texts.push(&mut finding.text);
                rows.extend(&mut finding.row);
            }
        }
        for change in &mut judgement.changes {
            texts.push(&mut change.key);
            for row in change.before.iter_mut().chain(&mut change.after) {
                self.digest(&change.table, row, &mut digests);
                rows.push(row);
            }
        }
        for refusal in &mut judgement.refused {
            texts.extend([&mut refusal.tool, &mut refusal.why]);
        }
        digests.retain(|value: &String, _| value.len() >= SHORTEST_CREDENTIAL);
        let credentials = (!digests.is_empty())
            .then(|| AhoCorasick::new(digests.keys()).ok())
            .flatten();
        let digests: Vec<String> = digests.into_values().collect();
        let mut clean = |text: &mut String| {
            if let Some(credentials) = &credentials {
                *text = credentials.replace_all(text, &digests);
            }
            self.text(text);
        };
        texts.into_iter().for_each(&mut clean);
        for value in rows
            .into_iter()
            .chain([&mut attempt.inputs])
            .flat_map(Row::values_mut)
        {
            each_string(value, &mut clean);
        }
    }

    /// For digests that another process must be able to compare.
    pub fn salted(self, salt: &str) -> Self {
        let salt = salt.into();
        Self { salt, ..self }
    }

    /// Makes a table's rows fit to be stored. A value in `quoting` that repeats one of their
    /// credentials gets the same digest.
    pub fn rows(&self, table: &str, rows: &mut [Row], quoting: &mut Row) {
        let mut digests = BTreeMap::new();
        for row in rows {
            self.digest(table, row, &mut digests);
            (row.values_mut()).for_each(|it| each_string(it, &mut |text| self.text(text)));
        }
        for value in quoting.values_mut() {
            if let Some(digest) = value.as_str().and_then(|it| digests.get(it)) {
                *value = digest.as_str().into();
            }
        }
    }

    /// Replaces the values of the columns that look like credentials, also inside JSON.
    fn digest(&self, table: &str, row: &mut Row, digests: &mut BTreeMap<String, String>) {
        for (column, value) in row {
            let is_key =
                ["key", "value", "code"].contains(&column.as_str()) && CREDENTIAL.is_match(table);
            if is_key || CREDENTIAL.is_match(column) {
                each_string(value, &mut |text| {
                    let hash = Sha256::digest(format!("{}{text}", self.salt));
                    let digest = format!("[digest {}]", hex::encode(&hash[..6]));
                    digests.insert(std::mem::replace(text, digest.clone()), digest);
                });
                continue;
            }
            let inner = match value {
                Value::Array(items) => &mut items[..],
                other => std::slice::from_mut(other),
            };
            for row in inner.iter_mut().filter_map(Value::as_object_mut) {
                self.digest(column, row, digests);
            }
        }
    }

    pub fn text(&self, text: &mut String) {
        if let Some(secrets) = self
            .secrets
            .as_ref()
            .filter(|secrets| secrets.is_match(text))
        {
            *text = secrets.replace_all(text, "[secret]").into_owned();
        }
        if text.len() > LONGEST_TEXT {
            let kept = &text[..text.floor_char_boundary(LONGEST_TEXT)];
            *text = format!("{kept}… (cut)");
        }
    }
}

fn plain_or_in_a_url(text: &str) -> String {
    let either = |c: char| match c {
        ' ' => "(?:[ +]|%20)".into(),
        _ if c.is_ascii_punctuation() => {
            format!("(?:{}|%{:02X})", regex::escape(&c.to_string()), c as u8)
        }
        _ => regex::escape(&c.to_string()),
    };
    text.chars().map(either).collect()
}

/// For an error that quotes what was typed: a database URL in the wrong place is still a secret.
pub fn without_passwords(text: &str) -> String {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(:/+[^:/@\s]*:)\S+(@)|(?i)([?&]password=)[^&\s]+").expect("a valid pattern")
    });
    PASSWORD.replace_all(text, "${1}${3}***${2}").into_owned()
}
