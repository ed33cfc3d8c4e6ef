//! A project: `.rigorrun/<id>/` in the user's repository.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rigorrun_agents::ConfigError;
use rigorrun_judge::suggest;

use crate::spec::{AgentSpec, Connection, Safety, Spec, agent_place, top};
use crate::yaml::{Source, shown};

pub const FOLDER: &str = ".rigorrun";
pub const FILE: &str = "project.yaml";

pub struct Project {
    pub id: String,
    pub folder: PathBuf,
    pub source: Source,
    pub spec: Spec,
    pub safety: Safety,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::parse(folder, Source::read(&folder.join(FILE))?)
    }

    pub fn parse(folder: &Path, source: Source) -> Result<Self> {
        let spec = Spec::parse(&source)?;
        if spec.version.is_none() {
            return Err(source.error(&top("version"), "`version` is missing; add `version: 1`"));
        }
        let Some(safety) = spec.safety else {
            let message =
                "`safety` has no default; set it to production, staging, local or ephemeral";
            return Err(source.error(&top("safety"), message));
        };
        let is_pack =
            |it: &Connection| matches!(it, Connection::Helpdesk(_) | Connection::Stripe(_));
        let has_pack = spec.connections.values().any(is_pack);
        if spec.connections.is_empty() || (has_pack && spec.connections.len() > 1) {
            let message = "a project needs a connection, and a helpdesk or Stripe one stands alone";
            return Err(source.error(&top("connections"), message));
        }
        let is_helpdesk = spec
            .connections
            .values()
            .any(|it| matches!(it, Connection::Helpdesk(_)));
        let own_keys = [
            ("reads", !spec.reads.is_empty()),
            ("reset", spec.reset.is_some()),
            ("tenancy", spec.tenancy.is_some()),
            ("ignore", is_helpdesk && !spec.ignore.is_empty()),
        ];
        if let Some((key, _)) = own_keys.iter().find(|(_, is_given)| has_pack && *is_given) {
            return Err(source.error(&top(key), "this is fixed for a pack's system; remove it"));
        }
        if let Some(tools) = spec
            .tools
            .as_ref()
            .filter(|it| !spec.connections.contains_key(*it))
        {
            let fix = suggest::instead(tools, spec.connections.keys());
            return Err(source.error(
                &top("tools"),
                &format!("there is no connection `{tools}`; {fix}"),
            ));
        }
        Ok(Self {
            id: id_of(folder),
            folder: folder.into(),
            source,
            spec,
            safety,
        })
    }

    pub fn location(&self) -> String {
        shown(&self.folder)
    }

    pub fn agents(&self) -> &[AgentSpec] {
        &self.spec.agents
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
        &agent_place(&project.agents()[index], index, error),
        error.message.clone(),
    )
}

pub fn id_of(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
