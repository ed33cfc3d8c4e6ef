//! Checking that an endpoint is there. The probe holds no message, so no protocol can run a model
//! on it.

use std::time::Duration;

use rigorrun_io::http::CONNECT_TIMEOUT;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use serde_json::json;

use super::BlackBox;
use super::events::Event;
use super::parser::AnswerParser;
use super::protocol::Protocol;
use super::reply::Reply;
use super::request::Request;
use super::shape::shape;
use crate::session::AgentSession;
use crate::{envelope, proxied};

impl BlackBox {
    /// An error message is to follow "the agent at ADDRESS".
    pub(super) async fn send_probe(&self, time_limit: Duration) -> Result<(), Diagnostic> {
        let config = &self.config;
        // An endpoint with a protocol or a template does not know the probe, and may answer
        // anything.
        let is_ours = config.protocol.is_none() && config.body_template.is_none();
        // The probe has no principal or conversation, so it lacks their credentials.
        let lacks_credentials = config.auth.is_some() || !config.open.is_empty();
        let is_exact = self.endpoint.names.is_empty();
        let time_limit = if is_ours {
            time_limit
        } else {
            CONNECT_TIMEOUT * 3 / 2
        };

        let name = if self.is_proxied {
            proxied::PROTOCOL
        } else {
            envelope::BLACK_BOX_PROTOCOL
        };
        let url = self.probed_address();
        let probe = Request::post(url, json!({ "protocol": name, "probe": true }));
        let mut parser = AnswerParser::new(self, None);
        let heard = tokio::time::timeout(time_limit, async {
            let (mut reply, mut response) =
                Reply::begin(self.prepare(probe, &AgentSession::default())).await?;
            reply
                .read(&mut response, &mut |event| parser.on_event(event))
                .await
                .map(|()| reply)
        });
        let failed = |cause: String| Diagnostic::new(cause + ": ").and(self.format_advice());
        let reply = match heard.await {
            Ok(Ok(reply)) => reply,
            Ok(Err(stop)) if !stop.may_still_act => {
                let why = stop.why;
                return Err(
                    format!("cannot be reached: {why}. Start it, or correct the address").into(),
                );
            }
            _ if !is_ours => return Ok(()),
            Ok(Err(stop)) => {
                return Err(failed(format!("failed on the probe, where {}", stop.why)));
            }
            Err(_) => {
                return Err(failed(format!(
                    "did not answer the probe in {time_limit:?}"
                )));
            }
        };
        let status = reply.status;
        match status.as_u16() {
            200..=299 if reply.json()["ok"] == true => Ok(()),
            // It is there, and only busy. A bare 503 may be a gateway's, with nothing behind it.
            429 => Ok(()),
            503 if reply.busy().is_some_and(|it| it.retry_after.is_some()) => Ok(()),
            302 | 303 | 401 | 403 if lacks_credentials => Ok(()),
            400..=499 if !is_exact && !matches!(status.as_u16(), 401 | 403) => Ok(()),
            300..=399 => Err(format!(
                "answered {status}, and a redirect is never followed: give the final address"
            )
            .into()),
            401 | 403 => Err(Diagnostic::new(format!(
                "answered {status}: send its credential with "
            ))
            .and(Setting::Credential)),
            // OpenAI's servers answer 404 for an unknown model, and the probe names no model.
            404 if config.protocol.is_some() && reply.text().contains("model") => Ok(()),
            404 | 405 => Err(format!(
                "answered {status}: give the address that takes a ticket by POST"
            )
            .into()),
            _ if is_ours => {
                let hint = self.hint(&reply, parser.recognised);
                Err(failed(format!("answered the probe with {status} and no `ok`")).and(hint))
            }
            _ => {
                let is_an_answer = status.is_success() && reply.check_reported_failure().is_ok();
                let lacks_claim = parser.has_events && parser.claim.is_none();
                if is_an_answer && !reply.is_pending() && lacks_claim && self.expects_a_claim() {
                    drop(self.advice.set(parser.advice(reply.is_stream())));
                }
                Ok(())
            }
        }
    }

    /// What to do about an endpoint that does not understand the probe.
    fn format_advice(&self) -> Diagnostic {
        let advice =
            Diagnostic::new(r#"have it answer {"ok": true} when the body has "probe": true"#);
        if self.is_proxied {
            return advice;
        }
        advice
            .and(", name its protocol with ")
            .and(Setting::Protocol)
            .and(", or describe its own request format with ")
            .and(Setting::BodyTemplate)
    }

    /// Where a ticket would go if no conversation had been started.
    fn probed_address(&self) -> url::Url {
        let mut url = self.endpoint.url.clone();
        if self.config.protocol == Some(Protocol::Langgraph)
            && let Some((base, _)) = url.path().split_once("/threads/")
        {
            url.set_path(&format!("{base}/runs/wait"));
        }
        url
    }

    /// A hint for an answer that is not in the configured protocol.
    pub(super) fn mismatch(&self, reply: &Reply) -> Diagnostic {
        let recognised = Protocol::of_event(&Event {
            name: "",
            data: "",
            json: reply.json(),
            is_streamed: false,
        });
        self.hint(reply, recognised)
    }

    /// The answer's shape and the protocol that fits it, as further sentences.
    fn hint(&self, reply: &Reply, recognised: Option<Protocol>) -> Diagnostic {
        let mut hint = Diagnostic::default();
        if !reply.json().is_null() {
            hint = format!(". Its answer's shape is {}", shape(reply.json())).into();
        }
        let fitting = recognised.or(Protocol::of_refusal(&self.endpoint.url, &reply.text()));
        if let Some(it) = fitting.filter(|it| Some(*it) != self.config.protocol && !self.is_proxied)
        {
            hint = hint
                .and(format!(". It seems to speak {}: use ", it.name()))
                .and(it.settings());
        }
        hint
    }
}
