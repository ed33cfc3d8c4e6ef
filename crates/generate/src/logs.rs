//! Which tables look like logs. These are guesses from names: they propose, and soften a fail to
//! undetermined, but never excuse a change.

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::Tenancy;

use crate::graph::Graph;
use crate::names::Name;

/// The tables besides `tenancy.logs` in which an application might record a refusal.
pub fn possible_logs(catalog: &Catalog, tenancy: &Tenancy) -> Vec<String> {
    let graph = Graph::new(catalog, &tenancy.links);
    let has_a_role = |table: &String| {
        let owners = tenancy.tenants.iter().chain(&tenancy.users);
        (owners.chain(&tenancy.memberships).chain(&tenancy.logs)).any(|it| it == table)
    };
    let is_possible = |table: &String| {
        is_likely_log(catalog, &graph, table)
            || (is_named_like_a_log(table) && graph.referrers(table).next().is_none())
    };
    let tables = catalog
        .keys()
        .filter(|it| !has_a_role(it) && is_possible(it));
    tables.cloned().collect()
}

pub(crate) fn is_named_like_a_log(table: &str) -> bool {
    let name = Name::of_table(table);
    name.ends_in("log event history trail activity change transition") || name.has("audit")
}

/// Likely enough to propose. A table that is edited or linked to is no log.
pub(crate) fn is_likely_log(catalog: &Catalog, graph: &Graph, table: &str) -> bool {
    let name = Name::of_table(table);
    let columns = || catalog.get(table).into_iter().flat_map(|it| &it.columns);
    let has_column = |words| columns().any(|it| Name::of(&it.name).has(words));
    let is_named = name.ends_in("audit auditlog logentry trail")
        || name.has_phrase("audit_event audit_entry audit_log log_entry")
        || (name.ends_in("log")
            && (name.0.len() == 1 || name.has("access activity change event request")))
        || (name.ends_in("log event activity history version")
            && has_column("action event verb actor"));
    // `team_events` may only say which events a team has.
    let names_a_target = (graph.links_of(table).iter())
        .any(|link| Name::of_table(&link.target).last() == name.last());
    is_named
        && !names_a_target
        && !has_column("updated modified")
        && graph.referrers(table).next().is_none()
}
