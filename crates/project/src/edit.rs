//! The commands that change `project.yaml`. Each leaves it whole and valid, or as it was.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rigorrun_io::private_file;
use rigorrun_judge::value::text_of;
use serde_json::{Value, json};

use crate::home;
use crate::project::Project;
use crate::spec::{AgentKind, AgentSpec, Spec};
use crate::yaml::{SourceFile, shown};

impl Project {
    /// Replaces any agent of the same name.
    pub fn store_agent(&self, agent: &mut AgentSpec) -> Result<()> {
        if agent.name.is_empty() {
            agent.name = agent.kind.default_name();
        }
        // Keep the settings that no option can set.
        if let Some(old) = self.agents().iter().find(|old| old.name == agent.name) {
            agent.proxy = old.proxy;
            if let (AgentKind::BlackBox(new), AgentKind::BlackBox(old)) =
                (&mut agent.kind, &old.kind)
            {
                new.settle_quiet_ms = old.settle_quiet_ms;
            }
        }
        self.merge(json!({ "agents": [agent] }))
    }

    /// The reset's `from` stays, and so do its `args` if the tool is the same.
    pub fn set_reset_call(&self, call: &str) -> Result<()> {
        self.rewrite(|project| {
            let mut reset = project["reset"].as_object().cloned().unwrap_or_default();
            let is_same = project["reset"]["call"] == call;
            reset.retain(|key, _| is_same || key == "from");
            reset.insert("call".into(), call.into());
            project["reset"] = reset.into();
        })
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
        let source = SourceFile::read(file)?;
        Spec::parse(&source)?.agents(&source)?;
        let spec: Value = source.single()?;
        let removes_users = spec.pointer("/tenancy/users") == Some(&Value::Null);
        self.rewrite(|project| {
            merge(project, spec);
            let tenancy = project.get_mut("tenancy").and_then(Value::as_object_mut);
            if let Some(keys) = tenancy.filter(|_| removes_users) {
                keys.shift_remove("users");
            }
        })
    }

    /// Maps are merged, an agent or an operation replaces the one with its name, a command line is
    /// replaced whole, and other lists gain what they lack.
    fn merge(&self, spec: Value) -> Result<()> {
        self.rewrite(|project| merge(project, spec))
    }

    pub fn rewrite(&self, change: impl FnOnce(&mut Value)) -> Result<()> {
        self.edit_file(|source| {
            let mut value = source.single()?;
            change(&mut value);
            source.edited(&value)
        })
    }

    pub(crate) fn edit_file(
        &self,
        edit: impl FnOnce(&SourceFile) -> Result<SourceFile>,
    ) -> Result<()> {
        let path = self.source.path.canonicalize()?;
        let lock = home::lock_file("projects")?;
        lock.lock()?;
        // Read again: a probe takes time, and another command may have written meanwhile.
        Self::parse(&self.folder, edit(&SourceFile::read(&path)?)?)
            .context("the project is unchanged, since this would have broken it")?
            .save()
    }

    pub fn save(&self) -> Result<()> {
        let path = self.source.path.canonicalize()?;
        let permissions = fs::metadata(&path)?.permissions();
        private_file::replace(&path, self.source.text.as_bytes())
            .and_then(|()| fs::set_permissions(&path, permissions))
            .with_context(|| format!("cannot write {}", shown(&path)))
    }
}

pub fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from.into_iter().filter(|(_, value)| !value.is_null()) {
                let is_command_line =
                    value.is_array() && ["run", "command"].contains(&key.as_str());
                match into.entry(key).or_insert(Value::Null) {
                    old if is_command_line => *old = value,
                    old => merge(old, value),
                }
            }
        }
        (Value::Array(into), Value::Array(from)) => {
            for item in from {
                let is_same = |old: &&mut Value| match item.get("name") {
                    Some(name) => {
                        old.get("name") == Some(name) && old.get("table") == item.get("table")
                    }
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
