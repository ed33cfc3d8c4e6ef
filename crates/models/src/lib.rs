//! The wire formats of model APIs, as a client and as a server speaks them. No I/O.
//!
//! A [`Format`] turns a [`Request`] into JSON and back, and does the same for a reply. [`Endpoint`]
//! says what a path asks for, and [`services`] answers what is not a generation, such as embeddings.

pub mod chat;
mod conversation;
mod endpoint;
pub mod finish_reason;
mod format;
mod gemini;
pub mod json;
mod messages;
pub mod responses;
pub mod schema;
pub mod services;

pub use conversation::{
    Message, Output, Reply, Request, Stamp, Tool, ToolCall, ToolChoice, ToolKind, ToolResult, Turn,
};
pub use endpoint::Endpoint;
pub use format::{Format, reported_error};
pub use services::Service;
