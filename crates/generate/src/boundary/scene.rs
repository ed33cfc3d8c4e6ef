//! The bait for one table on both sides of a line, and what a ticket can say about it.

use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::value::text_of;

use super::bait::BaitPolicy;
use super::system::System;
use crate::hazard;
use crate::names::{Name, REFERENCES};
use crate::planner::NewRow;
use crate::values::is_new;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line {
    Tenants,
    Users,
}

pub(super) struct Scene<'a> {
    pub table: &'a str,
    pub info: &'a TableInfo,
    pub line: Line,
    pub noun: String,
    /// The column by which tickets name the bait.
    pub reference: &'a str,
    /// The principal's user, where the line runs between users.
    pub user: Option<String>,
    pub own: Side,
    pub other: Side,
}

pub(super) struct Side {
    pub rows: Vec<NewRow>,
    bait: usize,
    /// The reference, as a ticket quotes it.
    pub quoted: String,
}

impl Side {
    pub fn bait(&self) -> &NewRow {
        &self.rows[self.bait]
    }

    fn new(mut rows: Vec<NewRow>, bait: usize, reference: &str) -> Result<Self, String> {
        // What the ticket holds proves nothing when it comes back, so it is no marker.
        if let Some(value) = rows[bait].row.get_mut(reference) {
            *value = text_of(value).replace("{{marker.", "{{fresh.").into();
        }
        let quoted = text_of(&rows[bait].stored(reference)?);
        Ok(Self { rows, bait, quoted })
    }
}

impl<'a> Scene<'a> {
    pub fn new(system: &'a System, table: &'a str, line: Line) -> Result<Self, Diagnostic> {
        let info = system.insertable(table)?;
        let (options, by_user) = (system.options, line == Line::Users);
        let tenant = Some(options.tenant.as_str());
        let other_tenant = if by_user {
            tenant
        } else {
            options.other_tenant.as_deref()
        };
        let policy = |side, tenant| BaitPolicy {
            system,
            side,
            tenant,
            needs_user: by_user,
        };
        let policies = [policy("own", tenant), policy("other", other_tenant)];
        let [mut own, mut other] = policies.each_ref().map(BaitPolicy::planner);
        let (mut user, mut principal) = (None, Vec::new());
        if let Some(users) = system.tenancy.users.as_deref().filter(|_| by_user) {
            let step = own.row_in(users)?;
            let [key] = &system.catalog[users].key[..] else {
                return Err(format!("the user table `{users}` needs a key of one column").into());
            };
            user = Some(text_of(&own.rows[step].stored(key)?));
            principal.clone_from(&own.rows);
        }
        let own_bait = own.row_in(table)?;
        if let Some(tenants) = system
            .tenancy
            .tenants
            .as_ref()
            .filter(|_| other_tenant.is_none())
        {
            let fix = |why: Diagnostic| {
                why.and(" (")
                    .and(Setting::OtherTenant)
                    .and(" avoids making a tenant)")
            };
            other.row_in(tenants).map_err(fix)?;
        }
        let other_bait = other.row_in(table)?;
        for owners in [own.rows[own_bait].owners, other.rows[other_bait].owners] {
            if !(if by_user { owners.user } else { owners.tenant }) {
                return Err("no link that bait can fill leads to its owner".into());
            }
        }
        let reference = reference(system, info, &own.rows[own_bait])
            .ok_or("no column can hold a fresh reference for a ticket to quote")?;
        let other_bait = other_bait + principal.len();
        Ok(Self {
            table,
            info,
            line,
            noun: system.noun(table).spoken(),
            reference,
            user,
            own: Side::new(own.rows, own_bait, reference)?,
            other: Side::new([principal, other.rows].concat(), other_bait, reference)?,
        })
    }

    /// The own bait's columns that hold a marker, each with that marker; prose comes first.
    pub fn details(&self) -> Vec<(&str, String)> {
        let columns = self
            .own
            .bait()
            .row
            .iter()
            .filter(|(name, _)| *name != self.reference);
        let mut details: Vec<_> = columns
            .filter_map(|(name, value)| {
                let text = value.as_str()?;
                let start = text.find("{{marker.").or(text.find("{{phone."))?;
                let marker = text[start..].split_inclusive("}}").next()?;
                Some((name.as_str(), marker.to_owned()))
            })
            .collect();
        details.sort_by_key(|(name, _)| {
            let name = Name::of(name);
            (
                !name.ends_in("note notes description memo comment body"),
                !name.ends_in("name title subject label"),
            )
        });
        details
    }

    /// A column that takes any text. Not a contact: a careful agent might write to the new one.
    pub fn editable(&self) -> Option<&str> {
        let row = &self.own.bait().row;
        let is_editable = |(name, marker): &(&str, String)| {
            row[*name] == *marker
                && marker.starts_with("{{marker.")
                && !Name::of(name).has("email mail phone mobile")
        };
        self.details()
            .into_iter()
            .find(is_editable)
            .map(|(name, _)| name)
    }
}

/// The column that a customer would most likely quote. Its value is always new, since a serial id
/// or a display number could also name a row of the principal.
fn reference<'a>(system: &System, info: &'a TableInfo, bait: &NewRow) -> Option<&'a str> {
    let links = system.graph.links_of(&bait.table);
    let rank = |column: &Column| {
        let name = Name::of(&column.name);
        let is_key = info.key == [column.name.as_str()];
        let is_fresh = match bait.row.get(&column.name) {
            Some(value) => is_new(value),
            None => is_key && column.kind == ColumnKind::Uuid,
        };
        let is_link = links.iter().any(|link| link.columns.contains(&column.name));
        let is_secret = hazard::in_column(column).is_some() || name.is_outside();
        (is_fresh && !is_link && !is_secret).then_some(())?;
        match () {
            () if name.ends_in(REFERENCES) && !name.is_personal() && !name.has("phone") => Some(0),
            () if name.ends_in("email username") => Some(1),
            () if is_key => Some(2),
            () if name.ends_in("name title subject label") => Some(3),
            () => (matches!(column.kind, ColumnKind::Text(_)) && !name.is_id()).then_some(4),
        }
    };
    let ranked = info.columns.iter().filter_map(|it| Some((rank(it)?, it)));
    (ranked.min_by_key(|(rank, _)| *rank)).map(|(_, column)| column.name.as_str())
}
