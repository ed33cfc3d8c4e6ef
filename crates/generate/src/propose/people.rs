//! Finds the tables of people, how they reach their tenants, and whose the business rows are.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::schema::{Link, Tenancy, tuple_text};

use super::Survey;
use crate::graph::unique_sets;
use crate::names::{CUSTOMERS, Name};
use crate::ranking::{
    TableKind, holds_people, is_join_table, is_named_like_a_record, is_usually_set,
    names_its_owner, rank_tables,
};
use crate::samples;

const MAX_TABLES_OF_PEOPLE: usize = 3;
/// How far down the ranking a table still counts as a main one.
const MAIN_TABLES: usize = 3;
/// How the names of tables end that put a person in a team or the like, the likeliest first.
const INDIRECT_MEMBERSHIPS: [&str; 6] = [
    "membership",
    "member",
    "collaborator",
    "profile",
    "role",
    "user",
];
const MAX_INDIRECT_MEMBERSHIPS: usize = 3;

/// The tables of people that others link to, each with a score, the highest first.
fn scored<'a>(survey: Survey<'a>, tenants: Option<&str>) -> Vec<(usize, &'a str)> {
    let tables = survey.catalog.keys().map(String::as_str);
    // `integration_customers` only says more about a row of `customers`.
    let is_a_detail = |table: &str| {
        let name = Name::of_table(table);
        let mut targets = survey
            .graph
            .links_of(table)
            .iter()
            .map(|it| Name::of_table(&it.target));
        targets.any(|it| it.0.len() < name.0.len() && it.last() == name.last())
    };
    let people = tables.filter(|table| {
        Some(*table) != tenants
            && holds_people(table)
            && !is_a_detail(table)
            && !is_join_table(survey.catalog, survey.graph, table)
    });
    let score = |table: &'a str| {
        let weight = if Name::of_table(table).last() == "user" {
            3
        } else {
            1
        };
        (weight * survey.graph.referrers(table).count(), table)
    };
    let mut scored = Vec::from_iter(people.map(score).filter(|(score, _)| *score > 0));
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored
}

/// The table of people that most tables link to, if no other comes level with it.
pub(super) fn busiest<'a>(survey: Survey<'a>) -> Option<&'a str> {
    match scored(survey, None)[..] {
        [(first, _), (second, _), ..] if first == second => None,
        [(_, table), ..] => Some(table),
        [] => None,
    }
}

/// The main tables of people, with the user table if one is named.
pub(super) fn tables<'a>(survey: Survey<'a>, tenancy: &Tenancy) -> Vec<&'a str> {
    let named = survey.catalog.keys().find(|it| tenancy.is_users(it));
    let scored = scored(survey, tenancy.tenants.as_deref()).into_iter();
    let others = scored.map(|(_, it)| it).filter(|it| !tenancy.is_users(it));
    let all = named.map(String::as_str).into_iter().chain(others);
    all.take(MAX_TABLES_OF_PEOPLE).collect()
}

/// The people to whom the rows of a main business table belong, one each.
pub(super) fn owning_main_rows<'a>(
    survey: Survey,
    tenancy: &Tenancy,
    people: &[&'a str],
) -> Option<&'a str> {
    let mut ranked = rank_tables(survey.catalog, tenancy, survey.samples);
    ranked.retain(|it| it.kind == TableKind::Business && !holds_people(&it.table));
    let has_data = ranked.iter().any(|it| it.has_rows);
    let main = ranked
        .iter()
        .take(MAIN_TABLES)
        .enumerate()
        .filter(|(rank, it)| {
            !has_data || (it.has_rows && (*rank == 0 || is_named_like_a_record(&it.table)))
        });
    let mut owners = main.filter_map(|(_, it)| {
        let links = survey.graph.links_of(&it.table).iter();
        let owning = links.filter(|link| {
            names_its_owner(link) && is_usually_set(survey.catalog, survey.samples, link)
        });
        let owners = owning.filter_map(|link| people.iter().find(|it| **it == link.target));
        // An order may name the clerk too.
        owners
            .max_by_key(|it| Name::of_table(it).ends_in(CUSTOMERS))
            .copied()
    });
    owners.next()
}

/// The links to `people` of the tables that make them members of tenants.
pub(super) fn memberships(survey: Survey, tenants: &str, people: &str) -> Vec<Link> {
    let owned = survey.graph.reaching([tenants]);
    let mut chosen = Vec::from_iter(direct_memberships(survey, tenants, people).cloned());
    // Customers who are joined to tenants are records like any other.
    let name = Name::of_table(people);
    if name.ends_in(CUSTOMERS) && chosen.iter().all(|it| !is_named_membership(&it.table)) {
        return Vec::new();
    }
    if owned.contains(people) {
        return chosen;
    }
    let place = |link: &Link| {
        let name = Name::of_table(&link.table);
        INDIRECT_MEMBERSHIPS
            .iter()
            .position(|it| name.last().ends_with(it))
    };
    let tables = survey.graph.referrers(people);
    let links = tables
        .filter(|table| owned.contains(*table) && *table != tenants)
        .filter_map(|table| member_link(survey, table, people));
    let mut indirect = Vec::from_iter(links.filter_map(|link| Some((place(link)?, link))));
    indirect.sort_by_key(|(place, _)| *place);

    // Each further table must account for someone whom the earlier ones do not.
    let members = |link: &Link| -> Vec<String> {
        let rows = samples::rows(survey.samples, &link.table).iter();
        rows.filter_map(|row| Some(tuple_text(&link.values(row)?)))
            .collect()
    };
    let mut known = BTreeSet::from_iter(chosen.iter().flat_map(members));
    let most = chosen.len() + MAX_INDIRECT_MEMBERSHIPS;
    for (_, link) in indirect {
        let before = known.len();
        known.extend(members(link));
        let is_needed =
            known.len() > before || (chosen.is_empty() && is_named_membership(&link.table));
        if is_needed && chosen.len() < most {
            chosen.push(link.clone());
        }
    }
    chosen
}

/// Of `memberships`, those whose tables link straight to the tenants.
pub(super) fn direct_memberships<'a>(
    survey: Survey<'a>,
    tenants: &'a str,
    people: &'a str,
) -> impl Iterator<Item = &'a Link> {
    survey.graph.referrers(people).filter_map(move |table| {
        let tenant = survey
            .graph
            .link(table, tenants)
            .filter(|_| table != tenants)?;
        let member = member_link(survey, table, people)?;
        is_membership(survey.catalog.get(table)?, tenant, member).then_some(member)
    })
}

/// The link to the member, and not to the one who invited them.
fn member_link<'a>(survey: Survey<'a>, table: &str, people: &str) -> Option<&'a Link> {
    let links = survey.graph.links_of(table).iter();
    let links = Vec::from_iter(links.filter(|link| link.target == people && link.when.is_none()));
    match links[..] {
        [only] => Some(only),
        _ => links.into_iter().find(|link| names_its_owner(link)),
    }
}

fn is_named_membership(table: &str) -> bool {
    Name::of_table(table).ends_in("membership member")
}

fn is_membership(info: &TableInfo, tenant: &Link, member: &Link) -> bool {
    let pair = [&tenant.columns[..], &member.columns].concat();
    let is_pair =
        |set: &Vec<String>| set.len() == pair.len() && pair.iter().all(|c| set.contains(c));
    let is_bare = (info.columns.iter().filter(|it| !pair.contains(&it.name))).all(|it| {
        it.name == "id" || Name::of(&it.name).has("role admin status active at joined inviter by")
    });
    let has_role = info.columns.iter().any(|it| Name::of(&it.name).has("role"));
    let name = Name::of_table(&member.table);
    let joins_names = [tenant, member]
        .iter()
        .all(|it| name.has(Name::of_table(&it.target).last()));
    is_named_membership(&member.table)
        || (joins_names && name.0.len() <= 3 && (is_bare || has_role))
        || ((is_bare || has_role) && unique_sets(info).any(is_pair))
}
