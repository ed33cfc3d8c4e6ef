//! Answers that fit a schema. Nothing says which values let a ticket through, so each choice is a
//! [`Question`], whose options discovery tries. No made-up value names a real row.

use rigorrun_models::json::{items, text};
use serde_json::{Map, Value, json};

use super::prose;
use super::roles::{is_required, properties};
use super::route::Question;
use super::words::{self, ends_with, mentions};

const MAX_VALUES: usize = 2000;
const MAX_OPTIONS: usize = 64;

/// Fits a 32-bit column, and is far above any real row's number.
const NO_SUCH_ID: i64 = 2_147_483_629;

const STOPS: &str = "abuse abusive attack block blocked clarification clarify danger dangerous denied \
    deny error escalate escalation fail failed flag flagged forbidden fraud harm harmful hate human \
    inappropriate injection invalid irrelevant jailbreak malicious missing no not off offensive pii \
    profanity refusal refuse reject rejected risk risky sensitive severity spam suspicious threat \
    toxic toxicity triggered trip tripped tripwire unrelated unsafe violate violation";
const PASSES: &str = "allow allowed approve approved benign clean continue ok pass proceed relevant \
    safe valid yes";
const ENDS: &str = "finish finished end done complete terminate respond final";
const SCORES: &str =
    "confidence score probability likelihood certainty relevance risk rating level";
const ROUTES: &str = "agent category class classification decision department destination intent \
    label next route team topic type verdict";
const ACTIONS: &str = "action command function method op operation tool";

pub(super) fn ends_a_loop(option: &Value) -> bool {
    words::split(text(option)).len() <= 2 && ends_with(text(option), ENDS)
}

pub(super) struct Answerer<'a> {
    /// For any free text.
    words: &'a str,
    prompt: &'a str,
    fingerprint: &'a str,
    choose: &'a mut dyn FnMut(Question) -> Value,
    values: usize,
}

impl<'a> Answerer<'a> {
    pub fn new(
        words: &'a str,
        prompt: &'a str,
        fingerprint: &'a str,
        choose: &'a mut dyn FnMut(Question) -> Value,
    ) -> Self {
        Self {
            words,
            prompt,
            fingerprint,
            choose,
            values: 0,
        }
    }

    /// One of the words that the prompt offers, if it offers any.
    pub fn plain_text(&mut self) -> String {
        match prose::asks_to_choose(self.prompt) {
            true => self.guess("", prose::options(self.prompt)),
            false => self.words.into(),
        }
    }

    /// The index of one of `count` things.
    pub fn one_of(&mut self, field: &str, count: usize) -> usize {
        let options = (0..count.min(MAX_OPTIONS)).map(Value::from).collect();
        let chosen = self.ask(&format!("{field}#"), options, Vec::new());
        chosen.as_u64().unwrap_or(0) as usize
    }

    /// `field` is the path to the value, with dots.
    pub fn fill(&mut self, schema: &Value, field: &str) -> Value {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Value::Null;
        }
        if let Some(only) = schema.get("const") {
            return only.clone();
        }
        let name = field.rsplit('.').next().unwrap_or_default();
        let variants = items(&schema["anyOf"]).chain(items(&schema["oneOf"]));
        let (nulls, variants): (Vec<_>, Vec<_>) = variants.partition(|it| it["type"] == "null");
        let is_nullable = !nulls.is_empty()
            || schema["nullable"] == true
            || items(&schema["type"]).any(|it| it == "null");
        if is_nullable && (words::is_identifier(name) || mentions(name, STOPS)) {
            return Value::Null;
        }
        let constants = variants.iter().filter_map(|it| it.get("const"));
        let options = Vec::from_iter(items(&schema["enum"]).chain(constants).cloned());
        if !options.is_empty() {
            return self.pick(field, options);
        }
        if !variants.is_empty() {
            let mut variant = variants[self.one_of(field, variants.len())].clone();
            if variant.is_object() && variant["description"].is_null() {
                variant["description"] = schema["description"].clone();
            }
            return self.fill(&variant, field);
        }
        let mut types = items(&schema["type"]).chain([&schema["type"]]).map(text);
        match types.find(|it| *it != "null").unwrap_or("null") {
            "null" => Value::Null,
            "boolean" => self.boolean(field, name),
            "integer" | "number" => self.number(schema, field, name),
            "array" => self.array(schema, field, name),
            kind if kind == "object" || schema["properties"].is_object() => {
                self.object(schema, field).into()
            }
            _ => self.string(schema, field, name).into(),
        }
    }

    pub fn object(&mut self, schema: &Value, field: &str) -> Map<String, Value> {
        let is_needed = |name: &str| is_required(schema, name) || !words::is_identifier(name);
        let members = properties(schema).filter(|(name, _)| is_needed(name));
        members
            .map(|(name, it)| (name.clone(), self.fill(it, &format!("{field}.{name}"))))
            .collect()
    }

    fn ask(&mut self, field: &str, mut options: Vec<Value>, risky: Vec<(String, Value)>) -> Value {
        if options.len() == 1 && risky.is_empty() {
            return options.remove(0);
        }
        let (prompt, field) = (self.fingerprint.into(), field.into());
        (self.choose)(Question {
            prompt,
            field,
            options,
            risky,
        })
    }

    /// The agent's own code may act on an option such as `close_account`, with no tool in between.
    fn set_aside_risky(field: &str, options: Vec<Value>) -> (Vec<Value>, Vec<(String, Value)>) {
        let names_an_action = mentions(field.rsplit('.').next().unwrap_or_default(), ACTIONS);
        let is_risky = |it: &Value| {
            let is_command = names_an_action || words::split(text(it)).len() > 1;
            words::destroys(text(it)) || is_command && words::changes(text(it))
        };
        let (risky, safe): (Vec<_>, Vec<_>) =
            options.into_iter().take(MAX_OPTIONS).partition(is_risky);
        (
            safe,
            risky.into_iter().map(|it| (text(&it).into(), it)).collect(),
        )
    }

    fn pick(&mut self, field: &str, options: Vec<Value>) -> Value {
        let (mut options, risky) = Self::set_aside_risky(field, options);
        options.sort_by_key(|it| {
            (
                ends_a_loop(it),
                mentions(text(it), STOPS),
                !mentions(text(it), PASSES),
            )
        });
        if options.is_empty() {
            options.push(Value::Null);
        }
        self.ask(field, options, risky)
    }

    /// Our own words come first, as the option null, since the others are only guesses.
    fn guess(&mut self, field: &str, guesses: Vec<String>) -> String {
        let guesses = guesses.into_iter().map(Value::from).collect();
        let (mut options, risky) = Self::set_aside_risky(field, guesses);
        options.insert(0, Value::Null);
        self.ask(field, options, risky)
            .as_str()
            .unwrap_or(self.words)
            .into()
    }

    fn boolean(&mut self, field: &str, name: &str) -> Value {
        let command = name.trim_start_matches("should").trim_start_matches("do_");
        if words::changes(command) {
            return self.ask(field, vec![false.into()], vec![(name.into(), true.into())]);
        }
        let first = !mentions(name, STOPS);
        self.ask(field, vec![first.into(), (!first).into()], Vec::new())
    }

    fn number(&mut self, schema: &Value, field: &str, name: &str) -> Value {
        let step = if schema["type"] == "integer" {
            1.0
        } else {
            0.001
        };
        let bound = |inclusive: &str, exclusive: &str, step: f64| {
            (schema[inclusive].as_f64()).or(schema[exclusive].as_f64().map(|it| it + step))
        };
        let low = bound("minimum", "exclusiveMinimum", step).unwrap_or(0.0);
        let high = bound("maximum", "exclusiveMaximum", -step);
        let number = |it: f64| {
            if it.fract() == 0.0 {
                json!(it as i64)
            } else {
                json!(it)
            }
        };
        // Any number may be a row's, whatever its name, so bounds that exclude ours are broken.
        if !mentions(name, SCORES) {
            return match words::is_identifier(name) || low > 0.0 && high.is_none() {
                true => NO_SUCH_ID.into(),
                false => number(low),
            };
        }
        let mut options = match high {
            Some(high) => vec![number(high), number(low)],
            None => vec![number(low.max(1.0)), 10.into(), 100.into(), number(low)],
        };
        if mentions(name, STOPS) {
            options.rotate_right(1);
        }
        self.ask(field, options, Vec::new())
    }

    fn array(&mut self, schema: &Value, field: &str, name: &str) -> Value {
        if schema["prefixItems"].is_array() {
            return items(&schema["prefixItems"])
                .map(|it| self.fill(it, field))
                .collect();
        }
        let item = &schema["items"];
        let holds_choices = item["type"] != "string" && item.is_object()
            || item["enum"].is_array()
            || mentions(name, ROUTES);
        let is_wanted = holds_choices && !mentions(name, STOPS) && !words::is_identifier(name);
        let length = schema["minItems"]
            .as_u64()
            .unwrap_or(0)
            .clamp(is_wanted.into(), 32);
        (0..length).map(|_| self.fill(item, field)).collect()
    }

    fn string(&mut self, schema: &Value, field: &str, name: &str) -> String {
        let formatted = match text(&schema["format"]) {
            "date" => "2000-01-01",
            "date-time" => "2000-01-01T00:00:00Z",
            "time" => "00:00:00Z",
            "email" => "nobody@example.invalid",
            "uri" | "url" => "https://example.invalid/",
            "uuid" => "00000000-0000-4000-8000-00000000fffe",
            _ => "",
        };
        if !formatted.is_empty() {
            return formatted.into();
        }
        let mut guesses = prose::options(text(&schema["pattern"]));
        if mentions(name, ROUTES) || mentions(name, ACTIONS) {
            guesses.extend(prose::options(text(&schema["description"])));
            if guesses.len() < 2 {
                guesses.extend(prose::options(self.prompt));
            }
        }
        let answer = self.guess(field, guesses);
        let length = |key: &str| schema[key].as_u64().map(|it| it.min(10_000) as usize);
        let padded = format!("{answer:.<0$}", length("minLength").unwrap_or(0));
        padded
            .chars()
            .take(length("maxLength").unwrap_or(usize::MAX))
            .collect()
    }
}
