//! Reading files within limits, so that a huge or damaged one is refused before it fills the memory.
//! Each refusal is an error of the kind `FileTooLarge`, whose message follows the file's name.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind, Read};
use std::path::Path;

/// For a key, a certificate or another small file of our own.
pub const MAX_SMALL_FILE: usize = 1 << 20;

/// For one line of a JSON Lines file.
const MAX_LINE: usize = 128 << 20;

/// For one JSON text. Parsed, a value takes up to a hundred times the room that it had as text.
pub const MAX_JSON_VALUES: usize = 4_000_000;

pub fn read(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    // A pipe or a device gives no length.
    let is_within = file.metadata()?.len() <= max_bytes as u64
        && file.take(max_bytes as u64 + 1).read_to_end(&mut bytes)? <= max_bytes;
    match is_within {
        true => Ok(bytes),
        false => Err(too_large(format!(
            "it is over the limit of {} MiB",
            max_bytes >> 20
        ))),
    }
}

pub fn read_to_string(path: &Path, max_bytes: usize) -> io::Result<String> {
    String::from_utf8(read(path, max_bytes)?)
        .map_err(|_| io::Error::new(ErrorKind::InvalidData, "it is not UTF-8 text"))
}

/// Replaces `line` by the next one of a JSON Lines file, with its line end. Empty at the file's end.
pub fn read_json_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<()> {
    line.clear();
    reader.take(MAX_LINE as u64).read_until(b'\n', line)?;
    check_json_line(line)
}

/// The lines of a JSON Lines file, without their line ends.
pub fn json_lines(mut reader: impl BufRead) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        match read_json_line(&mut reader, &mut line) {
            Ok(()) if line.is_empty() => None,
            Ok(()) => {
                line.pop_if(|last| *last == b'\n');
                Some(Ok(line))
            }
            Err(error) => Some(Err(error)),
        }
    })
}

/// Whether `read_json_line` would take it.
pub fn check_json_line(line: &[u8]) -> io::Result<()> {
    if line.len() >= MAX_LINE {
        return Err(too_large(format!(
            "a line is over the limit of {} MiB",
            MAX_LINE >> 20
        )));
    }
    check_json_values(line, MAX_JSON_VALUES)
}

/// Counts the items of lists and the members of objects, without parsing them.
pub fn check_json_values(json: &[u8], max_values: usize) -> io::Result<()> {
    if json.len() <= max_values {
        return Ok(());
    }
    let (mut values, mut is_in_string, mut is_escaped) = (0, false, false);
    for &byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_in_string,
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => values += 1,
            _ => {}
        }
        if values > max_values {
            return Err(too_large(format!(
                "it is over the limit of {max_values} values"
            )));
        }
    }
    Ok(())
}

fn too_large(message: String) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_a_string_is_not_counted() {
        for (json, values) in [
            ("[1,2,3]", 3),
            (r#"{"a":[1,2],"b":"x,y,[{"}"#, 4),
            (r#"["\",,,","\\",1]"#, 3),
        ] {
            assert!(check_json_values(json.as_bytes(), values).is_ok(), "{json}");
            assert!(
                check_json_values(json.as_bytes(), values - 1).is_err(),
                "{json}"
            );
        }
    }
}
