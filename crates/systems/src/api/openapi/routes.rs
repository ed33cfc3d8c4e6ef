//! The operations of a document, and where each one's arguments go.

use std::collections::HashMap;

use reqwest::Method;
use reqwest::header::HeaderMap;
use rigorrun_judge::value::text_of;
use serde_json::{Value, json};

use super::body::Body;
use super::style::Style;
use super::tool::{self, Input};
use super::{request, schema, servers};
use crate::api::caller::{Effect, Operation, Parameter};
use crate::api::document::{Document, Node};
use crate::api::{columns, credentials};
use crate::lists::names::is_one_of;

/// Headers that no argument sets.
const OWN_HEADERS: &str =
    "accept contenttype authorization cookie host contentlength transferencoding";

pub(super) struct Route {
    pub method: Method,
    pub path: String,
    /// The servers that the operation or its path has in place of the document's.
    pub servers: Vec<String>,
    pub slots: Vec<Slot>,
    pub body: Option<Body>,
    /// For each body field that is named like a slot, the argument that gives it a value of its own.
    pub overrides: HashMap<String, String>,
    pub input: Input,
}

pub(super) struct Slot {
    pub name: String,
    pub place: Place,
    pub required: bool,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

/// The routes by name. An invalid operation fails only when it is called, so the rest still work.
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
            let mut own_servers = [&node, &item].into_iter().map(servers::declared);
            let mut route = Route {
                method,
                path: path.clone(),
                servers: own_servers.find(|it| !it.is_empty()).unwrap_or_default(),
                slots: Vec::new(),
                body: None,
                overrides: HashMap::new(),
                input: Input::default(),
            };
            let mut parameters = Vec::new();
            let described = route.describe(document, [&node, &item], sent, &mut parameters);
            route.input = Input::of(&parameters);
            let listing = listing(&name, node.value(), effect, &route.input);
            routes.insert(name.clone(), described.map(|()| route));
            let answer = answer_schema(document, &node);
            operations.push(Operation {
                listing,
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
    let mut tool_names = tool::names(operations.iter().map(|it| &it.name));
    for operation in &mut operations {
        if let Some(name) = tool_names.remove(&operation.name) {
            operation.listing["name"] = name.into();
        }
    }
    Ok((operations, routes))
}

impl Route {
    fn describe(
        &mut self,
        document: &mut Document,
        [operation, item]: [&Node; 2],
        sent: &HeaderMap,
        parameters: &mut Vec<Parameter>,
    ) -> Result<(), String> {
        // An operation's own parameters come first, and override those of its path.
        let mut declared: Vec<Node> = Vec::new();
        for (_, node) in [operation, item]
            .iter()
            .flat_map(|owner| owner.get("parameters").children())
        {
            let node = document.resolve(node)?;
            let is_same =
                |it: &Node| (["name", "in"].iter()).all(|key| it.value()[key] == node.value()[key]);
            if !declared.iter().any(is_same) {
                declared.push(node);
            }
        }
        for node in &declared {
            self.add_slot(document, node, sent, parameters);
        }
        let body = match document.is_swagger() {
            true => Body::of_swagger(document, operation, &declared)?,
            false => Body::of(document, operation)?,
        };
        if let Some(body) = body.filter(|_| self.method != Method::GET) {
            self.add_body(body, parameters);
        }
        Ok(())
    }

    fn add_slot(
        &mut self,
        document: &mut Document,
        node: &Node,
        sent: &HeaderMap,
        parameters: &mut Vec<Parameter>,
    ) {
        let declared = node.value();
        let name = text_of(&declared["name"]);
        let (place, default_style) = match declared["in"].as_str() {
            Some("path") => (Place::Path, "simple"),
            Some("query") => (Place::Query, "form"),
            Some("header") if !is_one_of(&name, OWN_HEADERS) && !sent.contains_key(&name) => {
                (Place::Header, "simple")
            }
            Some("cookie") if !request::has_cookie(sent, &name) => (Place::Cookie, "form"),
            _ => return,
        };
        let (style, schema) = match node.get("content").children().pop() {
            _ if document.is_swagger() => (Style::of_collection(declared), node.clone()),
            Some((_, content)) => (Style::of(declared, default_style), content.get("schema")),
            None => (Style::of(declared, default_style), node.get("schema")),
        };
        let mut schema = schema::for_request(document, &schema);
        if let Some(about) = declared["description"].as_str() {
            schema.entry("description").or_insert(about.into());
        }
        let required = place == Place::Path || declared["required"] == true;
        // One argument fills every slot of its name.
        match parameters.iter_mut().find(|it| it.name == name) {
            Some(known) => known.required |= required,
            None => parameters.push(parameter(&name, required, schema.into())),
        }
        self.slots.push(Slot {
            name,
            place,
            required,
            style,
        });
    }

    fn add_body(&mut self, body: Body, parameters: &mut Vec<Parameter>) {
        let fields = &body.fields;
        for (name, schema) in &fields.properties {
            let required = fields.required.iter().any(|it| it == name);
            let Some(slot) = parameters.iter_mut().find(|it| it.name == *name) else {
                parameters.push(parameter(name, required, schema.clone()));
                continue;
            };
            slot.required |= required;
            let mut argument = format!("body_{name}");
            while fields.properties.contains_key(&argument)
                || parameters.iter().any(|it| it.name == argument)
            {
                argument.push('_');
            }
            let mut schema = schema.clone();
            let about = schema["description"].as_str().unwrap_or_default();
            let about = format!("The body's `{name}`, if it differs from the argument. {about}");
            schema["description"] = about.trim().into();
            parameters.push(parameter(&argument, false, schema));
            self.overrides.insert(name.clone(), argument);
        }
        self.body = Some(body);
    }
}

fn answer_schema(document: &mut Document, operation: &Node) -> Option<Node> {
    let answer = document
        .resolve(operation.get("responses").get("200"))
        .ok()?;
    if document.is_swagger() {
        return Some(answer.get("schema"));
    }
    let mut kinds = answer.get("content").children().into_iter();
    let (_, content) = kinds.find(|(kind, _)| kind.contains("json"))?;
    Some(content.get("schema"))
}

fn parameter(name: &str, required: bool, schema: Value) -> Parameter {
    Parameter {
        name: name.to_owned(),
        required,
        default: schema.get("default").cloned(),
        schema,
    }
}

fn listing(name: &str, operation: &Value, effect: Effect, input: &Input) -> Value {
    let about = ["summary", "description"]
        .into_iter()
        .filter_map(|key| operation[key].as_str());
    json!({ "name": name, "description": about.collect::<Vec<_>>().join("\n"),
            "annotations": { "readOnlyHint": effect == Effect::Reads },
            "inputSchema": input.schema() })
}
