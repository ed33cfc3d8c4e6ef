//! Workflows on the user's own system: making its project, writing its cases, and cleaning up.

pub mod boundary;
pub mod init;
pub mod overview;
mod survey;
pub mod teach;

use anyhow::Result;
use rigorrun_systems::live::Cleaned;

use crate::project::{Connection, Project};
use crate::{Watcher, connect};

/// A pack's system has no bait that can be removed.
pub async fn clean(project: &Project, unlisted: bool, watcher: &Watcher) -> Result<Cleaned> {
    if let Connection::Helpdesk(_) | Connection::Stripe(_) = project.first_connection().1 {
        return Ok(Cleaned::default());
    }
    connect::refuse_production(project)?;
    let opened = watcher
        .unless_stopped(connect::own::open(project, watcher))
        .await??;
    let (system, _, _held) = opened.into_live(project)?;
    Ok(system.clean(unlisted).await?)
}
