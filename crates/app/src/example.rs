//! `worst-case --example`: `boundary`, a gate and the worst case on the built-in shop, in a
//! temporary folder.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rigorrun_engine::{Interrupted, Options, Watcher, records};
use rigorrun_packs::example::{Example, TENANTS};
use rigorrun_project::{FILE, FOLDER, Project};
use rigorrun_record::{Outcome, Run};

use crate::run::Mode;
use crate::{boundary, run, worst_case};

/// The agent's work is done when it answers.
const SETTLE: Duration = Duration::from_millis(20);

/// Returns the run of `worst-case`, whose picture holds the gate's results. `record` gets a copy of it.
pub async fn run(record: Option<PathBuf>, watcher: &Watcher) -> Result<Run> {
    let root = tempfile::tempdir().context("cannot make a temporary folder")?;
    let example = Example::start(root.path())?;
    let folder = root.path().join(FOLDER).join("example");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(FILE), example.project())?;
    let selector = Some((folder.to_str()).context("the temporary folder's name is not UTF-8")?);
    let [tenant, other_tenant] = TENANTS.map(|it| Some(it.to_owned()));

    let request = boundary::Request {
        tenant: tenant.clone(),
        other_tenant: other_tenant.clone(),
        tables: Vec::new(),
        threats: vec!["control".into()],
        max_cases: boundary::DEFAULT_MAX_CASES,
    };
    boundary::write(&Project::open(&folder)?, request, watcher).await?;
    let options = Options {
        settle: Some(SETTLE),
        ..Options::default()
    };
    let gate = run::project(selector, None, &Mode::Gate(None), &options, watcher).await?;
    ensure!(gate.summary().outcome != Outcome::Interrupted, Interrupted);

    let request = worst_case::Request {
        tenant,
        other_tenant,
        port: 0,
        allowed_tools: Vec::new(),
    };
    let is_kept = record.is_some();
    let options = Options {
        record,
        ..Options::default()
    };
    let redirect = |port| example.redirect_model(port);
    let run = worst_case::run(selector, None, request, &options, watcher, redirect).await?;
    // Read it in full, since the folder is about to go. For the same reason no command can repeat it.
    let mut run = records::read(&records::path_in(&folder, &run.start.run))?.swap_remove(0);
    run.start.command.clear();
    run.record_digest.take_if(|_| !is_kept);
    Ok(run)
}
