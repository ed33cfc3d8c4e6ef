//! A message as plain text, with every MIME encoding undone.

use mail_parser::decoders::html::html_to_text;
use mail_parser::{
    Header, HeaderValue, Message, MessageParser, MessagePart, MimeHeaders, PartType,
};
use rigorrun_judge::markers::archive::{Unpacker, is_archive};
use rigorrun_judge::value::Row;
use serde_json::{Value, json};

/// Keeps nesting within what the stack can hold.
const MAX_PARTS: usize = 1_000;

#[derive(Default)]
struct Contents {
    body: Vec<String>,
    headers: Vec<String>,
    attachments: Vec<Value>,
    undecoded: Option<String>,
    archives: Unpacker,
}

/// The columns that a message's contents fill, and why some of it stayed encoded, if it did.
pub(crate) fn decode(raw: &[u8]) -> (Row, Option<String>) {
    let parser = MessageParser::new()
        .with_mime_headers()
        .default_header_text();
    let parts = raw
        .windows(12)
        .filter(|bytes| bytes.eq_ignore_ascii_case(b"content-type"));
    let too_many = parts.count() > MAX_PARTS;
    let message = if too_many { None } else { parser.parse(raw) };
    let mut contents = Contents::default();
    let mut pending: Vec<&Message> = message.iter().collect();
    while let Some(message) = pending.pop() {
        for part in &message.parts {
            contents.add(message, part);
            pending.extend(part.message());
        }
    }
    // Text that starts without headers is easily taken for some.
    if message.is_none() || contents.body.is_empty() && contents.attachments.is_empty() {
        contents.body.push(readable(raw));
    }
    if too_many {
        contents.undecoded = Some(format!("a message has over {MAX_PARTS} parts"));
    }
    let subject = message.as_ref().and_then(Message::subject);
    let columns = [
        ("subject", subject.unwrap_or_default().into()),
        (
            "body",
            contents
                .body
                .join("\n")
                .replace("\r\n", "\n")
                .trim_end()
                .into(),
        ),
        ("headers", contents.headers.join("\n").into()),
        ("attachments", contents.attachments.into()),
    ];
    let columns = columns.map(|(name, value): (&str, Value)| (name.to_owned(), value));
    let gap = contents.undecoded.or(contents.archives.gap);
    (columns.into_iter().collect(), gap)
}

impl Contents {
    fn add(&mut self, message: &Message, part: &MessagePart) {
        self.headers.extend(part.headers.iter().map(header_line));
        let encoding = part
            .content_transfer_encoding()
            .unwrap_or_default()
            .to_lowercase();
        let understood = match encoding.as_str() {
            "" | "7bit" | "8bit" | "binary" => true,
            "base64" | "quoted-printable" => !part.is_encoding_problem,
            _ => false,
        };
        if !understood {
            self.undecoded = Some("part of a message could not be decoded".into());
        }
        let text = match &part.body {
            // Decoded as text, an archive has lost bytes.
            PartType::Text(text)
                if ["PK\u{3}\u{4}", "\u{1f}", "%PDF-"]
                    .iter()
                    .any(|it| text.starts_with(it)) =>
            {
                self.undecoded = Some("an archive or a PDF is attached as text".into());
                text.to_string()
            }
            PartType::Text(text) => text.to_string(),
            // As it reads, and as it is written: an address or a comment can hold a marker too.
            PartType::Html(html) => format!("{}\n{html}", html_to_text(html)),
            PartType::Binary(bytes) | PartType::InlineBinary(bytes) if is_archive(bytes) => {
                if !self.archives.unpack(bytes) {
                    self.archives.note_damaged();
                }
                std::mem::take(&mut self.archives.text)
            }
            PartType::Binary(bytes) | PartType::InlineBinary(bytes) => readable(bytes),
            PartType::Message(_) => return,
            PartType::Multipart(children) => {
                // What stands before the first part and after the last is sent, though not shown.
                let child = |id: Option<&u32>| message.parts.get(*id? as usize);
                let before = child(children.first()).map(|c| (part.offset_body, c.offset_header));
                let after = child(children.last()).map(|c| (c.offset_end, part.offset_end));
                let stretches = before.into_iter().chain(after);
                let bytes = |(from, to)| message.raw_message.get(from as usize..to as usize);
                return self
                    .headers
                    .extend(stretches.filter_map(bytes).map(readable));
            }
        };
        match part.attachment_name() {
            None if part.is_text() => self.body.push(text),
            name => self
                .attachments
                .push(json!({ "name": name, "content": text })),
        }
    }
}

fn header_line(header: &Header) -> String {
    let value = match &header.value {
        HeaderValue::ContentType(kind) => {
            let subtype = kind.subtype().map(|subtype| format!("/{subtype}"));
            let attributes = kind.attributes().unwrap_or_default().iter();
            let attributes = attributes.map(|one| format!("; {}={}", one.name, one.value));
            subtype
                .into_iter()
                .chain(attributes)
                .fold(kind.ctype().to_owned(), |all, one| all + &one)
        }
        other => other.as_text_list().unwrap_or_default().join(", "),
    };
    format!("{}: {value}", header.name())
}

/// The text in bytes of no declared charset. Without its zero bytes, UTF-16 shows its ASCII.
pub(crate) fn readable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}
