//! Checks a project's settings against its system, before they are saved.

use std::env;
use std::path::Path;

use anyhow::{Result, ensure};
use rigorrun_engine::connect::{self, OpenConnections};
use rigorrun_engine::{Watcher, new_run_id};
use rigorrun_judge::case::Entry;
use rigorrun_project::form_edit::{FormEdit, Part, without_line};
use rigorrun_project::revise::TypedFile;
use rigorrun_project::{Project, TenancyForm, top};

/// These name nothing in the system.
const UNCHECKED_KEYS: [&str; 4] = ["policy", "agents", "waive", "listen"];

/// `seen` is the version of `tenancy` from which the form was filled.
pub async fn save_tenancy(
    project: &Project,
    seen: &str,
    form: &TenancyForm,
    watcher: &Watcher,
) -> Result<()> {
    let mut edit = project.edit_as_seen(Part::Key("tenancy"), seen)?;
    edit.set("", project.tenancy_with(form)?);
    let edited = project.with_edit(&edit)?;
    let opened = OpenConnections::open(&edited, watcher).await;
    opened
        .and_then(|it| it.tenancy(&edited))
        .map_err(without_line)?;
    project.save_edit(&edit)
}

/// For an edit of `reset` or of a factory: whether its tool or its program exists.
pub async fn check_edit(project: &Project, edit: &FormEdit, watcher: &Watcher) -> Result<()> {
    let edited = project.with_edit(edit)?;
    match ["command/0", "run/0"]
        .iter()
        .find_map(|it| edit.value(it).as_str())
    {
        Some(program) => check_program(project, program)?,
        None if edit.value("").is_null() => return Ok(()),
        None => {}
    }
    match edit.value("command").is_null() {
        true => check_names(&edited, watcher).await.map_err(without_line),
        false => Ok(()),
    }
}

pub async fn check_file(file: &TypedFile, watcher: &Watcher) -> Result<()> {
    match file.changes_more_than(&UNCHECKED_KEYS) {
        true => check_names(&file.project, watcher).await,
        false => Ok(()),
    }
}

/// Whether the system has each table, column and tool that the project names.
async fn check_names(project: &Project, watcher: &Watcher) -> Result<()> {
    if project.pack().is_some() {
        return Ok(());
    }
    let (run, listen) = (new_run_id(), project.spec.listen());
    let connected = connect::system(project, &run, false, listen, watcher).await?;
    let schema = connected.system.schema();
    (project.spec).check_operations(&project.source, Some(&schema))?;
    for (index, entry) in project.spec.allow.iter().enumerate() {
        if let Entry::Change(rule) = entry
            && let Some((_, table)) = &rule.target
        {
            (schema.table(table))
                .map_err(|why| project.source.error(&top("allow").then(index), why))?;
        }
    }
    Ok(())
}

fn check_program(project: &Project, program: &str) -> Result<()> {
    let folders = match Path::new(program).components().count() {
        1 => Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
        _ => vec![project.root().into()],
    };
    let names = [
        program.to_owned(),
        format!("{program}{}", env::consts::EXE_SUFFIX),
    ];
    ensure!(
        (folders.iter()).any(|folder| names.iter().any(|it| folder.join(it).is_file())),
        "there is no program `{program}` here; a path starts from the folder that holds `.rigorrun`"
    );
    Ok(())
}
