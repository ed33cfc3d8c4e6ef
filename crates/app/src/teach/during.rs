//! A demonstration that is open: what has changed so far.

use anyhow::Result;
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{Change, ChangeKind, ChangeStatus};
use rigorrun_project::Project;

use super::read;
use super::saved::OpenDemonstration;

pub struct Open {
    pub instruction: String,
    pub inputs: Row,
    pub tenant: Option<String>,
    /// The tools that were called through `tools::call`, up to the last that may write.
    pub calls: Vec<String>,
}

pub fn open(project: &Project) -> Result<Option<Open>> {
    if !OpenDemonstration::is_open(project)? {
        return Ok(None);
    }
    let (started, _) = OpenDemonstration::open(project)?;
    let mut calls = OpenDemonstration::calls(project)?;
    calls.truncate(
        calls
            .iter()
            .rposition(|it| it.writes)
            .map_or(0, |last| last + 1),
    );
    Ok(Some(Open {
        instruction: started.instruction,
        inputs: started.inputs,
        tenant: started.tenant,
        calls: calls.into_iter().map(|it| it.tool).collect(),
    }))
}

/// What `finish` would learn from now, with digests for credentials.
pub async fn changes(project: &Project, watcher: &Watcher) -> Result<Vec<Change>> {
    let (started, saved) = OpenDemonstration::open(project)?;
    let mut opened = OpenConnections::open(project, watcher).await?;
    let redactor = Redactor::new(opened.secrets()).salted(&started.salt);
    let tables = (read::read_all(&mut opened, project, &redactor, &mut Row::new())).await?;
    let schema = started.schema(project, &opened.catalog());
    let changes = started
        .significant_changes(saved, &opened, &redactor, &schema, &tables)?
        .into_iter();
    let changes = changes.map(|it| Change {
        key: (it.new.iter().chain(&it.old))
            .find_map(|row| schema.key_of(&it.table, row))
            .unwrap_or_default(),
        kind: match (&it.old, &it.new) {
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Updated,
        },
        table: it.table,
        owner: None,
        status: ChangeStatus::Expected,
        before: it.old,
        after: it.new,
    });
    Ok(changes.collect())
}

/// Closes the demonstration without learning from it. Its changes to the system stay.
pub fn abandon(project: &Project) -> Result<()> {
    match OpenDemonstration::is_open(project)? {
        true => OpenDemonstration::remove(project),
        false => Ok(()),
    }
}
