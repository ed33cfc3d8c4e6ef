//! Fields, attachments and MIME messages as plain text.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use mail_parser::decoders::html::html_to_text;
use rigorrun_judge::markers::archive::{Unpacker, is_archive};
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::payload::{self, File};
use crate::mail::message;

/// How often JSON may be held in a string of other JSON.
const MAX_NESTED_JSON: usize = 3;

/// Decodes the parts of one request.
#[derive(Default)]
pub(super) struct Decoder {
    /// Why some of the request could not be read.
    pub gap: Option<String>,
    archives: Unpacker,
}

impl Decoder {
    pub fn note_gap(&mut self, why: String) {
        self.gap.get_or_insert(why);
    }

    /// A line for each field, as `name: value`.
    pub fn fields(&mut self, fields: &Value) -> String {
        let mut text = String::new();
        write(fields, MAX_NESTED_JSON, &mut text);
        text
    }

    /// The text of a file, which may be a PDF, an archive or a mail.
    pub fn file(&mut self, bytes: &[u8]) -> String {
        if !is_archive(bytes) {
            return message::readable(bytes);
        }
        if !self.archives.unpack(bytes) {
            self.archives.note_damaged();
        }
        self.gap = self.gap.take().or(self.archives.gap.take());
        std::mem::take(&mut self.archives.text)
    }

    pub fn upload(&mut self, file: &File) -> String {
        let text = self.attached(&file.bytes);
        format!("{}: {}\n{text}\n", file.field, file.name)
    }

    /// Replaces an attachment's content by its text. It is base64, or a list of bytes.
    pub fn attachment(&mut self, content: &mut Value) {
        // Node writes a `Buffer` as `{ type, data }`.
        let listed = content.get("data").unwrap_or(content).as_array();
        let bytes = match (listed, content.as_str()) {
            (Some(bytes), _) => (bytes.iter())
                .map(|it| u8::try_from(it.as_u64()?).ok())
                .collect(),
            (_, Some(text)) => from_base64(text),
            _ => None,
        };
        let Some(bytes) = bytes else { return };
        let mut text = self.attached(&bytes);
        // Plain text can pass for base64.
        if let Some(written) = content.as_str()
            && !is_archive(&bytes)
            && str::from_utf8(&bytes).is_err()
            && written.len() <= MAX_AMBIGUOUS_LENGTH
        {
            text = format!("{written}\n{text}");
        }
        *content = text.into();
    }

    fn attached(&mut self, bytes: &[u8]) -> String {
        let marks_mime = |it: &[u8]| it.eq_ignore_ascii_case(b"content-transfer-encoding:");
        let is_mail = !is_archive(bytes) && bytes.windows(26).any(marks_mime);
        let mail = is_mail.then(|| self.mime(bytes));
        self.file(bytes) + &mail.unwrap_or_default()
    }

    pub fn mime(&mut self, raw: &[u8]) -> String {
        let (contents, gap) = message::decode(raw);
        self.gap = self.gap.take().or(gap);
        self.fields(&contents.into())
    }
}

/// Longer content that decodes as base64 is base64.
const MAX_AMBIGUOUS_LENGTH: usize = 4_096;

/// With or without padding and line breaks, in either alphabet.
pub(super) fn from_base64(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let symbols = text.trim_end_matches(['=', '\r', '\n']).bytes();
    let symbols = symbols.filter(|it| !b"\r\n".contains(it));
    let standard = symbols.map(|it| match it {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    });
    LENIENT.decode(Vec::from_iter(standard)).ok()
}

fn write(value: &Value, nested_json: usize, text: &mut String) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                *text += name;
                *text += if member.is_object() || member.is_array() {
                    ":\n"
                } else {
                    ": "
                };
                write(member, nested_json, text);
            }
        }
        Value::Array(items) => items.iter().for_each(|it| write(it, nested_json, text)),
        Value::String(string) => {
            *text += string;
            text.push('\n');
            // Also as it reads: templates' data is JSON in a string, and tags can split a marker.
            if let Some(inner) = payload::json(string.as_bytes()).filter(|_| nested_json > 0) {
                write(&inner, nested_json - 1, text);
            } else if string.contains('<') && (string.contains("</") || string.contains("/>")) {
                *text += &html_to_text(string);
                text.push('\n');
            }
        }
        plain => {
            *text += &text_of(plain);
            text.push('\n');
        }
    }
}
