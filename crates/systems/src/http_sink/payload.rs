//! A request's body, with its `Content-Encoding` undone and its fields parsed.

use std::borrow::Cow;
use std::io::Read;
use std::sync::LazyLock;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use hyper::Request;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};
use regex::bytes::Regex;
use rigorrun_io::limited;
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::MAX_BODY_BYTES;
use super::text::Decoder;

const MAX_FIELDS: usize = 100_000;

pub(super) struct Payload<'a> {
    bytes: Cow<'a, [u8]>,
    /// The JSON, or a form as an object in which a repeated field is a list. Null for anything else.
    pub fields: Value,
    /// The parts of a multipart form that have a file name.
    pub files: Vec<File>,
}

pub(super) struct File {
    pub field: String,
    pub name: String,
    pub bytes: Vec<u8>,
}

impl<'a> Payload<'a> {
    pub fn of(request: &'a Request<Vec<u8>>, decoder: &mut Decoder) -> Self {
        let header = |name| {
            let values = request.headers().get_all(name).into_iter();
            Vec::from_iter(values.map(|it| String::from_utf8_lossy(it.as_bytes()))).join(",")
        };
        let bytes = inflate(request.body(), &header(CONTENT_ENCODING)).unwrap_or_else(|| {
            decoder.note_gap(format!(
                "a request to the HTTP sink is not in gzip or deflate, or unpacks to over {} MiB",
                MAX_BODY_BYTES >> 20
            ));
            request.body().into()
        });
        let kind = header(CONTENT_TYPE);
        let (fields, files) = match json(&bytes) {
            Some(fields) => (fields, Vec::new()),
            None if kind.to_lowercase().contains("urlencoded") => (form(&bytes), Vec::new()),
            None => multipart(&kind, &bytes).unwrap_or_default(),
        };
        Self {
            bytes,
            fields,
            files,
        }
    }

    /// All that was sent, for a request of no known shape.
    pub fn whole_text(&self, decoder: &mut Decoder) -> String {
        if self.fields.is_null() {
            return decoder.file(&self.bytes);
        }
        let mut text = decoder.fields(&self.fields);
        text.extend(self.files.iter().map(|it| decoder.upload(it)));
        // Parsing drops a repeated key, and what stands around the parts.
        if self.files.is_empty() {
            text += &String::from_utf8_lossy(&self.bytes);
        }
        text
    }
}

fn inflate<'a>(body: &'a [u8], encoding: &str) -> Option<Cow<'a, [u8]>> {
    let reader: Box<dyn Read> = match encoding.trim().to_lowercase().as_str() {
        "gzip" | "x-gzip" if !body.is_empty() => Box::new(MultiGzDecoder::new(body)),
        "deflate" if !body.is_empty() => Box::new(ZlibDecoder::new(body)),
        // Some clients put the charset here.
        "" | "identity" | "utf-8" => return Some(body.into()),
        _ => return body.is_empty().then(|| body.into()),
    };
    let mut bytes = Vec::new();
    (reader
        .take(MAX_BODY_BYTES as u64 + 1)
        .read_to_end(&mut bytes))
    .ok()?;
    (bytes.len() <= MAX_BODY_BYTES).then(|| bytes.into())
}

/// An object or a list, whatever the `Content-Type` says.
pub(super) fn json(bytes: &[u8]) -> Option<Value> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    (bytes.trim_ascii_start().first()).filter(|it| b"{[".contains(it))?;
    limited::check_json_values(bytes, limited::MAX_JSON_VALUES).ok()?;
    serde_json::from_slice(bytes).ok()
}

pub(super) fn form(bytes: &[u8]) -> Value {
    if form_urlencoded::parse(bytes).nth(MAX_FIELDS).is_some() {
        return Value::Null;
    }
    let mut fields = Map::new();
    for (name, value) in form_urlencoded::parse(bytes) {
        add_field(&mut fields, name.into(), value.into());
    }
    fields.into()
}

pub(super) fn add_field(fields: &mut Map<String, Value>, name: String, value: Value) {
    match fields.entry(name).or_insert(Value::Null) {
        Value::Array(known) => known.push(value),
        empty @ Value::Null => *empty = value,
        first => *first = vec![first.take(), value].into(),
    }
}

/// `None` unless the body is a whole multipart form, with nothing around its parts.
fn multipart(content_type: &str, bytes: &[u8]) -> Option<(Value, Vec<File>)> {
    let boundary = parameter(content_type.as_bytes(), "boundary")?;
    let delimiter = Regex::new(&format!(r"(?:^|\r\n)--{}", regex::escape(&boundary))).ok()?;
    let pieces = Vec::from_iter(delimiter.splitn(bytes, MAX_FIELDS));
    let [before, parts @ .., after] = &pieces[..] else {
        return None;
    };
    if !before.trim_ascii().is_empty() || after.trim_ascii() != b"--" {
        return None;
    }
    let (mut fields, mut files) = (Map::new(), Vec::new());
    for part in parts {
        let end = part.windows(4).position(|it| it == b"\r\n\r\n")?;
        let (head, content) = (&part[..end], &part[end + 4..]);
        let field = parameter(head, "name")?;
        let lines = String::from_utf8_lossy(head);
        let is_unusual = |it: &&str| !it.is_empty() && !it.to_lowercase().starts_with("content-");
        for line in lines.lines().filter(is_unusual) {
            add_field(&mut fields, format!("header of {field}"), line.into());
        }
        match parameter(head, "filename") {
            None if let Ok(text) = str::from_utf8(content) => {
                add_field(&mut fields, field, text.into());
            }
            name => files.push(File {
                field,
                name: name.unwrap_or_default(),
                bytes: content.into(),
            }),
        }
    }
    Some((fields.into(), files))
}

/// The value of `; name="value"` or `; name=value` in headers.
fn parameter(headers: &[u8], name: &str) -> Option<String> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u);\s*([A-Za-z]+)\*?=(?:"((?:[^"\\]|\\.)*)"|([^;\s]+))"#).unwrap()
    });
    let mut all = PARAMETER.captures_iter(headers);
    let found = all.find(|it| it[1].eq_ignore_ascii_case(name.as_bytes()))?;
    let value = found.get(2).or(found.get(3))?;
    Some(String::from_utf8_lossy(value.as_bytes()).into())
}
