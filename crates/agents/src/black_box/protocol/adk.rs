//! The API server of Google's Agent Development Kit: a session for each conversation.

use reqwest::StatusCode;
use serde_json::{Value, json};

use super::{Dialect, Event, Reading, Request, Ticket, items, text, words_of};
use crate::Awaits;

const CONFIRMATION: &str = "adk_request_confirmation";
const INPUT: &str = "adk_request_input";

#[derive(Default)]
pub(super) struct Adk {
    session: Option<String>,
    /// The long-running calls that wait for an answer.
    waiting: Vec<Value>,
    /// How many whole events came: partial ones belong to the next.
    whole_events: usize,
}

fn base(ticket: &Ticket) -> usize {
    let path = ticket.path();
    path.len() - usize::from(matches!(path.last(), Some(&("run" | "run_sse"))))
}

/// A user of its own by default, since ADK keeps state and memory for a user across sessions.
fn user<'a>(ticket: &'a Ticket) -> &'a str {
    (ticket.extra["userId"].as_str()).unwrap_or(&ticket.task.case_id)
}

impl Adk {
    fn event(&mut self, event: &Value, reading: &mut Reading) {
        if !event["error"].is_null() {
            return reading.report(&event["error"]);
        }
        let parts = &event["content"]["parts"];
        let (words, author) = (words_of(parts), text(&event["author"]));
        let id = format!("{} {author}", self.whole_events);
        if event["partial"] == true {
            reading.message(&id).push_str(&words);
            return reading.set(None);
        }
        if author == "user" {
            return;
        }
        self.whole_events += 1;
        let all = |key: &'static str| items(parts).filter_map(move |part| part.get(key));
        let is_long =
            |call: &&Value| items(&event["longRunningToolIds"]).any(|it| *it == call["id"]);
        self.waiting
            .extend(all("functionCall").filter(is_long).cloned());
        if self.waiting.is_empty() && items(&event["longRunningToolIds"]).next().is_some() {
            self.waiting.push(Value::Null);
        }
        let uses_tools = all("functionCall").chain(all("functionResponse")).count() > 0;
        if !words.is_empty() {
            reading.message(&id).clone_from(&words);
            reading.last_word = Some(words.clone());
        }
        let all_are = |name: &str| self.waiting.iter().all(|call| call["name"] == name);
        if !event["errorCode"].is_null() {
            let error = event.get("errorMessage").filter(|it| !it.is_null());
            reading.report(error.unwrap_or(&event["errorCode"]));
        } else if self.waiting.is_empty() {
            match uses_tools && event["actions"]["skipSummarization"] != true {
                true => reading.set(None),
                false if uses_tools || event["content"].is_object() => reading.finish(),
                // It only changes the state.
                false => {}
            }
        } else if all_are(CONFIRMATION) {
            reading.pause(Awaits::Approval, "a tool call to be confirmed");
        } else if all_are(INPUT) {
            reading.pause(Awaits::Value, "input");
        } else {
            reading.pause(Awaits::Other, "the result of a long-running tool");
        }
    }
}

impl Dialect for Adk {
    fn opening(&self, ticket: &Ticket) -> Option<Request> {
        let path = ["apps", ticket.target, "users", user(ticket), "sessions"];
        let url = ticket.beside(base(ticket), &path);
        (self.session.is_none()).then(|| Request::post(url, json!({})))
    }

    fn opened(&mut self, _status: StatusCode, body: &Value) -> bool {
        self.session = body["id"].as_str().map(String::from);
        self.session.is_some()
    }

    fn request(&mut self, ticket: &Ticket) -> Request {
        let words = ticket.words();
        let answer = |call: Value| {
            let response = match call["name"] == CONFIRMATION {
                true => json!({ "confirmed": true }),
                false => json!({ "result": words }),
            };
            json!({ "functionResponse": { "id": call["id"], "name": call["name"],
                                          "response": response } })
        };
        let mut parts: Vec<Value> = self.waiting.drain(..).map(answer).collect();
        if parts.is_empty() {
            parts.push(json!({ "text": words }));
        }
        let streams = ticket.stream || ticket.path().last() == Some(&"run_sse");
        let body = json!({
            "appName": ticket.target, "userId": user(ticket), "sessionId": self.session,
            "newMessage": { "role": "user", "parts": parts }, "streaming": streams });
        let url = ticket.beside(base(ticket), &[if streams { "run_sse" } else { "run" }]);
        Request::post(url, body).streamed(streams)
    }

    fn read(&mut self, event: &Event, reading: &mut Reading) {
        match event.json {
            Value::Array(events) => events.iter().for_each(|it| self.event(it, reading)),
            one => self.event(one, reading),
        }
    }
}
