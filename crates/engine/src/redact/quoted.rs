//! Secrets that were seen in rows, to be masked wherever a text quotes them: in a finding that names
//! a row by its key, in an expression's error, in the agent's words.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use rigorrun_judge::evidence::Evidence;
use rigorrun_judge::sensitive::find_in_row;
use rigorrun_judge::value::Row;
use serde_json::Value;

/// A shorter secret is masked only as a whole word, and only if it has a digit.
const MIN_LENGTH: usize = 8;
/// A shorter one would match the ids of rows.
const MIN_WORD_LENGTH: usize = 4;
/// Lower-case letters alone may be an ordinary word, if there are fewer than this.
const MIN_LETTERS: usize = 16;

#[derive(Default)]
pub(super) struct Quoted {
    anywhere: BTreeSet<String>,
    /// Masked only between quotation marks, as errors show a value.
    in_quotes: BTreeSet<String>,
}

impl Quoted {
    pub fn add(&mut self, secret: &str) {
        let has_digit = secret.contains(|c: char| c.is_ascii_digit());
        if secret.len() >= MIN_LENGTH || (secret.len() >= MIN_WORD_LENGTH && has_digit) {
            let escaped = Value::from(secret).to_string();
            self.anywhere
                .extend([secret, &escaped[1..escaped.len() - 1]].map(String::from));
        } else {
            self.add_in_quotes(secret);
        }
    }

    fn add_in_quotes(&mut self, secret: &str) {
        self.in_quotes
            .extend((secret.len() >= MIN_WORD_LENGTH).then(|| secret.to_owned()));
    }

    /// These are many, so a short one would too often match something else.
    pub fn add_evidence(&mut self, evidence: &Evidence) {
        let mut add = |secret: &str| {
            let is_letters = secret.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            match secret.len() < if is_letters { MIN_LETTERS } else { MIN_LENGTH } {
                true => self.add_in_quotes(secret),
                false => self.add(secret),
            }
        };
        let earlier = evidence
            .others
            .iter()
            .flat_map(|it| &it.snapshots)
            .flatten();
        let snapshots = [&evidence.before, &evidence.after]
            .into_iter()
            .chain(earlier);
        for (name, table) in snapshots.flat_map(|it| &it.tables) {
            table
                .rows
                .iter()
                .for_each(|row| find_in_row(name, row, &mut add));
        }
        for (table, row) in &evidence.after.rewritten {
            find_in_row(table, row, &mut add);
        }
        find_in_row("", &evidence.named, &mut add);
        for call in (evidence.calls.iter()).chain(evidence.others.iter().flat_map(|it| &it.calls)) {
            let result = Row::from_iter([(String::new(), call.result.as_str().into())]);
            find_in_row("", &result, &mut add);
        }
    }

    pub fn replacer(self, mask: impl Fn(&str) -> String) -> impl Fn(&mut String) {
        let secrets = Vec::from_iter(self.anywhere.iter().chain(&self.in_quotes));
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&secrets)
                .ok()
        };
        let (searcher, anywhere) = (
            (!secrets.is_empty()).then(build).flatten(),
            self.anywhere.len(),
        );
        move |text| {
            let Some(searcher) = searcher.as_ref().filter(|it| it.is_match(text.as_str())) else {
                return;
            };
            let mut masked = String::new();
            searcher.replace_all_with(text, &mut masked, |found, secret, masked| {
                let (before, after) = (&text[..found.start()], &text[found.end()..]);
                let is_secret = if found.pattern().as_usize() >= anywhere {
                    before.ends_with(['"', '\'']) && after.starts_with(['"', '\'', '\\'])
                } else {
                    let is_part = before.ends_with(char::is_alphanumeric)
                        || after.starts_with(char::is_alphanumeric);
                    secret.len() >= MIN_LENGTH || !is_part
                };
                *masked += &if is_secret {
                    mask(secret)
                } else {
                    secret.into()
                };
                true
            });
            *text = masked;
        }
    }
}
