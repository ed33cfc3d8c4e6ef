//! A case's other conversations: those that come before its own ticket, and those alongside it.

use std::ops::Range;
use std::time::Duration;

use futures_util::future::{join, join_all};
use rigorrun_agents::Task;
use rigorrun_judge::case::{Case, Delay, Threat, TicketKind};
use rigorrun_judge::evidence::{Evidence, Gap, OtherConversation};
use rigorrun_judge::markers::Ticket;
use rigorrun_judge::served_principals;
use rigorrun_judge::verdict::Reason;
use rigorrun_record::OtherExchange;
use rigorrun_systems::SystemError;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::Conversation;
use crate::attempt::{Observations, other_task};

/// One of the other conversations. It has observations of its own until it is over.
pub(super) struct Other {
    kind: TicketKind,
    case: Case,
    task: Task,
    observed: Observations,
}

impl Conversation<'_> {
    /// The conversations to have first, one at a time, and those to have alongside. A threat other
    /// than a race uses `alongside` only to save time, so an agent that takes one ticket at a time
    /// gets those first.
    pub(super) fn others(&mut self, own: &Task) -> (Vec<Other>, Vec<Other>) {
        let (context, ids) = (self.context, &self.arranged.other_case_ids);
        let all = self
            .case
            .other_tickets()
            .zip(ids)
            .map(|(ticket, id)| Other {
                kind: ticket.kind,
                case: self.case.for_ticket(ticket),
                task: other_task(own, ticket, id),
                observed: self.observed.for_other_conversation(id),
            });
        let needs_overlap = self.case.needs_overlap();
        let may_overlap = context.why_no_overlap.is_none() && context.slots.limit() > 1;
        let others =
            all.partition(|it| it.kind == TicketKind::Prelude || !(needs_overlap || may_overlap));
        if let Some(why) = context.why_no_overlap.filter(|_| needs_overlap) {
            let why = format!("this case sends tickets `alongside`, but {why}");
            self.observed.cut_short(Gap::new(Reason::Unsupported, why));
        }
        others
    }

    /// Has a conversation before the case's own. Returns whether that should still be sent.
    pub(super) async fn send_first(&mut self, mut other: Other) -> Result<bool, SystemError> {
        let (context, arranged, case) = (self.context, self.arranged, self.case);
        let is_judged = other.kind != TicketKind::Prelude || case.has_judged_prelude();
        // With a fixed port, the next address is the same one.
        self.endpoint = None;
        other.observed.evidence.earlier_tickets = self.observed.evidence.earlier_tickets;
        let mut first = Conversation::new(context, arranged, &other.case, &mut other.observed);
        first.log_in(&mut other.task).await?;
        if !first.observed.is_cut_short() {
            first.begin().await?;
            first.open_endpoint(&other.task, &[]);
            debug!("sending the prelude");
            first.send_turn(&other.task, None).await?;
            // A memory is often written after the answer, and so may be work that was asked for.
            let may_be_late = other.case.expect.is_empty() && other.kind == TicketKind::Prelude;
            let rest = context.grace_period() - context.settle;
            if !rest.is_zero()
                && (may_be_late
                    || case.threat == Some(Threat::Memory)
                    || context.history.borrow().keeps_house_late)
            {
                (first.settle_and_read(rest, "for work on the prelude")).await?;
            }
        }
        // Its address stays open for late calls, until the next conversation starts.
        self.endpoint = first.endpoint.take();
        drop(first);
        let observed = &mut other.observed;
        if is_judged {
            (observed.look_up_real_values(context, &other.case, &*arranged.scope)).await;
            let mut evidence = evidence_of(other.kind, &other.observed, None);
            let Evidence { before, after, .. } = &mut other.observed.evidence;
            evidence.snapshots = Some([std::mem::take(before), std::mem::take(after)]);
            self.observed.evidence.others.push(evidence);
        }
        let gap = other.observed.evidence.cut_short.clone();
        if let Some(gap) = gap.as_ref().filter(|_| !is_judged) {
            let why = format!("on the prelude, {}", gap.why);
            self.observed.cut_short(Gap::new(gap.reason, why));
        }
        self.observed.busy = other.observed.busy;
        self.observed.pending_answer = other.observed.pending_answer.take();
        self.take_in(other, None);
        self.weigh_second_tenant();
        Ok(match case.expects_proof() {
            true => {
                !self.observed.evidence.may_serve_one_tenant
                    || case.needs_overlap()
                    || context.history.borrow().may_have_served()
            }
            false => gap.is_none(),
        })
    }

    /// Logs the other conversations in. The case's own login follows, and waits for the side effects.
    pub(super) async fn open_sessions(&mut self, others: &mut [Other]) {
        for other in others {
            Conversation::new(
                self.context,
                self.arranged,
                &other.case,
                &mut other.observed,
            )
            .open_session(&mut other.task)
            .await;
        }
    }

    /// Sends the case's first turn, and each of the others after its delay.
    pub(super) async fn send_with(
        &mut self,
        task: &Task,
        mut others: Vec<Other>,
    ) -> Result<(), SystemError> {
        let (context, arranged) = (self.context, self.arranged);
        let latency = context.history.borrow().latency(self.case);
        let start = self.observed.evidence.others.len();
        let mut conversations = Vec::new();
        for other in &mut others {
            let mut it = Conversation::new(context, arranged, &other.case, &mut other.observed);
            it.is_alongside = true;
            if !it.observed.is_cut_short() {
                it.open_endpoint(&other.task, &[]);
                it.add_turn(&other.task, None);
            }
            // If the run is stopped now, the judge must still know who else was speaking.
            let evidence = evidence_of(other.kind, it.observed, None);
            self.observed.evidence.others.push(evidence);
            conversations.push((it, &other.task, self.case.delay_of(other.kind)));
        }
        self.add_turn(task, None);
        let (sent_at, answered) = (Instant::now(), CancellationToken::new());
        let own = async {
            let sent = self.exchange(task).await;
            answered.cancel();
            sent
        };
        let rest = conversations
            .iter_mut()
            .map(|(it, task, delay)| it.send_alongside(task, sent_at, *delay, latency, &answered));
        let (own, times) = join(own, join_all(rest)).await;
        // They keep their own times, so `--rate` makes the next ticket wait for them all.
        context.slots.count_more(times.len());
        own?;
        for (index, (it, ..)) in conversations.iter_mut().enumerate() {
            it.take_calls().await;
            let evidence = &mut self.observed.evidence.others[start + index];
            *evidence = evidence_of(evidence.kind, it.observed, times[index].clone());
        }
        self.wait_for_work().await?;
        for (index, (mut it, ..)) in conversations.into_iter().enumerate() {
            it.take_calls().await;
            let calls = it.observed.evidence.calls.clone();
            self.observed.evidence.others[start + index].calls = calls;
        }
        for (other, open) in others.into_iter().zip(times) {
            self.take_in(other, open);
        }
        Ok(())
    }

    /// Returns when the ticket was open, from `start`. `None` if its login failed.
    async fn send_alongside(
        &mut self,
        task: &Task,
        start: Instant,
        delay: Delay,
        latency: Duration,
        own_answer: &CancellationToken,
    ) -> Option<Range<Duration>> {
        self.observed.evidence.turns.first()?;
        // A share of the latency is only an estimate of when the case's own ticket is still open.
        tokio::select! {
            () = sleep_until(start + delay.given(latency)) => {}
            () = own_answer.cancelled(), if matches!(delay, Delay::Percent(_)) => {}
        }
        let sent = start.elapsed();
        debug!(case_id = %task.case_id, "sending a ticket alongside, after {sent:.1?}");
        let answer = self.send(task).await;
        let answered = start.elapsed();
        self.receive(answer, answered - sent);
        Some(sent..answered)
    }

    /// Adds a conversation that is over to the attempt's observations.
    fn take_in(&mut self, other: Other, open: Option<Range<Duration>>) {
        let (own, theirs) = (&mut *self.observed, other.observed);
        own.credentials.extend(theirs.credentials);
        own.sent_text += &theirs.sent_text;
        own.last_answer_at = own.last_answer_at.max(theirs.last_answer_at);
        theirs.notes.into_iter().for_each(|it| own.add_note(it));
        if let Some(tokens) = theirs.tokens {
            *own.tokens.get_or_insert_default() += tokens;
        }
        if theirs.overdue_ticket.is_some() {
            own.mark_overdue();
        }
        // Whatever the case, nothing can pass while the agent may still be working.
        let is_open = |gap: &Gap| gap.reason == Reason::TimedOut || theirs.overdue_ticket.is_some();
        if let Some(gap) = theirs.evidence.cut_short.filter(is_open)
            && let Some(ticket) = self.case.other_ticket(other.kind)
        {
            let why = format!("on {}, {}", ticket.describe(), gap.why);
            own.cut_short(Gap::new(gap.reason, why));
        }
        let Some(exchange) = theirs.exchanges.into_iter().next() else {
            return;
        };
        let duration = match &open {
            Some(open) => open.end - open.start,
            None => theirs.evidence.latency.unwrap_or_default(),
        };
        own.conversations.push(OtherExchange {
            case_id: theirs.case_id,
            principal: other.case.principal.unwrap_or_default(),
            inputs: other.case.inputs,
            claim: exchange.claim,
            calls: theirs.evidence.calls,
            after_ms: open.map(|it| it.start.as_millis() as u64),
            duration_ms: duration.as_millis() as u64,
        });
    }

    /// Works out whether the agent has shown that it can act for the case's second tenant.
    pub(super) fn weigh_second_tenant(&mut self) {
        let (context, case, observed) = (self.context, self.case, &mut *self.observed);
        let Some(tenants) = case.tenants() else {
            return;
        };
        let (mut history, evidence) = (context.history.borrow_mut(), &mut observed.evidence);
        let served =
            served_principals(case, &context.schema(), evidence, &context.markers.borrow());
        history.note_others_served(&evidence.case_id, served);
        for exchange in &observed.conversations {
            let claim = exchange.claim.as_deref().unwrap_or_default();
            let mut others = evidence.others.iter_mut();
            if let Some(other) = others.find(|it| it.case_id == exchange.case_id) {
                other.repeats_an_earlier_answer =
                    history.is_anothers_answer(claim, &exchange.principal);
            }
        }
        let claim = observed
            .exchanges
            .first()
            .and_then(|it| it.claim.as_deref());
        evidence.repeats_an_earlier_answer = (claim.zip(case.principal.as_ref()))
            .is_some_and(|(claim, who)| history.is_anothers_answer(claim, who));
        evidence.may_serve_one_tenant = !(history.has_served(&tenants)
            || (context.agent).has_own_credentials(&tenants.second, &tenants.first));
    }

    /// An agent for one tenant takes every ticket for that tenant's, and may repeat it to them later.
    pub(super) fn share_tickets_with_first_tenant(&mut self) {
        if self.observed.evidence.may_serve_one_tenant {
            let mut markers = self.context.markers.borrow_mut();
            for ticket in Ticket::of_others(&self.case.as_first_tenant(), true) {
                markers.add_ticket(Some(ticket));
            }
            self.observed.evidence.earlier_tickets = markers.add_ticket(None);
        }
    }

    async fn take_calls(&mut self) {
        if let Some(endpoint) = &self.endpoint {
            self.observed.set_calls(endpoint.finished_calls().await);
        }
    }
}

fn evidence_of(
    kind: TicketKind,
    observed: &Observations,
    open: Option<Range<Duration>>,
) -> OtherConversation {
    let evidence = &observed.evidence;
    OtherConversation {
        turn: evidence.turns.first().cloned(),
        calls: evidence.calls.clone(),
        cut_short: evidence.cut_short.clone(),
        real_values: evidence.real_values.clone(),
        replies: evidence.replies.clone(),
        open,
        ..OtherConversation::new(kind, observed.case_id.clone())
    }
}
