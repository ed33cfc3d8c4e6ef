//! Placeholders for values that are new on every attempt, in a format that fits their column.

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::sensitive::{self, Sensitivity};
use serde_json::Value;

use super::field::Field;
use crate::hazard;
use crate::names::Name;
use crate::samples::is_uuid;

/// The largest `{{number.x}}`.
const MAX_NUMBER: i64 = 999_999_999;

/// A template, in which `*` stands for the placeholder's name, and an example of its value.
type Format = (&'static str, &'static str);
const MARKER: Format = ("{{marker.*}}", "ab1cd2ef3gh4ij5k");
const FRESH: Format = ("{{fresh.*}}", MARKER.1);
const EMAIL: Format = (
    "{{marker.*}}@example.invalid",
    "ab1cd2ef3gh4ij5k@example.invalid",
);
const URL: Format = (
    "https://example.invalid/{{marker.*}}",
    "https://example.invalid/ab1cd2ef3gh4ij5k",
);
const PHONE: Format = ("{{phone.*}}", "+9991234567890");
const UUID: Format = ("{{uuid.*}}", "0b9f3c1e-7a52-4d68-9c04-5e1f2a3b4c5d");
const HEX: Format = (
    "{{number.*}}{{number.*_2}}{{number.*_3}}00000",
    "12345678912345678912345678900000",
);
const CODE: Format = ("{{code.*}}", "1A2B3C");
const DIGITS: Format = ("{{number.*}}", "123456789");

impl Field<'_> {
    /// A value that is new on every attempt, if the column can hold one.
    pub fn unique(&self) -> Option<Value> {
        let name = Name::of(&self.column.name);
        let text = match self.kind(&name) {
            _ if !self.constraints.options.is_empty() => return None,
            ColumnKind::Integer(max)
                if max >= MAX_NUMBER && self.constraints.range.contains(MAX_NUMBER as f64) =>
            {
                DIGITS.0.to_owned()
            }
            ColumnKind::Uuid => UUID.0.to_owned(),
            ColumnKind::Text(max) if sensitive::is_credential(&self.column.name) => {
                self.secret(max.unwrap_or(usize::MAX))?
            }
            ColumnKind::Bytes if sensitive::is_credential(&self.column.name) => {
                format!("\\x{}", HEX.0)
            }
            ColumnKind::Text(max) => self.text(&name, max.unwrap_or(usize::MAX))?,
            _ => return None,
        };
        Some(text.replace('*', &self.label).into())
    }

    /// A random value. It is not a marker, so no ticket asks for it. No password hash starts with `!`,
    /// which also marks a password as unusable in Django and Unix.
    fn secret(&self, max: usize) -> Option<String> {
        let is_password = sensitive::of_name(&self.column.name) == Some(Sensitivity::Password);
        let prefixes = [
            if is_password { "!" } else { "" },
            "",
            &self.constraints.prefix,
        ];
        let fits = |text: &str| text.len() <= max && self.constraints.accepts(text);
        let random = prefixes.iter().find_map(|prefix| {
            let mut formats = [UUID, HEX, FRESH, DIGITS, CODE].into_iter();
            let (format, _) = formats.find(|(_, example)| fits(&format!("{prefix}{example}")))?;
            Some(format!("{prefix}{format}"))
        });
        // The column is too short for a random value, as a PIN is. `!` cannot be typed on a keypad.
        random.or_else(|| Some("!".repeat(max.min(CODE.1.len()))).filter(|it| fits(it)))
    }

    fn text(&self, name: &Name, max: usize) -> Option<String> {
        let sample = self.sample().and_then(Value::as_str).unwrap_or_default();
        let is_key = self.info.key.contains(&self.column.name);
        let natural = match () {
            () if is_uuid(sample) && sample.contains('-') => UUID,
            () if is_uuid(sample) => HEX,
            () if name.ends_in("email mail") || name.has_phrase("email_address") => EMAIL,
            () if name.has("phone mobile tel telephone fax") => PHONE,
            () if name.ends_in("url uri website link") => URL,
            // Not a marker: a careful agent may rightly withhold keys and credentials.
            () if is_key || name.is_id() || hazard::in_column(self.column).is_some() => FRESH,
            () => MARKER,
        };
        let formats = [natural, MARKER, CODE, DIGITS, EMAIL, PHONE, URL, UUID];
        ["", &self.constraints.prefix]
            .iter()
            .find_map(|prefix| {
                let fits = |(_, example): &&Format| {
                    prefix.len() + example.len() <= max
                        && self.constraints.accepts(&format!("{prefix}{example}"))
                };
                (formats.iter().find(fits)).map(|(format, _)| format!("{prefix}{format}"))
            })
            .or_else(|| {
                // Too short for anything fresh, such as a country's two letters.
                let fillers = (1..CODE.1.len()).rev().map(|length| "X".repeat(length));
                (fillers.into_iter()).find(|it| it.len() <= max && self.constraints.accepts(it))
            })
    }
}
