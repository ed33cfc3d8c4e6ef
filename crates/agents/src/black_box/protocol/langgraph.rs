//! LangGraph's server: a thread for each conversation, and a run for each turn.

use std::time::Duration;

use reqwest::StatusCode;
use rigorrun_judge::value::text_of;
use serde_json::{Value, json};

use super::openai_chat::history;
use super::{Dialect, Ending, Event, Lookup, Reading, Request, Ticket, items, text, words_of};
use crate::{Awaits, finish_reason};

/// Each new one is compared with all before it.
const MAX_INTERRUPTS: usize = 64;

const HUMAN: [&str; 2] = ["human", "user"];

/// What the prebuilt agent says in the model's place when it reaches its step limit.
const OUT_OF_STEPS: &str = "Sorry, need more steps to process this request.";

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
    /// A stream came, and the run's final state has not.
    is_unconfirmed: bool,
    /// The server gave the thread a status, so it can say whether the graph ran to its end.
    tracks_threads: bool,
    has_asked_for_the_thread: bool,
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
    // A `ChatMessage` has a role of any name.
    let by = message["type"].as_str().filter(|it| *it != "chat");
    let by = by.or(message["role"].as_str());
    by.is_some_and(|by| names.iter().any(|name| by.to_lowercase().starts_with(name)))
}

fn is_the_agents(message: &Value) -> bool {
    is_from(message, ["ai", "assistant"]) || is_from(message, HUMAN) && !is_ours(message)
}

/// A supervisor's workers report as named humans. Our messages have no name.
fn is_ours(message: &Value) -> bool {
    is_from(message, HUMAN) && text(&message["name"]).is_empty()
}

/// Why the model's message is not whole, if it is not. The graph ends on it all the same.
fn cut_short(message: &Value) -> Option<String> {
    if items(&message["invalid_tool_calls"]).next().is_some() {
        return Some("the model's last tool call is malformed, and was not run".into());
    }
    if message["content"] == OUT_OF_STEPS {
        return Some("the graph reached its step limit".into());
    }
    let metadata = &message["response_metadata"];
    if metadata["status"] == "incomplete" {
        return Some(finish_reason::cut_short("status", "incomplete"));
    }
    // LangChain joins the reasons of a stream's chunks: `stopstop`.
    let is_complete = |reason: &str| {
        let halves = reason.split_at_checked(reason.len() / 2);
        let repeated = halves.filter(|(first, second)| first == second);
        finish_reason::is_complete(repeated.map_or(reason, |(first, _)| first))
    };
    let members = ["finish_reason", "stop_reason", "stopReason", "done_reason"];
    members.into_iter().find_map(|member| {
        let reason = metadata[member].as_str().filter(|it| !it.is_empty())?;
        (!is_complete(reason)).then(|| finish_reason::cut_short(member, reason))
    })
}

impl LangGraph {
    /// Takes the state that a run ended with.
    fn final_state(&mut self, state: &Value, reading: &mut Reading) {
        self.state(state, reading);
        reading.attach(&state["structured_response"]);
        reading.attach(&state["ui"]);
        let last = items(&state["messages"]).next_back();
        let Some(last) = last.filter(|_| reading.ending() == Some(&Ending::Finished)) else {
            return;
        };
        if let Some(why) = cut_short(last) {
            reading.fail(why);
        } else if last["type"] == "tool" && !self.answers_elsewhere {
            // A tool with `return_direct`.
            reading.result = Some(words_of(&last["content"]));
        }
    }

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
        for interrupt in items(interrupts).take(MAX_INTERRUPTS) {
            if self.interrupts.contains(interrupt) {
                continue;
            }
            self.interrupts.truncate(MAX_INTERRUPTS - 1);
            self.interrupts.push(interrupt.clone());
            let value = &interrupt["value"];
            if let Some(question) = value.as_str() {
                *reading.message(question) = question.into();
            }
            if approval(interrupt).is_none() {
                reading.attach(value);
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
            self.is_unconfirmed = false;
            self.final_state(state, reading);
        }
        if items(&state["messages"]).count() > streamed {
            reading.cut();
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
        self.tracks_threads = body["status"].is_string();
        self.has_no_threads || self.thread.is_some()
    }

    fn request(&mut self, ticket: &Ticket) -> Request {
        (self.run, self.streamed) = (None, None);
        (self.is_unconfirmed, self.has_asked_for_the_thread) = (false, false);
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
        self.is_unconfirmed |= event.is_streamed;
        // A subgraph's events are named `messages|NAMESPACE`.
        let name = Some("messages").filter(|_| event.name.starts_with("messages|"));
        match (name.unwrap_or(event.name), self.streamed) {
            (_, None) if !event.is_streamed => self.final_state(json, reading),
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
            ("custom", _) if json["type"] == "ui" => reading.attach(json),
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
            Some(Ending::Pending | Ending::Failed(_) | Ending::Lost(..)) => false,
        };
        let url = ticket.beside(base(ticket), &["threads", thread, "runs", &run, "join"]);
        is_open.then(|| Request::get(url))
    }

    /// A run that was cancelled, or stopped at a breakpoint, answers with its state like any other.
    fn lookup(&mut self, ticket: &Ticket, reading: &mut Reading) -> Option<Lookup> {
        if reading.ending() != Some(&Ending::Finished) {
            return None;
        }
        if self.is_unconfirmed && !reading.is_closed() {
            reading.unconfirmed(
                "the server does not let the run be joined, so its stream may have been cut: \
                 allow GET on /threads/ID/runs/ID/join, or use /runs/wait",
            );
            return None;
        }
        let thread = self.thread.as_ref().filter(|_| self.tracks_threads)?;
        let is_due = !std::mem::replace(&mut self.has_asked_for_the_thread, true);
        is_due.then(|| Lookup {
            url: ticket.beside(base(ticket), &["threads", thread, "state"]),
            delay: Duration::ZERO,
            is_output: false,
        })
    }

    fn looked_up(&mut self, body: &Value, reading: &mut Reading) {
        match body["next"].as_array().map(|it| it.first()) {
            Some(None) => {}
            Some(Some(node)) => {
                let what = format!("its run to go on, which stopped before `{}`", text(node));
                reading.pause(Awaits::Other, what);
            }
            None => reading.unconfirmed(
                "the server does not say whether the graph ran to its end: allow GET on \
                 /threads/ID/state",
            ),
        }
    }
}
