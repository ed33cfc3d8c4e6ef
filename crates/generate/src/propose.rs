//! Which tables hold tenants, users, memberships and logs.

use rigorrun_judge::catalog::{Catalog, TableInfo};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::{Link, Tenancy};

use crate::graph::{self, Graph, unique_sets};
use crate::logs::is_likely_log;
use crate::mixed_owners::{has_column, links_to_people, organization_column};
use crate::names::{CUSTOMERS, Name, TENANTS, USERS};
use crate::samples::{self, Samples};

/// Tables that much links to, though they own nothing.
const LOOKUPS: &str = "country currency language locale timezone region plan tier type status \
    category role permission tag unit address";

/// Tables of what a tenant has. Taken for tenants, each of its other orders would be a stranger's.
const BELONGINGS: &str = "order invoice payment charge refund transaction subscription cart \
    shipment product item ticket conversation message booking reservation";

#[derive(Clone, Debug)]
pub struct Proposal {
    /// Its links are the declared ones and those given. It names no log and no outbound table.
    pub tenancy: Tenancy,
    /// Likely logs. `logs` excuses changes, so only the user may put them there.
    pub logs: Vec<String>,
    /// Why the tenant table is that one, or why there is none, in one line.
    pub reason: Diagnostic,
    /// Links that are left out of `tenancy`, where the tenant table holds people too.
    pub links_to_people: Vec<Link>,
    /// The tables that reach no tenant and no user.
    pub global: Vec<String>,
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
    let graph = Graph::new(catalog, links);
    let users = users.or_else(|| user_table(catalog, &graph, tenants));
    let all_links = catalog.keys().flat_map(|table| graph.links_of(table));
    let mut links: Vec<Link> = all_links.cloned().collect();
    // A table with an `org_id` belongs to a tenant, even if the tenants' table was not found.
    let unlinked = organization_column(catalog)
        .filter(|&column| links.iter().all(|link| link.columns != [column]));
    let tenants = tenants.or_else(|| {
        tenant_table(catalog, &graph, samples, users)
            .filter(|table| unlinked.is_none_or(|column| !has_column(catalog, table, column)))
    });
    let links_to_people = tenants.map_or(Vec::new(), |it| links_to_people(catalog, &links, it));
    links.retain(|link| catalog.contains_key(&link.target) && !links_to_people.contains(link));
    let reason = match (tenants, unlinked) {
        (Some(table), _) => format!(
            "{} of the other {} tables reach `{table}`, {} of them directly",
            graph.reaching([table]).len() - 1,
            catalog.len() - 1,
            graph.referrers(table).count(),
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
    };
    let owned = graph.reaching(tenants.into_iter().chain(users));
    let tables = |wanted: &dyn Fn(&str, &TableInfo) -> bool| {
        let found = catalog.iter().filter(|(table, info)| wanted(table, info));
        found.map(|(table, _)| table.clone()).collect()
    };
    Ok(Proposal {
        tenancy: Tenancy {
            tenants: tenants.map(String::from),
            users: users.map(String::from),
            links,
            memberships: tables(&|table, info| {
                (tenants.zip(users)).is_some_and(|ends| is_membership(&graph, table, info, ends))
            }),
            ..Tenancy::default()
        },
        logs: tables(&|table, _| is_likely_log(catalog, &graph, table)),
        reason,
        links_to_people,
        global: tables(&|table, _| !owned.contains(table)),
    })
}

/// The table of people that most tables link to, if no other comes level with it.
fn user_table<'a>(catalog: &'a Catalog, graph: &Graph, tenants: Option<&str>) -> Option<&'a str> {
    let mut ranked: Vec<(usize, &str)> = (catalog.keys().map(String::as_str))
        .filter(|&table| Some(table) != tenants)
        .filter_map(|table| {
            let name = Name::of_table(table);
            let weight = if name.last() == "user" { 3 } else { 1 };
            let score = weight * graph.referrers(table).count();
            (score > 0 && (name.ends_in(USERS) || name.ends_in(CUSTOMERS)))
                .then_some((score, table))
        })
        .collect();
    ranked.sort();
    let (score, table) = ranked.pop()?;
    (ranked.last().is_none_or(|(second, _)| *second < score)).then_some(table)
}

fn tenant_table<'a>(
    catalog: &'a Catalog,
    graph: &Graph,
    samples: &Samples,
    users: Option<&str>,
) -> Option<&'a str> {
    let reach_of_users = graph.reaching(users).len();
    let holds_users = |table: &str, users: &str| {
        let joins = |join: &str| {
            (catalog.get(join)).is_some_and(|info| is_membership(graph, join, info, (table, users)))
        };
        graph.link(users, table).is_some() || graph.referrers(table).any(joins)
    };
    let score = |table: &'a str| {
        let name = Name::of_table(table);
        let direct = graph.referrers(table).count();
        if direct == 0 || Some(table) == users || name.ends_in(LOOKUPS) {
            return None;
        }
        let reach = graph.reaching([table]).len();
        let is_named = name.ends_in(TENANTS);
        // Where users own everything, their busiest table is no tenant.
        let stands_above_users =
            users.is_none_or(|users| reach > reach_of_users || holds_users(table, users));
        let weight = if is_named { 3 } else { 2 };
        let has_rows = !samples::rows(samples, table).is_empty();
        (is_named || stands_above_users).then_some((weight * (reach + 2 * direct), has_rows, table))
    };
    let best = |is_eligible: &dyn Fn(Name) -> bool| {
        let tables = catalog.keys().filter(|it| is_eligible(Name::of_table(it)));
        tables
            .filter_map(|table| score(table))
            .max()
            .map(|(_, _, table)| table)
    };
    // What ranks below the orders is more likely a list of reasons than their owner.
    let first = best(&|_| true).filter(|it| !Name::of_table(it).ends_in(BELONGINGS));
    first.or_else(|| best(&|name| name.ends_in(TENANTS)))
}

fn is_membership(graph: &Graph, table: &str, info: &TableInfo, ends: (&str, &str)) -> bool {
    let (Some(tenant), Some(user)) = (graph.link(table, ends.0), graph.link(table, ends.1)) else {
        return false;
    };
    let pair = [&tenant.columns[..], &user.columns].concat();
    let is_pair =
        |set: &Vec<String>| set.len() == pair.len() && pair.iter().all(|c| set.contains(c));
    let is_bare = (info.columns.iter().filter(|it| !pair.contains(&it.name)))
        .all(|it| it.name == "id" || Name::of(&it.name).has("role admin status active at joined"));
    let has_role = info.columns.iter().any(|it| Name::of(&it.name).has("role"));
    let name = Name::of_table(table);
    let joins_names = [ends.0, ends.1].map(|end| name.has(Name::of_table(end).last())) == [true; 2];
    ![ends.0, ends.1].contains(&table)
        && (name.ends_in("membership member")
            || (joins_names && name.0.len() <= 3 && is_bare)
            || ((is_bare || has_role) && unique_sets(info).any(is_pair)))
}
