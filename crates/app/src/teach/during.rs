//! A demonstration that is open: what has changed so far.

use anyhow::{Result, ensure};
use rigorrun_engine::Watcher;

use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{Change, ChangeKind, ChangeStatus};
use rigorrun_project::{Project, digest};

use super::diff::Comparison;
use super::keeper::Keeper;
use super::saved::OpenDemonstration;

pub struct Open {
    /// Tells it from any other demonstration.
    pub id: String,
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
    Ok(Some(Open {
        id: digest([started.salt]),
        instruction: started.instruction,
        inputs: started.inputs,
        tenant: started.tenant,
        calls: OpenDemonstration::calls_up_to_last_write(project)?,
    }))
}

/// Fails unless this demonstration is the open one; or, for `None`, unless none is open.
pub fn require(project: &Project, id: Option<&str>) -> Result<()> {
    ensure!(
        open(project)?.as_ref().map(|it| it.id.as_str()) == id,
        match id {
            None =>
                "A demonstration is open already. Reload the page, and finish it or start over.",
            Some(_) => "This demonstration is no longer open. Reload the page.",
        }
    );
    Ok(())
}

pub struct Watched {
    /// What `finish` would learn from now, with digests for credentials.
    pub changes: Vec<Change>,
    /// What is read, in words.
    pub covered: String,
    /// Each stdio server that is kept running: its connection's name, and its address.
    pub servers: Vec<(String, String)>,
}

pub async fn watch(project: &Project, watcher: &Watcher) -> Result<Watched> {
    let now = Comparison::take(project, Row::new(), watcher).await?;
    let schema = now.started.schema(project, &now.opened.catalog());
    let changes = now.changes.into_iter().map(|it| Change {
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
    Ok(Watched {
        changes: changes.collect(),
        covered: now.opened.covered_briefly(),
        servers: now.servers,
    })
}

/// Closes the demonstration without learning from it. Its changes to the system stay.
pub async fn abandon(project: &Project) -> Result<()> {
    Keeper::stop(project).await?;
    match OpenDemonstration::is_open(project)? {
        true => OpenDemonstration::remove(project),
        false => Ok(()),
    }
}
