//! What a proposal may have wrong, each with the line or option that settles it.

use rigorrun_judge::diagnostic::{Diagnostic, Setting};

use super::tenants::is_named_like_tenants;
use super::{Proposal, Survey};
use crate::links::type_column;
use crate::mixed_owners::column_into;
use crate::names::Name;
use crate::ranking::{TableKind, holds_people, is_named_like_a_record};

const MAX_NAMED_TABLES: usize = 4;

/// Which tables the user chose, and so needs no doubt about.
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub tenants: bool,
    pub users: bool,
}

pub(super) fn of(survey: Survey, proposal: &Proposal, given: Given) -> Vec<Diagnostic> {
    let tenancy = &proposal.tenancy;
    let mut doubts = Vec::new();
    if let Some(tenants) = &tenancy.tenants {
        if !given.tenants {
            doubts.extend(about_tenants(survey, proposal, tenants));
        }
        if let Some(users) = tenancy.users.as_ref().filter(|_| !given.users) {
            doubts.push(Diagnostic::new(format!(
                "With `users: {users}`, cases also check that one of them cannot reach another's \
                 rows. If your agent acts for a whole tenant, delete that line, or give \
                 `rigorrun setup` a file with `tenancy: {{ users: null }}`."
            )));
        }
        if let Some(link) = &tenancy.parent {
            doubts.push(Diagnostic::new(format!(
                "Tenants nest, so an agent for a parent may reach its children's rows. If it may \
                 not, delete `parent: {}`.",
                link.columns.join(".")
            )));
        }
        if let Some(key) = &tenancy.default_tenant {
            doubts.push(Diagnostic::new(format!(
                "Tenant {key} is joined to every other tenant's rows, so it is taken to hold them \
                 all. If it is an ordinary tenant, delete `defaultTenant`."
            )));
        }
    }
    if tenancy.tenants.is_some() || tenancy.users.is_some() {
        doubts.extend(about_global_tables(survey, proposal));
    }
    if !proposal.logs.is_empty() {
        doubts.push(Diagnostic::new(format!(
            "Perhaps logs: {}. If their rows grant and change nothing, uncomment `logs`.",
            some_of(&proposal.logs)
        )));
    }
    if !proposal.public.is_empty() {
        let tables = Vec::from_iter(proposal.public.iter().map(|it| &it.table));
        doubts.push(Diagnostic::new(format!(
            "Perhaps public: some rows of {}. If anyone may read them, uncomment `public`.",
            some_of(&tables)
        )));
    }
    doubts
}

fn about_tenants(survey: Survey, proposal: &Proposal, tenants: &str) -> Option<Diagnostic> {
    if let Some(column) = column_into(survey.catalog, tenants) {
        let text = format!(
            "`{tenants}` holds both people and the organizations that `{column}` names, so each \
             person counts as a tenant too. If another table holds the tenants, give "
        );
        return Some(Diagnostic::new(text).and(Setting::TenantTable).and("."));
    }
    let main = proposal
        .main_tables()
        .next()
        .map(|it| proposal.path_to_owners(&it.table));
    let is_inner = |table: &str| {
        main.as_ref().is_some_and(|it| it.contains(&table))
            || (survey.graph.link(table, tenants).is_some()
                && proposal
                    .main_tables()
                    .take(1)
                    .any(|it| survey.graph.link(&it.table, table).is_some()))
    };
    let mut containers = proposal
        .ranked
        .iter()
        .filter(|it| it.kind == TableKind::Container);
    if let Some(inner) = containers.find(|it| is_inner(&it.table)) {
        let text = format!(
            "The main rows are in `{}`, inside `{tenants}`. If your agent acts for just one of \
             those, give ",
            inner.table
        );
        let option = Setting::TenantTable.set_to(inner.table.clone());
        return Some(Diagnostic::new(text).and(option).and("."));
    }
    (!is_named_like_tenants(tenants)).then(|| {
        let text = format!(
            "`{tenants}` was chosen by its links. If another table holds the tenants, give "
        );
        Diagnostic::new(text).and(Setting::TenantTable).and(".")
    })
}

/// Tables without an owner that hold records or people, or have an id that leads nowhere.
fn about_global_tables(survey: Survey, proposal: &Proposal) -> Option<Diagnostic> {
    let unlinked_id = |table: &str| {
        let (info, links) = (&survey.catalog[table], survey.graph.links_of(table));
        info.columns.iter().map(|it| &it.name).find(|column| {
            let name = Name::of(column);
            name.0.len() > 1
                && name.last() == "id"
                && !name.is_outside()
                && !links.iter().any(|link| link.columns.contains(column))
        })
    };
    let is_business = |table: &str| is_named_like_a_record(table) || holds_people(table);
    let tables = proposal.global.iter().filter(|it| {
        let name = Name::of_table(it);
        !proposal.logs.contains(it) && !name.ends_in("migration job") && !name.is_outside()
    });
    let mut tables =
        Vec::from_iter(tables.filter(|it| is_business(it) || unlinked_id(it).is_some()));
    tables.sort_by_key(|it| !is_business(it));
    let first = tables.first()?;
    let column = unlinked_id(first).map_or("COLUMN", String::as_str);
    let mut stem = Name::of(column);
    stem.0.pop();
    let target = match type_column(&survey.catalog[*first], &stem) {
        Some(kind) => format!("{{ type: {}, targets: {{ TYPE: TABLE }} }}", kind.name),
        None => "TABLE".into(),
    };
    Some(Diagnostic::new(format!(
        "No link gives an owner to {}. If a row there is a tenant's, add a line such as \
         `{first}.{column}: {target}` to `links`.",
        some_of(&tables),
    )))
}

fn some_of(tables: &[impl AsRef<str>]) -> String {
    let named = tables.iter().take(MAX_NAMED_TABLES);
    let named = Vec::from_iter(named.map(|it| format!("`{}`", it.as_ref()))).join(", ");
    match tables.len().saturating_sub(MAX_NAMED_TABLES) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
