//! `generate`: writes the cases of every taught job.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::{Progress, Watcher};
use rigorrun_generate::GeneratedSuite;
use rigorrun_generate::boundary::{Facts, Threats};
use rigorrun_generate::job::{Cache, Job, SystemInfo, generate};
use rigorrun_judge::case::Case;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::template;
use rigorrun_judge::value::lookup;
use rigorrun_project::coverage::left_out::LeftOutFile;
use rigorrun_project::{Project, Safety, rules};
use rigorrun_systems::live::Live;
use serde_json::json;

use crate::bait::try_case;
use crate::boundary::{fit_links, private_rows, require_row};
use crate::generated::Saved;
use crate::survey::survey;

#[derive(Default)]
pub struct Request {
    /// These may take new rows even if those could have side effects.
    pub tables: Vec<String>,
    pub other_tenant: Option<String>,
    /// Those to write across tenants. By default, all.
    pub threats: Vec<String>,
}

pub async fn write(project: &Project, request: &Request, watcher: &Watcher) -> Result<Saved> {
    let threats = Threats::parse(&request.threats)?;
    let rules_file = rules::read(project)?;
    ensure!(!rules_file.jobs.is_empty(), rules::UNTAUGHT);
    let mut opened = OpenConnections::open(project, watcher).await?;
    let (catalog, samples) = survey(&mut opened).await?;
    let mut tenancy = opened.tenancy(project)?;
    fit_links(&mut tenancy, &catalog);
    if let Some((table, key)) = tenancy.tenants.as_ref().zip(request.other_tenant.as_ref()) {
        require_row(&mut opened, &catalog, table, key).await?;
    }
    let (mut connections, sink_tables) = (BTreeMap::new(), opened.sink_tables());
    for connection in opened.connections.iter().rev() {
        let tables = connection.source.catalog().keys();
        connections.extend(tables.map(|it| (it.clone(), connection.name.clone())));
    }
    // Even an insert that is rolled back takes locks and uses up ids.
    let may_try =
        project.safety != Safety::Production && rules_file.jobs.iter().any(|it| !it.picks);
    let live = may_try
        .then(|| opened.into_live(project, "generate"))
        .transpose()?;
    let mut facts = Facts::default();
    facts.indexed.extend(project.spec.ingest.keys().cloned());
    let system = SystemInfo {
        catalog: &catalog,
        tenancy: &tenancy,
        samples: &samples,
        connections: &connections,
        sink_tables: &sink_tables,
        has_tools: project.spec.tools.is_some(),
        allowed_tables: &request.tables,
        factories: &project.spec.factories,
        other_tenant: request.other_tenant.as_deref(),
        threats: &threats,
        facts: &facts,
        cache: &Cache::default(),
    };
    let mut suite = GeneratedSuite::default();
    for job in &rules_file.jobs {
        let GeneratedSuite { cases, left_out } = match &live {
            Some((live, ..)) => accepted_suite(job, system, live).await?,
            None => generate(job, &system),
        };
        suite.cases.extend(cases);
        suite.left_out.extend(left_out);
    }
    for job in (rules_file.jobs.iter()).filter(|it| it.picks && project.spec.reset.is_none()) {
        watcher.tell(Progress::Notice(&format!(
            "The cases of {} use real rows, so they run only once the \
             project has a `reset` that puts those back.",
            job.id
        )));
    }
    let saved = Saved::new(project, "generate", suite)?;
    if saved.has_cases() {
        LeftOutFile::save_for_generate(project, &saved.left_out)?;
    }
    Ok(saved)
}

/// Generates again for as long as the database refuses a case's steps.
async fn accepted_suite(job: &Job, system: SystemInfo<'_>, live: &Live) -> Result<GeneratedSuite> {
    let (mut facts, mut tried) = (system.facts.clone(), BTreeSet::new());
    if let Some((tables, owners)) = system.topic_tables(job) {
        for table in tables {
            let rows = private_rows(live, &table, &owners).await?;
            facts.real_rows.insert(table, rows);
        }
    }
    loop {
        let suite = generate(
            job,
            &SystemInfo {
                facts: &facts,
                ..system
            },
        );
        let mut is_accepted = true;
        for case in suite.cases.iter().map(|it| &it.case) {
            if tried.insert(json!(case.arrange).to_string())
                && let Some(why) = refusal(live, case).await?
            {
                is_accepted &= !facts.add_refusal(&case.arrange, why);
            }
        }
        if is_accepted {
            return Ok(suite);
        }
    }
}

/// Tries the case's bait in a transaction that is rolled back, and says what is wrong with it.
async fn refusal(system: &Live, case: &Case) -> Result<Option<Diagnostic>> {
    let records = match try_case(system, case).await? {
        None => return Ok(None),
        Some(Err(why)) => return Ok(Some(why)),
        Some(Ok(records)) => records,
    };
    let is_empty = |name: &&String| {
        name.split_once('.').is_some_and(|(row, column)| {
            let record = records.iter().find(|it| it.name.as_deref() == Some(row));
            record
                .is_some_and(|it| lookup(&it.row, column).is_none_or(|it| it.is_null() || it == ""))
        })
    };
    let quoted = template::names(&json!([case.instruction, case.inputs]));
    let why =
        |name| format!("its ticket quotes `{name}`, which is empty or secret in the bait").into();
    Ok(quoted.iter().find(is_empty).map(why))
}
