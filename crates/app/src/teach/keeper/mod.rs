//! The keeper: a background process that holds the sinks and stdio MCP servers from
//! `teach start` to `teach finish`. Without it, mail would bounce, and a server would lose what it
//! keeps in memory.

mod serve;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rigorrun_generate::Samples;
use rigorrun_io::child;
use rigorrun_project::{Connection, Project};
use rigorrun_systems::SystemConfig;
use rigorrun_systems::api::{CallSettings, McpConfig};
use rigorrun_systems::live::Kind;
use serde::{Deserialize, Serialize};
pub use serve::keep;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::saved::keeper_path;

const ANSWER_TIME: Duration = Duration::from_secs(30);
const GONE: &str = "the process that kept a sink or the MCP server running has ended, so \
                    part of the job may be lost; run `rigorrun teach start` again";
const MESSAGES: &str = "messages";
const STOP: &str = "stop";

/// How to reach it. It writes this to a private file, and ends when that file is gone.
#[derive(Serialize, Deserialize)]
pub(super) struct Keeper {
    port: u16,
    key: String,
    /// The name of each sink, with its port.
    #[serde(default)]
    pub sinks: Vec<String>,
    /// By connection.
    servers: BTreeMap<String, Addresses>,
}

#[derive(Serialize, Deserialize)]
struct Addresses {
    /// With the tools that an agent would be offered.
    offered: String,
    /// With all of them, for our reads.
    own: String,
}

fn is_stdio(connection: &Connection) -> bool {
    matches!(connection, Connection::System(SystemConfig::Mcp(it)) if it.url.is_none())
}

fn is_sink(connection: &Connection) -> bool {
    matches!(connection, Connection::System(it) if it.profile().kind == Kind::Sink)
}

impl Keeper {
    /// `None` if the project has nothing to keep running.
    pub async fn start(project: &Project) -> Result<Option<Self>> {
        let mut connections = project.spec.connections.values();
        if !connections.any(|it| is_stdio(it) || is_sink(it)) {
            return Ok(None);
        }
        let mut command = child::command(std::env::current_exe()?);
        command.args(["teach", "keep"]).arg(&project.folder);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut process = command
            .spawn()
            .context("cannot start a background process")?;
        let output = process.stdout.take().context(GONE)?;
        std::thread::spawn(move || process.wait());
        let first_line = tokio::task::spawn_blocking(|| BufReader::new(output).lines().next());
        let answer: Result<Self, String> =
            serde_json::from_str(&first_line.await?.context(GONE)??)?;
        answer.map(Some).map_err(|why| anyhow!(why))
    }

    pub async fn find(project: &Project) -> Result<Self> {
        let written = fs::read(keeper_path(project)?).context(GONE)?;
        let keeper: Self = serde_json::from_slice(&written).context(GONE)?;
        keeper.ask("").await?;
        Ok(keeper)
    }

    /// Returns once its ports are free. It does nothing if none is running.
    pub async fn stop(project: &Project) -> Result<()> {
        if let Ok(keeper) = Self::find(project).await {
            keeper.ask(STOP).await.ok();
        }
        fs::remove_file(keeper_path(project)?).ok();
        Ok(())
    }

    /// Each server's connection, and the address at which the user can call it.
    pub fn offered(&self) -> Vec<(String, String)> {
        let servers = self.servers.iter();
        servers
            .map(|(name, it)| (name.clone(), it.offered.clone()))
            .collect()
    }

    /// All that has arrived at the sinks since it started, by table.
    pub async fn messages(&self) -> Result<Samples> {
        serde_json::from_slice(&self.ask(MESSAGES).await?).context(GONE)
    }

    async fn ask(&self, request: &str) -> Result<Vec<u8>> {
        let exchange = async {
            let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await?;
            stream
                .write_all(format!("{} {request}\n", self.key).as_bytes())
                .await?;
            let mut answer = Vec::new();
            stream.read_to_end(&mut answer).await.map(|_| answer)
        };
        let answer = tokio::time::timeout(ANSWER_TIME, exchange).await;
        answer.ok().and_then(Result::ok).context(GONE)
    }

    /// The project as it can be opened beside the keeper: its sinks on ports that nobody sends to,
    /// and if `shares_servers`, the kept servers in place of new ones.
    pub fn beside(&self, project: &Project, shares_servers: bool) -> Result<Project> {
        let mut project = Project::open(&project.folder)?;
        for (name, connection) in &mut project.spec.connections {
            match (connection, self.servers.get(name)) {
                (Connection::System(SystemConfig::Smtp(sink)), _) => sink.port = 0,
                (Connection::System(SystemConfig::HttpSink(sink)), _) => sink.port = 0,
                (Connection::System(SystemConfig::Mcp(server)), Some(kept)) if shares_servers => {
                    let calls = CallSettings {
                        args: server.args.clone(),
                        rate: server.rate.clone(),
                        ..CallSettings::default()
                    };
                    *server = McpConfig::new(Some(kept.own.clone()), Vec::new(), calls);
                }
                _ => {}
            }
        }
        Ok(project)
    }
}
