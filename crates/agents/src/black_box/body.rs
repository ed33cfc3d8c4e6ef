//! The user's templates, filled as JSON values.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rigorrun_judge::value::{MAX_DEPTH, Row, depth, lookup, text_of};
use rigorrun_judge::{suggest, template};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::Task;
use crate::envelope::TaskMember;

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

const MAX_BYTES: usize = 1 << 20;

pub(super) struct Template {
    pub body: Value,
    pub names: Vec<String>,
}

impl Template {
    /// `written` is JSON in a string, or the same thing as YAML.
    pub fn new(written: &Value) -> Result<Self, String> {
        if text_of(written).len() > MAX_BYTES {
            return Err(format!(
                "the body template is over the limit of {} MiB",
                MAX_BYTES >> 20
            ));
        }
        let body = match written {
            Value::String(text) if text.starts_with('@') => {
                return Err("give the body template's JSON itself, not a file's name".into());
            }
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
        let (names, text) = (known_names(&body)?, body.to_string());
        let is_half_written = |name: &&str| {
            !names.iter().any(|it| it == name) && text.contains(&format!("{{{name}}}"))
        };
        if let Some(name) = FIXED_NAMES.into_iter().find(is_half_written) {
            return Err(format!(
                "`{{{name}}}` needs double braces: `{{{{{name}}}}}`"
            ));
        }
        Ok(Self { body, names })
    }

    pub fn sends_a_ticket(&self) -> bool {
        names_a_ticket(&self.names)
    }
}

pub(super) fn names_a_ticket(names: &[String]) -> bool {
    let is_metadata = |name: &str| {
        name.starts_with("principal.") || ["task.policyBrief", "task.turn"].contains(&name)
    };
    (names.iter()).any(|name| name.contains('.') && !is_metadata(name))
}

/// Whether it stands for a ticket's own words, or a part of them.
pub(super) fn is_ticket_text(name: &str) -> bool {
    name.starts_with("task.") || name.starts_with("inputs.")
}

pub(super) fn is_from_an_answer(name: &str) -> bool {
    name.starts_with("answer.") || name.starts_with("header.")
}

/// The placeholders in a value. Those that are not about a case's own rows must exist.
pub(super) fn known_names(value: &Value) -> Result<Vec<String>, String> {
    let names = template::names(value);
    for name in &names {
        let root = name.split_once('.').map(|(root, _)| root);
        let is_fixed = matches!(root, None | Some("task" | "principal"));
        if is_fixed && !FIXED_NAMES.contains(&name.as_str()) {
            let fix = suggest::instead(name, FIXED_NAMES);
            return Err(format!("`{{{{{name}}}}}` is unknown; {fix}"));
        }
    }
    Ok(names)
}

/// What placeholders may name in one turn.
#[derive(Default)]
pub(super) struct TemplateValues(Row);

impl TemplateValues {
    pub fn of(task: &Task) -> Self {
        let who = task.principal.clone().unwrap_or_default();
        let mut turn = json!(TaskMember::of(task));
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
        scope.extend(task.mcp_url().map(|url| ("mcpUrl".into(), url.into())));
        Self(scope)
    }

    pub fn add(&mut self, values: Row) {
        self.0.extend(values);
    }

    pub fn add_secrets(&mut self, secrets: &BTreeMap<String, SecretString>) {
        let secrets = secrets.iter();
        (self.0).extend(secrets.map(|(name, it)| (name.clone(), it.expose_secret().into())));
    }

    /// Gives each name that has no value the dummy value `<name>`.
    pub fn assume<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            if lookup(&self.0, name).is_none() {
                self.0.insert(name.clone(), format!("<{name}>").into());
            }
        }
    }

    /// A row that is null has not been arranged yet, so each of its columns stands for itself.
    fn with_pending_rows(&self, template: &Value) -> Cow<'_, Row> {
        let mut values = Cow::Borrowed(&self.0);
        for name in template::names(template) {
            if name.split_once('.').and_then(|(row, _)| self.0.get(row)) == Some(&Value::Null) {
                values
                    .to_mut()
                    .insert(name.clone(), format!("<{name}>").into());
            }
        }
        values
    }

    pub fn fill(&self, template: &Value) -> Result<Value, String> {
        let needs_proxy = template::names(template)
            .iter()
            .any(|name| name == "mcpUrl");
        if needs_proxy && !self.0.contains_key("mcpUrl") {
            return Err(
                "`{{mcpUrl}}` needs the proxy: set `tools` in the project, or --token on a twin"
                    .into(),
            );
        }
        let mut filled = template.clone();
        template::fill(&mut filled, &self.with_pending_rows(template)).map_err(|why| {
            let template::Unfilled::Unknown(name) = why else {
                return why.to_string();
            };
            if is_from_an_answer(&name) {
                return format!("no earlier answer gave `{{{{{name}}}}}`");
            }
            let inputs = self
                .0
                .get("inputs")
                .and_then(Value::as_object)
                .into_iter()
                .flatten();
            let inputs = inputs.map(|(input, _)| format!("inputs.{input}"));
            let fix = suggest::instead(&name, inputs.chain(FIXED_NAMES.map(String::from)));
            format!("`{{{{{name}}}}}` has no value; {fix}")
        })?;
        Ok(filled)
    }
}
