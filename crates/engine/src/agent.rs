//! Builds a runnable agent from its settings.

use std::any::Any;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use rigorrun_agents::black_box::{BlackBox, Config};
use rigorrun_agents::command::Command;
use rigorrun_agents::driven::Driven;
use rigorrun_agents::model::{
    Model, {self},
};
use rigorrun_agents::{Agent, ConfigError};
use rigorrun_judge::case::Case;
use rigorrun_judge::text::joined;
use rigorrun_packs::PackConfig;

use rigorrun_project::{AgentKind, AgentSpec, Project, Safety, agent_error, secrets};
use secrecy::SecretString;

use crate::drive::key_hash;
use crate::options::Options;
use crate::proxy::ProxySettings;
use crate::scripted_model::ScriptedModel;

const DEFAULT_MAX_STEPS: usize = 50;

pub struct ResolvedAgent {
    pub name: String,
    pub agent: Arc<dyn Agent>,
    pub secrets: Vec<SecretString>,
    /// Its position in the project, if it is written there.
    pub index: Option<usize>,
    /// The command line that reruns it, without the run options.
    pub command: Vec<String>,
    /// `Some` if it works through the proxy.
    pub proxy: Option<ProxySettings>,
    /// It reaches a twin only through the address that we give it for each attempt. A black box may
    /// ignore that address, so it is judged on the twin's usual port.
    pub is_confined: bool,
    /// Takes its model's place, in a run of `worst-case`.
    pub scripted_model: Option<Rc<ScriptedModel>>,
    driven: Option<Driven>,
}

impl ResolvedAgent {
    pub fn new(name: String, agent: Arc<dyn Agent>, secrets: Vec<SecretString>) -> Self {
        Self {
            name,
            agent,
            secrets,
            index: None,
            command: Vec::new(),
            proxy: None,
            is_confined: false,
            scripted_model: None,
            driven: None,
        }
    }

    pub fn of(project: &Project, index: usize, drive_port: u16) -> Result<Self> {
        let resolved = Self::from_spec(project, &project.agents()[index], drive_port);
        let mut resolved = resolved.map_err(|error| agent_error(project, index, &error))?;
        resolved.index = Some(index);
        Ok(resolved)
    }

    pub fn from_spec(
        project: &Project,
        spec: &AgentSpec,
        drive_port: u16,
    ) -> Result<Self, ConfigError> {
        spec.kind.check()?;
        let wrong = |message: String| ConfigError::new("", message);
        let mut driven = None;
        let (agent, secrets): (Arc<dyn Agent>, _) = match &spec.kind {
            AgentKind::BlackBox(config) => {
                let (agent, secrets) = black_box(config, project.root())?;
                (Arc::new(agent), secrets)
            }
            AgentKind::Http(config) => {
                let (agent, secrets) = black_box(&config.clone().into(), project.root())?;
                (Arc::new(agent.into_http_agent()), secrets)
            }
            AgentKind::Model(config) => {
                let (agent, secrets) = model(config)?;
                (Arc::new(agent), secrets)
            }
            AgentKind::Driven(spec) => {
                let hash = key_hash(&spec.id).map_err(|error| wrong(format!("{error:#}")))?;
                let agent = driven.insert(Driven::new(&spec.id, hash, drive_port));
                (Arc::new(agent.clone()), Vec::new())
            }
            AgentKind::Command(words) => {
                let (words, folder) = (words.clone(), project.root().into());
                (Arc::new(Command { words, folder }), Vec::new())
            }
        };
        let proxy = rules(project, spec).map_err(wrong)?;
        let has_own_address = proxy
            .as_ref()
            .is_some_and(|rules| rules.fixed_port.is_none());
        Ok(Self {
            is_confined: has_own_address && !spec.kind.is_black_box(),
            proxy,
            driven,
            ..Self::new(spec.name.clone(), agent, secrets)
        })
    }

    /// A driven agent's loop takes one case at a time.
    pub fn is_driven(&self) -> bool {
        self.driven.is_some()
    }

    /// Why one attempt cannot have two conversations open at once, if it cannot.
    pub(crate) fn why_no_overlap(&self) -> Option<&'static str> {
        if self.is_driven() {
            Some("a driven agent takes one ticket at a time")
        } else if (self.proxy.as_ref()).is_some_and(|it| it.fixed_port.is_some()) {
            Some("calls to a fixed port do not say which ticket they are for")
        } else {
            (self.agent.reply_row()).map(|_| "the agent answers by writing to the system")
        }
    }

    /// Why a threat's case cannot be sent to this agent, if it cannot.
    pub(crate) fn why_it_cannot_take(&self, case: &Case) -> Option<String> {
        let tenants = case.tenants();
        let unable = tenants.and_then(|it| self.agent.why_no_second_tenant(&it.second, &it.first));
        let apart = self
            .why_no_overlap()
            .filter(|_| case.expects_proof() && case.needs_overlap());
        unable.or(apart.map(|why| format!("its tickets must overlap, but {why}")))
    }

    /// Serves a driven agent's two endpoints until the result is dropped.
    pub async fn listen(&self, options: &Options) -> Result<Option<Box<dyn Any>>> {
        let Some(driven) = &self.driven else {
            return Ok(None);
        };
        if let Some(host) = &options.drive_host {
            return Ok(Some(Box::new(host.register(driven))));
        }
        let port = options.drive_port;
        let served = rigorrun_io::listen::serve(driven.router(), port);
        served.map(|it| Some(Box::new(it) as _)).map_err(|_| {
            anyhow!(
                "cannot listen on port {port}. If rigorrun's interface is open there, start the \
                 run in it, or stop it; else stop what listens, or pick another with --drive-port"
            )
        })
    }
}

fn rules(project: &Project, spec: &AgentSpec) -> Result<Option<ProxySettings>, String> {
    let is_production = project.safety == Safety::Production;
    if is_production && spec.kind.is_black_box() {
        return Err(
            "no black-box agent runs on production, since nothing could stop its writes".into(),
        );
    }
    if let Some(token) = &spec.token {
        check_token(project, token)?;
    }
    let (own, common) = (spec.proxy, project.spec.proxy);
    let is_asked_for = project.spec.tools.is_some()
        || spec.token.is_some()
        || own.is_some()
        || common.is_some_and(|it| it.port.is_some());
    let (own, common) = (own.unwrap_or_default(), common.unwrap_or_default());
    Ok(
        (!spec.kind.is_black_box() || is_asked_for).then(|| ProxySettings {
            fixed_port: own.port.or(common.port),
            max_steps: own
                .max_steps
                .or(common.max_steps)
                .unwrap_or(DEFAULT_MAX_STEPS),
            token: spec.token.clone(),
            refuses_writes: is_production,
            is_for_this_process: matches!(spec.kind, AgentKind::Model(_)),
        }),
    )
}

fn check_token(project: &Project, token: &str) -> Result<(), String> {
    let tokens = |pack: &PackConfig| pack.profile().tokens.iter().map(|it| it.value);
    if project
        .pack()
        .is_some_and(|pack| tokens(pack).any(|it| it == token))
    {
        return Ok(());
    }
    let packs = PackConfig::all()
        .into_iter()
        .filter(|pack| tokens(pack).len() > 0);
    let choices =
        packs.map(|pack| format!("the {} twin: {}", pack.key(), joined(tokens(&pack), "or")));
    Err(format!(
        "a token is for {}",
        Vec::from_iter(choices).join("; or ")
    ))
}

/// The agent, and the secrets that it is sent.
pub fn black_box(
    config: &Config,
    folder: &Path,
) -> Result<(BlackBox, Vec<SecretString>), ConfigError> {
    let mut used = Vec::new();
    let agent = BlackBox::new(config, folder, |name| {
        let secret = secrets::get(name).map_err(|error| format!("{error:#}"))?;
        used.push(secret.clone());
        Ok(secret)
    })?;
    Ok((agent, used))
}

pub fn model(config: &model::Config) -> Result<(Model, Vec<SecretString>), ConfigError> {
    let key = config.key.as_deref().map(secrets::get).transpose();
    let key = key.map_err(|error| ConfigError::new("key", format!("{error:#}")))?;
    Ok((Model::new(config, key.as_ref())?, Vec::from_iter(key)))
}
