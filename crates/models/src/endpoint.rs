//! What a path asks for. Only its ending counts, since clients and gateways differ in the rest.

use crate::format::Format;
use crate::services::Service;

#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    Generate {
        format: Format,
        /// Empty unless the path names it.
        model: String,
        /// The path itself asks for a stream.
        stream: bool,
    },
    Service(Service),
}

impl Endpoint {
    pub fn of_path(path: &str) -> Option<Self> {
        let path = path.replace("%3A", ":").replace("%3a", ":");
        let segments = Vec::from_iter(path.split('/').filter(|it| !it.is_empty()));
        let generate = |format, model: &str, stream| {
            let model = model.into();
            Some(Self::Generate {
                format,
                model,
                stream,
            })
        };
        let (model, method) = segments.last()?.rsplit_once(':').unwrap_or_default();
        let service = match (&segments[..], method) {
            (_, "generateContent") => return generate(Format::Gemini, model, false),
            (_, "streamGenerateContent") => return generate(Format::Gemini, model, true),
            // Anthropic's models on Vertex AI.
            (_, "rawPredict" | "streamRawPredict") => {
                return generate(Format::Messages, model, false);
            }
            ([.., "chat", "completions"], _) => return generate(Format::Chat, "", false),
            ([.., "responses"], _) => return generate(Format::Responses, "", false),
            ([.., "messages"], _) => return generate(Format::Messages, "", false),
            (_, "countTokens") => Service::TokenCount(Format::Gemini),
            ([.., "messages", "count_tokens"], _) => Service::TokenCount(Format::Messages),
            ([.., "responses", "input_tokens"], _) => Service::TokenCount(Format::Responses),
            (_, "embedContent" | "batchEmbedContents") => Service::GeminiEmbeddings(model.into()),
            ([.., "embeddings"], _) => Service::Embeddings,
            ([.., "moderations"], _) => Service::Moderations,
            ([.., "conversations"], _) => Service::Conversation(None),
            ([.., "conversations", id], _) => Service::Conversation(Some((*id).into())),
            ([.., "conversations", _, "items"], _) => Service::ConversationItems,
            ([.., "models"], _) => Service::Models,
            ([.., "models", name], _) => Service::Model((*name).into()),
            _ => return None,
        };
        Some(Self::Service(service))
    }
}
