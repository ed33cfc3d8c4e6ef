//! The values of the copied rows as a flat list, including those inside JSON, and what each one is.

use std::collections::BTreeSet;

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::sensitive::{self, Sensitivity};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::tables::Kind;
use crate::names::{ENUMS, Name, REFERENCES};
use crate::samples::{self, is_moment, is_uuid};

/// Besides statuses, columns that hold one of an application's own words.
const SETTINGS: &str = "method provider mode scheme schema language lang timezone tz zone country \
    color colour theme format source channel unit category discriminator algo algorithm preference \
    level interval frequency period style strategy gateway handler plan stage phase severity class \
    branch mime mimetype encoding version region province direction rule";
const FREE_TEXT: &str = "title subject note notes description body comment comments content text \
    message summary abstract reason what remark remarks memo biography bio answer label headline \
    caption details instructions feedback question response";
const PERSON_NAMES: &str = "first last given family middle full display nick attendee customer contact \
    billing shipping recipient sender guest holder cardholder author buyer passenger patient";
const WHOLE_NAMES: &str = "firstname lastname surname fullname forename nickname";
const HANDLES: &str =
    "username login handle slug nick subdomain domain hostname identifier author owner by user";
const FILES: &str =
    "file filename path filepath avatar image photo picture logo thumbnail pdf attachment bkey";
const PLACES: &str = "street address line1 line2 company organization organisation employer";
/// Values that a bait row must not share with a real one, though they are not secrets by name.
const RANDOM_SECRETS: &str = "rands nonce stamp signature";

/// One value of a copied row.
pub(super) struct Cell<'a> {
    /// The position of its row among the copies.
    pub copy: usize,
    pub column: &'a Column,
    /// Where it is inside the column's JSON, as a JSON pointer.
    pub pointer: Option<String>,
    /// Of the column, or of the nearest JSON member.
    pub name: Name,
    pub old: Value,
    pub secret: Option<Sensitivity>,
    /// Its row or its JSON object describes a person.
    pub is_of_person: bool,
    /// How many of the thing that its row or its JSON object is about.
    pub quantity: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TextKind {
    /// A status, a setting or a time, which says nothing about anybody.
    Kept,
    PersonName,
    Email,
    Phone,
    Url,
    IpAddress,
    File,
    City,
    /// Digits or letters that are personal but identify nothing, such as a postcode.
    Scrambled,
    Code,
    /// One word that names its row, such as a user name.
    Handle,
    Prose,
    SearchVector,
    /// YAML or PHP's format, which is emptied.
    Serialized,
}

/// The JSON in a column, which may be stored as text.
pub(super) fn json_in(value: &Value) -> Option<Value> {
    match value {
        Value::Object(_) | Value::Array(_) => Some(value.clone()),
        Value::String(text) if text.starts_with(['{', '[']) => text.parse().ok(),
        _ => None,
    }
}

pub(super) fn of_column<'a>(
    copy: usize,
    table: &str,
    row: &Row,
    column: &'a Column,
    kind: Kind,
) -> Vec<Cell<'a>> {
    let mut cells = Vec::new();
    let place = Place { copy, column };
    place.add(
        &mut cells,
        table,
        row,
        &column.name,
        None,
        kind == Kind::Person || (matches!(kind, Kind::Record | Kind::Other) && has_contact(row)),
        None,
    );
    cells
}

struct Place<'a> {
    copy: usize,
    column: &'a Column,
}

impl<'a> Place<'a> {
    /// Adds the member `key` of a row or a JSON object.
    #[expect(clippy::too_many_arguments)]
    fn add(
        &self,
        cells: &mut Vec<Cell<'a>>,
        table: &str,
        holder: &Row,
        key: &str,
        pointer: Option<String>,
        is_of_person: bool,
        inherited: Option<Sensitivity>,
    ) {
        let (name, value) = (Name::of(key), &holder[key]);
        let is_secret = (value.is_string()
            && json_in(value).is_none()
            && !text_of(value).contains(' ')
            && sensitive::is_sensitive_cell(table, holder, key))
            || name.ends_in(RANDOM_SECRETS) && !value.is_number() && text_of(value).len() >= 16;
        let secret = inherited
            .or(sensitive::of_name(key))
            .or(is_secret.then_some(Sensitivity::Secret));
        let quantity = holder
            .iter()
            .find(|(key, _)| ["quantity", "qty", "units", "count"].contains(&key.as_str()));
        let quantity = quantity
            .and_then(|(_, it)| it.as_f64())
            .map_or(1, |it| it as i64);
        let nested = if pointer.is_none() {
            json_in(value)
        } else {
            None
        };
        let pointer = pointer.or(nested.is_some().then(String::new));
        let mut open = vec![(pointer, nested.as_ref().unwrap_or(value))];
        while let Some((pointer, value)) = open.pop() {
            let inside = |step: &str| {
                pointer
                    .as_ref()
                    .map(|it| format!("{it}/{}", step.replace('~', "~0").replace('/', "~1")))
            };
            match value {
                Value::Array(items) => open.extend(
                    items
                        .iter()
                        .enumerate()
                        .map(|(at, it)| (inside(&at.to_string()), it)),
                ),
                Value::Object(members) => {
                    let is_of_person = has_contact(members)
                        || name.has("insurance identity profile")
                        || name.has(PERSON_NAMES)
                        || name.has("name user person address");
                    for member in members.keys() {
                        self.add(
                            cells,
                            key,
                            members,
                            member,
                            inside(member),
                            is_of_person,
                            secret,
                        );
                    }
                }
                old => cells.push(Cell {
                    copy: self.copy,
                    column: self.column,
                    pointer,
                    name: name.clone(),
                    old: old.clone(),
                    secret,
                    is_of_person,
                    quantity,
                }),
            }
        }
    }
}

fn has_contact(row: &Row) -> bool {
    row.keys().filter(|key| row[*key].is_string()).any(|key| {
        ["email", "phone", "street"]
            .iter()
            .any(|it| key.to_ascii_lowercase().contains(it))
    })
}

/// Whether a column holds what people write.
pub(super) fn is_free_text(name: &Name) -> bool {
    name.ends_in(FREE_TEXT)
}

pub(super) fn is_email(text: &str) -> bool {
    text.split_once('@')
        .is_some_and(|(local, domain)| !local.is_empty() && domain.contains('.'))
        && !text.contains([' ', '\n', '/'])
}

impl Cell<'_> {
    pub fn is_column(&self) -> bool {
        self.pointer.is_none()
    }

    /// Whether it is probably computed from another cell, as a slug is from a title.
    pub fn is_derived(&self) -> bool {
        self.name
            .has("lower upper normalized normalised canonical slug cached search sort")
    }

    /// `real` are sampled rows of its table.
    pub fn text_kind(&self, text: &str, real: &[Row]) -> TextKind {
        let name = &self.name;
        let is_token = !text.contains(char::is_whitespace);
        let digits = text.chars().filter(char::is_ascii_digit).count();
        let is_phone_like = digits >= 6
            && text
                .chars()
                .all(|c| c.is_ascii_digit() || "+-()./ ".contains(c));
        let is_word = is_token && digits <= 3 && text.len() <= 40 && text.is_ascii();
        let is_setting = (name.ends_in(ENUMS)
            || name.ends_in(SETTINGS)
            || (name.ends_in("code id")
                && name.has("currency country language locale handler status state type tax")
                && is_word
                && text.len() <= 24
                && digits == 0))
            && text.len() <= 40
            && text.split(' ').count() <= 3
            && digits <= 6;
        let is_person_name = name.ends_in(WHOLE_NAMES)
            || (name.has("name")
                && (name.has(PERSON_NAMES)
                    || (self.is_of_person && !name.has(PLACES) && !name.has("file user login"))))
            || (name.ends_in(PERSON_NAMES) && !is_token && text.split(' ').count() <= 3);
        let has_extension = text.rsplit_once('.').is_some_and(|(_, it)| {
            (2..=4).contains(&it.len()) && it.starts_with(char::is_alphabetic)
        });
        let is_other_type = self.is_column() && self.column.kind == ColumnKind::Other;
        match () {
            () if text.is_empty()
                || is_moment(text)
                || ["true", "false", "null"].contains(&text) =>
            {
                TextKind::Kept
            }
            () if self.is_column() && matches!(self.column.kind, ColumnKind::Enum(_)) => {
                TextKind::Kept
            }
            () if is_email(text) => TextKind::Email,
            () if is_uuid(text) => TextKind::Code,
            () if text.contains("://") && is_token => TextKind::Url,
            () if text
                .split('/')
                .next()
                .is_some_and(|it| it.parse::<std::net::IpAddr>().is_ok()) =>
            {
                TextKind::IpAddress
            }
            () if is_other_type && text.starts_with('\'') => TextKind::SearchVector,
            // An interval, a range or a point.
            () if is_other_type
                && !text.contains(char::is_lowercase)
                && text.starts_with(['P', '(', '[', '$']) =>
            {
                TextKind::Kept
            }
            () if text.starts_with("---") && text.contains('\n')
                || text.starts_with("a:") && text.ends_with('}') =>
            {
                TextKind::Serialized
            }
            () if is_phone_like
                && (text.starts_with('+')
                    || name.has("phone mobile tel telephone fax whatsapp")) =>
            {
                TextKind::Phone
            }
            () if digits >= 4 && name.has("last4 card bin account") && digits == text.len() => {
                TextKind::Scrambled
            }
            () if text.len() <= 2
                && digits == text.len()
                && !name.is_id()
                && !name.ends_in(REFERENCES) =>
            {
                TextKind::Kept
            }
            () if is_setting || name.ends_in("algo algorithm") => TextKind::Kept,
            () if is_token && (name.has(FILES) || (text.contains('/') && has_extension)) => {
                TextKind::File
            }
            () if name.has("gender sex") => TextKind::Kept,
            () if name.has("zip zipcode postcode postal plz")
                || (name.has("house") && digits > 0) =>
            {
                TextKind::Scrambled
            }
            () if name.has("city town") => TextKind::City,
            () if is_person_name
                && digits == 0
                && (!is_token || text.starts_with(|c: char| !c.is_lowercase())) =>
            {
                TextKind::PersonName
            }
            () if name.has(PLACES) && !name.is_id() => TextKind::Prose,
            () if !is_token => TextKind::Prose,
            () if name.ends_in(HANDLES) && digits <= 3 || name.has("name") => TextKind::Handle,
            () if is_free_text(name) => TextKind::Prose,
            () if name.is_id()
                || name.is_outside()
                || name.ends_in(REFERENCES)
                || name.is_personal() =>
            {
                TextKind::Code
            }
            () if text.len() <= 4 && text.parse::<f64>().is_ok()
                || !text.contains(char::is_alphanumeric) =>
            {
                TextKind::Kept
            }
            () if is_word && self.is_common(text, real) => TextKind::Kept,
            () if digits > 0 || text == text.to_uppercase() => TextKind::Code,
            () => TextKind::Prose,
        }
    }

    /// Whether a word recurs as an application's own words do.
    fn is_common(&self, word: &str, real: &[Row]) -> bool {
        let quoted = Value::from(word).to_string();
        let values = Vec::from_iter(samples::values(real, &self.column.name));
        let has_it = |value: &&&Value| match self.is_column() {
            true => **value == word,
            false => text_of(value).contains(&quoted),
        };
        let count = values.iter().filter(has_it).count();
        let is_one_case = (word == word.to_lowercase() || word == word.to_uppercase())
            && !word.contains(['.', '-']);
        let is_plain = is_one_case && word.len() <= 16 && !word.contains(char::is_numeric);
        let distinct = BTreeSet::from_iter(values.iter().filter_map(|it| it.as_str())).len();
        let has_few_values = self.is_column() && is_one_case && values.len() >= 3 * distinct.max(1);
        has_few_values
            || (is_plain && self.column.kind == ColumnKind::Array)
            || (count >= 2 && (is_one_case || 3 * count >= values.len()))
            || (is_plain && (values.len() <= 3 || (self.is_column() && self.column.has_default)))
    }
}
