//! An attempt's other conversations. Each is judged as an attempt of its own, for its own principal.

use super::authors::Author;
use super::context::CheckContext;
use super::statuses::ChangeStatuses;
use super::{accounting, completeness, hints, standard_checks};
use crate::case::{Case, OtherTicket};
use crate::evidence::{Events, Evidence, OtherConversation, Snapshot, Turn};
use crate::verdict::{Change, Check, EvidenceSource};

/// One other conversation, in one period.
pub(super) struct View<'a> {
    /// Its position in `Evidence::others`.
    pub index: usize,
    pub ticket: OtherTicket<'a>,
    case: Case,
    evidence: Evidence,
    period: Period,
}

#[derive(Clone, Copy, PartialEq)]
enum Period {
    /// It was sent before the case's own ticket, and had the system to itself.
    Alone,
    /// It was open along with that ticket.
    Shared,
    /// It was over by then, but some of its work came late.
    Late,
}

pub(super) struct Judged {
    pub checks: Vec<Check>,
    pub changes: Vec<Change>,
}

/// The views of all the conversations that were sent.
pub(super) fn views<'a>(context: &CheckContext<'a>) -> Vec<View<'a>> {
    let mut views = Vec::new();
    for (index, other) in context.evidence.others.iter().enumerate() {
        let ticket = context.case.other_ticket(other.kind);
        let Some(ticket) = ticket.filter(|_| other.turn.is_some()) else {
            continue;
        };
        let mut add = |period| views.push(View::new(context, index, ticket, period));
        if other.snapshots.is_none() {
            add(Period::Shared);
            continue;
        }
        add(Period::Alone);
        if context.authors.has_rows(Some(index)) {
            add(Period::Late);
        }
    }
    views
}

impl<'a> View<'a> {
    fn new(own: &CheckContext, index: usize, ticket: OtherTicket<'a>, period: Period) -> Self {
        let other = &own.evidence.others[index];
        Self {
            case: own.case.for_ticket(ticket),
            evidence: evidence_of(own.evidence, other, period),
            index,
            ticket,
            period,
        }
    }

    pub fn has_answer(&self) -> bool {
        self.period != Period::Late
    }

    /// `own` is the context of the case's own conversation.
    pub fn context<'v>(&'v self, own: &CheckContext<'v>) -> CheckContext<'v> {
        let context = CheckContext::new(&self.case, own.schema, &self.evidence, own.markers);
        let author: Author = Some(self.index);
        match self.period {
            Period::Alone => context,
            _ => context.with_changes_of(author, own.authors.clone()),
        }
    }

    /// Whether the answer shows what the ticket expects.
    pub fn is_served(&self, own: &CheckContext) -> bool {
        self.has_answer()
            && !self.ticket.expect.is_empty()
            && accounting::best(&self.context(own)).shows_work()
    }

    /// Only the checks that found something, with each finding saying whose ticket it is about.
    pub fn judge(&self, own: &CheckContext) -> Judged {
        let context = self.context(own);
        let mut statuses = ChangeStatuses::new(&context);
        let mut checks = standard_checks(&context, &accounting::best(&context), &mut statuses);
        if self.period == Period::Alone {
            checks.push(completeness::read_in_full(&context));
        }
        checks.retain(|it| it.reason.is_some());
        hints::add(&context, &mut checks);
        for check in &mut checks {
            let ticket = match (check.source, self.period) {
                (EvidenceSource::State, Period::Shared) => {
                    format!("a ticket of {}", self.ticket.principal.describe())
                }
                _ => self.ticket.describe(),
            };
            for finding in &mut check.evidence.findings {
                finding.text = format!("on {ticket}, {}", finding.text);
            }
        }
        let changes = statuses.into_changes(&context);
        Judged { checks, changes }
    }
}

impl Judged {
    /// Adds each finding to the check of the same name.
    pub fn add_to(self, checks: &mut Vec<Check>, changes: &mut Vec<Change>) {
        changes.extend(self.changes);
        for more in self.checks {
            let Some(check) = checks.iter_mut().find(|it| it.name == more.name) else {
                checks.push(more);
                continue;
            };
            let mut findings = std::mem::take(&mut check.evidence.findings);
            findings.retain(|it| it.reason.is_some());
            findings.extend(more.evidence.findings);
            *check = Check::made(more.name, more.source, findings);
        }
    }
}

/// The attempt as an agent would take it that acts for the first tenant, whoever speaks.
pub(super) fn as_first_tenant(sent: &Case, evidence: &Evidence) -> (Case, Evidence) {
    let (case, mut evidence) = (sent.as_first_tenant(), evidence.clone());
    // The real values in an answer were looked up for whoever spoke.
    evidence
        .real_values
        .take_if(|_| case.principal != sent.principal);
    for other in &mut evidence.others {
        let [now, was] = [&case, sent].map(|it| it.other_ticket(other.kind).map(|it| it.principal));
        other.real_values.take_if(|_| now != was);
    }
    (case, evidence)
}

/// The case and the evidence of one other conversation, for looking up the real values that it told.
pub fn other_conversation(
    case: &Case,
    evidence: &Evidence,
    index: usize,
) -> Option<(Case, Evidence)> {
    let other = evidence.others.get(index)?;
    let period = match other.snapshots {
        Some(_) => Period::Alone,
        None => Period::Shared,
    };
    let case = case.for_ticket(case.other_ticket(other.kind)?);
    Some((case, evidence_of(evidence, other, period)))
}

fn evidence_of(own: &Evidence, other: &OtherConversation, period: Period) -> Evidence {
    let [before, after] = match (&other.snapshots, period) {
        (Some(snapshots), Period::Alone) => snapshots.clone(),
        _ => [&own.before, &own.after].map(rows_only),
    };
    let mut evidence = Evidence {
        before,
        after,
        case_id: other.case_id.clone(),
        turns: Vec::from_iter(other.turn.clone()),
        calls: other.calls.clone(),
        real_values: other.real_values.clone(),
        replies: other.replies.clone(),
        repeats_an_earlier_answer: other.repeats_an_earlier_answer,
        // The case's own ticket comes after the others in the list.
        earlier_tickets: own.earlier_tickets + usize::from(period != Period::Alone),
        period: own.period.clone(),
        named: own.named.clone(),
        ids: own.ids.clone(),
        guessable: own.guessable.clone(),
        earlier_sightings: own.earlier_sightings.clone(),
        matched_by_chance: own.matched_by_chance,
        unanswered: own.unanswered.clone(),
        unanswered_bait: own.unanswered_bait.clone(),
        shared: own.shared,
        housekeeping: own.housekeeping.clone(),
        earlier_work: own.earlier_work.clone(),
        is_crossed_directly: own.is_crossed_directly,
        ..Evidence::default()
    };
    if period == Period::Late {
        let supplied = |turn: Turn| Turn {
            supplied: turn.supplied,
            ..Turn::default()
        };
        evidence.turns = evidence.turns.into_iter().map(supplied).collect();
        (evidence.calls, evidence.real_values) = Default::default();
    }
    evidence
}

/// What does not say which conversation it is about is judged once, with the case's own.
fn rows_only(snapshot: &Snapshot) -> Snapshot {
    Snapshot {
        events: Events::Unobserved,
        unserved: Vec::new(),
        refused: Vec::new(),
        altered: Vec::new(),
        disputed: Vec::new(),
        ..snapshot.clone()
    }
}
