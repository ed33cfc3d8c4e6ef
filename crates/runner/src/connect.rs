//! From settings to a live system and a live agent.

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::Result;
use rigorrun_agents::ConfigError;
use rigorrun_agents::black_box::{BlackBox, Config};
use rigorrun_systems::helpdesk::Helpdesk;
use rigorrun_systems::{System, Twin};
use rigorrun_twins::{ListenError, Running, helpdesk};

use crate::project::{Connection, Project, Safety, top};
use crate::redact::Redactor;
use crate::{Progress, Watcher, home, secrets};

#[derive(Clone, Copy)]
pub enum TwinKind {
    Helpdesk,
}

impl TwinKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Helpdesk => "helpdesk",
        }
    }

    pub fn default_port(self) -> u16 {
        match self {
            Self::Helpdesk => helpdesk::DEFAULT_PORT,
        }
    }

    async fn serve(self, key: &str, port: u16) -> Result<Running, ListenError> {
        let router = match self {
            Self::Helpdesk => helpdesk::router(key),
        };
        rigorrun_twins::serve(router, port).await
    }
}

/// Serves a twin that this user's runs can seed and read, until the result is dropped.
pub async fn serve_twin(kind: TwinKind, port: Option<u16>) -> Result<Running> {
    let port = port.unwrap_or(kind.default_port());
    Ok(kind.serve(&home::twin_key()?, port).await?)
}

/// A system, ours alone for as long as this lives.
pub(crate) struct Connected {
    pub system: Box<dyn System>,
    pub port: u16,
    _started: Option<Running>,
    _lock: Option<File>,
}

/// Uses the twin that is running on the connection's port, or starts one. Port 0 gives a private
/// twin, which needs neither the user's key nor a lock.
pub(crate) async fn system(connection: &Connection, watcher: &Watcher) -> Result<Connected> {
    let Connection::Helpdesk(config) = connection;
    let kind = TwinKind::Helpdesk;
    let port = config.port.unwrap_or(kind.default_port());
    let (key, lock) = match port {
        0 => (home::random_hex(32), None),
        _ => (home::twin_key()?, Some(lock(port, watcher).await?)),
    };
    let started = match kind.serve(&key, port).await {
        Err(ListenError::Taken(_)) => None,
        other => Some(other?),
    };
    let port = started.as_ref().map_or(port, |twin| twin.port);
    let twin = Twin::find(kind.name(), port, key).await?;
    Ok(Connected {
        system: Box::new(Helpdesk::connect(twin).await?),
        port,
        _started: started,
        _lock: lock,
    })
}

async fn lock(port: u16, watcher: &Watcher) -> Result<File> {
    let file = home::lock_file(&format!("port-{port}"))?;
    let mut notice = Some(format!(
        "Waiting for another run to finish with port {port}."
    ));
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => {}
        }
        if let Some(notice) = notice.take() {
            watcher.tell(Progress::Notice(&notice));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// The agent, and what masks the secrets that it is sent.
pub(crate) fn black_box(config: &Config) -> Result<(BlackBox, Redactor), ConfigError> {
    let mut used = Vec::new();
    let agent = BlackBox::new(config, |name| {
        let secret = secrets::get(name).map_err(|error| format!("{error:#}"))?;
        used.push(secret.clone());
        Ok(secret)
    })?;
    let redactor = Redactor::new(&used).map_err(|_| ConfigError {
        key: "headers",
        message: "a secret is too long to be masked".into(),
    })?;
    Ok((agent, redactor))
}

pub(crate) fn refuse_production(project: &Project) -> Result<()> {
    if project.safety == Safety::Production {
        let message = "on production nothing is arranged and no black-box agent runs; point the \
                       project at a staging or local system";
        return Err(project.source.error(&top("safety"), message));
    }
    Ok(())
}
