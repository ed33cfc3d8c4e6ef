//! What a request and a reply say, in any format.

use serde_json::{Map, Value, json};

use crate::json::text;
use crate::{finish_reason, schema};

/// A client sends the model, the instructions, the messages and the tools. A server reads the rest
/// too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub model: String,
    pub instructions: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// Tools that the provider defines, such as `web_search`, which come without a schema.
    pub hosted: Vec<String>,
    pub choice: ToolChoice,
    pub output: Output,
    pub stream: bool,
    /// The reply that this request continues, whose messages it leaves out.
    pub previous: Option<String>,
    /// A conversation that the server keeps.
    pub conversation: Option<String>,
    /// The server keeps the tools and instructions too, so a later request may leave them out.
    pub is_thread: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    Assistant(Turn),
    Results(Vec<ToolResult>),
}

/// What a model says and calls at once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The turn as the API sent it. Models need their reasoning back, in its place among the calls.
    pub original: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// Empty if the format gave none.
    pub id: String,
    pub name: String,
    /// `Err` is the text that was not a JSON object.
    pub arguments: Result<Map<String, Value>, String>,
}

/// Some formats name the call's id, and some its tool. The other is then empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolResult {
    pub id: String,
    pub name: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub kind: ToolKind,
    /// Its group in Responses. `name` then starts with the group and a dot.
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ToolKind {
    #[default]
    Function,
    /// It takes bare text, which the schema shows as the one argument `input`.
    Custom,
    /// From the older `functions` list of Chat Completions.
    Legacy,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Named(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Output {
    #[default]
    Text,
    Json,
    Schema(Value),
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub turn: Turn,
    /// Why it is not whole, if it is not. Its last call may then be incomplete.
    pub cut_short: Option<String>,
    /// Includes those that the server read from its cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// What makes a server's reply unique.
#[derive(Clone, Debug)]
pub struct Stamp {
    /// Letters and digits. Each format puts its own prefix before it.
    pub id: String,
    pub unix_time: u64,
}

impl Request {
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|it| it.name == name)
    }

    pub(crate) fn kind_of(&self, call: &ToolCall) -> ToolKind {
        self.tool(&call.name).map(|it| it.kind).unwrap_or_default()
    }

    pub(crate) fn instruct(&mut self, more: &str) {
        if !self.instructions.is_empty() && !more.is_empty() {
            self.instructions.push('\n');
        }
        self.instructions += more;
    }

    pub(crate) fn estimated_tokens(&self) -> usize {
        let length = |message: &Message| match message {
            Message::User(text) => text.len(),
            Message::Assistant(turn) => turn.text.len(),
            Message::Results(results) => results.iter().map(|it| it.text.len()).sum(),
        };
        estimate_tokens(self.instructions.len() + self.messages.iter().map(length).sum::<usize>())
    }
}

pub(crate) fn estimate_tokens(bytes: usize) -> usize {
    bytes / 4 + 1
}

impl Turn {
    pub fn says(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn calling(id: &str, name: &str, arguments: Map<String, Value>) -> Self {
        let call = ToolCall {
            id: id.into(),
            name: name.into(),
            arguments: Ok(arguments),
        };
        Self {
            calls: vec![call],
            ..Self::default()
        }
    }

    pub(crate) fn estimated_tokens(&self) -> usize {
        let calls = self.calls.iter().map(|it| it.object().to_string().len());
        estimate_tokens(self.text.len() + calls.sum::<usize>())
    }

    /// Why it is not whole, given the member of `ending` that holds its finish reason. Some servers
    /// have no such member.
    pub(crate) fn cut_short(&self, ending: &Value, member: &str) -> Option<String> {
        let has_calls = !self.calls.is_empty();
        let reason = match ending.get(member) {
            None if self.text.is_empty() && !has_calls => "missing".into(),
            None => return None,
            Some(Value::Null) if has_calls => return None,
            Some(Value::String(reason)) => reason.clone(),
            Some(reason) => reason.to_string(),
        };
        let is_whole = finish_reason::is_complete(&reason)
            || finish_reason::is_tool_calls(&reason) && has_calls;
        (!is_whole).then(|| finish_reason::cut_short(member, &reason))
    }

    /// The original's blocks in their order, each call written anew from the block that held it.
    pub(crate) fn replay(
        &self,
        is_call: impl Fn(&Value) -> bool,
        write: impl Fn(&ToolCall, &Value) -> Value,
    ) -> Option<Vec<Value>> {
        let mut calls = self.calls.iter();
        let blocks = self.original.as_array()?.iter();
        let blocks = blocks.filter_map(|block| match is_call(block) {
            true => calls.next().map(|call| write(call, block)),
            false => Some(block.clone()),
        });
        Some(blocks.collect())
    }
}

impl ToolCall {
    /// `arguments` is an object, or the text of one, or nothing for a tool that takes none.
    pub(crate) fn read(id: &Value, name: &Value, arguments: &Value) -> Option<Self> {
        Some(Self {
            id: text(id).into(),
            name: name.as_str()?.into(),
            arguments: match arguments {
                Value::Object(members) => Ok(members.clone()),
                Value::Null => Ok(Map::new()),
                Value::String(text) if text.trim().is_empty() => Ok(Map::new()),
                Value::String(text) => serde_json::from_str(text).map_err(|_| text.clone()),
                other => Err(other.to_string()),
            },
        })
    }

    /// Servers refuse a conversation that holds arguments other than an object, even their own.
    pub(crate) fn object(&self) -> Value {
        self.arguments.clone().unwrap_or_default().into()
    }

    /// What a [`ToolKind::Custom`] tool is given.
    pub(crate) fn bare_input(&self) -> String {
        text(&self.object()["input"]).into()
    }
}

impl ToolResult {
    /// For a format that has no flag for a failure.
    pub(crate) fn labelled_text(&self) -> String {
        let prefix = if self.is_error { "Error: " } else { "" };
        format!("{prefix}{}", self.text)
    }
}

impl Tool {
    pub(crate) fn read(definition: &Value, parameters: &Value, kind: ToolKind) -> Option<Self> {
        let schema = match kind {
            ToolKind::Custom => {
                json!({ "type": "object", "properties": { "input": { "type": "string" } },
                        "required": ["input"] })
            }
            _ if parameters.is_object() => schema::normalise(parameters),
            _ => json!({ "type": "object", "properties": {} }),
        };
        Some(Self {
            name: definition["name"].as_str()?.into(),
            description: text(&definition["description"]).into(),
            schema,
            kind,
            namespace: None,
        })
    }

    /// Its name and description, with its schema under `schema_key`.
    pub(crate) fn definition(&self, schema_key: &str) -> Value {
        let mut definition = json!({ "name": self.name });
        if !self.description.is_empty() {
            definition["description"] = self.description.as_str().into();
        }
        definition[schema_key] = self.schema.clone();
        definition
    }
}

impl ToolChoice {
    /// The mode is a word, or the `type` or `mode` of an object.
    pub(crate) fn read(choice: &Value) -> Self {
        let names = [choice, &choice["function"], &choice["custom"]];
        if let Some(name) = names.into_iter().find_map(|it| it["name"].as_str()) {
            return Self::Named(name.into());
        }
        let allowed = &choice["allowed_tools"]["mode"];
        let mode = [choice, &choice["mode"], allowed, &choice["type"]];
        let mode = mode.into_iter().find_map(Value::as_str).unwrap_or_default();
        match mode.to_ascii_lowercase().as_str() {
            "none" => Self::None,
            "required" | "any" => Self::Required,
            _ => Self::Auto,
        }
    }
}

impl Output {
    pub(crate) fn read(schema: &Value, is_json: bool) -> Self {
        match schema {
            Value::Object(_) => Self::Schema(schema::normalise(schema)),
            _ if is_json => Self::Json,
            _ => Self::Text,
        }
    }
}
