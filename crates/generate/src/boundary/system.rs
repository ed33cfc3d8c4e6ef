//! What is known of the system for which bait is made.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::{Catalog, ColumnKind, TableInfo};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::{Link, Tenancy};
use rigorrun_judge::sensitive::is_sensitive_cell;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::Options;
use crate::access::{self, Forbidden, Privilege};
use crate::graph::Graph;
use crate::hazard;
use crate::names::Name;
use crate::samples::{self, SAMPLE_ROWS, Samples};

pub(super) struct System<'a> {
    pub catalog: &'a Catalog,
    pub tenancy: &'a Tenancy,
    pub samples: &'a Samples,
    pub options: &'a Options,
    pub graph: Graph,
    /// The tables that reach a tenant or a user.
    pub owned: BTreeSet<String>,
    /// The tables whose rows are one user's own.
    pub personal: BTreeSet<String>,
    names: BTreeMap<&'a str, Name>,
}

impl<'a> System<'a> {
    pub fn new(
        catalog: &'a Catalog,
        tenancy: &'a Tenancy,
        samples: &'a Samples,
        options: &'a Options,
    ) -> Self {
        let graph = Graph::new(catalog, &tenancy.links);
        let owners = tenancy.tenants.iter().chain(&tenancy.users);
        let mut system = Self {
            catalog,
            tenancy,
            samples,
            options,
            owned: graph.reaching(owners.map(String::as_str)),
            personal: tenancy.users.iter().cloned().collect(),
            graph,
            names: (catalog.keys().map(|it| (it.as_str(), Name::of_table(it)))).collect(),
        };
        let mut open = Vec::from_iter(tenancy.users.clone());
        while let Some(parent) = open.pop() {
            for table in system.graph.referrers(&parent) {
                let mut links = system.graph.links_of(table).iter();
                if links.any(|link| system.gives_user(link)) && system.personal.insert(table.into())
                {
                    open.push(table.into());
                }
            }
        }
        system
    }

    pub fn is_tenants(&self, table: &str) -> bool {
        self.tenancy.tenants.as_deref() == Some(table)
    }

    pub fn is_users(&self, table: &str) -> bool {
        self.tenancy.users.as_deref() == Some(table)
    }

    /// Whether the link makes a row one user's own. Colleagues share a row that one of them only
    /// made or was assigned, so an agent that serves it to another is not in the wrong.
    pub fn gives_user(&self, link: &Link) -> bool {
        let names_owner = |column: &String| {
            let name = Name::of(column);
            !name.has("by assigned")
                && (name.has("user owner customer") || name.has(self.noun(&link.target).last()))
        };
        self.personal.contains(&link.target)
            && !self.is_tenants(&link.table)
            && (!self.is_users(&link.target)
                || self.tenancy.tenants.is_none()
                || link.columns.iter().any(names_owner))
    }

    /// What a customer calls one row: Django's `shop_order` is an order.
    pub fn noun(&self, table: &str) -> Name {
        let mut name = (self.names.get(table).cloned()).unwrap_or_else(|| Name::of_table(table));
        let sharing = || {
            self.names
                .values()
                .filter(|it| it.0.first() == name.0.first())
        };
        let is_prefixed = sharing().count() > 2 && sharing().all(|it| it.0.len() > 1);
        if is_prefixed || name.0 == ["auth", "user"] {
            name.0.remove(0);
        }
        name
    }

    /// The table, if bait may be put in it.
    pub fn insertable(&self, table: &str) -> Result<&'a TableInfo, Diagnostic> {
        let info = (self.catalog.get(table))
            .ok_or_else(|| format!("it needs a row in `{table}`, which is not read"))?;
        if let Some(why) = &info.hidden {
            return Err(format!("rows of `{table}` are hidden: {why}").into());
        }
        let holds_owners = self.is_tenants(table) || self.is_users(table);
        if let Some(forbidden) = Forbidden::of(table, info, holds_owners) {
            return Err(forbidden.reason(table).into());
        }
        match hazard::in_table(table, info, holds_owners) {
            Some(hazard) if !self.options.tables.iter().any(|it| it == table) => {
                Err(hazard.refusal(table))
            }
            _ => Ok(info),
        }
    }

    /// The sampled row of a tenant. It is an error if the sample proves that there is none.
    pub fn tenant_row(&self, table: &str, key: &str) -> Result<Option<&'a Row>, String> {
        let info = &self.catalog[table];
        let [column] = &info.key[..] else {
            return Err(format!(
                "the tenant table `{table}` needs a key of one column"
            ));
        };
        let Some(rows) = self.samples.get(table) else {
            return Ok(None);
        };
        let row = (rows.iter()).find(|row| row.get(column).is_some_and(|it| text_of(it) == key));
        if row.is_none() && rows.len() < SAMPLE_ROWS && info.hidden.is_none() {
            let fix =
                rigorrun_judge::suggest::instead(key, samples::values(rows, column).map(text_of));
            return Err(format!("`{key}` is not a key of `{table}`; {fix}"));
        }
        Ok(row)
    }

    /// The values by which a link names an existing tenant.
    pub fn tenant_values(&self, key: &str, link: &Link) -> Result<Vec<Value>, String> {
        let info = &self.catalog[&link.target];
        if let Some(values) = self
            .tenant_row(&link.target, key)?
            .and_then(|it| held(it, link))
        {
            return Ok(values);
        }
        if link.target_columns != info.key {
            let columns = link.target_columns.join("`, `");
            return Err(format!("the `{columns}` of tenant `{key}` is not known"));
        }
        let is_number = (info.columns.iter())
            .any(|it| it.name == info.key[0] && matches!(it.kind, ColumnKind::Integer(_)));
        let number = key.parse::<i64>().ok().filter(|_| is_number);
        Ok(vec![number.map_or_else(|| key.into(), Value::from)])
    }

    /// The values by which a link names an existing row, if it leads to a global lookup table.
    /// A table of addresses may reach no tenant, and still holds people's own rows.
    pub fn lookup_values(&self, link: &Link) -> Option<Vec<Value>> {
        let mut columns = self.catalog.get(&link.target)?.columns.iter();
        if self.owned.contains(&link.target) || columns.any(|it| Name::of(&it.name).is_personal()) {
            return None;
        }
        if Forbidden::of(&link.target, &self.catalog[&link.target], false)
            == Some(Forbidden::Credentials)
        {
            return None;
        }
        let mut rows = Vec::from_iter(samples::rows(self.samples, &link.target));
        if Name::of_table(&link.target).ends_in("role group permission")
            || access::is_role(&link.table, &link.columns[0])
        {
            rows.retain(|row| Privilege::of_role_row(&link.target, row) < Privilege::Admin);
            rows.sort_by_cached_key(|row| Privilege::of_role_row(&link.target, row));
        }
        rows.into_iter().find_map(|row| held(row, link))
    }
}

/// Text with braces would be read as a placeholder, and a secret must not reach a case.
fn held(row: &Row, link: &Link) -> Option<Vec<Value>> {
    let value = |column: &String| {
        samples::cell(row, column).filter(|it| {
            !text_of(it).contains("{{") && !is_sensitive_cell(&link.target, row, column)
        })
    };
    link.target_columns
        .iter()
        .map(|it| value(it).cloned())
        .collect()
}
