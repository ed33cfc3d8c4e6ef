//! The user's own system: databases, MCP servers, HTTP APIs and the mail sink.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rigorrun_agents::black_box::system_address;
use rigorrun_judge::case::{Call, Place};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Outbound, Schema, Tenancy};
use rigorrun_judge::suggest;
use rigorrun_systems::api::{self, Api, ApiError, Context};
use rigorrun_systems::live::{self, Kind, Live, Reset, Settings, schema_of};
use rigorrun_systems::mail::{self, Mail};
use rigorrun_systems::postgres::Postgres;
use rigorrun_systems::scope::Scope;
use rigorrun_systems::source::Source;
use rigorrun_systems::sqlite::Sqlite;
use rigorrun_systems::tools::Tools;
use secrecy::{ExposeSecret, SecretString};

use super::Held;
use crate::project::{Connection, Project, Read, top};
use crate::proxy::Offer;
use crate::{Watcher, secrets};

#[derive(Default)]
pub(crate) struct Opened {
    pub connections: Vec<live::Connection>,
    /// What `init` should say of them.
    pub remarks: Vec<String>,
    /// By connection.
    tools: BTreeMap<String, Arc<dyn Tools>>,
    secrets: Vec<SecretString>,
    held: Held,
}

pub(crate) async fn open(project: &Project, watcher: &Watcher) -> Result<Opened> {
    let spec = &project.spec;
    for (index, read) in spec.reads.iter().enumerate() {
        check_read(read, &spec.connections)
            .map_err(|why| project.source.error(&top("reads").then(index), &why))?;
    }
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
    for (name, connection) in &spec.connections {
        let (kind, source) = opened.source(project, name, connection).await?;
        opened.connections.push(live::Connection {
            name: name.clone(),
            kind,
            source,
        });
    }
    opened.connections.sort_by_key(|connection| connection.kind);
    Ok(opened)
}

fn located(project: &Project, name: &str) -> impl Fn(Error) -> Error {
    move |error| {
        project
            .source
            .error(&top("connections").then(name), &format!("{error:#}"))
    }
}

fn check_read(read: &Read, connections: &BTreeMap<String, Connection>) -> Result<(), String> {
    let is_of_a_call = read.call.is_some()
        || read.table.is_some()
        || read.rows.is_some()
        || !read.key.is_empty()
        || !read.args.is_empty();
    let is_of_tables = [&read.tables, &read.schemas, &read.except]
        .iter()
        .any(|it| !it.is_empty());
    match connections.get(&read.from) {
        None => Err(format!(
            "there is no connection `{}`; {}",
            read.from,
            suggest::instead(&read.from, connections.keys())
        )),
        Some(Connection::Mcp(_) | Connection::OpenApi(_))
            if read.call.is_none() || is_of_tables =>
        {
            Err(
                "a read of an API takes `call`, and may take `args`, `table`, `rows` and `key`"
                    .into(),
            )
        }
        Some(Connection::Postgres { .. } | Connection::Sqlite { .. }) if is_of_a_call => {
            Err("a read of a database takes only `tables`, `schemas` and `except`".into())
        }
        Some(Connection::Smtp { .. }) if is_of_a_call || is_of_tables => {
            Err("a read of mail takes only `from`".into())
        }
        _ => Ok(()),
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
            Some(url) => system_address(url).map_err(Error::msg)?,
            None => format!("{} {:?}", project.root().display(), config.command),
        },
        Connection::OpenApi(config) => system_address(&config.base_url).map_err(Error::msg)?,
        Connection::Smtp { port } => format!("port {port}"),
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
    ) -> Result<(Kind, Box<dyn Source>)> {
        let located = located(project, name);
        let reads =
            || (project.spec.reads.iter().enumerate()).filter(|(_, read)| read.from == name);
        let all = |list: fn(&Read) -> &Vec<String>| {
            reads().flat_map(|(_, it)| list(it).clone()).collect()
        };
        let scope = Scope {
            tables: all(|it| &it.tables),
            schemas: all(|it| &it.schemas),
            except: all(|it| &it.except),
        };
        Ok(match connection {
            Connection::Postgres { url } => {
                let url = self.secret(url).map_err(&located)?;
                self.secrets.extend(passwords_in(url.expose_secret()));
                let source = Postgres::connect(&url, &scope)
                    .await
                    .map_err(|it| located(it.into()))?;
                if !source.left_out().is_empty() {
                    self.remarks.push(format!(
                        "Left out, as the platform's own: {}.",
                        source.left_out().join(", ")
                    ));
                }
                (Kind::Database, Box::new(source))
            }
            Connection::Sqlite { path } => {
                let source = Sqlite::open(&project.root().join(path), &scope);
                (
                    Kind::Database,
                    Box::new(source.map_err(|it| located(it.into()))?),
                )
            }
            Connection::Smtp { port } => (
                Kind::Sink,
                Box::new(Mail::listen(*port).map_err(|it| located(it.into()))?),
            ),
            _ => {
                let (positions, reads): (Vec<usize>, Vec<_>) =
                    reads().map(|(at, it)| (at, api_read(it))).unzip();
                let on_its_line = |ApiError { read, error }| match read {
                    Some(read) => project
                        .source
                        .error(&top("reads").then(positions[read]), &error.to_string()),
                    None => located(error.into()),
                };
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
        let address = |written: &String| system_address(written).map_err(Error::msg);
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

    /// Those that the connections were given.
    pub fn secrets(&self) -> &[SecretString] {
        &self.secrets
    }

    fn secret(&mut self, name: &str) -> Result<SecretString> {
        let secret = secrets::get(name)?;
        self.secrets.push(secret.clone());
        Ok(secret)
    }

    fn headers(&mut self, names: &BTreeMap<String, String>) -> Result<HeaderMap> {
        let header = |(header, secret): (&String, &String)| {
            let mut value = HeaderValue::from_str(self.secret(secret)?.expose_secret())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(header)?, value))
        };
        names.iter().map(header).collect()
    }

    /// Where two connections have a table of one name, the database's is the one that counts.
    pub fn catalog(&self) -> Catalog {
        let catalogs = self
            .connections
            .iter()
            .rev()
            .map(|it| it.source.catalog().clone());
        catalogs.flatten().collect()
    }

    pub fn tenancy(&self, project: &Project) -> Result<Tenancy> {
        let catalog = self.catalog();
        let known = Schema {
            tables: schema_of(&catalog),
            ..Schema::default()
        };
        let on_its_line = |place: Place, why: String| project.source.error(&place, &why);
        for (index, rule) in project.spec.ignore.iter().enumerate() {
            let columns = rule
                .columns
                .iter()
                .try_for_each(|it| known.check_column(&rule.table, it));
            (known.table(&rule.table).and(columns))
                .map_err(|why| on_its_line(top("ignore").then(index), why))?;
        }
        let written = project.spec.tenancy.clone().unwrap_or_default();
        let mut tenancy = written
            .resolve(&catalog, &known)
            .map_err(|it| on_its_line(it.place, it.message))?;
        let has_sink = self.connections.iter().any(|it| it.kind == Kind::Sink);
        if has_sink && tenancy.recipient_column(mail::TABLE).is_none() {
            tenancy.outbound.push(Outbound {
                table: mail::TABLE.into(),
                to: "recipient".into(),
            });
        }
        Ok(tenancy)
    }

    /// The connection that `tools` names, or else the only one that has tools.
    pub fn offer(&self, project: &Project) -> Option<Offer> {
        let spec = &project.spec;
        let only = self.tools.keys().next().filter(|_| self.tools.len() == 1);
        let name = spec.tools.as_ref().or(only)?;
        let reads = || spec.reads.iter().filter(|read| read.from == *name);
        let judges_own = reads()
            .filter(|read| read.judge_only)
            .map(|read| &read.call);
        let reset = spec
            .reset
            .iter()
            .filter(|it| it.from.as_ref().is_none_or(|from| from == name));
        Some(Offer {
            tools: self.tools.get(name)?.clone(),
            hidden: judges_own
                .chain(reset.map(|it| &it.call))
                .flatten()
                .cloned()
                .collect(),
            is_read_too: reads().next().is_some(),
        })
    }

    pub fn covered(&self) -> String {
        let each = self
            .connections
            .iter()
            .filter(|it| !it.source.catalog().is_empty())
            .map(|it| {
                let tables: Vec<&str> = it.source.catalog().keys().map(String::as_str).collect();
                format!("{} in {}", tables.join(", "), it.source.name())
            });
        format!("Every row of {}.", each.collect::<Vec<_>>().join("; "))
    }

    pub fn into_live(self, project: &Project) -> Result<(Live, Vec<SecretString>, Held)> {
        if self.catalog().is_empty() {
            return Err(project.source.error(
                &top("reads"),
                "nothing is read; add a read, or a database with tables",
            ));
        }
        let on_reset = |why: &str| project.source.error(&top("reset"), why);
        let reset = project
            .spec
            .reset
            .clone()
            .map(|reset| match (reset.call, reset.command) {
                (Some(call), None) => Ok(Reset::Call {
                    from: reset.from,
                    call: Call {
                        call,
                        args: reset.args,
                    },
                }),
                (None, Some(words)) if !words.is_empty() => Ok(Reset::Command {
                    words,
                    folder: project.root().into(),
                }),
                _ => Err(on_reset(
                    "a reset is { from, call } or { command: [PROGRAM, …] }",
                )),
            });
        let reset = reset.transpose()?;
        let settings = Settings {
            covered: self.covered() + &ignored(project),
            tenancy: self.tenancy(project)?,
            ignore: project.spec.ignore.clone(),
            reset: reset.clone(),
            journal: Some(project.runs().join("bait.journal")),
        };
        let live = Live::new(self.connections, settings)?;
        if let Some(Reset::Call { from, call }) = reset {
            live.check_call(from.as_deref(), &call.call)
                .map_err(|why| on_reset(&why))?;
        }
        Ok((live, self.secrets, self.held))
    }
}

/// A sentence to follow what was read, or nothing.
pub(crate) fn ignored(project: &Project) -> String {
    let names = project
        .spec
        .ignore
        .iter()
        .flat_map(|rule| match &rule.columns[..] {
            [] => vec![rule.table.clone()],
            columns => columns
                .iter()
                .map(|it| format!("{}.{it}", rule.table))
                .collect(),
        });
    match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => names,
        names => format!(" Ignored: {names}."),
    }
}

fn api_read(read: &Read) -> api::Read {
    let Read {
        call,
        args,
        table,
        rows,
        key,
        ..
    } = read.clone();
    api::Read {
        call: call.unwrap_or_default(),
        args,
        table,
        rows,
        key,
    }
}

/// As written and as decoded: an agent that shares the database may repeat either.
fn passwords_in(address: &str) -> Vec<SecretString> {
    let url = url::Url::parse(address).ok();
    let written = url.as_ref().and_then(|url| url.password());
    let decoded = written.map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
    decoded
        .iter()
        .map(|it| &**it)
        .chain(written)
        .map(SecretString::from)
        .collect()
}
