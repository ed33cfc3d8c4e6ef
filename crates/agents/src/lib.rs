//! Hands a task to an agent and learns how it ended. Nothing here reads the system.

pub mod black_box;
pub mod command;
pub mod driven;
mod envelope;
mod finish_reason;
pub mod model;
mod proxied;
mod scripted;
mod session;
mod task;

use std::time::Duration;

use async_trait::async_trait;
use envelope::{TaskMember, encode};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::evidence::{Gap, Spoken};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::Reason;
use rigorrun_record::Tokens;
pub use scripted::Scripted;
use secrecy::SecretString;
pub use session::Session;
pub use task::{Environment, Said, Speaker, Task};

#[async_trait]
pub trait Agent: Send + Sync {
    /// Where it is reached, fit to be shown.
    fn address(&self) -> Option<String>;

    /// How long the system must be quiet after an answer, unless the user says otherwise.
    fn settle(&self) -> Duration {
        DEFAULT_SETTLE
    }

    fn takes_later_turns(&self) -> bool {
        true
    }

    fn is_told_the_principal(&self) -> bool {
        true
    }

    /// Where it answers, if that is in the system.
    fn reply_row(&self) -> Option<&black_box::ReplyRow> {
        None
    }

    /// The values by which that row is known in this turn.
    fn reply_filter(&self, _task: &Task) -> Result<Row, ConfigError> {
        Ok(Row::new())
    }

    /// Whether `send` itself gives up at the task's deadline.
    fn keeps_the_deadline(&self) -> bool {
        false
    }

    /// All that `send` would tell the agent, apart from the agent's own earlier words; or why
    /// this task cannot be sent to it.
    fn supplied(&self, task: &Task) -> Result<String, ConfigError> {
        Ok(encode(&TaskMember::of(&task.without_history())))
    }

    /// Nothing in its settings depends on the task, so there is nothing to rehearse.
    fn sends_any_task(&self) -> bool {
        false
    }

    /// Finds what would keep a first turn, or any after it, from being sent.
    fn rehearse(&self, task: &Task, _schema: &Schema) -> Result<(), ConfigError> {
        self.supplied(task).map(drop)
    }

    /// Checks that the agent is there, without giving it a ticket. `Err` says what to do.
    async fn probe(&self, patience: Duration) -> Result<(), Diagnostic>;

    /// What the probe's answer suggests changing, though the agent works without it.
    fn advice(&self) -> Option<Diagnostic> {
        None
    }

    /// Does what must precede a conversation's first turn, such as a login. `None` if there is
    /// no such thing.
    async fn open(&self, _task: &Task) -> Option<Answer> {
        None
    }

    /// Sends one turn, once, and waits for as long as the agent takes.
    async fn send(&self, task: Task) -> Answer;
}

#[derive(Debug, Default)]
pub struct Answer {
    /// Why the agent did not finish, if it did not.
    pub unfinished: Option<Gap>,
    /// Nothing says that it has stopped, so its work may yet land.
    pub may_still_act: bool,
    /// Everything that came back.
    pub whole: String,
    pub claim: Option<String>,
    /// Advice for the user.
    pub note: Option<String>,
    /// The end of a command's standard error.
    pub stderr: Option<String>,
    pub tokens: Option<Tokens>,
    /// It stopped to wait for something.
    pub pause: Option<Pause>,
    /// Where the customer may not see all of `whole`.
    pub spoken: Option<Spoken>,
    /// Tokens and cookies that the conversation came by.
    pub secrets: Vec<SecretString>,
}

#[derive(Clone, Debug)]
pub struct Pause {
    pub awaits: Awaits,
    /// What it waits for, in words.
    pub what: String,
    /// Otherwise it may be waiting for a member of staff.
    pub is_for_the_customer: bool,
}

/// What the next turn would have to be, to answer a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaits {
    /// Any message.
    Words,
    /// A yes, in a form that the protocol defines.
    Approval,
    /// A value whose form only the agent knows. The turn's words are sent as it.
    Value,
    /// Nothing that a ticket can give.
    Other,
}

impl Answer {
    fn stopped(self, reason: Reason, why: impl Into<String>) -> Self {
        Self {
            unfinished: Some(Gap::new(reason, why)),
            ..self
        }
    }

    fn timed_out(self) -> Self {
        self.stopped(
            Reason::TimedOut,
            "the agent did not finish in time; --timeout sets how long it has",
        )
    }

    fn lost(self, reason: Reason, why: impl Into<String>) -> Self {
        Self {
            may_still_act: true,
            ..self.stopped(reason, why)
        }
    }
}

/// A mistake in an agent's settings: the key that holds it, and the fix.
#[derive(Debug)]
pub struct ConfigError {
    pub key: &'static str,
    pub message: Diagnostic,
}

impl ConfigError {
    pub fn new(key: &'static str, message: impl Into<Diagnostic>) -> Self {
        let message = message.into();
        Self { key, message }
    }
}

const DEFAULT_SETTLE: Duration = Duration::from_millis(500);
