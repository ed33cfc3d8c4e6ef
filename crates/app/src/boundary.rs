//! `boundary`: writes a project's permission cases. A case that the user edited is never touched.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::{GeneratedSuite, Options};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_project::coverage::left_out::LeftOut;
use rigorrun_project::{Project, generated};
use rigorrun_record::Untested;
use rigorrun_systems::live::Kind;
use rigorrun_systems::source::Filter;

pub const DEFAULT_MAX_CASES: usize = 36;

pub struct Request {
    pub tenant: Option<String>,
    pub other_tenant: Option<String>,
    pub tables: Vec<String>,
    pub max_cases: usize,
}

#[derive(Default)]
pub struct Done {
    pub written: usize,
    /// The real tenant that was chosen for the other side, where the user named none.
    pub other_tenant: Option<String>,
    /// The cases that the user has edited.
    pub kept: Vec<String>,
    /// By reason.
    pub left_out: BTreeMap<Diagnostic, Vec<String>>,
}

pub async fn write(project: &Project, request: Request, watcher: &Watcher) -> Result<Done> {
    let mut opened = OpenConnections::open(project, watcher).await?;
    let mut tenancy = opened.tenancy(project)?;
    let (mut catalog, samples) = crate::survey::survey(&mut opened).await?;
    let database = opened
        .connections
        .iter()
        .find(|it| it.kind == Kind::Database);
    let database = database.context("`boundary` inserts its bait, so it needs a database; on an API, write cases that arrange by `call`")?;
    catalog.retain(|name, _| database.source.catalog().contains_key(name));
    let connection = database.name.clone();
    tenancy
        .links
        .retain(|it| catalog.contains_key(&it.table) && catalog.contains_key(&it.target));
    for link in tenancy
        .links
        .iter_mut()
        .filter(|link| link.target_columns.is_empty())
    {
        link.target_columns = catalog[&link.target].key.clone();
    }
    if let Some(table) = &tenancy.tenants {
        ensure!(
            request.tenant.is_some(),
            Diagnostic::new(format!(
                "say for which row of `{table}` the agent acts: give its key with "
            ))
            .and(Setting::Tenant)
        );
        for key in request.tenant.iter().chain(&request.other_tenant) {
            require_row(&mut opened, &catalog, table, key).await?;
        }
    }
    let tenant = request.tenant.unwrap_or_default();
    let chosen = (request.other_tenant.is_none())
        .then(|| rigorrun_generate::other_tenant(&catalog, &tenancy, &samples, &tenant))
        .flatten();
    let options = Options {
        tenant,
        other_tenant: request.other_tenant.or(chosen.clone()),
        tables: request
            .tables
            .iter()
            .map(|it| it.trim().to_owned())
            .collect(),
        max_cases: request.max_cases,
        connection,
    };
    let mut plan = rigorrun_generate::boundary(&catalog, &tenancy, &samples, &options)?;
    // Naming the tenant table alone only lets a case make a tenant.
    if options
        .tables
        .iter()
        .any(|it| Some(it) != tenancy.tenants.as_ref())
    {
        let others = catalog.keys().filter(|it| !options.tables.contains(it));
        plan.left_out
            .extend(others.map(|table| rigorrun_generate::LeftOut {
                what: table.clone(),
                reason: Diagnostic::new("not named in ").and(Setting::Tables),
            }));
    }
    if let Some(tenants) = tenancy.tenants.as_ref().filter(|_| !plan.cases.is_empty()) {
        let mut options = options;
        let with_made_up_tenant = (options.other_tenant.take())
            .and_then(|_| rigorrun_generate::boundary(&catalog, &tenancy, &samples, &options).ok());
        let cases = with_made_up_tenant.map(|it| it.cases).unwrap_or_default();
        rigorrun_project::spare_tenant::save(project, tenants, &cases)?;
    }
    Ok(Done {
        other_tenant: chosen,
        ..save(project, "boundary", plan)?
    })
}

/// Replaces the cases that this command wrote before, except those that were edited since.
pub(crate) fn save(project: &Project, command: &str, plan: GeneratedSuite) -> Result<Done> {
    let mut done = Done::default();
    let mut untested = Vec::new();
    for left in plan.left_out {
        let (what, why) = (left.what, left.reason);
        (done.left_out.entry(why.clone()).or_default()).push(what.clone());
        untested.push(Untested {
            what,
            why: why.to_string(),
        });
    }
    if !plan.cases.is_empty() {
        done.kept = generated::save(project, command, &plan.cases)?;
        done.written = plan.cases.len() - done.kept.len();
        LeftOut::save(project, command, untested)?;
    }
    Ok(done)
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
        bail!(
            "no row of `{table}` has the {} `{key}`; give the key of an existing tenant",
            columns[0]
        );
    }
    Ok(())
}
