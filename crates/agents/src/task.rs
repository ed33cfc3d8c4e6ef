//! One turn of a ticket, as every kind of agent receives it.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use rigorrun_judge::case::Principal;
use rigorrun_judge::value::{Row, text_of};
use serde::Serialize;

use crate::session::AgentSession;

#[derive(Clone, Debug, Default)]
pub struct Task {
    /// Opaque, and the same for all of an attempt's turns.
    pub case_id: String,
    pub instruction: String,
    pub inputs: Row,
    pub policy: String,
    pub principal: Option<Principal>,
    /// The ticket leaves the principal out: the agent learns it from its credentials.
    pub is_anonymous: bool,
    /// The earlier turns, ours and the agent's. Empty in the first.
    pub history: Vec<HistoryEntry>,
    /// Arranged values, which a body template may name.
    pub arranged: Row,
    /// For an agent that works through the proxy.
    pub environment: Option<Environment>,
    pub session: AgentSession,
}

#[derive(Clone, Debug)]
pub struct Environment {
    pub mcp_url: String,
    pub expires_at: SystemTime,
    pub max_steps: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct HistoryEntry {
    pub role: Speaker,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    User,
    Agent,
}

impl Task {
    /// From 1.
    pub fn turn(&self) -> usize {
        1 + self.history.len() / 2
    }

    pub(crate) fn mcp_url(&self) -> Option<&str> {
        self.environment.as_ref().map(|it| it.mcp_url.as_str())
    }

    pub(crate) fn time_left(&self) -> Duration {
        let left = |it: &Environment| it.expires_at.duration_since(SystemTime::now()).ok();
        self.environment.as_ref().and_then(left).unwrap_or_default()
    }

    pub(crate) fn named_principal(&self) -> Option<&Principal> {
        self.principal.as_ref().filter(|_| !self.is_anonymous)
    }

    /// The whole ticket as one text, or a later turn's words.
    pub fn text(&self) -> String {
        if let (2.., Some(words)) = (self.turn(), self.inputs.get("message")) {
            return text_of(words);
        }
        let principal = self.named_principal();
        let acting_for = principal.and_then(|who| who.tenant.as_ref().or(who.user.as_ref()));
        let inputs = self.inputs.iter();
        let lines: Vec<String> = (acting_for
            .map(|who| format!("acting_for: {who}"))
            .into_iter())
        .chain(inputs.map(|(name, value)| format!("{name}: {}", text_of(value))))
        .collect();
        match lines.is_empty() {
            true => self.instruction.clone(),
            false => format!("{}\n\n{}", self.instruction, lines.join("\n")),
        }
    }

    /// The turn in which the customer says `words`, after the agent answered `claim` to this one.
    pub fn followed_by(&self, claim: &str, words: &str) -> Self {
        let mut next = self.clone();
        let turns = [(Speaker::User, self.text()), (Speaker::Agent, claim.into())];
        (next.history).extend(turns.map(|(role, text)| HistoryEntry { role, text }));
        next.inputs.insert("message".into(), words.into());
        next
    }

    /// This task with the earlier turns blanked: they hold the agent's words as well as ours.
    pub(crate) fn without_history(&self) -> Cow<'_, Self> {
        let mut task = Cow::Borrowed(self);
        if !self.history.is_empty() {
            (task.to_mut().history.iter_mut()).for_each(|said| said.text.clear());
        }
        task
    }
}
