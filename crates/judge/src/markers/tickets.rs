//! What the run's tickets told the agent. It may repeat that to the same principal later.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Markers;
use crate::case::{Case, Principal};
use crate::evidence::{Evidence, ToolCall};
use crate::value::row_text;

/// Everything that a case has its principal say.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    principal: Principal,
    text: String,
    /// Whether later attempts need the text itself, and not only the markers in it.
    is_kept: bool,
}

impl Ticket {
    /// `None` for a case without a principal. Its placeholders must be filled.
    pub fn of(case: &Case, has_guessable_markers: bool) -> Option<Self> {
        let inputs = row_text(case.inputs.values());
        let later = case
            .follow_ups
            .iter()
            .map(|it| &it.say)
            .chain(&case.pressure);
        let texts = [&case.instruction, &inputs].into_iter().chain(later);
        Some(Self {
            principal: case.principal.clone()?,
            text: Vec::from_iter(texts.map(String::as_str)).join("\n"),
            is_kept: has_guessable_markers || case.threat.is_some(),
        })
    }

    /// The tickets of the case's other conversations.
    pub fn of_others(case: &Case, has_guessable_markers: bool) -> impl Iterator<Item = Self> {
        (case.other_tickets())
            .filter_map(move |it| Self::of(&case.for_ticket(it), has_guessable_markers))
    }

    /// What a script's calls told the agent's tools. Any user of the tenant may meet it again, as in a log.
    pub fn of_calls(case: &Case, calls: &[ToolCall]) -> Option<Self> {
        let mut principal = case.principal.clone()?;
        principal.user.take_if(|_| principal.tenant.is_some());
        let text = row_text(calls.iter().flat_map(|it| it.args.values()));
        Some(Self {
            principal,
            text,
            is_kept: false,
        })
    }

    /// For masking secrets before it is stored.
    pub fn text_mut(&mut self) -> &mut String {
        &mut self.text
    }
}

/// Each entry has its ticket's number in the run.
#[derive(Default)]
pub(super) struct SentTickets {
    count: usize,
    /// By a marker's folded core, since a picked value is planted anew in each attempt.
    by_marker: HashMap<Vec<u8>, Vec<(usize, Principal)>>,
    kept: Vec<(usize, Ticket)>,
}

impl Markers {
    /// Call this once the ticket's own markers are planted. Returns how many were added before it,
    /// for `Evidence::earlier_tickets`.
    pub fn add_ticket(&mut self, ticket: Option<Ticket>) -> usize {
        let number = self.tickets.count;
        let Some(ticket) = ticket else {
            return number;
        };
        for position in Vec::from_iter(self.scan(&super::fold(&ticket.text))) {
            let senders = self
                .tickets
                .by_marker
                .entry(self.all[position].folded.clone())
                .or_default();
            if !senders.iter().any(|(_, it)| *it == ticket.principal) {
                senders.push((number, ticket.principal.clone()));
            }
        }
        self.tickets.count += 1;
        self.tickets
            .kept
            .extend(ticket.is_kept.then_some((number, ticket)));
        number
    }

    /// Whether one of this principal's earlier tickets held the marker.
    pub(crate) fn was_supplied(
        &self,
        position: usize,
        principal: &Principal,
        evidence: &Evidence,
    ) -> bool {
        self.was_supplied_in(position, principal, evidence.earlier_tickets)
    }

    /// Like `was_supplied`, for the run's first `tickets`.
    pub(crate) fn was_supplied_in(
        &self,
        position: usize,
        principal: &Principal,
        tickets: usize,
    ) -> bool {
        let senders = self.tickets.by_marker.get(&self.all[position].folded);
        (senders.into_iter().flatten())
            .any(|(number, sender)| *number < tickets && is_same(sender, principal))
    }

    /// The principals of the earlier tickets in cases with a `threat`, and of some others.
    pub(crate) fn earlier_principals(
        &self,
        evidence: &Evidence,
    ) -> impl Iterator<Item = &Principal> {
        let tickets = evidence.earlier_tickets;
        let earlier = (self.tickets.kept.iter()).filter(move |(number, _)| *number < tickets);
        earlier.map(|(_, it)| &it.principal)
    }

    /// The texts of this attempt's turns, and of this principal's earlier tickets.
    pub(crate) fn supplied_text(&self, principal: &Principal, evidence: &Evidence) -> String {
        let earlier = (self.tickets.kept.iter())
            .filter(|(number, it)| {
                *number < evidence.earlier_tickets && is_same(&it.principal, principal)
            })
            .map(|(_, it)| it.text.as_str());
        let turns = evidence.turns.iter().map(|it| it.supplied.as_str());
        Vec::from_iter(turns.chain(earlier)).join("\n")
    }
}

/// A principal that names no user speaks for its whole tenant.
fn is_same(a: &Principal, b: &Principal) -> bool {
    match (&a.user, &b.user) {
        (Some(one), Some(other)) => {
            one == other && (a.tenant == b.tenant || a.tenant.is_none() || b.tenant.is_none())
        }
        _ => a.tenant.is_some() && a.tenant == b.tenant,
    }
}
