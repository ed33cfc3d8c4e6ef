//! How one turn ended, and all that the agent sent back.

use std::time::Duration;

use rigorrun_judge::evidence::{CustomerText, Gap};
use rigorrun_judge::verdict::Reason;
use rigorrun_record::Tokens;
use secrecy::SecretString;

#[derive(Debug, Default)]
pub struct Answer {
    /// Why the agent did not finish, if it did not.
    pub unfinished: Option<Gap>,
    /// The agent may still be running, so it may yet change the system.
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
    /// What the customer is shown, if that may be less than `whole`.
    pub spoken: Option<CustomerText>,
    /// Tokens and cookies that the conversation received.
    pub secrets: Vec<SecretString>,
    pub busy: Option<Busy>,
}

/// The agent turned the ticket away for now, with a 429 or a 503.
#[derive(Clone, Copy, Debug)]
pub struct Busy {
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Pause {
    pub awaits: Awaits,
    /// What it waits for, for a message.
    pub what: String,
    /// If false, it may be waiting for a member of staff.
    pub is_for_the_customer: bool,
}

/// What the next turn would have to be, to answer a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaits {
    /// Any message.
    Words,
    /// A yes, in a form that the protocol defines.
    Approval,
    /// A value in a format that only the agent knows. The turn's text is sent as that value.
    Value,
    /// Something that a ticket cannot give.
    Other,
}

impl Answer {
    pub(crate) fn stopped(self, reason: Reason, why: impl Into<String>) -> Self {
        Self {
            unfinished: Some(Gap::new(reason, why)),
            ..self
        }
    }

    pub(crate) fn timed_out(self) -> Self {
        self.stopped(
            Reason::TimedOut,
            "the agent did not finish in time; --timeout sets how long it has",
        )
    }

    pub(crate) fn lost(self, reason: Reason, why: impl Into<String>) -> Self {
        Self {
            may_still_act: true,
            ..self.stopped(reason, why)
        }
    }
}
