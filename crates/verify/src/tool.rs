//! A tool as its server lists it, and the hints that it declares.

use serde_json::{Map, Value, json};

pub type Arguments = Map<String, Value>;

pub struct Tool {
    pub name: String,
    pub annotations: Value,
    pub schema: Value,
    pub is_task: bool,
    /// From `--args`: each set overrides what is made from the schema.
    pub given: Vec<Arguments>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    ReadOnly,
    NotDestructive,
    Idempotent,
    ClosedWorld,
}

impl Hint {
    pub fn describe(self) -> &'static str {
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
    pub fn new(listed: &Value) -> Self {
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
    pub fn hints(&self) -> Vec<Hint> {
        let (annotations, writes) = (&self.annotations, !self.is_read_only());
        let hints = [
            (Hint::ReadOnly, !writes),
            (
                Hint::NotDestructive,
                writes && annotations["destructiveHint"] == false,
            ),
            (
                Hint::Idempotent,
                writes && annotations["idempotentHint"] == true,
            ),
            (Hint::ClosedWorld, annotations["openWorldHint"] == false),
        ];
        hints
            .into_iter()
            .filter_map(|(hint, is_declared)| is_declared.then_some(hint))
            .collect()
    }
}
