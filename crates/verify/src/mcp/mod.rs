//! Calling the tools of a server that may misbehave.

mod answers;
mod client;
mod crash;
mod reply;
mod stdio;

pub use client::{SandboxClient, ServerFailure};
pub use reply::ToolResult;
