//! What `init` proposes, in a few lines that a user can check.

use rigorrun_generate::Proposal;
use rigorrun_judge::diagnostic::Diagnostic;

use crate::overview::Tenants;

const MAX_MAIN_TABLES: usize = 6;
const MAX_NAMED_TENANTS: usize = 4;

pub struct Section {
    pub heading: &'static str,
    pub lines: Vec<Diagnostic>,
}

/// The sections that have something to say. `tenants` are rows of the tenant table.
pub(super) fn of(proposal: &Proposal, tenants: Option<&Tenants>) -> Vec<Section> {
    let main = proposal.main_tables().take(MAX_MAIN_TABLES).map(|it| {
        let user = proposal.tenancy.users.as_ref().filter(|users| {
            it.is_personal && **users != it.table && proposal.tenancy.tenants.is_some()
        });
        let user = user.map(|users| format!("; each is one user's own (`{users}`)"));
        let empty = if it.has_rows { "" } else { " (empty)" };
        let owners = owners(proposal, &it.table);
        format!(
            "`{}`{empty}: {owners}{}",
            it.table,
            user.unwrap_or_default()
        )
        .into()
    });
    let sections = [
        ("Owners", owner_lines(proposal, tenants)),
        ("Main tables", main.collect()),
        ("To check", proposal.doubts.clone()),
    ];
    let sections = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
    sections
        .map(|(heading, lines)| Section { heading, lines })
        .collect()
}

fn owner_lines(proposal: &Proposal, tenants: Option<&Tenants>) -> Vec<Diagnostic> {
    let tenancy = &proposal.tenancy;
    let chosen = tenancy.tenants.as_deref().unwrap_or("none");
    let mut lines =
        vec![Diagnostic::new(format!("tenants: {chosen}; ")).and(proposal.reason.clone())];
    lines.extend(tenants.map(|it| format!("keys: {}", some_keys(proposal, it)).into()));
    for table in &proposal.people {
        let role = if tenancy.is_users(table) {
            "users"
        } else {
            "people"
        };
        lines.push(match tenancy.tenants {
            Some(_) => format!("{role}: {table}; {}", owners(proposal, table)).into(),
            None => format!("{role}: {table}").into(),
        });
    }
    lines
}

fn owners(proposal: &Proposal, table: &str) -> String {
    match &proposal.path_to_owners(table)[..] {
        [] if proposal.tenancy.tenants.is_none() => "the users".into(),
        [] => "no link leads to a tenant".into(),
        [owner] => format!("belongs to `{owner}`"),
        [way @ .., owner] => format!("belongs to `{owner}` through `{}`", way.join("`, `")),
    }
}

fn some_keys(proposal: &Proposal, tenants: &Tenants) -> String {
    let rows = Vec::from_iter(
        tenants
            .rows
            .iter()
            .filter(|(key, _)| proposal.is_ordinary_tenant(key)),
    );
    let named = rows
        .iter()
        .take(MAX_NAMED_TENANTS)
        .map(|(key, name)| match name {
            Some(name) if name != key => format!("{key} ({name})"),
            _ => key.clone(),
        });
    let named = Vec::from_iter(named).join(", ");
    match rows.len() {
        0 => "none yet".into(),
        count if count > MAX_NAMED_TENANTS => format!("{named} and more"),
        _ => named,
    }
}
