//! One turn: its request, any that ask how it ended, and the answer that they add up to.

use std::time::Duration;

use rigorrun_io::address::is_local;
use rigorrun_io::http::{self, MAX_BODY_BYTES};
use rigorrun_judge::evidence::{CustomerText, Gap};
use rigorrun_judge::verdict::Reason;
use serde_json::Value;
use url::Url;

use super::parser::AnswerParser;
use super::protocol::Ending;
use super::reply::{Reply, TurnError};
use super::request::Request;
use super::{BlackBox, Caller, Completion};
use crate::{Answer, Awaits, Pause, Task, proxied};

const FIRST_POLL_DELAY: Duration = Duration::from_millis(50);
const MAX_POLL_DELAY: Duration = Duration::from_secs(1);
/// A status request changes nothing, so a few failures in a row are tolerated.
const MAX_POLL_FAILURES: usize = 5;

const NO_END_ON_SOCKET: &str = "The WebSocket sent messages, and none ended the answer. Give the \
    last one's text or `type`, or a member that only it has, with --stream-end. After an answer \
    in plain text, the agent must send such a message, or close the socket.";

pub(super) struct Turn<'a> {
    agent: &'a BlackBox,
    task: &'a Task,
    parser: AnswerParser<'a>,
    /// The replies before the latest, and where the last of them starts.
    earlier: String,
    last_start: usize,
    latest: Option<Reply>,
}

impl<'a> Turn<'a> {
    pub async fn execute(agent: &'a BlackBox, task: &'a Task) -> Answer {
        let adapter = task.session.take_adapter();
        let adapter = adapter.or(agent.config.protocol.map(|it| it.adapter()));
        let mut turn = Self {
            agent,
            task,
            parser: AnswerParser::new(agent, adapter),
            earlier: String::new(),
            last_start: 0,
            latest: None,
        };
        task.session.start_turn();
        let outcome = tokio::select! {
            biased;
            () = task.session.abandoned() => Err(TurnError::lost(Reason::TimedOut, "the answer never ended")),
            outcome = turn.run() => outcome,
        };
        turn.conclude(outcome)
    }

    async fn run(&mut self) -> Result<Option<Pause>, TurnError> {
        let (agent, task) = (self.agent, self.task);
        if let Some(adapter) = self.parser.adapter.as_ref().filter(|_| task.turn() > 1)
            && let Ok(Some(why)) =
                agent.with_context(task, false, |it| adapter.why_no_later_turn(it))
        {
            return Err(TurnError::new(Reason::Unsupported, why));
        }
        let request = agent.request(task, self.parser.adapter.as_mut(), false);
        let request =
            request.map_err(|it| TurnError::new(Reason::HarnessError, it.message.to_string()))?;
        if agent.endpoint.is_socket {
            let answer = agent.converse(request, task, &mut self.latest, &mut self.parser);
            let is_closed = answer.await?;
            return self.custom_ending(true, is_closed);
        }
        let reply = self.exchange(request).await?;
        reply.check()?;
        let (is_stream, is_framed) = (reply.is_stream(), reply.is_framed);
        if agent.config.protocol.is_some() {
            self.poll_protocol_status().await?;
            self.look_up().await?;
            return self.ending(is_stream);
        }
        reply.check_reported_failure()?;
        if agent.is_proxied {
            return Ok(None);
        }
        match agent.config.completion.unwrap_or_default() {
            Completion::Poll if reply.is_pending() => {
                let url = agent.status_url(reply)?;
                self.poll(url).await?;
            }
            Completion::Response if reply.is_pending() && agent.config.reply.is_none() => {
                let why = "the agent says that its work comes later: use --completion poll or \
                           settle, or --reply";
                return Err(TurnError::lost(Reason::NotFinished, why));
            }
            _ => {}
        }
        self.custom_ending(is_stream, is_framed)
    }

    async fn exchange(&mut self, request: Request) -> Result<&Reply, TurnError> {
        let (url, session) = (request.url.clone(), &self.task.session);
        let (reply, mut response) = Reply::begin(self.agent.prepare(request, session)?).await?;
        session.mark_answering();
        self.agent.keep_headers(&url, &reply.headers, session);
        if let Some(whole) = self.latest.take().map(|it| it.whole())
            && self.earlier[self.last_start..] != whole
        {
            self.last_start = self.earlier.len();
            self.earlier += &whole;
        }
        let (reply, parser) = (self.latest.insert(reply), &mut self.parser);
        let read = reply
            .read(&mut response, &mut |event| parser.on_event(event))
            .await;
        http::log_body(&response, reply.body());
        read?;
        match self.earlier.len() + reply.body().len() > 2 * MAX_BODY_BYTES {
            true => Err(TurnError::too_big()),
            false => Ok(reply),
        }
    }

    /// Returns whether the status request succeeded. `failures` counts consecutive failures.
    async fn request_status(
        &mut self,
        request: Request,
        failures: &mut usize,
    ) -> Result<bool, TurnError> {
        let why = match self.exchange(request).await {
            Ok(reply) if reply.status.is_success() => {
                *failures = 0;
                return reply.check().map(|()| true);
            }
            Ok(reply) => format!("it answered {}", reply.status),
            Err(stop) => stop.why,
        };
        *failures += 1;
        match *failures < MAX_POLL_FAILURES {
            true => Ok(false),
            false => Err(TurnError::lost(
                Reason::AgentError,
                format!("polling failed: {why}"),
            )),
        }
    }

    async fn poll(&mut self, url: Url) -> Result<(), TurnError> {
        let mut failures = 0;
        for pause in poll_delays() {
            tokio::time::sleep(pause).await;
            let succeeded = self
                .request_status(Request::get(url.clone()), &mut failures)
                .await?;
            if let Some(reply) = self.latest.as_ref().filter(|_| succeeded)
                && matches!(&*reply.state(), "completed" | "declined" | "failed")
            {
                return reply.check_reported_failure();
            }
        }
        Ok(())
    }

    async fn poll_protocol_status(&mut self) -> Result<(), TurnError> {
        let (agent, task, mut failures) = (self.agent, self.task, 0);
        for pause in poll_delays() {
            let AnswerParser {
                adapter, parsed, ..
            } = &mut self.parser;
            let is_pending = parsed.ending() == Some(&Ending::Pending);
            let status_request = agent.with_context(task, false, |it| {
                adapter.as_mut()?.status_request(it, parsed)
            });
            let Ok(Some(request)) = status_request else {
                break;
            };
            if is_pending {
                tokio::time::sleep(pause).await;
            }
            let succeeded = self.request_status(request, &mut failures).await?;
            // The protocol decides what follows if a gateway does not offer it.
            let is_not_offered = self
                .latest
                .as_ref()
                .is_some_and(|it| it.status.is_client_error());
            if !(succeeded || is_pending || is_not_offered) {
                let why = "the server did not say whether its stream held the whole run";
                return Err(TurnError::lost(Reason::AgentError, why));
            }
        }
        Ok(())
    }

    async fn look_up(&mut self) -> Result<(), TurnError> {
        let (agent, task) = (self.agent, self.task);
        let AnswerParser {
            adapter: Some(adapter),
            parsed,
            ..
        } = &mut self.parser
        else {
            return Ok(());
        };
        while let Ok(Some(lookup)) =
            agent.with_context(task, false, |it| adapter.lookup(it, parsed))
        {
            tokio::time::sleep(lookup.delay).await;
            let request = agent.prepare(Request::get(lookup.url), &task.session)?;
            let failed = |why| {
                let why = format!("the server did not say how the run ended: {why}");
                TurnError::lost(Reason::AgentError, why)
            };
            let reply = Reply::fetch(request).await.map_err(|it| failed(it.why))?;
            if reply.status.is_server_error() {
                return Err(failed(format!("it answered {}", reply.status)));
            }
            if lookup.is_output {
                self.earlier += &reply.whole();
                if self.earlier.len() > 2 * MAX_BODY_BYTES {
                    return Err(TurnError::too_big());
                }
            }
            let body = reply.status.is_success().then(|| reply.json());
            adapter.looked_up(body.unwrap_or(&Value::Null), parsed);
        }
        Ok(())
    }

    /// How the turn ended, by its protocol.
    fn ending(&self, is_stream: bool) -> Result<Option<Pause>, TurnError> {
        let protocol = self.agent.config.protocol.or(self.parser.recognised);
        let name = protocol.map(|it| it.name()).unwrap_or_default();
        match self.parser.parsed.ending().cloned() {
            Some(Ending::Finished) => Ok(None),
            Some(Ending::Failed(why)) => Err(TurnError::failed(why)),
            Some(Ending::Lost(reason, why)) => Err(TurnError::lost(reason, why)),
            Some(Ending::Paused(awaits, what)) => Ok(Some(Pause {
                // A template has no way to answer a pause.
                awaits: self.agent.config.protocol.map_or(Awaits::Other, |_| awaits),
                what,
                is_for_the_customer: awaits == Awaits::Words
                    || self.agent.caller() == Some(Caller::Customer),
            })),
            Some(Ending::Pending) => Err(TurnError::lost(
                Reason::NotFinished,
                "the agent says that its work goes on, and gives no way to ask how it ends",
            )),
            None if is_stream => Err(TurnError::lost(
                Reason::AgentError,
                format!("the stream stopped before the end of an answer in {name}"),
            )),
            None => {
                let reply = self.latest.as_ref();
                reply.map_or(Ok(()), Reply::check_reported_failure)?;
                let hint = reply.map(|it| self.agent.mismatch(it)).unwrap_or_default();
                let why = format!("the answer is no finished one in {name}{hint}");
                Err(TurnError::failed(why))
            }
        }
    }

    /// How the turn ended, in the endpoint's own format.
    fn custom_ending(&self, is_stream: bool, is_framed: bool) -> Result<Option<Pause>, TurnError> {
        let (config, parser) = (&self.agent.config, &self.parser);
        let cut = |why: String| Err(TurnError::lost(Reason::AgentError, why));
        match (parser.parsed.ending(), &config.stream_end) {
            (Some(Ending::Failed(_) | Ending::Paused(..)), _) => self.ending(is_stream),
            (Some(Ending::Pending), _) if config.reply.is_none() && config.completion.is_none() => {
                self.ending(is_stream)
            }
            _ if !is_stream => Ok(None),
            _ if parser.ends_in_failure => {
                Err(TurnError::failed("the stream ends by reporting a failure"))
            }
            (_, Some(_)) if parser.has_ended => Ok(None),
            (_, Some(end)) => cut(format!("the stream stopped before its `{end}`")),
            _ if let Some(protocol) = parser.recognised
                && !(protocol.has_end_signal() || parser.has_ended) =>
            {
                self.ending(true)?;
                let why = format!(
                    "this stream has no end signal, so the server must be asked whether it held \
                     the whole run: use {}",
                    protocol.settings()
                );
                Err(TurnError::lost(Reason::Unsupported, why))
            }
            _ if parser.recognised.is_some() => self.ending(true),
            _ if parser.has_ended => Ok(None),
            _ if is_framed && parser.has_events => Ok(None),
            _ => cut(
                "the stream stopped with no end signal; if it has one of its own, name it \
                      with --stream-end"
                    .into(),
            ),
        }
    }

    fn conclude(mut self, outcome: Result<Option<Pause>, TurnError>) -> Answer {
        let (agent, parser) = (self.agent, &mut self.parser);
        let latest = self.latest.take();
        let spoken = parser.parsed.spoken();
        let has_polled = !self.earlier.is_empty();
        let mut whole = self.earlier;
        whole.extend(latest.as_ref().map(Reply::whole));
        let found = parser.claim.take();
        // In a protocol, a body that is not JSON is malformed, and is never used as the claim.
        let words = latest.as_ref().filter(|_| agent.config.protocol.is_none());
        let found = found.or(words.and_then(Reply::plain_text));
        let is_final = latest.as_ref().is_some_and(|it| !it.is_pending());
        let lacks_claim = found.is_none() && is_final && outcome.is_ok() && agent.expects_a_claim();
        let note = lacks_claim.then(|| {
            parser
                .advice(latest.as_ref().is_some_and(Reply::is_stream))
                .to_string()
        });
        let never_ended = outcome
            .as_ref()
            .is_err_and(|it| it.reason == Reason::TimedOut);
        let lacks_end = never_ended && agent.endpoint.is_socket && parser.has_events;
        let note = note.or(lacks_end.then(|| NO_END_ON_SOCKET.into()));
        let claim = found.or(parser.parsed.claim());
        // The adapter may have joined chunks that `ChunkJoiner` could not tell belong together.
        if !whole.contains(&spoken) {
            whole.extend(["\n", &spoken]);
        }
        // A refused status request says nothing of the ticket, which the agent has already taken.
        let busy = latest
            .as_ref()
            .filter(|_| !has_polled)
            .and_then(Reply::busy);
        let mut answer = match latest.filter(|_| agent.is_proxied) {
            Some(reply) => proxied::answer(reply.json(), whole),
            None => Answer {
                spoken: (agent.caller() != Some(Caller::Customer)).then(|| CustomerText {
                    text: parser.parsed.shown() + "\n" + claim.as_deref().unwrap_or_default(),
                    is_only_text_shown: agent.caller().is_some(),
                }),
                whole,
                claim,
                note,
                ..Answer::default()
            },
        };
        answer.busy = busy;
        match outcome {
            Ok(pause) => answer.pause = pause,
            Err(stop) => {
                answer.may_still_act = stop.may_still_act;
                answer.unfinished = Some(Gap::new(stop.reason, stop.why));
            }
        }
        if let Some(adapter) = parser
            .adapter
            .take()
            .filter(|_| agent.config.protocol.is_some())
        {
            self.task.session.keep_adapter(adapter);
        }
        let mut state = self.task.session.state();
        state.values.append(&mut parser.kept);
        answer.secrets = agent
            .recent_secrets
            .remember(std::mem::take(&mut state.secrets), &answer.whole);
        answer
    }
}

fn poll_delays() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(FIRST_POLL_DELAY), |pause| {
        Some(MAX_POLL_DELAY.min(*pause * 2))
    })
}

impl BlackBox {
    fn status_url(&self, accepted: &Reply) -> Result<Url, TurnError> {
        let written = accepted.json()["statusUrl"].as_str().ok_or_else(|| {
            let why = "its work comes later, and it gave no `statusUrl`";
            TurnError::lost(Reason::NotFinished, why)
        })?;
        let refused = |why| {
            TurnError::lost(
                Reason::AgentError,
                format!("its `statusUrl` is refused: {why}"),
            )
        };
        let url = (self.endpoint.url.join(written)).map_err(|error| refused(error.to_string()))?;
        if is_local(&url) && !is_local(&self.endpoint.url) {
            return Err(refused(
                "an agent elsewhere may not point us at this machine".into(),
            ));
        }
        self.hosts
            .admit(&url)
            .map_err(|why| refused(why.to_string()))?;
        Ok(url)
    }
}
