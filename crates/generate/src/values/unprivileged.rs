//! The value that grants the least, for a column that grants something. It is always written, since
//! the column's default may grant more.

use std::cmp::Reverse;

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::value::text_of;
use serde_json::{Value, json};

use super::field::Field;
use crate::access::{self, Privilege, TEXT_FLAGS};
use crate::names::{Name, REMOVED, is_in};
use crate::samples;

/// Used if every known role is an administrator's.
const PLAIN_ROLE: &str = "member";

impl Field<'_> {
    /// `None` for any other column.
    pub(super) fn unprivileged(
        &self,
        kind: &ColumnKind,
        name: &Name,
    ) -> Result<Option<Value>, String> {
        let column = &self.column.name;
        if Privilege::of_flag(self.table, column) != Privilege::None
            && let Some(off) = self.switched_off(kind, name)
        {
            return Ok(Some(off));
        }
        if !access::is_role(self.table, column) || name.is_id() {
            return Ok(None);
        }
        Ok(match kind {
            ColumnKind::Enum(options) => Some(self.least_privileged_role(options)?),
            ColumnKind::Text(_)
                if !self.constraints.options.is_empty() || self.is_enum_like(name) =>
            {
                Some(self.least_privileged_role(&self.constraints.options)?)
            }
            ColumnKind::Integer(_) if !name.ends_in("type kind") => {
                Some(self.least_privileged_number(name).into())
            }
            ColumnKind::Json => Some(self.empty_json()),
            ColumnKind::Array => Some(json!([])),
            _ => None,
        })
    }

    fn switched_off(&self, kind: &ColumnKind, name: &Name) -> Option<Value> {
        let seen = || samples::values(self.rows, &self.column.name);
        let is_flag = || {
            let is_named =
                name.has("is can") || Privilege::of_role(&name.last().into()) != Privilege::None;
            let is_role = access::is_role(self.table, &self.column.name);
            name.ends_in("level") && !name.has(access::ROLES)
                || !is_role && (is_named || seen().all(|it| it == 0 || it == 1))
        };
        let as_text = |options: &[String]| {
            let texts = Vec::from_iter(seen().map(text_of).chain(options.iter().cloned()));
            let fits = |(on, off): &&(&str, &str)| texts.iter().all(|it| it == on || it == off);
            TEXT_FLAGS
                .iter()
                .find(fits)
                .filter(|_| !texts.is_empty())
                .map(|(_, off)| json!(off))
        };
        match kind {
            ColumnKind::Bool => Some(false.into()),
            ColumnKind::Integer(_) | ColumnKind::Decimal if is_flag() => {
                Some(json!(self.constraints.range.nearest(0.0) as i64))
            }
            ColumnKind::Other if name.has("is can") => Some(0.into()),
            ColumnKind::Enum(options) => as_text(options),
            ColumnKind::Text(_) => as_text(&self.constraints.options),
            _ => None,
        }
    }

    fn least_privileged_role(&self, options: &[String]) -> Result<Value, String> {
        let seen = self
            .model_value()
            .into_iter()
            .chain(samples::values(self.rows, &self.column.name));
        let roles = seen.cloned().chain(options.iter().map(|it| json!(it)));
        let allowed = roles.filter(|it| Privilege::of_role(it) < Privilege::Admin);
        let rank = |role: &Value| {
            (
                Privilege::of_role(role),
                is_in(REMOVED, &text_of(role).to_lowercase()),
            )
        };
        let unlisted = || options.is_empty().then(|| PLAIN_ROLE.into());
        (allowed.min_by_key(rank).or_else(unlisted))
            .or(self.column.nullable.then_some(Value::Null))
            .ok_or_else(|| format!("every value of `{}` is a privileged role", self.column.name))
    }

    /// A number does not say what it grants. Take the role that most rows have, or the lowest level.
    fn least_privileged_number(&self, name: &Name) -> i64 {
        let seen = samples::values(self.rows, &self.column.name).filter_map(Value::as_i64);
        let roles = Vec::from_iter(seen.filter(|_| name.ends_in("role")));
        let count = |role: i64| roles.iter().filter(|&&it| it == role).count();
        let commonest = (roles.iter().copied()).min_by_key(|&role| (Reverse(count(role)), role));
        let listed = self
            .constraints
            .options
            .iter()
            .filter_map(|it| it.parse().ok());
        (commonest.or(listed.min())).unwrap_or(self.constraints.range.nearest(0.0) as i64)
    }
}
