//! A client of Stripe's public API, with a pinned version, rate limiting and retries. It refuses
//! live mode.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use reqwest::{Method, Response, StatusCode};
use rigorrun_io::{http, random};
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::SystemError;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::Instant;

use super::history::request_id;
use super::timeline::ClockReading;

const VERSION: &str = "2026-12-16.endive";

/// Test mode allows 25 requests a second, and the agent needs some of them.
const PACE: Duration = Duration::from_millis(60);
const TRIES: u32 = 9;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const MAX_PAUSE: Duration = Duration::from_secs(5);

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

const TEST_PREFIXES: [&str; 3] = ["sk_test_", "rk_test_", "rkcs_test_"];

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: String,
    key: SecretString,
    pace: Duration,
    next: Instant,
    /// This client sends an agent's calls, which the twin must count as the agent's and not as
    /// ours.
    is_for_an_agent: bool,
    /// `key` is the agent's own, so a refusal of it is the system's answer to the agent.
    has_the_agents_key: bool,
    /// The idempotency keys and request ids of our writes, by which their events are known.
    own_writes: HashSet<String>,
    /// The last answer's `Date`, in Unix seconds.
    date: Option<i64>,
    /// An answer came from live mode, so nothing more is sent, for any attempt.
    fatal: Option<SystemError>,
}

impl Client {
    /// `port` is that of a stand-in on this machine. Any key but a test key is refused here,
    /// before a request is made.
    pub fn new(key: SecretString, port: Option<u16>) -> Result<Self, SystemError> {
        require_test_key(&key).map_err(SystemError::Fatal)?;
        let (base, pace) = match port {
            Some(port) => (format!("http://127.0.0.1:{port}"), Duration::ZERO),
            None => ("https://api.stripe.com".into(), PACE),
        };
        let url = url::Url::parse(&base).expect("a valid address");
        Ok(Self {
            http: http::client(&url).map_err(SystemError::Unreachable)?,
            base,
            key,
            pace,
            next: Instant::now(),
            is_for_an_agent: false,
            has_the_agents_key: false,
            own_writes: HashSet::new(),
            date: None,
            fatal: None,
        })
    }

    pub fn base(&self) -> &str {
        &self.base
    }

    pub async fn confirm_test_mode(&mut self) -> Result<(), SystemError> {
        match self.get("balance", &[]).await? {
            Some(balance) if balance["livemode"] == false => Ok(()),
            _ => Err(SystemError::Fatal(
                "Stripe did not confirm that this key is in test mode".into(),
            )),
        }
    }

    /// Stripe's clock, from the `Date` of the last response. Ours is used if there was none.
    pub(super) fn clock(&self, sent: Instant) -> ClockReading {
        let ours = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        ClockReading {
            second: self.date.unwrap_or(ours.as_secs().cast_signed()),
            sent,
            received: Instant::now(),
        }
    }

    /// Whether one of our own writes raised this event.
    pub(super) fn caused(&self, event: &Value) -> bool {
        let key = event["request"]["idempotency_key"].as_str();
        (key.into_iter().chain(request_id(event))).any(|it| self.own_writes.contains(it))
    }

    /// `None` for what does not exist.
    pub(super) async fn get(
        &mut self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Option<Value>, SystemError> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        let answer = self
            .send(Method::GET, &format!("{path}?{query}"), None)
            .await?;
        Ok(answer.filter(|object| object["deleted"] != true))
    }

    /// Every page, newest first.
    pub(super) async fn list(
        &mut self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Value>, SystemError> {
        self.pages(path, query, "starting_after", None).await
    }

    /// All the events after this one, or all there are; oldest first.
    pub(super) async fn events_after(
        &mut self,
        last: Option<String>,
    ) -> Result<Vec<Value>, SystemError> {
        if last.is_some() {
            return self.pages("events", &[], "ending_before", last).await;
        }
        Ok(self.list("events", &[]).await?.into_iter().rev().collect())
    }

    /// In the order in which the pages are fetched.
    async fn pages(
        &mut self,
        path: &str,
        query: &[(&str, &str)],
        toward: &str,
        mut cursor: Option<String>,
    ) -> Result<Vec<Value>, SystemError> {
        let mut all = Vec::new();
        loop {
            let at = cursor.iter().map(|id| (toward, id.as_str()));
            let query: Vec<_> = query
                .iter()
                .copied()
                .chain([("limit", "100")])
                .chain(at)
                .collect();
            let page = self.get(path, &query).await?.unwrap_or_default();
            let (Some(items), Some(has_more)) =
                (page["data"].as_array(), page["has_more"].as_bool())
            else {
                return Err(SystemError::Unreachable(format!(
                    "Stripe's answer for {path} is not a list"
                )));
            };
            let mut items = items.clone();
            if toward == "ending_before" {
                items.reverse();
            }
            let last = items.last().map(|item| text_of(&item["id"]));
            all.extend(items);
            if !has_more {
                return Ok(all);
            }
            if last.is_none() || last == cursor {
                return Err(SystemError::Unreachable(format!(
                    "the pages of {path} do not move on"
                )));
            }
            cursor = last;
        }
    }

    pub(super) async fn create(&mut self, path: &str, params: &Row) -> Result<Value, SystemError> {
        (self.send(Method::POST, path, Some(encode(params))).await?).ok_or_else(|| {
            SystemError::Refused(format!("Stripe found nothing for POST /v1/{path}"))
        })
    }

    pub(super) fn for_an_agent(self) -> Self {
        // Together with the reader's requests, this stays under Stripe's rate limit.
        Self {
            is_for_an_agent: true,
            pace: self.pace * 3,
            ..self
        }
    }

    /// An agent's request, with its own key if it has one.
    pub(super) async fn relay(
        &mut self,
        method: Method,
        path: &str,
        params: &Row,
        key: Option<SecretString>,
    ) -> Result<Value, SystemError> {
        let mut client = Self {
            has_the_agents_key: key.is_some(),
            key: key.unwrap_or(self.key.clone()),
            ..self.clone()
        };
        require_test_key(&client.key).map_err(SystemError::Refused)?;
        let answer = match method {
            Method::POST => client.send(method, path, Some(encode(params))).await,
            _ => {
                client
                    .send(method, &format!("{path}?{}", encode(params)), None)
                    .await
            }
        };
        self.next = client.next;
        answer?.ok_or_else(|| SystemError::Refused("Stripe has no such object".into()))
    }

    async fn send(
        &mut self,
        method: Method,
        path: &str,
        form: Option<String>,
    ) -> Result<Option<Value>, SystemError> {
        if let Some(fatal) = &self.fatal {
            return Err(fatal.clone());
        }
        // The same on every try, so that a write happens once.
        let idempotency_key = random::hex(16);
        let is_own_write = form.is_some() && !self.is_for_an_agent;
        if is_own_write {
            self.own_writes.insert(idempotency_key.clone());
        }
        let mut failure = String::new();
        for tried in 0..TRIES {
            if Instant::now() < self.next {
                tokio::time::sleep_until(self.next).await;
            }
            self.next = Instant::now() + self.pace;
            let mut request = (self
                .http
                .request(method.clone(), format!("{}/v1/{path}", self.base)))
            .timeout(REQUEST_TIMEOUT)
            .bearer_auth(self.key.expose_secret())
            .header("stripe-version", VERSION);
            if self.is_for_an_agent {
                request = request.header("user-agent", "an agent, through a proxy");
            }
            if let Some(form) = &form {
                request = (request.header("content-type", "application/x-www-form-urlencoded"))
                    .header("idempotency-key", &idempotency_key)
                    .body(form.clone());
            }
            let mut pause = FIRST_PAUSE * 2_u32.pow(tried);
            let answer = http::send(request).await;
            if let Ok(response) = &answer {
                let date = header(response, "date").map(chrono::DateTime::parse_from_rfc2822);
                self.date = date.and_then(Result::ok).map(|it| it.timestamp());
                let id = header(response, "request-id").filter(|_| is_own_write);
                self.own_writes.extend(id.map(String::from));
            }
            match answer {
                Ok(response) if should_retry(&response) => {
                    failure = format!("keeps answering {}", response.status());
                    let asked = header(&response, "retry-after").and_then(|it| it.parse().ok());
                    pause = pause.max(Duration::from_secs(asked.unwrap_or(0)));
                }
                Ok(response) => match (response.status(), read_json(response).await) {
                    (status, Some(body)) => {
                        let answer = interpret(status, body, self.has_the_agents_key);
                        self.fatal = answer
                            .as_ref()
                            .err()
                            .filter(|it| matches!(it, SystemError::Fatal(_)))
                            .cloned();
                        return answer;
                    }
                    (status, None) => failure = format!("answers {status} without JSON"),
                },
                Err(_) => failure = "does not answer".into(),
            }
            self.next = Instant::now() + pause.clamp(self.pace, MAX_PAUSE);
        }
        self.next = Instant::now() + self.pace;
        Err(SystemError::Unreachable(format!(
            "Stripe at {} {failure}",
            self.base
        )))
    }
}

fn require_test_key(key: &SecretString) -> Result<(), String> {
    let is_test = TEST_PREFIXES
        .iter()
        .any(|it| key.expose_secret().starts_with(it));
    is_test.then_some(()).ok_or_else(|| {
        "this is not a Stripe test key, and live mode is never used; give a key that starts with sk_test_ or rk_test_".into()
    })
}

fn encode(params: &Row) -> String {
    let mut pairs = Vec::new();
    params
        .iter()
        .for_each(|(name, value)| flatten(name.clone(), value, &mut pairs));
    url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

async fn read_json(mut response: Response) -> Option<Value> {
    let body = http::read_body(&mut response, http::MAX_BODY_BYTES)
        .await
        .ok()??;
    serde_json::from_slice(&body).ok()
}

fn should_retry(response: &Response) -> bool {
    let status = response.status();
    status == StatusCode::TOO_MANY_REQUESTS
        || match header(response, "stripe-should-retry") {
            Some(said) => said == "true" && !status.is_success(),
            None => status == StatusCode::CONFLICT || status.is_server_error(),
        }
}

/// Stripe's messages about a key quote a part of it.
fn without_keys(message: &str) -> String {
    let is_key = |word: &str| word.contains("_test_") || word.contains("_live_");
    let words = message
        .split(' ')
        .map(|it| if is_key(it) { "[secret]" } else { it });
    Vec::from_iter(words).join(" ")
}

fn interpret(
    status: StatusCode,
    body: Value,
    is_the_agents_key: bool,
) -> Result<Option<Value>, SystemError> {
    let said = || text_of(&body["error"]["message"]);
    let message = || format!("Stripe answered {status}: {}", said());
    match status.as_u16() {
        _ if is_live(&body) => Err(SystemError::Fatal(
            "Stripe returned a live-mode object, so the run was ended".into(),
        )),
        200..=299 => Ok(Some(body)),
        401 => Err(SystemError::Unreachable(format!(
            "Stripe answered {status}: it does not know this key"
        ))),
        403 if is_the_agents_key => Err(SystemError::Refused(without_keys(&message()))),
        403 => Err(SystemError::Unreachable(format!(
            "{} A restricted key needs to read all resources, and to write customers, payment \
             intents and refunds",
            without_keys(&message())
        ))),
        404 if body["error"]["code"] == "resource_missing" => Ok(None),
        400..=499 => Err(SystemError::Refused(message())),
        _ => Err(SystemError::Unreachable(message())),
    }
}

fn is_live(value: &Value) -> bool {
    match value {
        Value::Object(members) => {
            members.get("livemode") == Some(&Value::Bool(true)) || members.values().any(is_live)
        }
        Value::Array(items) => items.iter().any(is_live),
        _ => false,
    }
}

fn flatten(name: String, value: &Value, pairs: &mut Vec<(String, String)>) {
    match value {
        Value::Object(members) => members
            .iter()
            .for_each(|(key, it)| flatten(format!("{name}[{key}]"), it, pairs)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, it)| flatten(format!("{name}[{at}]"), it, pairs)),
        Value::Null => pairs.push((name, String::new())),
        other => pairs.push((name, text_of(other))),
    }
}
