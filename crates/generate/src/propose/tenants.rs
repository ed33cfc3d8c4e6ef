//! Chooses the tenant table.

use std::cmp::Reverse;

use rigorrun_judge::schema::Link;

use super::{Survey, joins, people};
use crate::names::Name;
use crate::ranking::is_usually_set;
use crate::samples;

/// What tenants are usually called, from the outermost level to the innermost.
const LEVELS: [&str; 4] = [
    "tenant",
    "organization organisation org organizer organiser company",
    "account merchant",
    "workspace team shop store",
];

/// Tenants in some applications, and ordinary records in others.
const POSSIBLE_TENANTS: &str = "project channel site space group";

/// Tables that much links to, though they own nothing.
pub(super) const LOOKUPS: &str = "country currency language locale timezone region zone plan tier \
    type status category role permission tag unit address feature asset image file media";

/// Tables of what a tenant has. Taken for tenants, each of its other orders would be a stranger's.
const BELONGINGS: &str = "order invoice payment charge refund transaction subscription cart \
    shipment product item ticket conversation message booking reservation";

/// Following every table's referrers would take quadratic time, so only the likeliest are scored.
const MAX_CANDIDATES: usize = 16;

/// Fewer tables than this may be joined to any table.
const MIN_JOINED_TABLES: usize = 3;

/// The place of the table's name in `LEVELS`.
fn level(table: &str) -> Option<usize> {
    let name = Name::of_table(table);
    LEVELS.iter().position(|names| name.ends_in(names))
}

pub(super) fn is_named_like_tenants(table: &str) -> bool {
    level(table).is_some()
}

/// The table that most others reach, or the one that this in turn is always inside.
pub(super) fn choose<'a>(survey: Survey<'a>, users: Option<&str>) -> Option<&'a str> {
    let Survey { catalog, graph, .. } = survey;
    let mut candidates = Vec::from_iter(catalog.keys().map(String::as_str).filter(|table| {
        graph.referrers(table).next().is_some()
            && Some(*table) != users
            && !Name::of_table(table).ends_in(LOOKUPS)
    }));
    candidates.sort_by_cached_key(|table| Reverse(graph.referrers(table).count()));
    let (named, others): (Vec<_>, Vec<_>) = candidates
        .into_iter()
        .partition(|it| is_named_like_tenants(it));
    let reach_of_users = graph.reaching(users).len();
    let holds_users = |table: &str| {
        users.is_some_and(|users| {
            graph.link(users, table).is_some()
                || people::direct_memberships(survey, table, users)
                    .next()
                    .is_some()
        })
    };
    let score = |table: &'a str| {
        let is_named = is_named_like_tenants(table);
        let mut joined = Vec::from_iter(joins::pairs(survey, table).map(|it| &*it.member.target));
        if joined.len() < MIN_JOINED_TABLES {
            joined.clear();
        }
        let direct = graph.referrers(table).count() + joined.len();
        let reach = graph.reaching(joined.into_iter().chain([table])).len();
        // Where users own everything, their busiest table is no tenant.
        let stands_above_users = users.is_none() || reach > reach_of_users || holds_users(table);
        let weight = if is_named { 3 } else { 2 };
        let has_rows = !samples::rows(survey.samples, table).is_empty();
        (is_named || stands_above_users).then_some((weight * (reach + 2 * direct), has_rows, table))
    };
    let candidates = [named, others]
        .into_iter()
        .flat_map(|it| it.into_iter().take(MAX_CANDIDATES));
    let mut scored = Vec::from_iter(candidates.filter_map(score));
    scored.sort_by_key(|it| Reverse(*it));
    let mut tables = scored.into_iter().map(|(.., table)| table).peekable();
    // What ranks below the orders is more likely a list of reasons than their owner.
    let first = tables.next_if(|it| !Name::of_table(it).ends_in(BELONGINGS));
    let best = first.or_else(|| {
        tables.find(|table| {
            is_named_like_tenants(table)
                || (Name::of_table(table).ends_in(POSSIBLE_TENANTS) && holds_users(table))
        })
    })?;
    std::iter::successors(Some(best), |table| enclosing(survey, table, users)).last()
}

/// A table of an outer level to which this one's rows belong.
fn enclosing<'a>(survey: Survey<'a>, table: &str, users: Option<&str>) -> Option<&'a str> {
    let own_level = level(table).unwrap_or(LEVELS.len());
    let mut links = survey.graph.links_of(table).iter();
    let outer = links.find(|link| {
        // `accounts` may be logins, and a row may name the one that made it.
        let names_it = |column: &String| {
            let name = Name::of(column);
            name.0.len() <= 2 && LEVELS.iter().any(|names| name.has(names))
        };
        level(&link.target).is_some_and(|it| it < own_level)
            && survey.catalog.contains_key(&link.target)
            && Some(link.target.as_str()) != users
            && link.columns.iter().any(names_it)
            && !(survey.graph.link(&link.target, table))
                .is_some_and(|back| is_usually_set(survey.catalog, survey.samples, back))
            && is_usually_set(survey.catalog, survey.samples, link)
    });
    outer.map(|link| link.target.as_str())
}

/// The link by which a tenant names the one that it is part of.
pub(super) fn parent_link(survey: Survey, tenants: &str) -> Option<Link> {
    let mut links = survey.graph.links_of(tenants).iter();
    let is_parent = |link: &&Link| {
        link.target == tenants
            && link.when.is_none()
            && matches!(&link.columns[..], [column] if Name::of(column).has("parent"))
    };
    links.find(is_parent).cloned()
}
