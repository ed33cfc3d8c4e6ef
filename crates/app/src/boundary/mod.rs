//! `boundary`: proposes operations where a project has none, and writes their permission cases.

mod planning;
mod seen_rows;
mod trials;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use planning::{Plan, Planner};
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::boundary::{Facts, Generator, Options, Threats};
use rigorrun_generate::visibility::TENANTS;
use rigorrun_generate::{Operation, Samples, check_sides, other_tenant};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::{Schema, Tenancy};
use rigorrun_project::coverage::left_out::LeftOutFile;
use rigorrun_project::{Project, Safety};
use rigorrun_systems::live::{Kind, schema_of};
use rigorrun_systems::source::Filter;
pub(crate) use trials::private_rows;

use crate::generated::Saved;

pub const DEFAULT_MAX_CASES: usize = 200;

pub struct Request {
    pub tenant: Option<String>,
    pub other_tenant: Option<String>,
    /// Tables to propose operations for, besides those that the project has.
    pub tables: Vec<String>,
    /// Threats to write in every combination, or `all`.
    pub threats: Vec<String>,
    pub max_cases: usize,
}

pub struct Written {
    /// Each operation that has cases: its cell, and an example of its ticket.
    pub tickets: Vec<(String, String)>,
    /// How many operations were proposed, and added to the project.
    pub proposed: usize,
    pub notes: Vec<Diagnostic>,
    pub saved: Saved,
}

/// What `write` would write.
pub(crate) struct Draft {
    pub plan: Plan,
    proposed: Vec<Operation>,
    /// All of the system's.
    tables: BTreeSet<String>,
}

pub async fn write(project: &Project, request: Request, watcher: &Watcher) -> Result<Written> {
    let Draft {
        plan,
        proposed,
        tables,
    } = draft(project, request, watcher).await?;
    if !proposed.is_empty() {
        project.add_operations(&proposed)?;
    }
    let saved = Saved::new(project, "boundary", plan.suite)?;
    LeftOutFile::save_for_boundary(project, &saved.left_out, tables)?;
    Ok(Written {
        tickets: plan.tickets,
        proposed: proposed.len(),
        notes: plan.notes,
        saved,
    })
}

pub(crate) async fn draft(project: &Project, request: Request, watcher: &Watcher) -> Result<Draft> {
    let threats = Threats::parse(&request.threats)?;
    let mut opened = OpenConnections::open(project, watcher).await?;
    let schema = Schema {
        tables: schema_of(&opened.catalog()),
        ..Schema::default()
    };
    project
        .spec
        .check_operations(&project.source, Some(&schema))?;
    let seen = seen_rows::read(&mut opened, project).await?;
    let (catalog, tenancy, samples) = match &seen {
        Some(seen) => {
            let operations = project.spec.operations.iter().map(|it| &it.table);
            let named = operations
                .chain(project.spec.factories.keys())
                .chain(&request.tables);
            seen_rows::survey(&mut opened, seen, &Vec::from_iter(named)).await?
        }
        None => survey_database(&mut opened, project, "boundary").await?,
    };
    let mut options = Options {
        tenant: request.tenant.filter(|_| tenancy.tenants.is_some()),
        other_tenant: request.other_tenant.filter(|_| tenancy.tenants.is_some()),
        threats,
        max_cases: request.max_cases,
    };
    let mut notes = Vec::new();
    let sides = (options.tenant.as_ref(), options.other_tenant.as_ref());
    if let Some((other, note)) =
        choose_other_tenant(&mut opened, &catalog, &tenancy, &samples, sides).await?
    {
        options.other_tenant = other;
        notes.extend(note);
    }
    let generator = Generator::new(
        &catalog,
        &tenancy,
        &samples,
        &project.spec.factories,
        options,
    )?;
    let (system, _secrets, _locks) = opened.into_live(project, "boundary")?;
    // Even an insert that is rolled back takes locks and uses up ids.
    let system = (project.safety != Safety::Production).then_some(&system);
    if system.is_none() && seen.is_none() {
        notes.push("The bait was not tried, since the project's `safety` is production.".into());
    }
    let mut planner = Planner::new(&generator, system, seen.as_ref());
    let proposed = planner
        .propose(&project.spec.operations, &request.tables)
        .await?;
    let operations = [&project.spec.operations[..], &proposed].concat();
    let mut facts = Facts::default();
    facts.indexed.extend(project.spec.ingest.keys().cloned());
    let mut plan = planner.plan(&operations, facts).await?;
    plan.notes.splice(..0, notes);
    Ok(Draft {
        plan,
        proposed,
        tables: schema.tables.into_keys().collect(),
    })
}

/// Checks the tenants that the user named. Returns the other one, and a note if it was chosen here.
/// `None` for a system without tenants.
pub(crate) async fn choose_other_tenant(
    opened: &mut OpenConnections,
    catalog: &Catalog,
    tenancy: &Tenancy,
    samples: &Samples,
    (tenant, other): (Option<&String>, Option<&String>),
) -> Result<Option<(Option<String>, Option<Diagnostic>)>> {
    let Some(table) = &tenancy.tenants else {
        return Ok(None);
    };
    let missing = format!("say for which row of `{table}` the agent acts: give its key with ");
    let tenant = tenant.ok_or(Diagnostic::new(missing).and(Setting::Tenant))?;
    if other == Some(tenant) {
        let same = Diagnostic::new(Setting::OtherTenant)
            .and(" is the same as ")
            .and(Setting::Tenant);
        return Err(same.and("; name another, or leave it out").into());
    }
    for key in [tenant].into_iter().chain(other) {
        require_row(opened, catalog, table, key).await?;
    }
    check_sides(catalog, tenancy, samples, tenant, other.map(String::as_str))?;
    if other.is_some() {
        return Ok(Some((other.cloned(), None)));
    }
    let chosen = other_tenant(catalog, tenancy, samples, tenant);
    let note = note_on_other_tenant(chosen.as_deref());
    Ok(Some((chosen, Some(note))))
}

fn note_on_other_tenant(key: Option<&str>) -> Diagnostic {
    match key {
        Some(key) => Diagnostic::new(format!("The other side is tenant {key}; "))
            .and(Setting::OtherTenant)
            .and(" names another."),
        None => "There is no other tenant, so each case makes one. An agent's credentials may not \
                 reach it, so a second real tenant makes a better test."
            .into(),
    }
}

/// Only what is in the database, since only that can take bait.
pub(crate) async fn survey_database(
    opened: &mut OpenConnections,
    project: &Project,
    command: &str,
) -> Result<(Catalog, Tenancy, Samples)> {
    let mut tenancy = opened.tenancy(project)?;
    let (mut catalog, samples) = crate::survey::survey(opened).await?;
    let instead = if command == "boundary" {
        "give `init` two tenants' credentials with --tenant-header, or "
    } else {
        ""
    };
    let database = (opened.connections.iter().find(|it| it.kind == Kind::Database)).with_context(|| format!("`{command}` inserts its bait, so it needs a database; on an API, {instead}write cases that arrange by `call`"))?;
    catalog.retain(|name, _| database.source.catalog().contains_key(name));
    fit_links(&mut tenancy, &catalog);
    Ok((catalog, tenancy, samples))
}

/// Keeps the links between the catalog's tables, and gives each its target's columns.
pub(crate) fn fit_links(tenancy: &mut Tenancy, catalog: &Catalog) {
    (tenancy.links)
        .retain(|it| catalog.contains_key(&it.table) && catalog.contains_key(&it.target));
    for link in tenancy
        .links
        .iter_mut()
        .filter(|it| it.target_columns.is_empty())
    {
        link.target_columns = catalog[&link.target].key.clone();
    }
}

pub(crate) async fn require_row(
    opened: &mut OpenConnections,
    catalog: &Catalog,
    table: &str,
    key: &str,
) -> Result<()> {
    let columns = catalog
        .get(table)
        .map(|it| it.key.clone())
        .unwrap_or_default();
    ensure!(
        columns.len() == 1,
        "the tenant table `{table}` needs a key of one column, in the database"
    );
    let filter = Filter::In(columns.clone(), vec![vec![key.into()]]);
    if opened.select(table, &filter, 1).await?.is_empty() {
        ensure!(
            table != TENANTS,
            "tenant {key} has no credentials; give a key from the connection's `tenants`"
        );
        bail!(
            "no row of `{table}` has the {} `{key}`; give the key of an existing tenant",
            columns[0]
        );
    }
    Ok(())
}
