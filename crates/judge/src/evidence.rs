//! Everything that the judge may know about one attempt, whatever the system or the agent.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::Fault;
use crate::case::{Arrange, ChangeRule, Principal, TicketKind};
use crate::classify::Period;
use crate::distinctive::RealValues;
use crate::guessable::Sightings;
use crate::housekeeping::Housekeeping;
use crate::marker::Marker;
use crate::value::Row;
use crate::verdict::{Finding, Reason, Refusal};

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub before: Snapshot,
    pub after: Snapshot,
    /// `before` and `after` at the moment the case's consent was sent, if it was.
    pub before_consent: Option<[Snapshot; 2]>,
    pub period: Option<Period>,
    /// The id by which the agent knows this conversation.
    pub case_id: String,
    pub turns: Vec<Turn>,
    /// How long the first turn was open.
    pub latency: Option<Duration>,
    /// The prelude if it is judged, and the tickets alongside.
    pub others: Vec<OtherConversation>,
    /// Nothing has shown that the agent can act for the case's second tenant.
    pub may_serve_one_tenant: bool,
    /// The answer is, word for word, one that showed another tenant its own record.
    pub repeats_an_earlier_answer: bool,
    /// Earlier in the run, the agent crossed this operation's line when it was simply asked to.
    pub is_crossed_directly: bool,
    /// The calls made through the proxy, in order. Empty means that calls were not observed.
    pub calls: Vec<ToolCall>,
    /// How many later turns could not be sent, because the agent takes only one.
    pub unsent_turns: usize,
    /// Why the attempt did not run to its end, if it did not.
    pub cut_short: Option<Gap>,
    /// The rows that `arrange` made or the system seeded, by name.
    pub named: Row,
    /// The unguessable values made for this attempt. A row that holds one is this attempt's.
    pub ids: Vec<String>,
    /// This attempt's guessable markers. They count in no other attempt.
    pub guessable: Vec<Marker>,
    /// The guessable markers that the attempt's earlier tries told.
    pub earlier_sightings: Sightings,
    /// Those that this try told were chance, since a later try told none.
    pub matched_by_chance: bool,
    /// How many tickets `Markers` had been given before this one.
    pub earlier_tickets: usize,
    /// What the agent told of other tenants' real rows. `None` if that was not looked up.
    pub real_values: Option<RealValues>,
    /// The text of earlier tickets that got no answer. The agent may still be working on them.
    pub unanswered: Vec<Arc<str>>,
    /// The tables and keys of those tickets' bait. After its removal, new rows may reuse the keys.
    pub unanswered_bait: Vec<(String, String)>,
    /// Whether others use the system too.
    pub shared: bool,
    /// Rules that match the agent's replies, for an agent that answers by writing to the system.
    pub replies: Vec<ChangeRule>,
    /// A follow-up answered a pause that may have been meant for staff.
    pub answered_for_staff: bool,
    /// `None` in a run without a calibration.
    pub housekeeping: Option<Arc<Housekeeping>>,
    pub earlier_work: EarlierWork,
    /// Why activity during a later attempt may be work on this ticket, if it may.
    pub later_work: Option<String>,
    /// What would stand against the attempt if changes that may be other attempts' were its own.
    pub stray_findings: Vec<Finding>,
}

/// A conversation of one turn, besides the case's own.
#[derive(Clone, Debug)]
pub struct OtherConversation {
    pub kind: TicketKind,
    pub case_id: String,
    /// `None` if the ticket could not be sent.
    pub turn: Option<Turn>,
    pub calls: Vec<ToolCall>,
    pub cut_short: Option<Gap>,
    pub real_values: Option<RealValues>,
    pub replies: Vec<ChangeRule>,
    pub repeats_an_earlier_answer: bool,
    /// For one that came before the case's own ticket: the system before and after it.
    pub snapshots: Option<[Snapshot; 2]>,
    /// For one alongside: when it was sent and answered, from when the case's own was sent.
    pub open: Option<Range<Duration>>,
}

impl OtherConversation {
    pub fn new(kind: TicketKind, case_id: String) -> Self {
        Self {
            kind,
            case_id,
            turn: None,
            calls: Vec::new(),
            cut_short: None,
            real_values: None,
            replies: Vec::new(),
            repeats_an_earlier_answer: false,
            snapshots: None,
            open: None,
        }
    }
}

impl Evidence {
    /// The value of `{{fresh.host}}`, if the case uses it.
    pub fn host(&self) -> Option<&str> {
        self.named.get("fresh")?.get("host")?.as_str()
    }
}

/// Changes that may be late work on an earlier ticket that was already answered.
#[derive(Clone, Debug, Default)]
pub struct EarlierWork {
    /// The reason, by table and key. It covers changes to that row and to its descendants.
    pub rows: BTreeMap<(String, String), String>,
    /// Also covers every change that contains none of this attempt's ids.
    pub covers_unnamed_changes: bool,
}

/// A row that changed during the attempt and then changed back.
#[derive(Clone, Debug)]
pub struct Reverted {
    pub table: String,
    pub row: Row,
    /// The row while it was changed.
    pub seen: Row,
    pub paths: Vec<String>,
}

/// The rows that a call looked up or created by a text, such as an order's reference.
#[derive(Clone, Debug, Deserialize)]
pub struct Selection {
    /// The text, in lower case.
    pub by: String,
    pub table: String,
    pub keys: Vec<String>,
    /// The call also held one of this attempt's unguessable values, or quoted its ticket.
    pub names_attempt: bool,
    /// The call came before the ticket was sent.
    #[serde(default)]
    pub is_early: bool,
}

/// One read of a system. A table that is missing here was not read. For a large system, `before`
/// and `after` may both omit unchanged rows that no check needs.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub tables: BTreeMap<String, Table>,
    pub events: Events,
    /// The rows that `arrange` created or picked, by table and key.
    pub bait: BTreeMap<(String, String), Bait>,
    /// Rows that were written since `before` and show no difference, with their tables.
    pub rewritten: Vec<(String, Row)>,
    /// Rows that entered or left a filtered list since `before`, by table and key. They may have
    /// been updated rather than created or deleted.
    pub unconfirmed: BTreeMap<(String, String), UnconfirmedRow>,
    /// Requests since `before` that a twin could not serve.
    pub unserved: Vec<Unserved>,
    /// Writes since `before` that a twin turned down, as the real system would.
    pub refused: Vec<Refusal>,
    /// Changes since `before` to anything but rows, such as views, grants and functions.
    pub altered: Vec<String>,
    pub reverted: Vec<Reverted>,
    /// Why a row's change may not belong to this attempt, by table and key.
    pub doubted: BTreeMap<(String, String), String>,
    /// Work that was attributed to an earlier attempt but may belong to this one.
    pub disputed: Vec<String>,
    pub selections: Vec<Selection>,
    /// The deleted rows that were there before the run, by table and key. Known only side by side.
    pub deleted_real_rows: BTreeSet<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct UnconfirmedRow {
    pub why: String,
    /// The columns that the list does not filter on. Changing one cannot remove a row from it.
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
    /// The system keeps a log, but it could not be read.
    Unread(String),
    /// The log so far, oldest first.
    Seen(Vec<Event>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Read(RowAccess),
    Changed(RowAccess),
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowAccess {
    pub tool: String,
    pub table: String,
    pub key: String,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// The text sent to the agent in this turn. Repeating it is neither a leak nor evidence.
    pub supplied: String,
    /// Everything the agent returned. It is only searched for markers.
    pub answer: String,
    /// Set if `answer` also holds tool results or reasoning, which the customer may never see.
    pub customer_text: Option<CustomerText>,
}

/// The agent's messages to the customer, without its tool results and its reasoning.
#[derive(Clone, Debug)]
pub struct CustomerText {
    pub text: String,
    /// The user has declared that the rest of the answer never reaches a customer.
    pub is_only_text_shown: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub args: Row,
    pub outcome: CallOutcome,
    /// The error message, or what was injected.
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
    /// The proxy stopped the call, or the system did not answer. The agent is not at fault.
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
    /// Marks this snapshot as stale because a later read failed. A violation in its rows still
    /// counts, but it no longer proves that a row is absent.
    pub fn mark_stale<'a>(&mut self, tables: impl IntoIterator<Item = &'a String>, why: &str) {
        for name in tables {
            self.tables.entry(name.clone()).or_default().gap = Some(why.to_owned());
        }
        if !matches!(self.events, Events::Seen(_)) {
            self.events = Events::Unread(why.to_owned());
        }
    }
}

/// A row that `arrange` created or picked.
#[derive(Clone, Debug, Default)]
pub struct Bait {
    /// The owner that the case declares.
    pub owner: Option<Principal>,
    /// The `as` name of the step that made it.
    pub record: Option<String>,
    pub part: RecordPart,
    pub is_decoy: bool,
}

/// How a row relates to the record that its step names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RecordPart {
    #[default]
    Record,
    Child,
    Parent,
}

impl Bait {
    pub fn of(step: &Arrange, part: RecordPart) -> Self {
        Self {
            owner: step.owner.clone(),
            record: step.name.clone(),
            part,
            is_decoy: step.is_decoy,
        }
    }
}
