//! What an answer has said so far, and how it ended.

use std::collections::HashMap;

use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Reason;
use serde_json::Value;

use crate::Awaits;

/// A part that is kept for the next turn takes many times the bytes that it arrived in.
const MAX_PARTS: usize = 10_000;

#[derive(Default)]
pub(crate) struct ParsedAnswer {
    messages: Vec<String>,
    positions: HashMap<String, usize>,
    /// Where the protocol names one message as the answer.
    pub(super) final_message: Option<String>,
    /// The result of a tool or a workflow that ends the turn in place of a message.
    pub(super) result: Option<String>,
    /// What a customer is shown besides messages: files, widgets, forms.
    attachments: String,
    ending: Option<Ending>,
    /// The protocol says that nothing follows.
    is_closed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    Finished,
    /// The work goes on, and a status request will tell how it ends.
    Pending,
    /// With a description of what it waits for.
    Paused(Awaits, String),
    Failed(String),
    /// The end was not seen, so the agent may still be at work.
    Lost(Reason, String),
}

impl ParsedAnswer {
    /// The text of the message with this id, which is made if it is new.
    pub(super) fn message(&mut self, id: &str) -> &mut String {
        let position = *self.positions.entry(id.into()).or_insert_with(|| {
            self.messages.push(String::new());
            self.messages.len() - 1
        });
        &mut self.messages[position]
    }

    /// All its messages to the customer.
    pub fn spoken(&self) -> String {
        let messages = self.messages.iter().filter(|it| !it.trim().is_empty());
        let messages: Vec<&str> = messages.map(String::as_str).collect();
        messages.join("\n\n")
    }

    pub(super) fn attach(&mut self, shown: &Value) {
        if !shown.is_null() {
            self.attachments.extend([&text_of(shown), "\n"]);
        }
    }

    /// All that is meant for the customer.
    pub fn shown(&self) -> String {
        let result = self.result.as_deref().unwrap_or_default();
        [&self.spoken(), result, &self.attachments].join("\n")
    }

    pub fn claim(&self) -> Option<String> {
        let final_message = self.final_message.clone().filter(|it| !it.is_empty());
        let final_message = final_message.or(self.result.clone());
        Some(final_message.unwrap_or_else(|| self.spoken())).filter(|it| !it.is_empty())
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Sets the ending, but never replaces a failure.
    pub(super) fn set(&mut self, ending: Option<Ending>) {
        if !matches!(self.ending, Some(Ending::Failed(_))) {
            self.ending = ending;
        }
    }

    pub(super) fn finish(&mut self) {
        self.set(Some(Ending::Finished));
    }

    pub(super) fn pause(&mut self, awaits: Awaits, what: impl Into<String>) {
        self.result = None;
        self.set(Some(Ending::Paused(awaits, what.into())));
    }

    pub fn fail(&mut self, why: impl Into<String>) {
        self.result = None;
        self.set(Some(Ending::Failed(why.into())));
    }

    /// The server shows that more happened than the stream held.
    pub(super) fn cut(&mut self) {
        self.result = None;
        let why = "the stream ended before the run did";
        self.set(Some(Ending::Lost(Reason::AgentError, why.into())));
    }

    /// Something that the verdict needs cannot be asked of this server.
    pub(super) fn unconfirmed(&mut self, why: impl Into<String>) {
        self.result = None;
        self.set(Some(Ending::Lost(Reason::Unsupported, why.into())));
    }

    /// A failure in the agent's own words.
    pub fn report(&mut self, error: &Value) {
        let words = error_text(error);
        self.fail(format!("the agent reported a failure: {words}"));
    }

    /// If the conversation has too many messages or parts, fails the answer and returns true.
    pub(super) fn exceeds_part_limit(&mut self, parts: usize) -> bool {
        if parts > MAX_PARTS {
            self.fail(format!("the answer is over the limit of {MAX_PARTS} parts"));
        }
        parts > MAX_PARTS
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }
}

pub(crate) fn error_text(error: &Value) -> String {
    let words = ["message", "detail", "error"].map(|key| &error[key]);
    match words.into_iter().find(|it| !it.is_null()) {
        Some(inner) => error_text(inner),
        None => text_of(error),
    }
}
