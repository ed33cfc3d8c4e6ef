//! From settings to a live system and a live agent.

pub(crate) mod own;
mod twins;

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::Result;
use rigorrun_agents::ConfigError;
use rigorrun_agents::black_box::{BlackBox, Config};
use rigorrun_systems::System;
use rigorrun_twins::Running;
use secrecy::SecretString;
use sha2::{Digest, Sha256};

pub(crate) use twins::helpdesk;
pub use twins::{TwinKind, serve_twin};

use crate::project::{Connection, Project, Safety, top};
use crate::{Progress, Watcher, home, secrets};

/// A system, ours alone for as long as this lives.
pub(crate) struct Connected {
    pub system: Box<dyn System>,
    /// What must be masked in a record.
    pub secrets: Vec<SecretString>,
    pub held: Held,
}

#[derive(Default)]
pub(crate) struct Held {
    /// A twin's port.
    pub port: u16,
    started: Option<Running>,
    locks: Vec<File>,
}

/// `run` tags what is made, on a system that keeps it.
pub(crate) async fn system(project: &Project, run: &str, watcher: &Watcher) -> Result<Connected> {
    let (name, connection) = project.first_connection();
    match connection {
        Connection::Helpdesk(config) => twins::helpdesk(name, config.port, watcher).await,
        Connection::Stripe(config) => twins::stripe(project, name, config, run, watcher).await,
        _ => {
            let (system, secrets, held) = own::open(project, watcher).await?.into_live(project)?;
            Ok(Connected {
                system: Box::new(system),
                secrets,
                held,
            })
        }
    }
}

impl Held {
    /// Waits for any other run on the same thing, which `identity` names and `shown` describes.
    async fn lock(&mut self, identity: &str, shown: &str, watcher: &Watcher) -> Result<()> {
        let file = home::lock_file(&hex::encode(&Sha256::digest(identity)[..8]))?;
        let mut notice = Some(format!("Waiting for another run to finish with {shown}."));
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(notice) = notice.take() {
                watcher.tell(Progress::Notice(&notice));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        self.locks.push(file);
        Ok(())
    }
}

/// The agent, and the secrets that it is sent.
pub(crate) fn black_box(config: &Config) -> Result<(BlackBox, Vec<SecretString>), ConfigError> {
    let mut used = Vec::new();
    let agent = BlackBox::new(config, |name| {
        let secret = secrets::get(name).map_err(|error| format!("{error:#}"))?;
        used.push(secret.clone());
        Ok(secret)
    })?;
    Ok((agent, used))
}

pub(crate) fn refuse_production(project: &Project) -> Result<()> {
    if project.safety == Safety::Production {
        let message = "on production nothing is arranged and no black-box agent runs; point the \
                       project at a staging or local system";
        return Err(project.source.error(&top("safety"), message));
    }
    Ok(())
}
