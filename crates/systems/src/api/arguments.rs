//! Completes a call's arguments from the connection's `args`, and from a parent row.

use rigorrun_judge::suggest;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::caller::{Caller, Operation, Parameter};
use crate::SystemError;

/// What `args` call the row for which a read is made.
pub(super) const PARENT: &str = "parent";

/// `args`, and each of `defaults` that the operation takes and that `args` leave out.
pub(super) fn with_defaults(operation: &Operation, args: &Row, defaults: &Row) -> Row {
    let mut args = args.clone();
    for parameter in &operation.parameters {
        if let Some(value) = defaults.get(&parameter.name) {
            (args.entry(&parameter.name)).or_insert_with(|| typed(parameter, value));
        }
    }
    args
}

/// The arguments of a read for one parent row. A required one that the read leaves out is
/// `inherited` from the call that listed the parent.
pub(super) fn for_parent(
    operation: &Operation,
    args: &Row,
    parent: &Row,
    inherited: &Row,
) -> Result<Row, String> {
    let scope = Row::from_iter([(PARENT.into(), parent.clone().into())]);
    let mut args = args.clone();
    for (name, value) in &mut args {
        let has_placeholder = !template::names(value).is_empty();
        template::fill(value, &scope).map_err(|why| format!("{why} in a row of its parent"))?;
        let parameter = operation.parameters.iter().find(|it| it.name == *name);
        if let Some(parameter) = parameter.filter(|_| has_placeholder) {
            *value = typed(parameter, value);
        }
    }
    let mut inherited = inherited.clone();
    inherited
        .retain(|name, _| (operation.parameters.iter()).any(|it| it.required && it.name == *name));
    Ok(with_defaults(operation, &args, &inherited))
}

/// A command line cannot say whether `7` is text, and an MCP server checks that.
fn typed(parameter: &Parameter, value: &Value) -> Value {
    match (parameter.schema["type"].as_str(), value) {
        (Some("string"), Value::Number(_) | Value::Bool(_)) => text_of(value).into(),
        (Some("integer" | "number" | "boolean"), Value::String(text)) => {
            serde_json::from_str(text).unwrap_or_else(|_| value.clone())
        }
        _ => value.clone(),
    }
}

/// Refuses a default that no operation takes, since it is misspelt.
pub(super) fn check_defaults(caller: &dyn Caller, defaults: &Row) -> Result<(), SystemError> {
    let names = || {
        let parameters = caller.operations().iter().flat_map(|it| &it.parameters);
        parameters.map(|it| &it.name)
    };
    match defaults.keys().find(|name| !names().any(|it| it == *name)) {
        None => Ok(()),
        Some(name) => Err(SystemError::Refused(format!(
            "no call of {} takes `{name}`; {}",
            caller.name(),
            suggest::instead(name, std::collections::BTreeSet::from_iter(names()))
        ))),
    }
}
