//! `generate`: writes the cases of every taught job.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::{Progress, Watcher};
use rigorrun_generate::GeneratedSuite;
use rigorrun_generate::job::{SystemInfo, generate};
use rigorrun_project::coverage::left_out::LeftOutFile;
use rigorrun_project::{Project, rules};
use rigorrun_systems::live::Kind;

use super::read;
use crate::generated::Saved;

/// `tables` may take new rows even if those could have side effects.
pub async fn write(project: &Project, tables: &[String], watcher: &Watcher) -> Result<Saved> {
    let rules_file = rules::read(project)?;
    ensure!(!rules_file.jobs.is_empty(), rules::UNTAUGHT);
    let mut opened = OpenConnections::open(project, watcher).await?;
    let (catalog, samples, tenancy) = read::survey_with_links(&mut opened, project).await?;
    let (mut connections, mut sink_tables) = (BTreeMap::new(), Vec::new());
    for connection in opened.connections.iter().rev() {
        let tables = connection.source.catalog().keys();
        connections.extend(
            tables
                .clone()
                .map(|it| (it.clone(), connection.name.clone())),
        );
        sink_tables.extend(tables.filter(|_| connection.kind == Kind::Sink).cloned());
    }
    let system = SystemInfo {
        catalog: &catalog,
        tenancy: &tenancy,
        samples: &samples,
        connections: &connections,
        sink_tables: &sink_tables,
        has_tools: project.spec.tools.is_some(),
        allowed_tables: tables,
    };
    let mut suite = GeneratedSuite::default();
    for job in &rules_file.jobs {
        let GeneratedSuite { cases, left_out } = generate(job, &system);
        suite.cases.extend(cases);
        suite.left_out.extend(left_out);
        if job.picks && project.spec.reset.is_none() {
            watcher.tell(Progress::Notice(&format!(
                "The cases of {} use the rows of the demonstration, so they run only once the \
                 project has a `reset` that puts those back.",
                job.id
            )));
        }
    }
    let saved = Saved::new(project, "generate", suite)?;
    if saved.has_cases() {
        LeftOutFile::save_for_generate(project, &saved.left_out)?;
    }
    Ok(saved)
}
