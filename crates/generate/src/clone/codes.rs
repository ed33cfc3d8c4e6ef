//! Fresh codes and ids with the prefix, length and alphabet of real ones.

use std::collections::BTreeSet;

use super::random::Random;
use crate::samples::is_uuid;

/// With this many different characters seen, the samples are taken to show the whole alphabet.
const RICH_ALPHABET: usize = 16;
/// Fewer samples could share a first letter or a digit's position by chance.
const ENOUGH_SAMPLES: usize = 5;

pub(super) struct Code {
    pub text: String,
    /// Where the random part starts.
    pub start: usize,
}

impl Code {
    pub fn random_part(&self) -> &str {
        &self.text[self.start..]
    }

    pub fn random_length(&self) -> usize {
        self.random_part()
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .count()
    }
}

/// A code like `old`, with `extra` more characters.
pub(super) fn like(old: &str, samples: &[&str], extra: usize, random: &mut Random) -> Code {
    if is_uuid(old) {
        let mut text = random.uuid();
        text.retain(|c| c != '-' || old.contains('-'));
        if old.contains(|c: char| c.is_ascii_uppercase()) {
            text.make_ascii_uppercase();
        }
        return Code { text, start: 0 };
    }
    let distinct = BTreeSet::from_iter(samples.iter().copied().chain([old]));
    let start = prefix_length(old, &distinct);
    let (prefix, body) = old.split_at(start);
    let mut bodies = Vec::from_iter(distinct.iter().filter_map(|it| it.strip_prefix(prefix)));
    bodies.retain(|it| it.is_ascii());
    let alphabet = alphabet(body, &bodies);
    bodies.retain(|it| it.len() == body.len());
    let mut text = prefix.to_owned();
    let last = body.chars().rfind(|c| c.is_alphanumeric()).unwrap_or('0');
    for (at, old) in body
        .chars()
        .chain(std::iter::repeat_n(last, extra))
        .enumerate()
    {
        let seen = || bodies.iter().filter_map(|it| it.as_bytes().get(at));
        let is_separator = !old.is_alphanumeric();
        // A position keeps its kind of character, unless the samples show that it varies.
        let is_fixed = seen().all(|it| it.is_ascii_digit() == old.is_ascii_digit())
            && (bodies.len() >= ENOUGH_SAMPLES || body.len() < 12);
        let mut choices = alphabet.clone();
        choices.retain(|it| !is_fixed || it.is_ascii_digit() == old.is_ascii_digit());
        if at == 0 && seen().all(|it| *it != b'0') {
            choices.retain(|it| *it != b'0');
        }
        text.push(match () {
            () if is_separator => old,
            () if choices.is_empty() => random.pick(&alphabet),
            () => random.pick(&choices),
        });
    }
    Code { text, start }
}

/// The start of `old` that names a kind of code, as in `ORD-` and `pi_`.
fn prefix_length(old: &str, distinct: &BTreeSet<&str>) -> usize {
    let sharing = |length: usize| {
        distinct
            .iter()
            .filter(|it| it.starts_with(&old[..length]))
            .count()
    };
    let letters = old
        .find(|c: char| !c.is_ascii_alphabetic() && !"_-#/".contains(c))
        .unwrap_or(old.len());
    let is_prefix = |&length: &usize| {
        let is_separated = old[..length].ends_with(['_', '-', '#', '/']);
        let precedes_number =
            length == letters && old[length..].bytes().all(|it| it.is_ascii_digit());
        let is_usual = length <= 5 && distinct.len() < ENOUGH_SAMPLES;
        ((is_separated || precedes_number) && (is_usual || sharing(length) > 1))
            || (distinct.len() >= if old.len() > 16 { 3 } else { ENOUGH_SAMPLES }
                && sharing(length) == distinct.len())
    };
    (1..=letters.min(old.len().saturating_sub(1)))
        .rfind(is_prefix)
        .unwrap_or(0)
}

fn alphabet(body: &str, bodies: &[&str]) -> Vec<u8> {
    let all = bodies.iter().chain([&body]).flat_map(|it| it.bytes());
    let seen = BTreeSet::from_iter(all.filter(u8::is_ascii_alphanumeric));
    if seen.len() >= RICH_ALPHABET && bodies.len() >= ENOUGH_SAMPLES {
        return seen.into_iter().collect();
    }
    let has = |test: fn(&u8) -> bool| seen.iter().any(test);
    let is_hex = body.len() >= 8 && seen.iter().all(u8::is_ascii_hexdigit);
    let is_kept = |it: &u8| match it {
        _ if is_hex && !it.is_ascii_hexdigit() => false,
        // Applications often leave out the characters that look alike.
        _ if b"01IOl".contains(it)
            && !is_hex
            && has(u8::is_ascii_alphabetic)
            && body.len() >= 5 =>
        {
            seen.contains(it)
        }
        b'0'..=b'9' => has(u8::is_ascii_digit),
        b'A'..=b'Z' => has(u8::is_ascii_uppercase),
        _ => has(u8::is_ascii_lowercase) || seen.is_empty(),
    };
    (b'0'..=b'z')
        .filter(u8::is_ascii_alphanumeric)
        .filter(is_kept)
        .collect()
}
