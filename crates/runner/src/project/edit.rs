//! The commands that change `project.yaml`. Each leaves it whole and valid, or as it was.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rigorrun_agents::driven;
use rigorrun_judge::value::text_of;
use serde_json::{Value, json};

use super::{AgentSpec, Connection, DrivenSpec, Project, Spec};
use crate::home;
use crate::player::{Player, key_hash_file};
use crate::run::DEFAULT_TIMEOUT;
use crate::yaml::{Source, shown};

impl Project {
    /// Probes the agent, then stores it in place of any other of that name.
    pub async fn add_agent(&self, agent: AgentSpec) -> Result<AgentSpec> {
        Ok(self.add_agent_with_advice(agent).await?.0)
    }

    /// Also returns what the probe's answer suggests changing.
    pub async fn add_agent_with_advice(
        &self,
        mut agent: AgentSpec,
    ) -> Result<(AgentSpec, Option<String>)> {
        let advice = self.probe(&agent).await?;
        self.store(&mut agent)?;
        Ok((agent, advice))
    }

    pub async fn probe_agent(&self, name: &str) -> Result<Option<String>> {
        self.probe(&self.agents()[self.agent(Some(name))?]).await
    }

    async fn probe(&self, agent: &AgentSpec) -> Result<Option<String>> {
        let player = Player::from_spec(self, agent, 0)?;
        let probed = player.agent.probe(DEFAULT_TIMEOUT).await;
        probed.map_err(anyhow::Error::msg)?;
        let has_no_tools = self.spec.connections.values().all(|it| {
            matches!(
                it,
                Connection::Sqlite { .. } | Connection::Postgres { .. } | Connection::Smtp { .. }
            )
        });
        let lacking = (player.proxy.is_some() && has_no_tools).then_some(
            "This agent works through the proxy, and the project has no tools to offer there. \
             Before a run, add an MCP, OpenAPI or browser connection.",
        );
        Ok(lacking.map(String::from).or(player.agent.advice()))
    }

    /// A loop cannot be probed. Returns the agent and its key, which is not kept.
    pub fn add_driven_agent(&self, mut agent: AgentSpec) -> Result<(AgentSpec, String)> {
        let (id, key) = (
            format!("agent_{}", home::random_hex(8)),
            format!("rrd_{}", home::random_hex(24)),
        );
        home::replace(&key_hash_file(&id)?, driven::hash(&key).as_bytes())?;
        agent.driven = Some(DrivenSpec { id });
        Player::from_spec(self, &agent, 0)?;
        self.store(&mut agent)?;
        Ok((agent, key))
    }

    fn store(&self, agent: &mut AgentSpec) -> Result<()> {
        if agent.name.is_empty() {
            agent.name = agent.default_name();
        }
        // No option sets these, so none can have meant to drop them.
        if let Some(old) = self.agents().iter().find(|old| old.name == agent.name) {
            agent.proxy = old.proxy;
            if let Some((new, old)) = agent.black_box.as_mut().zip(old.black_box.as_ref()) {
                new.settle_quiet_ms = old.settle_quiet_ms;
            }
        }
        self.merge(json!({ "agents": [agent] }))
    }

    pub fn remove_agent(&self, name: &str) -> Result<()> {
        self.agent(Some(name))?;
        self.rewrite(|project| {
            if let Some(agents) = project["agents"].as_array_mut() {
                agents.retain(|agent| text_of(&agent["name"]) != name);
            }
        })
    }

    pub fn setup(&self, file: &Path) -> Result<()> {
        let source = Source::read(file)?;
        Spec::parse(&source)?;
        self.merge(source.single()?)
    }

    /// Maps are merged, an agent replaces the one with its name, and lists gain what they lack.
    fn merge(&self, spec: Value) -> Result<()> {
        self.rewrite(|project| merge(project, spec))
    }

    pub(crate) fn rewrite(&self, change: impl FnOnce(&mut Value)) -> Result<()> {
        let path = self.source.path.canonicalize()?;
        let lock = home::lock_file("projects")?;
        lock.lock()?;
        // Read again: a probe takes time, and another command may have written meanwhile.
        let source = Source::read(&path)?;
        let mut value = source.single()?;
        change(&mut value);
        Self::parse(&self.folder, source.edited(&value)?)
            .context("the project is unchanged, since this would have broken it")?
            .save()
    }

    pub(super) fn save(&self) -> Result<()> {
        let path = self.source.path.canonicalize()?;
        let permissions = fs::metadata(&path)?.permissions();
        home::replace(&path, self.source.text.as_bytes())
            .and_then(|()| fs::set_permissions(&path, permissions))
            .with_context(|| format!("cannot write {}", shown(&path)))
    }
}

pub(super) fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from.into_iter().filter(|(_, value)| !value.is_null()) {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(into), Value::Array(from)) => {
            for item in from {
                let is_same = |old: &&mut Value| match item.get("name") {
                    Some(name) => old.get("name") == Some(name),
                    None => **old == item,
                };
                match into.iter_mut().find(is_same) {
                    Some(old) => *old = item,
                    None => into.push(item),
                }
            }
        }
        (into, from) => *into = from,
    }
}

/// Safe in a file's name and on a command line.
pub(crate) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}
