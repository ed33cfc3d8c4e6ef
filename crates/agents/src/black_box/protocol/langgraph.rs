//! LangGraph's server: a thread for each conversation, and a run for each turn.

use std::time::Duration;

use reqwest::StatusCode;
use rigorrun_judge::value::text_of;
use rigorrun_models::finish_reason;
use serde_json::{Value, json};

use super::openai_chat::history;
use super::{
    Adapter, Description, Ending, Event, Lookup, ParsedAnswer, Request, RequestContext, items,
    text, text_content,
};
use crate::Awaits;

pub(super) const DESCRIPTION: Description = Description {
    name: "langgraph",
    target: Some("assistant"),
    may_serve_a_backend: true,
    has_end_signal: false,
    new_adapter: || Box::<LangGraph>::default(),
};

/// Each new interrupt is compared with all earlier ones, so their number is limited.
const MAX_INTERRUPTS: usize = 64;

const HUMAN: [&str; 2] = ["human", "user"];

/// What the prebuilt agent says in the model's place when it reaches its step limit.
const OUT_OF_STEPS: &str = "Sorry, need more steps to process this request.";

#[derive(Default)]
struct LangGraph {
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
fn base(context: &RequestContext) -> usize {
    let path = context.path();
    match path[..] {
        [.., "threads", _, "runs", "wait" | "stream"] => path.len() - 4,
        [.., "runs", "wait" | "stream"] => path.len() - 2,
        _ => path.len(),
    }
}

/// The approval that LangChain's human-in-the-loop middleware expects, if the interrupt came from
/// it.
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

/// A supervisor's workers report as human messages with a name. Our messages have no name.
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
    fn final_state(&mut self, state: &Value, parsed: &mut ParsedAnswer) {
        self.state(state, parsed);
        parsed.attach(&state["structured_response"]);
        parsed.attach(&state["ui"]);
        let last = items(&state["messages"]).next_back();
        let Some(last) = last.filter(|_| parsed.ending() == Some(&Ending::Finished)) else {
            return;
        };
        if let Some(why) = cut_short(last) {
            parsed.fail(why);
        } else if last["type"] == "tool" && !self.answers_elsewhere {
            // A tool with `return_direct`.
            parsed.result = Some(text_content(&last["content"]));
        }
    }

    fn state(&mut self, state: &Value, parsed: &mut ParsedAnswer) {
        if let Some(error) = state.get("__error__") {
            return parsed.report(error);
        }
        let messages = state["messages"].as_array().map_or(&[][..], Vec::as_slice);
        let start = messages.iter().rposition(is_ours).map_or(0, |at| at + 1);
        for (index, message) in messages.iter().enumerate().skip(start) {
            let words = text_content(&message["content"]);
            if is_the_agents(message) && !words.is_empty() {
                let id = message["id"].as_str().map_or(index.to_string(), Into::into);
                parsed.message(&id).clone_from(&words);
                parsed.final_message = Some(words);
            }
        }
        if let Some(interrupts) = state.get("__interrupt__") {
            return self.interrupted(interrupts, parsed);
        }
        match messages.last() {
            _ if !self.interrupts.is_empty() => {}
            Some(last) if items(&last["tool_calls"]).next().is_some() => {
                parsed.pause(Awaits::Other, "a tool call to be run");
            }
            Some(last) if is_ours(last) && !self.answers_elsewhere => parsed.set(None),
            _ if state.as_object().is_none_or(|it| it.is_empty()) => parsed.set(None),
            _ => parsed.finish(),
        }
    }

    fn interrupted(&mut self, interrupts: &Value, parsed: &mut ParsedAnswer) {
        for interrupt in items(interrupts).take(MAX_INTERRUPTS) {
            if self.interrupts.contains(interrupt) {
                continue;
            }
            self.interrupts.truncate(MAX_INTERRUPTS - 1);
            self.interrupts.push(interrupt.clone());
            let value = &interrupt["value"];
            if let Some(question) = value.as_str() {
                *parsed.message(question) = question.into();
            }
            if approval(interrupt).is_none() {
                parsed.attach(value);
                parsed.final_message = Some(text_of(value));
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
        parsed.pause(awaits, "an interrupt to be answered");
    }

    /// Takes the run's final state, which the stream should have ended with.
    fn confirm(&mut self, state: &Value, streamed: usize, parsed: &mut ParsedAnswer) {
        if state.as_object().is_some_and(|it| !it.is_empty()) {
            self.is_unconfirmed = false;
            self.final_state(state, parsed);
        }
        if items(&state["messages"]).count() > streamed {
            parsed.cut();
        }
    }
}

impl Adapter for LangGraph {
    fn opening(&self, context: &RequestContext) -> Option<Request> {
        let is_due = self.thread.is_none() && !self.has_no_threads;
        is_due.then(|| Request::post(context.sibling_url(base(context), &["threads"]), json!({})))
    }

    fn opened(&mut self, status: StatusCode, body: &Value) -> bool {
        self.has_no_threads = matches!(status.as_u16(), 404 | 405);
        self.thread = body["thread_id"].as_str().map(String::from);
        self.tracks_threads = body["status"].is_string();
        self.has_no_threads || self.thread.is_some()
    }

    fn request(&mut self, context: &RequestContext) -> Request {
        (self.run, self.streamed) = (None, None);
        (self.is_unconfirmed, self.has_asked_for_the_thread) = (false, false);
        self.answers_elsewhere = context.has_claim_path;
        let words = context.words();
        let answer = |interrupt: &Value| approval(interrupt).unwrap_or(words.as_str().into());
        let mut body = json!({ "assistant_id": context.target, "input": null });
        match &std::mem::take(&mut self.interrupts)[..] {
            [] if self.has_no_threads && !context.task.history.is_empty() => {
                let mut messages = history(context);
                if let Some(policy) = context.policy {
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
        let streams = context.stream || context.path().ends_with(&["runs", "stream"]);
        if streams {
            body["stream_mode"] = json!(["values", "messages-tuple"]);
        }
        let verb = if streams { "stream" } else { "wait" };
        let url = match &self.thread {
            Some(thread) => context.sibling_url(base(context), &["threads", thread, "runs", verb]),
            None => context.sibling_url(base(context), &["runs", verb]),
        };
        Request::post(url, body).streamed(streams)
    }

    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer) {
        let json = event.json;
        self.is_unconfirmed |= event.is_streamed;
        // A subgraph's events are named `messages|NAMESPACE`.
        let name = Some("messages").filter(|_| event.name.starts_with("messages|"));
        match (name.unwrap_or(event.name), self.streamed) {
            (_, None) if !event.is_streamed => self.final_state(json, parsed),
            (_, Some(streamed)) if !event.is_streamed => self.confirm(json, streamed, parsed),
            ("metadata", _) => self.run = json["run_id"].as_str().map(String::from),
            ("values", _) => {
                self.streamed = Some(items(&json["messages"]).count());
                self.state(json, parsed);
            }
            ("updates", _) if json.get("__interrupt__").is_some() => {
                self.interrupted(&json["__interrupt__"], parsed);
            }
            ("messages", _) if is_the_agents(&json[0]) => {
                *parsed.message(text(&json[0]["id"])) += &text_content(&json[0]["content"]);
                // A state event follows a step's tokens, so the run has not ended.
                if self.interrupts.is_empty() {
                    parsed.set(None);
                }
            }
            ("custom", _) if json["type"] == "ui" => parsed.attach(json),
            ("error", _) => parsed.report(json),
            ("end", _) => {
                if parsed.ending().is_none() {
                    parsed.finish();
                }
                parsed.close();
            }
            _ => {}
        }
    }

    /// A stream has no end signal, so one that was cut between two steps looks finished.
    fn status_request(
        &mut self,
        context: &RequestContext,
        parsed: &ParsedAnswer,
    ) -> Option<Request> {
        let (run, thread) = (self.run.take()?, self.thread.as_ref()?);
        let is_open = match parsed.ending() {
            Some(Ending::Finished) | None => self.streamed.is_some(),
            Some(Ending::Paused(..)) => self.interrupts.is_empty(),
            Some(Ending::Pending | Ending::Failed(_) | Ending::Lost(..)) => false,
        };
        let url = context.sibling_url(base(context), &["threads", thread, "runs", &run, "join"]);
        is_open.then(|| Request::get(url))
    }

    /// A run that was cancelled, or stopped at a breakpoint, answers with its state like any other.
    fn lookup(&mut self, context: &RequestContext, parsed: &mut ParsedAnswer) -> Option<Lookup> {
        if parsed.ending() != Some(&Ending::Finished) {
            return None;
        }
        if self.is_unconfirmed && !parsed.is_closed() {
            parsed.unconfirmed(
                "the server does not let the run be joined, so its stream may have been cut: \
                 allow GET on /threads/ID/runs/ID/join, or use /runs/wait",
            );
            return None;
        }
        let thread = self.thread.as_ref().filter(|_| self.tracks_threads)?;
        let is_due = !std::mem::replace(&mut self.has_asked_for_the_thread, true);
        is_due.then(|| Lookup {
            url: context.sibling_url(base(context), &["threads", thread, "state"]),
            delay: Duration::ZERO,
            is_output: false,
        })
    }

    fn looked_up(&mut self, body: &Value, parsed: &mut ParsedAnswer) {
        match body["next"].as_array().map(|it| it.first()) {
            Some(None) => {}
            Some(Some(node)) => {
                let what = format!("its run to go on, which stopped before `{}`", text(node));
                parsed.pause(Awaits::Other, what);
            }
            None => parsed.unconfirmed(
                "the server does not say whether the graph ran to its end: allow GET on \
                 /threads/ID/state",
            ),
        }
    }
}
