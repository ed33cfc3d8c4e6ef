//! A client for a model's API, with tool calling.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use rigorrun_io::http::{self, MAX_BODY_BYTES};
use rigorrun_io::redact::KnownSecrets;
use rigorrun_models::{Format, Message, Reply, Request, reported_error};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::address::{self, Api};
use super::retry::{Advice, Retries};
use super::tools::Tools;

#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    format: Format,
    endpoint: Url,
    model: String,
    headers: HeaderMap,
    key: Option<SecretString>,
}

impl Client {
    pub fn new(
        http: reqwest::Client,
        api: Option<Api>,
        base_url: &Url,
        model: &str,
        key: Option<&SecretString>,
    ) -> Result<Self, String> {
        if !matches!(base_url.scheme(), "http" | "https") {
            return Err("the base URL starts with http:// or https://".into());
        }
        let key = key.map(|key| key.expose_secret().trim());
        let format = address::format_of(api, base_url);
        let endpoint = address::endpoint(format, base_url, model);
        Ok(Self {
            http,
            format,
            headers: address::headers(format, &endpoint, key)?,
            endpoint,
            model: model.into(),
            key: key.map(SecretString::from),
        })
    }

    /// `tools` are MCP tool objects. Calls carry their MCP names, here and in the reply. No retry
    /// starts after `patience`.
    pub async fn complete(
        &self,
        system: &str,
        messages: &[Message],
        tools: &[Value],
        patience: Duration,
    ) -> Result<Reply, String> {
        let tools = Tools::new(tools);
        let mut request = Request {
            model: self.model.clone(),
            instructions: system.into(),
            messages: messages.into(),
            tools: tools.definitions(),
            ..Request::default()
        };
        for message in &mut request.messages {
            let rename = |name: &mut String| *name = tools.api_name(name);
            match message {
                Message::Assistant(turn) => {
                    turn.calls.iter_mut().for_each(|it| rename(&mut it.name))
                }
                Message::Results(results) => results.iter_mut().for_each(|it| rename(&mut it.name)),
                Message::User(_) => {}
            }
        }
        let read = |body: Value| {
            let reply = self.format.read_reply(&body);
            reply.ok_or_else(|| not_this_api("JSON that is not a completion"))
        };
        let body = self.format.write_request(&request);
        let mut reply = (self.post(&body, patience).await.and_then(read)).map_err(|problem| {
            let (origin, path) = (self.endpoint.origin(), self.endpoint.path());
            format!(
                "the model at {}{path} {problem}",
                origin.ascii_serialization()
            )
        })?;
        for (index, call) in reply.turn.calls.iter_mut().enumerate() {
            call.name = tools.mcp_name(&call.name).into();
            // Some servers give no id, and still want one with the result.
            if call.id.is_empty() {
                call.id = format!("call_{}_{index}", messages.len());
            }
        }
        Ok(reply)
    }

    async fn post(&self, body: &Value, patience: Duration) -> Result<Value, String> {
        let mut retries = Retries::within(patience);
        loop {
            let (problem, advice) = match self.post_once(body).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(failure)) => failure,
                // A server that was there a moment ago may be restarting.
                Err(error)
                    if error.is_connect() && !error.is_timeout() && !retries.have_begun() =>
                {
                    return Err(connection_error(&error));
                }
                Err(error) => (connection_error(&error), Advice::DROPPED),
            };
            tokio::time::sleep(retries.pause(advice).ok_or(problem)?).await;
        }
    }

    async fn post_once(&self, body: &Value) -> reqwest::Result<Result<Value, (String, Advice)>> {
        let request = self.http.post(self.endpoint.clone()).json(body);
        let mut response = http::send(request.headers(self.headers.clone())).await?;
        let Some(body) = http::read_body(&mut response, MAX_BODY_BYTES).await? else {
            let what = format!("more than the limit of {} MiB", MAX_BODY_BYTES >> 20);
            return Ok(Err((not_this_api(&what), Advice::default())));
        };
        let status = response.status();
        Ok((self.check(status, &body))
            .map_err(|problem| (problem, Advice::of(status, response.headers(), &body))))
    }

    fn check(&self, status: StatusCode, body: &[u8]) -> Result<Value, String> {
        let json = serde_json::from_slice::<Value>(body);
        let reported = json.as_ref().ok().and_then(reported_error);
        if status.is_success() && reported.is_none() {
            return json.map_err(|_| not_this_api("something other than JSON"));
        }
        let code = status.as_u16();
        let wants_responses = reported
            .as_ref()
            .is_some_and(|it| it.contains("/responses"));
        let advice = match code {
            200..=299 => "It is an error all the same: see the server's log, or run again later",
            300..=399 => "A redirect is never followed: give the final address",
            401 | 403 => "Give it a key that may use this model",
            402 => "Check the account's credit",
            400 | 404 if self.format == Format::Chat && wants_responses => {
                "Use its Responses API: end the base URL with /responses"
            }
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

fn connection_error(error: &reqwest::Error) -> String {
    let (what, advice) = match error.is_connect() {
        true if http::is_tls_error(error) => (
            "cannot be reached",
            "Correct the base URL, or set SSL_CERT_FILE to its authority's certificate",
        ),
        true => ("cannot be reached", "Start it, or correct the base URL"),
        false => ("dropped the connection", "See the server's log"),
    };
    format!("{what} ({}). {advice}", http::root_cause(error))
}
