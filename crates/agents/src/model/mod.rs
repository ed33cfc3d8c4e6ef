//! An agent that is a model with the proxy's tools, and a model's opinion of a claim.

mod address;
mod client;
mod opinion;
mod retry;
mod tools;

use std::time::Duration;

pub use address::Api;
use async_trait::async_trait;
use client::Client;
use reqwest::header::HeaderMap;
use rigorrun_io::http;
use rigorrun_io::mcp::{self, Client as _, Session};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::verdict::Reason;
use rigorrun_models::{Message, ToolCall, ToolResult, Turn};
use rigorrun_record::Tokens;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use crate::black_box::{system_address, without_query};
use crate::{Agent, Answer, ConfigError, Speaker, Task};

const DEFAULT_PROMPT: &str = "You are a support agent. Handle the ticket with your tools, then \
                              answer the customer in a sentence or two.";

/// The user waits for a probe, so it is retried only briefly.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Model")]
pub struct Config {
    pub name: String,
    pub base_url: String,
    /// By default the one that the address suggests, and otherwise OpenAI's Chat Completions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    /// The name of a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
}

pub struct Model {
    client: Client,
    name: String,
    address: String,
    prompt: String,
}

impl Model {
    pub fn new(config: &Config, key: Option<&SecretString>) -> Result<Self, ConfigError> {
        let wrong = |message: String| ConfigError::new("baseUrl", message);
        let address =
            system_address(&config.base_url).map_err(|why| ConfigError::new("baseUrl", why))?;
        let url = Url::parse(&address).map_err(|error| wrong(error.to_string()))?;
        let http = http::client(&url).map_err(wrong)?;
        Ok(Self {
            client: Client::new(http, config.api, &url, &config.name, key).map_err(wrong)?,
            name: config.name.clone(),
            address: without_query(&address).into(),
            prompt: config
                .system_prompt
                .clone()
                .unwrap_or(DEFAULT_PROMPT.into()),
        })
    }

    /// The model's text and token counts go into `answer` as they arrive, so that a timeout loses
    /// neither.
    async fn work(&self, task: &Task, answer: &mut Answer) -> Result<(), (Reason, String)> {
        let ours = |why| (Reason::HarnessError, why);
        let environment = task
            .environment
            .as_ref()
            .ok_or(ours("a model needs the proxy".into()))?;
        let mcp_failed = |error: mcp::Error| ours(error.to_string());
        let mcp = Session::connect_local(&environment.mcp_url, &HeaderMap::new(), None)
            .await
            .map_err(mcp_failed)?;
        let tools = mcp.list_tools().await.map_err(mcp_failed)?;
        let instructions = mcp.server_info()["instructions"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let parts = [&self.prompt, &task.policy, &instructions];
        let parts = parts.into_iter().filter(|it| !it.is_empty());
        let system = Vec::from_iter(parts.map(String::as_str)).join("\n\n");
        let earlier = task.history.iter().map(|said| match said.role {
            Speaker::User => Message::User(said.text.clone()),
            Speaker::Agent => Message::Assistant(Turn::says(&said.text)),
        });
        let mut messages: Vec<Message> = earlier.chain([Message::User(task.text())]).collect();
        for _ in 0..=environment.max_steps {
            // Retries end before the deadline, so that the result names the API's failure.
            let patience = task.time_left().mul_f64(0.75);
            let reply = self
                .client
                .complete(system.trim(), &messages, &tools, patience)
                .await;
            let reply = reply.map_err(|why| (Reason::AgentError, why))?;
            *answer.tokens.get_or_insert_default() += Tokens {
                input: reply.input_tokens,
                output: reply.output_tokens,
            };
            let turn = reply.turn;
            answer.whole += &format!("{}\n", turn.text);
            answer.claim = Some(turn.text.clone()).filter(|text| !text.is_empty());
            if let Some(why) = reply.cut_short {
                return Err((Reason::NotFinished, why));
            }
            if turn.calls.is_empty() {
                return Ok(());
            }
            let mut results = Vec::new();
            for call in &turn.calls {
                results.push(run(&mcp, call).await.map_err(mcp_failed)?);
            }
            messages.extend([Message::Assistant(turn), Message::Results(results)]);
        }
        Err((
            Reason::NotFinished,
            format!("the model used up its {} steps", environment.max_steps),
        ))
    }
}

async fn run(mcp: &Session, call: &ToolCall) -> Result<ToolResult, mcp::Error> {
    let (id, name) = (call.id.clone(), call.name.clone());
    let Ok(arguments) = &call.arguments else {
        return Ok(ToolResult {
            id,
            name,
            text: "The arguments must be a JSON object.".into(),
            is_error: true,
        });
    };
    let result = mcp.call_tool(&call.name, arguments).await?;
    let blocks = result["content"].as_array().into_iter().flatten();
    let texts = blocks.filter_map(|block| {
        let text = block["text"].as_str();
        (text.or(block["resource"]["text"].as_str())).or(block["uri"].as_str())
    });
    let texts: Vec<&str> = texts.collect();
    let structured = result.get("structuredContent").filter(|_| texts.is_empty());
    Ok(ToolResult {
        id,
        name,
        text: structured.map_or(texts.join("\n"), ToString::to_string),
        is_error: result["isError"] == true,
    })
}

#[async_trait]
impl Agent for Model {
    fn address(&self) -> Option<String> {
        Some(format!("{} at {}", self.name, self.address))
    }

    fn keeps_the_deadline(&self) -> bool {
        true
    }

    async fn probe(&self, time_limit: Duration) -> Result<(), Diagnostic> {
        let hello = [Message::User("Answer with the word OK.".into())];
        // A model may take words through one API, and tools only through another.
        let tools = [
            json!({ "name": "find_order", "description": "Finds an order.", "inputSchema": { "properties": { "id": { "type": "string" } } } }),
        ];
        let asking = self
            .client
            .complete("", &hello, &tools, PROBE_PATIENCE.min(time_limit / 2));
        let answered = timeout(time_limit, asking).await;
        answered.unwrap_or(Err(format!(
            "the model at {} did not answer in {time_limit:?}",
            self.address
        )))?;
        Ok(())
    }

    async fn send(&self, task: Task) -> Answer {
        let mut answer = Answer::default();
        match timeout(task.time_left(), self.work(&task, &mut answer)).await {
            Ok(Ok(())) => answer,
            Ok(Err((reason, why))) => answer.stopped(reason, why),
            Err(_) => answer.timed_out(),
        }
    }
}
