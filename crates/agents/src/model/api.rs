//! One chat client, with tool calling, for OpenAI-compatible and Anthropic APIs.

mod anthropic;
mod openai;
mod tools;

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use rigorrun_io::http::{self, MAX_BODY_BYTES};
use rigorrun_io::redact::KnownSecrets;
use rigorrun_judge::value::text_of;
use rigorrun_models::finish_reason;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use tools::Tools;

const RETRIES: u32 = 3;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    OpenAi,
    Anthropic,
}

#[derive(Clone, Debug)]
pub enum Message {
    User(String),
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        reasoning: Value,
    },
    ToolResults(Vec<ToolResult>),
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `Err` is the text that was not a JSON object.
    pub arguments: Result<Map<String, Value>, String>,
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug)]
pub struct Completion {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Its reasoning in the API's own form, which some models need back beside their calls.
    pub reasoning: Value,
    /// Why it is not whole, if it is not. Its last call may then be incomplete.
    pub cut_short: Option<String>,
    /// Includes those that the server read from its cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    api: Api,
    endpoint: Url,
    model: String,
    headers: HeaderMap,
    key: Option<SecretString>,
}

impl Client {
    /// `base_url` as SDKs take it, with or without a closing `/v1`; a full endpoint path works too.
    pub fn new(
        http: reqwest::Client,
        api: Api,
        base_url: &Url,
        model: &str,
        key: Option<&SecretString>,
    ) -> Result<Self, String> {
        if !matches!(base_url.scheme(), "http" | "https") {
            return Err("the base URL starts with http:// or https://".into());
        }
        let key = key.map(|key| key.expose_secret().trim());
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            let (name, text) = match api {
                Api::OpenAi => ("authorization", format!("Bearer {key}")),
                Api::Anthropic => ("x-api-key", key.to_owned()),
            };
            let mut value = (HeaderValue::try_from(text).ok())
                .filter(|_| !key.is_empty())
                .ok_or("the model's key is empty or has a line break; set it again, as one line")?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let mut endpoint = base_url.clone();
        let base = base_url.path().trim_end_matches('/');
        match api {
            Api::OpenAi => endpoint.set_path(&openai::path(base)),
            Api::Anthropic => {
                endpoint.set_path(&anthropic::path(base));
                headers.insert("anthropic-version", anthropic::VERSION);
            }
        }
        Ok(Self {
            http,
            api,
            endpoint,
            model: model.into(),
            headers,
            key: key.map(SecretString::from),
        })
    }

    /// `tools` are MCP tool objects. Calls carry their MCP names, here and in the answer.
    pub async fn complete(
        &self,
        system: &str,
        messages: &[Message],
        tools: &[Value],
    ) -> Result<Completion, String> {
        let tools = Tools::new(tools);
        let request = match self.api {
            Api::OpenAi => openai::request(&self.model, system, messages, &tools),
            Api::Anthropic => anthropic::request(&self.model, system, messages, &tools),
        };
        let read = |answer: Value| {
            let completion = match self.api {
                Api::OpenAi => openai::completion(&answer),
                Api::Anthropic => anthropic::completion(&answer),
            };
            completion.ok_or_else(|| not_this_api("JSON that is not a completion"))
        };
        let mut completion = (self.post(&request).await.and_then(read)).map_err(|problem| {
            let (origin, path) = (self.endpoint.origin(), self.endpoint.path());
            format!(
                "the model at {}{path} {problem}",
                origin.ascii_serialization()
            )
        })?;
        for (index, call) in completion.calls.iter_mut().enumerate() {
            call.name = tools.mcp_name(&call.name).into();
            // Some servers give no id, and still want one with the result.
            if call.id.is_empty() {
                call.id = format!("call_{}_{index}", messages.len());
            }
        }
        Ok(completion)
    }

    /// A completion changes nothing, so a busy or failing server is asked again.
    async fn post(&self, body: &Value) -> Result<Value, String> {
        let mut retries = 0;
        loop {
            let request = self.http.post(self.endpoint.clone()).json(body);
            let sent = http::send(request.headers(self.headers.clone())).await;
            let response = sent.map_err(connection_error)?;
            let status = response.status();
            let is_transient = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            let pause = retry_after(&response).unwrap_or(FIRST_RETRY_DELAY * (1 << retries));
            if !is_transient || retries == RETRIES || pause > MAX_RETRY_DELAY {
                return self.check(status, &read_body(response).await?);
            }
            drop(response);
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }

    fn check(&self, status: StatusCode, body: &[u8]) -> Result<Value, String> {
        let json = serde_json::from_slice::<Value>(body);
        let reported = json.as_ref().ok().and_then(reported_error);
        if status.is_success() && reported.is_none() {
            return json.map_err(|_| not_this_api("something other than JSON"));
        }
        let code = status.as_u16();
        let advice = match code {
            200..=299 => "It is an error all the same: see the server's log, or run again later",
            300..=399 => "A redirect is never followed: give the final address",
            401 | 403 => "Give it a key that may use this model",
            402 => "Check the account's credit",
            404 | 405 => "Check the base URL, the kind of API and the model's name",
            429 => "Check the account's limits, or run fewer attempts at once",
            500.. => "See the server's log, or run again later",
            _ => "Check the model's name, that it takes tools, and that its context is big enough",
        };
        let said = match reported {
            // A refusal of the key may repeat a part of it.
            _ if status == StatusCode::UNAUTHORIZED => String::new(),
            Some(message) => self.quote(&message),
            None => self.quote(&String::from_utf8_lossy(body)),
        };
        Err(format!("answered {code}{said}. {advice}"))
    }

    /// The server's error message, on one short line, without the key or the query.
    fn quote(&self, said: &str) -> String {
        let mut secrets = KnownSecrets::new(self.key.as_slice());
        secrets.add(self.endpoint.query().unwrap_or_default());
        let line = secrets.quote(said);
        match line.is_empty() {
            true => line,
            false => format!(" ({line})"),
        }
    }
}

fn not_this_api(what: &str) -> String {
    format!("answered with {what}. Check the base URL and the kind of API")
}

fn connection_error(error: reqwest::Error) -> String {
    let (what, advice) = match error.is_connect() {
        true => ("cannot be reached", "Start it, or correct the base URL"),
        false => ("dropped the connection", "See the server's log"),
    };
    format!("{what} ({}). {advice}", http::root_cause(&error))
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, String> {
    let body = http::read_body(&mut response, MAX_BODY_BYTES)
        .await
        .map_err(connection_error)?;
    body.ok_or_else(|| {
        not_this_api(&format!(
            "more than the limit of {} MiB",
            MAX_BODY_BYTES >> 20
        ))
    })
}

/// Gateways that have already sent a 200 report a failure in the body, or in its first choice.
fn reported_error(answer: &Value) -> Option<String> {
    let choice = &answer["choices"][0];
    let is_set = |it: &&Value| !matches!(it, Value::Null | Value::Bool(false)) && *it != "";
    let Some(error) = [&answer["error"], &choice["error"]]
        .into_iter()
        .find(is_set)
    else {
        return (choice["finish_reason"] == "error").then(|| "the generation failed".into());
    };
    let message = error["message"].as_str().or(error.as_str());
    Some(message.map_or_else(|| error.to_string(), str::to_owned))
}

/// Why an answer is not whole, given the member of `ending` that holds its finish reason. Some
/// servers have no such member.
fn cut_short(ending: &Value, member: &str, text: &str, calls: &[ToolCall]) -> Option<String> {
    let reason = match ending.get(member) {
        None if text.is_empty() && calls.is_empty() => "missing".into(),
        None => return None,
        Some(Value::Null) if calls.is_empty() => "null".into(),
        Some(Value::Null) => return None,
        Some(reason) => text_of(reason),
    };
    let is_whole = finish_reason::is_complete(&reason)
        || finish_reason::is_tool_calls(&reason) && !calls.is_empty();
    (!is_whole).then(|| finish_reason::cut_short(member, &reason))
}

impl ToolCall {
    /// `arguments` is an object, or the text of one, or nothing for a tool that takes none.
    fn read(id: &Value, name: &Value, arguments: &Value) -> Option<Self> {
        Some(Self {
            id: id.as_str().unwrap_or_default().into(),
            name: name.as_str()?.into(),
            arguments: match arguments {
                Value::Object(members) => Ok(members.clone()),
                Value::Null => Ok(Map::new()),
                Value::String(text) if text.trim().is_empty() => Ok(Map::new()),
                Value::String(text) => serde_json::from_str(text).map_err(|_| text.clone()),
                other => Err(other.to_string()),
            },
        })
    }

    /// Servers refuse a conversation that holds arguments other than an object, even their own.
    fn arguments_to_repeat(&self) -> Value {
        self.arguments.clone().unwrap_or_default().into()
    }
}
