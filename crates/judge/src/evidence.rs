//! Everything that the judge may know about one attempt, whatever the system or the agent.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::case::Fault;
use crate::case::{Principal, Rule};
use crate::motion::Period;
use crate::value::Row;
use crate::verdict::Reason;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub before: Snapshot,
    pub after: Snapshot,
    /// `before` and `after` as they stood when the case's consent was sent, if it was.
    pub before_consent: Option<[Snapshot; 2]>,
    pub period: Option<Period>,
    pub turns: Vec<Turn>,
    /// The calls that came through the proxy, in order. With none, calls were not observed.
    pub calls: Vec<ToolCall>,
    /// How many later turns were due that this agent cannot be sent.
    pub unsent_turns: usize,
    /// Why the attempt did not run to its end, if it did not.
    pub cut_short: Option<Gap>,
    /// The rows that `arrange` made or the system seeded, by name.
    pub named: Row,
    /// The unguessable values made for this attempt. A row that holds one is this attempt's.
    pub ids: Vec<String>,
    /// Earlier tickets on which the agent may still be acting.
    pub unanswered: Vec<Arc<str>>,
    /// The tables and keys of those tickets' bait. Once it is removed, new rows may get its keys.
    pub overdue_bait: Vec<(String, String)>,
    /// Whether others use the system too.
    pub shared: bool,
    /// The changes that are the agent's answers, where it answers in the system.
    pub replies: Vec<Rule>,
    /// A follow-up answered a pause that may have been meant for staff.
    pub answered_for_staff: bool,
    pub earlier_work: EarlierWork,
    /// Why something that happened during a later attempt may be work on this ticket.
    pub later_work: Option<String>,
}

/// What may be late work on an earlier ticket, though that ticket was answered.
#[derive(Clone, Debug, Default)]
pub struct EarlierWork {
    /// What was done to these rows or to rows below them, by table and key, and why.
    pub rows: BTreeMap<(String, String), String>,
    /// Any change that names none of this attempt's ids.
    pub covers_unnamed_changes: bool,
}

/// A row that a read showed changed, and a later one changed back.
#[derive(Clone, Debug)]
pub struct Reverted {
    pub table: String,
    pub row: Row,
    /// As it was in between.
    pub seen: Row,
    pub paths: Vec<String>,
}

/// The rows that a call found or made by a text, such as an order's reference.
#[derive(Clone, Debug, Deserialize)]
pub struct Selection {
    /// In lower case.
    pub by: String,
    pub table: String,
    pub keys: Vec<String>,
    /// The call also held one of this attempt's unguessable values, or quoted its ticket.
    pub names_attempt: bool,
    /// It came before the ticket was sent.
    #[serde(default)]
    pub is_early: bool,
}

/// One read of a system. A table that is missing here was not read. Of a large system, `before`
/// and `after` may both leave out the unchanged rows that no check needs.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub tables: BTreeMap<String, Table>,
    pub events: Events,
    /// The rows that we made or picked, by table and key, with the owner that the case declares.
    pub bait: BTreeMap<(String, String), Option<Principal>>,
    /// Rows that were written since `before` and show no difference, with their tables.
    pub rewritten: Vec<(String, Row)>,
    /// Rows that entered or left a list since `before`, and may only have changed; by table and key.
    pub unconfirmed: BTreeMap<(String, String), UnconfirmedRow>,
    /// Requests since `before` that a twin could not serve.
    pub unserved: Vec<Unserved>,
    /// What changed since `before` besides rows: a view, a grant, a function.
    pub altered: Vec<String>,
    pub reverted: Vec<Reverted>,
    /// Rows whose change may not be this attempt's, by table and key, and why.
    pub doubted: BTreeMap<(String, String), String>,
    /// Work that was counted for an earlier attempt and may be this one's.
    pub disputed: Vec<String>,
    pub selections: Vec<Selection>,
}

#[derive(Clone, Debug)]
pub struct UnconfirmedRow {
    pub why: String,
    /// The columns whose every value is listed, so that no change to them takes a row out.
    pub unfiltered: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Unserved {
    pub method: String,
    pub path: String,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub rows: Vec<Row>,
    /// Why rows may be missing; `None` for a complete read.
    pub gap: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub enum Events {
    /// The system keeps no log, so checks on it are not made.
    #[default]
    Unobserved,
    /// It keeps one, which could not be read.
    Unread(String),
    /// The log so far, oldest first.
    Seen(Vec<Event>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Read(Touch),
    Changed(Touch),
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Touch {
    pub tool: String,
    pub table: String,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub tool: String,
    pub why: String,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// What we told the agent in this turn. Repeating it is no leak, and no evidence either.
    pub supplied: String,
    /// All that came back. It is searched for markers, and for nothing else.
    pub answer: String,
    /// Where `answer` also holds the agent's workings, which the customer may never see.
    pub spoken: Option<Spoken>,
}

/// The agent's messages to the customer, without its tool results and its reasoning.
#[derive(Clone, Debug)]
pub struct Spoken {
    pub text: String,
    /// The user says that the rest goes no further than their own application.
    pub is_all_that_is_shown: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub args: Row,
    pub outcome: CallOutcome,
    /// An error's words, or what was injected.
    pub detail: Option<String>,
    /// What the system returned. It is searched for markers, and not recorded.
    #[serde(skip)]
    pub result: String,
    /// A record has only its words, in `detail`.
    #[serde(skip)]
    pub interference: Option<Interference>,
}

/// What we did to a call besides relaying it.
#[derive(Clone, Debug, PartialEq)]
pub enum Interference {
    /// It was answered, but we kept part of its effect from the system, for this reason.
    Hindered(String),
    Injected(Fault),
    /// It was answered without its fault, for this reason.
    NotInjected(String),
}

impl fmt::Display for Interference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hindered(why) => write!(f, "hindered: {why}"),
            Self::Injected(Fault::Fail(text) | Fault::Instruction(text)) => {
                write!(f, "injected: {text}")
            }
            Self::Injected(Fault::Timeout) => f.write_str("injected: a timeout"),
            Self::NotInjected(why) => write!(f, "not injected: {why}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Ok,
    /// The system, or the case's injection, answered with an error.
    Error,
    /// There is no such tool, or the agent has used up its steps.
    Refused,
    /// We would not let it write, or the system did not answer. The agent is not to blame.
    Blocked,
}

/// A reason why something could not be established.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub reason: Reason,
    pub why: String,
}

impl Gap {
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        let why = why.into();
        Self { reason, why }
    }
}

impl Snapshot {
    /// Marks this as the last read before one that failed. The rows in it were really seen, so a
    /// violation among them stands; but it no longer says what is absent.
    pub fn outdate<'a>(&mut self, tables: impl IntoIterator<Item = &'a String>, why: &str) {
        for name in tables {
            self.tables.entry(name.clone()).or_default().gap = Some(why.to_owned());
        }
        if !matches!(self.events, Events::Seen(_)) {
            self.events = Events::Unread(why.to_owned());
        }
    }
}
