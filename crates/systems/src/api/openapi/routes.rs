//! The operations of a document, and where each one's arguments go.

use std::collections::{HashMap, HashSet};

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::api::caller::{Effect, Operation, Parameter};
use crate::api::document::{Document, Node};
use crate::api::{columns, credentials};
use crate::lists::names::is_one_of;

/// Headers that no argument sets.
const OWN_HEADERS: &str = "accept contenttype authorization host contentlength transferencoding";

pub(super) struct Route {
    pub method: Method,
    pub path: String,
    pub slots: Vec<Slot>,
    pub body: Option<Body>,
}

pub(super) struct Slot {
    pub name: String,
    pub place: Place,
    pub required: bool,
    pub style: String,
    pub explode: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Path,
    Query,
    Header,
}

pub(super) struct Body {
    pub media_type: String,
    pub fields: HashSet<String>,
    pub required: bool,
}

/// The routes by name. An invalid operation fails only when it is called, so the rest still work.
/// `sent` are the headers that every request already has.
pub(super) type Routes = HashMap<String, Result<Route, String>>;

/// `sent` are the headers that every request has anyway.
pub(super) fn of(
    document: &mut Document,
    sent: &HeaderMap,
) -> Result<(Vec<Operation>, Routes), String> {
    let (mut operations, mut routes) = (Vec::new(), Routes::new());
    let paths = document.resolve(document.root.get("paths"))?;
    for (path, item) in paths
        .children()
        .into_iter()
        .filter(|(path, _)| path.starts_with('/'))
    {
        let item = document.resolve(item)?;
        for (verb, node) in item.children() {
            let method = Method::from_bytes(verb.to_uppercase().as_bytes()).ok();
            let Some(method) = method.filter(|_| is_one_of(&verb, "get post put patch delete"))
            else {
                continue;
            };
            let node = document.resolve(node)?;
            let id = node.value()["operationId"].as_str();
            let name = id.map_or_else(|| format!("{method} {path}"), str::to_owned);
            if let Some(first) = routes.get_mut(&name) {
                *first = Err(format!(
                    "{}: two operations are called `{name}`: rename one",
                    node.place()
                ));
                continue;
            }
            let effect = if method == Method::GET {
                Effect::Reads
            } else {
                Effect::Writes
            };
            let mut route = Route {
                method,
                path: path.clone(),
                slots: Vec::new(),
                body: None,
            };
            let mut parameters = Vec::new();
            let described = (route.add_slots(document, [&node, &item], sent, &mut parameters))
                .and_then(|()| route.add_body(document, &node, &mut parameters));
            routes.insert(name.clone(), described.map(|()| route));
            let answer = answer_schema(document, &node);
            operations.push(Operation {
                listing: listing(&name, node.value(), effect, &parameters),
                name,
                answers_credential: (answer.clone())
                    .is_some_and(|it| credentials::is_in_answer(document, it)),
                columns: (answer.map(|it| columns::declared(document, it))).unwrap_or_default(),
                label: path.clone(),
                effect,
                parameters,
            });
        }
    }
    if operations.is_empty() {
        return Err(format!("{}: the document has no operations", paths.place()));
    }
    Ok((operations, routes))
}

impl Route {
    /// An operation's own parameters come first, and override those of its path.
    fn add_slots(
        &mut self,
        document: &mut Document,
        owners: [&Node; 2],
        sent: &HeaderMap,
        parameters: &mut Vec<Parameter>,
    ) -> Result<(), String> {
        for (_, node) in owners
            .iter()
            .flat_map(|owner| owner.get("parameters").children())
        {
            let node = document.resolve(node)?;
            let declared = node.value();
            let name = declared["name"].as_str().unwrap_or_default().to_owned();
            let place = match declared["in"].as_str() {
                Some("path") => Place::Path,
                Some("query") => Place::Query,
                Some("header") if !is_one_of(&name, OWN_HEADERS) && !sent.contains_key(&name) => {
                    Place::Header
                }
                _ => continue,
            };
            if (self.slots.iter()).any(|slot| slot.name == name && slot.place == place) {
                continue;
            }
            let required = place == Place::Path || declared["required"] == true;
            let style = declared["style"].as_str().unwrap_or("form").to_owned();
            let explode = declared["explode"].as_bool().unwrap_or(style == "form");
            let mut parameter = parameter(document, &name, required, node.get("schema"));
            if let (Some(schema), Some(about)) = (
                parameter.schema.as_object_mut(),
                declared.get("description"),
            ) {
                schema.entry("description").or_insert(about.clone());
            }
            parameters.push(parameter);
            self.slots.push(Slot {
                name,
                place,
                required,
                style,
                explode,
            });
        }
        Ok(())
    }

    fn add_body(
        &mut self,
        document: &mut Document,
        operation: &Node,
        parameters: &mut Vec<Parameter>,
    ) -> Result<(), String> {
        let body = document.resolve(operation.get("requestBody"))?;
        let mut kinds = body.get("content").children();
        kinds.sort_by_key(|(kind, _)| (!kind.contains("json"), !kind.contains("urlencoded")));
        let Some((media_type, content)) = kinds
            .into_iter()
            .next()
            .filter(|_| self.method != Method::GET)
        else {
            return Ok(());
        };
        let (mut fields, mut visited) = (HashSet::new(), HashSet::new());
        let mut schemas = vec![content.get("schema")];
        while let Some(schema) = schemas.pop() {
            let schema = document.resolve(schema)?;
            if !visited.insert(schema.place()) {
                continue;
            }
            for (name, property) in schema.get("properties").children() {
                let mut needed = schema.value()["required"].as_array().into_iter().flatten();
                let required = needed.any(|it| *it == name);
                parameters.push(parameter(document, &name, required, property));
                fields.insert(name);
            }
            let parts = ["allOf", "oneOf", "anyOf"].map(|word| schema.get(word).children());
            schemas.extend(parts.into_iter().flatten().map(|(_, part)| part));
        }
        let required = body.value()["required"] == true;
        self.body = Some(Body {
            media_type,
            fields,
            required,
        });
        Ok(())
    }
}

fn answer_schema(document: &mut Document, operation: &Node) -> Option<Node> {
    let answer = document
        .resolve(operation.get("responses").get("200"))
        .ok()?;
    let mut kinds = answer.get("content").children().into_iter();
    let (_, content) = kinds.find(|(kind, _)| kind.contains("json"))?;
    Some(content.get("schema"))
}

fn parameter(document: &mut Document, name: &str, required: bool, schema: Node) -> Parameter {
    let default = |schema: &Node| schema.value().get("default").cloned();
    let inlined = inline(document, schema.clone(), INLINED_DEPTH);
    let default = default(&schema).or_else(|| default(&document.resolve(schema).ok()?));
    Parameter {
        name: name.to_owned(),
        required,
        default,
        schema: inlined,
    }
}

/// A tool's schema must be self-contained. Past this depth, as in a cycle, it accepts anything.
const INLINED_DEPTH: usize = 8;

fn inline(document: &mut Document, node: Node, depth: usize) -> Value {
    let is_leaf = |node: &Node| !node.value().is_object();
    let Some(node) = document
        .resolve(node)
        .ok()
        .filter(|it| depth > 0 || is_leaf(it))
    else {
        return json!({});
    };
    let children = node.children().into_iter();
    match node.value() {
        Value::Object(_) => children
            .map(|(key, it)| (key, inline(document, it, depth.saturating_sub(1))))
            .collect(),
        Value::Array(_) => children
            .map(|(_, it)| inline(document, it, depth.saturating_sub(1)))
            .collect(),
        Value::Null if depth == INLINED_DEPTH => json!({}),
        normalize => normalize.clone(),
    }
}

fn listing(name: &str, operation: &Value, effect: Effect, parameters: &[Parameter]) -> Value {
    let about = ["summary", "description"]
        .into_iter()
        .filter_map(|key| operation[key].as_str());
    let properties: Value = parameters
        .iter()
        .map(|it| (it.name.clone(), it.schema.clone()))
        .collect();
    let required: Vec<_> = parameters
        .iter()
        .filter(|it| it.required)
        .map(|it| &it.name)
        .collect();
    json!({ "name": name, "description": about.collect::<Vec<_>>().join("\n"),
            "annotations": { "readOnlyHint": effect == Effect::Reads },
            "inputSchema": { "type": "object", "properties": properties, "required": required } })
}
