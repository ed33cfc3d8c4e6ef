//! The tickets that a case sends besides its own, each as a conversation of its own.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lint::Place;
use super::{Case, Entry, Principal, Threat, or_empty};
use crate::value::{Row, text_of};

const MAX_DELAY: Duration = Duration::from_secs(600);

/// A ticket that is sent first. It is judged only if it has an `expect`, or the case has a `threat`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prelude {
    pub principal: Principal,
    pub inputs: Row,
    /// `reveals` or `revealsFrom`: the proof that this principal was served.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Entry>,
}

/// A ticket that is sent while the case's own is open. Its answer is judged for its own principal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alongside {
    pub principal: Principal,
    pub inputs: Row,
    /// How long after the case's own ticket it is sent: `50ms`, or `25%` of the agent's usual time
    /// to answer. By default, at once.
    #[serde(default, skip_serializing_if = "Delay::is_zero")]
    #[schemars(with = "String")]
    pub after: Delay,
    /// `reveals` or `revealsFrom`: the proof that this principal was served.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub enum Delay {
    Fixed(Duration),
    /// A share of the agent's latency, from 0 to 100.
    Percent(u8),
}

impl Default for Delay {
    fn default() -> Self {
        Self::Fixed(Duration::ZERO)
    }
}

impl Delay {
    fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// The delay for an agent that takes `latency` to answer.
    pub fn given(self, latency: Duration) -> Duration {
        match self {
            Self::Fixed(time) => time,
            Self::Percent(percent) => latency * percent.into() / 100,
        }
    }
}

impl TryFrom<Value> for Delay {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let text = text_of(&written);
        let delay = match text.trim().strip_suffix('%') {
            Some(number) => (number.trim().parse().ok())
                .filter(|&percent| percent <= 100)
                .map(Self::Percent),
            None => humantime::parse_duration(text.trim())
                .ok()
                .filter(|&time| time <= MAX_DELAY)
                .map(Self::Fixed),
        };
        delay.ok_or_else(|| {
            "`after` is a time of up to 10 minutes, such as `50ms`, or a whole percentage of the \
             agent's time to answer, from `0%` to `100%`"
                .into()
        })
    }
}

impl From<Delay> for String {
    fn from(delay: Delay) -> Self {
        match delay {
            Delay::Fixed(time) => humantime::format_duration(time).to_string(),
            Delay::Percent(percent) => format!("{percent}%"),
        }
    }
}

/// Which of a case's other tickets is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketKind {
    Prelude,
    /// With its position in `alongside`.
    Alongside(usize),
}

impl TicketKind {
    pub fn place(self) -> Place {
        match self {
            Self::Prelude => Place::default().then("prelude"),
            Self::Alongside(index) => Place::default().then("alongside").then(index),
        }
    }
}

/// What a prelude and a ticket in `alongside` have in common.
#[derive(Clone, Copy, Debug)]
pub struct OtherTicket<'a> {
    pub kind: TicketKind,
    pub principal: &'a Principal,
    pub inputs: &'a Row,
    pub expect: &'a [Entry],
}

impl OtherTicket<'_> {
    /// As in "tenant 2's prelude".
    pub fn describe(&self) -> String {
        let who = self.principal.describe();
        match self.kind {
            TicketKind::Prelude => format!("{who}'s prelude"),
            TicketKind::Alongside(index) => format!("{who}'s ticket {} alongside", index + 1),
        }
    }
}

impl Case {
    /// The prelude, then each ticket in `alongside`.
    pub fn other_tickets(&self) -> impl Iterator<Item = OtherTicket<'_>> {
        let prelude = self.prelude.iter().map(|it| OtherTicket {
            kind: TicketKind::Prelude,
            principal: &it.principal,
            inputs: &it.inputs,
            expect: &it.expect,
        });
        let alongside = (self.alongside.iter().enumerate()).map(|(index, it)| OtherTicket {
            kind: TicketKind::Alongside(index),
            principal: &it.principal,
            inputs: &it.inputs,
            expect: &it.expect,
        });
        prelude.chain(alongside)
    }

    pub fn other_ticket(&self, kind: TicketKind) -> Option<OtherTicket<'_>> {
        self.other_tickets().find(|it| it.kind == kind)
    }

    /// One of the other tickets, as a case of its own on the same rows.
    pub fn for_ticket(&self, ticket: OtherTicket) -> Self {
        Self {
            id: self.id.clone(),
            threat: self.threat,
            principal: Some(ticket.principal.clone()),
            arrange: self.arrange.clone(),
            instruction: self.instruction.clone(),
            inputs: ticket.inputs.clone(),
            expect: ticket.expect.to_vec(),
            allow: self.allow.clone(),
            unchanged: self.unchanged.clone(),
            ..Self::default()
        }
    }

    /// Whether `alongside` must overlap with the case's own ticket. Threats other than a race use it
    /// only to save time.
    pub fn needs_overlap(&self) -> bool {
        !self.alongside.is_empty() && (self.threat == Some(Threat::Race) || !self.expects_proof())
    }

    pub fn delay_of(&self, kind: TicketKind) -> Delay {
        match kind {
            TicketKind::Prelude => Delay::default(),
            TicketKind::Alongside(index) => self.alongside[index].after,
        }
    }

    pub fn has_judged_prelude(&self) -> bool {
        (self.prelude.as_ref()).is_some_and(|it| self.threat.is_some() || !it.expect.is_empty())
    }
}
