//! Requests a list's rows in every state, where it would otherwise apply a default filter.

use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::caller::{Operation, Parameter};
use super::paging;
use crate::lists::filters;
use crate::lists::names::{is_one_of, words};
use crate::read::CallRead;

/// For one read.
const MAX_REQUESTS: usize = 12;

const EVERY: &str = "all any both everything";
/// Names of flags that select a state. `deleted` is omitted, since a deleted row should leave its
/// list.
const FLAGS: &str = "open closed archived active inactive enabled disabled completed done resolved \
    cancelled canceled hidden draft drafts published read unread expired";
const DELETED: &str = "deleted trash trashed removed";
const DEFAULT_SEARCHES: [&str; 3] = ["is:unresolved", "is:open", "status:open"];
const INCLUDES: &str = "include includes show with";
const PRESENTATION_PARAMETERS: &str = "sort sortby sortorder order orderby dir direction fields expand include \
    format lang locale";

#[derive(Clone, Default)]
pub(super) struct States {
    /// The read is made once with each of these arguments added.
    pub requests: Vec<Row>,
    /// Evidence that rows in some state are still left out.
    pub filter: Option<String>,
    /// Every state is asked for, and no other filter is known.
    pub is_whole: bool,
}

impl States {
    /// Without `widen`, no argument is added.
    pub fn of(operation: &Operation, read: &CallRead, widen: bool) -> Self {
        let named = filters::filter_word(&format!(
            "{} {}",
            operation.name,
            static_end(&operation.label)
        ));
        let mut states = Self {
            requests: vec![Row::new()],
            filter: named.map(|word| format!("it is named `{word}`")),
            is_whole: false,
        };
        let mut is_narrowed = false;
        for parameter in &operation.parameters {
            let (name, values) = (&parameter.name, every_value(parameter));
            let given = read.args.get(name);
            let is_about_state = filters::is_state(name) || values.is_some();
            let values =
                values.filter(|it| widen && it.len() * states.requests.len() <= MAX_REQUESTS);
            match (given, values) {
                (Some(given), _) if is_about_state && is_every(name, given) => {
                    states.is_whole |= filters::is_state(name)
                }
                (None, Some(values)) => {
                    states.is_whole |=
                        filters::is_state(name) && !choices(&parameter.schema).is_empty();
                    states.requests = with_each(&states.requests, name, &values);
                }
                _ if given
                    .or(parameter.default.as_ref())
                    .is_none_or(Value::is_null) => {}
                _ if is_about_state => states.filter = Some(format!("it is filtered by `{name}`")),
                _ => {
                    is_narrowed |= !(parameter.required
                        || paging::is_for_paging(name)
                        || is_one_of(name, PRESENTATION_PARAMETERS))
                }
            }
        }
        states.is_whole &= !is_narrowed && states.filter.is_none();
        states
    }

    pub fn is_widened(&self) -> bool {
        self.requests.iter().any(|it| !it.is_empty())
    }
}

/// The last part of a path that is no parameter.
fn static_end(path: &str) -> &str {
    path.rsplit('/')
        .find(|it| !it.is_empty() && !it.contains('{'))
        .unwrap_or_default()
}

fn has_word(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| is_one_of(word, list))
}

fn is_every(name: &str, value: &Value) -> bool {
    match value {
        Value::Bool(flag) => *flag && (name == "all" || has_word(name, INCLUDES)),
        other => *other == "*" || is_one_of(&text_of(other), EVERY),
    }
}

/// The values that together reach every state. Null stands for leaving the parameter out.
fn every_value(parameter: &Parameter) -> Option<Vec<Value>> {
    let Parameter { name, schema, .. } = parameter;
    let is_a = |kind: &str| {
        alternatives(schema).any(|it| {
            it["type"] == kind
                || it["type"]
                    .as_array()
                    .is_some_and(|all| all.contains(&kind.into()))
        })
    };
    if is_a("boolean") {
        return match (has_word(name, FLAGS), has_word(name, INCLUDES)) {
            (true, true) => Some(vec![true.into()]),
            (true, false) => Some(vec![false.into(), true.into()]),
            _ if name == "all" => Some(vec![true.into()]),
            _ => None,
        };
    }
    // A search that shows open rows unless it is given, as `is:unresolved` does.
    let default = format!("{} {}", schema["default"], schema["description"]);
    if is_one_of(name, "query q")
        && DEFAULT_SEARCHES.iter().any(|it| default.contains(it))
        && has_word(&default, "default implied assumed")
    {
        return Some(vec!["".into()]);
    }
    let mut values = choices(schema);
    let names_states = values.iter().any(|it| is_one_of(&text_of(it), FLAGS));
    let chooses_a_state =
        filters::is_state(name) || (names_states && is_one_of(name, "filter view scope show"));
    if !chooses_a_state {
        return None;
    }
    let description = schema["description"].as_str().unwrap_or_default();
    if let Some(every) = values.iter().find(|it| is_every(name, it)) {
        values = vec![every.clone()];
    } else if !values.is_empty() {
        values.retain(|it| !is_one_of(&text_of(it), DELETED));
        // A row may have no state, or one that the document lacks.
        values.extend(parameter.default.is_none().then_some(Value::Null));
    } else if has_word(description, "all") {
        // The plain list is read too, in case `all` is not a valid state.
        values = vec![Value::Null, "all".into()];
    }
    let as_sent = |it: Value| match is_a("array") && !it.is_null() {
        true => Value::Array(vec![it]),
        false => it,
    };
    (!values.is_empty()).then(|| values.into_iter().map(as_sent).collect())
}

/// A schema, and the alternatives that it combines.
fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["anyOf", "oneOf", "allOf"].map(|word| schema[word].as_array());
    std::iter::once(schema).chain(lists.into_iter().flatten().flatten())
}

fn choices(schema: &Value) -> Vec<Value> {
    let schemas =
        alternatives(schema).flat_map(|it| alternatives(it.get("items").unwrap_or(it)).chain([it]));
    let mut values = Vec::new();
    for value in schemas.flat_map(|it| {
        it["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(it.get("const"))
    }) {
        if !value.is_null() && !values.contains(value) {
            values.push(value.clone());
        }
    }
    values
}

fn with_each(requests: &[Row], name: &str, values: &[Value]) -> Vec<Row> {
    let with = |request: &Row, value: &Value| {
        let mut request = request.clone();
        request.extend((!value.is_null()).then(|| (name.to_owned(), value.clone())));
        request
    };
    (requests.iter())
        .flat_map(|request| values.iter().map(move |it| with(request, it)))
        .collect()
}
