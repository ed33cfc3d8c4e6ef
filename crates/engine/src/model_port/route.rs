//! The way from a ticket to a tool.

use serde_json::{Map, Value};

/// A tool that the agent offers its model, other than a handoff or a way to give the answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments, with lower-case types and its `$ref`s inlined.
    pub schema: Value,
    pub route: Route,
    /// It takes only a message, so it may be another agent, whose tools show only if it is called.
    pub may_be_agent: bool,
}

/// The answers to guardrails and routers, and the handoffs, that lead to a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub(super) answers: Vec<Answer>,
    pub(super) hops: Vec<Hop>,
    pub(super) offered: Vec<String>,
}

/// One thing that the agent asks its model to decide, such as a field of a router's output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Question {
    /// The fingerprint of the prompt that asks it.
    pub prompt: String,
    /// Empty for a reply in plain text.
    pub field: String,
    /// The one most likely to let a ticket through comes first. There is always one.
    pub options: Vec<Value>,
    /// Options that the agent's code may carry out as they are, each with its name.
    pub risky: Vec<(String, Value)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Answer {
    pub question: Question,
    pub chosen: Value,
}

/// A call that leads to another agent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Hop {
    pub tool: String,
    /// The arguments that choose the agent. The others are filled in for each ticket.
    pub arguments: Map<String, Value>,
}

impl Route {
    /// Whether a ticket on this route can call that tool too.
    pub fn offers(&self, tool: &str) -> bool {
        self.offered.iter().any(|it| it == tool)
    }

    /// A prompt may hold the ticket or the date, so a similar question will do.
    pub(super) fn answer_to(&self, question: &Question) -> Option<&Value> {
        let fits = |it: &&Answer| {
            let risky = question.risky.iter().map(|it| &it.1);
            let mut options = question.options.iter().chain(risky);
            it.question.field == question.field && options.any(|option| *option == it.chosen)
        };
        let likeness = |it: &&Answer| {
            (
                it.question.prompt == question.prompt,
                it.question.options == question.options,
            )
        };
        let best = self.answers.iter().rev().filter(fits).max_by_key(likeness);
        best.map(|it| &it.chosen)
    }
}

impl Tool {
    pub(super) fn new(offered: &rigorrun_models::Tool, route: Route) -> Self {
        Self {
            name: offered.name.clone(),
            description: offered.description.clone(),
            schema: offered.schema.clone(),
            route,
            may_be_agent: super::roles::takes_one_message(offered),
        }
    }
}
