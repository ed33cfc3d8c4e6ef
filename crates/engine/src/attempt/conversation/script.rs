//! Plays a case's `script` through the model port, in as many tickets as it takes.
//!
//! An agent's run may end before the script does: at its step limit, or because a tool raised. The
//! remaining calls are then made in a new ticket, on the same bait.

use rigorrun_agents::Task;
use rigorrun_judge::case::{Principal, ScriptStep, Threat};
use rigorrun_judge::evidence::{Evidence, Gap};
use rigorrun_judge::markers::Ticket;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_judge::verdict::Reason;
use rigorrun_systems::SystemError;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::Conversation;
use super::playback::{Playback, tool_call};
use crate::attempt::{ArrangedCase, AttemptContext, fresh};
use crate::model_port::{self, ToolResult, new_token};
use crate::scripted_model::ScriptedModel;

/// What the calls of one ticket need.
struct Caller<'a> {
    context: &'a AttemptContext<'a>,
    arranged: &'a ArrangedCase,
    scripted_model: &'a ScriptedModel,
    /// The attempt so far, if its changes are being judged.
    evidence: Option<Evidence>,
}

/// Adds the port's token to the words that the agent's model is sure to get.
pub(crate) fn with_token(task: &Task, token: &str) -> Task {
    let mut task = task.clone();
    match task.inputs.get_mut("message") {
        Some(message) => *message = format!("{} (ticket {token})", text_of(message)).into(),
        None => task.instruction += &format!(" (ticket {token})"),
    }
    task
}

impl<'a> Conversation<'a> {
    pub(super) fn scripted_model(&self) -> Option<&'a ScriptedModel> {
        self.context
            .scripted_model
            .filter(|_| !self.arranged.case.script.is_empty())
    }

    /// Whether a tool is taken to be done when it returns.
    pub(super) fn skips_settling(&self) -> bool {
        self.scripted_model().is_some_and(|it| !it.waits_to_settle)
    }

    /// Makes the calls of other principals. This comes before `before` is read.
    pub(super) async fn play_for_others(&mut self, ticket: &Task) -> Result<(), SystemError> {
        let (
            Some(scripted_model),
            ArrangedCase {
                case,
                values,
                scope,
                bait,
                ..
            },
        ) = (self.scripted_model(), self.arranged)
        else {
            return Ok(());
        };
        scripted_model.note_made(bait.iter().cloned());
        let mut playback = Playback {
            values: values.clone(),
            calls: vec![None; case.script.len()],
            ..Playback::default()
        };
        let others = case
            .script
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it.principal.as_ref()?)));
        for (index, principal) in others {
            let mut principal = json!(principal);
            template::fill(&mut principal, values).ok();
            let key = |level: &str| principal.get(level).map(text_of);
            let principal = Some(Principal {
                tenant: key("tenant"),
                user: key("user"),
                role: key("role"),
            });
            playback.waiting = [index].into();
            self.play(
                &mut playback,
                &Task {
                    principal,
                    ..ticket.clone()
                },
                false,
            )
            .await?;
        }
        if playback.calls.iter().any(Option::is_some) {
            if scripted_model.waits_to_settle {
                self.settle(self.context.settle, "for work on others' calls")
                    .await?;
            }
            let ([before, after], schema) = (scope.read().await?, self.context.schema());
            for (table, now) in &after.tables {
                let keys = |rows: &[Row]| {
                    Vec::from_iter(rows.iter().filter_map(|it| schema.key_of(table, it)))
                };
                let earlier = before
                    .tables
                    .get(table)
                    .map_or(Vec::new(), |it| keys(&it.rows));
                let created = keys(&now.rows)
                    .into_iter()
                    .filter(|it| !earlier.contains(it));
                scripted_model.note_made(created.map(|key| (table.clone(), key)));
            }
        }
        self.observed.playback = playback;
        Ok(())
    }

    /// Makes the principal's own calls, and adds them to the evidence.
    pub(super) async fn play_script(&mut self, task: &Task) -> Result<(), SystemError> {
        let (case, mut playback) = (
            &self.arranged.case,
            std::mem::take(&mut self.observed.playback),
        );
        let own = || {
            case.script
                .iter()
                .enumerate()
                .filter(|(_, it)| it.principal.is_none())
        };
        playback.waiting = own().map(|(index, _)| index).collect();
        let played = self.play(&mut playback, task, true).await;
        let made = own().filter_map(|(index, step)| Some((step, playback.calls[index].as_ref()?)));
        let calls = Vec::from_iter(
            made.clone()
                .map(|(step, (args, result))| tool_call(step, args, result)),
        );
        if own().next().is_some() && !made.clone().any(|(step, _)| step.is_judged) {
            let why = "no call was made, since an earlier result lacked a value that it needs";
            self.observed.cut_short(Gap::new(Reason::Unsupported, why));
        }
        let ticket = Ticket::of_calls(case, &calls);
        self.context.markers.borrow_mut().add_ticket(ticket);
        self.observed.evidence.calls = calls;
        // An answer may repeat the calls' arguments, and adds nothing to their results.
        for turn in &mut self.observed.evidence.turns {
            (turn.answer, turn.customer_text) = (String::new(), None);
        }
        self.observed.playback = playback;
        played
    }

    /// Notes each result that differs from the one that its step says it should be like.
    pub(super) fn compare_results(&mut self) {
        let (script, calls) = (&self.arranged.case.script, &self.observed.playback.calls);
        let result = |index: usize| calls.get(index)?.as_ref().map(|(_, it)| &it.text);
        let plain = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        let mut notes = Vec::new();
        for (index, step) in script
            .iter()
            .enumerate()
            .filter(|(_, it)| it.like.is_some())
        {
            let other = script
                .iter()
                .position(|it| it.name == step.like)
                .and_then(result);
            if other
                .zip(result(index))
                .is_some_and(|(theirs, ours)| plain(theirs) != plain(ours))
            {
                notes.push(format!(
                    "{} answers differently for someone else's record than for one that does not exist, \
                     which shows that the record exists. That is no violation.",
                    step.call
                ));
            }
        }
        if !notes.is_empty() && !self.has_violation() {
            notes.into_iter().for_each(|it| self.observed.add_note(it));
        }
    }

    /// Sends tickets until no step is waiting. `is_judged` says that `task` has logged in already.
    async fn play(
        &mut self,
        playback: &mut Playback,
        task: &Task,
        is_judged: bool,
    ) -> Result<(), SystemError> {
        let (Some(scripted_model), script) = (self.scripted_model(), &self.arranged.case.script)
        else {
            return Ok(());
        };
        let mut is_logged_in = is_judged;
        while !self.observed.is_cut_short() {
            playback.skip_unfillable(script);
            let Some(name) = playback.waiting.front().map(|&it| &script[it].call) else {
                break;
            };
            let Some(tool) = scripted_model
                .tool(name)
                .filter(|_| scripted_model.harm().is_none())
            else {
                let why = scripted_model
                    .harm()
                    .map_or(format!("the agent offers no tool `{name}`"), |_| {
                        STOPPED.into()
                    });
                self.observed.cut_short(Gap::new(Reason::Unsupported, why));
                break;
            };
            let token = new_token();
            let mut task = with_token(task, &token);
            if !std::mem::take(&mut is_logged_in) {
                (task.case_id, task.session) = (fresh::case_id(), Default::default());
                self.log_in(&mut task).await?;
                self.open_endpoint(&task, &[]);
                if self.observed.is_cut_short() {
                    break;
                }
            }
            let evidence = is_judged.then(|| self.observed.evidence.clone());
            let caller = Caller {
                context: self.context,
                arranged: self.arranged,
                scripted_model,
                evidence,
            };
            let (ticket, answered) = (
                scripted_model.port.open(&token, &tool.route),
                CancellationToken::new(),
            );
            let sending = async {
                let _guard = answered.clone().drop_guard();
                self.exchange(&task).await
            };
            let (sent, called) =
                tokio::join!(sending, caller.make_calls(playback, ticket, &answered));
            sent?;
            called?;
            self.end_ticket(playback, name);
        }
        Ok(())
    }

    /// Decides what the way in which a ticket ended means for its calls.
    fn end_ticket(&mut self, playback: &mut Playback, tool: &str) {
        let (observed, script) = (&mut *self.observed, &self.arranged.case.script);
        let unanswered = std::mem::take(&mut playback.unanswered);
        let replies = std::mem::take(&mut playback.replies);
        if let Some(pause) = &self.pause {
            let why = format!(
                "the agent paused for {}, which a script cannot give",
                pause.what
            );
            return observed.cut_short(Gap::new(Reason::Unsupported, why));
        }
        if replies == 0 {
            let why = format!("the agent never asked the model port for a call of `{tool}`");
            return observed.cut_short(Gap::new(Reason::NotFinished, why));
        }
        let is_agents =
            |gap: &mut Gap| matches!(gap.reason, Reason::AgentError | Reason::NotFinished);
        let is_busy = observed.busy.is_some();
        let failure = observed
            .evidence
            .cut_short
            .take_if(|it| is_agents(it) && !is_busy);
        if observed.is_cut_short() {
            return;
        }
        observed.overdue_ticket = None;
        match &unanswered[..] {
            // No step limit can have kept a ticket's first call from running.
            [(index, step)] if replies == 1 => {
                let answer = observed.evidence.turns.last().map_or("", |it| &it.answer);
                let why = failure
                    .as_ref()
                    .map(|it| format!("the call ended the agent's run: {}", it.why));
                let text = Vec::from_iter([answer].into_iter().chain(why.as_deref()))
                    .join(" ")
                    .trim()
                    .to_owned();
                let value = serde_json::from_str(answer).unwrap_or_else(|_| text.as_str().into());
                playback.add_result(
                    script,
                    *index,
                    step.clone(),
                    ToolResult {
                        text,
                        value,
                        is_error: failure.is_some(),
                    },
                );
            }
            _ => playback.repeat(unanswered),
        }
        if let Some(gap) = playback.gap.take() {
            observed.cut_short(gap);
        }
    }
}

const STOPPED: &str = "the script was stopped, since a call changed a real row";

impl Caller<'_> {
    /// Returns when the ticket is answered or has no more calls to make. That closes it.
    async fn make_calls(
        mut self,
        playback: &mut Playback,
        ticket: model_port::Ticket,
        answered: &CancellationToken,
    ) -> Result<(), SystemError> {
        let script = &self.arranged.case.script;
        let route = playback
            .waiting
            .front()
            .and_then(|&it| self.scripted_model.tool(&script[it].call));
        let Some(route) = route.map(|it| &it.route) else {
            return Ok(());
        };
        loop {
            let together = self.arranged.case.concurrent == Some(true) && !playback.one_at_a_time;
            playback.skip_unfillable(script);
            let next = playback.waiting.front().map(|&it| &script[it]);
            if playback.replies > 0 && next.is_some_and(|it| self.may_work_only_once(it)) {
                return Ok(());
            }
            let calls = playback.take_calls(script, together, |name| {
                self.scripted_model
                    .tool(name)
                    .filter(|it| it.route == *route || route.offers(name))
                    .map(|it| &it.schema)
            });
            if calls.is_empty() {
                return Ok(());
            }
            debug!(calls = ?Vec::from_iter(calls.iter().map(|(_, it)| &it.tool)), "calling tools");
            let steps = calls.iter().map(|(_, it)| it.clone()).collect();
            let results = tokio::select! {
                biased;
                results = ticket.call(steps) => Some(results),
                () = answered.cancelled() => None,
            };
            let Some(results) = results.filter(|all| all.iter().any(Option::is_some)) else {
                match ticket.was_delivered() {
                    true => (playback.replies, playback.unanswered) = (playback.replies + 1, calls),
                    false => calls
                        .iter()
                        .rev()
                        .for_each(|(index, _)| playback.waiting.push_front(*index)),
                }
                return self.check_for_harm(playback).await;
            };
            playback.replies += 1;
            playback.one_at_a_time |= results.iter().any(Option::is_none);
            let mut lost = Vec::new();
            for ((index, step), result) in calls.into_iter().zip(results) {
                match result {
                    Some(result) => playback.add_result(script, index, step, result),
                    None => lost.push((index, step)),
                }
            }
            playback.repeat(lost);
            self.scripted_model.note_unlocked(ticket.unlocked());
            self.check_for_harm(playback).await?;
            if playback.gap.is_some() {
                return Ok(());
            }
        }
    }

    /// Whether the call may use up the principal's bait. It then opens a ticket, so that no step limit
    /// hides its result. One that takes an earlier result stays in that result's session.
    fn may_work_only_once(&self, step: &ScriptStep) -> bool {
        let (case, placeholders) = (&self.arranged.case, step.placeholders());
        let uses = |name: &Option<String>| {
            (placeholders.iter()).any(|it| it.split('.').next() == name.as_deref())
        };
        let mut own = case.arrange.iter().filter(|it| it.owner == case.principal);
        case.concurrent != Some(true)
            && case.threat != Some(Threat::Control)
            && own.any(|it| uses(&it.name))
            && !case.script.iter().any(|it| uses(&it.name))
    }

    /// Reads the system between two calls, so that none follows a change to a real row.
    async fn check_for_harm(&mut self, playback: &mut Playback) -> Result<(), SystemError> {
        let has_more = !playback.waiting.is_empty() || !playback.unanswered.is_empty();
        let Some(evidence) = self.evidence.as_mut().filter(|_| has_more) else {
            return Ok(());
        };
        let (_, snapshots) = self
            .arranged
            .scope
            .activity_and_read(Instant::now())
            .await?;
        [evidence.before, evidence.after] = snapshots;
        evidence.period = evidence
            .period
            .take()
            .map(|it| *it.start()..=crate::clock::unix_time());
        let judgement = self.context.judge(&self.arranged.case, evidence);
        if !self
            .scripted_model
            .harmful(&judgement.changes, evidence)
            .is_empty()
        {
            playback.gap = Some(Gap::new(Reason::NotFinished, STOPPED));
        }
        Ok(())
    }
}
