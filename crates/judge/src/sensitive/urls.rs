//! The password in a URL, as people type it: often with a `/`, `?` or `@` that is not escaped.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A scheme, its slashes, and a name and colon, which may be a user's or a host's.
const START: &str = r#"([A-Za-z][A-Za-z0-9+.-]*)?:(/+)([^:/?#\[\]"'<>\s]*):"#;

/// A port, or a placeholder for one, and what may follow it.
const PORT: &str =
    r#"^(?:[0-9]{1,5}|(?i:port)|\$\w*PORT\w*|\$?\{\{?[^{}]*\}\}?|<\w+>)(?:[/?#"'`<>)\]|\\])"#;

/// URLs of these schemes have no `@` in the path, so `app:123/x@db` has a password and no port.
const SERVICES: [&str; 10] = [
    "postg",
    "mysql",
    "mariadb",
    "mssql",
    "sqlserver",
    "mongodb",
    "redis",
    "amqp",
    "smtp",
    "imap",
];

/// For text that a person typed. Masks less than `mask_text`, which may match ordinary words.
pub fn without_passwords(text: &str) -> String {
    static IN_QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)([?&]password=)[^&\s]+"));
    let (mut masked, mut copied) = (String::new(), 0);
    for place in url_passwords(text) {
        masked.extend([&text[copied..place.start], "***"]);
        copied = place.end;
    }
    masked += &text[copied..];
    IN_QUERY.replace_all(&masked, "${1}***").into_owned()
}

/// The byte ranges of the URL passwords in a text, in order and without overlaps.
pub fn url_passwords(text: &str) -> Vec<Range<usize>> {
    static STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(START));
    if !text.contains('@') {
        return Vec::new();
    }
    // A URL that was normalised as a file path has only one slash.
    let starts = (STARTS.captures_iter(text)).filter(|it| it[2].len() == 2 || is_service(it));
    let (mut starts, mut ranges) = (starts.peekable(), Vec::new());
    while let Some(start) = starts.next() {
        let from = start.get_match().end();
        let next = starts
            .peek()
            .map_or(text.len(), |it| it.get_match().start());
        let rest = text[from..next].split(char::is_whitespace).next();
        let length = password_length(&start, rest.unwrap_or_default());
        ranges.extend(length.map(|length| from..from + length));
    }
    ranges
}

/// `rest` is what follows the colon, up to a space or the next URL.
fn password_length(start: &Captures, rest: &str) -> Option<usize> {
    static PORTS: LazyLock<Regex> = LazyLock::new(|| pattern(PORT));
    let first = rest.find('@')?;
    let before = &rest[..first];
    let is_host = if is_service(start) {
        // The `@` is in a value of the query, or beyond the URL's closing quote.
        let query = before.split_once('?').map_or("", |it| it.1);
        PORTS.is_match(before) && (query.contains('=') || before.contains(['"', '<', '>']))
    } else {
        // As in `ssh://git@host:team/repo@v1`.
        PORTS.is_match(before) || (start[3].contains('@') && before.contains('/'))
    };
    let url = rest[first..].split(['"', '<', '>']).next()?;
    Some(first + url.rfind('@')?).filter(|&length| length > 0 && !is_host)
}

fn is_service(start: &Captures) -> bool {
    let scheme = start.get(1).map_or("", |it| it.as_str()).to_lowercase();
    SERVICES.iter().any(|it| scheme.starts_with(it))
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::without_passwords;

    #[test]
    fn a_password_is_told_from_a_port_and_a_path() {
        for written in [
            "postgres://app:«1/a?b#c»@db/app, redis://:«a/b»@db, https://me:«a?b@c/d»@host/x",
            "postgres:/app:«it's»@db/app https://host/?password=«a@b»&c=d",
            r#"{"url":"smtp://me@mail.example:«pw»@host","to":"a@b.example"}"#,
            r#"{"url":"http://host:80","db":"postgres://db:5432","to":"a@b.example"}"#,
            "postgres://db:5432/app?user=a@b.example http://[::1]:80/@me file:///C:/a@b",
            "https://host:${PORT}/users/@me oci://host:5000/a@sha256 ssh://git@host:team/a@v1",
        ] {
            let parts = written.split(['«', '»']).enumerate();
            let wanted = String::from_iter(parts.map(|(at, it)| [it, "***"][at % 2]));
            assert_eq!(without_passwords(&written.replace(['«', '»'], "")), wanted);
        }
    }
}
