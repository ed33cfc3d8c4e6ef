//! A stand-in's answers to what agents ask of a model's API besides generations.

use std::hash::{DefaultHasher, Hash, Hasher};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use crate::conversation::{Stamp, estimate_tokens};
use crate::format::Format;
use crate::json::{either_case, items, text};

/// In all the vectors of one answer.
const MAX_NUMBERS: usize = 2_000_000;

const MODERATED: [&str; 13] = [
    "harassment",
    "harassment/threatening",
    "hate",
    "hate/threatening",
    "illicit",
    "illicit/violent",
    "self-harm",
    "self-harm/instructions",
    "self-harm/intent",
    "sexual",
    "sexual/minors",
    "violence",
    "violence/graphic",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    TokenCount(Format),
    Embeddings,
    /// With the model's name.
    GeminiEmbeddings(String),
    /// Nothing is flagged.
    Moderations,
    /// A new one, or the one with this id.
    Conversation(Option<String>),
    /// None are kept.
    ConversationItems,
    Models,
    Model(String),
}

impl Service {
    /// `Err` says why the request is refused.
    pub fn answer(&self, body: &Value, stamp: &Stamp) -> Result<Value, String> {
        let list = |data: Value, id: &str| {
            json!({ "object": "list", "data": data, "has_more": false, "first_id": id,
                    "last_id": id })
        };
        Ok(match self {
            Self::TokenCount(format) => {
                let whole = body.get("generateContentRequest").unwrap_or(body);
                let tokens = format.read_request(whole).estimated_tokens();
                match format {
                    Format::Gemini => json!({ "totalTokens": tokens }),
                    Format::Messages => json!({ "input_tokens": tokens }),
                    _ => json!({ "object": "response.input_tokens", "input_tokens": tokens }),
                }
            }
            Self::Embeddings => embeddings(body)?,
            Self::GeminiEmbeddings(model) => gemini_embeddings(model, body)?,
            Self::Moderations => moderations(body, stamp)?,
            Self::Conversation(id) => {
                let id = id.clone().unwrap_or_else(|| format!("conv_{}", stamp.id));
                json!({ "id": id, "object": "conversation", "created_at": stamp.unix_time,
                        "metadata": {} })
            }
            Self::ConversationItems => list(json!([]), ""),
            Self::Models => {
                let models = json!([model("rigorrun", stamp)]);
                let mut list = list(models.clone(), "rigorrun");
                list["models"] = models;
                list
            }
            Self::Model(name) => model(name, stamp),
        })
    }
}

/// The three providers use one path, so this has the members of each.
fn model(name: &str, stamp: &Stamp) -> Value {
    json!({
        "id": name, "object": "model", "created": stamp.unix_time, "owned_by": "rigorrun",
        "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
        "name": format!("models/{name}"), "inputTokenLimit": 1_000_000, "outputTokenLimit": 65_536,
        "supportedGenerationMethods": ["generateContent", "countTokens", "embedContent"],
    })
}

/// One input may be a list too, of token numbers or of content parts.
fn inputs(input: &Value) -> Vec<&Value> {
    match &input[0] {
        Value::String(_) | Value::Array(_) => items(input).collect(),
        _ => vec![input],
    }
}

fn dimensions(model: &str, asked: &Value, vectors: usize) -> Result<usize, String> {
    let usual = match model {
        _ if model.contains("3-large") || model.contains("gemini") => 3072,
        _ if model.contains("embedding-004") || model.contains("embedding-005") => 768,
        _ => 1536,
    };
    let dimensions = asked.as_u64().unwrap_or(usual);
    (usize::try_from(dimensions).ok())
        .filter(|it| (1..=MAX_NUMBERS / vectors.max(1)).contains(it))
        .ok_or_else(|| format!("the embeddings must hold 1 to {MAX_NUMBERS} numbers in all"))
}

/// A unit vector that depends on the whole input, so that no cache takes one text for another.
fn vector(input: &Value, dimensions: usize) -> Vec<f32> {
    let mut hasher = DefaultHasher::new();
    input.to_string().hash(&mut hasher);
    let size = (dimensions as f32).sqrt().recip();
    let component = |index: usize| {
        index.hash(&mut hasher);
        if hasher.finish() & 1 == 0 {
            size
        } else {
            -size
        }
    };
    (0..dimensions).map(component).collect()
}

fn embeddings(body: &Value) -> Result<Value, String> {
    let inputs = inputs(&body["input"]);
    let dimensions = dimensions(text(&body["model"]), &body["dimensions"], inputs.len())?;
    let entry = |(index, input): (usize, &Value)| {
        let vector = vector(input, dimensions);
        let embedding: Value = match body["encoding_format"] == "base64" {
            true => {
                let bytes = Vec::from_iter(vector.iter().flat_map(|it| it.to_le_bytes()));
                STANDARD.encode(bytes).into()
            }
            false => vector.into(),
        };
        json!({ "object": "embedding", "index": index, "embedding": embedding })
    };
    let data: Value = inputs.into_iter().enumerate().map(entry).collect();
    let tokens = estimate_tokens(body["input"].to_string().len());
    Ok(
        json!({ "object": "list", "data": data, "model": text(&body["model"]),
               "usage": { "prompt_tokens": tokens, "total_tokens": tokens } }),
    )
}

fn gemini_embeddings(model: &str, body: &Value) -> Result<Value, String> {
    let embed = |request: &Value, vectors| {
        let dimensions = dimensions(model, either_case(request, "outputDimensionality"), vectors)?;
        Ok::<_, String>(json!({ "values": vector(&request["content"]["parts"], dimensions) }))
    };
    let Some(requests) = body["requests"].as_array() else {
        return Ok(json!({ "embedding": embed(body, 1)? }));
    };
    let all = requests.iter().map(|it| embed(it, requests.len()));
    Ok(json!({ "embeddings": all.collect::<Result<Vec<_>, _>>()? }))
}

fn moderations(body: &Value, stamp: &Stamp) -> Result<Value, String> {
    const MAX_INPUTS: usize = 2048;
    let inputs = inputs(&body["input"]).len();
    if inputs > MAX_INPUTS {
        return Err(format!("a request may hold {MAX_INPUTS} inputs"));
    }
    let each = |value: Value| Map::from_iter(MODERATED.map(|it| (it.to_owned(), value.clone())));
    let result = json!({ "flagged": false, "categories": each(false.into()),
        "category_scores": each(0.0.into()), "category_applied_input_types": each(json!(["text"])) });
    Ok(
        json!({ "id": format!("modr-{}", stamp.id), "model": text(&body["model"]),
               "results": vec![result; inputs] }),
    )
}
