//! How the planner chooses parents for the bait on one side of a boundary.

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Link;
use serde_json::Value;

use super::system::System;
use crate::graph::is_unique;
use crate::planner::{self, NewRow, Planner, Policy};
use crate::{samples, values};

pub(super) struct BaitPolicy<'a> {
    pub system: &'a System<'a>,
    /// Starts the name of every row.
    pub side: &'a str,
    /// The key of an existing tenant. Without one, a tenant is invented.
    pub tenant: Option<&'a str>,
    /// The bait must also belong to a user.
    pub needs_user: bool,
}

impl BaitPolicy<'_> {
    pub fn planner(&self) -> Planner<'_> {
        Planner::new(self, self.system.tenancy, self.system.samples)
    }

    fn gives_needed_user(&self, link: &Link) -> bool {
        self.needs_user && self.system.gives_user(link)
    }
}

impl Policy for BaitPolicy<'_> {
    fn insertable(&self, table: &str) -> Result<&TableInfo, Diagnostic> {
        self.system.insertable(table)
    }

    fn links(&self, table: &str) -> Vec<&Link> {
        let mut links = Vec::from_iter(self.system.graph.links_of(table));
        links.sort_by_key(|link| !self.gives_needed_user(link));
        links
    }

    fn existing_parent(&self, link: &Link) -> Result<Option<Vec<Value>>, String> {
        let system = self.system;
        if let Some(key) = self.tenant.filter(|_| system.is_tenants(&link.target)) {
            return system.tenant_values(key, link).map(Some);
        }
        let info = &system.catalog[&link.table];
        let is_one_to_one = link.columns.iter().any(|name| is_unique(info, name));
        Ok(system.lookup_values(link).filter(|_| !is_one_to_one))
    }

    fn row_name(&self, table: &str) -> String {
        format!("{}_{}", self.side, self.system.noun(table).ascii())
    }

    /// It does if the link leads to an owner that the row still lacks, or if real rows always set
    /// it, since applications often require what their schema does not.
    fn wants_parent(&self, new: &NewRow, link: &Link) -> bool {
        let system = self.system;
        let (info, rows) = (
            &system.catalog[&new.table],
            samples::rows(system.samples, &new.table),
        );
        let gives_owner = system.is_tenants(&link.target)
            || (!new.owners.tenant && system.owned.contains(&link.target))
            || (!new.owners.user && self.gives_needed_user(link));
        let is_always_set = |column: &&String| values::is_always_set(info, rows, column);
        gives_owner
            || (planner::zero_for_none(link, info, system.samples).is_none()
                && new.unset(link).iter().all(is_always_set))
    }

    fn membership_table(&self) -> Option<&str> {
        self.system.tenancy.memberships.first().map(String::as_str)
    }
}
