//! The options that describe an agent.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, ValueEnum};
use rigorrun_agents::black_box::{Completion, Config, HttpConfig};
use rigorrun_agents::model;
use rigorrun_runner::project::AgentSpec;

use super::{Listing, ProjectChoice};

#[derive(Args)]
#[command(group = ArgGroup::new("kind").required(true))]
pub struct AddAgent {
    /// It takes a ticket at this address, and uses its own tools; may hold ${VARIABLE}
    #[arg(long = "black-box", value_name = "URL", group = "kind")]
    endpoint: Option<String>,
    /// It takes a task at this address, and works through the proxy
    #[arg(long, value_name = "URL", group = "kind", conflicts_with_all = ["claim_path", "body_template", "completion"])]
    http: Option<String>,
    /// Its own loop asks for work; prints its key, once
    #[arg(long, group = "kind", conflicts_with = "BlackBox")]
    pub driven: bool,
    /// It is this model, with the proxy's tools
    #[arg(
        long,
        group = "kind",
        requires = "base_url",
        conflicts_with = "BlackBox"
    )]
    model: Option<String>,
    /// The model's OpenAI-compatible or Anthropic API
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// Which of the two [default: Anthropic's if the address says so]
    #[arg(long, requires = "model", value_parser = ["openai", "anthropic"])]
    api: Option<String>,
    /// The secret that holds the model's API key
    #[arg(long, value_name = "SECRET", requires = "model")]
    key: Option<String>,
    /// The model's instructions; the project's policy follows them
    #[arg(long, value_name = "TEXT", requires = "model")]
    system_prompt: Option<String>,
    /// On the helpdesk twin: the access that the proxy gives it [default: the principal's organisation]
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// An agent of the same name is replaced [default: made from its address, program or model]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    pub project: ProjectChoice,
    #[command(flatten)]
    pub listing: Listing,
    /// It is this program, which reads a task on standard input
    #[arg(last = true, group = "kind", conflicts_with = "BlackBox")]
    command: Vec<String>,
    #[command(flatten)]
    black_box: BlackBox,
}

impl AddAgent {
    pub fn spec(&self) -> Result<AgentSpec> {
        let at = |url: &Option<String>| {
            url.clone()
                .map(|url| self.black_box.clone().at(url))
                .transpose()
        };
        let model = self
            .model
            .clone()
            .zip(self.base_url.clone())
            .map(|(name, base_url)| model::Config {
                name,
                base_url,
                api: self
                    .api
                    .as_ref()
                    .and_then(|api| serde_json::from_value(api.as_str().into()).ok()),
                key: self.key.clone(),
                system_prompt: self.system_prompt.clone(),
            });
        Ok(AgentSpec {
            name: self.name.clone().unwrap_or_default(),
            black_box: at(&self.endpoint)?,
            http: at(&self.http)?.map(|it| HttpConfig {
                endpoint: it.endpoint,
                allowed_hosts: it.allowed_hosts,
                headers: it.headers,
            }),
            command: Some(self.command.clone()).filter(|words| !words.is_empty()),
            model,
            token: self.token.clone(),
            ..AgentSpec::default()
        })
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Black-box options")]
pub struct BlackBox {
    /// Where the answer holds the agent's words [default: message]
    #[arg(long, value_name = "PATH")]
    claim_path: Option<String>,
    /// The agent's own request format, such as '{"text": "{{task.text}}", "id": "{{caseId}}"}'
    #[arg(long, value_name = "JSON")]
    body_template: Option<String>,
    /// Send a header whose whole value is the secret of that name (repeatable)
    #[arg(long, value_name = "NAME=SECRET")]
    header: Vec<String>,
    /// Allow a host off this machine, over https (repeatable)
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// How to tell that the work is over [default: response]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    completion: Option<CompletionMode>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CompletionMode {
    /// The answer ends the work
    Response,
    /// A 202 carries a statusUrl to poll
    Poll,
    /// The work follows the answer, and ends when the system is quiet
    Settle,
}

impl BlackBox {
    pub fn at(self, endpoint: String) -> Result<Config> {
        Ok(Config {
            endpoint,
            headers: headers(&self.header)?,
            allowed_hosts: self.allow_host,
            body_template: self.body_template.map(Into::into),
            claim_path: self.claim_path,
            completion: self.completion.map(|mode| match mode {
                CompletionMode::Response => Completion::Response,
                CompletionMode::Poll => Completion::Poll,
                CompletionMode::Settle => Completion::Settle,
            }),
            ..Config::default()
        })
    }
}

/// Not a value parser: clap would print the argument, which may be a secret.
pub fn headers(written: &[String]) -> Result<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for header in written {
        let (name, secret) = header.split_once('=').context(
            "--header takes a header's name and a secret's name, as in authorization=AGENT_TOKEN",
        )?;
        let earlier = headers.insert(name.trim().into(), secret.trim().into());
        ensure!(earlier.is_none(), "--header names one header twice");
    }
    Ok(headers)
}
