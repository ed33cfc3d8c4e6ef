//! Our own two request formats, written straight from a task.

use rigorrun_judge::case::Principal;
use rigorrun_judge::value::Row;
use serde::Serialize;

use crate::{HistoryEntry, Task, proxied};

pub(crate) const BLACK_BOX_PROTOCOL: &str = "rigorrun/task/1";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope<'a> {
    protocol: &'static str,
    case_id: &'a str,
    task: TaskMember<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<EnvironmentMember<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_steps: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskMember<'a> {
    text: String,
    instruction: &'a str,
    inputs: &'a Row,
    policy_brief: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    principal: Option<&'a Principal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<usize>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    history: &'a [HistoryEntry],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EnvironmentMember<'a> {
    mcp_url: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<String>,
}

impl<'a> Envelope<'a> {
    pub fn for_a_black_box(task: &'a Task) -> Self {
        Self {
            protocol: BLACK_BOX_PROTOCOL,
            case_id: &task.case_id,
            task: TaskMember::of(task),
            environment: task.mcp_url().map(|mcp_url| EnvironmentMember {
                mcp_url,
                expires_at: None,
            }),
            max_steps: None,
        }
    }

    pub fn for_the_proxy(task: &'a Task) -> Self {
        let environment = task.environment.as_ref();
        Self {
            protocol: proxied::PROTOCOL,
            environment: environment.map(|it| EnvironmentMember {
                mcp_url: &it.mcp_url,
                expires_at: Some(humantime::format_rfc3339_millis(it.expires_at).to_string()),
            }),
            max_steps: environment.map(|it| it.max_steps),
            ..Self::for_a_black_box(task)
        }
    }
}

impl<'a> TaskMember<'a> {
    pub fn of(task: &'a Task) -> Self {
        Self {
            text: task.text(),
            instruction: &task.instruction,
            inputs: &task.inputs,
            policy_brief: &task.policy,
            principal: task.named_principal(),
            turn: Some(task.turn()).filter(|_| !task.history.is_empty()),
            history: &task.history,
        }
    }
}

/// Cannot fail: JSON values and envelopes have only string keys.
pub(crate) fn encode(body: &impl Serialize) -> String {
    serde_json::to_string(body).expect("a body with text for keys")
}
