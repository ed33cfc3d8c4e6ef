//! LangGraph's server: a thread for each conversation, and a run for each turn.

use reqwest::StatusCode;
use rigorrun_judge::value::text_of;
use serde_json::{Value, json};

use super::openai_chat::history;
use super::{Dialect, Ending, Event, Reading, Request, Ticket, items, text, words_of};
use crate::Awaits;

/// Each new one is compared with all before it.
const MOST_INTERRUPTS: usize = 64;

const HUMAN: [&str; 2] = ["human", "user"];

#[derive(Default)]
pub(super) struct LangGraph {
    thread: Option<String>,
    /// A gateway offers runs alone, so each turn carries the history.
    has_no_threads: bool,
    /// A finished run need not add to `messages`.
    answers_elsewhere: bool,
    interrupts: Vec<Value>,
    /// A streamed run that has not been asked how it ended.
    run: Option<String>,
    /// How many messages the stream's last state held.
    streamed: Option<usize>,
}

/// How much of the path is the server's own: all before `/runs`, or `/threads/ID/runs`.
fn base(ticket: &Ticket) -> usize {
    let path = ticket.path();
    match path[..] {
        [.., "threads", _, "runs", "wait" | "stream"] => path.len() - 4,
        [.., "runs", "wait" | "stream"] => path.len() - 2,
        _ => path.len(),
    }
}

/// The yes that LangChain's human-in-the-loop middleware takes, if the interrupt is one of its.
fn approval(interrupt: &Value) -> Option<Value> {
    let value = &interrupt["value"];
    let actions = value
        .get("action_requests")
        .or(value.get("actionRequests"))?;
    let decisions: Value = items(actions)
        .map(|_| json!({ "type": "approve" }))
        .collect();
    Some(json!({ "decisions": decisions }))
}

fn is_from(message: &Value, names: [&str; 2]) -> bool {
    let by = message["type"].as_str().or(message["role"].as_str());
    by.is_some_and(|by| names.iter().any(|name| by.to_lowercase().starts_with(name)))
}

fn is_the_agents(message: &Value) -> bool {
    is_from(message, ["ai", "assistant"]) || is_from(message, HUMAN) && !is_ours(message)
}

/// A supervisor's workers report as named humans. Our messages have no name.
fn is_ours(message: &Value) -> bool {
    is_from(message, HUMAN) && text(&message["name"]).is_empty()
}

impl LangGraph {
    fn state(&mut self, state: &Value, reading: &mut Reading) {
        if let Some(error) = state.get("__error__") {
            return reading.report(error);
        }
        let messages = state["messages"].as_array().map_or(&[][..], Vec::as_slice);
        let start = messages.iter().rposition(is_ours).map_or(0, |at| at + 1);
        for (index, message) in messages.iter().enumerate().skip(start) {
            let words = words_of(&message["content"]);
            if is_the_agents(message) && !words.is_empty() {
                let id = message["id"].as_str().map_or(index.to_string(), Into::into);
                reading.message(&id).clone_from(&words);
                reading.last_word = Some(words);
            }
        }
        if let Some(interrupts) = state.get("__interrupt__") {
            return self.interrupted(interrupts, reading);
        }
        match messages.last() {
            _ if !self.interrupts.is_empty() => {}
            Some(last) if items(&last["tool_calls"]).next().is_some() => {
                reading.pause(Awaits::Other, "a tool call to be run");
            }
            Some(last) if is_ours(last) && !self.answers_elsewhere => reading.set(None),
            _ if state.as_object().is_none_or(|it| it.is_empty()) => reading.set(None),
            _ => reading.finish(),
        }
    }

    fn interrupted(&mut self, interrupts: &Value, reading: &mut Reading) {
        for interrupt in items(interrupts).take(MOST_INTERRUPTS) {
            if self.interrupts.contains(interrupt) {
                continue;
            }
            self.interrupts.truncate(MOST_INTERRUPTS - 1);
            self.interrupts.push(interrupt.clone());
            let value = &interrupt["value"];
            if let Some(question) = value.as_str() {
                *reading.message(question) = question.into();
            }
            if approval(interrupt).is_none() {
                reading.last_word = Some(text_of(value));
            }
        }
        let approvals = self.interrupts.iter().filter_map(approval).count();
        let awaits = match self.interrupts.len() {
            _ if self.has_no_threads => Awaits::Other,
            0 => Awaits::Other,
            all if all == approvals => Awaits::Approval,
            _ if approvals == 0 => Awaits::Value,
            _ => Awaits::Other,
        };
        reading.pause(awaits, "an interrupt to be answered");
    }

    /// Takes the run's final state, which the stream should have ended with.
    fn confirm(&mut self, state: &Value, streamed: usize, reading: &mut Reading) {
        if state.as_object().is_some_and(|it| !it.is_empty()) {
            self.state(state, reading);
        }
        if items(&state["messages"]).count() > streamed {
            reading.fail("the stream ended before the run did");
        }
    }
}

impl Dialect for LangGraph {
    fn opening(&self, ticket: &Ticket) -> Option<Request> {
        let is_due = self.thread.is_none() && !self.has_no_threads;
        is_due.then(|| Request::post(ticket.beside(base(ticket), &["threads"]), json!({})))
    }

    fn opened(&mut self, status: StatusCode, body: &Value) -> bool {
        self.has_no_threads = matches!(status.as_u16(), 404 | 405);
        self.thread = body["thread_id"].as_str().map(String::from);
        self.has_no_threads || self.thread.is_some()
    }

    fn request(&mut self, ticket: &Ticket) -> Request {
        (self.run, self.streamed) = (None, None);
        self.answers_elsewhere = ticket.has_claim_path;
        let words = ticket.words();
        let answer = |interrupt: &Value| approval(interrupt).unwrap_or(words.as_str().into());
        let mut body = json!({ "assistant_id": ticket.target, "input": null });
        match &std::mem::take(&mut self.interrupts)[..] {
            [] if self.has_no_threads && !ticket.task.history.is_empty() => {
                let mut messages = history(ticket);
                if let Some(policy) = ticket.policy {
                    let first = &mut messages[0]["content"];
                    *first = format!("{policy}\n\n{}", text(first)).into();
                }
                body["input"] = json!({ "messages": messages });
            }
            [] => body["input"] = json!({ "messages": [{ "role": "user", "content": words }] }),
            [only] => body["command"] = json!({ "resume": answer(only) }),
            several => {
                let by_id = several.iter().map(|it| (text(&it["id"]), answer(it)));
                body["command"] = json!({ "resume": by_id.collect::<Value>() });
            }
        }
        let streams = ticket.stream || ticket.path().ends_with(&["runs", "stream"]);
        if streams {
            body["stream_mode"] = json!(["values", "messages-tuple"]);
        }
        let verb = if streams { "stream" } else { "wait" };
        let url = match &self.thread {
            Some(thread) => ticket.beside(base(ticket), &["threads", thread, "runs", verb]),
            None => ticket.beside(base(ticket), &["runs", verb]),
        };
        Request::post(url, body).streamed(streams)
    }

    fn read(&mut self, event: &Event, reading: &mut Reading) {
        let json = event.json;
        match (event.name, self.streamed) {
            (_, None) if !event.is_streamed => self.state(json, reading),
            (_, Some(streamed)) if !event.is_streamed => self.confirm(json, streamed, reading),
            ("metadata", _) => self.run = json["run_id"].as_str().map(String::from),
            ("values", _) => {
                self.streamed = Some(items(&json["messages"]).count());
                self.state(json, reading);
            }
            ("updates", _) if json.get("__interrupt__").is_some() => {
                self.interrupted(&json["__interrupt__"], reading);
            }
            ("messages", _) if is_the_agents(&json[0]) => {
                *reading.message(text(&json[0]["id"])) += &words_of(&json[0]["content"]);
                // A state follows a step's tokens, so this is no end.
                if self.interrupts.is_empty() {
                    reading.set(None);
                }
            }
            ("error", _) => reading.report(json),
            ("end", _) => {
                if reading.ending().is_none() {
                    reading.finish();
                }
                reading.close();
            }
            _ => {}
        }
    }

    /// A stream has no end signal, so one that was cut between two steps looks finished.
    fn sequel(&mut self, ticket: &Ticket, reading: &Reading) -> Option<Request> {
        let (run, thread) = (self.run.take()?, self.thread.as_ref()?);
        let is_open = match reading.ending() {
            Some(Ending::Finished) | None => self.streamed.is_some(),
            Some(Ending::Paused(..)) => self.interrupts.is_empty(),
            Some(Ending::Pending | Ending::Failed(_)) => false,
        };
        let url = ticket.beside(base(ticket), &["threads", thread, "runs", &run, "join"]);
        (is_open && !reading.is_closed()).then(|| Request::get(url))
    }
}
