//! A demonstration that is open: what has changed so far.

use anyhow::Result;
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{Change, ChangeKind, ChangeStatus};
use rigorrun_project::Project;

use super::before::Begun;

pub struct Open {
    pub instruction: String,
    pub inputs: Row,
    pub tenant: Option<String>,
    /// The tools that were called through `tools::call`, up to the last that may write.
    pub calls: Vec<String>,
}

pub fn open(project: &Project) -> Result<Option<Open>> {
    if !Begun::is_open(project)? {
        return Ok(None);
    }
    let (begun, _) = Begun::open(project)?;
    let mut calls = Begun::calls(project)?;
    calls.truncate(
        calls
            .iter()
            .rposition(|it| it.writes)
            .map_or(0, |last| last + 1),
    );
    Ok(Some(Open {
        instruction: begun.instruction,
        inputs: begun.inputs,
        tenant: begun.tenant,
        calls: calls.into_iter().map(|it| it.tool).collect(),
    }))
}

/// What `finish` would learn from now, with digests for credentials.
pub async fn changes(project: &Project, watcher: &Watcher) -> Result<Vec<Change>> {
    let (begun, earlier) = Begun::open(project)?;
    let mut opened = OpenConnections::open(project, watcher).await?;
    let redactor = Redactor::new(opened.secrets()).salted(&begun.salt);
    let tables = (super::everything(&mut opened, project, &redactor, &mut Row::new())).await?;
    let schema = begun.schema(project, &opened.catalog());
    let changes = begun
        .real_changes(earlier, &opened, &redactor, &schema, &tables)?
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

/// Nothing is learnt, and what was done to the system stays.
pub fn abandon(project: &Project) -> Result<()> {
    match Begun::is_open(project)? {
        true => Begun::forget(project),
        false => Ok(()),
    }
}
