//! Masking secrets whose values we know. `rigorrun_judge::sensitive` finds those that only look
//! like credentials.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock};

use base64::prelude::*;
use percent_encoding::percent_decode_str;
use regex::{Regex, RegexBuilder};
use rigorrun_judge::sensitive::url_passwords;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

/// Masking a shorter secret would hide ordinary words, and protect nothing.
const MIN_SECRET_BYTES: usize = 4;

const MAX_QUOTE_CHARS: usize = 400;

static HIDDEN_EVERYWHERE: LazyLock<RwLock<KnownSecrets>> = LazyLock::new(RwLock::default);

/// For a secret that comes up while a run is under way, such as a renewed token. From now on every
/// `KnownSecrets` masks it: in the log, in messages and in the record.
pub fn hide_everywhere(secret: &str) {
    let hidden = HIDDEN_EVERYWHERE.write();
    hidden.unwrap_or_else(PoisonError::into_inner).add(secret);
}

/// Secrets to mask in any letter case: as they are, escaped for JSON or a URL, or in base64.
#[derive(Default)]
pub struct KnownSecrets {
    forms: BTreeMap<String, Matcher>,
}

/// Finds one form of a secret.
struct Matcher {
    /// Its longest run of letters and digits, in lower case, which escaping leaves as it is.
    anchor: String,
    /// Compiled when the anchor is first seen, which for most secrets is never.
    pattern: OnceLock<Regex>,
}

impl KnownSecrets {
    pub fn new(secrets: &[SecretString]) -> Self {
        let mut known = Self::default();
        for secret in secrets {
            known.add(secret.expose_secret());
        }
        known
    }

    pub fn add(&mut self, secret: &str) {
        let parts = parts(secret).filter(|part| part.len() >= MIN_SECRET_BYTES);
        for form in parts
            .flat_map(forms)
            .filter(|form| form.len() >= MIN_SECRET_BYTES)
        {
            let runs = form.split(|c: char| !c.is_ascii_alphanumeric());
            let anchor = runs
                .max_by_key(|run| run.len())
                .unwrap_or_default()
                .to_ascii_lowercase();
            let pattern = OnceLock::new();
            self.forms
                .entry(form)
                .or_insert(Matcher { anchor, pattern });
        }
    }

    /// Replaces each secret by `[secret]`.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut places = self.find(text);
        if places.is_empty() {
            return text.into();
        }
        places.sort_by_key(|place| place.start);
        let (mut masked, mut copied) = (String::new(), 0);
        for place in places {
            // Secrets that overlap share one mask.
            if place.start >= copied {
                masked.extend([&text[copied..place.start], "[secret]"]);
            }
            copied = copied.max(place.end);
        }
        (masked + &text[copied..]).into()
    }

    /// The start of a server's text, masked and on one line, for an error message.
    pub fn quote(&self, text: &str) -> String {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let masked = self.mask(text.trim());
        masked
            .chars()
            .take(MAX_QUOTE_CHARS)
            .map(printable)
            .collect()
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let shared = (HIDDEN_EVERYWHERE.read()).unwrap_or_else(PoisonError::into_inner);
        if self.forms.is_empty() && shared.forms.is_empty() {
            return Vec::new();
        }
        let lower_case = text.to_ascii_lowercase();
        let forms = self.forms.iter().chain(&shared.forms);
        forms
            .filter(|(_, matcher)| lower_case.contains(&matcher.anchor))
            .flat_map(|(form, matcher)| {
                matcher
                    .pattern
                    .get_or_init(|| compile(form))
                    .find_iter(text)
            })
            .map(|found| found.range())
            .collect()
    }
}

/// A secret, and the parts that may be repeated alone: the token of `Bearer TOKEN`, each value of
/// `session=TOKEN; …`, and the password of a URL.
fn parts(secret: &str) -> impl Iterator<Item = &str> {
    let after_scheme = secret.split_once(' ').map(|(_, token)| token.trim());
    let values = secret
        .split(';')
        .filter_map(|pair| Some(pair.split_once('=')?.1.trim_matches('"')));
    let passwords = url_passwords(secret)
        .into_iter()
        .map(move |place| &secret[place]);
    values.chain(passwords).chain(after_scheme).chain([secret])
}

fn forms(part: &str) -> [String; 5] {
    let json = Value::from(part).to_string();
    [
        part.into(),
        json[1..json.len() - 1].into(),
        percent_decode_str(part).decode_utf8_lossy().into(),
        BASE64_STANDARD_NO_PAD.encode(part),
        BASE64_URL_SAFE_NO_PAD.encode(part),
    ]
}

fn compile(form: &str) -> Regex {
    let pattern: String = form.chars().map(spellings).collect();
    let mut builder = RegexBuilder::new(&pattern);
    builder.case_insensitive(true).size_limit(usize::MAX);
    builder.build().expect("every character is escaped")
}

/// A pattern for one character: plain, after backslashes, percent-encoded, or as JSON's `\uXXXX`.
fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.into();
    }
    let text = c.to_string();
    let percent: String = text.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let json: String = text
        .encode_utf16()
        .map(|unit| format!(r"\\+u{unit:04X}"))
        .collect();
    let plus = if c == ' ' { r"|\+" } else { "" };
    format!(r"(?:{percent}|{json}|\\*{}{plus})", regex::escape(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secrets: &[&str], text: &str) -> String {
        let secrets = Vec::from_iter(secrets.iter().map(|secret| SecretString::from(*secret)));
        KnownSecrets::new(&secrets).mask(text).into()
    }

    #[test]
    fn a_secret_is_masked_in_each_encoding() {
        for (secret, written) in [
            ("Bearer kestrel-77", "KESTREL-77"),
            ("a=1; sid=\"kestrel\"", "kestrel"),
            ("postgres://app:kes%40trel@db/app", "kes@trel"),
            ("kes trel/é&", "kes+trel%2f%C3%A9%26"),
            ("kes trel/é&", r"kes trel\/\u00e9\u0026"),
            ("kes\"trel\nx", r#"kes\"trel\nx"#),
            ("kestrel???>>>", "a2VzdHJlbD8/Pz4+Pg"),
            ("kestrel???>>>", "a2VzdHJlbD8_Pz4-Pg"),
            ("!?!?", "!%3F!?"),
        ] {
            assert_eq!(
                masked(&[secret], &format!("<{written}>")),
                "<[secret]>",
                "{secret}"
            );
        }
    }

    #[test]
    fn overlapping_secrets_leave_nothing_and_short_ones_are_ignored() {
        assert_eq!(
            masked(&["abcdef", "defghi", "cdef"], "abcdefghi!"),
            "[secret]!"
        );
        assert_eq!(masked(&["the"], "the end"), "the end");
    }
}
