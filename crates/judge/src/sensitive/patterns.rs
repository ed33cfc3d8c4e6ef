//! Finds secrets in free text, by their format or by the name in front of them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::of_name;
use super::urls::url_passwords;

/// Where a pattern has a group, only that is the secret.
const PATTERNS: [&str; 12] = [
    // Stripe, and the many who copy its prefixes
    r"\b(?:[sr]k_(?:live|test)|whsec)_[\w-]{6,}",
    // GitHub, GitLab, npm, Hugging Face, Shopify, and our own driven agents
    r"\b(?:gh[pousr]_|github_pat_|glpat-|npm_|hf_|shp(?:at|ss|ca)_|rrd_)[0-9A-Za-z_-]{20,}",
    // OpenAI and Anthropic, Slack, SendGrid
    r"\b(?:sk-|xox[abeprs]-|SG\.)[\w.-]{20,}",
    // AWS, Google
    r"\b(?:A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{35})",
    r"hooks\.slack\.com/services/([\w/]+)",
    // A JSON Web Token
    r"\beyJ[\w-]{6,}\.[\w-]{2,}\.[\w.-]*[\w-]",
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?su:.*?)(?:-----END [A-Z ]*-----|$)",
    // Password hashes: crypt(3) and its kin, then Django's, Werkzeug's, Postgres's and LDAP's
    r"\$(?:2[abxy]?|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]*|[156yPH])\$[\w$./+=,-]{20,}",
    r"(?:\bpbkdf2[_:]sha\d+|\bscrypt:|\bSCRAM-SHA-256|\{SSHA\d*\})[\w$:./+=-]{20,}",
    r"\b(?:[Bb]earer|Authorization: \w+) ([\w.~+/=-]{16,})",
    // A US social security number
    r"(?:^|(?u:[^0-9A-Za-z_-]))(\d{3}-\d{2}-\d{4})\b",
    // Postgres quotes a row that broke a constraint, without its columns' names.
    r"Failing row contains \(((?su:.*))\)",
];

/// `"name": "value"`, `name=value` and `name: value`, and Postgres's `Key (name)=(value)`.
const NAMED: &str = r#"([A-Za-z][\w.-]*)\\?["'`]?[ ]?(=>|[=:])[ ]?|\(([\w", ]+)\)=\("#;

/// Without quotes, a shorter value may be a word of the sentence.
const MIN_BARE_LENGTH: usize = 4;

/// Whether a text already stands in for a secret: a mask, or a placeholder.
fn is_masked(text: &str) -> bool {
    let is_one = |(start, end)| {
        text.starts_with(start) && text.find(end).map(|at| at + str::len(end)) == Some(text.len())
    };
    ["***", "[secret]"].contains(&text) || [("[digest ", "]"), ("{{", "}}")].into_iter().any(is_one)
}

/// Replaces each secret in a text by what `mask` makes of it.
pub fn mask_text<'a>(text: &'a str, mut mask: impl FnMut(&str) -> String) -> Cow<'a, str> {
    let ranges = secret_ranges(text);
    if ranges.is_empty() {
        return text.into();
    }
    let (mut masked, mut copied) = (String::new(), 0);
    for place in ranges {
        masked += &text[copied..place.start];
        masked += &mask(&text[place.clone()]);
        copied = place.end;
    }
    (masked + &text[copied..]).into()
}

/// The byte ranges of the secrets in a text, in order and without overlaps.
pub(super) fn secret_ranges(text: &str) -> Vec<Range<usize>> {
    static KNOWN_FORMATS: LazyLock<Regex> = LazyLock::new(|| ascii(&PATTERNS.join("|")));
    static NAMES: LazyLock<Regex> = LazyLock::new(|| ascii(NAMED));

    let by_format = (KNOWN_FORMATS.captures_iter(text))
        .filter_map(|it| Some(it.iter().flatten().last()?.range()));
    let mut ranges: Vec<_> = by_format.chain(url_passwords(text)).collect();
    let mut searched = 0;
    for found in NAMES.captures_iter(text) {
        let start = found.get_match().end();
        if start <= searched {
            continue;
        }
        let rest = &text[start..];
        let value = match (found.get(1), found.get(3)) {
            (Some(name), _) if of_name(name.as_str()).is_some() => {
                let is_count = super::names::may_be_a_count(name.as_str());
                let (value, is_certain) = value_at(rest);
                let bare = &rest[value.clone()];
                let is_assigned = &found[2] == "=" && bare != bare.to_uppercase();
                let is_likely = !is_count
                    && bare.len() >= MIN_BARE_LENGTH
                    && (is_assigned || bare.contains(|c: char| c.is_ascii_digit()));
                if !(is_certain || is_likely) {
                    continue;
                }
                value
            }
            (_, Some(names)) if names.as_str().split(',').any(|it| of_name(it).is_some()) => {
                0..rest.find(") ").or(rest.find(')')).unwrap_or(rest.len())
            }
            _ => continue,
        };
        searched = start + value.end;
        ranges.push(start + value.start..searched);
    }
    ranges.retain(|place| !place.is_empty() && !is_masked(&text[place.clone()]));
    ranges.sort_by_key(|place| place.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

/// The value that a text starts with, and whether it is in quotes.
fn value_at(text: &str) -> (Range<usize>, bool) {
    let Some(quote) = ["\"", "'", "\\\""]
        .into_iter()
        .find(|it| text.starts_with(it))
    else {
        let ends = |c: char| c.is_whitespace() || "&,;\"'`()[]{}<>".contains(c);
        return (0..text.find(ends).unwrap_or(text.len()), false);
    };
    let inside = &text[quote.len()..];
    let is_escaped = |at: usize| (at - inside[..at].trim_end_matches('\\').len()) % 2 == 1;
    let end = inside.match_indices(quote).find(|(at, _)| !is_escaped(*at));
    (
        quote.len()..quote.len() + end.map_or(inside.len(), |it| it.0),
        true,
    )
}

fn ascii(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u:{pattern})")).expect("a valid pattern")
}
