//! A column's type, and how its values go between JSON and SQL.

use std::sync::LazyLock;

use chrono::DateTime;
use regex::Regex;
use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::connection::{bytes_literal, quote, text_literal};
use crate::sql::{exact_json, filter_text};

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    Integer {
        bits: u32,
        is_unsigned: bool,
    },
    Bit,
    Decimal,
    Float,
    Double,
    Text {
        charset: String,
        collation: String,
    },
    /// `ENUM` and `SET`.
    Labels,
    Json,
    /// With the width to which a `BINARY` column pads its values.
    Bytes(Option<usize>),
    /// `BINARY(16)`.
    BinaryUuid,
    /// MariaDB's `UUID`.
    Uuid,
    Date,
    DateTime,
    Timestamp,
    /// Any type that is read and written as text, such as `TIME`.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredColumn {
    pub name: String,
    pub storage: Storage,
    pub kind: ColumnKind,
    pub is_nullable: bool,
    /// It may hold kilobytes or more.
    pub is_long: bool,
    /// It is computed on each read, and MariaDB lets that depend on the time.
    pub is_virtual: bool,
    pub is_auto_increment: bool,
    /// It is set to the present by any update of its row.
    pub is_stamped: bool,
    /// For a foreign key's text, an expression for the parent's.
    pub spelling: Option<String>,
}

/// A column as `information_schema` describes it.
pub struct Declared {
    pub data_type: String,
    /// As in `int(10) unsigned`.
    pub column_type: String,
    pub length: Option<usize>,
    pub charset: Option<String>,
    pub collation: String,
    /// A check requires JSON, which is what MariaDB's type `JSON` stands for.
    pub is_checked_as_json: bool,
}

impl Declared {
    pub fn is_long(&self) -> bool {
        let is_spatial = self.charset.is_none() && self.types().0 == Storage::Bytes(None);
        self.data_type == "json" || self.length.map_or(is_spatial, |it| it >= 65_535)
    }

    pub fn types(&self) -> (Storage, ColumnKind) {
        let argument = self.column_type.split(['(', ')']).nth(1);
        let greatest = |bits: u32| i64::MAX >> 63_u32.saturating_sub(bits);
        let integer = |bits: u32| {
            let is_unsigned = self.column_type.contains("unsigned");
            let kind = match bits == 8 && argument == Some("1") {
                true => ColumnKind::Bool,
                false => ColumnKind::Integer(greatest(bits - u32::from(!is_unsigned))),
            };
            (Storage::Integer { bits, is_unsigned }, kind)
        };
        match (self.data_type.as_str(), &self.charset) {
            ("tinyint", _) => integer(8),
            ("smallint", _) => integer(16),
            ("mediumint", _) => integer(24),
            ("int", _) => integer(32),
            ("bigint", _) => integer(64),
            ("bit", _) => match argument.and_then(|it| it.parse().ok()).unwrap_or(1) {
                1 => (Storage::Bit, ColumnKind::Bool),
                bits => (Storage::Bit, ColumnKind::Integer(greatest(bits))),
            },
            ("year", _) => (Storage::Decimal, ColumnKind::Integer(2155)),
            ("decimal", _) => (Storage::Decimal, ColumnKind::Decimal),
            ("float", _) => (Storage::Float, ColumnKind::Decimal),
            ("double", _) => (Storage::Double, ColumnKind::Decimal),
            // Each member of a set is a valid value by itself.
            ("enum" | "set", _) => (Storage::Labels, ColumnKind::Enum(labels(&self.column_type))),
            ("json", _) => (Storage::Json, ColumnKind::Json),
            ("date", _) => (Storage::Date, ColumnKind::Date),
            ("datetime", _) => (Storage::DateTime, ColumnKind::Timestamp),
            ("timestamp", _) => (Storage::Timestamp, ColumnKind::Timestamp),
            ("uuid", _) => (Storage::Uuid, ColumnKind::Uuid),
            ("time" | "inet4" | "inet6", _) => (Storage::Other, ColumnKind::Other),
            ("binary", _) if self.length == Some(16) => (Storage::BinaryUuid, ColumnKind::Uuid),
            ("binary", _) => (Storage::Bytes(self.length), ColumnKind::Bytes),
            (name, None) if name.ends_with("blob") || name == "varbinary" => {
                (Storage::Bytes(None), ColumnKind::Bytes)
            }
            // Geometries and vectors.
            (_, None) => (Storage::Bytes(None), ColumnKind::Other),
            (_, Some(_)) if self.is_checked_as_json => (Storage::Json, ColumnKind::Json),
            (name, Some(charset)) => {
                let (charset, collation) = (charset.clone(), self.collation.clone());
                let length = self
                    .length
                    .filter(|_| !["text", "mediumtext", "longtext"].contains(&name));
                (
                    Storage::Text { charset, collation },
                    ColumnKind::Text(length),
                )
            }
        }
    }
}

/// Those in `enum('a','it''s')`.
fn labels(column_type: &str) -> Vec<String> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)'((?:[^'\\]|''|\\.)*)'"));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)['\\](.)"));
    let unescaped = |it: &regex::Captures| match &it[0] {
        r"\n" => "\n".to_owned(),
        r"\r" => "\r".to_owned(),
        _ => it[1].to_owned(),
    };
    let label = |it: regex::Captures| ESCAPE.replace_all(&it[1], unescaped).into_owned();
    LABEL.captures_iter(column_type).map(label).collect()
}

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

impl StoredColumn {
    pub fn quoted(&self) -> String {
        quote(&self.name)
    }

    /// The expression whose text `decode` takes.
    pub fn selected(&self) -> String {
        self.spelling.clone().unwrap_or_else(|| self.stored())
    }

    fn stored(&self) -> String {
        match self.storage {
            Storage::Bit => format!("{} + 0", self.quoted()),
            // A `FLOAT` prints only six digits.
            Storage::Float => format!("{} + 0e0", self.quoted()),
            _ => self.quoted(),
        }
    }

    /// Arguments for `CONCAT_WS` that differ for any two values, and in which a comma cannot be
    /// mistaken for the end of the value.
    pub fn hashed(&self) -> String {
        let value = self.stored();
        match self.storage {
            // A longer text than `max_allowed_packet` would be null.
            _ if self.is_long => format!("IFNULL(SHA2({value}, 256), '')"),
            Storage::Text { .. }
            | Storage::Labels
            | Storage::Json
            | Storage::Bytes(_)
            | Storage::BinaryUuid => {
                format!("IFNULL(LENGTH({value}), ''), CAST({value} AS BINARY)")
            }
            _ if self.is_nullable => format!("IFNULL(CONCAT({value}), '')"),
            _ => value,
        }
    }

    pub fn decode(&self, bytes: &[u8]) -> Value {
        let text = String::from_utf8_lossy(bytes);
        match self.storage {
            _ if self.kind == ColumnKind::Bool && matches!(&*text, "0" | "1") => {
                (text == "1").into()
            }
            Storage::Float => exact_json(
                &text
                    .parse::<f32>()
                    .map_or(text.to_string(), |it| it.to_string()),
            ),
            Storage::Integer { .. }
            | Storage::Bit
            | Storage::Decimal
            | Storage::Double
            | Storage::Json => exact_json(&text),
            Storage::BinaryUuid if bytes.len() == 16 => uuid_text(bytes).into(),
            Storage::Bytes(_) | Storage::BinaryUuid => format!("\\x{}", hex::encode(bytes)).into(),
            Storage::DateTime => iso(&text).into(),
            Storage::Timestamp => format!("{}+00:00", iso(&text)).into(),
            _ => text.into(),
        }
    }

    /// For `INSERT` and `UPDATE`. The server refuses what the column cannot hold.
    pub fn written(&self, value: &Value) -> String {
        let text = text_of(value);
        match (&self.storage, value) {
            (Storage::Json, Value::Null) if !self.is_nullable => text_literal("null"),
            (_, Value::Null) => "NULL".into(),
            (Storage::Json, _) => text_literal(&value.to_string()),
            (Storage::Text { .. } | Storage::Labels, _) => text_literal(&text),
            (_, Value::Bool(flag)) => u8::from(*flag).to_string(),
            // A text would be taken for its bytes.
            (Storage::Bit, _) if text.parse::<u64>().is_ok() => text,
            (Storage::Bytes(_) | Storage::BinaryUuid, _) => bytes_literal(&self.bytes(&text)),
            (Storage::Date | Storage::DateTime | Storage::Timestamp, _) => {
                text_literal(&in_utc(&text))
            }
            _ => text_literal(&text),
        }
    }

    /// Whether `compared` can be used. Other values are compared after they are read.
    pub fn is_comparable(&self) -> bool {
        !matches!(
            self.storage,
            Storage::Json | Storage::Float | Storage::Other
        )
    }

    /// For `=`, in a form that can use an index. `None` if the column cannot hold the value: the
    /// server would convert it, and so find 0 for `x`.
    pub fn compared(&self, value: &Value) -> Option<String> {
        static NUMBER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^-?[0-9]{1,65}(\.[0-9]+)?(e-?[0-9]{1,3})?$"));
        static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^[0-9]{4}-(0[0-9]|1[0-2])-([0-2][0-9]|3[01])( ([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]+)?)?$",
            )
        });
        let text = filter_text(value);
        match (&self.storage, value) {
            (_, Value::Null) => None,
            (Storage::Integer { .. } | Storage::Bit, _) => match &*text {
                "true" | "false" if self.kind == ColumnKind::Bool => {
                    Some(u8::from(text == "true").to_string())
                }
                _ => (text.parse::<i128>().ok()?.to_string() == text).then_some(text),
            },
            (Storage::Double, _) => {
                let number = text.parse::<f64>().ok().filter(|it| it.is_finite())?;
                Some(format!("{number:e}"))
            }
            (Storage::Decimal, _) => NUMBER.is_match(&text).then_some(text),
            (Storage::Text { charset, .. }, _) if charset == "utf8mb4" => Some(text_literal(&text)),
            (Storage::Text { charset, collation }, _) => Some(format!(
                "CONVERT({} USING {}) COLLATE {}",
                text_literal(&text),
                quote(charset),
                quote(collation)
            )),
            (Storage::Labels, _) => {
                let is_label = |it: &str| matches!(&self.kind, ColumnKind::Enum(all) if all.iter().any(|label| label == it));
                (text.is_empty() || is_label(&text) || text.split(',').all(is_label))
                    .then(|| text_literal(&text))
            }
            (Storage::Bytes(_) | Storage::BinaryUuid, _) => Some(bytes_literal(&self.bytes(&text))),
            (Storage::Uuid, _) => uuid_bytes(&text).map(|_| text_literal(&text)),
            (Storage::Date | Storage::DateTime | Storage::Timestamp, _) => {
                let moment = in_utc(&text);
                MOMENT.is_match(&moment).then(|| text_literal(&moment))
            }
            (Storage::Json | Storage::Float | Storage::Other, _) => None,
        }
    }

    fn bytes(&self, text: &str) -> Vec<u8> {
        let uuid = || uuid_bytes(text).filter(|_| self.storage == Storage::BinaryUuid);
        let escaped = text.strip_prefix("\\x").and_then(|it| hex::decode(it).ok());
        escaped.or_else(uuid).unwrap_or_else(|| text.into())
    }
}

/// Of 16 bytes.
pub fn uuid_text(bytes: &[u8]) -> String {
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|it| hex::encode(&bytes[it]));
    groups.join("-")
}

fn uuid_bytes(text: &str) -> Option<Vec<u8>> {
    let bytes = hex::decode(text.replace('-', "")).ok();
    bytes.filter(|it| text.len() == 36 && it.len() == 16)
}

/// `2020-01-02 03:04:05.600` as `2020-01-02T03:04:05.6`.
fn iso(text: &str) -> String {
    let short = match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.'),
        false => text,
    };
    short.replacen(' ', "T", 1)
}

/// A date or a time as the server writes it. MariaDB takes no offset.
fn in_utc(text: &str) -> String {
    match DateTime::parse_from_rfc3339(text) {
        Ok(moment) => moment.naive_utc().to_string(),
        Err(_) => text.trim_end_matches("+00:00").replacen('T', " ", 1),
    }
}
