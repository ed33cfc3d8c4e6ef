//! An agent behind an HTTP endpoint, whose calls we do not see.

mod address;
mod body;
mod claim;
mod config;
mod reply;

use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder};
use rigorrun_judge::verdict::Reason;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

pub use address::{system_address, without_query};
pub use config::{Completion, Config, HttpConfig, check_secret_name};

use crate::{
    Agent, Answer, CONNECT_TIMEOUT, ConfigError, DEFAULT_SETTLE, MAX_ANSWER_BYTES, Task,
    http_client, proxied,
};
use address::Hosts;
pub(crate) use address::is_local;
use body::Template;
use claim::ClaimPath;
use config::at;
use reply::{Broken, Reply};

const FIRST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// Asking for a status changes nothing, so a few failures in a row are ridden out.
const POLL_FAILURES: usize = 5;

pub struct BlackBox {
    client: Client,
    endpoint: Url,
    hosts: Hosts,
    headers: HeaderMap,
    template: Option<Template>,
    claim_path: ClaimPath,
    completion: Completion,
    settle: Duration,
    protocol: &'static str,
}

impl BlackBox {
    /// `secret` gives a secret's value by its name.
    pub fn new(
        config: &Config,
        mut secret: impl FnMut(&str) -> Result<SecretString, String>,
    ) -> Result<Self, ConfigError> {
        config.check()?;
        let (endpoint, hosts) = config.address()?;
        let header = |(name, secret_name): (&String, &String)| {
            let mut value =
                HeaderValue::from_str(secret(secret_name)?.expose_secret()).map_err(|_| {
                    format!("{secret_name} has a line break; set it again, as one line")
                })?;
            value.set_sensitive(true);
            Ok((
                HeaderName::try_from(name).map_err(|it| it.to_string())?,
                value,
            ))
        };
        let headers: Result<_, String> = config.headers.iter().map(header).collect();
        let completion = config.completion.unwrap_or_default();
        let needs_tls = endpoint.scheme() == "https" || !config.allowed_hosts.is_empty();
        Ok(Self {
            client: http_client(is_local(&endpoint), needs_tls).map_err(at("endpoint"))?,
            headers: headers.map_err(at("headers"))?,
            template: config.template()?,
            claim_path: config.claim_path()?,
            settle: config
                .settle_quiet_ms
                .map(Duration::from_millis)
                .unwrap_or(match completion {
                    Completion::Settle => Duration::from_secs(5),
                    Completion::Response | Completion::Poll => DEFAULT_SETTLE,
                }),
            protocol: body::PROTOCOL,
            endpoint,
            hosts,
            completion,
        })
    }

    /// The same endpoint, speaking `rigorrun/agent/2`.
    pub fn into_http_agent(self) -> Self {
        Self {
            protocol: proxied::PROTOCOL,
            ..self
        }
    }

    fn body(&self, task: &Task) -> Result<Value, ConfigError> {
        match &self.template {
            Some(template) => template.fill(task).map_err(at("bodyTemplate")),
            None if self.protocol == proxied::PROTOCOL => Ok(proxied::envelope(task)),
            None => Ok(body::envelope(task)),
        }
    }

    fn post(&self, body: &Value) -> RequestBuilder {
        let request = self.client.post(self.endpoint.clone()).json(body);
        (request.header(ACCEPT, "application/json")).headers(self.headers.clone())
    }

    /// Adds a reply to the answer so far.
    fn take(&self, mut answer: Answer, reply: &Reply) -> Answer {
        answer.whole += &reply.whole();
        let claim = (reply.plain_text().map(|text| Ok(text.to_owned())))
            .unwrap_or_else(|| self.claim_path.find(reply.json()));
        let is_final = reply.status.is_success() && !reply.is_pending();
        answer.note = claim.as_ref().err().filter(|_| is_final).cloned();
        answer.claim = claim.ok();
        let mut answer = reply.check(answer);
        answer.note.take_if(|_| answer.unfinished.is_some());
        answer
    }

    async fn poll(&self, mut answer: Answer, accepted: &Reply) -> Answer {
        let url = match self.status_url(accepted) {
            Ok(url) => url,
            Err(gap) => return answer.lost(gap.0, gap.1),
        };
        let is_trusted = url.origin() == self.endpoint.origin() || self.hosts.lists(&url);
        let headers = Some(self.headers.clone()).filter(|_| is_trusted);
        let (mut pause, mut failures, mut last) = (FIRST_POLL, 0, String::new());
        loop {
            tokio::time::sleep(pause).await;
            pause = SLOWEST_POLL.min(pause * 2);
            let request = self.client.get(url.clone());
            let reply = Reply::fetch(request.headers(headers.clone().unwrap_or_default())).await;
            let (seen, failure) = match reply {
                Ok(reply) if !reply.status.is_success() => {
                    (reply.whole(), Some(format!("it answered {}", reply.status)))
                }
                Ok(reply) if matches!(&*reply.state(), "completed" | "declined" | "failed") => {
                    return self.take(answer, &reply);
                }
                Ok(reply) => (reply.whole(), None),
                Err(Broken { received, why, .. }) => (received, Some(why)),
            };
            if seen != last {
                answer.whole += &seen;
                last = seen;
            }
            failures = failure.as_ref().map_or(0, |_| failures + 1);
            if answer.whole.len() > MAX_ANSWER_BYTES {
                let why = format!(
                    "its status answers add up to over {} MiB",
                    MAX_ANSWER_BYTES >> 20
                );
                return answer.lost(Reason::AgentError, why);
            }
            if let Some(why) = failure.filter(|_| failures == POLL_FAILURES) {
                return answer.lost(
                    Reason::AgentError,
                    format!("polling `statusUrl` failed: {why}"),
                );
            }
        }
    }

    fn status_url(&self, accepted: &Reply) -> Result<Url, (Reason, String)> {
        let written = (accepted.json()["statusUrl"].as_str()).ok_or((
            Reason::NotFinished,
            "its work comes later, and it gave no `statusUrl`".into(),
        ))?;
        let refused = |why| {
            (
                Reason::AgentError,
                format!("its `statusUrl` is refused: {why}"),
            )
        };
        let url = (self.endpoint.join(written)).map_err(|error| refused(error.to_string()))?;
        if is_local(&url) && !is_local(&self.endpoint) {
            return Err(refused(
                "an agent elsewhere may not point us at this machine".into(),
            ));
        }
        self.hosts.admit(&url).map_err(refused)?;
        Ok(url)
    }
}

#[async_trait]
impl Agent for BlackBox {
    fn address(&self) -> Option<String> {
        Some(without_query(self.endpoint.as_str()).into())
    }

    fn settle(&self) -> Duration {
        self.settle
    }

    fn takes_later_turns(&self) -> bool {
        (self.template.as_ref()).is_none_or(Template::carries_later_turns)
    }

    fn supplied(&self, task: &Task) -> Result<String, ConfigError> {
        Ok(self.body(&task.without_history())?.to_string())
    }

    async fn probe(&self, patience: Duration) -> Result<(), String> {
        // An endpoint with a template has never heard of the probe, and may do anything with it.
        let is_ours = self.template.is_none();
        let patience = if is_ours {
            patience
        } else {
            CONNECT_TIMEOUT * 3 / 2
        };
        let probe = self.post(&json!({ "protocol": self.protocol, "probe": true }));
        let mut own_format =
            r#"have it answer {"ok": true} when the body has "probe": true"#.to_owned();
        if self.protocol == body::PROTOCOL {
            own_format += ", or describe its own request format with --body-template";
        }
        let problem = match tokio::time::timeout(patience, Reply::fetch(probe)).await {
            Ok(Err(broken)) if !broken.connected => {
                format!(
                    "cannot be reached: {}. Start it, or correct the address",
                    broken.why
                )
            }
            Ok(Ok(reply)) => match (reply.status.as_u16(), reply.status) {
                (300..=399, status) => format!(
                    "answered {status}, and a redirect is never followed: give the final address"
                ),
                (401 | 403, status) => format!(
                    "answered {status}: store its credential with `rigorrun secrets set NAME` \
                     and send it with --header authorization=NAME"
                ),
                (404 | 405, status) => {
                    format!("answered {status}: give the address that takes a ticket by POST")
                }
                (200..=299, _) if reply.json()["ok"] == true => return Ok(()),
                _ if !is_ours => return Ok(()),
                (_, status) => {
                    format!("answered the probe with {status} and no `ok`: {own_format}")
                }
            },
            _ if !is_ours => return Ok(()),
            Ok(Err(broken)) => format!("failed on the probe, where {}: {own_format}", broken.why),
            Err(_) => format!("did not answer the probe in {patience:?}: {own_format}"),
        };
        Err(format!(
            "the agent at {} {problem}",
            without_query(self.endpoint.as_str())
        ))
    }

    async fn send(&self, task: Task) -> Answer {
        let body = match self.body(&task) {
            Ok(body) => body,
            Err(error) => return Answer::default().stopped(Reason::HarnessError, error.message),
        };
        let key = format!("{}-{}", task.case_id, task.turn());
        let reply = match Reply::fetch(self.post(&body).header("idempotency-key", key)).await {
            Ok(reply) => reply,
            Err(broken) => {
                let answer = Answer {
                    whole: broken.received,
                    may_still_act: broken.connected,
                    ..Answer::default()
                };
                return answer.stopped(Reason::AgentError, broken.why);
            }
        };
        if self.protocol == proxied::PROTOCOL {
            return reply.check(proxied::answer(reply.json(), reply.whole()));
        }
        let answer = self.take(Answer::default(), &reply);
        let is_pending = reply.is_pending();
        match self.completion {
            _ if answer.unfinished.is_some() => answer,
            Completion::Poll if is_pending => self.poll(answer, &reply).await,
            Completion::Response if is_pending => answer.lost(
                Reason::NotFinished,
                "the agent says that its work comes later: use --completion poll or settle",
            ),
            _ => answer,
        }
    }
}
