//! The value for one column of a new row.

use std::collections::BTreeSet;

use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::sensitive;
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::constraints::Constraints;
use super::model::{is_ordinary, zero};
use crate::graph::is_unique;
use crate::hazard;
use crate::names::{ENUMS, Name, REFERENCES, REMOVED};
use crate::samples::{self, is_moment};

/// Later than any `now`, for a date that must follow another.
const FAR_FUTURE: &str = "2099-01-01";

/// One column of one new row.
pub(super) struct Field<'a> {
    pub table: &'a str,
    pub info: &'a TableInfo,
    pub column: &'a Column,
    pub rows: &'a [Row],
    pub model: Option<&'a Row>,
    pub constraints: Constraints,
    /// The name of its placeholders.
    pub label: String,
}

impl Field<'_> {
    /// `None` leaves the column to the system.
    pub fn value(&self) -> Result<Option<Value>, String> {
        let column = self.column;
        let name = Name::of(&column.name);
        let is_foreign_id = name.is_id() || name.is_outside();
        if (is_foreign_id || name.has(REMOVED))
            && let Some(zero) = zero(self.rows, &column.name)
        {
            return Ok(Some(zero.clone()));
        }
        let stays_empty = match self.model {
            Some(row) if self.constraints.depends_on_others => {
                samples::cell(row, &column.name).is_none()
            }
            _ => is_foreign_id || hazard::in_column(column).is_some() || name.has(REMOVED),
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
                if is_secret && self.constraints.options.is_empty() =>
            {
                // A default would be the same for all, and may be well known.
                let unfit = || format!("no random value fits its secret column `{}`", column.name);
                Some(self.unique().ok_or_else(unfit)?)
            }
            ColumnKind::Enum(options) => self.option(&options).map(Value::from),
            ColumnKind::Bool => Some(self.flag(&name).into()),
            ColumnKind::Integer(_) | ColumnKind::Decimal => self.number(&name),
            ColumnKind::Date => self.date_or_time(&name, "{{now.date}}", ""),
            ColumnKind::Timestamp => self.date_or_time(&name, "{{now.iso}}", "T00:00:00Z"),
            ColumnKind::Text(_) if !self.constraints.options.is_empty() => {
                self.option(&self.constraints.options).map(Value::from)
            }
            ColumnKind::Text(_) if self.is_enum_like(&name) => {
                let any = || samples::values(self.rows, &column.name).next();
                self.model_value().or_else(any).cloned()
            }
            ColumnKind::Text(_) | ColumnKind::Uuid => self.unique(),
            _ if column.has_default || (column.nullable && !self.constraints.depends_on_others) => {
                None
            }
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

    /// The declared type, refined by samples: SQLite stores dates and JSON as text, and APIs
    /// declare no types.
    pub fn kind(&self, name: &Name) -> ColumnKind {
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

    pub fn model_value(&self) -> Option<&Value> {
        let (row, column) = (self.model?, &self.column.name);
        samples::cell(row, column).filter(|it| it.is_boolean() || !self.is_sensitive_in(row))
    }

    fn is_sensitive_in(&self, row: &Row) -> bool {
        sensitive::is_sensitive_cell(self.table, row, &self.column.name)
    }

    pub fn sample(&self) -> Option<&Value> {
        samples::values(self.rows, &self.column.name).find(|value| *value != "")
    }

    fn option(&self, options: &[String]) -> Option<String> {
        let model_value = self
            .model_value()
            .map(text_of)
            .filter(|it| options.contains(it));
        let choices: Vec<_> = model_value.iter().chain(options).collect();
        let ordinary = choices
            .iter()
            .find(|it| is_ordinary(it) || self.constraints.depends_on_others);
        ordinary.or(choices.first()).map(|&it| it.clone())
    }

    fn flag(&self, name: &Name) -> bool {
        let model_value = self.model_value().map(|value| value == true || value == 1);
        !name.has(REMOVED) && model_value.unwrap_or(name.has("active enabled"))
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
        if !identifies && (self.model_value().is_some() || self.column.nullable) {
            return self.model_value().cloned();
        }
        if name.ends_in("at") {
            return Some("{{now.unix}}".into());
        }
        let listed = self
            .constraints
            .options
            .first()
            .and_then(|it| it.parse().ok());
        let wanted = if self.constraints.exceeds_another {
            2.0
        } else {
            1.0
        };
        let number: f64 = listed.unwrap_or(self.constraints.range.nearest(wanted));
        Some(match number.fract() == 0.0 {
            true => json!(number as i64),
            false => json!(number),
        })
    }

    fn date_or_time(&self, name: &Name, now: &str, midnight: &str) -> Option<Value> {
        let is_stamp = name.has("created updated inserted modified joined");
        match self.model_value() {
            Some(_) if name.is_personal() => Some(format!("1990-01-01{midnight}").into()),
            Some(value) if self.constraints.is_checked || !is_stamp => Some(value.clone()),
            None if self.column.nullable && !is_stamp => None,
            _ if self.constraints.exceeds_another => Some(format!("{FAR_FUTURE}{midnight}").into()),
            _ => Some(now.into()),
        }
    }

    pub fn empty_json(&self) -> Value {
        let is_list = self.sample().is_some_and(|it| text_of(it).starts_with('['));
        let empty = if is_list { json!([]) } else { json!({}) };
        match self.column.kind {
            ColumnKind::Json => empty,
            _ => empty.to_string().into(),
        }
    }

    /// Whether the column holds colours, or a few short words that repeat often. In a column
    /// named like `status`, they need not repeat.
    pub fn is_enum_like(&self, name: &Name) -> bool {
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

/// As in `#d73a4a`.
fn is_colour(text: &str) -> bool {
    let digits = text.strip_prefix('#').unwrap_or_default();
    [3, 6, 8].contains(&digits.len()) && digits.chars().all(|c| c.is_ascii_hexdigit())
}
