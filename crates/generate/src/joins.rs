//! Reads the project's `memberships` and `joins`, and finds the columns that may need a link.

use std::collections::BTreeSet;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Link, PossibleLinks, Tenancy, TypedColumn};
use rigorrun_judge::words;

use crate::graph::Graph;
use crate::links::type_column;
use crate::names::Name;
use crate::ranking::{holds_people, names_its_owner};

/// Finds, for a table that is named without a column, the link to the rows that it gives owners.
pub struct MemberLinks<'a> {
    tenancy: &'a Tenancy,
    graph: Graph,
    /// The tables that reach the tenants by links alone.
    linked: BTreeSet<String>,
}

impl<'a> MemberLinks<'a> {
    pub fn new(catalog: &Catalog, tenancy: &'a Tenancy) -> Self {
        let graph = Graph::of_links(catalog, tenancy.links.iter().cloned());
        Self {
            linked: graph.reaching(tenancy.tenants.as_deref()),
            tenancy,
            graph,
        }
    }

    /// Whether the table has only two links, one of them to the tenants.
    pub fn joins_to_tenants(&self, table: &str) -> bool {
        let links = self.graph.links_of(table);
        links.len() == 2 && links.iter().any(|it| self.tenancy.is_tenants(&it.target))
    }

    /// `None` if there is no such link, or several that are equally likely.
    pub fn find(&self, table: &str, column: Option<&str>, is_membership: bool) -> Option<&Link> {
        let mut links = Vec::from_iter(self.graph.links_of(table).iter().filter(|link| {
            link.target != table
                && !self.tenancy.is_tenants(&link.target)
                && column.is_none_or(|column| link.columns.iter().any(|it| it == column))
        }));
        let preferences: [&dyn Fn(&Link) -> bool; 4] = [
            &|link| is_membership && self.tenancy.is_users(&link.target),
            &|link| is_membership && holds_people(&link.target),
            &|link| !self.linked.contains(&link.target),
            &names_its_owner,
        ];
        for is_preferred in preferences {
            if links.iter().any(|link| is_preferred(link)) {
                links.retain(|link| is_preferred(link));
            }
        }
        (links.len() == 1).then(|| links[0])
    }
}

/// The columns that have a type beside them, and the tables with owners that a type could name.
pub fn possible_links(catalog: &Catalog, tenancy: &Tenancy) -> PossibleLinks {
    let mut possible = PossibleLinks::default();
    for (table, info) in catalog {
        for column in &info.columns {
            let mut stem = Name::of(&column.name);
            if stem.0.pop_if(|it| it == "id").is_some() && !stem.0.is_empty() {
                possible
                    .columns
                    .extend(type_column(info, &stem).map(|kind| TypedColumn {
                        table: table.clone(),
                        column: column.name.clone(),
                        type_column: kind.name.clone(),
                    }));
            }
        }
    }
    if !possible.columns.is_empty() {
        let graph = Graph::of_links(catalog, tenancy.links.iter().cloned());
        for table in graph.paths_to_owners(tenancy).into_keys() {
            for spelling in [Name::of_table(&table).0, words::split(&table)] {
                possible.targets.insert(spelling.concat(), table.clone());
            }
        }
    }
    possible
}
