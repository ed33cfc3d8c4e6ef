//! Parses an answer event by event: its text, how it ends, and the values that a later turn needs.

use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::value::{MAX_DEPTH, Row, depth, descend};
use serde_json::Value;

use super::BlackBox;
use super::events::Event;
use super::protocol::{Adapter, Ending, ParsedAnswer, Protocol};
use super::shape::TextPaths;

/// What home-made streams call their last event.
const END_EVENT_NAMES: [&str; 6] = ["done", "end", "finish", "finished", "complete", "completed"];

/// These may also end one step of several.
const STEP_END_NAMES: [&str; 3] = ["stop", "message_end", "message_stop"];

/// How the name of an event that reports a failure ends: `error`, `RunError`, `run.failed`.
const FAILURE_SUFFIXES: [&str; 7] = [
    "error",
    "failed",
    "failure",
    "abort",
    "aborted",
    "cancelled",
    "canceled",
];

pub(super) struct AnswerParser<'a> {
    agent: &'a BlackBox,
    /// The adapter of the configured protocol, or of the one that the answer was recognised as.
    pub adapter: Option<Box<dyn Adapter>>,
    pub recognised: Option<Protocol>,
    pub parsed: ParsedAnswer,
    /// What the claim path found.
    pub claim: Option<String>,
    pub has_events: bool,
    /// A stream in a custom format has sent its end signal.
    pub has_ended: bool,
    /// The latest event reports a failure. An earlier failure may be of a step that was retried.
    pub ends_in_failure: bool,
    /// The values that a later turn names as `answer.…`.
    pub kept: Row,
    text_paths: TextPaths,
}

impl<'a> AnswerParser<'a> {
    pub fn new(agent: &'a BlackBox, adapter: Option<Box<dyn Adapter>>) -> Self {
        Self {
            agent,
            adapter,
            recognised: None,
            parsed: ParsedAnswer::default(),
            claim: None,
            has_events: false,
            has_ended: false,
            ends_in_failure: false,
            kept: Row::new(),
            text_paths: TextPaths::default(),
        }
    }

    /// True once the stream has signalled its end.
    pub fn on_event(&mut self, event: &Event) -> bool {
        if event.is_heartbeat() {
            return false;
        }
        self.has_events = true;
        if event.is_streamed && depth(event.json) > MAX_DEPTH {
            (self.parsed).fail(format!(
                "an event nests deeper than the limit of {MAX_DEPTH}"
            ));
            return false;
        }
        if event.is_broken() {
            self.parsed.fail("an event of the stream is broken JSON");
        }
        if self.adapter.is_none() {
            self.recognised = Protocol::of_event(event);
            self.adapter = self.recognised.map(Protocol::adapter);
        }
        if let Some(adapter) = &mut self.adapter {
            adapter.read(event, &mut self.parsed);
        }
        for name in &self.agent.templates.answer_names {
            let value = name
                .strip_prefix("answer.")
                .and_then(|it| descend(event.json, it));
            let value = value.filter(|it| !it.is_null());
            self.kept.extend(value.map(|it| (name.clone(), it.clone())));
        }
        let is_signal = self.agent.config.protocol.is_none() && self.track_custom_signals(event);
        self.find_claim(event, is_signal);
        self.parsed.is_closed() || is_signal
    }

    /// If nothing more comes, the answer has ended, well or badly.
    pub fn may_be_over(&self) -> bool {
        let ending = self.parsed.ending();
        self.has_ended || self.ends_in_failure || ending.is_some_and(|it| *it != Ending::Pending)
    }

    /// Tracks the end and failure signals of a custom format. True only for a certain end signal,
    /// not for a word that usually is one.
    fn track_custom_signals(&mut self, event: &Event) -> bool {
        if !event.is_streamed {
            return false;
        }
        match event.error() {
            Some(_) if event.json.is_null() => self.parsed.report(&event.data.into()),
            Some(error) if self.adapter.is_none() => self.parsed.report(error),
            _ => {}
        }
        let status = event.json["status"].as_str().unwrap_or_default();
        let names = [event.name, event.kind(), event.data.trim(), status];
        let labels = [event.name, event.kind(), status].map(str::to_lowercase);
        let is_among = |words: &[&str]| labels.iter().any(|it| words.contains(&it.as_str()));
        let says_done = event.json["done"] == true;
        let is_end_word = match self.agent.endpoint.is_socket {
            // No body ends after it, so it must not be a word about one step, before a slow one.
            true => match event.kind().to_lowercase().as_str() {
                "" => says_done || END_EVENT_NAMES.contains(&labels[0].as_str()),
                kind => END_EVENT_NAMES.contains(&kind),
            },
            false => says_done || is_among(&END_EVENT_NAMES) || is_among(&STEP_END_NAMES),
        };
        let named_end = self.agent.config.stream_end.as_deref().map(str::trim);
        // On a WebSocket the whole answer may be one message, known only by its member.
        let marks_the_end = |member: &Value| match self.agent.endpoint.is_socket {
            true => !matches!(member, Value::Null | Value::Bool(false)),
            false => member == true,
        };
        let is_named_end =
            named_end.is_some_and(|it| names.contains(&it) || marks_the_end(&event.json[it]));
        let is_an_end = event.is_done() || is_end_word;
        let fails = |label: &String| FAILURE_SUFFIXES.iter().any(|word| label.ends_with(word));
        // Servers send their end signal after a failure too, so it does not cancel the failure.
        let stays = self.ends_in_failure && (is_an_end || is_named_end);
        let says_no = event.json["ok"] == false || event.json["success"] == false;
        self.ends_in_failure =
            stays || !event.is_about_a_tool() && (says_no || labels.iter().any(fails));
        if named_end.is_some() {
            self.has_ended |= is_named_end;
            return self.has_ended;
        }
        self.has_ended = is_an_end;
        event.is_done()
    }

    fn find_claim(&mut self, event: &Event, is_signal: bool) {
        let config = &self.agent.config;
        let has_protocol = config.protocol.is_some();
        if has_protocol && config.claim_path.is_none() {
            return;
        }
        let is_piece = event.is_streamed && !has_protocol;
        let is_bare_text = event.json.is_null() && matches!(event.name, "" | "message" | "token");
        let found = match is_piece && is_bare_text && !is_signal {
            true => Some(event.data.to_owned()),
            false => (self.agent.claim_path).find(event.json, if is_piece { "" } else { "\n" }),
        };
        match found {
            Some(piece) if is_piece => self.claim.get_or_insert_default().push_str(&piece),
            None if has_protocol => {}
            None if is_piece && self.claim.is_some() => {}
            None => {
                if !is_piece {
                    (self.claim, self.text_paths) = Default::default();
                }
                self.text_paths.add(event.json);
            }
            whole => self.claim = whole,
        }
    }

    /// What to do about an answer with nothing at the claim path.
    pub fn advice(&self, is_stream: bool) -> Diagnostic {
        let (shape, best) = self.text_paths.best();
        let path = self.agent.claim_path.shown();
        let mut advice = format!("The answer has nothing at the claim path `{path}`.");
        match shape {
            Some(shape) if is_stream => advice += &format!(" It is a stream of {shape}."),
            Some(shape) => advice += &format!(" Its shape is {shape}."),
            None => {}
        }
        let fix = match (self.recognised, best) {
            (Some(protocol), _) => Diagnostic::new(format!(" That is {}: use ", protocol.name()))
                .and(protocol.settings())
                .and(" (in a project: `protocol`)."),
            (None, Some(best)) => {
                Diagnostic::new(format!(" Its longest text is at `{best}`: use "))
                    .and(Setting::ClaimPath.set_to(best))
                    .and(" (in a project: `claimPath`).")
            }
            (None, None) => " It holds no text at all.".into(),
        };
        Diagnostic::new(advice)
            .and(fix)
            .and(" Verdicts do not depend on it.")
    }
}
