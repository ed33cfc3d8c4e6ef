//! What a project's files say, for showing. Nothing here reaches a system.

use std::collections::BTreeSet;

use anyhow::Result;
use rigorrun_agents::black_box::{check_secret_name, without_query};
use rigorrun_judge::case::Case;
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_judge::template;
use rigorrun_judge::value::text_of;
use rigorrun_twins::TwinKind;
use serde_json::Value;

use crate::project::Project;
use crate::spec::{Connection, Safety};
use crate::suite::Suite;
use crate::yaml::shown;

pub struct Outline {
    pub safety: Safety,
    pub policy: String,
    pub connections: Vec<Connected>,
    /// A command line or a tool's name, and whether it is the latter.
    pub reset: Option<(String, bool)>,
    pub has_tenancy: bool,
    /// It has a database, in which `boundary` can place bait.
    pub takes_bait: bool,
    /// An agent can be given its tools, through the proxy.
    pub has_tools: bool,
    /// Where a pack's twin is, during a run.
    pub twin: Option<String>,
}

pub struct Connected {
    pub name: String,
    /// Its key in the file, such as `sqlite`.
    pub kind: String,
    /// Never holds a credential or a query.
    pub place: String,
}

impl Project {
    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    pub fn pack(&self) -> Option<TwinKind> {
        match self.first_connection().1 {
            Connection::Helpdesk(_) => Some(TwinKind::Helpdesk),
            Connection::Stripe(_) => Some(TwinKind::Stripe),
            _ => None,
        }
    }

    pub fn outline(&self) -> Result<Outline> {
        let written: Value = self.source.single()?;
        let connections: Vec<_> = members(&written["connections"])
            .flat_map(|(name, it)| members(it).map(move |kind| (name, kind)))
            .map(|(name, (kind, settings))| Connected {
                name: name.clone(),
                kind: kind.clone(),
                place: self.place(settings),
            })
            .collect();
        let has = |kinds: &[&str]| connections.iter().any(|it| kinds.contains(&&*it.kind));
        let reset = self.spec.reset.clone();
        let first = connections.first().map(|it| it.place.clone());
        Ok(Outline {
            safety: self.safety,
            policy: self.spec.policy.clone().unwrap_or_default().trim().into(),
            reset: reset.map(|it| match it.call {
                Some(call) => (call, true),
                None => (command_line(&it.command.unwrap_or_default()), false),
            }),
            has_tenancy: self.spec.tenancy.is_some(),
            takes_bait: has(&["sqlite", "postgres"]),
            has_tools: has(&["helpdesk", "stripe", "mcp", "openapi", "browser"]),
            twin: first.filter(|it| self.pack().is_some() && it.starts_with("http")),
            connections,
        })
    }

    fn place(&self, settings: &Value) -> String {
        let given = |key: &&str| !settings[*key].is_null();
        let keys = ["command", "path", "baseUrl", "url", "key", "port"];
        let Some(key) = keys.into_iter().find(given) else {
            let port = self.pack().map(TwinKind::default_port).unwrap_or_default();
            return format!("http://127.0.0.1:{port}");
        };
        let text = text_of(&settings[key]);
        match (key, &settings[key]) {
            ("command", Value::Array(words)) => {
                command_line(&Vec::from_iter(words.iter().map(text_of)))
            }
            ("port", _) if self.pack().is_some() => format!("http://127.0.0.1:{text}"),
            ("port", _) => format!("127.0.0.1:{text}"),
            ("key" | "url", _) if check_secret_name(&text).is_ok() => format!("the secret {text}"),
            ("key", _) => "a secret".into(),
            _ => without_query(&without_passwords(&text)).into(),
        }
    }

    /// The secrets that a run needs: with this agent, or with any.
    pub fn secret_names(&self, agent: Option<&str>) -> Result<BTreeSet<String>> {
        let written: Value = self.source.single()?;
        let agents = written["agents"].as_array().into_iter().flatten();
        let agents = agents.filter(|it| agent.is_none_or(|name| text_of(&it["name"]) == name));
        let mut names = BTreeSet::new();
        gather_secrets("opinion", &written["opinion"], &mut names);
        for part in members(&written["connections"])
            .map(|(_, it)| it)
            .chain(agents)
        {
            gather_secrets("", part, &mut names);
        }
        names.retain(|name| check_secret_name(name).is_ok());
        Ok(names)
    }

    /// Each case, and the file that it is in.
    pub fn cases(&self) -> Result<Vec<(Case, String)>> {
        let cases = Suite::read(self)?.cases.into_iter();
        Ok(cases
            .map(|it| (it.case.clone(), shown(it.path())))
            .collect())
    }

    /// Cheaper than reading them.
    pub fn has_case_files(&self) -> bool {
        std::fs::read_dir(self.folder.join("cases")).is_ok_and(|mut it| it.next().is_some())
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn command_line(words: &[String]) -> String {
    let line = shlex::try_join(words.iter().map(String::as_str));
    without_passwords(&line.unwrap_or_default())
}

/// `holder` is the key under which `settings` is written.
fn gather_secrets(holder: &str, settings: &Value, names: &mut BTreeSet<String>) {
    for (key, value) in members(settings) {
        match (holder, key.as_str(), value) {
            (_, "bodyTemplate" | "laterTemplate", _) => {}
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
            | ("postgres", "url", Value::String(name))
            | ("browser", "login", Value::String(name))
            | ("stripe" | "model" | "opinion", "key", Value::String(name)) => {
                names.insert(name.clone());
            }
            _ => gather_secrets(key, value, names),
        }
    }
}
