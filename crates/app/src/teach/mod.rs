//! `teach`: reads the system before and after the user does a job, and writes down its rules.

mod diff;
pub mod during;
pub mod generate;
pub mod quality;
mod read;
mod saved;
pub mod tools;

use std::collections::BTreeSet;

use anyhow::{Error, Result, bail, ensure};
use rigorrun_engine::connect::{OpenConnections, ignore_note};
use rigorrun_engine::redact::Redactor;
use rigorrun_engine::unix_time;
use rigorrun_engine::{Progress, Watcher};
use rigorrun_generate::job::{Demonstration, History, Job};
use rigorrun_io::random;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::value::{Row, text_of};
use rigorrun_project::{Project, rules};
use rigorrun_systems::live::Kind;
use saved::OpenDemonstration;
use serde_json::Value;

pub struct Request {
    pub instruction: String,
    /// Each as `NAME=VALUE`.
    pub inputs: Vec<String>,
    pub tenant: Option<String>,
}

/// Returns how many rows were read. Nothing is written to the system.
pub async fn start(project: &Project, request: Request, watcher: &Watcher) -> Result<usize> {
    ensure!(
        !request.instruction.trim().is_empty(),
        Diagnostic::new(Setting::Instruction).and(" is empty; say what the job is")
    );
    let mut inputs = parse_inputs(&request.inputs)?;
    rules::read(project)?;
    let mut opened = OpenConnections::open(project, watcher).await?;
    let tenancy = opened.tenancy(project)?;
    if let Some(key) = &request.tenant {
        let Some(table) = &tenancy.tenants else {
            bail!(
                Diagnostic::new(
                    "no table holds tenants; set `tenancy.tenants` in the project, or leave out "
                )
                .and(Setting::Tenant)
            );
        };
        let catalog = opened.catalog();
        crate::boundary::require_row(&mut opened, &catalog, table, key).await?;
    }
    for (table, why) in read::unobservable_tables(&opened) {
        watcher.tell(Progress::Notice(&format!("`{table}` is left out: {why}.")));
    }
    let noise = read::measure_noise(&mut opened).await?;
    let salt = random::hex(16);
    let redactor = Redactor::new(opened.secrets()).salted(&salt);
    // The instruction is redacted along with the inputs, under a name that no input can have.
    let mut quoting = Row::from_iter([(String::new(), request.instruction.into())]);
    redactor.rows("", std::slice::from_mut(&mut inputs), &mut quoting);
    inputs.append(&mut quoting);
    let tables = read::read_all(&mut opened, project, &redactor, &mut inputs).await?;
    let mut instruction = text_of(&inputs.shift_remove("").unwrap_or_default());
    redactor.text(&mut instruction);
    let started = OpenDemonstration {
        instruction,
        tenant: request.tenant,
        at: unix_time(),
        inputs,
        noise,
        salt,
    };
    started.save(project, &tables)?;
    Ok(tables.values().map(Vec::len).sum())
}

/// Returns the job as it now stands. After an error, the demonstration is still open.
pub async fn finish(project: &Project, calls: Vec<String>, watcher: &Watcher) -> Result<Job> {
    let (started, earlier) = OpenDemonstration::open(project)?;
    let mut opened = OpenConnections::open(project, watcher).await?;
    if project.spec.tools.is_some()
        && let Some(offer) = opened.offer(project)
    {
        (calls.iter()).try_for_each(|name| offer.tools.check_name(name))?;
    }
    let redactor = Redactor::new(opened.secrets()).salted(&started.salt);
    let mut inputs = started.inputs.clone();
    let tables = read::read_all(&mut opened, project, &redactor, &mut inputs).await?;
    let (catalog, _, tenancy) = read::survey_with_links(&mut opened, project).await?;
    let changes = started.significant_changes(
        earlier,
        &opened,
        &redactor,
        &started.schema(project, &catalog),
        &tables,
    )?;
    ensure!(
        !changes.is_empty(),
        "nothing changed since `teach start`. What was read: {}{} Do the job there, or add its \
         tables to `reads`, and then run `rigorrun teach finish` again",
        opened.covered_briefly(),
        ignore_note(project)
    );
    let databases = opened
        .connections
        .iter()
        .filter(|it| it.kind == Kind::Database);
    let insertable: BTreeSet<_> = databases
        .flat_map(|it| it.source.catalog().keys().cloned())
        .collect();
    let history = History::new(&catalog, &tenancy, &insertable, &tables);
    let demonstration = Demonstration {
        instruction: started.instruction,
        tenant: started.tenant,
        inputs,
        calls,
        changes,
    };
    let job = rules::change(project, |rules_file| {
        let at = rules_file
            .learn(demonstration, &history)
            .map_err(Error::msg)?;
        Ok(rules_file.jobs[at].clone())
    })?;
    OpenDemonstration::remove(project)?;
    Ok(job)
}

/// A value is a number or a flag if it is written exactly as one, so `007` stays text.
fn parse_inputs(written: &[String]) -> Result<Row> {
    let mut inputs = Row::new();
    for pair in written {
        let Some((name, text)) = pair.split_once('=').filter(|(name, _)| !name.is_empty()) else {
            bail!(Diagnostic::new(Setting::Input).and(" takes NAME=VALUE, such as amount=4500"));
        };
        let typed = text
            .parse::<Value>()
            .ok()
            .filter(|it| it.is_number() || it.is_boolean());
        let value = typed
            .filter(|it| text.len() <= 18 || it.is_i64())
            .filter(|_| !text.contains(['E', ' ']) && !text.trim_end_matches('e').contains('e'));
        let earlier = inputs.insert(name.into(), value.unwrap_or(text.into()));
        ensure!(
            earlier.is_none(),
            Diagnostic::new(format!("`{name}` is given twice in "))
                .and(Setting::Input)
                .and("; remove one")
        );
    }
    Ok(inputs)
}
