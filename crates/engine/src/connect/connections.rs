//! Locks and opens the connections of a project on the user's own system.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::{Connection, Project, ReadSpec, top};
use rigorrun_record::NotRead;
use rigorrun_systems::SystemConfig;
use rigorrun_systems::api::ApiError;
use rigorrun_systems::connector::{ConnectContext, Locks, OpenConnection};
use rigorrun_systems::live::{self, Kind};
use rigorrun_systems::tools::Tools;
use secrecy::SecretString;

use super::context;
use crate::Watcher;

#[derive(Default)]
pub struct OpenConnections {
    /// Most trusted first.
    pub connections: Vec<live::Connection>,
    pub(super) not_read: NotRead,
    pub(super) platform_schemas: Vec<String>,
    pub(super) reads: Vec<ReadSpec>,
    /// By connection.
    pub(super) tools: BTreeMap<String, Arc<dyn Tools>>,
    /// The web applications whose pages are not read, because their database or API is.
    pub(super) unread_applications: Vec<String>,
    pub(super) secrets: Vec<SecretString>,
    pub(super) locks: Locks,
}

fn system_configs(project: &Project) -> Result<Vec<(&str, &SystemConfig)>> {
    let connections = project.spec.connections.iter();
    let configs = connections.map(|(name, connection)| match connection {
        Connection::System(config) => Ok((name.as_str(), config)),
        Connection::Pack(_) => {
            let error = anyhow!("this works on a project made by `rigorrun init`, not on a pack's");
            Err(connection_error(project, name, error))
        }
    });
    configs.collect()
}

async fn lock(
    project: &Project,
    configs: &[(&str, &SystemConfig)],
    context: &mut ConnectContext<'_>,
) -> Result<()> {
    // Every run locks in sorted order, so that two runs cannot each wait for the other.
    let mut names_by_identity = BTreeMap::new();
    for &(name, config) in configs {
        let identity = config.lock_identity(context);
        let identity = identity.map_err(|error| connection_error(project, name, error))?;
        names_by_identity.entry(identity).or_insert(name);
    }
    for (identity, name) in names_by_identity {
        context.lock(&identity, &format!("`{name}`")).await?;
    }
    Ok(())
}

fn connection_error(project: &Project, name: &str, error: Error) -> Error {
    project.source.error(
        &top("connections").then(name),
        Diagnostic::from_error(error.as_ref()),
    )
}

impl OpenConnections {
    pub async fn open(project: &Project, watcher: &Watcher) -> Result<Self> {
        Self::open_in(project, context(project, watcher)).await
    }

    pub(super) async fn open_in(
        project: &Project,
        mut context: ConnectContext<'_>,
    ) -> Result<Self> {
        let mut opened = Self {
            reads: project.reads()?,
            ..Self::default()
        };
        let mut configs = system_configs(project)?;
        lock(project, &configs, &mut context).await?;
        // Whether pages are read depends on what the other connections have.
        configs.sort_by_key(|(_, config)| config.profile().kind == Kind::Pages);
        for (name, config) in configs {
            opened.connect(project, name, config, &mut context).await?;
        }
        opened.connections.sort_by_key(|connection| connection.kind);
        (opened.secrets, opened.locks) = (context.secrets, context.locks);
        opened.check_columns(project).await?;
        Ok(opened)
    }

    /// The secrets that the connections were given.
    pub fn secrets(&self) -> &[SecretString] {
        &self.secrets
    }

    /// The databases and APIs that have tables. If there is one, pages are not evidence.
    pub fn data_stores(&self) -> impl Iterator<Item = &live::Connection> {
        self.connections.iter().filter(|it| {
            matches!(it.kind, Kind::Database | Kind::Api) && !it.source.catalog().is_empty()
        })
    }

    async fn connect(
        &mut self,
        project: &Project,
        name: &str,
        config: &SystemConfig,
        context: &mut ConnectContext<'_>,
    ) -> Result<()> {
        let kind = config.profile().kind;
        let is_unread = kind == Kind::Pages && self.data_stores().next().is_some();
        let (positions, reads): (Vec<usize>, Vec<_>) = (self.reads.iter().enumerate())
            .filter(|(_, spec)| spec.from == name && !is_unread)
            .map(|(position, spec)| (position, spec.read.clone()))
            .unzip();
        let locate = |error: Error| match error.downcast_ref::<ApiError>().and_then(|it| it.read) {
            Some(read) => project.source.error(
                &top("reads").then(positions[read]),
                Diagnostic::from_error(error.as_ref()),
            ),
            None => connection_error(project, name, error),
        };
        let OpenConnection {
            source,
            tools,
            not_read,
            platform_schemas,
        } = config.open(name, &reads, context).await.map_err(locate)?;
        self.tools
            .extend(tools.map(|tools| (name.to_owned(), tools)));
        self.not_read.extend(not_read);
        self.platform_schemas.extend(platform_schemas);
        self.unread_applications
            .extend(is_unread.then(|| source.name()));
        self.connections.push(live::Connection {
            name: name.into(),
            kind,
            source,
        });
        Ok(())
    }
}
