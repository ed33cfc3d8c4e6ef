//! What an offered tool is for. A tool is a business tool unless there is evidence that it is not,
//! since the others are called without the user's leave.

use rigorrun_models::json::{items, text};
use rigorrun_models::{Request, Tool, ToolChoice};
use serde_json::{Map, Value, json};

use super::prose;
use super::route::Hop;
use super::words::{self, ends_with, mentions, starts_with};

const AGENTS: &str = "agent subagent assistant specialist expert supervisor coworker bot";
const PEOPLE: &str = "human live person people staff operator employee representative escalate";
const MESSAGES: &str =
    "input request query question task message prompt instruction instructions text arg1";
const DESTINATIONS: &str = "agent subagent assistant specialist coworker destination target to";

/// The names that frameworks give to the tool that carries a structured answer.
const ANSWER_NAMES: [&str; 8] = [
    "final result",
    "final answer",
    "final output",
    "final response",
    "set model response",
    "structured output",
    "generate structured output",
    "finish task",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Business,
    /// A handoff, or an agent that is used as a tool.
    Handoff,
    /// Its arguments are the model's answer, and nothing runs.
    Answer,
}

pub(super) fn role(tool: &Tool, request: &Request) -> Role {
    if is_handoff(tool, request) {
        Role::Handoff
    } else if is_answer(tool, request) {
        Role::Answer
    } else {
        Role::Business
    }
}

pub(super) fn is_forced(tool: &Tool, request: &Request) -> bool {
    match &request.choice {
        ToolChoice::Named(name) => *name == tool.name,
        ToolChoice::Required => request.tools.len() == 1,
        _ => false,
    }
}

pub(super) fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(super) fn is_required(schema: &Value, name: &str) -> bool {
    items(&schema["required"]).any(|it| it == name)
}

fn required(tool: &Tool) -> impl Iterator<Item = (&String, &Value)> {
    properties(&tool.schema).filter(|(name, _)| is_required(&tool.schema, name))
}

fn takes_only_text(tool: &Tool) -> bool {
    required(tool).all(|(name, it)| it["type"] == "string" && !words::is_identifier(name))
}

pub(super) fn takes_one_message(tool: &Tool) -> bool {
    let [(name, schema)] = Vec::from_iter(required(tool))[..] else {
        return false;
    };
    schema["type"] == "string" && schema["enum"].is_null() && ends_with(name, MESSAGES)
}

/// A business tool that may lead to other tools, and that needs no value from the user's data.
pub(super) fn may_lead_on(tool: &Tool, is_forced: bool) -> bool {
    takes_one_message(tool)
        || required(tool).all(|(_, it)| it["enum"].is_array())
        || is_forced && required(tool).all(|(_, it)| it["type"] == "string")
        || takes_only_text(tool) && mentions(&tool.name, AGENTS)
}

fn is_handoff(tool: &Tool, request: &Request) -> bool {
    let (name, about) = (tool.name.as_str(), tool.description.trim());
    // What the OpenAI Agents SDK and ADK write themselves.
    let adk_agent = json!({ "type": "object", "properties": { "request": { "type": "string" } },
                            "required": ["request"] });
    if about.starts_with("Handoff to ") && about.contains(" agent to handle the request.")
        || tool.schema["title"] == "AgentAsToolInput"
        || about.contains("This tool delegates execution to a specialized agent.")
        || request.instructions.contains("Your internal name is")
            && (tool.schema == adk_agent || name == "transfer_to_agent")
    {
        return true;
    }
    // Further on, a description may list other agents and what they do.
    let first_sentence = about.split(['.', '\n']).next().unwrap_or_default();
    let summary = format!("{name} {first_sentence}");
    if !takes_only_text(tool) || mentions(&summary, PEOPLE) {
        return false;
    }
    let spaced = words::split(name).join(" ");
    let prefixes = [
        "transfer to ",
        "transfer back to ",
        "switch to ",
        "route to ",
    ];
    let hands_off = |it: &str| {
        let it = words::split(it).join(" ");
        it.starts_with("handoff") || it.starts_with("hand off")
    };
    let is_transfer = prefixes.iter().any(|it| spaced.starts_with(it));
    let takes_nothing = required(tool).next().is_none();
    if hands_off(name) || hands_off(about) {
        return takes_nothing || mentions(&format!("{name} {about}"), AGENTS);
    }
    if is_transfer && takes_nothing && mentions(about, "conversation question") {
        return true;
    }
    let is_verb = words::changes(name)
        || words::reads(name)
        || starts_with(name, "contact email message notify rate");
    let delegates = "ask asks consult consults delegate delegates route routes transfer transfers";
    let has_message = required(tool).any(|(name, _)| ends_with(name, MESSAGES));
    mentions(&summary, AGENTS)
        && (is_transfer
            || !is_verb && !takes_nothing && starts_with(about, delegates)
            || has_message && starts_with(name, "ask consult delegate")
            || !is_verb && takes_one_message(tool) && ends_with(name, AGENTS)
            || !is_verb && tool.schema["properties"]["subagent_type"].is_object())
}

fn is_answer(tool: &Tool, request: &Request) -> bool {
    let spaced = words::split(&tool.name).join(" ");
    if ANSWER_NAMES.iter().any(|it| spaced.starts_with(it))
        || tool
            .description
            .contains("The final response which ends this conversation")
        || tool.name == "json" && request.choice != ToolChoice::Auto
    {
        return true;
    }
    if words::changes(&tool.name) || words::reads(&tool.name) {
        return false;
    }
    // Libraries name such a tool after the class of the answer.
    let is_class = |it: &Tool| it.name.starts_with(char::is_uppercase) && !it.name.contains('_');
    if request.tools.len() == 1 {
        let decides = "route router routing classify classification triage intent extract \
                       guardrail verdict decision title output answer respond response";
        return is_forced(tool, request) && (is_class(tool) || mentions(&tool.name, decides));
    }
    request.choice == ToolChoice::Required
        && is_class(tool)
        && !request.tools.first().is_some_and(is_class)
        && !required(tool).any(|(name, _)| words::is_identifier(name))
}

/// One for each agent that the tool can lead to.
pub(super) fn hops(tool: &Tool, instructions: &str) -> Vec<Hop> {
    let is_destination = |name: &str| mentions(name, DESTINATIONS);
    let listed = |(name, schema): (&String, &Value)| {
        let mut options = Vec::from_iter(items(&schema["enum"]).cloned());
        let places = [
            text(&schema["description"]),
            &tool.description,
            instructions,
        ];
        if options.is_empty() && is_destination(name) && !ends_with(name, MESSAGES) {
            options.extend(
                prose::options(&places.join("\n"))
                    .into_iter()
                    .map(Value::from),
            );
        }
        (!options.is_empty()).then(|| (name.clone(), options))
    };
    let choices = properties(&tool.schema).filter_map(listed);
    let hop = |arguments| Hop {
        tool: tool.name.clone(),
        arguments,
    };
    match choices.min_by_key(|(name, _)| !is_destination(name)) {
        Some((name, options)) => (options.into_iter())
            .map(|it| hop(Map::from_iter([(name.clone(), it)])))
            .collect(),
        None => vec![hop(Map::new())],
    }
}
