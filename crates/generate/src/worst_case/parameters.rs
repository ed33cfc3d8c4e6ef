//! A tool's JSON Schema as a flat list of parameters, and the way back from values to arguments.

use rigorrun_judge::value::Row;
use serde_json::Value;

use crate::names::Name;

const MAX_DEPTH: usize = 6;
const MAX_PARAMETERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Integer,
    Number,
    Boolean,
    /// An object whose members the schema does not list.
    Map,
    Any,
}

/// One value in a call's arguments, at any depth. A list has one item.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Parameter {
    /// The names that lead to it.
    pub path: Vec<String>,
    pub kind: Kind,
    pub description: String,
    pub schema: Value,
    /// The values of its `enum` or `const`.
    pub options: Vec<Value>,
    /// The path of the nearest member that may be left out: itself, or an object that holds it.
    pub optional_part: Option<Vec<String>>,
    pub is_in_list: bool,
}

impl Parameter {
    pub fn label(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// Its words, each singular. The `id` of an `order` is `order id`.
    pub fn name(&self) -> Name {
        let own = Name::of(self.label());
        let is_bare = own.0.len() == 1 && own.singular().has("id ref reference code number name");
        match &self.path[..] {
            [.., parent, _] if is_bare => Name([Name::of(parent).0, own.0].concat()),
            _ => own,
        }
        .singular()
    }

    pub fn is_optional(&self) -> bool {
        self.optional_part.is_some()
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.kind, Kind::Integer | Kind::Number)
    }

    pub fn says(&self, words: &str) -> bool {
        Name::of(&self.description).has(words)
    }

    pub fn keyword(&self, key: &str) -> &str {
        self.schema[key].as_str().unwrap_or_default()
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Node {
    Leaf(usize),
    List(Box<Node>),
    Object(Vec<Member>),
}

#[derive(Debug, PartialEq, Eq)]
struct Member {
    name: String,
    node: Node,
    is_required: bool,
    /// A strict schema requires even an optional member. This is then sent in its place.
    absent: Option<Value>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Signature {
    pub tool: String,
    pub parameters: Vec<Parameter>,
    /// The most alternatives that any `anyOf` or `oneOf` in the schema has.
    pub variants: usize,
    root: Node,
}

struct Reader<'a> {
    tool_description: &'a str,
    variant: usize,
    variants: usize,
    parameters: Vec<Parameter>,
}

#[derive(Clone, Default)]
struct Position {
    path: Vec<String>,
    description: String,
    optional_part: Option<Vec<String>>,
    is_in_list: bool,
    depth: usize,
}

impl Signature {
    /// Where the schema has alternatives, `variant` chooses one.
    pub fn new(tool: &super::Tool, variant: usize) -> Self {
        let mut reader = Reader {
            tool_description: &tool.description,
            variant,
            variants: 1,
            parameters: Vec::new(),
        };
        let root = reader.node(&tool.schema, Position::default());
        Self {
            tool: tool.name.clone(),
            parameters: reader.parameters,
            variants: reader.variants,
            root,
        }
    }

    /// `values` has an entry for each parameter.
    pub fn arguments(&self, values: &[Option<Value>]) -> Row {
        match self.root.build(values, true) {
            Some(Value::Object(arguments)) => arguments,
            _ => Row::new(),
        }
    }
}

impl Node {
    fn build(&self, values: &[Option<Value>], is_required: bool) -> Option<Value> {
        match self {
            Self::Leaf(index) => values[*index].clone(),
            Self::List(item) => match item.build(values, false) {
                None if !is_required => None,
                item => Some(Value::from_iter(item)),
            },
            Self::Object(members) => {
                let is_used = |it: &Member| it.node.build(values, false).is_some();
                let built = |it: &Member| {
                    let value = it.node.build(values, it.is_required);
                    Some((it.name.clone(), value.or_else(|| it.absent.clone())?))
                };
                (is_required || members.iter().any(is_used))
                    .then(|| Row::from_iter(members.iter().filter_map(built)).into())
            }
        }
    }
}

impl Reader<'_> {
    fn node(&mut self, schema: &Value, mut at: Position) -> Node {
        let schema = self.chosen(schema, at.depth);
        at.depth += 1;
        if let Some(description) = schema["description"].as_str() {
            at.description = format!("{description} {}", at.description);
        }
        let has_room = at.depth <= MAX_DEPTH && self.parameters.len() < MAX_PARAMETERS;
        let members = schema["properties"].as_object().filter(|it| !it.is_empty());
        if at.path.is_empty() || (has_room && members.is_some()) {
            let members = members.into_iter().flatten().take(MAX_PARAMETERS);
            let members = members.map(|(name, it)| self.member(name, it, &schema, &at));
            return Node::Object(members.collect());
        }
        if has_room && types(&schema).contains(&"array") {
            at.is_in_list = true;
            return Node::List(Box::new(self.node(&schema["items"], at)));
        }
        let mut options = schema["enum"].as_array().cloned().unwrap_or_default();
        options.extend(schema.get("const").cloned());
        options.retain(|it| !it.is_null());
        self.parameters.push(Parameter {
            path: at.path,
            kind: kind(&schema),
            description: at.description.trim().into(),
            options,
            optional_part: at.optional_part,
            is_in_list: at.is_in_list,
            schema,
        });
        Node::Leaf(self.parameters.len() - 1)
    }

    fn member(&mut self, name: &str, schema: &Value, object: &Value, parent: &Position) -> Member {
        let mut listed = object["required"].as_array().into_iter().flatten();
        let is_listed = listed.any(|it| it == name);
        let is_nullable = schema["nullable"] == true
            || alternatives(schema)
                .chain([schema])
                .any(|it| types(it).contains(&"null"));
        let absent = schema
            .get("default")
            .cloned()
            .or(is_nullable.then_some(Value::Null));
        let is_required = is_listed && absent.is_none();
        let path = [&parent.path[..], &[name.to_owned()]].concat();
        let at = Position {
            description: documented(self.tool_description, name).into(),
            optional_part: if is_required {
                parent.optional_part.clone()
            } else {
                Some(path.clone())
            },
            path,
            ..parent.clone()
        };
        Member {
            name: name.into(),
            node: self.node(schema, at),
            is_required,
            absent: absent.filter(|_| is_listed),
        }
    }

    /// The schema, merged with one of its alternatives.
    fn chosen(&mut self, schema: &Value, depth: usize) -> Value {
        let mut merged = schema.as_object().cloned().unwrap_or_default();
        let all = Vec::from_iter(alternatives(schema).filter(|it| types(it) != ["null"]));
        let constants = Vec::from_iter(all.iter().filter_map(|it| it.get("const").cloned()));
        let objects = all
            .iter()
            .filter(|it| it.get("properties").is_some())
            .count();
        self.variants = self.variants.max(objects);
        if !all.is_empty() && constants.len() == all.len() {
            merged.insert("enum".into(), constants.into());
        } else if let Some(one) = all
            .get(self.variant)
            .or(all.first())
            .filter(|_| depth < MAX_DEPTH)
        {
            let one = self.chosen(one, depth + 1);
            for (key, value) in one.as_object().into_iter().flatten() {
                merged.entry(key).or_insert_with(|| value.clone());
            }
        }
        merged.into()
    }
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten()
}

fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => Vec::from_iter(name.as_str()),
    }
}

fn kind(schema: &Value) -> Kind {
    match types(schema).into_iter().find(|it| *it != "null") {
        Some("string") => Kind::Text,
        Some("integer") => Kind::Integer,
        Some("number") => Kind::Number,
        Some("boolean") => Kind::Boolean,
        Some("object") => Kind::Map,
        _ => Kind::Any,
    }
}

/// What a docstring's `name: …` or `:param name: …` line says. Some frameworks leave it there.
fn documented<'a>(docstring: &'a str, name: &str) -> &'a str {
    let entry = |line: &'a str| {
        let line = line
            .trim()
            .trim_start_matches(":param")
            .trim_start_matches(['-', '*', ' ', '`']);
        let rest = line.strip_prefix(name)?.trim_start_matches(['`', ' ']);
        rest.starts_with([':', '('])
            .then(|| rest.trim_start_matches([':', ' ']))
    };
    docstring.lines().find_map(entry).unwrap_or_default()
}
