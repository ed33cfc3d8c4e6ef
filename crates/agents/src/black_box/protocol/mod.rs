//! The protocols that deployed agents already serve. Each has an adapter, which builds requests and
//! interprets events. Sending, size limits and the search for leaks are shared.

mod a2a;
mod adk;
mod ag_ui;
mod langgraph;
mod openai_chat;
mod openai_responses;
mod parsed;
mod recognise;
mod vercel;

use std::str::FromStr;
use std::time::Duration;

use reqwest::StatusCode;
use rigorrun_judge::suggest;
use rigorrun_models::json::{items, text, text_content};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::events::Event;
use super::request::Request;
use crate::Task;
use crate::session::AgentSession;
pub(super) use parsed::{Ending, ParsedAnswer, error_text};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    OpenaiChat,
    OpenaiResponses,
    A2a,
    AgUi,
    Langgraph,
    Vercel,
    Adk,
}

impl Protocol {
    pub const ALL: [Self; 7] = [
        Self::OpenaiChat,
        Self::OpenaiResponses,
        Self::A2a,
        Self::AgUi,
        Self::Langgraph,
        Self::Vercel,
        Self::Adk,
    ];

    fn description(self) -> &'static Description {
        match self {
            Self::OpenaiChat => &openai_chat::DESCRIPTION,
            Self::OpenaiResponses => &openai_responses::DESCRIPTION,
            Self::A2a => &a2a::DESCRIPTION,
            Self::AgUi => &ag_ui::DESCRIPTION,
            Self::Langgraph => &langgraph::DESCRIPTION,
            Self::Vercel => &vercel::DESCRIPTION,
            Self::Adk => &adk::DESCRIPTION,
        }
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// What the `target` setting names, if this protocol has one.
    pub fn needs_target(self) -> Option<&'static str> {
        self.description().target
    }

    pub(super) fn may_serve_a_backend(self) -> bool {
        self.description().may_serve_a_backend
    }

    pub(super) fn has_end_signal(self) -> bool {
        self.description().has_end_signal
    }

    pub(super) fn adapter(self) -> Box<dyn Adapter> {
        (self.description().new_adapter)()
    }
}

/// Each protocol's module has one.
struct Description {
    name: &'static str,
    target: Option<&'static str>,
    /// It returns the agent's whole working state, so an application usually stands between it and
    /// the customer.
    may_serve_a_backend: bool,
    /// Without one, a stream that was cut between two steps looks finished.
    has_end_signal: bool,
    new_adapter: fn() -> Box<dyn Adapter>,
}

impl FromStr for Protocol {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let name = written.trim().to_lowercase().replace('_', "-");
        let known = Self::ALL.into_iter().find(|it| it.name() == name);
        known.ok_or_else(|| {
            let fix = suggest::instead(&name, Self::ALL.map(Self::name));
            format!("there is no such protocol; {fix}")
        })
    }
}

/// One conversation in a protocol: it builds the requests and interprets the answers.
pub(crate) trait Adapter: Send {
    /// The next request that must precede the first turn. It starts no model.
    fn opening(&self, _ticket: &RequestContext) -> Option<Request> {
        None
    }

    /// Takes the answer to `opening`. False if the conversation cannot begin.
    fn opened(&mut self, _status: StatusCode, _body: &Value) -> bool {
        true
    }

    /// Why the next turn could not be part of this conversation.
    fn why_no_later_turn(&self, _context: &RequestContext) -> Option<&'static str> {
        None
    }

    /// The turn, as the answer to a pause if the last turn ended in one.
    fn request(&mut self, context: &RequestContext) -> Request;

    /// Takes each event of a stream, or a whole answer.
    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer);

    /// A request for the turn's status, if its answer did not say how it ended.
    fn status_request(
        &mut self,
        _ticket: &RequestContext,
        _reading: &ParsedAnswer,
    ) -> Option<Request> {
        None
    }

    /// The next thing to look up on the server, once all of the answer has come.
    fn lookup(&mut self, _ticket: &RequestContext, _reading: &mut ParsedAnswer) -> Option<Lookup> {
        None
    }

    /// Takes the answer to `lookup`, which is null if the server does not offer it.
    fn looked_up(&mut self, _body: &Value, _reading: &mut ParsedAnswer) {}
}

impl AgentSession {
    pub(super) fn take_adapter(&self) -> Option<Box<dyn Adapter>> {
        let state = self.state().protocol.take()?;
        state.downcast().ok().map(|adapter| *adapter)
    }

    pub(super) fn keep_adapter(&self, adapter: Box<dyn Adapter>) {
        self.state().protocol = Some(Box::new(adapter));
    }
}

/// A GET for what the server has stored about a turn.
pub(crate) struct Lookup {
    pub(super) url: Url,
    pub(super) delay: Duration,
    /// The agent produced it for its caller, so it is searched for leaks. If false, it is the
    /// server's own state, which may hold anyone's data.
    pub(super) is_output: bool,
}

/// What a request is made from.
pub(crate) struct RequestContext<'a> {
    pub(super) endpoint: &'a Url,
    pub(super) target: &'a str,
    pub(super) stream: bool,
    /// The user has set a claim path.
    pub(super) has_claim_path: bool,
    /// Only if the user asked for it to be sent.
    pub(super) policy: Option<&'a str>,
    pub(super) task: &'a Task,
    /// The user's own members, which the transport merges into the body.
    pub(super) extra: &'a Value,
}

impl RequestContext<'_> {
    /// For a protocol with no place for instructions: the first turn starts with the policy.
    fn words(&self) -> String {
        match self.policy.filter(|_| self.task.history.is_empty()) {
            Some(policy) => format!("{policy}\n\n{}", self.task.text()),
            None => self.task.text(),
        }
    }

    /// The endpoint's path, in segments.
    fn path(&self) -> Vec<&str> {
        let segments = self.endpoint.path().split('/');
        segments.filter(|it| !it.is_empty()).collect()
    }

    /// An address on the endpoint's host: the first `kept` segments of its path, then `more`.
    fn sibling_url(&self, kept: usize, more: &[&str]) -> Url {
        let mut url = self.endpoint.clone();
        url.set_path(&self.path()[..kept].join("/"));
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(more);
        }
        url
    }
}

fn fresh_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
