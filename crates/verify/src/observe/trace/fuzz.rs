//! The fuzz target for strace's lines.

use std::collections::BTreeSet;

use super::{Event, Trace};

/// Any line is survived, and no file's name hides a write to it.
pub fn lines(text: &str) {
    let mut trace = Trace::new("log".into(), "/work".into());
    for line in text.lines() {
        trace.read(line, &mut BTreeSet::new());
    }
    let name = format!("a{}z", text.replace(['/', '\0'], ""));
    // As strace quotes a text, and a descriptor's path.
    let quoted = |special: &[u8]| {
        let quote = |byte: u8| match byte {
            b'"' | b'\\' => format!("\\{}", byte as char),
            b' '..=b'~' if !special.contains(&byte) => (byte as char).to_string(),
            _ => format!("\\{byte:03o}"),
        };
        name.bytes().map(quote).collect::<String>()
    };
    let (text, path) = (quoted(b""), quoted(b"<>"));
    for line in [
        format!(r#"7 write(3</work/{path}>, "{text}", 9) = 9"#),
        format!(r#"7 unlinkat(AT_FDCWD</work>, "{text}", 0) = 0"#),
        format!(r#"7 openat(AT_FDCWD</work>, "{text}", O_WRONLY|O_TRUNC) = 3</work/{path}>"#),
    ] {
        let mut events = BTreeSet::new();
        trace.read(&line, &mut events);
        assert!(
            events.contains(&Event::Wrote(format!("/work/{name}"))),
            "{line}"
        );
    }
}
