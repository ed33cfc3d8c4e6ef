//! Opens the system that a project names.

mod assemble;
mod connections;
mod ignored;
mod misspellings;
mod pack;

use anyhow::Result;
pub use assemble::hidden_tools;
pub use connections::OpenConnections;
pub use ignored::ignore_note;
use ignored::ignored_names;
use rigorrun_io::listen::Listen;
use rigorrun_packs::twin::Twin;
use rigorrun_project::{Connection, CurrentUser, Project, Safety, digest, top};
use rigorrun_record::{NotRead, Remote};
use rigorrun_systems::System;
use rigorrun_systems::connector::{ConnectContext, Locks};
use secrecy::SecretString;

use crate::proxy::OfferedTools;
use crate::{Progress, Watcher};

/// A system, locked against other runs for as long as this lives.
pub struct Connected {
    pub system: Box<dyn System>,
    /// What must be masked in a record.
    pub secrets: Vec<SecretString>,
    pub offer: Option<OfferedTools>,
    /// Each attempt has its own copy of the data, which only the proxy reaches.
    pub is_isolated: bool,
    pub not_read: NotRead,
    /// What is read, where the system's own description is too long to show.
    pub covered_briefly: Option<String>,
    pub(crate) twin: Option<Twin>,
    /// Last, so that they are released after all else has closed.
    pub(crate) _locks: Locks,
}

/// `run` tags what is created in a system that keeps it. `is_confined` says that the agent can
/// reach a twin only through the proxy.
pub async fn system(
    project: &Project,
    run: &str,
    is_confined: bool,
    listen: Listen,
    watcher: &Watcher,
) -> Result<Connected> {
    let mut context = context(project, watcher);
    if let Some(config) = project.pack() {
        // No agent calls the twin of one that is confined.
        context.listen = if is_confined {
            Listen::default()
        } else {
            listen
        };
        return pack::open(project, config, run, is_confined, context).await;
    }
    context.listen = listen;
    let opened = OpenConnections::open_in(project, context).await?;
    let offer = opened.offer(project);
    let not_read = NotRead {
        ignored: ignored_names(project).collect(),
        ..opened.not_read.clone()
    };
    let briefly = Some(opened.covered_briefly()).filter(|it| *it != opened.covered());
    let (system, secrets, locks) = opened.into_live(project, run)?;
    Ok(Connected {
        system: Box::new(system),
        secrets,
        offer,
        is_isolated: false,
        covered_briefly: briefly.map(|it| it + &ignored::ignore_note(project)),
        not_read,
        twin: None,
        _locks: locks,
    })
}

/// The project's systems that another machine could be using too.
pub async fn remotes(project: &Project) -> Result<Vec<Remote>> {
    let context = ConnectContext::new(project.root(), &CurrentUser);
    let mut remotes = Vec::new();
    for (name, connection) in &project.spec.connections {
        let identity = match connection {
            Connection::Pack(config) => config.remote_identity(&context)?,
            Connection::System(config) => config.remote_identity(&context).await?,
        };
        remotes.extend(identity.map(|identity| Remote {
            connection: name.clone(),
            fingerprint: digest([identity]),
        }));
    }
    Ok(remotes)
}

pub fn refuse_production(project: &Project) -> Result<()> {
    if project.safety == Safety::Production {
        let message = "on production nothing is arranged, reset or removed; point the \
                       project at a staging or local system";
        return Err(project.source.error(&top("safety"), message));
    }
    Ok(())
}

/// A context whose notices go to the watcher.
fn context<'a>(project: &'a Project, watcher: &'a Watcher) -> ConnectContext<'a> {
    ConnectContext {
        listen: project.spec.listen(),
        notify: Box::new(move |notice| watcher.tell(Progress::Notice(notice))),
        ..ConnectContext::new(project.root(), &CurrentUser)
    }
}
