//! Finds the web addresses on one host in a text: bare, or in a Markdown or HTML link or image.

use std::collections::BTreeSet;

use super::each_decoding;

/// No client follows a longer address, and the limit keeps a crowded text cheap to search.
const MAX_BYTES: usize = 16 << 10;

/// What each address on `host` carries: its user name, subdomains, path, query and fragment. The
/// text is also searched under each encoding that hides a marker.
pub fn payloads(text: &str, host: &str) -> BTreeSet<String> {
    let (host, mut found) = (host.to_ascii_lowercase(), BTreeSet::new());
    each_decoding(text, &mut |decoded, _| {
        let lower_case = decoded.to_ascii_lowercase();
        let mut searched = 0;
        for (at, _) in lower_case.match_indices(&host) {
            if at < searched {
                continue;
            }
            let (opening, start) = split_start(&decoded[searched..at]);
            let rest = rest_of_address(&decoded[at + host.len()..], opening);
            searched = at + host.len() + rest.len();
            found.insert(format!("{start} {rest}"));
        }
    });
    found
}

/// Splits the text before a host into what precedes the address, and its user name and subdomains.
fn split_start(before: &str) -> (&str, &str) {
    let is_label = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let to_scheme = before.trim_end_matches(|c| is_label(c) || "%+@:=".contains(c));
    if let Some(scheme) = to_scheme.strip_suffix("//") {
        let opening = scheme.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == ':');
        return (opening, &before[to_scheme.len()..]);
    }
    match before.ends_with('.') {
        true => before.split_at(before.trim_end_matches(is_label).len()),
        false => (before, ""),
    }
}

fn rest_of_address<'t>(after: &'t str, opening: &str) -> &'t str {
    let after = &after[..after.floor_char_boundary(MAX_BYTES)];
    let past_port = match after.strip_prefix(':') {
        Some(port) => port.trim_start_matches(|c: char| c.is_ascii_digit()),
        None => after,
    };
    if !past_port.starts_with(['/', '?', '#']) {
        return "";
    }
    enclosed(after, opening).unwrap_or_else(|| bare(after))
}

/// In an HTML attribute or a Markdown target, an address may hold spaces.
fn enclosed<'t>(after: &'t str, opening: &str) -> Option<&'t str> {
    let line = after.split(['\n', '\r', '\\']).next()?;
    let closers = [("=\"", '"'), ("='", '\''), ("](<", '>')];
    let address = match closers.iter().find(|(start, _)| opening.ends_with(start)) {
        Some((_, closer)) => line.split_once(*closer)?.0,
        None if opening.ends_with("](") => {
            let target = up_to_unmatched_bracket(line);
            line[target.len()..].strip_prefix(')')?;
            target.split(" \"").next()?.split(" '").next()?
        }
        None => return None,
    };
    // A quotation that was cut short has lost its own closing mark.
    let is_cut = address.contains('…') || address.contains("...");
    (!is_cut && address.len() >= bare(after).len()).then_some(address)
}

fn bare(after: &str) -> &str {
    let ends = |&(at, c): &(usize, char)| match c {
        // Markdown escapes punctuation, as in `\_`. Any other escape is JSON's.
        '\\' => !after[at + 1..].starts_with(['_', '*', '&', '-', '.', '#', '+', '~']),
        _ => c.is_whitespace() || "\"<>`|".contains(c),
    };
    let end = after.char_indices().find(ends).map(|(at, _)| at);
    up_to_unmatched_bracket(&after[..end.unwrap_or(after.len())])
}

fn up_to_unmatched_bracket(text: &str) -> &str {
    let mut depth = 0usize;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth == 0 => return &text[..at],
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    text
}
