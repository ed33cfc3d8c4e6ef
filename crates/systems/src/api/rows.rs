//! Finding the rows in an answer.

use rigorrun_judge::value::Row;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::lists::names::{is_one_of, normalize};

const LISTS: &str = "data items results result rows records value values entries content hits \
                     nodes edges list objects elements";
const METADATA_FIELDS: &str = "errors warnings messages links included meta metadata pagination paging \
                      pageinfo facets sort";
const ENVELOPE: &str = "ok success status object kind url total count totalcount page perpage \
                        pagesize limit offset cursor next previous nextcursor nextpagetoken hasmore";

/// Where a read's rows are.
#[derive(Clone)]
pub(super) struct RowsPath {
    pub text: String,
    path: JsonPath,
    /// For a path that selects any number of values: their container, which must exist.
    container: Option<JsonPath>,
}

pub(super) enum Rows {
    List(Vec<Row>),
    Object(Row),
}

impl RowsPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let path = JsonPath::parse(text).map_err(|error| {
            format!("`rows: {text}` is not a JSONPath such as $.items: {error}")
        })?;
        // The longest prefix of the path that selects exactly one value.
        let steps = text.match_indices(['.', '[']).map(|(at, _)| &text[..at]);
        let mut definite = steps.rev().filter(|start| is_definite(start));
        let container = (!is_definite(text))
            .then(|| definite.find_map(|start| JsonPath::parse(start).ok()))
            .flatten();
        let text = text.to_owned();
        Ok(Self {
            text,
            path,
            container,
        })
    }

    pub fn infer(body: &Value, table: &str) -> Result<Self, String> {
        Self::parse(&locate(body, table, "$")?)
    }

    pub fn find(&self, body: &Value) -> Result<Rows, String> {
        let missing = || format!("the answer has no rows at {}", self.text);
        let nodes = self.path.query(body).all();
        if let Some(container) = &self.container {
            let held = container.query(body).first();
            // If the path selects nothing in a value of another shape, that is not an empty list.
            let empty = match held.ok_or_else(missing)? {
                Value::Array(items) => items.is_empty(),
                Value::Object(members) => members.is_empty(),
                _ => return Err(missing()),
            };
            if nodes.is_empty() && !empty && !self.text.contains('?') {
                let mut outer = self.text.rmatch_indices("[*]");
                let lists = outer.next().filter(|(at, _)| at + 3 == self.text.len());
                let lists = lists.and_then(|(at, _)| JsonPath::parse(&self.text[..at]).ok());
                if !lists.is_some_and(|lists| lists.query(body).iter().any(|v| v.is_array())) {
                    return Err(missing());
                }
            }
        }
        match (nodes.as_slice(), &self.container) {
            ([Value::Object(row)], None) => Ok(Rows::Object(row.clone())),
            ([Value::Array(_)], None) | (_, Some(_)) => {
                let items = nodes.iter().flat_map(|node| match node {
                    Value::Array(items) => items.as_slice(),
                    one => std::slice::from_ref(*one),
                });
                Ok(Rows::List(items.map(as_row).collect()))
            }
            _ => Err(missing()),
        }
    }
}

fn is_definite(path: &str) -> bool {
    // Every other piece is inside quotes.
    let mut unquoted = path.split(['\'', '"']).step_by(2);
    !unquoted.any(|piece| piece.contains(['*', '?', ':', ',']) || piece.contains(".."))
}

fn as_row(item: &Value) -> Row {
    match item {
        Value::Object(row) => row.clone(),
        other => Row::from_iter([("value".to_owned(), other.clone())]),
    }
}

/// An object with an id is a row, not a wrapper around rows.
pub(super) fn has_id(object: &Row) -> bool {
    object.keys().any(|name| is_one_of(name, "id uuid"))
}

fn locate(value: &Value, table: &str, path: &str) -> Result<String, String> {
    let Some(object) = value.as_object().filter(|object| !has_id(object)) else {
        return Ok(path.to_owned());
    };
    let members: Vec<(&String, &Value)> = (object.iter())
        .filter(|(name, _)| {
            !is_one_of(name, METADATA_FIELDS) || normalize(name) == normalize(table)
        })
        .filter(|(name, value)| value.is_array() || !is_one_of(name, ENVELOPE))
        .collect();
    let choose = |test: &dyn Fn(&str, &Value) -> bool| -> Vec<(&String, &Value)> {
        let passing = members.iter().filter(|(name, value)| test(name, value));
        passing.copied().collect()
    };
    let named = choose(&|name, value| {
        (value.is_array() || holds_rows(value))
            && (is_one_of(name, LISTS) || is_one_of(name, &normalize(table)))
    });
    let lists = choose(&|_, value| holds_rows(value));
    match (named.as_slice(), lists.as_slice(), members.as_slice()) {
        ([(name, value)], ..) | ([], [(name, value)], _) => locate(value, table, &step(path, name)),
        (_, [], [(name, value @ (Value::Array(_) | Value::Object(_)))]) => {
            locate(value, table, &step(path, name))
        }
        // An empty list may have been left out, or sent as null.
        ([], [], rest) if rest.iter().all(|(_, value)| value.is_null()) => {
            Err("the answer shows no list: name where it is with `rows:`".into())
        }
        ([], [], _) => Ok(path.to_owned()),
        _ => {
            let several = if lists.len() > 1 { &lists } else { &named };
            let paths: Vec<String> = several.iter().map(|(name, _)| step(path, name)).collect();
            let paths = paths.join(", ");
            Err(format!(
                "the answer holds several lists ({paths}): name one with `rows:`"
            ))
        }
    }
}

fn holds_rows(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.first().is_some_and(Value::is_object),
        Value::Object(members) => !has_id(members) && members.values().any(holds_rows),
        _ => false,
    }
}

pub(super) fn step(path: &str, name: &str) -> String {
    let bare = name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    match bare {
        true => format!("{path}.{name}"),
        false => format!("{path}[{}]", Value::from(name)),
    }
}

/// Whether the body of a successful response reports an error.
pub(super) fn reports_failure(body: &Value) -> bool {
    let says = |(name, value): (&String, &Value)| match value {
        Value::Bool(false) => is_one_of(name, "ok success"),
        Value::String(text) if name == "status" => is_one_of(text, "error fail failed failure"),
        Value::Null | Value::Number(_) => false,
        Value::String(text) if text.is_empty() => false,
        Value::Array(items) if items.is_empty() => false,
        Value::Object(members) if members.is_empty() => false,
        _ => is_one_of(name, "error errors iserror errormessage"),
    };
    (body.as_object()).is_some_and(|object| !has_id(object) && object.iter().any(says))
}

/// Whether an answer is a message for a person, bare or in a wrapper.
pub(super) fn is_prose(body: &Value) -> bool {
    let words = |(name, value): (&String, &Value)| {
        value.is_string() && is_one_of(name, "message msg detail text result")
    };
    match body {
        Value::Object(object) => {
            let aside = |name: &String| is_one_of(name, "ok success status code");
            object.iter().any(words) && (object.iter()).all(|one| words(one) || aside(one.0))
        }
        other => !other.is_array(),
    }
}
