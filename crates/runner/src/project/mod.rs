//! A project: `.rigorrun/<id>/` in the user's repository.

mod cases;
mod edit;
mod find;
mod spec;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rigorrun_judge::suggest;

pub(crate) use cases::{Suite, Written};
pub(crate) use edit::{name_for, slug};
pub use find::{all, find};
pub use spec::{AgentSpec, Safety};
pub(crate) use spec::{Connection, Spec, agent_error, top};

use crate::yaml::{Source, shown};

pub(crate) const FOLDER: &str = ".rigorrun";
pub(crate) const FILE: &str = "project.yaml";

pub struct Project {
    pub id: String,
    pub(crate) folder: PathBuf,
    pub(crate) source: Source,
    pub(crate) spec: Spec,
    pub(crate) safety: Safety,
    /// The one connection, and its name.
    pub(crate) connection: (String, Connection),
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::parse(folder, Source::read(&folder.join(FILE))?)
    }

    pub(crate) fn parse(folder: &Path, source: Source) -> Result<Self> {
        let spec = Spec::parse(&source)?;
        if spec.version.is_none() {
            return Err(source.error(&top("version"), "`version` is missing; add `version: 1`"));
        }
        let Some(safety) = spec.safety else {
            let message =
                "`safety` has no default; set it to production, staging, local or ephemeral";
            return Err(source.error(&top("safety"), message));
        };
        let Ok([connection]) = <[_; 1]>::try_from(Vec::from_iter(spec.connections.clone())) else {
            let message =
                "a project needs exactly one connection, such as `desk: { helpdesk: {} }`";
            return Err(source.error(&top("connections"), message));
        };
        Ok(Self {
            id: id_of(folder),
            folder: folder.into(),
            source,
            spec,
            safety,
            connection,
        })
    }

    pub fn location(&self) -> String {
        shown(&self.folder)
    }

    pub fn agents(&self) -> &[AgentSpec] {
        &self.spec.agents
    }

    pub fn count_cases(&self) -> Result<usize> {
        Ok(Suite::read(self)?.cases.len())
    }

    /// The position of the agent called `name`, or of the only one.
    pub(crate) fn agent(&self, name: Option<&str>) -> Result<usize> {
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

    pub(crate) fn runs(&self) -> PathBuf {
        self.folder.join("runs")
    }
}

pub fn id_of(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
