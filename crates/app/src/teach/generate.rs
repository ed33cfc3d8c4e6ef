//! `generate`: writes the cases of every taught job.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::{Progress, Watcher};
use rigorrun_generate::GeneratedSuite;
use rigorrun_generate::job::{Setting, generate};
use rigorrun_project::{Project, rules};
use rigorrun_systems::live::Kind;

use crate::boundary::{Done, save};

/// `tables` may take new rows whatever they hold.
pub async fn write(project: &Project, tables: &[String], watcher: &Watcher) -> Result<Done> {
    let book = rules::read(project)?;
    ensure!(!book.jobs.is_empty(), rules::UNTAUGHT);
    let mut opened = OpenConnections::open(project, watcher).await?;
    let (catalog, samples, tenancy) = super::understand(&mut opened, project).await?;
    let (mut homes, mut unseen) = (BTreeMap::new(), Vec::new());
    for connection in opened.connections.iter().rev() {
        let tables = connection.source.catalog().keys();
        homes.extend(
            tables
                .clone()
                .map(|it| (it.clone(), connection.name.clone())),
        );
        unseen.extend(tables.filter(|_| connection.kind == Kind::Sink).cloned());
    }
    let setting = Setting {
        catalog: &catalog,
        tenancy: &tenancy,
        samples: &samples,
        homes: &homes,
        unseen: &unseen,
        has_tools: project.spec.tools.is_some(),
        tables,
    };
    let mut suite = GeneratedSuite::default();
    for job in &book.jobs {
        let GeneratedSuite { cases, left_out } = generate(job, &setting);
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
    save(project, "generate", suite)
}
