//! As much of MCP as it takes to call every tool of a server that may misbehave.

mod answers;
mod client;
mod reply;
mod stdio;

use serde_json::{Value, json};

pub use client::{SandboxClient, ServerFailure};
pub use reply::Reply;

use crate::reach::Arguments;

pub struct Tool {
    pub name: String,
    pub annotations: Value,
    pub schema: Value,
    pub is_task: bool,
    /// From `--args`: each set overrides what is made from the schema.
    pub given: Vec<Arguments>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    ReadOnly,
    NotDestructive,
    Idempotent,
    ClosedWorld,
}

impl Claim {
    pub fn hint(self) -> &'static str {
        match self {
            Self::ReadOnly => "readOnlyHint is true",
            Self::NotDestructive => "destructiveHint is false",
            Self::Idempotent => "idempotentHint is true",
            Self::ClosedWorld => "openWorldHint is false",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::NotDestructive => "not destructive",
            Self::Idempotent => "idempotent",
            Self::ClosedWorld => "closed world",
        }
    }
}

impl Tool {
    fn new(listed: &Value) -> Self {
        let annotations = Some(&listed["annotations"]).filter(|it| it.is_object());
        Self {
            name: listed["name"].as_str().unwrap_or_default().into(),
            annotations: annotations.cloned().unwrap_or(json!({})),
            schema: listed["inputSchema"].clone(),
            is_task: listed["execution"]["taskSupport"] == "required",
            given: Vec::new(),
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.annotations["readOnlyHint"] == true
    }

    /// The specification gives the two middle hints a meaning only where a tool is not read-only.
    pub fn claims(&self) -> Vec<Claim> {
        let (hints, writes) = (&self.annotations, !self.is_read_only());
        let claims = [
            (Claim::ReadOnly, !writes),
            (
                Claim::NotDestructive,
                writes && hints["destructiveHint"] == false,
            ),
            (Claim::Idempotent, writes && hints["idempotentHint"] == true),
            (Claim::ClosedWorld, hints["openWorldHint"] == false),
        ];
        claims
            .into_iter()
            .filter(|it| it.1)
            .map(|it| it.0)
            .collect()
    }
}
