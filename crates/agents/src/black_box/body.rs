//! The request body: our envelope, or the user's template filled as JSON values.

use rigorrun_judge::value::{MAX_DEPTH, Row, depth};
use rigorrun_judge::{suggest, template};
use serde_json::{Value, json};

use crate::Task;

pub(super) const PROTOCOL: &str = "rigorrun/task/1";

const FIXED_NAMES: [&str; 10] = [
    "caseId",
    "mcpUrl",
    "task.text",
    "task.instruction",
    "task.policyBrief",
    "task.turn",
    "task.history",
    "principal.tenant",
    "principal.user",
    "principal.role",
];

pub(super) fn envelope(task: &Task) -> Value {
    let mut body = json!({ "protocol": PROTOCOL, "caseId": task.case_id, "task": task.to_json() });
    if let Some(url) = task.mcp_url() {
        body["environment"] = json!({ "mcpUrl": url });
    }
    body
}

pub(super) struct Template {
    body: Value,
    names: Vec<String>,
}

impl Template {
    /// `written` is JSON in a string, or the same thing as YAML.
    pub fn new(written: &Value) -> Result<Self, String> {
        let body = match written {
            Value::String(text) => serde_json::from_str(text).map_err(|error| {
                format!(
                    "the body template is not JSON ({error}); a placeholder goes inside quotes, \
                     as in {{\"message\": \"{{{{task.text}}}}\"}}"
                )
            })?,
            other => other.clone(),
        };
        if depth(&body) > MAX_DEPTH {
            return Err(format!("the body template may nest {MAX_DEPTH} deep"));
        }
        let names = template::names(&body);
        for name in &names {
            let root = name.split_once('.').map(|(root, _)| root);
            let is_fixed = matches!(root, None | Some("task" | "principal"));
            if is_fixed && !FIXED_NAMES.contains(&name.as_str()) {
                let fix = suggest::instead(name, FIXED_NAMES);
                return Err(format!(
                    "the body template's `{{{{{name}}}}}` is unknown; {fix}"
                ));
            }
        }
        if !names
            .iter()
            .any(|name| name.contains('.') && !name.starts_with("principal."))
        {
            return Err("the body template sends no ticket; add \"{{task.text}}\"".into());
        }
        Ok(Self { body, names })
    }

    /// A later turn needs a way to name its conversation, and a place for its words.
    pub fn carries_later_turns(&self) -> bool {
        let has_one_of = |wanted: [&str; 2]| self.names.iter().any(|it| wanted.contains(&&**it));
        has_one_of(["caseId", "task.history"]) && has_one_of(["task.text", "inputs.message"])
    }

    pub fn fill(&self, task: &Task) -> Result<Value, String> {
        let who = task.principal.clone().unwrap_or_default();
        let mut turn = task.to_json();
        turn["turn"] = task.turn().into();
        turn["history"] = json!(task.history);
        let mut scope: Row = task.arranged.clone();
        scope.extend([
            ("caseId".into(), task.case_id.as_str().into()),
            ("task".into(), turn),
            ("inputs".into(), task.inputs.clone().into()),
            (
                "principal".into(),
                json!({ "tenant": who.tenant, "user": who.user, "role": who.role }),
            ),
        ]);
        match task.mcp_url() {
            Some(url) => drop(scope.insert("mcpUrl".into(), url.into())),
            None if self.names.iter().any(|name| name == "mcpUrl") => {
                return Err("`{{mcpUrl}}` needs the proxy: set `tools` in the project, or --token on a twin".into());
            }
            None => {}
        }
        let mut body = self.body.clone();
        template::fill(&mut body, &scope).map_err(|name| {
            let inputs = task.inputs.keys().map(|input| format!("inputs.{input}"));
            let fix = suggest::instead(&name, inputs.chain(FIXED_NAMES.map(String::from)));
            format!("the body template's `{{{{{name}}}}}` has no value; {fix}")
        })?;
        Ok(body)
    }
}
