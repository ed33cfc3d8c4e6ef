//! What every kind of agent implements.

use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::case::Principal;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;

use crate::envelope::{TaskMember, encode};
use crate::reply_row::ReplyRow;
use crate::{Answer, ConfigError, Task};

pub(crate) const DEFAULT_SETTLE: Duration = Duration::from_millis(500);

#[async_trait]
pub trait Agent: Send + Sync {
    /// Its address, safe to show.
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

    /// Whether the project gives `second` credentials that are not those of `first`. With an auth
    /// command, that is known only once `second` has logged in.
    fn has_own_credentials(&self, _second: &Principal, _first: &Principal) -> bool {
        false
    }

    /// Why it cannot be sent a ticket for `second` that it could tell from one for `first`, with the
    /// option to add.
    fn why_no_second_tenant(&self, _second: &Principal, _first: &Principal) -> Option<String> {
        None
    }

    /// The row in which it answers, if it answers in the system.
    fn reply_row(&self) -> Option<&ReplyRow> {
        None
    }

    /// The column values that identify that row in this turn.
    fn reply_filter(&self, _task: &Task) -> Result<Row, ConfigError> {
        Ok(Row::new())
    }

    /// Whether `send` itself gives up at the task's deadline.
    fn keeps_the_deadline(&self) -> bool {
        false
    }

    /// Everything that `send` would tell the agent, except the agent's own earlier answers. An
    /// error says why this task cannot be sent.
    fn supplied(&self, task: &Task) -> Result<String, ConfigError> {
        Ok(encode(&TaskMember::of(&task.without_history())))
    }

    /// No setting depends on the task, so tasks need no checking before a run.
    fn sends_any_task(&self) -> bool {
        false
    }

    /// Checks that the task's first turn, and a later one, could be sent. Sends nothing.
    fn preflight(&self, task: &Task, _schema: &Schema) -> Result<(), ConfigError> {
        self.supplied(task).map(drop)
    }

    /// Checks that the agent is there, without giving it a ticket. `Err` says what to do.
    async fn probe(&self, time_limit: Duration) -> Result<(), Diagnostic>;

    /// A change of settings that the probe's answer suggests. The agent works without it.
    fn advice(&self) -> Option<Diagnostic> {
        None
    }

    /// Whether something must precede a conversation's first turn, such as a login.
    fn needs_opening(&self, _task: &Task) -> bool {
        false
    }

    /// Does that. `None` if there is no such thing.
    async fn open(&self, _task: &Task) -> Option<Answer> {
        None
    }

    /// Sends one turn, once, and waits for as long as the agent takes.
    async fn send(&self, task: Task) -> Answer;
}
