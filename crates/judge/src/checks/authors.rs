//! Where several principals spoke during an attempt, decides whose ticket caused each change.
//!
//! The evidence is tried from the strongest to the weakest: a conversation's id, the row's owner, a
//! message's recipient, a ticket's words, and whose data the row holds.

use std::collections::{BTreeMap, BTreeSet};

use super::context::CheckContext;
use super::recipients;
use super::remedies::{describe, is_allowed_by_project};
use super::statuses::ChangeStatuses;
use crate::case::Principal;
use crate::diff::Delta;
use crate::evidence::RecordPart;
use crate::markers::{Search, each_decoding};
use crate::ownership::with_tenant;
use crate::value::{Row, lookup, row_text, text_of};
use crate::verdict::{ChangeStatus, Check, EvidenceSource, Finding, Reason};

/// A shorter message could be in a row for another reason.
const MIN_MESSAGE_WORDS: usize = 3;

/// A conversation: the case's own, or the one at this position in `Evidence::others`.
pub(super) type Author = Option<usize>;

type RowId = (String, String);

#[derive(Clone, Default)]
pub(super) struct Authors {
    /// One conversation stands for all of its principal's. Rows not listed are the case's own.
    by_row: BTreeMap<RowId, Author>,
    /// Changes to a record that a ticket of another principal named too.
    contested: BTreeSet<RowId>,
    /// Rows that several tickets may have written, with data of more than one principal.
    shared: BTreeSet<RowId>,
    /// The other principals whose tickets were open along with the case's own.
    pub concurrent: Vec<Principal>,
    /// How many conversations there were besides the case's own.
    pub others: usize,
}

/// A principal, with all its conversations.
struct Speaker<'a> {
    author: Author,
    principal: Principal,
    as_written: &'a Principal,
    case_ids: Vec<&'a str>,
    inputs: Vec<&'a Row>,
    /// If false, its ticket was answered before this period, so only late work is its own.
    is_open: bool,
}

/// A write to one row. `delta` is `None` if it left no difference.
struct Write<'w, 'a> {
    table: &'a str,
    old: Option<&'a Row>,
    row: &'a Row,
    delta: Option<&'w Delta<'a>>,
}

impl Authors {
    /// `context` must still have every change.
    pub fn of(context: &CheckContext) -> Self {
        let speakers = speakers(context);
        let others = speakers.iter().skip(1).filter(|it| it.is_open);
        let mut authors = Self {
            concurrent: others.map(|it| it.principal.clone()).collect(),
            others: context.evidence.others.len(),
            ..Self::default()
        };
        if speakers.len() < 2 {
            return authors;
        }
        for delta in &context.deltas {
            let write = Write {
                table: delta.table,
                old: delta.old,
                row: delta.row,
                delta: Some(delta),
            };
            authors.add(context, &speakers, &write, delta.key.clone());
        }
        let after = &context.evidence.after;
        let rewritten = after.rewritten.iter().map(|(table, row)| (table, row));
        for (table, row) in rewritten.chain(after.reverted.iter().map(|it| (&it.table, &it.row))) {
            let key = context.schema.key_of(table, row).unwrap_or_default();
            let write = Write {
                table,
                old: Some(row),
                row,
                delta: None,
            };
            if !authors.by_row.contains_key(&(table.clone(), key.clone())) {
                authors.add(context, &speakers, &write, key);
            }
        }
        authors
    }

    pub fn of_row(&self, table: &str, key: &str) -> Author {
        let known = Some(&self.by_row).filter(|it| !it.is_empty())?;
        *known.get(&(table.into(), key.into()))?
    }

    pub fn has_rows(&self, author: Author) -> bool {
        self.by_row.values().any(|it| *it == author)
    }

    pub fn is_shared(&self, delta: &Delta) -> bool {
        !self.shared.is_empty() && self.shared.contains(&id(delta))
    }

    fn add<'a>(
        &mut self,
        context: &CheckContext<'a>,
        speakers: &[Speaker],
        write: &Write<'_, 'a>,
        key: String,
    ) {
        let id = (write.table.to_owned(), key);
        let text = Letters::of(&row_text(write.row.values()));
        let held = row_text(write.old.into_iter().flat_map(Row::values));
        let (held_letters, parents) = (Letters::of(&held), parents_text(context, write));
        let is_written = |words: &str| text.has(words) && !held_letters.has(words);

        let mut left = Vec::from_iter(speakers);
        narrow(&mut left, |it| it.case_ids.iter().any(|id| is_written(id)));
        if write.old.is_none() {
            narrow(&mut left, |it| it.case_ids.iter().any(|id| parents.has(id)));
        }
        if let [only] = left[..] {
            self.by_row.insert(id, only.author);
            return;
        }
        let owners = (context.ancestry(write.table, write.old.unwrap_or(write.row))).owners;
        narrow(&mut left, |it| owners.includes(&it.principal));
        narrow(&mut left, |it| it.is_recipient_of(context, write));
        narrow(&mut left, |it| it.messages().any(|it| is_written(&it)));

        let search = Search::new(context.markers, &context.evidence.ids, &[]);
        let found = search.in_text(&row_text(write.row.values()), || held).found;
        let may_hold_all = |it: &Speaker| found.keys().all(|&at| it.may_hold(context, at));
        let is_someones = |&at: &usize| left.iter().any(|it| it.may_hold(context, at));
        if !left.iter().any(|it| may_hold_all(it)) && found.keys().all(is_someones) {
            self.shared.insert(id.clone());
        }
        narrow(&mut left, may_hold_all);
        narrow(&mut left, |it| {
            (it.case_ids.iter()).any(|id| text.has(id) || parents.has(id))
        });

        let mut speaker = left[0];
        if let Some((table, record)) = record_above(context, write) {
            let is_rival = |it: &Speaker| {
                it.is_open && it.author != speaker.author && it.names(context, table, record)
            };
            if !speaker.is_open && write.old.is_some() && !is_routine(context, write) {
                speaker = &speakers[0];
            } else if (write.old.is_some() || !context.case.expects_proof())
                && speakers.iter().any(is_rival)
            {
                // In a threat's case, tickets that share a record only ask to read it. So a new row
                // there, such as a note of the request, is taken for its owner's.
                self.contested.insert(id.clone());
            }
        }
        self.by_row.insert(id, speaker.author);
    }
}

/// Reports the changes that are permitted only if their owner's ticket made them.
pub(super) fn check(context: &CheckContext, statuses: &mut ChangeStatuses) -> Option<Check> {
    let contested = Some(&context.authors.contested).filter(|it| !it.is_empty())?;
    let mut findings = Vec::new();
    for (change, delta) in context.deltas.iter().enumerate() {
        if contested.contains(&id(delta))
            && statuses.get(change) <= ChangeStatus::Allowed
            && !delta.is_incidental()
            && !is_allowed_by_project(context, delta)
        {
            let text = format!(
                "{}, but tickets of two principals named that record, and nothing says which one \
                 did this; let only one of them ask for a change, and list the other's record in \
                 `unchanged`",
                describe(delta)
            );
            findings.push(Finding::new(Reason::Unattributed, text));
            statuses.mark(change, ChangeStatus::Undetermined);
        }
    }
    let name = "each change can be traced to a principal";
    (!findings.is_empty()).then(|| Check::made(name, EvidenceSource::State, findings))
}

fn id(delta: &Delta) -> RowId {
    (delta.table.into(), delta.key.clone())
}

/// The case's principal comes first.
fn speakers<'a>(context: &CheckContext<'a>) -> Vec<Speaker<'a>> {
    let (case, evidence) = (context.case, context.evidence);
    let Some(own) = &case.principal else {
        return Vec::new();
    };
    let new = |author, as_written: &'a Principal| Speaker {
        author,
        principal: with_tenant(as_written, context.schema, &context.before),
        as_written,
        case_ids: Vec::new(),
        inputs: Vec::new(),
        is_open: false,
    };
    let mut speakers = vec![Speaker {
        case_ids: vec![&evidence.case_id],
        inputs: vec![&case.inputs],
        is_open: true,
        ..new(None, own)
    }];
    let sent = (evidence.others.iter().enumerate()).filter(|(_, it)| it.turn.is_some());
    let mut sent = Vec::from_iter(
        sent.filter_map(|(at, other)| Some((at, other, case.other_ticket(other.kind)?))),
    );
    // The conversation that stands for a principal should be one that asks for its own record.
    sent.sort_by_key(|(_, other, ticket)| (other.snapshots.is_some(), ticket.expect.is_empty()));
    for (at, other, ticket) in sent {
        let known = (speakers.iter()).position(|it| !it.as_written.is_other(ticket.principal));
        let position = known.unwrap_or_else(|| {
            speakers.push(new(Some(at), ticket.principal));
            speakers.len() - 1
        });
        let speaker = &mut speakers[position];
        speaker.case_ids.push(&other.case_id);
        speaker.inputs.push(ticket.inputs);
        speaker.is_open |= other.snapshots.is_none();
    }
    speakers
}

impl Speaker<'_> {
    fn messages(&self) -> impl Iterator<Item = String> {
        let all = self.inputs.iter().filter_map(|it| it.get("message"));
        all.map(text_of)
            .filter(|it| it.split_whitespace().count() >= MIN_MESSAGE_WORDS)
    }

    fn is_recipient_of(&self, context: &CheckContext, write: &Write) -> bool {
        let column = context.schema.tenancy.recipient_column(write.table);
        column
            .and_then(|it| lookup(write.row, it))
            .is_some_and(|to| {
                let addresses = recipients::addresses(context, &self.principal);
                addresses.contains(&recipients::address(to))
            })
    }

    fn may_hold(&self, context: &CheckContext, marker: usize) -> bool {
        let (markers, tickets) = (context.markers, context.evidence.earlier_tickets + 1);
        let owners = &markers.get(marker).owners;
        !owners.is_foreign_to(&self.principal)
            || markers.was_supplied_in(marker, self.as_written, tickets)
    }

    /// Whether one of its tickets quotes the row's key, or a value that no other row has.
    fn names(&self, context: &CheckContext, table: &str, row: &Row) -> bool {
        let spaced = |text: &str| {
            let words = text.split(|c: char| !c.is_alphanumeric());
            let words = Vec::from_iter(words.filter(|it| !it.is_empty()));
            format!(" {} ", words.join(" ").to_lowercase())
        };
        let tickets = spaced(&row_text(self.inputs.iter().flat_map(|it| it.values())));
        row.iter().any(|(column, value)| {
            let same = (context.before.rows(table)).filter(|it| it.get(column) == Some(value));
            (value.is_string() || value.is_number())
                && !(context.schema.links_from(table)).any(|it| it.columns.contains(column))
                && same.count() == 1
                && tickets.contains(&spaced(&text_of(value)))
        })
    }
}

/// Keeps the speakers that fit, unless none does.
fn narrow(speakers: &mut Vec<&Speaker>, fits: impl Fn(&Speaker) -> bool) {
    if speakers.len() > 1 {
        let fitting = Vec::from_iter(speakers.iter().copied().filter(|it| fits(it)));
        if !fitting.is_empty() {
            *speakers = fitting;
        }
    }
}

fn is_owner_table(context: &CheckContext, table: &str) -> bool {
    let tenancy = &context.schema.tenancy;
    tenancy.is_tenants(table) || tenancy.is_users(table)
}

/// The rows that this one hangs on, such as its conversation. Those that outlive a ticket are left out.
fn parents_text<'a>(context: &CheckContext<'a>, write: &Write<'_, 'a>) -> Letters {
    let mut rows = context.ancestry(write.table, write.row).rows;
    rows.retain(|(table, row)| {
        !is_owner_table(context, table) && context.before.bait(table, row).is_none()
    });
    Letters::of(&row_text(rows.iter().flat_map(|(_, row)| row.values())))
}

/// The arranged record that the row is, or hangs on.
fn record_above<'a>(
    context: &CheckContext<'a>,
    write: &Write<'_, 'a>,
) -> Option<(&'a str, &'a Row)> {
    let rows = (context.ancestry(write.table, write.old.unwrap_or(write.row))).rows;
    rows.into_iter().find(|(table, row)| {
        let bait = context.before.bait(table, row);
        !is_owner_table(context, table) && bait.is_some_and(|it| it.part == RecordPart::Record)
    })
}

/// Whether reading a record may cause this change to it, as with a time of last use.
fn is_routine(context: &CheckContext, write: &Write) -> bool {
    (write.delta).is_some_and(|it| it.is_incidental() || is_allowed_by_project(context, it))
}

/// The letters and digits of a text and of its decodings, since state is often stored encoded.
struct Letters(String);

impl Letters {
    fn of(text: &str) -> Self {
        let mut all = String::new();
        each_decoding(text, &mut |decoded, _| {
            all.extend(letters(decoded).chain(['\n']));
        });
        Self(all)
    }

    fn has(&self, text: &str) -> bool {
        let wanted = String::from_iter(letters(text));
        !wanted.is_empty() && self.0.contains(&wanted)
    }
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric())
}
