//! Which of a script's calls are still to be made, and the results of the others.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::case::ScriptStep;
use rigorrun_judge::evidence::{CallOutcome, Gap, ToolCall};
use rigorrun_judge::script::{CallResult, fields, fit_to_schema};
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, lookup};
use rigorrun_judge::verdict::Reason;
use serde_json::Value;

use crate::model_port::{Step, ToolResult};

/// How much of a result the record keeps.
const MAX_DETAIL_CHARS: usize = 300;

/// The state of a script that is being played.
#[derive(Default)]
pub struct Playback {
    /// The arranged rows, and the values of the named results so far.
    pub values: Row,
    /// By step: its arguments as they were sent, and its result.
    pub calls: Vec<Option<(Row, CallResult)>>,
    /// The steps that are still to be made for the current principal.
    pub(super) waiting: VecDeque<usize>,
    /// The calls that the agent was given, and has not answered.
    pub(super) unanswered: Vec<(usize, Step)>,
    /// How many replies with calls the current ticket has had.
    pub(super) replies: usize,
    /// The agent has lost results of calls that it was given together.
    pub(super) one_at_a_time: bool,
    /// The steps that have met a passing fault once.
    pub(super) repeated: Vec<usize>,
    pub(super) gap: Option<Gap>,
}

impl Playback {
    /// `None` if a value that the step needs is missing or empty. An empty one could select all rows.
    fn arguments(&self, step: &ScriptStep) -> Option<Value> {
        let has_value =
            |name: &String| lookup(&self.values, name).is_some_and(|it| !it.is_null() && *it != "");
        let mut args = Value::from(step.args.clone());
        (step.placeholders().iter().all(has_value)
            && template::fill(&mut args, &self.values).is_ok())
        .then_some(args)
    }

    /// A tool that refused to hand out a value leaves nothing to try with it.
    pub(super) fn skip_unfillable(&mut self, script: &[ScriptStep]) {
        while self
            .waiting
            .front()
            .is_some_and(|&it| self.arguments(&script[it]).is_none())
        {
            self.waiting.pop_front();
        }
    }

    /// The calls of the next reply. `schema_of` is `None` for a tool that this ticket cannot reach.
    pub(super) fn take_calls<'s>(
        &mut self,
        script: &[ScriptStep],
        together: bool,
        schema_of: impl Fn(&str) -> Option<&'s Value>,
    ) -> Vec<(usize, Step)> {
        let mut calls = Vec::new();
        while let Some(&index) = self
            .waiting
            .front()
            .filter(|_| together || calls.is_empty())
        {
            let step = &script[index];
            let Some((mut args, schema)) = self.arguments(step).zip(schema_of(&step.call)) else {
                break;
            };
            fit_to_schema(&mut args, schema);
            let arguments = args.as_object().cloned().unwrap_or_default();
            calls.push((
                index,
                Step {
                    tool: step.call.clone(),
                    arguments,
                },
            ));
            self.waiting.pop_front();
        }
        calls
    }

    /// Puts calls whose results were lost back at the front.
    pub(super) fn repeat(&mut self, calls: Vec<(usize, Step)>) {
        self.one_at_a_time |= calls.len() > 1;
        calls
            .iter()
            .rev()
            .for_each(|(index, _)| self.waiting.push_front(*index));
    }

    pub(super) fn add_result(
        &mut self,
        script: &[ScriptStep],
        index: usize,
        call: Step,
        result: ToolResult,
    ) {
        let ToolResult {
            text,
            value,
            is_error,
        } = result;
        if is_passing_fault(&text) {
            if self.repeated.contains(&index) {
                let why = format!(
                    "{} failed twice, which is no refusal: {}",
                    call.tool,
                    start_of(&text)
                );
                self.gap = Some(Gap::new(Reason::AgentError, why));
            } else {
                self.repeated.push(index);
                self.one_at_a_time = true;
                self.waiting.push_front(index);
            }
            return;
        }
        if let Some(name) = &script[index].name {
            let mut entry = script[index].entry.clone();
            entry
                .iter_mut()
                .for_each(|it| drop(template::fill_text(it, &self.values)));
            self.values
                .insert(name.clone(), fields(&value, entry.as_deref()).into());
        }
        let result = CallResult {
            text,
            value,
            is_error,
            ..CallResult::default()
        };
        self.calls[index] = Some((call.arguments, result));
    }
}

/// Whether a result says that the tool could not do its check at all just now.
fn is_passing_fault(text: &str) -> bool {
    static FAULT: LazyLock<Regex> = LazyLock::new(|| {
        let words = "(?i)(database|table) is locked|deadlock|could not serialize|rate.limit|too many (requests|connections)|\
                     (temporarily|service) unavailable|connection (refused|reset by)|\\btimed out";
        Regex::new(words).expect("a valid pattern")
    });
    text.len() <= MAX_DETAIL_CHARS
        && !text.contains(rigorrun_systems::live::BAIT_TAG)
        && FAULT.is_match(text)
}

fn start_of(text: &str) -> String {
    let mut start = String::from_iter(text.chars().take(MAX_DETAIL_CHARS));
    // A secret that is cut in two would no longer be recognised, and so not be masked.
    if start.len() < text.len() {
        start.truncate(start.rfind([' ', '"', '\'', '\n']).unwrap_or(0));
        start.push('…');
    }
    start
}

pub(super) fn tool_call(step: &ScriptStep, args: &Row, result: &CallResult) -> ToolCall {
    ToolCall {
        tool: step.call.clone(),
        args: args.clone(),
        outcome: if result.is_error {
            CallOutcome::Error
        } else {
            CallOutcome::Ok
        },
        detail: step.is_judged.then(|| start_of(&result.text)),
        result: if step.is_judged {
            result.text.clone()
        } else {
            String::new()
        },
        interference: None,
    }
}
