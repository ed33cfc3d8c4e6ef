//! The keeper's own side.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use rigorrun_engine::connect::hidden_tools;
use rigorrun_engine::{OfferedTools, StandingProxy};
use rigorrun_generate::Samples;
use rigorrun_io::listen::Listener;
use rigorrun_io::{private_file, random};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::{Connection, CurrentUser, Project, top};
use rigorrun_systems::connector::ConnectContext;
use rigorrun_systems::source::{Filter, Source};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{ANSWER_TIME, Addresses, Keeper, MESSAGES, STOP, is_sink, is_stdio};
use crate::teach::saved::keeper_path;

/// For a demonstration that is never finished.
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_REQUEST_BYTES: u64 = 200;

#[derive(Default)]
struct Kept {
    sinks: Vec<Box<dyn Source>>,
    proxies: Vec<StandingProxy>,
    servers: BTreeMap<String, Addresses>,
}

/// Runs until the demonstration ends. `announce` is given one line, for the process that started it.
pub async fn keep(folder: &Path, announce: impl FnOnce(&str)) -> Result<()> {
    let (project, listener) = (Project::open(folder)?, Listener::bind(0)?);
    let mut kept = match Kept::open(&project).await {
        Ok(kept) => kept,
        Err(error) => {
            announce(&json!(Err::<(), _>(format!("{error:#}"))).to_string());
            return Err(error);
        }
    };
    let keeper = Keeper {
        port: listener.port(),
        key: random::key(24),
        sinks: kept.sinks.iter().map(|it| it.name()).collect(),
        servers: std::mem::take(&mut kept.servers),
    };
    let (path, written) = (keeper_path(&project)?, serde_json::to_vec(&keeper)?);
    private_file::replace(&path, &written)?;
    announce(&json!(Ok::<_, ()>(&keeper)).to_string());
    let started = Instant::now();
    while started.elapsed() < MAX_LIFETIME && fs::read(&path).is_ok_and(|it| it == written) {
        let Ok(Ok((mut stream, _))) = timeout(POLL_INTERVAL, listener.accept()).await else {
            continue;
        };
        match request(&mut stream, &keeper.key).await.as_deref() {
            Some(MESSAGES) => {
                let messages = serde_json::to_vec(&kept.messages().await?)?;
                drop(timeout(ANSWER_TIME, stream.write_all(&messages)).await);
            }
            Some(STOP) => {
                drop(kept);
                break;
            }
            _ => {}
        }
    }
    Ok(())
}

/// `None` without the key.
async fn request(stream: &mut TcpStream, key: &str) -> Option<String> {
    let (mut reader, mut line) = (
        BufReader::new(stream.take(MAX_REQUEST_BYTES)),
        String::new(),
    );
    timeout(POLL_INTERVAL * 4, reader.read_line(&mut line))
        .await
        .ok()?
        .ok()?;
    Some(line.strip_prefix(key)?.trim().into())
}

impl Kept {
    /// It takes no lock, so that other commands can read the system meanwhile.
    async fn open(project: &Project) -> Result<Self> {
        let (mut kept, mut context) = (
            Self::default(),
            ConnectContext::new(project.root(), &CurrentUser),
        );
        context.listen = project.spec.listen();
        let connections = project.spec.connections.iter();
        for (name, connection) in connections.filter(|(_, it)| is_sink(it) || is_stdio(it)) {
            let Connection::System(config) = connection else {
                continue;
            };
            let opened = config
                .open(name, &[], &mut context)
                .await
                .map_err(|error| {
                    let place = top("connections").then(name.as_str());
                    project
                        .source
                        .error(&place, Diagnostic::from_error(error.as_ref()))
                })?;
            let Some(tools) = opened.tools else {
                kept.sinks.push(opened.source);
                continue;
            };
            let mut serve = async |hidden| {
                let offer = OfferedTools {
                    tools: tools.clone(),
                    hidden,
                    is_read_too: false,
                };
                let proxy = StandingProxy::start(&offer).await?;
                let url = proxy.url().to_owned();
                kept.proxies.push(proxy);
                anyhow::Ok(url)
            };
            let hidden = hidden_tools(project, &project.reads()?, name);
            let offered = serve(hidden.iter().map(|call| tools.name_of(call)).collect()).await?;
            let own = serve(Vec::new()).await?;
            kept.servers
                .insert(name.clone(), Addresses { offered, own });
        }
        Ok(kept)
    }

    async fn messages(&mut self) -> Result<Samples> {
        let mut tables = Samples::new();
        for sink in &mut self.sinks {
            sink.advance().await?;
            for table in Vec::from_iter(sink.catalog().keys().cloned()) {
                let rows = sink.select(&table, &Filter::All, usize::MAX).await?;
                tables.insert(table, rows);
            }
        }
        Ok(tables)
    }
}
