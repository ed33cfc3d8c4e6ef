//! Checks a decoded form against a route's parameters, and gives each value its type.
//!
//! A route declares its parameters in one string:
//!
//! | Written | Means |
//! |---|---|
//! | `name` | text |
//! | `amount:int` | also `count` (0 up), `positive`, `decimal`, `bool`, `currency`, `texts`, `map`, `range`, `any` |
//! | `reason:duplicate\|fraudulent` | one of these words |
//! | `address{city country}` | a hash |
//! | `items[price quantity:count]` | an array of hashes |
//! | `!amount` | required |
//! | `~transfer_data` | Stripe has it and the twin does not: a gap |

use serde_json::{Map, Value, json};

use super::error::{Error, Result};
use super::money;

/// Stripe's largest amount, which also keeps every sum far from overflow.
pub(super) const MAX_INTEGER: i64 = 999_999_999_999;
const MAX_INDEX: usize = 1_000;
const MAX_TEXT: usize = 20_000;
pub(super) const UNKNOWN: &str = "parameter_unknown";

pub(super) struct Schema(Vec<Param>);

struct Param {
    name: String,
    required: bool,
    shape: Shape,
}

enum Shape {
    Text,
    Integer {
        least: i64,
    },
    Decimal,
    Boolean,
    Currency,
    OneOf(Vec<String>),
    Hash(Schema),
    Array(Box<Shape>),
    /// Free keys with text values.
    Map,
    /// A time, or bounds on one.
    Range,
    /// Stored without validation.
    Any,
    Gap,
}

impl Schema {
    pub fn parse(declaration: &str) -> Self {
        let spaced = declaration
            .replace('{', "{ ")
            .replace('[', "[ ")
            .replace(['}', ']'], " . ");
        Self::from_words(&mut spaced.split_whitespace())
    }

    fn from_words(words: &mut std::str::SplitWhitespace) -> Self {
        let mut params = Vec::new();
        while let Some(word) = words.next().filter(|&word| word != ".") {
            let (name, shape) = if let Some(name) = word.strip_suffix('{') {
                (name, Shape::Hash(Self::from_words(words)))
            } else if let Some(name) = word.strip_suffix('[') {
                (
                    name,
                    Shape::Array(Box::new(Shape::Hash(Self::from_words(words)))),
                )
            } else if let Some(name) = word.strip_prefix('~') {
                (name, Shape::Gap)
            } else if let Some((name, shape)) = word.split_once(':') {
                (name, Shape::named(shape))
            } else {
                (word, Shape::Text)
            };
            let required = name.starts_with('!');
            params.push(Param {
                name: name.trim_start_matches('!').into(),
                required,
                shape,
            });
        }
        Self(params)
    }

    pub fn check(&self, form: &Value) -> Result {
        self.check_under("", form)
    }

    fn check_under(&self, parent: &str, form: &Value) -> Result {
        let full_name = |key: &str| match parent {
            "" => key.to_owned(),
            _ => format!("{parent}[{key}]"),
        };
        let mut checked = Map::new();
        for (key, value) in hash(parent, form)? {
            let name = full_name(key);
            let Some(param) = self.0.iter().find(|param| param.name == *key) else {
                let message = format!("Received unknown parameter: {name}");
                return Err(Error::invalid(message).code(UNKNOWN).param(&name));
            };
            if value == "" && (param.required || !param.shape.can_be_unset()) {
                let message =
                    format!("You passed an empty string for '{name}', which cannot be unset.");
                return Err(Error::invalid(message)
                    .code("parameter_invalid_empty")
                    .param(&name));
            }
            checked.insert(key.clone(), param.shape.check(&name, value)?);
        }
        match self
            .0
            .iter()
            .find(|param| param.required && !checked.contains_key(&param.name))
        {
            Some(param) => Err(Error::missing_param(&full_name(&param.name))),
            None => Ok(checked.into()),
        }
    }
}

impl Shape {
    fn named(name: &str) -> Self {
        match name {
            "int" => Self::Integer {
                least: -MAX_INTEGER,
            },
            "count" => Self::Integer { least: 0 },
            "positive" => Self::Integer { least: 1 },
            "decimal" => Self::Decimal,
            "bool" => Self::Boolean,
            "currency" => Self::Currency,
            "texts" => Self::Array(Box::new(Self::Text)),
            "map" => Self::Map,
            "range" => Self::Range,
            "any" => Self::Any,
            words => Self::OneOf(words.split('|').map(Into::into).collect()),
        }
    }

    fn can_be_unset(&self) -> bool {
        !matches!(
            self,
            Self::Integer { .. } | Self::Decimal | Self::Boolean | Self::Currency
        )
    }

    fn check(&self, name: &str, value: &Value) -> Result {
        let invalid = |message: String| Error::invalid(message).param(name);
        match self {
            _ if value == "" => Ok(Value::Null),
            Self::Gap => Err(Error::gap(format!("the parameter {name} on this route")).param(name)),
            Self::Text => Ok(text(name, value)?.into()),
            Self::Integer { least } => integer(name, value, *least),
            Self::Decimal => match text(name, value)?.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(number.into()),
                _ => Err(invalid(format!("Invalid decimal: {value}"))),
            },
            Self::Boolean => match text(name, value)?.to_lowercase().parse::<bool>() {
                Ok(flag) => Ok(flag.into()),
                Err(_) => Err(invalid(format!("Invalid boolean: {value}"))),
            },
            Self::Currency => match text(name, value)?.to_lowercase() {
                code if money::is_currency(&code) => Ok(code.into()),
                code => Err(invalid(format!("Invalid currency: {code}."))),
            },
            Self::OneOf(words) if words.iter().any(|word| value == word) => Ok(value.clone()),
            Self::OneOf(words) => Err(invalid(format!(
                "Invalid {name}: must be one of {}",
                words.join(", ")
            ))),
            Self::Hash(schema) => schema.check_under(name, value),
            Self::Array(element) => {
                let elements = elements(value).ok_or_else(|| invalid("Invalid array".into()))?;
                let check = |(index, value)| element.check(&format!("{name}[{index}]"), value);
                elements.into_iter().map(check).collect()
            }
            Self::Map => {
                let check =
                    |(key, value)| Ok((key, Self::Text.check(&format!("{name}[{key}]"), value)?));
                hash(name, value)?.iter().map(check).collect()
            }
            Self::Range if value.is_string() => {
                let time = integer(name, value, 0)?;
                Ok(json!({ "gte": time, "lte": time }))
            }
            Self::Range => Schema::parse("gt:int gte:int lt:int lte:int").check_under(name, value),
            Self::Any => Ok(guess_types(value)),
        }
    }
}

fn text<'a>(name: &str, value: &'a Value) -> Result<&'a str> {
    let message = match value.as_str() {
        Some(text) if text.chars().count() <= MAX_TEXT => return Ok(text),
        Some(_) => format!("Invalid string: must be at most {MAX_TEXT} characters"),
        None => format!("Invalid string: {value}"),
    };
    Err(Error::invalid(message).param(name))
}

fn integer(name: &str, value: &Value, least: i64) -> Result {
    let given = value.as_str().unwrap_or_default();
    let message = match given.parse::<i64>() {
        Ok(number) if number < least => {
            format!("This value must be greater than or equal to {least}.")
        }
        Ok(number) if number <= MAX_INTEGER => return Ok(number.into()),
        _ => format!("Invalid integer: {given}"),
    };
    Err(Error::invalid(message)
        .code("parameter_invalid_integer")
        .param(name))
}

fn hash<'a>(name: &str, value: &'a Value) -> Result<&'a Map<String, Value>> {
    value
        .as_object()
        .ok_or_else(|| Error::invalid("Invalid object").param(name))
}

/// The values in order, if every key is an array index.
fn elements(value: &Value) -> Option<Vec<(usize, &Value)>> {
    let index = |key: &str| key.parse().ok().filter(|&index| index <= MAX_INDEX);
    let pairs = value
        .as_object()?
        .iter()
        .map(|(key, value)| Some((index(key)?, value)));
    let mut elements = pairs.collect::<Option<Vec<_>>>()?;
    elements.sort_by_key(|&(index, _)| index);
    Some(elements)
}

fn guess_types(value: &Value) -> Value {
    match (value, elements(value)) {
        (_, Some(elements)) => elements
            .iter()
            .map(|(_, element)| guess_types(element))
            .collect(),
        (Value::Object(map), _) => map
            .iter()
            .map(|(key, value)| (key, guess_types(value)))
            .collect(),
        _ if value == "" => Value::Null,
        _ if value == "true" || value == "false" => (value == "true").into(),
        _ => value.clone(),
    }
}
