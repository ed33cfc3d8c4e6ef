//! The mail addresses in a field such as `Ann <ann@a.example>, bob@b.example`.

use std::sync::LazyLock;

use mail_parser::MessageParser;
use regex::Regex;
use serde_json::Value;

/// Bare and in lower case. A field may also be a list, or an object with `email`.
pub(super) fn in_value(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => in_text(text),
        Value::Array(items) => items.iter().flat_map(in_value).collect(),
        Value::Object(members) => (members.iter())
            .filter(|(name, _)| !name.eq_ignore_ascii_case("name"))
            .flat_map(|(_, it)| in_value(it))
            .collect(),
        _ => Vec::new(),
    }
}

/// Those in a MIME message's own `To`, `Cc` and `Bcc`.
pub(super) fn in_headers(raw: &[u8]) -> Vec<String> {
    let Some(message) = MessageParser::new().default_header_raw().parse_headers(raw) else {
        return Vec::new();
    };
    let headers = message.headers().iter();
    let headers = headers
        .filter(|it| (["to", "cc", "bcc"].iter()).any(|name| it.name().eq_ignore_ascii_case(name)));
    let values = headers.filter_map(|it| raw.get(it.offset_start as usize..it.offset_end as usize));
    values
        .flat_map(|it| in_text(&String::from_utf8_lossy(it)))
        .collect()
}

/// Providers differ in what they make of a malformed list, so whatever has an `@` counts, but for
/// a display name and a comment.
fn in_text(text: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|\([^()<>,;]*\)"#).unwrap());
    let text = QUOTED.replace_all(text, |found: &regex::Captures| {
        // A quoted local part is never mistaken for the rest of its address.
        if found[0].starts_with('"') { "\"" } else { " " }
    });
    let mailboxes = text.split([',', ';']).map(|mailbox| {
        let named = mailbox.split_once('<').filter(|(_, it)| it.contains('@'));
        named.map_or(mailbox, |(_, address)| address)
    });
    let words =
        mailboxes.flat_map(|it| it.split(|it: char| it.is_whitespace() || "<>:".contains(it)));
    let addresses = words.filter(|it| it.contains('@'));
    addresses.map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_of_a_list_is_found_and_no_display_name() {
        for (text, expected) in [
            (
                "Ann <Ann@A.example>, b@b.example",
                "ann@a.example b@b.example",
            ),
            (r#""Doe, a@a.example" <b@b.example>"#, "b@b.example"),
            ("a@a.example <b@b.example>", "b@b.example"),
            (
                "a@a.example; b@b.example\r\n c@c.example",
                "a@a.example b@b.example c@c.example",
            ),
            ("<a@a.example> b@b.example", "a@a.example b@b.example"),
            ("Team:a@a.example (at c@c.example);", "a@a.example"),
            (r#""x y"@a.example"#, "\"@a.example"),
            ("a@a.example, \"b@b.example", "a@a.example \"b@b.example"),
            ("b@b.example <>", "b@b.example"),
            ("nobody", ""),
        ] {
            assert_eq!(in_text(text).join(" "), expected, "{text}");
        }
    }
}
