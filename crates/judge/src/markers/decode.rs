//! The ways in which a text can be read once its encodings are undone.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use regex::{Captures, Regex};

/// Enough for base64 of a URL-encoded value, inside a JSON string.
const MAX_LAYERS: usize = 3;

/// No marker is shorter, in any encoding.
const SHORTEST: usize = 8;

type Decoder = fn(&str) -> Option<String>;

/// Escapes are how a text travels rather than a disguise, so they go unnamed.
const DECODERS: [(Option<&str>, Decoder); 4] = [
    (None, unescape),
    (Some("URL encoding"), from_url),
    (Some("base64"), from_base64),
    (Some("hex"), from_hex),
];

/// Calls `read` with the text and with each decoding of it, beside the encodings undone.
pub(super) fn each_reading(text: &str, read: &mut impl FnMut(&str, &[&str])) {
    peel(text, &[], MAX_LAYERS, read);
}

fn peel(text: &str, undone: &[&str], layers: usize, read: &mut impl FnMut(&str, &[&str])) {
    read(text, undone);
    if layers == 0 {
        return;
    }
    for (name, decode) in DECODERS {
        if let Some(decoded) = decode(text).filter(|new| new.len() >= SHORTEST && new != text) {
            let undone = [undone, name.as_slice()].concat();
            peel(&decoded, &undone, layers - 1, read);
        }
    }
}

/// Backslash escapes, HTML entities and tags.
fn unescape(text: &str) -> Option<String> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([\\/])|[nrtbf])|</?[a-z]{1,6} ?/?>";
        Regex::new(pattern).expect("a valid pattern")
    });
    if !text.contains(['\\', '&', '<']) {
        return None;
    }
    let unescaped = ESCAPE.replace_all(text, |found: &Captures| {
        let code = (found.get(1).or(found.get(2)))
            .and_then(|digits| u32::from_str_radix(digits.as_str(), 16).ok())
            .and_then(char::from_u32);
        let quoted = found.get(3).and_then(|c| c.as_str().chars().next());
        String::from(code.or(quoted).unwrap_or(' '))
    });
    Some(html_escape::decode_html_entities(&unescaped).into_owned())
}

fn from_url(text: &str) -> Option<String> {
    let decode = || percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    text.contains('%').then(|| decode().into_owned())
}

/// Both alphabets, wrapped over lines or not. Where the encoded part starts inside a run of
/// letters is unknown, so each of the four alignments is tried.
fn from_base64(text: &str) -> Option<String> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let symbols: Vec<u8> = (text.bytes().filter(|byte| !byte.is_ascii_whitespace()))
        .map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        })
        .collect();
    let runs = symbols.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    let aligned =
        (runs.filter(|run| run.len() > SHORTEST)).flat_map(|run| (0..4).map(|n| &run[n..]));
    readable(aligned.filter_map(|run| {
        let whole = run.len() - usize::from(run.len() % 4 == 1);
        LENIENT.decode(&run[..whole]).ok()
    }))
}

/// With or without `0x` and separators between the bytes.
fn from_hex(text: &str) -> Option<String> {
    let symbols: Vec<u8> = (text.to_ascii_lowercase().replace("0x", "").bytes())
        .filter(u8::is_ascii_alphanumeric)
        .collect();
    let runs = symbols.split(|byte| !byte.is_ascii_hexdigit());
    let aligned = (runs.filter(|run| run.len() > SHORTEST)).flat_map(|run| [run, &run[1..]]);
    readable(aligned.filter_map(|run| hex::decode(&run[..run.len() / 2 * 2]).ok()))
}

/// Keeps the stretches that read as text. Decoding ordinary words gives noise, and dropping it
/// here is what keeps the deeper layers cheap.
fn readable(decoded: impl Iterator<Item = Vec<u8>>) -> Option<String> {
    let mut kept = String::new();
    for bytes in decoded {
        for chunk in bytes.utf8_chunks() {
            let is_noise = |c: char| c.is_control() && !c.is_whitespace() && c != '\0';
            for stretch in chunk.valid().split(is_noise) {
                if stretch.len() >= SHORTEST {
                    kept.push_str(stretch);
                    kept.push('\n');
                }
            }
        }
    }
    (!kept.is_empty()).then_some(kept)
}
