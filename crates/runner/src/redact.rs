//! Makes an attempt fit to be stored: secrets masked, and very long texts cut.
//!
//! This comes after judging, so that neither can hide a leak.

use std::cmp::Reverse;

use anyhow::Result;
use base64::prelude::*;
use regex::{Regex, RegexBuilder};
use rigorrun_judge::record::Attempt;
use rigorrun_judge::value::{Row, each_string};
use secrecy::{ExposeSecret, SecretString};

pub(crate) const LONGEST_TEXT: usize = 64 << 10;

/// Masking less would blot out ordinary words, and protect nothing.
const SHORTEST_SECRET: usize = 4;

pub(crate) struct Redactor(Option<Regex>);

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
        forms.sort_by_key(|form| Reverse(form.len()));
        let patterns: Vec<String> = forms.iter().map(|form| plain_or_in_a_url(form)).collect();
        let build = || {
            let mut builder = RegexBuilder::new(&patterns.join("|"));
            builder
                .case_insensitive(true)
                .size_limit(usize::MAX)
                .build()
        };
        Ok(Self((!patterns.is_empty()).then(build).transpose()?))
    }

    pub fn attempt(&self, attempt: &mut Attempt) {
        let mut texts: Vec<&mut String> = Vec::new();
        let mut rows: Vec<&mut Row> = vec![&mut attempt.inputs];
        texts.extend(attempt.claim.iter_mut().chain(&mut attempt.notes));
        texts.extend(attempt.turns.iter_mut().flat_map(|turn| &mut turn.claim));
        let judgement = &mut attempt.judgement;
        for check in &mut judgement.checks {
            for finding in &mut check.evidence.findings {
                texts.push(&mut finding.text);
                rows.extend(&mut finding.row);
            }
        }
        for change in &mut judgement.changes {
            rows.extend(change.before.iter_mut().chain(&mut change.after));
        }
        for refusal in &mut judgement.refused {
            texts.extend([&mut refusal.tool, &mut refusal.why]);
        }
        texts.into_iter().for_each(|text| self.text(text));
        for value in rows.into_iter().flat_map(Row::values_mut) {
            each_string(value, &mut |text| self.text(text));
        }
    }

    pub fn text(&self, text: &mut String) {
        if let Some(secrets) = self.0.as_ref().filter(|secrets| secrets.is_match(text)) {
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
