//! An operation's body: which arguments fill it, and how it is encoded.

use std::collections::HashMap;

use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::schema::{self, Fields, Schema};
use super::style::{self, Pairs, Style};
use crate::api::document::{Document, Node};

/// The argument that is the whole body, where that is no object.
const WHOLE: &str = "body";

pub(super) struct Body {
    media_type: String,
    pub required: bool,
    pub fields: Fields,
    /// The body is the argument `body`.
    is_whole: bool,
    /// The form fields that state how they are written.
    styles: HashMap<String, Style>,
}

impl Body {
    /// From OpenAPI 3's `requestBody`.
    pub fn of(document: &mut Document, operation: &Node) -> Result<Option<Self>, String> {
        let body = document.resolve(operation.get("requestBody"))?;
        let kinds = body.get("content").children().into_iter();
        let Some((media_type, content)) = kinds.min_by_key(|(kind, _)| Encoding::of(kind)) else {
            return Ok(None);
        };
        document.resolve(content.get("schema"))?;
        let schema = schema::for_request(document, &content.get("schema"));
        let mut body = Self::new(media_type, body.value()["required"] == true, schema);
        for (name, encoding) in content.get("encoding").children() {
            let style = Style::of(encoding.value(), "form");
            body.styles.insert(name, style);
        }
        Ok(Some(body))
    }

    /// From Swagger 2.0's `body` parameter, or its `formData` parameters.
    pub fn of_swagger(
        document: &mut Document,
        operation: &Node,
        parameters: &[Node],
    ) -> Result<Option<Self>, String> {
        let owners = [operation.value(), document.root.value()];
        let consumes = owners.into_iter().find_map(|it| it["consumes"].as_array());
        let consumes = Vec::from_iter(consumes.into_iter().flatten().map(text_of));
        let found = |place| {
            parameters
                .iter()
                .filter(move |it| it.value()["in"] == place)
        };
        if let Some(body) = found("body").next() {
            let media_type = consumes.into_iter().min_by_key(|it| Encoding::of(it));
            document.resolve(body.get("schema"))?;
            return Ok(Some(Self::new(
                media_type.unwrap_or("application/json".into()),
                body.value()["required"] == true,
                schema::for_request(document, &body.get("schema")),
            )));
        }
        let offers = |kind| consumes.iter().any(|it| it.contains(kind));
        let has_file = found("formData").any(|it| it.value()["type"] == "file");
        let media_type = match has_file || (offers("multipart") && !offers("urlencoded")) {
            true => "multipart/form-data",
            false => "application/x-www-form-urlencoded",
        };
        let mut body = Self::new(media_type.into(), false, Schema::new());
        for field in found("formData") {
            let (declared, mut schema) = (field.value(), schema::for_request(document, field));
            let name = text_of(&declared["name"]);
            if declared["type"] == "file" {
                schema.insert("format".into(), "binary".into());
            }
            if declared["required"] == true {
                body.fields.required.push(name.clone().into());
                body.required = true;
            }
            body.fields.properties.insert(name.clone(), schema.into());
            body.styles.insert(name, Style::of_collection(declared));
        }
        Ok((!body.styles.is_empty()).then_some(body))
    }

    fn new(media_type: String, required: bool, schema: Schema) -> Self {
        let mut fields = Fields::of(&schema);
        let is_plain = |schema: &Schema| {
            let mut others = ["array", "string", "number", "integer", "boolean"].into_iter();
            !schema::has_type(schema, "object") && others.any(|it| schema::has_type(schema, it))
        };
        let branches = schema::list(&schema, "anyOf").iter();
        let has_plain_form = (branches.filter_map(Value::as_object).chain([&schema])).any(is_plain);
        let is_whole = Encoding::of(&media_type) == Encoding::Raw
            || (fields.properties.is_empty() && has_plain_form);
        if is_whole {
            fields = Fields {
                properties: Schema::from_iter([(WHOLE.into(), schema.into())]),
                required: Vec::from_iter(required.then(|| WHOLE.into())),
            };
        }
        Self {
            media_type,
            required,
            fields,
            is_whole,
            styles: HashMap::new(),
        }
    }

    /// The `Content-Type` and the text.
    pub fn encode(&self, mut fields: Row) -> Result<(String, String), String> {
        let kind = self.media_type.as_str();
        // A list needs no schema to be the whole body.
        let is_list = !self.fields.properties.contains_key(WHOLE)
            && fields.get(WHOLE).is_some_and(Value::is_array);
        let is_whole = (self.is_whole || is_list) && fields.len() == 1;
        let whole = is_whole.then(|| fields.shift_remove(WHOLE)).flatten();
        match (Encoding::of(kind), whole) {
            (Encoding::Json, whole) => {
                let kind = if kind.contains('*') {
                    "application/json"
                } else {
                    kind
                };
                Ok((kind.into(), whole.unwrap_or(fields.into()).to_string()))
            }
            (Encoding::Form, None) => Ok((kind.into(), self.form(&fields))),
            (Encoding::Multipart, None) => Ok(self.multipart(&fields)),
            (_, Some(Value::String(text))) => Ok((kind.into(), text)),
            _ => Err(format!("its body is {kind}, so give it as text in `body`")),
        }
    }

    fn form(&self, fields: &Row) -> String {
        let mut pairs = Pairs::new();
        for (name, value) in fields.iter().filter(|(_, it)| !it.is_null()) {
            if let Some(style) = self.styles.get(name) {
                pairs.extend(style.escaped_pairs(name, value));
                continue;
            }
            let mut plain = Pairs::new();
            style::add_field(name, value, &mut plain);
            pairs.extend((plain.iter()).map(|(name, it)| (style::escape(name), style::escape(it))));
        }
        style::join(&pairs, "&")
    }

    fn multipart(&self, fields: &Row) -> (String, String) {
        let boundary = rigorrun_io::random::hex(16);
        let mut text = String::new();
        for (name, value) in fields.iter().filter(|(_, it)| !it.is_null()) {
            let schema = self.fields.properties.get(name).unwrap_or(&Value::Null);
            let is_file = [schema, &schema["items"]].map(|it| it["format"] == "binary");
            let style = match (self.styles.get(name), value) {
                (_, Value::Object(_)) | (None, _) => {
                    let as_json = value.is_object().then_some("application/json");
                    Style::of(&json!({ "contentType": as_json }), "form")
                }
                (Some(style), _) => *style,
            };
            for (name, part) in style.pairs(name, value, &str::to_owned) {
                let name = (name.replace('"', "%22").replace('\r', "%0D")).replace('\n', "%0A");
                text += &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
                if is_file.contains(&true) {
                    text += &format!("; filename=\"{name}.txt\"\r\nContent-Type: text/plain");
                } else if value.is_object() {
                    text += "\r\nContent-Type: application/json";
                }
                text += &format!("\r\n\r\n{part}\r\n");
            }
        }
        let kind = format!("multipart/form-data; boundary={boundary}");
        (kind, format!("{text}--{boundary}--\r\n"))
    }
}

/// Of the encodings that an operation takes, the first in this order is sent.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Encoding {
    Json,
    Form,
    Multipart,
    Raw,
}

impl Encoding {
    fn of(media_type: &str) -> Self {
        match media_type {
            it if it.contains("json") || it == "*/*" => Self::Json,
            it if it.contains("urlencoded") => Self::Form,
            it if it.contains("form-data") => Self::Multipart,
            _ => Self::Raw,
        }
    }
}
