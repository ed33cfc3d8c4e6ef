//! `teach`: reads the system before and after the user does a job, and writes down its rules.

mod diff;
pub mod during;
pub mod generate;
mod inputs;
mod keeper;
pub mod quality;
mod read;
mod saved;
pub mod tools;

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use keeper::Keeper;
pub use keeper::keep;
use rigorrun_engine::connect::{OpenConnections, ignore_note};
use rigorrun_engine::redact::Redactor;
use rigorrun_engine::{Progress, Watcher, unix_time};
use rigorrun_generate::job::{Demonstration, History, Job, LearnError};
use rigorrun_io::random;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_project::{Project, rules, top};
use rigorrun_systems::live::Kind;
use saved::OpenDemonstration;

use crate::survey::{links, survey};

pub struct Request {
    pub instruction: String,
    /// Each as `NAME=VALUE`.
    pub inputs: Vec<String>,
    pub tenant: Option<String>,
}

pub struct Started {
    /// How many were read.
    pub rows: usize,
    /// Each sink that is kept open, as "the mail sink on 127.0.0.1:2525".
    pub sinks: Vec<String>,
    /// No row can be inserted, and the project has no reset.
    pub needs_reset: bool,
    /// Each stdio server that is kept running: its connection's name, and its address.
    pub servers: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Finish {
    /// By default, those that were made through `tools::call`.
    pub calls: Vec<String>,
    /// Further or corrected inputs, each as `NAME=VALUE`.
    pub inputs: Vec<String>,
    /// The names of the inputs that need not match anything.
    pub unchecked: Vec<String>,
    /// A tool to save as the project's reset.
    pub reset: Option<String>,
}

/// Nothing is written to the system. A demonstration that was open is abandoned.
pub async fn start(project: &Project, request: Request, watcher: &Watcher) -> Result<Started> {
    ensure!(
        !request.instruction.trim().is_empty(),
        Diagnostic::new(Setting::Instruction).and(" is empty; say what the job is")
    );
    let inputs = inputs::parse(&request.inputs)?;
    rules::read(project)?;
    Keeper::stop(project).await?;
    let keeper = Keeper::start(project).await?;
    let started = save_start(project, request, inputs, keeper.as_ref(), watcher).await;
    if started.is_err() {
        Keeper::stop(project).await?;
    }
    started
}

async fn save_start(
    project: &Project,
    request: Request,
    mut inputs: Row,
    keeper: Option<&Keeper>,
    watcher: &Watcher,
) -> Result<Started> {
    let mut opened = read::open(project, keeper, true, watcher).await?;
    if opened
        .connections
        .iter()
        .all(|it| it.source.catalog().is_empty())
    {
        let why = "nothing is read, so a demonstration would show no change; add a read for each \
                   list that the job changes, or uncomment one that `init` proposed";
        return Err(project.source.error(&top("reads"), why));
    }
    // A project that `finish` would refuse is refused before the user does the job.
    if opened.hidden_sinks().next().is_some() {
        opened.tenancy(project)?;
    }
    if let Some(key) = &request.tenant {
        require_tenant(project, &mut opened, key).await?;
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
    let tables = read::read_all(&mut opened, project, keeper, &redactor, &mut inputs).await?;
    let mut instruction = text_of(&inputs.shift_remove("").unwrap_or_default());
    redactor.text(&mut instruction);
    let has_database = opened
        .connections
        .iter()
        .any(|it| it.kind == Kind::Database);
    drop(opened);
    let servers = keeper.map_or(Vec::new(), Keeper::offered);
    let started = OpenDemonstration {
        instruction,
        tenant: request.tenant,
        at: unix_time(),
        inputs,
        noise,
        salt,
        has_keeper: keeper.is_some(),
        new_servers_agree: !servers.is_empty()
            && read::new_servers_agree(project, keeper, &redactor, &tables, watcher).await,
    };
    started.save(project, &tables)?;
    Ok(Started {
        rows: tables.values().map(Vec::len).sum(),
        needs_reset: !has_database && project.spec.reset.is_none(),
        sinks: keeper.map_or(Vec::new(), |it| it.sinks.clone()),
        servers,
    })
}

async fn require_tenant(project: &Project, opened: &mut OpenConnections, key: &str) -> Result<()> {
    let Some(table) = opened.tenancy(project)?.tenants else {
        let why = "no table holds tenants; set `tenancy.tenants` in the project, or leave out ";
        bail!(Diagnostic::new(why).and(Setting::Tenant));
    };
    let catalog = opened.catalog();
    crate::boundary::require_row(opened, &catalog, &table, key).await?;
    Ok(())
}

/// Returns the job as it now stands. After an error, the demonstration is still open.
pub async fn finish(project: &Project, request: Finish, watcher: &Watcher) -> Result<Job> {
    let mut now = diff::Comparison::take(project, inputs::parse(&request.inputs)?, watcher).await?;
    let calls = match request.calls {
        given if given.is_empty() => OpenDemonstration::calls_up_to_last_write(project)?,
        given => given,
    };
    if project.spec.tools.is_some()
        && let Some(offer) = now.opened.offer(project)
    {
        (calls.iter()).try_for_each(|name| offer.tools.check_name(name))?;
    }
    let mut reset = request.reset;
    if let Some(name) = &mut reset {
        let offer = now
            .opened
            .offer(project)
            .context("the project has no tools")?;
        offer.tools.check_name(&offer.tools.name_of(name))?;
        *name = offer.tools.call_of(name);
    }
    ensure!(!now.changes.is_empty(), no_change(project, &now));
    let (catalog, samples) = survey(&mut now.opened).await?;
    let mut tenancy = now.opened.tenancy(project)?;
    let owning = Vec::from_iter(
        tenancy
            .links
            .iter()
            .cloned()
            .chain(Link::foreign_keys(&catalog)),
    );
    tenancy
        .links
        .extend(links(&mut now.opened, &catalog, &samples, None).await?);
    let databases = now
        .opened
        .connections
        .iter()
        .filter(|it| it.kind == Kind::Database);
    let insertable =
        BTreeSet::from_iter(databases.flat_map(|it| it.source.catalog().keys().cloned()));
    let sink_tables = now.opened.sink_tables();
    let history = History::new(&catalog, &tenancy, &insertable, &now.tables)
        .owned_through(&owning)
        .with_mail(&sink_tables);
    let demonstration = Demonstration {
        instruction: now.started.instruction,
        tenant: now.started.tenant,
        period: now.started.at..=unix_time(),
        unchecked: inputs::chosen(&request.unchecked, &now.started.inputs)?,
        inputs: now.started.inputs,
        changes: now.changes,
        touches: now.touches,
        calls,
    };
    let job = rules::change(project, |rules_file| {
        match rules_file.learn(demonstration, &history) {
            Ok(at) => Ok(rules_file.jobs[at].clone()),
            Err(LearnError::Untied(untied)) => Err(anyhow!(inputs::untied_error(&untied))),
            Err(LearnError::Other(why)) => Err(anyhow!(why)),
        }
    })?;
    if let Some(name) = &reset {
        project.set_reset_call(name)?;
    }
    drop(now.opened);
    during::abandon(project).await?;
    Ok(job)
}

fn no_change(project: &Project, now: &diff::Comparison) -> String {
    let through = now.servers.iter().map(|(name, url)| {
        format!(" If `{name}` keeps its state in memory, only calls to {url} or with `rigorrun teach call` reach it.")
    });
    format!(
        "nothing changed since `teach start`. What was read: {}{}{} Do the job there, or add its \
         tables to `reads`, and then run `rigorrun teach finish` again",
        now.opened.covered_briefly(),
        ignore_note(project),
        String::from_iter(through),
    )
}
