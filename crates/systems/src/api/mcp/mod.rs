//! Calling the tools of an MCP server.

mod connection;
mod inbox;
mod oauth;

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use rigorrun_io::redact::KnownSecrets;
use rigorrun_judge::value::Row;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;

use super::caller::{Answer, Caller, Effect, Operation, Parameter, json_or_text};
use super::columns;
use super::config::{Capability, Context, McpConfig};
use super::document::Document;
use super::retry::{Purpose, Retrier};
use crate::SystemError;
use crate::tools::Access;
use crate::upstream::Upstream;
use connection::Connection;
pub use oauth::OAuthConfig;

pub(super) struct Mcp {
    own: Arc<Connection>,
    tools: Vec<Operation>,
    config: McpConfig,
    context: Context,
    retrier: Retrier,
    /// A session for each set of credentials and capabilities that an agent has sent.
    agents: Mutex<Vec<(HeaderMap, Row, Arc<Connection>)>>,
}

impl Mcp {
    pub async fn connect(config: &McpConfig, context: &Context) -> Result<Self, SystemError> {
        let own = Connection::open(config, context, own_capabilities(config)).await?;
        Ok(Self {
            tools: own.tools().await?.iter().filter_map(tool).collect(),
            own: Arc::new(own),
            config: config.clone(),
            context: context.clone(),
            retrier: Retrier::default(),
            agents: Mutex::default(),
        })
    }

    async fn connection(
        &self,
        credentials: &HeaderMap,
        capabilities: &Row,
    ) -> Result<Arc<Connection>, SystemError> {
        if self.config.url.is_none() || credentials.is_empty() && capabilities.is_empty() {
            return Ok(self.own.clone());
        }
        let mut agents = self.agents.lock().await;
        let mut known = agents.iter();
        if let Some((.., found)) = known.find(|it| (&it.0, &it.1) == (credentials, capabilities)) {
            return Ok(found.clone());
        }
        let mut context = self.context.clone();
        if !credentials.is_empty() {
            context.headers.clone_from(credentials);
            context.oauth = None;
        }
        let opened = Connection::open(&self.config, &context, capabilities.clone()).await?;
        let opened = Arc::new(opened);
        agents.push((credentials.clone(), capabilities.clone(), opened.clone()));
        Ok(opened)
    }
}

/// A server that we start has one session, which begins before any agent says what it can answer.
fn own_capabilities(config: &McpConfig) -> Row {
    let listed = config.capabilities.as_deref();
    let listed = listed.unwrap_or(&[Capability::Elicitation]).iter();
    let entry = |capability: &Capability| match capability {
        Capability::Elicitation => ("elicitation".into(), json!({ "form": {} })),
        Capability::Sampling => ("sampling".into(), json!({})),
        Capability::Roots => ("roots".into(), json!({})),
    };
    listed.filter(|_| config.url.is_none()).map(entry).collect()
}

fn tool(listed: &Value) -> Option<Operation> {
    let schema = Some(&listed["inputSchema"]).filter(|schema| schema.is_object())?;
    let required = schema["required"]
        .as_array()
        .map(Vec::as_slice)
        .unwrap_or_default();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let parameter = |(name, property): (&String, &Value)| Parameter {
        name: name.clone(),
        required: required.iter().any(|needed| needed == name),
        default: property.get("default").cloned(),
        schema: with_definitions(property, schema),
    };
    let mut output = Document::of_schema(listed["outputSchema"].clone());
    let root = output.root.clone();
    let hint = |name: &str| listed["annotations"][name].as_bool();
    Some(Operation {
        name: listed["name"].as_str()?.to_owned(),
        label: String::new(),
        listing: listed.clone(),
        answers_credential: super::credentials::is_in_answer(&mut output, root.clone()),
        columns: columns::declared(&mut output, root),
        effect: match (hint("readOnlyHint"), hint("destructiveHint")) {
            (Some(true), _) => Effect::Reads,
            (Some(false), _) | (_, Some(true)) => Effect::Writes,
            _ => Effect::Undeclared,
        },
        parameters: properties.map(parameter).collect(),
    })
}

/// Pydantic keeps each enum under `$defs`, also within an `anyOf` or a list's `items`.
fn with_definitions(property: &Value, root: &Value) -> Value {
    let defined = property["$ref"]
        .as_str()
        .and_then(|it| root.pointer(it.strip_prefix('#')?));
    match property {
        Value::Object(members) => {
            let defined = defined
                .and_then(Value::as_object)
                .cloned()
                .into_iter()
                .flatten();
            let own = (members.iter()).map(|(name, it)| (name.clone(), with_definitions(it, root)));
            defined.chain(own).collect()
        }
        Value::Array(items) => items.iter().map(|it| with_definitions(it, root)).collect(),
        plain => plain.clone(),
    }
}

fn texts(result: &Value) -> Vec<&str> {
    let blocks = result["content"].as_array().into_iter().flatten();
    let text = |block| Value::as_str(block).unwrap_or("(not text)");
    blocks
        .map(|block| text(block.pointer("/resource/text").unwrap_or(&block["text"])))
        .collect()
}

/// The Python SDK wraps a returned string as `{"result": …}`, and sends a list without a
/// declared type as a block for each item.
fn body(result: &Value) -> Value {
    match &result["structuredContent"] {
        Value::Null => {}
        Value::Object(wrapper)
            if wrapper.len() == 1
                && let Some(Value::String(text)) = wrapper.get("result") =>
        {
            return json_or_text(text);
        }
        structured => return structured.clone(),
    }
    let texts = texts(result);
    let mut values: Vec<Value> = texts.iter().map(|text| json_or_text(text)).collect();
    match values.as_slice() {
        [_] => values.remove(0),
        all if all.iter().all(Value::is_object) => Value::Array(values),
        _ => texts.join("\n").into(),
    }
}

#[async_trait]
impl Caller for Mcp {
    fn name(&self) -> String {
        self.own.server.name.clone()
    }

    fn operations(&self) -> &[Operation] {
        &self.tools
    }

    fn secrets(&self) -> &KnownSecrets {
        &self.own.server.secrets
    }

    fn last_status(&self) -> Option<u16> {
        self.retrier.last_status()
    }

    async fn look_up(&self, name: &str, args: &Row) -> Result<Option<Answer>, SystemError> {
        match self.call(name, args, None, Purpose::Read).await {
            Err(SystemError::Refused(why)) if super::lookup::says_not_found(&why) => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn relay(
        &self,
        name: &str,
        args: &Row,
        credentials: &HeaderMap,
    ) -> Result<Value, SystemError> {
        let connection = self.connection(credentials, &Row::new()).await?;
        connection
            .call_tool(name, args)
            .await
            .map_err(|it| it.error)
    }

    async fn upstream(&self, access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        let connection = self.connection(&access.credentials, &access.capabilities);
        Ok(Some(connection.await?))
    }

    async fn call(
        &self,
        name: &str,
        args: &Row,
        _: Option<&Url>,
        purpose: Purpose,
    ) -> Result<Answer, SystemError> {
        let send = || self.own.call_tool(name, args);
        let result = self.retrier.call(purpose, send).await?;
        if result["isError"] == true {
            return Err(self.own.refused(name, &texts(&result).join(" ")));
        }
        let structured = !result["structuredContent"].is_null();
        let pieces = if structured { 1 } else { texts(&result).len() };
        let body = body(&result);
        Ok(Answer {
            pieces,
            bytes: body.to_string().len(),
            body,
            ..Answer::default()
        })
    }
}
