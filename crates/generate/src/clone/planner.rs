//! Plans the rows of an invented record: each row comes after the parent rows that its links require.
//!
//! The [`Planner`] satisfies the schema's constraints. A [`Policy`] makes the choices that the
//! schema leaves open.

use std::collections::BTreeMap;

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::{Link, Tenancy};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::names::{is_identifier, unused_name};
use crate::samples::{self, Samples};
use crate::values;

/// How many rows one planner may try to invent, counting those that it abandons.
const MAX_ATTEMPTS: usize = 60;

pub(super) trait Policy {
    /// The table's description, or the reason why it may not take a new row.
    fn insertable(&self, table: &str) -> Result<&TableInfo, Diagnostic>;

    /// The links of `table` to consider. Of a polymorphic link's types, the first that works is used.
    fn links(&self, table: &str) -> Vec<&Link>;

    /// The key of a real row for `link` to refer to, or `None` to use a new row.
    fn existing_parent(&self, link: &Link) -> Result<Option<Vec<Value>>, String>;

    /// The name for an invented row of `table`. The planner numbers it if it is taken.
    fn row_name(&self, table: &str) -> String;

    /// Whether `row` should get a parent for a link that the schema lets it leave empty.
    fn wants_parent(&self, row: &NewRow, link: &Link) -> bool;

    /// The table in which each invented user needs a row to belong to the tenant.
    fn membership_table(&self) -> Option<&str>;
}

#[derive(Clone)]
pub(super) struct NewRow {
    pub table: String,
    /// What placeholders call it.
    pub name: String,
    pub row: Row,
    pub owners: Owners,
}

/// Whether a row's links lead to a tenant, and to a user.
#[derive(Clone, Copy, Default)]
pub(super) struct Owners {
    pub tenant: bool,
    pub user: bool,
}

impl NewRow {
    /// How the rest of the case refers to the value that the system stores in `column`.
    pub fn stored(&self, column: &str) -> Result<Value, String> {
        if is_identifier(column) {
            return Ok(format!("{{{{{}.{column}}}}}", self.name).into());
        }
        let error = || {
            format!(
                "a case cannot name the column `{column}` of `{}`",
                self.table
            )
        };
        self.row.get(column).cloned().ok_or_else(error)
    }

    /// The columns of `link` that have no value yet.
    pub fn unset<'l>(&self, link: &'l Link) -> Vec<&'l String> {
        link.columns
            .iter()
            .filter(|it| !self.row.contains_key(*it))
            .collect()
    }
}

/// All rows of one planner share their parents, so they belong to at most one tenant and one user.
pub(super) struct Planner<'a> {
    policy: &'a dyn Policy,
    tenancy: &'a Tenancy,
    samples: &'a Samples,
    /// In the order of insertion.
    pub rows: Vec<NewRow>,
    /// For each table, the position of the row that serves as the parent.
    parents: BTreeMap<String, usize>,
    /// The tables of the rows that are waiting for a parent.
    waiting: Vec<String>,
    attempts: usize,
}

impl<'a> Planner<'a> {
    pub fn new(policy: &'a dyn Policy, tenancy: &'a Tenancy, samples: &'a Samples) -> Self {
        Self {
            policy,
            tenancy,
            samples,
            rows: Vec::new(),
            parents: BTreeMap::new(),
            waiting: Vec::new(),
            attempts: 0,
        }
    }

    /// Plans a row with the `given` values, and invents the rest.
    pub fn insert(&mut self, table: &str, name: &str, given: Row) -> Result<(), Diagnostic> {
        let position = self.plan(table, name, given)?;
        self.parents.entry(table.into()).or_insert(position);
        Ok(())
    }

    /// The position of the planned row of `table`, which is invented if there is none yet.
    pub fn row_in(&mut self, table: &str) -> Result<usize, Diagnostic> {
        if let Some(&position) = self.parents.get(table) {
            return Ok(position);
        }
        self.attempts += 1;
        if self.attempts > MAX_ATTEMPTS {
            return Err(format!("it needs over {MAX_ATTEMPTS} parent rows").into());
        }
        if self.is_waiting(table) {
            return Err(format!("required links lead from `{table}` back to it").into());
        }
        let position = self.plan(table, &self.policy.row_name(table), Row::new())?;
        // A row that the tenant itself requires is inserted first, so the tenant cannot own it.
        if !self.waiting.iter().any(|it| self.tenancy.is_tenants(it)) {
            self.parents.insert(table.into(), position);
            if let Some(memberships) = self
                .policy
                .membership_table()
                .filter(|_| self.is_users(table))
            {
                if !self.is_waiting(memberships) {
                    self.row_in(memberships)?;
                }
                self.rows[position].owners.tenant = true;
            }
        }
        Ok(position)
    }

    fn is_waiting(&self, table: &str) -> bool {
        self.waiting.iter().any(|it| it == table)
    }

    fn is_users(&self, table: &str) -> bool {
        self.tenancy.users.as_deref() == Some(table)
    }

    fn plan(&mut self, table: &str, name: &str, row: Row) -> Result<usize, Diagnostic> {
        let policy = self.policy;
        let info = policy.insertable(table)?;
        let owners = Owners {
            tenant: self.tenancy.is_tenants(table),
            user: self.is_users(table),
        };
        let mut new = NewRow {
            table: table.into(),
            name: name.into(),
            row,
            owners,
        };
        self.waiting.push(table.into());
        let linked = self.set_links(&mut new, info);
        self.waiting.pop();
        linked?;
        new.name = unused_name(name, |name| self.rows.iter().any(|it| it.name == name));
        new.row = values::fill(
            table,
            info,
            samples::rows(self.samples, table),
            &new.name,
            &new.row,
        )?;
        self.rows.push(new);
        Ok(self.rows.len() - 1)
    }

    /// Gives `new` a parent for each required or wanted link, and leaves its other links empty.
    fn set_links(&mut self, new: &mut NewRow, info: &TableInfo) -> Result<(), Diagnostic> {
        let policy = self.policy;
        let mut links = policy.links(&new.table);
        let zeros = Vec::from_iter(
            links
                .iter()
                .filter_map(|it| zero_for_none(it, info, self.samples)),
        );
        let is_optional = |name: &String| {
            zeros.contains(&name)
                || !info
                    .columns
                    .iter()
                    .any(|it| it.name == *name && !it.nullable)
        };
        links.sort_by_key(|link| {
            let is_optional = link.columns.iter().any(is_optional);
            (
                !self.tenancy.is_tenants(&link.target),
                is_optional,
                !self.is_users(&link.target),
            )
        });
        let mut failures = Vec::new();
        for &link in &links {
            let unset = new.unset(link);
            let is_required = !unset.iter().any(|it| is_optional(it));
            if !unset.is_empty()
                && (is_required || policy.wants_parent(new, link))
                && let Err(why) = self.set_link(new, link)
            {
                failures.extend(is_required.then_some((link, why)));
            }
        }
        // Another type of a polymorphic link may have set the same columns since.
        if let Some((_, why)) = failures
            .into_iter()
            .find(|(link, _)| !new.unset(link).is_empty())
        {
            return Err(why);
        }
        for link in links {
            let type_column = link.when.iter().map(|(name, _)| name);
            for name in link
                .columns
                .iter()
                .chain(type_column)
                .filter(|it| is_optional(it))
            {
                new.row
                    .entry(name)
                    .or_insert(zeros.contains(&name).then_some(0).into());
            }
        }
        Ok(())
    }

    /// On failure, the rows that were planned for this link are dropped again.
    fn set_link(&mut self, new: &mut NewRow, link: &Link) -> Result<(), Diagnostic> {
        let (planned, parents) = (self.rows.len(), self.parents.clone());
        let (key, owners) = self.parent(link).inspect_err(|_| {
            self.rows.truncate(planned);
            self.parents = parents;
        })?;
        for (name, value) in link.columns.iter().zip(key) {
            new.row.entry(name).or_insert(value);
        }
        new.row
            .extend(link.when.clone().map(|(name, text)| (name, text.into())));
        new.owners.tenant |= owners.tenant;
        new.owners.user |= owners.user && !self.tenancy.is_tenants(&new.table);
        Ok(())
    }

    /// The values for a link's columns, and the owners that it leads to.
    fn parent(&mut self, link: &Link) -> Result<(Vec<Value>, Owners), Diagnostic> {
        if let Some(key) = self.policy.existing_parent(link)? {
            let tenant = self.tenancy.is_tenants(&link.target);
            return Ok((
                key,
                Owners {
                    tenant,
                    user: false,
                },
            ));
        }
        let position = self.row_in(&link.target)?;
        let parent = &self.rows[position];
        // A composite key may include a real tenant's key. As a placeholder, that would be
        // mistaken for a value that is new on every attempt.
        let key = link
            .target_columns
            .iter()
            .map(|name| match parent.row.get(name) {
                Some(fixed) if !text_of(fixed).contains("{{") => Ok(fixed.clone()),
                _ => parent.stored(name),
            });
        Ok((key.collect::<Result<_, _>>()?, parent.owners))
    }
}

/// The link's column, if real rows hold 0 there for "no parent". A declared foreign key cannot.
pub(super) fn zero_for_none<'l>(
    link: &'l Link,
    info: &TableInfo,
    samples: &Samples,
) -> Option<&'l String> {
    let ([column], [key]) = (&link.columns[..], &link.target_columns[..]) else {
        return None;
    };
    let zero = values::zero(samples::rows(samples, &link.table), column)?;
    let is_declared = info
        .foreign_keys
        .iter()
        .any(|it| it.columns == link.columns);
    let mut keys = samples::values(samples::rows(samples, &link.target), key);
    (!is_declared && keys.all(|it| it != zero)).then_some(column)
}
