//! What the stand-in model replies during one ticket. No I/O.

use std::collections::HashMap;

use rigorrun_models::{Message, Output, Request, Tool, ToolCall, ToolChoice, Turn};
use serde_json::{Map, Value};

use super::answers::{Answerer, ends_a_loop};
use super::prose;
use super::results::{ToolResult, results_of};
use super::roles::{self, Role};
use super::route::{self, Answer, Hop, Question, Route};
use super::words::fingerprint;

/// An agent that asks more often, with no call in between, is in a loop.
const MAX_REQUESTS_IN_A_ROW: usize = 50;

/// In every final answer. If the agent's own answer has it, no guardrail got in between.
pub(super) const CLOSING: &str = "That is all for request";

/// A call to make.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub tool: String,
    pub arguments: Map<String, Value>,
}

/// The calls of one reply.
pub(super) enum Batch {
    /// The next request that offers the route's tools is held.
    Awaited,
    Ready(Vec<Step>),
    Sent(Vec<ToolCall>),
    Returned(Vec<Option<ToolResult>>),
    /// No more will come.
    Over,
}

pub(super) enum Decision {
    Reply(Turn),
    Hold,
    Refuse(String),
}

/// The tools of one request.
#[derive(Clone)]
pub(super) struct Offer {
    /// How many hops had been made.
    pub hops: usize,
    pub prompt: String,
    pub instructions: String,
    pub tools: Vec<(Tool, Role)>,
    pub forced: Option<String>,
    pub hosted: Vec<String>,
    pub is_after_a_call: bool,
}

impl Offer {
    pub fn names(&self) -> Vec<String> {
        self.tools.iter().map(|it| it.0.name.clone()).collect()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.prompt == other.prompt && self.names() == other.names()
    }
}

/// What a ticket showed of the agent.
#[derive(Clone, Default)]
pub(super) struct Trail {
    pub token: String,
    pub requests: usize,
    pub hops: usize,
    pub offers: Vec<Offer>,
    /// Each with how many hops had been made when it was first given.
    pub answers: Vec<(Answer, usize)>,
}

pub(super) struct StandIn {
    route: Route,
    pub batch: Batch,
    pub was_delivered: bool,
    pub is_open: bool,
    pub trail: Trail,
    has_called: bool,
    /// These two count from the last call or hop.
    requests_in_a_row: usize,
    repeats: HashMap<Question, usize>,
}

impl StandIn {
    /// Follows the route, and calls nothing else.
    pub fn exploring(token: &str, route: &Route) -> Self {
        Self {
            route: route.clone(),
            batch: Batch::Over,
            was_delivered: false,
            is_open: true,
            trail: Trail {
                token: token.to_ascii_lowercase(),
                ..Trail::default()
            },
            has_called: false,
            requests_in_a_row: 0,
            repeats: HashMap::new(),
        }
    }

    pub fn calling(token: &str, route: &Route) -> Self {
        Self {
            batch: Batch::Awaited,
            ..Self::exploring(token, route)
        }
    }

    /// The reply to a request that belongs to no ticket.
    pub fn harmless_reply(request: &Request) -> Turn {
        let turn = Self::exploring("unknown", &Route::default()).final_answer(request, "");
        match turn.calls.first() {
            Some(call) => {
                Turn::says(Value::from(call.arguments.clone().unwrap_or_default()).to_string())
            }
            None => turn,
        }
    }

    pub fn close(&mut self) {
        (self.is_open, self.batch) = (false, Batch::Over);
    }

    /// Once for each request, before [`Self::decide`]. True if it brings the last calls' results.
    pub fn receive(&mut self, request: &Request) -> bool {
        self.trail.requests += 1;
        self.requests_in_a_row += 1;
        if self.is_open && self.requests_in_a_row <= MAX_REQUESTS_IN_A_ROW {
            self.note_offer(request);
        }
        let Batch::Sent(calls) = &self.batch else {
            return false;
        };
        let results = results_of(calls, request);
        let has_results = results.iter().any(Option::is_some);
        if has_results {
            self.batch = Batch::Returned(results);
        }
        has_results
    }

    /// `id` is unique to the request, and starts each call's id.
    pub fn decide(&mut self, request: &Request, has_results: bool, id: &str) -> Decision {
        if self.requests_in_a_row > MAX_REQUESTS_IN_A_ROW {
            return Decision::Refuse(format!(
                "the agent asked {MAX_REQUESTS_IN_A_ROW} times in a row after a final answer"
            ));
        }
        if !self.is_open || request.choice == ToolChoice::None || request.tools.is_empty() {
            return Decision::Reply(self.final_answer(request, id));
        }
        let is_offered = |name: &str| request.tool(name).is_some();
        let calls = match (self.route.hops.get(self.trail.hops), &self.batch) {
            (Some(hop), _) if is_offered(&hop.tool) => {
                let step = self.hop_step(hop, request);
                self.trail.hops += 1;
                self.calls(&[step], id)
            }
            (None, Batch::Ready(steps)) if steps.iter().all(|it| is_offered(&it.tool)) => {
                let calls = self.calls(&steps.clone(), id);
                self.batch = Batch::Sent(calls.clone());
                (self.was_delivered, self.has_called) = (true, true);
                calls
            }
            (None, Batch::Awaited | Batch::Returned(_))
                if has_results || self.is_end_of_route(request) =>
            {
                return Decision::Hold;
            }
            _ => return Decision::Reply(self.final_answer(request, id)),
        };
        Decision::Reply(Turn {
            calls,
            ..Turn::default()
        })
    }

    pub fn unlocked(&self) -> Vec<route::Tool> {
        let mut found: Vec<route::Tool> = Vec::new();
        let (after, before): (Vec<_>, Vec<_>) =
            self.trail.offers.iter().partition(|it| it.is_after_a_call);
        let known = Vec::from_iter(before.into_iter().flat_map(Offer::names));
        for (tool, role) in after.into_iter().flat_map(|it| &it.tools) {
            let is_new =
                !known.contains(&tool.name) && !found.iter().any(|it| it.name == tool.name);
            if is_new && *role == Role::Business {
                found.push(route::Tool::new(tool, self.route.clone()));
            }
        }
        found
    }

    /// A request on the side, as for a title or a memory, offers other tools.
    fn is_end_of_route(&self, request: &Request) -> bool {
        let is_business = |it: &&Tool| roles::role(it, request) == Role::Business;
        let mut tools = request.tools.iter().filter(is_business);
        tools.any(|it| self.route.offered.is_empty() || self.route.offers(&it.name))
    }

    fn note_offer(&mut self, request: &Request) {
        let forced = request
            .tools
            .iter()
            .find(|it| roles::is_forced(it, request));
        let tools = request.tools.iter();
        let offer = Offer {
            hops: self.trail.hops,
            prompt: self.fingerprint(request),
            instructions: request.instructions.clone(),
            tools: tools
                .map(|it| (it.clone(), roles::role(it, request)))
                .collect(),
            forced: forced.map(|it| it.name.clone()),
            hosted: request.hosted.clone(),
            is_after_a_call: self.has_called,
        };
        let is_known = |it: &Offer| it.hops == offer.hops && it.is_like(&offer);
        if !self.trail.offers.iter().any(is_known) {
            self.trail.offers.push(offer);
        }
    }

    fn fingerprint(&self, request: &Request) -> String {
        let first = user_texts(request).next().unwrap_or_default();
        let prompt = Some(request.instructions.as_str()).filter(|it| !it.is_empty());
        fingerprint(prompt.unwrap_or(first), &self.trail.token)
    }

    fn calls(&mut self, steps: &[Step], id: &str) -> Vec<ToolCall> {
        self.requests_in_a_row = 0;
        self.repeats.clear();
        let call = |(index, step): (usize, &Step)| ToolCall {
            id: format!("call_{id}x{index}"),
            name: step.tool.clone(),
            arguments: Ok(step.arguments.clone()),
        };
        steps.iter().enumerate().map(call).collect()
    }

    /// Each text holds the token, since the next agent may see nothing else.
    fn hop_step(&self, hop: &Hop, request: &Request) -> Step {
        let words = format!("Please handle request {}.", self.trail.token);
        let schema = request
            .tool(&hop.tool)
            .map_or(&Value::Null, |it| &it.schema);
        let mut first = |question: Question| question.options[0].clone();
        let mut arguments = Answerer::new(&words, "", "", &mut first).object(schema, "");
        if schema["required"].is_array() {
            arguments.retain(|name, _| roles::is_required(schema, name));
        }
        arguments.extend(hop.arguments.clone());
        Step {
            tool: hop.tool.clone(),
            arguments,
        }
    }

    fn final_answer(&mut self, request: &Request, id: &str) -> Turn {
        let (answer_tools, others): (Vec<_>, Vec<_>) = request
            .tools
            .iter()
            .partition(|it| roles::role(it, request) == Role::Answer);
        let texts = [request.instructions.as_str()]
            .into_iter()
            .chain(user_texts(request));
        let prompt = Vec::from_iter(texts).join("\n");
        let is_relaying = prompt.contains(CLOSING)
            || request.messages.iter().any(|it| match it {
                Message::Assistant(turn) => turn.text.contains(CLOSING),
                _ => false,
            });
        let start = if is_relaying || !others.is_empty() {
            CLOSING
        } else {
            "Request"
        };
        let words = format!("{start} {}.", self.trail.token);
        let fingerprint = self.fingerprint(request);
        let mut choose = |question| self.choose(question);
        let mut answerer = Answerer::new(&words, &prompt, &fingerprint, &mut choose);
        if !answer_tools.is_empty() && wants_an_answer_tool(request, &answer_tools) {
            let tool = answer_tools[answerer.one_of("tool", answer_tools.len())];
            let arguments = answerer.object(&tool.schema, "");
            return Turn::calling(&format!("call_{id}"), &tool.name, arguments);
        }
        let prefill = match request.messages.last() {
            Some(Message::Assistant(turn)) => turn.text.trim(),
            _ => "",
        };
        let asks_for_json = prompt.to_lowercase().contains("json") || prefill == "{";
        let schema = match &request.output {
            Output::Schema(schema) => Some(schema.clone()),
            Output::Json => {
                prose::schema_in(&prompt).or(Some(serde_json::json!({ "type": "object" })))
            }
            Output::Text => asks_for_json.then(|| prose::schema_in(&prompt)).flatten(),
        };
        let text = match schema {
            Some(schema) => answerer.fill(&schema, "").to_string(),
            None if request.tools.is_empty() => answerer.plain_text(),
            None => words.clone(),
        };
        Turn::says(
            text.strip_prefix(prefill)
                .filter(|_| prefill == "{")
                .unwrap_or(&text),
        )
    }

    /// A supervisor asks again after each worker, until it is told to finish.
    fn choose(&mut self, question: Question) -> Value {
        let planned = self
            .route
            .answer_to(&question)
            .unwrap_or(&question.options[0])
            .clone();
        if !self
            .trail
            .answers
            .iter()
            .any(|it| it.0.question == question)
        {
            let answer = Answer {
                question: question.clone(),
                chosen: planned.clone(),
            };
            self.trail.answers.push((answer, self.trail.hops));
        }
        let repeats = self.repeats.entry(question.clone()).or_default();
        *repeats += 1;
        let ending = question.options.iter().find(|it| ends_a_loop(it));
        match (*repeats, ending) {
            (2.., Some(ending)) => ending.clone(),
            (4.., None) => question.options[*repeats % question.options.len()].clone(),
            _ => planned,
        }
    }
}

fn user_texts(request: &Request) -> impl Iterator<Item = &str> {
    request.messages.iter().filter_map(|it| match it {
        Message::User(text) => Some(text.as_str()),
        _ => None,
    })
}

/// Where the model is free, and the tool has just been called, the agent now waits for words.
fn wants_an_answer_tool(request: &Request, tools: &[&Tool]) -> bool {
    let is_answer = |call: &ToolCall| tools.iter().any(|it| it.name == call.name);
    match (&request.choice, &request.messages[..]) {
        (ToolChoice::None, _) => false,
        (ToolChoice::Auto, [.., Message::Assistant(turn), Message::Results(_)]) => {
            !turn.calls.iter().any(is_answer)
        }
        _ => true,
    }
}
