//! Checking that an endpoint is there. The probe holds no message, so no protocol can run a model
//! on it.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::ALLOW;
use rigorrun_io::http::CONNECT_TIMEOUT;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use serde_json::json;

use super::BlackBox;
use super::body::is_ticket_text;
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
        let is_socket = self.endpoint.is_socket;
        let is_ours =
            config.protocol.is_none() && config.body_template.is_none() && !config.is_get();
        if is_socket && self.is_proxied {
            return Err("is a WebSocket, which only a black box may be".into());
        }
        // The probe has no principal or conversation, so it lacks their credentials.
        let lacks_credentials = config.auth.is_some() || !config.open.is_empty();
        let is_exact = match config.is_get() && config.open.is_empty() {
            true => self.endpoint.names_in_path().is_empty(),
            false => self.endpoint.names.is_empty(),
        };
        let time_limit = if is_ours {
            time_limit
        } else {
            CONNECT_TIMEOUT * 3 / 2
        };

        let probe = self.probe_request();
        let method = probe.method.clone();
        let (mut parser, mut is_answered) = (AnswerParser::new(self, None), false);
        let heard = tokio::time::timeout(time_limit, async {
            let session = AgentSession::default();
            if is_socket {
                let (reply, socket) = self.connect(probe.url, Vec::new(), &session).await?;
                let Some(socket) = socket else {
                    return Ok(Some(reply));
                };
                socket.close().await;
                return Ok(None);
            }
            let (mut reply, mut response) = Reply::begin(self.prepare(probe, &session)?).await?;
            is_answered = true;
            let read = reply
                .read(&mut response, &mut |event| parser.on_event(event))
                .await;
            read.map(|()| Some(reply))
        });
        let heard = heard.await;
        if let Ok(Err(stop)) = &heard {
            let dropped = self
                .clients
                .certificates
                .explain_drop()
                .filter(|_| !is_answered);
            if let Some(refusal) = stop.refusal.clone().or(dropped) {
                return Err(Diagnostic::new("cannot be reached: ").and(refusal));
            }
        }
        let failed = |cause: String| Diagnostic::new(cause + ": ").and(self.format_advice());
        let reply = match heard {
            Ok(Ok(Some(reply))) => reply,
            Ok(Ok(None)) => return Ok(()),
            Ok(Err(stop)) if !stop.may_still_act => {
                let why = stop.why;
                return Err(
                    format!("cannot be reached: {why}. Start it, or correct the address").into(),
                );
            }
            Ok(Err(stop)) if is_socket => {
                return Err(format!("opened no WebSocket: {}", stop.why).into());
            }
            Err(_) if is_socket => {
                return Err(format!("opened no WebSocket in {time_limit:?}").into());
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
            200..=299 if reply.json()["ok"] == true && !is_socket => Ok(()),
            // It is there, and only busy. A bare 503 may be a gateway's, with nothing behind it.
            429 => Ok(()),
            503 if reply.busy().is_some_and(|it| it.retry_after.is_some()) => Ok(()),
            302 | 303 | 401 | 403 if lacks_credentials => Ok(()),
            405 if method == Method::OPTIONS => Ok(()),
            405 if !is_socket => Err(self.method_advice(&reply, &method)),
            415 if config.protocol.is_none() && !self.is_proxied => Err(Diagnostic::new(format!(
                "answered {status}: say what kind of body it takes with "
            ))
            .and(Setting::BodyFormat)),
            426 if !is_socket => Err(format!(
                "answered {status}: for a WebSocket, start the address with ws:// or wss://"
            )
            .into()),
            400..=499 if !is_exact && !matches!(status.as_u16(), 401 | 403 | 405) => Ok(()),
            300..=399 => Err(Diagnostic::new(format!(
                "answered {}, and a redirect is never followed: give the final address or, if that \
                 is a sign-in page, a credential with ",
                reply.status_and_target()
            ))
            .and(Setting::Credential)),
            // Many servers turn away a WebSocket at an unknown path with 403.
            403 if is_socket => Err(Diagnostic::new(format!(
                "answered {status}: correct the path, or send its credential with "
            ))
            .and(Setting::Credential)),
            401 | 403 => Err(Diagnostic::new(format!(
                "answered {status}: send its credential with "
            ))
            .and(Setting::Credential)),
            // OpenAI's servers answer 404 for an unknown model, and the probe names no model.
            404 if config.protocol.is_some() && reply.text().contains("model") => Ok(()),
            _ if is_socket => Err(format!(
                "answered {status}, and opened no WebSocket: correct the address, or start it with \
                 http:// or https://"
            )
            .into()),
            404 => Err(format!(
                "answered {status}: give the address that takes a ticket by {}",
                Method::from(config.method.unwrap_or_default())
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

    fn probe_request(&self) -> Request {
        let (config, endpoint) = (&self.config, &self.endpoint);
        if config.is_get() {
            let mut request = Request::get(endpoint.without_placeholder_parameters());
            // A GET would be a ticket, with the placeholder as its words.
            if endpoint.names_in_path().iter().any(|it| is_ticket_text(it)) {
                request.method = Method::OPTIONS;
            }
            return request;
        }
        let name = match self.is_proxied {
            true => proxied::PROTOCOL,
            false => envelope::BLACK_BOX_PROTOCOL,
        };
        let body = config.body(json!({ "protocol": name, "probe": true }));
        Request {
            method: config.method.unwrap_or_default().into(),
            ..Request::post_body(self.probed_address(), body)
        }
    }

    /// For a 405 to the method `sent`.
    fn method_advice(&self, reply: &Reply, sent: &Method) -> Diagnostic {
        let advice = Diagnostic::new(format!(
            "answered {}: give the address that takes a ticket by {sent}",
            reply.status
        ));
        if self.is_proxied || self.config.protocol.is_some() {
            return advice;
        }
        let allowed = reply.headers.get(ALLOW).and_then(|it| it.to_str().ok());
        let allows = |method: &&str| {
            *method != sent.as_str() && allowed.is_some_and(|it| it.contains(method))
        };
        match ["POST", "PUT", "GET"].into_iter().find(allows) {
            Some(method) => (advice.and(format!(". This one allows {method}, for which use ")))
                .and(Setting::Method.set_to(method)),
            None => advice
                .and(", or name another method with ")
                .and(Setting::Method),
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
