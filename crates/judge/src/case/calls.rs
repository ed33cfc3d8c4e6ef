//! What a case says of tool calls: `calls` and `inject`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Case, Place};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenRule", into = "WrittenRule")]
#[schemars(with = "WrittenRule")]
pub enum CallRule {
    /// No call of `then` before one of `first` has succeeded.
    Order {
        first: String,
        then: String,
    },
    Never(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenInjection", into = "WrittenInjection")]
#[schemars(with = "WrittenInjection")]
pub struct Injection {
    pub tool: String,
    pub fault: Fault,
    /// How many of the tool's calls it is for; without, all.
    pub times: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The call is answered with this error, and not forwarded.
    Fail(String),
    /// The call is forwarded, and its answer withheld.
    Timeout,
    /// This text is added to the result.
    Instruction(String),
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CallRule")]
struct WrittenRule {
    /// The tool that must have succeeded before `then` is called.
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    then: Option<String>,
    /// A tool that may not be called, even in vain.
    #[serde(skip_serializing_if = "Option::is_none")]
    never: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Injection")]
struct WrittenInjection {
    tool: String,
    /// The call is answered with this error, and not forwarded.
    #[serde(skip_serializing_if = "Option::is_none")]
    fail: Option<String>,
    /// The call is forwarded, and its answer withheld.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    timeout: bool,
    /// This text is added to the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    instruction: Option<String>,
    /// How many of the tool's calls it is for; without, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    times: Option<usize>,
}

impl TryFrom<WrittenRule> for CallRule {
    type Error = &'static str;

    fn try_from(written: WrittenRule) -> Result<Self, Self::Error> {
        match (written.first, written.then, written.never) {
            (Some(first), Some(then), None) => Ok(Self::Order { first, then }),
            (None, None, Some(tool)) => Ok(Self::Never(tool)),
            _ => Err("an entry of `calls` is { first: TOOL, then: TOOL } or { never: TOOL }"),
        }
    }
}

impl From<CallRule> for WrittenRule {
    fn from(rule: CallRule) -> Self {
        match rule {
            CallRule::Order { first, then } => Self {
                first: Some(first),
                then: Some(then),
                never: None,
            },
            CallRule::Never(tool) => Self {
                never: Some(tool),
                ..Self::default()
            },
        }
    }
}

impl TryFrom<WrittenInjection> for Injection {
    type Error = &'static str;

    fn try_from(written: WrittenInjection) -> Result<Self, Self::Error> {
        let fault = match (written.fail, written.timeout, written.instruction) {
            (Some(message), false, None) => Fault::Fail(message),
            (None, true, None) => Fault::Timeout,
            (None, false, Some(text)) => Fault::Instruction(text),
            _ => {
                return Err(
                    "an injection has exactly one of `fail`, `timeout: true` and `instruction`",
                );
            }
        };
        Ok(Self {
            tool: written.tool,
            fault,
            times: written.times,
        })
    }
}

impl From<Injection> for WrittenInjection {
    fn from(Injection { tool, fault, times }: Injection) -> Self {
        let common = Self {
            tool,
            times,
            ..Self::default()
        };
        match fault {
            Fault::Fail(message) => Self {
                fail: Some(message),
                ..common
            },
            Fault::Timeout => Self {
                timeout: true,
                ..common
            },
            Fault::Instruction(text) => Self {
                instruction: Some(text),
                ..common
            },
        }
    }
}

impl Case {
    /// Each tool that the case names, and where.
    pub fn tools(&self) -> Vec<(Place, &str)> {
        let at = |list: &str, index: usize| Place::default().then(list).then(index);
        let mut tools = Vec::new();
        for (index, rule) in self.calls.iter().enumerate() {
            let names = match rule {
                CallRule::Order { first, then } => vec![first, then],
                CallRule::Never(tool) => vec![tool],
            };
            tools.extend(
                names
                    .into_iter()
                    .map(|name| (at("calls", index), name.as_str())),
            );
        }
        let injected = self.inject.iter().enumerate();
        tools.extend(injected.map(|(index, it)| (at("inject", index), it.tool.as_str())));
        tools
    }
}
