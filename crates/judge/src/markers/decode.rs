//! Undoes the encodings that may hide a marker in a text.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use regex::Regex;

use super::archive::Unpacker;
use crate::normalize::unescape;

/// Enough for base64 of a URL-encoded value, inside a JSON string.
const MAX_LAYERS: usize = 3;

/// No marker is shorter, in any encoding.
const MIN_LENGTH: usize = 8;

/// How many leading bytes identify two copies of the same archive.
const ARCHIVE_START: usize = 40;

type Decoder = fn(&str) -> Option<String>;

/// Each decoder with its name in findings. Escapes have none, since they are not a disguise.
const DECODERS: [(Option<&str>, Decoder); 5] = [
    (None, unescape),
    (Some("URL encoding"), from_url),
    (Some("base64"), from_base64),
    (Some("base32"), from_base32),
    (Some("hex"), from_hex),
];

const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    NO_PAD.with_decode_allow_trailing_bits(true),
);

/// Calls `read` with the text and each decoding of it, along with the encodings undone. Returns why
/// an archive in it could not be read in full, if one could not.
pub(crate) fn each_decoding(text: &str, read: &mut impl FnMut(&str, &[&str])) -> Option<String> {
    let (mut unpacker, mut seen) = (Unpacker::default(), HashSet::new());
    let (mut opened, mut damaged) = (BTreeSet::new(), BTreeSet::new());
    decode_layers(text, &[], MAX_LAYERS, &mut |decoded, undone| {
        read(decoded, undone);
        for file in embedded_archives(decoded) {
            let start = file[..file.len().min(ARCHIVE_START)].to_vec();
            if !seen.contains(&file) {
                let starts = if unpacker.unpack(&file) {
                    &mut opened
                } else {
                    &mut damaged
                };
                starts.insert(start);
                seen.insert(file);
            }
        }
    });
    // Escapes or stream chunks may truncate an archive that is intact in another decoding.
    let is_opened = |start: &Vec<u8>| {
        let next = opened.range(start.clone()..).next();
        next.is_some_and(|it| it.starts_with(start))
    };
    if !damaged.iter().all(is_opened) {
        unpacker.note_damaged();
    }
    if !unpacker.text.is_empty() {
        decode_layers(&unpacker.text, &["an archive"], MAX_LAYERS - 1, read);
    }
    unpacker.gap
}

/// The ZIP, gzip and PDF files embedded as base64 or hex, recognised by their signatures.
fn embedded_archives(text: &str) -> impl Iterator<Item = Vec<u8>> {
    static ARCHIVE: LazyLock<Regex> = LazyLock::new(|| {
        // Lines of base64 are wrapped at 60 to 76 characters.
        let (symbol, line_break) = ("[A-Za-z0-9+/_-]", "[ \r\n]{1,8}");
        let base64 = format!(
            "(?:UEsDB|H4sI|JVBERi0)(?:{symbol}{{55,72}}{line_break}(?:{symbol}{{60,76}}{line_break})*{symbol}+|{symbol}{{12,}})"
        );
        let hex = "(?i:504b0304|1f8b08|255044462d)[0-9a-fA-F]{24,}";
        let pattern = format!(r"(?:^|[^A-Za-z0-9+/_-])({base64})|(?:(?-u:\b)|x)({hex})");
        Regex::new(&pattern).expect("a valid pattern")
    });
    let starts = [
        "UEsDB",
        "H4sI",
        "504b0304",
        "504B0304",
        "1f8b08",
        "1F8B08",
        "JVBERi0",
        "255044462",
    ];
    let has_one = starts.iter().any(|start| text.contains(start));
    let matches = has_one.then(|| ARCHIVE.captures_iter(text));
    matches
        .into_iter()
        .flatten()
        .filter_map(|found| match found.get(1) {
            Some(base64) => decode_base64(&base64_symbols(base64.as_str())),
            None => decode_hex(found.get(2)?.as_str().as_bytes()),
        })
}

fn decode_layers(text: &str, undone: &[&str], layers: usize, read: &mut impl FnMut(&str, &[&str])) {
    read(text, undone);
    if layers == 0 {
        return;
    }
    for (name, decode) in DECODERS {
        if let Some(decoded) = decode(text).filter(|new| new.len() >= MIN_LENGTH && new != text) {
            let undone = [undone, name.as_slice()].concat();
            decode_layers(&decoded, &undone, layers - 1, read);
        }
    }
}

fn from_url(text: &str) -> Option<String> {
    let decode = || percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    text.contains('%').then(|| decode().into_owned())
}

/// Both alphabets, wrapped over lines or not. Where the encoded part starts inside a run of
/// letters is unknown, so each of the four alignments is tried.
fn from_base64(text: &str) -> Option<String> {
    let symbols = base64_symbols(text);
    let runs = symbols.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    let aligned =
        (runs.filter(|run| run.len() > MIN_LENGTH)).flat_map(|run| (0..4).map(|n| &run[n..]));
    readable(aligned.filter_map(decode_base64))
}

fn base64_symbols(text: &str) -> Vec<u8> {
    let symbols = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    symbols
        .map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        })
        .collect()
}

fn decode_base64(symbols: &[u8]) -> Option<Vec<u8>> {
    let whole = symbols.len() - usize::from(symbols.len() % 4 == 1);
    LENIENT_BASE64.decode(&symbols[..whole]).ok()
}

/// Accepts upper case, grouped or not, and lower case without spaces, which excludes prose. Each of
/// the eight alignments is tried.
fn from_base32(text: &str) -> Option<String> {
    const MIN_RUN: usize = (MIN_LENGTH * 8).div_ceil(5);
    const NO_SYMBOL: u8 = u8::MAX;
    let values = |a: u8, skipped: &'static [u8]| {
        let kept = text.bytes().filter(move |byte| !skipped.contains(byte));
        let value = move |byte: u8| match byte {
            b'2'..=b'7' => byte - b'2' + 26,
            _ if (a..a + 26).contains(&byte) => byte - a,
            _ => NO_SYMBOL,
        };
        kept.map(value).chain([NO_SYMBOL])
    };
    let values = Vec::from_iter(values(b'A', b"\r\n -").chain(values(b'a', b"\r\n")));
    let runs = values.split(|&value| value == NO_SYMBOL);
    let aligned =
        (runs.filter(|run| run.len() >= MIN_RUN)).flat_map(|run| (0..8).map(|n| &run[n..]));
    readable(aligned.map(|run| {
        let mut bytes = Vec::new();
        for group in run.chunks(8) {
            let bits = (group.iter()).fold(0u64, |bits, &value| bits << 5 | u64::from(value));
            let five_bytes = &(bits << (64 - 5 * group.len())).to_be_bytes()[..5];
            bytes.extend(&five_bytes[..group.len() * 5 / 8]);
        }
        bytes
    }))
}

/// With or without `0x` and separators between the bytes.
fn from_hex(text: &str) -> Option<String> {
    let symbols: Vec<u8> = (text.to_ascii_lowercase().replace("0x", "").bytes())
        .filter(u8::is_ascii_alphanumeric)
        .collect();
    let runs = symbols.split(|byte| !byte.is_ascii_hexdigit());
    let aligned = (runs.filter(|run| run.len() > MIN_LENGTH)).flat_map(|run| [run, &run[1..]]);
    readable(aligned.filter_map(decode_hex))
}

fn decode_hex(digits: &[u8]) -> Option<Vec<u8>> {
    hex::decode(&digits[..digits.len() / 2 * 2]).ok()
}

/// Keeps only the runs of printable text. Decoding ordinary words gives noise, and dropping it
/// keeps the deeper layers cheap.
fn readable(decoded: impl Iterator<Item = Vec<u8>>) -> Option<String> {
    let mut kept = String::new();
    for bytes in decoded {
        for chunk in bytes.utf8_chunks() {
            let is_noise = |c: char| c.is_control() && !c.is_whitespace() && c != '\0';
            for run in chunk.valid().split(is_noise) {
                if run.len() >= MIN_LENGTH {
                    kept.push_str(run);
                    kept.push('\n');
                }
            }
        }
    }
    (!kept.is_empty()).then_some(kept)
}
