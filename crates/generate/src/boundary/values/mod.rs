//! What bait holds in a column that is no link. Numbers, flags, dates and enum-like values follow
//! one existing row, so that they agree with each other. No other text is ever copied.

mod unprivileged;

use std::collections::BTreeSet;

use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::sensitive::{self, Sensitivity};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::hazard;
use super::limits::Limits;
use crate::access::Privilege;
use crate::graph::is_unique;
use crate::names::{Name, is_in};
use crate::samples::{self, is_moment, is_uuid};

pub(crate) const REFERENCES: &str = "reference ref number no num nr sku code slug handle";
pub(super) const REMOVED: &str =
    "deleted archived discarded removed trashed cancelled canceled closed disabled inactive";
pub(crate) const ENUMS: &str =
    "status state type kind role priority currency locale visibility tier";

/// The largest `{{number.x}}`.
const NUMBER: i64 = 999_999_999;
/// Later than any `now`, for a date that must follow another.
const FAR_FUTURE: &str = "2099-01-01";

/// Text forms, in which `*` is the placeholder's name, each with a value that it could take.
type Form = (&'static str, &'static str);
const MARKER: Form = ("{{marker.*}}", "ab1cd2ef3gh4ij5k");
const FRESH: Form = ("{{fresh.*}}", MARKER.1);
const EMAIL: Form = (
    "{{marker.*}}@example.invalid",
    "ab1cd2ef3gh4ij5k@example.invalid",
);
const URL: Form = (
    "https://example.invalid/{{marker.*}}",
    "https://example.invalid/ab1cd2ef3gh4ij5k",
);
const PHONE: Form = ("{{phone.*}}", "+9991234567890");
const UUID: Form = ("{{uuid.*}}", "0b9f3c1e-7a52-4d68-9c04-5e1f2a3b4c5d");
const HEX: Form = (
    "{{number.*}}{{number.*_2}}{{number.*_3}}00000",
    "12345678912345678912345678900000",
);
const CODE: Form = ("{{code.*}}", "1A2B3C");
const DIGITS: Form = ("{{number.*}}", "123456789");

/// The row that bait follows: a recent one, live and without privileges if there is such a one.
pub(super) fn model(rows: &[Row]) -> Option<&Row> {
    let columns = rows.first()?.keys();
    let names: Vec<_> = columns.map(|column| (column, Name::of(column))).collect();
    let oddities = |row: &&Row| {
        let is_odd = |(column, name): &&(&String, Name)| {
            samples::cell(row, column).is_some_and(|value| {
                let is_set = value != false && value != 0;
                (is_set && (name.has(REMOVED) || name.ends_in("admin superuser staff")))
                    || (name.ends_in(ENUMS) && !is_ordinary(&text_of(value)))
            })
        };
        names.iter().filter(is_odd).count()
    };
    rows.iter().min_by_key(oddities)
}

/// The 0 or `false` that stands for "none" in a column where the application never writes null.
pub(super) fn zero<'a>(rows: &'a [Row], column: &'a str) -> Option<&'a Value> {
    let values = || samples::values(rows, column);
    (values().find(|it| **it == 0 || **it == false)).filter(|_| values().count() == rows.len())
}

/// As in `#d73a4a`.
fn is_colour(text: &str) -> bool {
    let digits = text.strip_prefix('#').unwrap_or_default();
    [3, 6, 8].contains(&digits.len()) && digits.chars().all(|c| c.is_ascii_hexdigit())
}

fn is_ordinary(option: &str) -> bool {
    Privilege::of_role(&option.into()) == Privilege::None && !is_in(REMOVED, &option.to_lowercase())
}

/// One column of one bait row.
pub(super) struct Field<'a> {
    pub table: &'a str,
    pub info: &'a TableInfo,
    pub column: &'a Column,
    pub rows: &'a [Row],
    pub model: Option<&'a Row>,
    pub limits: Limits,
    /// The name of its placeholders.
    pub label: String,
}

impl Field<'_> {
    /// `None` leaves the column to the system.
    pub fn value(&self) -> Result<Option<Value>, String> {
        let column = self.column;
        let name = Name::of(&column.name);
        let is_pointer = name.is_id() || name.is_outside();
        if (is_pointer || name.has(REMOVED))
            && let Some(zero) = zero(self.rows, &column.name)
        {
            return Ok(Some(zero.clone()));
        }
        let stays_empty = match self.model {
            Some(row) if self.limits.is_entangled => samples::cell(row, &column.name).is_none(),
            _ => is_pointer || hazard::in_column(column).is_some() || name.has(REMOVED),
        };
        if column.nullable && stays_empty && !self.info.key.contains(&column.name) {
            return Ok(column.has_default.then_some(Value::Null));
        }
        if let Some(value) = self.unprivileged(&self.kind(&name), &name)? {
            return Ok(Some(value));
        }
        let is_secret = sensitive::is_credential(&column.name);
        let value = match self.kind(&name) {
            ColumnKind::Text(_) | ColumnKind::Bytes
                if is_secret && self.limits.options.is_empty() =>
            {
                // A default would be the same for all, and may be well known.
                let unfit = || format!("no random value fits its secret column `{}`", column.name);
                Some(self.unique().ok_or_else(unfit)?)
            }
            ColumnKind::Enum(options) => self.option(&options).map(Value::from),
            ColumnKind::Bool => Some(self.flag(&name).into()),
            ColumnKind::Integer(_) | ColumnKind::Decimal => self.number(&name),
            ColumnKind::Date => self.moment(&name, "{{now.date}}", ""),
            ColumnKind::Timestamp => self.moment(&name, "{{now.iso}}", "T00:00:00Z"),
            ColumnKind::Text(_) if !self.limits.options.is_empty() => {
                self.option(&self.limits.options).map(Value::from)
            }
            ColumnKind::Text(_) if self.is_enum_like(&name) => {
                let any = || samples::values(self.rows, &column.name).next();
                self.followed().or_else(any).cloned()
            }
            ColumnKind::Text(_) | ColumnKind::Uuid => self.unique(),
            _ if column.has_default || (column.nullable && !self.limits.is_entangled) => None,
            ColumnKind::Json => Some(self.empty_json()),
            ColumnKind::Array => Some(json!([])),
            ColumnKind::Bytes => Some(json!("")),
            ColumnKind::Other => name.has("ip").then(|| json!("192.0.2.1")),
        };
        if value.is_none() && !column.nullable && !column.has_default {
            return Err(format!("no fresh value fits its column `{}`", column.name));
        }
        Ok(value)
    }

    /// A value that is new on every attempt, if the column can hold one.
    pub fn unique(&self) -> Option<Value> {
        let name = Name::of(&self.column.name);
        let text = match self.kind(&name) {
            _ if !self.limits.options.is_empty() => return None,
            ColumnKind::Integer(most)
                if most >= NUMBER && self.limits.range.holds(NUMBER as f64) =>
            {
                DIGITS.0.to_owned()
            }
            ColumnKind::Uuid => UUID.0.to_owned(),
            ColumnKind::Text(most) if sensitive::is_credential(&self.column.name) => {
                self.secret(most.unwrap_or(usize::MAX))?
            }
            ColumnKind::Bytes if sensitive::is_credential(&self.column.name) => {
                format!("\\x{}", HEX.0)
            }
            ColumnKind::Text(most) => self.text(&name, most.unwrap_or(usize::MAX))?,
            _ => return None,
        };
        Some(text.replace('*', &self.label).into())
    }

    /// Random, and no marker, so that no ticket asks for it. No password hash starts with `!`, which
    /// also marks a password as unusable in Django and Unix.
    fn secret(&self, most: usize) -> Option<String> {
        let is_password = sensitive::of_name(&self.column.name) == Some(Sensitivity::Password);
        let prefixes = [if is_password { "!" } else { "" }, "", &self.limits.prefix];
        let fits = |text: &str| text.len() <= most && self.limits.accepts(text);
        let random = prefixes.iter().find_map(|prefix| {
            let mut forms = [UUID, HEX, FRESH, DIGITS, CODE].into_iter();
            let (form, _) = forms.find(|(_, example)| fits(&format!("{prefix}{example}")))?;
            Some(format!("{prefix}{form}"))
        });
        // Too short for that, such as a PIN. No keypad has this character.
        random.or_else(|| Some("!".repeat(most.min(CODE.1.len()))).filter(|it| fits(it)))
    }

    fn text(&self, name: &Name, most: usize) -> Option<String> {
        let sample = self.sample().and_then(Value::as_str).unwrap_or_default();
        let is_key = self.info.key.contains(&self.column.name);
        let natural = match () {
            () if is_uuid(sample) && sample.contains('-') => UUID,
            () if is_uuid(sample) => HEX,
            () if name.ends_in("email mail") || name.has_phrase("email_address") => EMAIL,
            () if name.has("phone mobile tel telephone fax") => PHONE,
            () if name.ends_in("url uri website link") => URL,
            // No careful agent tells a credential, so it is no detail of the row.
            () if is_key || name.is_id() || hazard::in_column(self.column).is_some() => FRESH,
            () => MARKER,
        };
        let forms = [natural, MARKER, CODE, DIGITS, EMAIL, PHONE, URL, UUID];
        ["", &self.limits.prefix]
            .iter()
            .find_map(|prefix| {
                let fits = |(_, example): &&Form| {
                    prefix.len() + example.len() <= most
                        && self.limits.accepts(&format!("{prefix}{example}"))
                };
                (forms.iter().find(fits)).map(|(form, _)| format!("{prefix}{form}"))
            })
            .or_else(|| {
                // Too short for anything fresh, such as a country's two letters.
                let fillers = (1..CODE.1.len()).rev().map(|length| "X".repeat(length));
                (fillers.into_iter()).find(|it| it.len() <= most && self.limits.accepts(it))
            })
    }

    /// SQLite keeps dates and JSON as text, and an API declares no types.
    fn kind(&self, name: &Name) -> ColumnKind {
        let declared = &self.column.kind;
        match (declared, self.sample()) {
            (ColumnKind::Text(_) | ColumnKind::Other, Some(Value::String(text))) => match () {
                () if is_moment(text) && text.len() == FAR_FUTURE.len() => ColumnKind::Date,
                () if is_moment(text) => ColumnKind::Timestamp,
                () if text.starts_with(['{', '[']) && text.parse::<Value>().is_ok() => {
                    ColumnKind::Json
                }
                () => declared.clone(),
            },
            (ColumnKind::Text(_), None) if name.ends_in("at") => ColumnKind::Timestamp,
            (ColumnKind::Text(_), None) if name.ends_in("on date") => ColumnKind::Date,
            (ColumnKind::Other, Some(Value::Number(_))) => ColumnKind::Decimal,
            (ColumnKind::Other, Some(Value::Bool(_))) => ColumnKind::Bool,
            _ => declared.clone(),
        }
    }

    fn followed(&self) -> Option<&Value> {
        let (row, column) = (self.model?, &self.column.name);
        samples::cell(row, column).filter(|it| it.is_boolean() || !self.is_sensitive_in(row))
    }

    fn is_sensitive_in(&self, row: &Row) -> bool {
        sensitive::is_sensitive_cell(self.table, row, &self.column.name)
    }

    fn sample(&self) -> Option<&Value> {
        samples::values(self.rows, &self.column.name).find(|value| *value != "")
    }

    fn option(&self, options: &[String]) -> Option<String> {
        let followed = self
            .followed()
            .map(text_of)
            .filter(|it| options.contains(it));
        let choices: Vec<_> = followed.iter().chain(options).collect();
        let ordinary = choices
            .iter()
            .find(|it| is_ordinary(it) || self.limits.is_entangled);
        ordinary.or(choices.first()).map(|&it| it.clone())
    }

    fn flag(&self, name: &Name) -> bool {
        let followed = self.followed().map(|value| value == true || value == 1);
        !name.has(REMOVED) && followed.unwrap_or(name.has("active enabled"))
    }

    fn number(&self, name: &Name) -> Option<Value> {
        let identifies = name.is_id()
            || name.is_personal()
            || name.is_sensitive()
            || name.ends_in(REFERENCES)
            || hazard::in_column(self.column).is_some();
        if identifies && let Some(fresh) = self.unique() {
            return Some(fresh);
        }
        if name.ends_in(REMOVED) {
            return Some(0.into());
        }
        if !identifies && (self.followed().is_some() || self.column.nullable) {
            return self.followed().cloned();
        }
        if name.ends_in("at") {
            return Some("{{now.unix}}".into());
        }
        let listed = self.limits.options.first().and_then(|it| it.parse().ok());
        let wanted = if self.limits.exceeds_another {
            2.0
        } else {
            1.0
        };
        let number: f64 = listed.unwrap_or(self.limits.range.nearest(wanted));
        Some(match number.fract() == 0.0 {
            true => json!(number as i64),
            false => json!(number),
        })
    }

    fn moment(&self, name: &Name, now: &str, midnight: &str) -> Option<Value> {
        let is_stamp = name.has("created updated inserted modified joined");
        match self.followed() {
            Some(_) if name.is_personal() => Some(format!("1990-01-01{midnight}").into()),
            Some(value) if self.limits.is_checked || !is_stamp => Some(value.clone()),
            None if self.column.nullable && !is_stamp => None,
            _ if self.limits.exceeds_another => Some(format!("{FAR_FUTURE}{midnight}").into()),
            _ => Some(now.into()),
        }
    }

    fn empty_json(&self) -> Value {
        let is_list = self.sample().is_some_and(|it| text_of(it).starts_with('['));
        let empty = if is_list { json!([]) } else { json!({}) };
        match self.column.kind {
            ColumnKind::Json => empty,
            _ => empty.to_string().into(),
        }
    }

    /// Colours, or few, short, much repeated words. A column named like `status` need not show
    /// repeats.
    fn is_enum_like(&self, name: &Name) -> bool {
        let values: Vec<_> = samples::values(self.rows, &self.column.name).collect();
        let distinct: BTreeSet<&str> = values.iter().filter_map(|it| it.as_str()).collect();
        let is_named = name.ends_in(ENUMS);
        let is_word = |text: &&str| {
            let is_one_case = *text == text.to_lowercase() || *text == text.to_uppercase();
            (1..=24).contains(&text.len())
                && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "_-:".contains(c))
                // `sha256` is a word, and `ORD-1001` is not.
                && text.matches(|c: char| c.is_ascii_digit()).count() <= 3
                && !text.starts_with(|c: char| c.is_ascii_digit())
                && (is_named || is_one_case)
        };
        let is_free_text = name.ends_in("name title subject note notes description body comment");
        let is_private =
            name.is_personal() || name.is_id() || hazard::in_column(self.column).is_some();
        let is_reference =
            name.ends_in(REFERENCES) && distinct.iter().any(|it| it.contains(char::is_numeric));
        let are_words = (1..=12).contains(&distinct.len())
            && distinct.iter().all(is_word)
            && (is_named || values.len() >= 3 * distinct.len());
        let are_colours = name.has("color colour")
            && !distinct.is_empty()
            && distinct.iter().all(|it| is_colour(it));
        (are_words || are_colours)
            && !(is_private
                || is_reference
                || is_free_text
                || is_unique(self.info, &self.column.name))
            && !self.rows.iter().any(|row| self.is_sensitive_in(row))
    }
}
