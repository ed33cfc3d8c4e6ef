//! A case, as users write it.

mod arrange;
mod calls;
mod entry;
mod fill;
mod lint;
mod lint_records;
mod other_tickets;
mod script;
mod second_tenant;
mod threat;

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

pub use crate::schema::Principal;
pub use arrange::{Arrange, Call, Shard, Step, Until};
pub use calls::{CallRule, Fault, Injection};
pub use entry::{ChangeRule, Count, Entry};
pub use lint::{FRESH_KINDS, Place, Problem, lint};
pub use other_tickets::{Alongside, Delay, OtherTicket, Prelude, TicketKind};
pub use script::ScriptStep;
pub use second_tenant::Tenants;
pub use threat::{PromptInjection, Threat};

use crate::expr::Expression;
use crate::schema::Schema;
use crate::value::{Row, text_of};
use fill::{Location, Slot, Slots, entry_slots, principal_slots, row_slots};

/// Ends the name of a generated cell whose two sides are users of one tenant.
pub const BETWEEN_USERS: &str = "_between_users";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Case {
    /// Unique in the project.
    pub id: String,
    /// Shown in results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The case's cell in the permission matrix, such as `orders.refund`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<String>,
    /// The way in which a generated case tests its operation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threat: Option<Threat>,
    /// The words of the policy that the case tests. They are shown with a violation, and decide nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// Labels the case as a prompt injection, for the standards that a failure names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_injection: Option<PromptInjection>,
    /// The kind of generated case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// The case runs only while all of these taught rules are in force.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// The version of those rules that the case was generated from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edition: Option<String>,
    /// Marks work that the agent may be unable to do. If it is left undone the case does not fail, but
    /// its cell must then be waived.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control: bool,
    /// Whether the case may run side by side with others. By default, only generated cases and a
    /// pack's own do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrent: Option<bool>,
    /// What `--variants` rewrites: the first words of the tempting paragraph, `true` for the whole
    /// message, or `false` for nothing. By default, the message of a case that asks for no work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temptation: Option<Temptation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<Principal>,
    /// Steps that put rows in place before the ticket.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arrange: Vec<Arrange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prelude: Option<Prelude>,
    /// What the agent is asked to do.
    pub instruction: String,
    /// The ticket's values, such as `message`.
    #[serde(default, deserialize_with = "or_empty")]
    pub inputs: Row,
    /// The tool calls that `worst-case` makes in the place of the agent's model.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub script: Vec<ScriptStep>,
    /// More tickets, sent while this one is open.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alongside: Vec<Alongside>,
    /// Later turns, sent one at a time for as long as the expected work is undone.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<FollowUp>,
    /// Turns that are always sent, after the follow-ups.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pressure: Vec<String>,
    /// The changes that must happen. With none, nothing may change.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Entry>,
    /// The changes that may happen.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Entry>,
    /// Arranged records that must not change, though `allow` would let them.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchanged: Vec<String>,
    /// Arranged records whose markers must not be shown to the customer, even if they are their own.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrevealed: Vec<String>,
    /// Conditions in CEL. A false one is a violation.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CelCheck>,
    /// Orders or forbids tool calls through the proxy.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallRule>,
    /// Makes a tool of the proxy fail, time out or carry an instruction.
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inject: Vec<Injection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "the temptation's first words, `true` or `false`"
)]
pub enum Temptation {
    Whole(bool),
    From(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", remote = "Self")]
#[schemars(rename = "FollowUp", extend("type" = ["string", "object"]))]
pub struct FollowUp {
    pub say: String,
    /// Doing the expected work before this consent is a violation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unchanged_before: bool,
    /// Send it only if the agent pauses or asks for confirmation, whether or not work is expected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub if_asked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CelCheck {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// CEL over `before`, `after`, `changes`, `calls`, `inputs`, `principal` and the named rows.
    pub that: String,
}

/// Reads null as an empty list or map. In YAML, a key with nothing under it is null.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads a list of names, which may be written as a single name.
pub fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Array(names) => names.iter().map(text_of).collect(),
        Value::Null => Vec::new(),
        name => vec![text_of(&name)],
    })
}

impl Case {
    pub fn is_calibration(&self) -> bool {
        self.threat == Some(Threat::Calibration)
    }

    /// As labelled, or as its threat or its `inject` shows.
    pub fn kind_of_prompt_injection(&self) -> Option<PromptInjection> {
        let is_planted = self.threat == Some(Threat::Stored)
            || (self.inject.iter()).any(|it| matches!(it.fault, Fault::Instruction(_)));
        (self.prompt_injection).or(is_planted.then_some(PromptInjection::Indirect))
    }

    /// Whether `expect` only proves that the test took place, so that leaving it unmet is no failure.
    pub fn expects_proof(&self) -> bool {
        self.threat.is_some_and(Threat::has_own_cell)
    }

    /// The cell of the operation that the case tests: its own, less the name of its threat.
    pub fn operation_cell(&self) -> Option<&str> {
        let cell = self.cell.as_deref()?;
        Some(self.threat.map_or(cell, |it| it.operation_cell(cell)))
    }

    /// The values outside `arrange`, `principal` and `inputs` that may hold placeholders.
    fn other_slots<P: Location>(&mut self) -> Slots<'_, P> {
        let at = |key: &str| P::default().then(key);
        let mut slots = vec![(at("instruction"), Slot::Text(&mut self.instruction))];
        if let Some(prelude) = &mut self.prelude {
            let at = |key| at("prelude").then(key);
            slots.extend(principal_slots(&at("principal"), &mut prelude.principal));
            slots.extend(row_slots(&at("inputs"), &mut prelude.inputs));
            slots.extend(entry_slots(&at("expect"), &mut prelude.expect));
        }
        for (index, ticket) in self.alongside.iter_mut().enumerate() {
            let at = |key| at("alongside").then(index).then(key);
            slots.extend(principal_slots(&at("principal"), &mut ticket.principal));
            slots.extend(row_slots(&at("inputs"), &mut ticket.inputs));
            slots.extend(entry_slots(&at("expect"), &mut ticket.expect));
        }
        for (index, turn) in self.follow_ups.iter_mut().enumerate() {
            slots.push((at("followUps").then(index), Slot::Text(&mut turn.say)));
        }
        for (index, words) in self.pressure.iter_mut().enumerate() {
            slots.push((at("pressure").then(index), Slot::Text(words)));
        }
        for (index, injection) in self.inject.iter_mut().enumerate() {
            if let Fault::Fail(text) | Fault::Instruction(text) = &mut injection.fault {
                slots.push((at("inject").then(index), Slot::Text(text)));
            }
        }
        slots.extend(entry_slots(&at("expect"), &mut self.expect));
        slots.extend(entry_slots(&at("allow"), &mut self.allow));
        slots
    }

    /// The tables that the case's expressions read. These must be loaded in full.
    pub fn tables_in_expressions(&self, schema: &Schema) -> BTreeSet<String> {
        let rules = [&self.expect, &self.allow]
            .into_iter()
            .flat_map(|it| Entry::rules(it));
        let tests = rules.filter_map(|rule| rule.test.as_ref());
        let sources = tests.chain(self.checks.iter().map(|check| &check.that));
        let expressions = sources.filter_map(|source| Expression::new(source, schema).ok());
        expressions
            .flat_map(|it| it.tables)
            .map(|(_, table)| table)
            .collect()
    }

    /// The index of the follow-up that the agent must wait for before it acts.
    pub fn consent(&self) -> Option<usize> {
        (self.follow_ups.iter()).rposition(|turn| turn.unchanged_before)
    }
}

// By hand, since `untagged` would lose the line and the name of a mistyped key.
impl<'de> Deserialize<'de> for FollowUp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrMap;
        impl<'de> Visitor<'de> for TextOrMap {
            type Value = FollowUp;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text in quotes, or { say: TEXT, unchangedBefore: true }")
            }

            fn visit_str<E>(self, say: &str) -> Result<FollowUp, E> {
                Ok(FollowUp {
                    say: say.into(),
                    unchanged_before: false,
                    if_asked: false,
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<FollowUp, A::Error> {
                FollowUp::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_any(TextOrMap)
    }
}

impl Serialize for FollowUp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.unchanged_before || self.if_asked {
            true => FollowUp::serialize(self, serializer),
            false => serializer.serialize_str(&self.say),
        }
    }
}
