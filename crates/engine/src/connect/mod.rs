//! From settings to a live system and a live agent.

mod lock;
pub mod own;
mod remote;
mod twins;

use anyhow::Result;
pub use remote::remotes;
use rigorrun_io::listen::Server;
use rigorrun_project::{Connection, Project, Safety, top};
use rigorrun_record::NotRead;
use rigorrun_systems::System;
use secrecy::SecretString;
pub use twins::{helpdesk, serve_twin};

use crate::Watcher;
use crate::proxy::OfferedTools;

/// A system, ours alone for as long as this lives.
pub struct Connected {
    pub system: Box<dyn System>,
    /// What must be masked in a record.
    pub secrets: Vec<SecretString>,
    pub offer: Option<OfferedTools>,
    /// Each attempt has a world of its own, which only the proxy reaches.
    pub is_isolated: bool,
    pub not_read: NotRead,
    pub held: Locks,
}

#[derive(Default)]
pub struct Locks {
    /// A twin's port.
    pub port: u16,
    started: Option<Server>,
    locks: Vec<lock::FileLock>,
}

/// `run` tags what is made, on a system that keeps it. An agent that `is_confined` to the proxy
/// gets a helpdesk twin that nothing else can find.
pub async fn system(
    project: &Project,
    run: &str,
    is_confined: bool,
    watcher: &Watcher,
) -> Result<Connected> {
    let (name, connection) = project.first_connection();
    match connection {
        Connection::Helpdesk(config) => {
            let port = if is_confined { Some(0) } else { config.port };
            let connected = twins::helpdesk(name, port, watcher).await?;
            Ok(Connected {
                is_isolated: is_confined,
                ..connected
            })
        }
        Connection::Stripe(config) => twins::stripe(project, name, config, run, watcher).await,
        _ => {
            let opened = own::open(project, watcher).await?;
            let offer = opened.offer(project);
            let not_read = NotRead {
                ignored: own::ignored_names(project).collect(),
                ..opened.not_read.clone()
            };
            let (system, secrets, held) = opened.into_live(project, run)?;
            Ok(Connected {
                system: Box::new(system),
                secrets,
                offer,
                is_isolated: false,
                not_read,
                held,
            })
        }
    }
}

pub fn refuse_production(project: &Project) -> Result<()> {
    if project.safety == Safety::Production {
        let message = "on production nothing is arranged, reset or removed; point the \
                       project at a staging or local system";
        return Err(project.source.error(&top("safety"), message));
    }
    Ok(())
}
