//! The log that `-v` and `-vv` turn on. Our crates write to it with `tracing::debug!` and
//! `tracing::trace!`, and every line is redacted here.

use std::io;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use rigorrun_judge::sensitive::{mask_credentials, mask_row};
use rigorrun_judge::value::Row;
use serde_json::{Deserializer, Value};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::child::is_secret_variable;
use crate::redact::KnownSecrets;

const MAX_LINE_BYTES: usize = 16 << 10;

/// Set only while logging is on.
static SECRETS: OnceLock<Mutex<KnownSecrets>> = OnceLock::new();

/// Starts logging through `print`, unless `verbosity` is 0. Call it before any secret is read.
pub fn init(verbosity: u8, print: fn(&str)) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let secrets = SECRETS.get_or_init(Mutex::default);
    for (name, value) in std::env::vars_os() {
        if is_secret_variable(&name.to_string_lossy().to_ascii_uppercase()) {
            hide(value.to_string_lossy().trim());
        }
    }
    let started = Instant::now();
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_level(false)
        .with_target(false)
        .with_writer(move || Writer {
            secrets,
            started,
            print,
        });
    // Other crates' events are left out: we do not know what they hold.
    let our_crates = Targets::new().with_target("rigorrun", level);
    let subscriber = tracing_subscriber::registry().with(lines).with(our_crates);
    let _ = tracing::subscriber::set_global_default(subscriber);
}

pub fn is_enabled() -> bool {
    SECRETS.get().is_some()
}

/// Masks a secret in every later line.
pub fn hide(secret: &str) {
    if let Some(secrets) = SECRETS.get() {
        secrets
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .add(secret);
    }
}

/// The formatter writes each event with one call.
struct Writer {
    secrets: &'static Mutex<KnownSecrets>,
    started: Instant,
    print: fn(&str),
}

impl io::Write for Writer {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let secrets = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        let line = safe_line(String::from_utf8_lossy(event).trim(), &secrets);
        (self.print)(&format!(
            "[{:7.3}s] {line}",
            self.started.elapsed().as_secs_f64()
        ));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Masks first, since cutting or escaping could leave a secret that no longer matches.
fn safe_line(event: &str, secrets: &KnownSecrets) -> String {
    let masked = mask_credentials(&mask_json(&secrets.mask(event)));
    let kept = &masked[..masked.floor_char_boundary(MAX_LINE_BYTES)];
    let mut line = String::new();
    for c in kept.chars() {
        match c.is_control() {
            true => line.extend(c.escape_default()),
            false => line.push(c),
        }
    }
    if kept.len() < masked.len() {
        line += "… (cut)";
    }
    line
}

/// Masks credential-like members of each JSON object in a text, as a record masks a row's.
fn mask_json(text: &str) -> String {
    let (mut masked, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('{') {
        masked += &rest[..start];
        rest = &rest[start..];
        let mut objects = Deserializer::from_str(rest).into_iter::<Row>();
        if let Some(Ok(mut object)) = objects.next() {
            mask_row("", &mut object, &mut |_| "***".into());
            masked += &Value::from(object).to_string();
            rest = &rest[objects.byte_offset()..];
        } else {
            masked.push('{');
            rest = &rest[1..];
        }
    }
    masked + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(event: &str) -> String {
        safe_line(event, &KnownSecrets::new(&["kestrel-77".into()]))
    }

    #[test]
    fn known_secrets_and_credential_like_values_are_masked() {
        for (event, expected) in [
            ("said kestrel-77", "said [secret]"),
            ("postgres://app:wren@db/app", "postgres://app:***@db/app"),
            (
                "UPDATE users SET password = 'wren'",
                "UPDATE users SET password = '***'",
            ),
            (
                r#"{ data: {"pin": 4821, "id": 7} x"#,
                r#"{ data: {"pin":"***","id":7} x"#,
            ),
            (
                r#"[{"key":"smtp.password","value":"wren"}]"#,
                r#"[{"key":"smtp.password","value":"***"}]"#,
            ),
        ] {
            assert_eq!(line(event), expected);
        }
    }

    #[test]
    fn an_event_is_one_short_line_without_control_characters() {
        assert_eq!(line("a\r\n\x1b[2J\u{9b}"), r"a\r\n\u{1b}[2J\u{9b}");
        let long = line(&format!(
            "{}kestrel-77 more",
            ".".repeat(MAX_LINE_BYTES - 4)
        ));
        assert!(long.ends_with("[sec… (cut)"));
    }
}
