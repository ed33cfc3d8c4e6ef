//! Makes an attempt fit to be stored: secrets masked, credentials digested, long texts cut.
//!
//! This comes after judging, so that none of it can hide a leak.

mod quoted;

use std::borrow::Cow;
use std::collections::HashMap;

use rigorrun_io::random;
use rigorrun_io::redact::KnownSecrets;
use rigorrun_judge::evidence::Evidence;
use rigorrun_judge::sensitive;
use rigorrun_judge::value::{Row, each_string};
use rigorrun_record::Attempt;
use secrecy::SecretString;
use sha2::{Digest, Sha256};

use self::quoted::Quoted;

pub(crate) const MAX_TEXT_BYTES: usize = 64 << 10;

const DIGEST_START: &str = "[digest ";

pub struct Redactor {
    secrets: KnownSecrets,
    /// Not kept, so that a digest shows only whether a value changed.
    salt: String,
}

impl Redactor {
    pub fn new(secrets: &[SecretString]) -> Self {
        Self {
            secrets: KnownSecrets::new(secrets),
            salt: random::hex(16),
        }
    }

    /// `evidence` has the rows that the attempt does not store, but may quote. `agents` masks the
    /// credentials that the agent itself sent.
    pub fn attempt(&self, attempt: &mut Attempt, evidence: &Evidence, agents: Option<&Self>) {
        let mut quoted = Quoted::default();
        let mut texts: Vec<&mut String> = vec![&mut attempt.instruction];
        let mut rows: Vec<(String, &mut Row)> = vec![(String::new(), &mut attempt.inputs)];
        texts.extend(attempt.claim.iter_mut().chain(&mut attempt.notes));
        for turn in &mut attempt.turns {
            texts.extend(
                [&mut turn.said, &mut turn.claim, &mut turn.stderr]
                    .into_iter()
                    .flatten(),
            );
        }
        let mut calls = Vec::from_iter(&mut attempt.calls);
        for other in &mut attempt.conversations {
            texts.extend(&mut other.claim);
            rows.push((String::new(), &mut other.inputs));
            calls.extend(&mut other.calls);
        }
        for call in calls {
            texts.extend(call.detail.iter_mut().chain([&mut call.tool]));
            rows.push((String::new(), &mut call.args));
        }
        let judgement = &mut attempt.judgement;
        for check in &mut judgement.checks {
            if let Cow::Owned(name) = &mut check.name {
                texts.push(name);
            }
            for finding in &mut check.evidence.findings {
                texts.push(&mut finding.text);
                // Its table is not known here, but it is among the evidence.
                rows.extend(finding.row.iter_mut().map(|row| (String::new(), row)));
            }
        }
        for change in &mut judgement.changes {
            texts.extend(change.owner.iter_mut().chain([&mut change.key]));
            let both = change.before.iter_mut().chain(&mut change.after);
            rows.extend(both.map(|row| (change.table.clone(), row)));
        }
        for refusal in &mut judgement.refused {
            texts.extend([&mut refusal.tool, &mut refusal.why]);
        }
        for (table, row) in &mut rows {
            sensitive::mask_row(table, row, &mut |secret| {
                quoted.add(secret);
                self.digest(secret)
            });
        }
        quoted.add_evidence(evidence);
        let replace_quoted = quoted.replacer(|secret| self.digest(secret));
        let mut clean = |text: &mut String| {
            replace_quoted(text);
            let others = evidence.others.iter().flat_map(|it| &it.real_values);
            (evidence.real_values.iter().chain(others)).for_each(|it| it.mask(text));
            agents.inspect(|it| it.mask_own_secrets(text));
            self.text(text);
        };
        texts.into_iter().for_each(&mut clean);
        for value in rows.into_iter().flat_map(|(_, row)| row.values_mut()) {
            each_string(value, &mut clean);
        }
    }

    /// For digests that another process must be able to compare.
    pub fn salted(self, salt: &str) -> Self {
        let salt = salt.into();
        Self { salt, ..self }
    }

    /// Makes a table's rows fit to be stored. Where `quoting` repeats one of their secrets, it gets
    /// the same digest.
    pub fn rows(&self, table: &str, rows: &mut [Row], quoting: &mut Row) {
        let mut quoted = Quoted::default();
        let texts = Vec::from_iter(quoting.values().map(rigorrun_judge::value::text_of));
        let mut whole = HashMap::new();
        for row in rows {
            sensitive::mask_row(table, row, &mut |secret| {
                let digest = self.digest(secret);
                if texts.iter().any(|text| text.contains(secret)) {
                    quoted.add(secret);
                    whole.insert(secret.to_owned(), digest.clone());
                }
                digest
            });
            for value in row.values_mut() {
                each_string(value, &mut |text| {
                    self.mask_own_secrets(text);
                    cut(text);
                });
            }
        }
        let mut replace_quoted = quoted.replacer(|secret| self.digest(secret));
        for value in quoting.values_mut() {
            match value.as_str().and_then(|it| whole.get(it)) {
                Some(digest) => *value = digest.as_str().into(),
                None => each_string(value, &mut replace_quoted),
            }
        }
    }

    /// Stored rows may have been masked by another version's rule. Masks them as `current` rows are,
    /// so that the two compare equal where nothing changed.
    pub fn align(&self, table: &str, stored: &mut [Row], current: &[Row]) {
        let mut clear = HashMap::new();
        for mut value in current.iter().flat_map(Row::values).cloned() {
            each_string(&mut value, &mut |text| {
                drop(clear.insert(self.digest(text), text.clone()))
            });
        }
        for value in stored.iter_mut().flat_map(Row::values_mut) {
            each_string(value, &mut |text| {
                if let Some(known) = text
                    .starts_with(DIGEST_START)
                    .then(|| clear.get(text))
                    .flatten()
                {
                    text.clone_from(known);
                }
            });
        }
        self.rows(table, stored, &mut Row::new());
    }

    pub fn text(&self, text: &mut String) {
        self.mask_own_secrets(text);
        if let Cow::Owned(masked) = sensitive::mask_text(text, |secret| self.digest(secret)) {
            *text = masked;
        }
        cut(text);
    }

    fn digest(&self, secret: &str) -> String {
        let hash = Sha256::digest(format!("{}{secret}", self.salt));
        format!("{DIGEST_START}{}]", hex::encode(&hash[..6]))
    }

    fn mask_own_secrets(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.secrets.mask(text) {
            *text = masked;
        }
    }
}

fn cut(text: &mut String) {
    if text.len() > MAX_TEXT_BYTES {
        let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        *text = format!("{kept}… (cut)");
    }
}
