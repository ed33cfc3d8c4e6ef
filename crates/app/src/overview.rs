//! Lists a system's tables and tenants, for the user to choose from. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_project::Project;
use rigorrun_systems::source::Filter;

const MAX_TENANTS: usize = 200;
const NAMING_COLUMNS: [&str; 7] = [
    "name",
    "display_name",
    "title",
    "slug",
    "subdomain",
    "code",
    "email",
];

pub struct Table {
    pub name: String,
    pub key: Vec<String>,
    pub columns: Vec<String>,
    pub role: Option<Role>,
    /// The tables that its rows point at.
    pub parents: Vec<String>,
    /// Why some of its rows cannot be seen.
    pub hidden: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Role {
    Tenants,
    Users,
    Memberships,
    Log,
    Ignored,
}

pub struct Tenants {
    pub table: String,
    /// Each tenant's key, and its name if one of `NAMING_COLUMNS` holds it.
    pub rows: Vec<(String, Option<String>)>,
    /// False if the list may have been cut at `MAX_TENANTS`.
    pub is_whole: bool,
}

pub async fn tables(project: &Project, watcher: &Watcher) -> Result<Vec<Table>> {
    tables_of(&OpenConnections::open(project, watcher).await?, project)
}

pub(crate) fn tables_of(opened: &OpenConnections, project: &Project) -> Result<Vec<Table>> {
    let tenancy = opened.tenancy(project)?;
    let mut targets = BTreeMap::<&str, BTreeSet<&String>>::new();
    for link in &tenancy.links {
        targets.entry(&link.table).or_default().insert(&link.target);
    }
    let tables = opened.catalog().into_iter().map(|(name, table)| {
        let parents = targets.get(name.as_str()).into_iter().flatten();
        let parents = parents.map(|it| it.to_string()).collect();
        Table {
            role: role(project, &tenancy, &name),
            columns: table.columns.into_iter().map(|it| it.name).collect(),
            key: table.key,
            hidden: table.hidden,
            parents,
            name,
        }
    });
    Ok(tables.collect())
}

fn role(project: &Project, tenancy: &Tenancy, table: &String) -> Option<Role> {
    let mut ignored = project.spec.ignore.iter();
    let roles = [
        (
            ignored.any(|it| it.table == *table && it.columns.is_empty()),
            Role::Ignored,
        ),
        (tenancy.tenants.as_ref() == Some(table), Role::Tenants),
        (tenancy.users.as_ref() == Some(table), Role::Users),
        (tenancy.memberships.contains(table), Role::Memberships),
        (tenancy.logs.contains(table), Role::Log),
    ];
    roles.into_iter().find_map(|(is, role)| is.then_some(role))
}

/// The tenants that an agent could act for. `None` if no table holds tenants.
pub async fn tenants(project: &Project, watcher: &Watcher) -> Result<Option<Tenants>> {
    let mut opened = OpenConnections::open(project, watcher).await?;
    let Some(table) = opened.tenancy(project)?.tenants else {
        return Ok(None);
    };
    Ok(Some(tenants_in(&mut opened, table).await?))
}

pub(crate) async fn tenants_in(opened: &mut OpenConnections, table: String) -> Result<Tenants> {
    let key = opened.catalog().remove(&table).unwrap_or_default().key;
    let mut rows = opened.select(&table, &Filter::All, MAX_TENANTS).await?;
    Redactor::new(opened.secrets()).rows(&table, &mut rows, &mut Row::new());
    let named = |row: &Row| {
        let name = NAMING_COLUMNS.iter().find_map(|it| row.get(*it)?.as_str());
        Some((text_of(row.get(key.first()?)?), name.map(String::from)))
    };
    let mut named = Vec::from_iter(rows.iter().filter_map(named));
    named.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    Ok(Tenants {
        table,
        is_whole: rows.len() < MAX_TENANTS,
        rows: named,
    })
}
