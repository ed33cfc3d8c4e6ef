//! Proposes a project's `tenancy` from a system's tables, links and rows.

mod doubts;
mod joins;
mod people;
mod public;
mod tenants;

use std::collections::{BTreeMap, BTreeSet};

pub use public::PublicFlags;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::{Link, Tenancy};

use crate::graph::{self, Graph};
use crate::logs::is_likely_log;
use crate::mixed_owners::{self, has_column, links_to_people, organization_column};
use crate::ranking::{RankedTable, TableKind, is_usually_set, rank_tables};
use crate::samples::Samples;

#[derive(Clone, Debug)]
pub struct Proposal {
    /// Its links are the declared ones and those given. It names no log and no outbound table.
    pub tenancy: Tenancy,
    /// Likely logs. `logs` excuses changes, so only the user may put them there.
    pub logs: Vec<String>,
    /// Rows that anyone may be meant to read. These too are for the user to confirm.
    pub public: Vec<PublicFlags>,
    /// Why the tenant table is that one, or why there is none, in one line.
    pub reason: Diagnostic,
    /// Links that are left out of `tenancy`, where the tenant table holds people too.
    pub links_to_people: Vec<Link>,
    /// The tables that reach no tenant and no user.
    pub global: Vec<String>,
    /// The main tables of people.
    pub people: Vec<String>,
    pub ranked: Vec<RankedTable>,
    /// What the user should check, each with the line or option that settles it.
    pub doubts: Vec<Diagnostic>,
    /// For each table that has owners, the next table on its shortest way to them.
    paths: BTreeMap<String, Option<String>>,
    /// Where the tenant table holds people too, the keys of the organizations.
    organizations: Option<BTreeSet<String>>,
}

impl Proposal {
    /// The tables by which `table` reaches its owners, whose own table is the last.
    pub fn path_to_owners(&self, table: &str) -> Vec<&str> {
        let next = |table: &str| self.paths.get(table)?.as_deref();
        std::iter::successors(next(table), |table| next(table)).collect()
    }

    /// Whether an agent could act for this row of the tenant table.
    pub fn is_ordinary_tenant(&self, key: &str) -> bool {
        self.tenancy.default_tenant.as_deref() != Some(key)
            && (self.organizations.as_ref())
                .is_none_or(|keys| keys.is_empty() || keys.contains(key))
    }

    /// The business tables, best first.
    pub fn main_tables(&self) -> impl Iterator<Item = &RankedTable> {
        (self.ranked.iter()).take_while(|it| it.kind == TableKind::Business)
    }
}

/// What a proposal is made from.
#[derive(Clone, Copy)]
struct Survey<'a> {
    catalog: &'a Catalog,
    samples: &'a Samples,
    graph: &'a Graph,
}

impl Survey<'_> {
    /// The links that most rows have.
    fn usual_links(self, tenancy: &Tenancy) -> Graph {
        let links =
            (tenancy.links.iter()).filter(|it| is_usually_set(self.catalog, self.samples, it));
        Graph::of_links(self.catalog, links.cloned())
    }
}

/// `tenants` and `users` are the user's own choices; it is an error if one is not a table.
pub fn propose(
    catalog: &Catalog,
    links: &[Link],
    samples: &Samples,
    tenants: Option<&str>,
    users: Option<&str>,
) -> Result<Proposal, Diagnostic> {
    for table in tenants.iter().chain(&users) {
        graph::table(catalog, table)?;
    }
    if let Some(table) = tenants.filter(|_| tenants == users) {
        return Err(Diagnostic::new(format!(
            "`{table}` cannot be both the tenant table and the user table; if it holds \
             organizations and people, give only "
        ))
        .and(Setting::TenantTable));
    }
    let given = doubts::Given {
        tenants: tenants.is_some(),
        users: users.is_some(),
    };
    let graph = Graph::new(catalog, links);
    let mut survey = Survey {
        catalog,
        samples,
        graph: &graph,
    };
    let all_links = catalog.keys().flat_map(|table| graph.links_of(table));
    let mut links: Vec<Link> = all_links.cloned().collect();
    let tenants = tenants
        .or_else(|| mixed_owners::shared_table(catalog, samples).filter(|it| Some(*it) != users));
    // A table with an `org_id` belongs to a tenant, even if the tenants' table was not found.
    let unlinked = organization_column(catalog)
        .filter(|&column| links.iter().all(|link| link.columns != [column]));
    let tenants = tenants.or_else(|| {
        tenants::choose(survey, users.or_else(|| people::busiest(survey)))
            .filter(|table| unlinked.is_none_or(|column| !has_column(catalog, table, column)))
    });
    let links_to_people = tenants.map_or(Vec::new(), |it| links_to_people(catalog, &links, it));
    let left_out = BTreeSet::from_iter(
        links_to_people
            .iter()
            .map(|it| (&it.table, &it.columns, &it.target)),
    );
    links.retain(|it| {
        catalog.contains_key(&it.target)
            && !left_out.contains(&(&it.table, &it.columns, &it.target))
    });

    let graph = Graph::of_links(catalog, links.iter().cloned());
    survey.graph = &graph;
    let mut tenancy = Tenancy {
        tenants: tenants.map(String::from),
        users: users.map(String::from),
        links,
        ..Tenancy::default()
    };
    let people = people::tables(survey, &tenancy);
    if let Some(tenants) = tenants {
        tenancy.parent = tenants::parent_link(survey, tenants);
        for table in &people {
            tenancy
                .joins
                .extend(people::memberships(survey, tenants, table));
        }
        tenancy.memberships = tenancy.joins.iter().map(|it| it.table.clone()).collect();
        joins::add(survey, tenants, &mut tenancy);
    }
    let reason = reason(survey, &tenancy, unlinked);
    if users.is_none() {
        let users = match tenants {
            Some(_) => people::owning_main_rows(survey, &tenancy, &people),
            None => people::busiest(survey),
        };
        tenancy.users = users.map(String::from);
    }

    let ranked = rank_tables(catalog, &tenancy, samples);
    let mut paths = graph.paths_to_owners(&tenancy);
    paths.extend(survey.usual_links(&tenancy).paths_to_owners(&tenancy));
    let tables = |is_wanted: &dyn Fn(&str) -> bool| {
        Vec::from_iter(catalog.keys().filter(|it| is_wanted(it)).cloned())
    };
    let mut proposal = Proposal {
        logs: tables(&|table| is_likely_log(catalog, &graph, table)),
        public: public::flags(survey, &ranked),
        global: tables(&|table| !paths.contains_key(table)),
        people: people.into_iter().map(String::from).collect(),
        organizations: (tenants.and_then(|it| mixed_owners::column_into(catalog, it)))
            .map(|column| mixed_owners::keys_in(samples, column)),
        doubts: Vec::new(),
        tenancy,
        reason,
        links_to_people,
        ranked,
        paths,
    };
    proposal.doubts = doubts::of(survey, &proposal, given);
    Ok(proposal)
}

fn reason(survey: Survey, tenancy: &Tenancy, unlinked: Option<&str>) -> Diagnostic {
    match (&tenancy.tenants, unlinked) {
        (Some(table), _) => format!(
            "{} of the other {} tables reach `{table}`, {} of them directly",
            survey.graph.paths_to_owners(tenancy).len() - 1,
            survey.catalog.len() - 1,
            survey.graph.referrers(table).count(),
        )
        .into(),
        (None, Some(column)) => Diagnostic::new(format!(
            "several tables have `{column}`, but no table is named for it; name the one that it \
             points to with "
        ))
        .and(Setting::TenantTable)
        .and(", even if that holds people too"),
        (None, None) => {
            Diagnostic::new("no table looks like them; if one holds them, name it with ")
                .and(Setting::TenantTable)
        }
    }
}
