//! Opens the user's own system: databases, MCP servers, HTTP APIs, web applications and
//! the mail sink.

mod browser;
mod columns;
mod credentials;
mod reads;
mod system;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use credentials::passwords_in;
use rigorrun_agents::black_box::system_address;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::{Connection, Project, Read, secrets, top};
use rigorrun_record::NotRead;
use rigorrun_systems::api::{
    Api, ApiError, Context, {self},
};
use rigorrun_systems::live::{
    Kind, {self},
};
use rigorrun_systems::mail::Mail;
use rigorrun_systems::postgres::{Holder, Postgres};
use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::Source;
use rigorrun_systems::sqlite::Sqlite;
use rigorrun_systems::tools::Tools;
use secrecy::{ExposeSecret, SecretString};
pub use system::ignored;
pub(crate) use system::ignored_names;

use super::{Locks, lock};
use crate::Watcher;

#[derive(Default)]
pub struct Opened {
    pub connections: Vec<live::Connection>,
    /// The schemas that are taken for a platform's own by their names, and not read.
    unread_schemas: Vec<String>,
    pub not_read: NotRead,
    /// By connection.
    tools: BTreeMap<String, Arc<dyn Tools>>,
    /// The web applications whose pages are not read, since what is behind them is.
    overruled: Vec<String>,
    secrets: Vec<SecretString>,
    held: Locks,
    holder: Holder,
}

pub async fn open(project: &Project, watcher: &Watcher) -> Result<Opened> {
    let spec = &project.spec;
    reads::check(project)?;
    let mut opened = Opened::default();
    let mut identities = Vec::new();
    for (name, connection) in &spec.connections {
        identities.push((
            identity(project, connection).map_err(located(project, name))?,
            name,
        ));
    }
    // In one order everywhere, so that two runs cannot each wait for the other.
    identities.sort();
    identities.dedup_by(|a, b| a.0 == b.0);
    for (identity, name) in identities {
        opened
            .held
            .lock(&identity, &format!("`{name}`"), watcher)
            .await?;
    }
    let mut applications = Vec::new();
    for (name, connection) in &spec.connections {
        if let Connection::Browser(config) = connection {
            applications.push((name, config));
            continue;
        }
        let (kind, source) = opened.source(project, name, connection, watcher).await?;
        opened.connections.push(live::Connection {
            name: name.clone(),
            kind,
            source,
        });
    }
    for (name, config) in applications {
        opened.add_browser(project, name, config).await?;
    }
    opened.connections.sort_by_key(|connection| connection.kind);
    opened.check_columns(project).await?;
    Ok(opened)
}

fn located(project: &Project, name: &str) -> impl Fn(Error) -> Error {
    move |error| {
        project.source.error(
            &top("connections").then(name),
            Diagnostic::from_error(error.as_ref()),
        )
    }
}

/// `positions` are those of the connection's reads among the project's.
fn on_its_line(project: &Project, name: &str, positions: &[usize], error: ApiError) -> Error {
    match error.read {
        Some(read) => {
            (project.source).error(&top("reads").then(positions[read]), &error.to_string())
        }
        None => located(project, name)(error.error.into()),
    }
}

/// The same for two projects on one system.
fn identity(project: &Project, connection: &Connection) -> Result<String> {
    Ok(match connection {
        Connection::Postgres { url } => {
            let url = secrets::get(url)?;
            let after_the_password = url.expose_secret().rsplit('@').next().unwrap_or_default();
            after_the_password
                .split('?')
                .next()
                .unwrap_or_default()
                .into()
        }
        Connection::Sqlite { path } => {
            let path = project.root().join(path);
            path.canonicalize().unwrap_or(path).display().to_string()
        }
        Connection::Mcp(config) => match &config.url {
            Some(url) => system_address(url)?,
            None => format!("{} {:?}", project.root().display(), config.command),
        },
        Connection::OpenApi(config) => system_address(&config.base_url)?,
        Connection::Browser(config) => {
            let url = system_address(&config.url)?;
            url::Url::parse(&url)?.origin().ascii_serialization()
        }
        Connection::Smtp { port, .. } => format!("port {port}"),
        Connection::Helpdesk(_) | Connection::Stripe(_) => {
            return Err(anyhow!(
                "this works on a project made by `rigorrun init`, not on a pack's"
            ));
        }
    })
}

impl Opened {
    async fn source(
        &mut self,
        project: &Project,
        name: &str,
        connection: &Connection,
        watcher: &Watcher,
    ) -> Result<(Kind, Box<dyn Source>)> {
        let located = located(project, name);
        let reads =
            || (project.spec.reads.iter().enumerate()).filter(|(_, read)| read.from == name);
        let all = |list: fn(&Read) -> &Vec<String>| {
            reads().flat_map(|(_, it)| list(it).clone()).collect()
        };
        let scope = TableSelection {
            tables: all(|it| &it.tables),
            schemas: all(|it| &it.schemas),
            except: all(|it| &it.except),
        };
        Ok(match connection {
            Connection::Postgres { url } => {
                let url = self.secret(url).map_err(&located)?;
                self.secrets.extend(passwords_in(url.expose_secret()));
                let source = Postgres::connect_alone(&url, &scope, self.holder, || {
                    lock::announce_wait(&format!("`{name}`"), watcher)
                })
                .await
                .map_err(|it| located(it.into()))?;
                self.unread_schemas.extend(source.left_out());
                self.not_read.extend(source.not_read());
                (Kind::Database, Box::new(source))
            }
            Connection::Sqlite { path } => {
                let path = project.root().join(path);
                self.held
                    .lock_beside(&path, &format!("`{name}`"), watcher)
                    .await?;
                let source = Sqlite::open(&path, &scope).map_err(|it| located(it.into()))?;
                self.not_read.extend(source.not_read());
                (Kind::Database, Box::new(source))
            }
            Connection::Smtp { port, tls } => {
                let sink = Mail::listen(*port, *tls, &rigorrun_project::home::mail_certificate()?);
                (Kind::Sink, Box::new(sink.map_err(|it| located(it.into()))?))
            }
            _ => {
                let (positions, reads): (Vec<usize>, Vec<_>) =
                    reads().map(|(at, it)| (at, reads::of_an_api(it))).unzip();
                let on_its_line = |error| on_its_line(project, name, &positions, error);
                let api = self
                    .api(project, connection, reads)
                    .await
                    .map_err(&located)?
                    .map_err(on_its_line)?;
                // It would leave every attempt undetermined, so it is said before the first.
                if let Some(unread) = api.unread().into_iter().next() {
                    return Err(on_its_line(unread));
                }
                self.tools.insert(name.into(), api.tools());
                (Kind::Api, Box::new(api))
            }
        })
    }

    /// The outer error is one of settings, and the inner one of the API.
    pub async fn api(
        &mut self,
        project: &Project,
        connection: &Connection,
        reads: Vec<api::Read>,
    ) -> Result<Result<Api, ApiError>> {
        let address = |written: &String| system_address(written);
        let mut context = |headers| {
            anyhow::Ok(Context {
                folder: project.root().into(),
                headers: self.headers(headers)?,
            })
        };
        match connection {
            Connection::Mcp(config) => {
                let url = config.url.as_ref().map(address).transpose()?;
                let config = api::McpConfig {
                    url,
                    ..config.clone()
                };
                Ok(Api::mcp(&config, &context(&config.headers)?, reads).await)
            }
            Connection::OpenApi(config) => {
                let config = api::OpenApiConfig {
                    base_url: address(&config.base_url)?,
                    ..config.clone()
                };
                Ok(Api::openapi(&config, &context(&config.headers)?, reads).await)
            }
            _ => Err(anyhow!("this is not an MCP or OpenAPI connection")),
        }
    }
}
