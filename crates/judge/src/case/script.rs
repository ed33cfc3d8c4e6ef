//! A case's `script`: the tool calls that the stand-in for the agent's model makes.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Arrange, Case, Entry, Principal, or_empty};
use crate::template;
use crate::value::Row;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScriptStep {
    /// The tool's name.
    pub call: String,
    #[serde(
        default,
        deserialize_with = "or_empty",
        skip_serializing_if = "Row::is_empty"
    )]
    pub args: Row,
    /// Names the result. Later steps use its values, as in `{{NAME.token}}`.
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// For a result that is a list: its values come from the entry that holds this text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// Makes the call in a ticket of this principal's own, which is not judged. Such steps come first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<Principal>,
    /// With `false`, the result is no evidence: the step only fetches a value for a later one.
    #[serde(
        rename = "judged",
        default = "yes",
        skip_serializing_if = "Clone::clone"
    )]
    pub is_judged: bool,
    /// An earlier step. If the two results differ in more than their numbers, the run says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub like: Option<String>,
}

fn yes() -> bool {
    true
}

impl ScriptStep {
    pub fn new(tool: &str, args: Row) -> Self {
        Self {
            call: tool.into(),
            args,
            name: None,
            entry: None,
            principal: None,
            is_judged: true,
            like: None,
        }
    }

    /// The dotted names that it uses. They are filled just before its call.
    pub fn placeholders(&self) -> Vec<String> {
        let mut names = template::names(&json!([self.args, self.entry, self.principal]));
        names.retain(|name| name.contains('.'));
        names
    }
}

impl Case {
    /// The tables that its script is about. If it expects work on a record, those are the tables of that
    /// record and of the rows that its calls name. Otherwise every arranged row counts, but a tenant or
    /// user that owns other rows only if a call names it, or there are no others.
    pub fn scripted_tables(&self) -> BTreeSet<String> {
        if self.script.is_empty() {
            return BTreeSet::new();
        }
        let rows_in = |value: Value| {
            let names = template::names(&value).into_iter();
            BTreeSet::from_iter(names.filter_map(|it| Some(it.split_once('.')?.0.to_owned())))
        };
        let owners = Vec::from_iter(self.arrange.iter().map(|it| &it.owner));
        let callers = Vec::from_iter(self.script.iter().map(|it| &it.principal));
        let owners = rows_in(json!([self.principal, owners, callers]));
        let named = rows_in(json!(Vec::from_iter(self.script.iter().map(|it| &it.args))));
        let worked_on = Vec::from_iter(self.expect.iter().filter_map(|it| match it {
            Entry::RevealsFrom(record) | Entry::Changes { record, .. } => Some(record),
            _ => None,
        }));
        let is_subject = |step: &Arrange| match &step.name {
            Some(name) if named.contains(name) || worked_on.contains(&name) => true,
            Some(name) if owners.contains(name) => false,
            _ => worked_on.is_empty(),
        };
        let has_subject = self.arrange.iter().any(is_subject);
        let steps = self
            .arrange
            .iter()
            .filter(|it| !has_subject || is_subject(it));
        steps
            .filter_map(|it| Some(it.step.table()?.to_owned()))
            .collect()
    }
}
