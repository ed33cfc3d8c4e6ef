//! Schemas that have no table of organizations, and keep them in the table of people.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};

use crate::graph::Graph;
use crate::names::{Name, USERS};
use crate::samples::{self, SAMPLE_ROWS, Samples};

const ORGANIZATIONS: &str = "org organization organisation tenant company workspace";

/// A column in fewer tables may be any outside id.
const MIN_TABLES: usize = 3;

fn names_organization(name: &Name) -> bool {
    name.singular().has(ORGANIZATIONS)
}

pub(crate) fn has_column(catalog: &Catalog, table: &str, column: &str) -> bool {
    catalog[table].columns.iter().any(|it| it.name == column)
}

/// A column such as `org_id` that many tables have, though no table is named for it.
pub(crate) fn organization_column(catalog: &Catalog) -> Option<&str> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for (table, info) in catalog {
        if Name::of_table(table).ends_in(ORGANIZATIONS) {
            return None;
        }
        for column in &info.columns {
            let name = Name::of(&column.name);
            if name.0.len() == 2 && name.is_id() && names_organization(&name) {
                *counts.entry(&column.name).or_default() += 1;
            }
        }
    }
    let (column, count) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    (count >= MIN_TABLES).then_some(column)
}

/// The keys that any table has in this column.
pub(crate) fn keys_in(samples: &Samples, column: &str) -> BTreeSet<String> {
    let values = samples
        .values()
        .flat_map(|rows| samples::values(rows, column));
    values.map(text_of).filter(|it| it != "0").collect()
}

/// The table of people in which the rows that this column names are of a type of their own.
pub(crate) fn shared_table<'a>(catalog: &'a Catalog, samples: &Samples) -> Option<&'a str> {
    let column = organization_column(catalog)?;
    let named = keys_in(samples, column);
    let holds_them = |table: &&String| {
        let (info, rows) = (&catalog[*table], samples::rows(samples, table));
        let [key] = &info.key[..] else {
            return false;
        };
        let (organizations, people): (Vec<&Row>, Vec<&Row>) = (rows.iter())
            .partition(|row| row.get(key).is_some_and(|it| named.contains(&text_of(it))));
        let Some(first) = organizations.first() else {
            return false;
        };
        let tells_them_apart = |column: &String| {
            let name = Name::of(column);
            let is_alike = |row: &&Row| row.get(column) == first.get(column);
            (name.0 == ["type"]
                || name.0 == ["kind"]
                || (name.has("is") && names_organization(&name)))
                && organizations.iter().all(is_alike)
                && !people.iter().all(is_alike)
        };
        (rows.len() >= SAMPLE_ROWS || organizations.len() == named.len())
            && info.columns.iter().any(|it| tells_them_apart(&it.name))
    };
    let tables = (catalog.keys()).filter(|table| {
        Name::of_table(table).ends_in(USERS) && !has_column(catalog, table, column)
    });
    match Vec::from_iter(tables.filter(holds_them))[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// That column, if the tenants are a table of people.
pub(crate) fn column_into<'a>(catalog: &'a Catalog, tenants: &str) -> Option<&'a str> {
    let holds_people = catalog.contains_key(tenants) && Name::of_table(tenants).ends_in(USERS);
    let column = holds_people.then(|| organization_column(catalog))?;
    column.filter(|it| !has_column(catalog, tenants, it))
}

/// The links that name a person, in tables whose other links lead to their organization. Each
/// would make an author or a watcher count as a second tenant of the row.
pub(crate) fn links_to_people(catalog: &Catalog, links: &[Link], tenants: &str) -> Vec<Link> {
    let is_used =
        |column| (links.iter()).any(|link| link.target == tenants && link.columns == [column]);
    if !column_into(catalog, tenants).is_some_and(is_used) {
        return Vec::new();
    }
    let names_person = |link: &Link| {
        let mut names = link.columns.iter().map(|it| Name::of(it));
        link.target == tenants && !names.any(|it| names_organization(&it) || it.has("owner"))
    };
    let (mut to_people, others): (Vec<_>, Vec<_>) = links.iter().cloned().partition(names_person);
    let owned = Graph::of_links(catalog, others).reaching([tenants]);
    to_people.retain(|link| link.table != tenants && owned.contains(&link.table));
    to_people
}
