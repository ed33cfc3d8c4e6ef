//! Adding and editing agents: check that one answers, and store it.

use anyhow::{Result, bail, ensure};
use rigorrun_agents::black_box::{self, Preview, check_secret_name};
use rigorrun_agents::{Task, driven};
use rigorrun_engine::DEFAULT_TIMEOUT;
use rigorrun_engine::agent::ResolvedAgent;
use rigorrun_engine::drive::key_hash_file;
use rigorrun_io::child::SECRET_PREFIX;
use rigorrun_io::{private_file, random};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::text_of;
use rigorrun_project::form_edit::{FormEdit, Shape};
use rigorrun_project::secrets::{self, Fresh, Store};
use rigorrun_project::{AgentKind, AgentSpec, Project};
use secrecy::SecretString;
use serde_json::{Value, json};

use crate::tickets;

const NO_TOOLS: &str = "This agent works through the proxy, and the project has no tools to offer \
    there. Before a run, add an MCP, OpenAPI or browser connection.";

pub struct AddedAgent {
    pub agent: AgentSpec,
    /// A driven agent's new key. Only its hash is stored.
    pub key: Option<String>,
    /// What the probe's answer suggests changing.
    pub advice: Option<Diagnostic>,
}

/// Probes the agent, then stores it in place of any other of that name. A driven agent cannot be
/// probed, and gets a key instead.
pub async fn add(project: &Project, mut agent: AgentSpec) -> Result<AddedAgent> {
    let (key, advice) = match make_key(project, &agent)? {
        None => (None, probe(project, &agent).await?),
        key => (key, None),
    };
    project.store_agent(&mut agent)?;
    Ok(AddedAgent { agent, key, advice })
}

/// `None` unless the agent is driven.
fn make_key(project: &Project, agent: &AgentSpec) -> Result<Option<String>> {
    let AgentKind::Driven(spec) = &agent.kind else {
        return Ok(None);
    };
    let key = format!("rrd_{}", random::key(24));
    private_file::replace(&key_hash_file(&spec.id)?, driven::hash(&key).as_bytes())?;
    ResolvedAgent::from_spec(project, agent, 0).map_err(|error| error.message)?;
    Ok(Some(key))
}

/// A secret's value, as it was typed in an agent's form.
pub struct TypedSecret {
    /// Where the agent's settings name it.
    pub path: String,
    /// Its name is made of this, if it has none yet.
    pub purpose: String,
    pub value: SecretString,
}

fn spec_of(project: &Project, edit: &FormEdit) -> Result<AgentSpec> {
    let (edited, name) = (project.with_edit(edit)?, text_of(edit.value("name")));
    Ok(edited.agents()[edited.agent(Some(&name))?].clone())
}

/// Refuses an edit that would send a stored secret to another server than before.
pub fn check_secrets_stay(edit: &FormEdit, typed: &[TypedSecret]) -> Result<()> {
    let origin = |address: &str| String::from_iter(address.split_inclusive('/').take(3));
    let has_moved = |path: &&str| {
        let [old, new] = [edit.text(path, Shape::Text), text_of(edit.value(path))];
        !edit.value(path).is_null()
            && origin(&old).trim_end_matches('/') != origin(&new).trim_end_matches('/')
    };
    let mut kept = edit.clone();
    typed.iter().for_each(|it| kept.set(&it.path, Value::Null));
    let names = Vec::from_iter(kept.secret_names());
    let addresses = ["blackBox/endpoint", "http/endpoint", "model/baseUrl"];
    ensure!(
        edit.is_new() || names.is_empty() || !addresses.iter().any(has_moved),
        "The address is another server's, which would get what is stored as `{}`. Type a new \
         value, or confirm that it may have this one.",
        names.join("`, `")
    );
    Ok(())
}

/// Saves a new agent or an edited one. A secret that it names already keeps its name, and gets its
/// new value only once the agent is saved. A driven agent keeps its key.
pub async fn save(
    project: &Project,
    mut edit: FormEdit,
    typed: Vec<TypedSecret>,
    probes: bool,
) -> Result<AddedAgent> {
    let (mut probed, mut fresh, mut replaced) = (edit.clone(), Vec::new(), Vec::new());
    for TypedSecret {
        path,
        purpose,
        value,
    } in typed
    {
        let secret = Fresh::holding(&purpose, &value)?;
        probed.set(&path, secret.name.as_str().into());
        // A secret that the agent names elsewhere too, as for another tenant, keeps its value.
        let is_its_own =
            |it: &&str| check_secret_name(it).is_ok() && !probed.secret_names().contains(*it);
        match edit.value(&path).as_str().filter(is_its_own) {
            Some(name) => {
                ensure!(
                    secrets::store_of(name)? != Some(Store::Environment),
                    "{SECRET_PREFIX}{name} is set, and would hide the new value; change it there"
                );
                replaced.push((name.to_owned(), value, secret));
            }
            None => {
                edit.set(&path, secret.name.as_str().into());
                fresh.push(secret);
            }
        }
    }
    let agent = spec_of(project, &probed)?;
    let (key, advice) = match agent.kind.is_driven() {
        true if edit.is_new() => (make_key(project, &agent)?, None),
        false if probes => (None, probe(project, &agent).await?),
        _ => (None, None),
    };
    project.save_edit(&edit)?;
    fresh.into_iter().for_each(Fresh::keep);
    for (name, value, _only_for_the_probe) in replaced {
        secrets::set(&name, &value)?;
    }
    Ok(AddedAgent { agent, key, advice })
}

/// The path of a header that a black box gets with one tenant's tickets. The tenant is added if it is new.
pub fn tenant_header(edit: &mut FormEdit, tenant: &str, header: &str) -> String {
    const PATH: &str = "blackBox/auth/principals";
    let mut entries = edit.value(PATH).as_array().cloned().unwrap_or_default();
    let is_its = |it: &Value| {
        text_of(&it["tenant"]) == tenant && it["user"].is_null() && it["role"].is_null()
    };
    let index = entries.iter().position(is_its).unwrap_or(entries.len());
    if index == entries.len() {
        entries.push(json!({ "tenant": tenant }));
        edit.set(PATH, entries.into());
    }
    let path = format!("{PATH}/{index}/headers");
    let mut written = edit
        .value(&path)
        .as_object()
        .into_iter()
        .flat_map(|it| it.keys());
    let written = written.find(|it| it.eq_ignore_ascii_case(header));
    format!("{path}/{}", written.map_or(header, String::as_str))
}

/// The request that a black box would get for the project's first case, and that case's title.
/// Nothing is sent or stored.
pub fn preview(
    project: &Project,
    mut edit: FormEdit,
    typed: &[TypedSecret],
) -> Result<(Preview, Option<String>)> {
    typed
        .iter()
        .for_each(|it| edit.set(&it.path, "SECRET".into()));
    let AgentKind::BlackBox(config) = spec_of(project, &edit)?.kind else {
        bail!("only a black box has a request to show");
    };
    let case = project.sample_case();
    let task = case.as_ref().map(|case| {
        let in_words = |text: &String| tickets::of_case(case, text);
        let mut task = Task {
            instruction: in_words(&case.instruction),
            inputs: case.inputs.clone(),
            policy: project.outline().policy,
            principal: case.principal.clone(),
            ..Task::default()
        };
        let inputs = task.inputs.values_mut().filter_map(|it| match it {
            Value::String(text) => Some(text),
            _ => None,
        });
        let keys =
            (task.principal.iter_mut()).flat_map(|it| [&mut it.tenant, &mut it.user, &mut it.role]);
        inputs
            .chain(keys.flatten())
            .for_each(|text| *text = in_words(text));
        task
    });
    let request = black_box::preview(&config, task).map_err(|error| error.message)?;
    Ok((request, case.map(|it| it.title.unwrap_or(it.id))))
}

pub async fn probe_named(project: &Project, name: &str) -> Result<Option<Diagnostic>> {
    probe(project, &project.agents()[project.agent(Some(name))?]).await
}

/// Returns advice for the user, if there is any.
async fn probe(project: &Project, spec: &AgentSpec) -> Result<Option<Diagnostic>> {
    let resolved = ResolvedAgent::from_spec(project, spec, 0).map_err(|error| error.message)?;
    resolved.agent.probe(DEFAULT_TIMEOUT).await?;
    if resolved.proxy.is_some() && !project.has_tools() {
        return Ok(Some(NO_TOOLS.into()));
    }
    Ok(resolved.agent.advice())
}
