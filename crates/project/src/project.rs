//! A project: `.rigorrun/<id>/` in the user's repository.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rigorrun_agents::ConfigError;
use rigorrun_judge::suggest;
use rigorrun_packs::PackConfig;

use crate::spec::{AgentSpec, Connection, ReadSpec, Safety, Spec, agent_place, top};
use crate::yaml::{SourceFile, shown};

pub const FOLDER: &str = ".rigorrun";
pub const FILE: &str = "project.yaml";

pub struct Project {
    pub id: String,
    pub folder: PathBuf,
    pub source: SourceFile,
    pub spec: Spec,
    pub safety: Safety,
    agents: Vec<AgentSpec>,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::parse(folder, SourceFile::read(&folder.join(FILE))?)
    }

    pub fn parse(folder: &Path, source: SourceFile) -> Result<Self> {
        let spec = Spec::parse(&source)?;
        let agents = spec.agents(&source)?;
        if spec.version.is_none() {
            return Err(source.error(&top("version"), "`version` is missing; add `version: 1`"));
        }
        let Some(safety) = spec.safety else {
            let message =
                "`safety` has no default; set it to production, staging, local or ephemeral";
            return Err(source.error(&top("safety"), message));
        };
        let project = Self {
            id: id_of(folder),
            folder: folder.into(),
            source,
            spec,
            safety,
            agents,
        };
        project.check_connections()?;
        Ok(project)
    }

    fn check_connections(&self) -> Result<()> {
        let spec = &self.spec;
        let invalid = |key, message: &str| Err(self.source.error(&top(key), message));
        if spec.connections.is_empty() {
            return invalid("connections", "a project needs a connection");
        }
        if let Some(pack) = self.pack() {
            if spec.connections.len() > 1 {
                let key = pack.key();
                return invalid(
                    "connections",
                    &format!("a `{key}` connection must be the project's only one"),
                );
            }
            let fixed_keys = [
                ("reads", !spec.reads.is_empty()),
                ("reset", spec.reset.is_some()),
                ("tenancy", spec.tenancy.is_some()),
                (
                    "ignore",
                    !pack.profile().takes_ignore && !spec.ignore.is_empty(),
                ),
            ];
            if let Some((key, _)) = fixed_keys.into_iter().find(|(_, is_given)| *is_given) {
                return invalid(key, "this is fixed for a pack's system; remove it");
            }
        }
        match &spec.tools {
            Some(tools) if !spec.connections.contains_key(tools) => {
                let fix = suggest::instead(tools, spec.connections.keys());
                invalid("tools", &format!("there is no connection `{tools}`; {fix}"))
            }
            _ => Ok(()),
        }
    }

    /// The connection, if this is a pack's project.
    pub fn pack(&self) -> Option<&PackConfig> {
        self.spec
            .connections
            .values()
            .find_map(|connection| match connection {
                Connection::Pack(config) => Some(config),
                Connection::System(_) => None,
            })
    }

    /// Whether the proxy has tools to offer an agent.
    pub fn has_tools(&self) -> bool {
        (self.spec.connections.values()).any(|connection| connection.describe().has_tools)
    }

    /// Checks each read against its connection, and gives it its kind.
    pub fn reads(&self) -> Result<Vec<ReadSpec>> {
        let reads = self.spec.reads.iter().enumerate().map(|(index, fields)| {
            let read = fields.resolve(&self.spec.connections);
            read.map_err(|why| self.source.error(&top("reads").then(index), &why))
        });
        reads.collect()
    }

    pub fn location(&self) -> String {
        shown(&self.folder)
    }

    pub fn agents(&self) -> &[AgentSpec] {
        &self.agents
    }

    /// The position of the agent called `name`, or of the only one.
    pub fn agent(&self, name: Option<&str>) -> Result<usize> {
        let names: Vec<&str> = self.agents().iter().map(|agent| &*agent.name).collect();
        let id = &self.id;
        match (name, &names[..]) {
            (_, []) => bail!("project {id} has no agent: run `rigorrun agent add --black-box URL`"),
            (None, [_]) => Ok(0),
            (None, _) => bail!("say which agent with --agent: {}", names.join(", ")),
            (Some(name), _) => match names.iter().position(|known| *known == name) {
                Some(index) => Ok(index),
                None => {
                    let name = rigorrun_agents::black_box::without_query(name);
                    bail!(
                        "project {id} has no agent `{name}`; {}",
                        suggest::instead(name, &names)
                    )
                }
            },
        }
    }

    /// A pack's project has only this one.
    pub fn first_connection(&self) -> (&String, &Connection) {
        let first = self.spec.connections.first_key_value();
        first.expect("a project without a connection is refused")
    }

    /// The folder that holds `.rigorrun`, where relative paths start.
    pub fn root(&self) -> &Path {
        self.folder.ancestors().nth(2).unwrap_or(&self.folder)
    }

    pub fn runs(&self) -> PathBuf {
        self.folder.join("runs")
    }
}

pub fn agent_error(project: &Project, index: usize, error: &ConfigError) -> anyhow::Error {
    project.source.error(
        &agent_place(index, project.agents[index].kind.key(), error),
        error.message.clone(),
    )
}

pub fn id_of(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
