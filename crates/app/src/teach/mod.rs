//! `teach`: reads the system before and after the user does a job, and writes down its rules.

mod before;
pub mod during;
pub mod generate;
pub mod quality;
pub mod tools;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Error, Result, bail, ensure};
use before::Begun;
use rigorrun_engine::connect::{OpenConnections, ignore_note};
use rigorrun_engine::redact::Redactor;
use rigorrun_engine::unix_time;
use rigorrun_engine::{Progress, Watcher};
use rigorrun_generate::Samples;
use rigorrun_generate::job::{Demonstration, History, Job};
use rigorrun_io::random;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::value::{Row, changed_paths, text_of};
use rigorrun_judge::verdict;
use rigorrun_project::{Project, rules};
use rigorrun_systems::live::Kind;
use rigorrun_systems::source::{Filter, RowChange};
use serde_json::Value;

use crate::survey::{links, survey};

/// Of one table.
const MAX_ROWS: usize = 2_000_000;
const IDLE_LOOKS: usize = 2;
const IDLE_PAUSE: Duration = Duration::from_millis(250);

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
    for (table, why) in unseen(&opened) {
        watcher.tell(Progress::Notice(&format!("`{table}` is left out: {why}.")));
    }
    let noise = watch_idle(&mut opened).await?;
    let salt = random::hex(16);
    let redactor = Redactor::new(opened.secrets()).salted(&salt);
    // No input has an empty name.
    let mut quoting = Row::from_iter([(String::new(), request.instruction.into())]);
    redactor.rows("", std::slice::from_mut(&mut inputs), &mut quoting);
    inputs.append(&mut quoting);
    let tables = everything(&mut opened, project, &redactor, &mut inputs).await?;
    let mut instruction = text_of(&inputs.shift_remove("").unwrap_or_default());
    redactor.text(&mut instruction);
    let begun = Begun {
        instruction,
        tenant: request.tenant,
        at: unix_time(),
        inputs,
        noise,
        salt,
    };
    begun.keep(project, &tables)?;
    Ok(tables.values().map(Vec::len).sum())
}

/// Returns the job as it now stands. After an error, the demonstration is still open.
pub async fn finish(project: &Project, calls: Vec<String>, watcher: &Watcher) -> Result<Job> {
    let (begun, earlier) = Begun::open(project)?;
    let mut opened = OpenConnections::open(project, watcher).await?;
    if project.spec.tools.is_some()
        && let Some(offer) = opened.offer(project)
    {
        (calls.iter()).try_for_each(|name| offer.tools.check_name(name))?;
    }
    let redactor = Redactor::new(opened.secrets()).salted(&begun.salt);
    let mut inputs = begun.inputs.clone();
    let tables = everything(&mut opened, project, &redactor, &mut inputs).await?;
    let (catalog, _, tenancy) = understand(&mut opened, project).await?;
    let changes = begun.real_changes(
        earlier,
        &opened,
        &redactor,
        &begun.schema(project, &catalog),
        &tables,
    )?;
    ensure!(
        !changes.is_empty(),
        "nothing changed since `teach start`. What was read: {}{} Do the job there, or add its \
         tables to `reads`, and then run `rigorrun teach finish` again",
        opened.covered(),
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
    let shown = Demonstration {
        instruction: begun.instruction,
        tenant: begun.tenant,
        inputs,
        calls,
        changes,
    };
    let job = rules::change(project, |book| {
        let at = book.learn(shown, &history).map_err(Error::msg)?;
        Ok(book.jobs[at].clone())
    })?;
    Begun::forget(project)?;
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

/// The tables of which a demonstration shows nothing, and why.
fn unseen(opened: &OpenConnections) -> Vec<(String, String)> {
    let tables = opened.connections.iter().flat_map(|connection| {
        connection
            .source
            .catalog()
            .iter()
            .filter_map(|(name, table)| {
                let why =
                    "mail is received only during a run, so cases allow it and do not expect it";
                Some((
                    name.clone(),
                    table
                        .hidden
                        .clone()
                        .or((connection.kind == Kind::Sink).then(|| why.into()))?,
                ))
            })
    });
    tables.collect()
}

/// What moves while nobody does the job.
async fn watch_idle(
    opened: &mut OpenConnections,
) -> Result<BTreeSet<(String, verdict::Kind, Option<String>)>> {
    let mut noise = BTreeSet::new();
    for _ in 0..IDLE_LOOKS {
        tokio::time::sleep(IDLE_PAUSE).await;
        for connection in &mut opened.connections {
            for RowChange { table, old, new } in connection.source.advance().await?.rows {
                match (old, new) {
                    (Some(old), Some(new)) => noise.extend(
                        (changed_paths(&old, &new).into_iter())
                            .map(|it| (table.clone(), verdict::Kind::Updated, Some(it))),
                    ),
                    (None, _) => drop(noise.insert((table, verdict::Kind::Created, None))),
                    (_, None) => drop(noise.insert((table, verdict::Kind::Deleted, None))),
                }
            }
        }
    }
    Ok(noise)
}

/// Every row that can be read, with digests for credentials, also where an input repeats one.
async fn everything(
    opened: &mut OpenConnections,
    project: &Project,
    redactor: &Redactor,
    inputs: &mut Row,
) -> Result<Samples> {
    let (unseen, mut tables) = (unseen(opened), Samples::new());
    let is_left_out = |name: &String| {
        let mut ignored = project
            .spec
            .ignore
            .iter()
            .filter(|it| it.columns.is_empty());
        unseen.iter().any(|(table, _)| table == name) || ignored.any(|it| it.table == *name)
    };
    for name in opened.catalog().into_keys().filter(|it| !is_left_out(it)) {
        let mut rows = opened.select(&name, &Filter::All, MAX_ROWS + 1).await?;
        ensure!(
            rows.len() <= MAX_ROWS,
            "`{name}` has over {MAX_ROWS} rows; add it to `ignore`, or teach on a smaller copy"
        );
        redactor.rows(&name, &mut rows, inputs);
        tables.insert(name, rows);
    }
    Ok(tables)
}

/// The survey, and the project's tenancy with every link that is declared or can be inferred.
async fn understand(
    opened: &mut OpenConnections,
    project: &Project,
) -> Result<(Catalog, Samples, Tenancy)> {
    let (catalog, samples) = survey(opened).await?;
    let mut tenancy = opened.tenancy(project)?;
    tenancy
        .links
        .extend(links(opened, &catalog, &samples, None).await?);
    Ok((catalog, samples, tenancy))
}
