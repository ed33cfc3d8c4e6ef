//! The rows that a case inserts: the bait, after every parent that it needs.

use std::collections::BTreeMap;

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::fill::fill;
use super::limits::Checks;
use super::system::System;
use super::values;
use crate::graph::is_unique;
use crate::names::is_identifier;
use crate::samples;

/// How many rows may be tried for one piece of bait, those given up included.
const MAX_ROWS: usize = 60;

#[derive(Clone)]
pub(crate) struct Step {
    pub table: String,
    pub name: String,
    pub row: Row,
    pub owners: Owners,
}

/// Which of its side's owners a row reaches.
#[derive(Clone, Copy, Default)]
pub(crate) struct Owners {
    pub tenant: bool,
    pub user: bool,
}

impl Step {
    /// How the rest of the case names this row's stored value.
    pub fn stored(&self, column: &str) -> Result<Value, String> {
        if is_identifier(column) {
            return Ok(format!("{{{{{}.{column}}}}}", self.name).into());
        }
        let unnamed = || {
            format!(
                "a case cannot name the column `{column}` of `{}`",
                self.table
            )
        };
        self.row.get(column).cloned().ok_or_else(unnamed)
    }
}

/// The rows of one side of the line: at most one tenant's, and one user's.
pub(super) struct Bait<'a> {
    system: &'a System<'a>,
    /// Starts the name of every row.
    side: &'a str,
    /// The key of an existing tenant. Without one, a tenant is made.
    tenant: Option<&'a str>,
    needs_user: bool,
    pub steps: Vec<Step>,
    /// The step that serves as the parent in each table.
    parents: BTreeMap<String, usize>,
    /// The tables whose rows wait for a parent.
    open: Vec<String>,
    tried: usize,
}

impl<'a> Bait<'a> {
    pub fn new(
        system: &'a System,
        side: &'a str,
        tenant: Option<&'a str>,
        needs_user: bool,
    ) -> Self {
        Self {
            system,
            side,
            tenant,
            needs_user,
            steps: Vec::new(),
            parents: BTreeMap::new(),
            open: Vec::new(),
            tried: 0,
        }
    }

    /// The position of this side's row in `table`, which is made if there is none.
    pub fn row_in(&mut self, table: &str) -> Result<usize, String> {
        if let Some(&step) = self.parents.get(table) {
            return Ok(step);
        }
        self.tried += 1;
        if self.tried > MAX_ROWS {
            return Err(format!("it needs over {MAX_ROWS} parent rows"));
        }
        if self.open.iter().any(|open| open == table) {
            return Err(format!("required links lead from `{table}` back to it"));
        }
        let info = self.system.insertable(table)?;
        self.open.push(table.into());
        let step = self.build(table, info);
        self.open.pop();
        self.steps.push(step?);
        let position = self.steps.len() - 1;
        // A row that the tenant itself needs comes before the tenant, so it is not the tenant's.
        if !self.open.iter().any(|open| self.system.is_tenants(open)) {
            self.parents.insert(table.into(), position);
            if self.system.is_users(table) {
                self.enrol(position)?;
            }
        }
        Ok(position)
    }

    fn enrol(&mut self, user: usize) -> Result<(), String> {
        if let Some(table) = self.system.tenancy.memberships.first() {
            if !self.open.contains(table) {
                self.row_in(table)?;
            }
            self.steps[user].owners.tenant = true;
        }
        Ok(())
    }

    fn build(&mut self, table: &str, info: &TableInfo) -> Result<Step, String> {
        let system = self.system;
        let mut step = Step {
            table: table.into(),
            name: String::new(),
            row: Row::new(),
            owners: Owners {
                tenant: system.is_tenants(table),
                user: system.is_users(table),
            },
        };
        self.link_all(&mut step, info)?;
        let stem = format!("{}_{}", self.side, system.noun(table).ascii());
        let taken = |name: &String| self.steps.iter().any(|step| step.name == *name);
        let numbered = (2..).map(|count| format!("{stem}{count}"));
        let mut names = [stem.clone()].into_iter().chain(numbered);
        step.name = names.find(|name| !taken(name)).unwrap_or_default();
        fill(&mut step, info, samples::rows(system.samples, table))
            .map_err(|why| format!("no row can be added to `{table}`: {why}"))?;
        Ok(step)
    }

    fn link_all(&mut self, step: &mut Step, info: &TableInfo) -> Result<(), String> {
        let system = self.system;
        let rows = samples::rows(system.samples, &step.table);
        let checks = Checks::new(&info.checks);
        let column = |name: &String| info.columns.iter().find(|it| it.name == *name);
        let mut links: Vec<&Link> = system.graph.links_of(&step.table).iter().collect();
        let zeros: Vec<&String> = (links.iter())
            .filter_map(|link| system.zero_for_none(link))
            .collect();
        let is_optional =
            |name: &String| zeros.contains(&name) || column(name).is_none_or(|it| it.nullable);
        links.sort_by_key(|link| {
            let is_owner = system.is_tenants(&link.target) || system.is_users(&link.target);
            // Of a polymorphic link's types, the first that works is taken.
            let is_wanted = self.needs_user && system.gives_user(link);
            (
                !system.is_tenants(&link.target),
                link.columns.iter().any(is_optional),
                !is_owner,
                !is_wanted,
            )
        });
        let mut failures = Vec::new();
        for &link in &links {
            let unset: Vec<_> = (link.columns.iter())
                .filter(|name| !step.row.contains_key(*name))
                .collect();
            let is_required = !unset.iter().any(|name| is_optional(name));
            // Applications often require what their schema does not.
            let is_usual = |name: &&String| match checks.on(name).is_entangled {
                _ if zeros.contains(name) => false,
                true => values::model(rows).is_some_and(|row| samples::cell(row, name).is_some()),
                false => !rows.is_empty() && samples::values(rows, name).count() == rows.len(),
            };
            let gives_owner = system.is_tenants(&link.target)
                || (!step.owners.tenant && system.owned.contains(&link.target))
                || (self.needs_user && !step.owners.user && system.gives_user(link));
            if unset.is_empty() || !(is_required || gives_owner || unset.iter().all(is_usual)) {
                continue;
            }
            let before = (self.steps.len(), self.parents.clone());
            match self.parent(link, info) {
                Ok((key, owners)) => {
                    for (name, value) in link.columns.iter().zip(key) {
                        step.row.entry(name).or_insert(value);
                    }
                    (step.row).extend(link.when.clone().map(|(name, text)| (name, text.into())));
                    step.owners.tenant |= owners.tenant;
                    step.owners.user |= owners.user && !system.is_tenants(&step.table);
                }
                Err(why) => {
                    self.steps.truncate(before.0);
                    self.parents = before.1;
                    failures.extend(is_required.then_some((link, why)));
                }
            }
        }
        // Another type of a polymorphic link may have done instead.
        let is_unset = |link: &Link| link.columns.iter().any(|it| !step.row.contains_key(it));
        if let Some((_, why)) = failures.into_iter().find(|(link, _)| is_unset(link)) {
            return Err(why);
        }
        for link in links {
            let names = link
                .columns
                .iter()
                .chain(link.when.iter().map(|(name, _)| name));
            for name in names.filter(|name| is_optional(name)) {
                let none = zeros.contains(&name).then_some(0);
                step.row.entry(name).or_insert(none.into());
            }
        }
        Ok(())
    }

    /// The values for a link's columns, and the owners that it leads to.
    fn parent(&mut self, link: &Link, info: &TableInfo) -> Result<(Vec<Value>, Owners), String> {
        let system = self.system;
        if let Some(key) = self.tenant.filter(|_| system.is_tenants(&link.target)) {
            let owners = Owners {
                tenant: true,
                user: false,
            };
            return Ok((system.tenant_values(key, link)?, owners));
        }
        let is_one_to_one = link.columns.iter().any(|name| is_unique(info, name));
        if let Some(key) = system.lookup_values(link).filter(|_| !is_one_to_one) {
            return Ok((key, Owners::default()));
        }
        let position = self.row_in(&link.target)?;
        let parent = &self.steps[position];
        // A composite key may hold an existing tenant's, which must not pass for a new value.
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
