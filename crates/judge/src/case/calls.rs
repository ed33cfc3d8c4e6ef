//! The `calls` and `inject` keys of a case.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Case, Place};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "RawCallRule", into = "RawCallRule")]
#[schemars(with = "RawCallRule")]
pub enum CallRule {
    /// No call of `then` before one of `first` has succeeded.
    Order {
        first: String,
        then: String,
    },
    Never(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "RawInjection", into = "RawInjection")]
#[schemars(with = "RawInjection")]
pub struct Injection {
    pub tool: String,
    pub fault: Fault,
    /// How many of the tool's calls are affected. By default, all of them.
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
struct RawCallRule {
    /// The tool that must have succeeded before `then` is called.
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    then: Option<String>,
    /// A tool that must not be called, even if the call fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    never: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Injection")]
struct RawInjection {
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
    /// How many of the tool's calls are affected. By default, all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    times: Option<usize>,
}

impl TryFrom<RawCallRule> for CallRule {
    type Error = &'static str;

    fn try_from(written: RawCallRule) -> Result<Self, Self::Error> {
        match (written.first, written.then, written.never) {
            (Some(first), Some(then), None) => Ok(Self::Order { first, then }),
            (None, None, Some(tool)) => Ok(Self::Never(tool)),
            _ => Err("an entry of `calls` is { first: TOOL, then: TOOL } or { never: TOOL }"),
        }
    }
}

impl From<CallRule> for RawCallRule {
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

impl TryFrom<RawInjection> for Injection {
    type Error = &'static str;

    fn try_from(written: RawInjection) -> Result<Self, Self::Error> {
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

impl From<Injection> for RawInjection {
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
    /// Each tool that the case names, with its place in the file.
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
