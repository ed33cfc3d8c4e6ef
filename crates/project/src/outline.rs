//! What a project's files say, for showing. Nothing here reaches a system.

use std::collections::BTreeSet;

use anyhow::Result;
use rigorrun_agents::black_box::{check_secret_name, without_query};
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_judge::template;
use rigorrun_judge::value::text_of;
use rigorrun_systems::SystemConfig;
use rigorrun_systems::connector::Address;
use rigorrun_systems::live::Kind;
use serde_json::Value;

use crate::project::Project;
use crate::spec::{Connection, Safety};

pub struct Outline {
    pub safety: Safety,
    pub policy: String,
    pub connections: Vec<ConnectionOutline>,
    pub has_reset: bool,
    pub has_tenancy: bool,
    /// It has a database in which `boundary` can place bait, or an API with its tenants' credentials.
    pub takes_bait: bool,
    /// An agent can be given its tools, through the proxy.
    pub has_tools: bool,
}

pub struct ConnectionOutline {
    pub name: String,
    /// Its key in the file, such as `sqlite`.
    pub kind: &'static str,
    /// Never holds a credential or a query.
    pub address: String,
}

impl Project {
    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    pub fn outline(&self) -> Outline {
        let connections =
            self.spec
                .connections
                .iter()
                .map(|(name, connection)| ConnectionOutline {
                    name: name.clone(),
                    kind: connection.key(),
                    address: masked_address(connection.describe().address),
                });
        let takes_bait = |connection: &Connection| match connection {
            Connection::System(SystemConfig::Mcp(it)) => !it.tenants.is_empty(),
            Connection::System(SystemConfig::OpenApi(it)) => !it.tenants.is_empty(),
            Connection::System(it) => it.profile().kind == Kind::Database,
            Connection::Pack(_) => false,
        };
        Outline {
            safety: self.safety,
            policy: self.spec.policy.clone().unwrap_or_default().trim().into(),
            connections: connections.collect(),
            has_reset: self.spec.reset.is_some(),
            has_tenancy: self.spec.tenancy.is_some(),
            takes_bait: self.spec.connections.values().any(takes_bait),
            has_tools: self.has_tools(),
        }
    }

    /// The secrets that a run needs: with this agent, or with any.
    pub fn secret_names(&self, agent: Option<&str>) -> Result<BTreeSet<String>> {
        let written: Value = self.source.single()?;
        let agents = written["agents"].as_array().into_iter().flatten();
        let agents = agents.filter(|it| agent.is_none_or(|name| text_of(&it["name"]) == name));
        let connections = self.spec.connections.values();
        let mut names = BTreeSet::from_iter(connections.flat_map(|it| it.describe().secret_names));
        gather_secrets("opinion", &written["opinion"], &mut names);
        agents.for_each(|agent| gather_secrets("", agent, &mut names));
        names.retain(|name| check_secret_name(name).is_ok());
        Ok(names)
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn masked_address(address: Address) -> String {
    match address {
        Address::Plain(text) => without_query(&without_passwords(&text)).into(),
        Address::Secret(name) if check_secret_name(&name).is_ok() => format!("the secret {name}"),
        // The user may have typed the value in place of its name.
        Address::Secret(_) => "a secret".into(),
        Address::Command(words) => command_line(&words),
    }
}

fn command_line(words: &[String]) -> String {
    let line = shlex::try_join(words.iter().map(String::as_str));
    without_passwords(&line.unwrap_or_default())
}

/// Finds the secrets that an agent's or a model's settings name. `parent` is the key above them.
pub(crate) fn gather_secrets(parent: &str, settings: &Value, names: &mut BTreeSet<String>) {
    for (key, value) in members(settings) {
        match (parent, key.as_str(), value) {
            (_, "bodyTemplate" | "laterTemplate" | "laterHeaders", _) => {}
            (_, "open", _) => {
                let placeholders = template::names(value);
                let secrets = placeholders
                    .iter()
                    .filter_map(|it| it.strip_prefix("secret."));
                names.extend(secrets.map(String::from));
            }
            (_, _, Value::Array(items)) => {
                items.iter().for_each(|it| gather_secrets(key, it, names))
            }
            ("headers", _, Value::String(name))
            | ("tls", "clientKey", Value::String(name))
            | ("model" | "opinion", "key", Value::String(name)) => {
                names.insert(name.clone());
            }
            _ => gather_secrets(key, value, names),
        }
    }
}
