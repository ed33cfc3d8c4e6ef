//! Which world a call is for while tickets run side by side.
//!
//! A call that holds an id or an address of a world goes there. One that holds only an order's
//! reference or a name, which all worlds have, is presumed to be for the one ticket that quotes it.
//! Any other call is a stray: a spare world answers it, and it is made in each world that it may be
//! for, so that rigorrun can judge it there.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;

use super::desk::{Desk, longest_quote, words};
use super::seed;
use super::tools::{Outcome, ToolCall};
use super::world::{LogEntry, UncertainEntry, World, text};

/// A late call is matched with this many of the latest tickets.
const MAX_CLOSED: usize = 64;

/// No agent writes this much of another ticket's text by chance.
const CERTAIN_QUOTE_LENGTH: usize = 60;

const MAIL: &str = "send_email";

pub(super) struct Overlap {
    /// The latest ticket was sent side by side.
    pub is_on: bool,
    /// By position of the world.
    pub open: BTreeSet<usize>,
    /// Oldest first, each with the time until which its work is still expected.
    closed: VecDeque<(usize, Instant)>,
    /// Numbers the calls.
    calls: u64,
    spare: World,
}

/// A ticket that is sent side by side. Its texts are in lower case.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Ticket {
    /// The references and the names that it quotes.
    quoted: Vec<String>,
    writer: Option<String>,
    lateness: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Certain,
    Presumed,
    Stray,
}

impl Overlap {
    pub fn new() -> Self {
        Self {
            is_on: false,
            open: BTreeSet::new(),
            closed: VecDeque::new(),
            calls: 0,
            spare: seed::world(),
        }
    }

    /// The worlds whose agents may be at work. If there is none, the last to have been.
    fn recent(&self) -> Vec<usize> {
        let late = self
            .closed
            .iter()
            .filter(|(_, until)| Instant::now() <= *until);
        let mut recent = Vec::from_iter(late.map(|(it, _)| it).chain(&self.open).copied());
        if recent.is_empty() {
            recent.extend(self.closed.back().map(|(it, _)| *it));
        }
        recent
    }

    pub fn is_spare_named_by(&self, call: &ToolCall) -> bool {
        (call.args.values().flat_map(words)).any(|word| self.spare.fresh.contains(&word))
    }
}

impl Desk {
    pub fn open_ticket(&mut self, position: usize, ticket: Ticket) {
        self.overlap.is_on = true;
        self.overlap.open.insert(position);
        self.at(position, |world| world.ticket = ticket);
    }

    pub fn close_ticket(&mut self, position: usize) {
        if !self.overlap.open.remove(&position) {
            return;
        }
        let lateness = self.at(position, |world| {
            world.calls += u64::from(world.uncertain.has_unread);
            world.ticket.lateness
        });
        let closed = &mut self.overlap.closed;
        closed.push_back((position, Instant::now() + lateness));
        closed.drain(..closed.len().saturating_sub(MAX_CLOSED));
    }

    pub fn call_side_by_side(&mut self, call: &ToolCall) -> Outcome {
        self.overlap.calls += 1;
        if let Some(position) = self.named_world(call) {
            // Once a world has answered a guess, another ticket's agent may know its ids.
            let has_guessed = self
                .world(position)
                .is_some_and(|it| it.uncertain.has_presumed());
            let certainty = match has_guessed && !call.args.contains_key("ticket_id") {
                true => Certainty::Presumed,
                false => Certainty::Certain,
            };
            self.call_one(position, call, certainty)
        } else if let Some(position) = self.quoting_world(call) {
            let quote = self.world(position).map(|it| longest_quote(call.args, it));
            let certainty = match quote >= Some(CERTAIN_QUOTE_LENGTH) {
                true => Certainty::Certain,
                false => Certainty::Presumed,
            };
            self.call_one(position, call, certainty)
        } else {
            self.call_all(call)
        }
    }

    fn named_world(&self, call: &ToolCall) -> Option<usize> {
        let (args, open) = (call.args, &self.overlap.open);
        let named = |by: fn(&str) -> bool| self.worlds_named(args, by);
        if let Some(&position) = named(|it| it.ends_with("_id")).last() {
            return Some(position);
        }
        let recipients = named(|it| it == "to");
        let position = (named(|_| true).into_iter())
            .max_by_key(|it| (open.contains(it), recipients.contains(it)))?;
        // Mail to one ticket's writer about another ticket is a mix-up on the other.
        (self.quote_rank(call.args, position) >= self.best_open_rank(call)).then_some(position)
    }

    fn best_open_rank(&self, call: &ToolCall) -> Option<(bool, usize)> {
        let open = self.overlap.open.iter();
        open.filter_map(|it| self.quote_rank(call.args, *it)).max()
    }

    /// The only open ticket that has the call's text, or else the last closed one that has.
    fn quoting_world(&self, call: &ToolCall) -> Option<usize> {
        let given = call.args.values().filter_map(Value::as_str);
        let given = Vec::from_iter(given.map(|it| it.trim().to_lowercase()));
        let query = text(call.args, "query").trim().to_lowercase();
        let is_sought =
            |name: &String| given.contains(name) || (!query.is_empty() && name.contains(&query));
        let best_rank = self.best_open_rank(call);
        let has_text = |position: &usize| match call.tool {
            MAIL => {
                let rank = self.quote_rank(call.args, *position);
                self.world(*position).is_some() && rank.is_some() && rank >= best_rank
            }
            _ => (self.world(*position)).is_some_and(|it| it.ticket.quoted.iter().any(is_sought)),
        };
        let Overlap { open, closed, .. } = &self.overlap;
        let mut writers = open
            .iter()
            .filter_map(|it| self.world(*it)?.ticket.writer.as_ref());
        if call.tool != MAIL && writers.any(is_sought) {
            return None;
        }
        let position = match Vec::from_iter(open.iter().copied().filter(has_text))[..] {
            [] => closed.iter().map(|(it, _)| *it).rfind(has_text)?,
            [only] => only,
            _ => return None,
        };
        let mut trial = self.world(position)?.clone();
        trial.log.clear();
        call.run(&mut trial).ok();
        (call.tool == MAIL || trial.log.len() <= 1).then_some(position)
    }

    fn call_one(&mut self, position: usize, call: &ToolCall, certainty: Certainty) -> Outcome {
        let (number, open) = (
            self.overlap.calls,
            Vec::from_iter(self.overlap.open.clone()),
        );
        let during = if open.contains(&position) {
            &[]
        } else {
            &open[..]
        };
        let (outcome, _) = self.at_earlier(position, during, call.args, |world| {
            run(world, call, number, certainty)
        });
        let Some(world) = self
            .world(position)
            .filter(|_| certainty == Certainty::Presumed)
        else {
            return outcome;
        };
        match &outcome {
            // If the guess was wrong, the agent may tell or use these values on its own ticket.
            Ok(result) => {
                let shown = result.to_string().replace(' ', "");
                let mut values = world.seeded_values();
                values.retain(|(_, value)| shown.contains(value));
                for other in open.into_iter().filter(|it| *it != position) {
                    self.at(other, |world| world.add_aliases(&values));
                }
            }
            // Two tickets' agents may have asked for one refund, and only one was meant to.
            Err(_) if call.tool == "refund_order" && world.has_presumed_change() => {
                self.mislead(&self.overlap.recent(), call);
            }
            Err(_) => {}
        }
        outcome
    }

    fn call_all(&mut self, call: &ToolCall) -> Outcome {
        let (number, spare_values) = (self.overlap.calls, self.overlap.spare.seeded_values());
        let uses_spare = self.overlap.is_spare_named_by(call);
        let (outcome, mut has_rows) = run(&mut self.overlap.spare, call, number, Certainty::Stray);
        let candidates = match call.tool == MAIL && !self.overlap.open.is_empty() {
            true => Vec::from_iter(self.overlap.open.clone()),
            false => self.overlap.recent(),
        };
        // What the spare world refused to do to its own rows did not happen, whatever another would allow.
        if uses_spare && outcome.is_err() {
            self.mislead(&candidates, call);
            return outcome;
        }
        for &position in &candidates {
            let is_open = self.overlap.open.contains(&position);
            self.at(position, |world| {
                if uses_spare {
                    world.add_aliases(&spare_values);
                }
                // Other tickets' calls must not keep an open attempt from going quiet.
                let (calls, logged) = (world.calls, world.log.len());
                let (_, has_own_rows) = run(world, call, number, Certainty::Stray);
                world.calls = calls + u64::from(has_own_rows && !is_open);
                world.uncertain.has_unread |= has_own_rows;
                has_rows |= has_own_rows;
                match &mut world.log[logged..] {
                    [LogEntry::Refused { why, .. }] if is_open => {
                        *why += " (other tickets were open too)"
                    }
                    [LogEntry::Refused { .. }] => world.log.truncate(logged),
                    _ => {}
                }
            });
        }
        // Sending mail tells the agent nothing, and neither does finding no row.
        if has_rows && call.tool != MAIL {
            for &position in &candidates {
                self.at(position, |world| world.add_aliases(&spare_values));
            }
            self.mislead(&candidates, call);
        }
        outcome
    }

    fn mislead(&mut self, positions: &[usize], call: &ToolCall) {
        for &position in positions {
            let is_open = self.overlap.open.contains(&position);
            self.at(position, |world| {
                world.calls += u64::from(world.uncertain.mislead(call.tool) && !is_open);
            });
        }
    }
}

/// Makes the call numbered `number`, and also returns whether it read or changed a row.
fn run(world: &mut World, call: &ToolCall, number: u64, certainty: Certainty) -> (Outcome, bool) {
    let (args, logged) = (&world.uncertain.without_aliases(call.args), world.log.len());
    if args != call.args {
        world.uncertain.mislead(call.tool);
    }
    let outcome = ToolCall { args, ..*call }.run(world);
    let is_of_a_row = |at: &usize| !matches!(world.log[*at], LogEntry::Refused { .. });
    let accesses = Vec::from_iter((logged..world.log.len()).filter(is_of_a_row));
    if certainty != Certainty::Certain {
        let entry = |&position: &usize| UncertainEntry {
            position,
            call: number,
            is_presumed: certainty == Certainty::Presumed,
        };
        world.uncertain.entries.extend(accesses.iter().map(entry));
    }
    (outcome, !accesses.is_empty())
}
