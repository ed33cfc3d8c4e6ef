//! Follows an answer event by event: its words, how it ends, and what a later turn will need.

use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::value::{MAX_DEPTH, Row, depth, descend};

use super::BlackBox;
use super::events::Event;
use super::protocol::{Dialect, Protocol, Reading};
use super::shape::Survey;

/// What home-made streams call their last event.
const END_WORDS: [&str; 9] = [
    "done",
    "end",
    "finish",
    "finished",
    "complete",
    "completed",
    "stop",
    "message_end",
    "message_stop",
];

/// How the name of an event that reports a failure ends: `error`, `RunError`, `run.failed`.
const FAILURE_WORDS: [&str; 7] = [
    "error",
    "failed",
    "failure",
    "abort",
    "aborted",
    "cancelled",
    "canceled",
];

pub(super) struct Listener<'a> {
    agent: &'a BlackBox,
    /// The configured protocol's, or that of the one which the answer turned out to be in.
    pub dialect: Option<Box<dyn Dialect>>,
    pub recognised: Option<Protocol>,
    pub reading: Reading,
    /// What the claim path found.
    pub claim: Option<String>,
    pub has_events: bool,
    /// The end signal of a stream in no protocol has come.
    pub has_ended: bool,
    /// Its latest event reports one. An earlier one may be about a step that was retried.
    pub ends_in_failure: bool,
    /// The values that a later turn names as `answer.…`.
    pub kept: Row,
    survey: Survey,
}

impl<'a> Listener<'a> {
    pub fn new(agent: &'a BlackBox, dialect: Option<Box<dyn Dialect>>) -> Self {
        Self {
            agent,
            dialect,
            recognised: None,
            reading: Reading::default(),
            claim: None,
            has_events: false,
            has_ended: false,
            ends_in_failure: false,
            kept: Row::new(),
            survey: Survey::default(),
        }
    }

    /// True once the stream has signalled its end.
    pub fn hear(&mut self, event: &Event) -> bool {
        if event.is_heartbeat() {
            return false;
        }
        self.has_events = true;
        if event.is_streamed && depth(event.json) > MAX_DEPTH {
            (self.reading).fail(format!(
                "an event nests deeper than the limit of {MAX_DEPTH}"
            ));
            return false;
        }
        if event.is_broken() {
            self.reading.fail("an event of the stream is broken JSON");
        }
        if self.dialect.is_none() {
            self.recognised = Protocol::of_event(event);
            self.dialect = self.recognised.map(Protocol::dialect);
        }
        if let Some(dialect) = &mut self.dialect {
            dialect.read(event, &mut self.reading);
        }
        for name in &self.agent.templates.answer_names {
            let value = name
                .strip_prefix("answer.")
                .and_then(|it| descend(event.json, it));
            let value = value.filter(|it| !it.is_null());
            self.kept.extend(value.map(|it| (name.clone(), it.clone())));
        }
        let is_signal = self.agent.config.protocol.is_none() && self.own_signals(event);
        self.find_the_claim(event, is_signal);
        self.reading.is_closed() || is_signal
    }

    /// True for a signal that is certain, rather than a word that usually is one.
    fn own_signals(&mut self, event: &Event) -> bool {
        if !event.is_streamed {
            return false;
        }
        match event.error() {
            Some(_) if event.json.is_null() => self.reading.report(&event.data.into()),
            Some(error) if self.dialect.is_none() => self.reading.report(error),
            _ => {}
        }
        let status = event.json["status"].as_str().unwrap_or_default();
        let names = [event.name, event.kind(), event.data.trim(), status];
        let labels = [event.name, event.kind(), status].map(str::to_lowercase);
        let is_end_word = labels.iter().any(|it| END_WORDS.contains(&it.as_str()));
        let named_end = self.agent.config.stream_end.as_deref().map(str::trim);
        let is_named_end =
            named_end.is_some_and(|it| names.contains(&it) || event.json[it] == true);
        let is_an_end = event.is_done() || is_end_word || event.json["done"] == true;
        let fails = |label: &String| FAILURE_WORDS.iter().any(|word| label.ends_with(word));
        // Servers send their end signal after a failure too, so it undoes none.
        let stays = self.ends_in_failure && (is_an_end || is_named_end);
        let says_no = event.json["ok"] == false || event.json["success"] == false;
        self.ends_in_failure =
            stays || !event.is_a_tools() && (says_no || labels.iter().any(fails));
        if named_end.is_some() {
            self.has_ended |= is_named_end;
            return self.has_ended;
        }
        self.has_ended = is_an_end;
        event.is_done()
    }

    fn find_the_claim(&mut self, event: &Event, is_signal: bool) {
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
                    (self.claim, self.survey) = Default::default();
                }
                self.survey.add(event.json);
            }
            whole => self.claim = whole,
        }
    }

    /// What to do about an answer with nothing at the claim path.
    pub fn advice(&self, is_stream: bool) -> Diagnostic {
        let (shape, best) = self.survey.best();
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
