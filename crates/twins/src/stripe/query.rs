//! Stripe's search language.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use serde_json::Value;

use super::error::{Error, Result};
use super::kinds::Kind;
use super::object::Fields;
use super::store::Filter;

const MAX_CLAUSES: usize = 10;
const LEAST_SUBSTRING: usize = 3;

/// Matched word by word, or by substring. Other text is matched whole.
const PROSE: [&str; 6] = ["description", "email", "name", "number", "phone", "url"];
const NUMERIC: [&str; 6] = [
    "amount",
    "canceled_at",
    "created",
    "exp_month",
    "exp_year",
    "total",
];

/// The longer operators come first.
const COMPARISONS: [(&str, &[Ordering]); 6] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
    (":", &[Equal]),
    ("=", &[Equal]),
];

pub(super) struct Query {
    kind: &'static Kind,
    clauses: Vec<Clause>,
    joined_by_or: bool,
}

struct Clause {
    negated: bool,
    /// A dotted path, or `metadata.` and a whole key.
    field: String,
    test: Comparison,
}

enum Comparison {
    Null,
    Equals(String),
    Contains(String),
    Compares(&'static [Ordering], i64),
}

impl Query {
    pub fn parse(kind: &'static Kind, text: &str) -> Result<Self> {
        let mut rest = text.trim();
        let mut clauses = vec![Clause::parse(kind, &mut rest)?];
        let mut joined_by_or = None;
        while !rest.is_empty() {
            rest = rest.trim_start();
            let (word, following) = rest.split_once(char::is_whitespace).unwrap_or_default();
            let is_or = word.eq_ignore_ascii_case("or");
            if is_or || word.eq_ignore_ascii_case("and") {
                rest = following.trim_start();
            }
            if *joined_by_or.get_or_insert(is_or) != is_or {
                return Err(invalid("AND and OR cannot be mixed"));
            }
            if clauses.len() == MAX_CLAUSES {
                return Err(invalid(&format!("it can have up to {MAX_CLAUSES} clauses")));
            }
            clauses.push(Clause::parse(kind, &mut rest)?);
        }
        Ok(Self {
            kind,
            clauses,
            joined_by_or: joined_by_or == Some(true),
        })
    }

    pub fn matches(&self, object: &Value) -> bool {
        let holds = |clause: &Clause| clause.holds(object) != clause.negated;
        if self.joined_by_or {
            self.clauses.iter().any(holds)
        } else {
            self.clauses.iter().all(holds)
        }
    }

    /// Index filters that every match passes.
    pub fn filters(&self) -> Vec<Filter> {
        let keys = self.clauses.iter().map(|clause| match &clause.test {
            Comparison::Equals(text) if !clause.negated => {
                word_keys(self.kind, &clause.field, text).collect()
            }
            _ => Vec::new(),
        });
        if self.joined_by_or {
            let one_of_each: Option<Filter> = keys.map(|mut keys| keys.pop()).collect();
            one_of_each.into_iter().collect()
        } else {
            keys.flatten().map(|key| vec![key]).collect()
        }
    }
}

impl Clause {
    fn parse(kind: &Kind, rest: &mut &str) -> Result<Self> {
        let negated = eat(rest, "-");
        let field = parse_field(kind, rest)?;
        let is_numeric = is_numeric(&field);
        let test = if eat(rest, "~") {
            let part = quoted(rest)?.to_lowercase();
            if !PROSE.contains(&field.as_str()) || part.chars().count() < LEAST_SUBSTRING {
                return Err(invalid(&format!(
                    "~ needs a string field and at least {LEAST_SUBSTRING} characters"
                )));
            }
            Comparison::Contains(part)
        } else {
            let (_, accepted) = COMPARISONS
                .into_iter()
                .find(|(operator, _)| eat(rest, operator))
                .filter(|(_, accepted)| is_numeric || *accepted == [Equal])
                .ok_or_else(|| invalid(&format!("`{field}` lacks an operator that suits it")))?;
            *rest = rest.trim_start();
            let is_quoted = rest.starts_with(['"', '\'']);
            let value = if is_quoted {
                quoted(rest)?
            } else {
                take_while(rest, |c| !c.is_whitespace()).into()
            }
            .to_lowercase();
            match value.parse() {
                _ if !is_quoted && value == "null" => Comparison::Null,
                Ok(number) if is_numeric => Comparison::Compares(accepted, number),
                _ if is_numeric => return Err(invalid(&format!("`{field}` takes a whole number"))),
                _ if is_quoted => Comparison::Equals(value),
                _ => return Err(invalid("strings need quotes")),
            }
        };
        Ok(Self {
            negated,
            field,
            test,
        })
    }

    fn holds(&self, object: &Value) -> bool {
        match (&self.test, searched_text(object, &self.field)) {
            (Comparison::Null, text) => text.is_none(),
            (_, None) => false,
            (Comparison::Contains(part), Some(text)) => text.contains(part),
            (Comparison::Compares(accepted, bound), Some(text)) => text
                .parse()
                .is_ok_and(|number: i64| accepted.contains(&number.cmp(bound))),
            (Comparison::Equals(wanted), Some(text)) if PROSE.contains(&self.field.as_str()) => {
                let mut words = text.split_whitespace();
                !wanted.trim().is_empty()
                    && wanted
                        .split_whitespace()
                        .all(|wanted| words.any(|word| word == wanted))
            }
            (Comparison::Equals(wanted), Some(text)) => text == *wanted,
        }
    }
}

/// The index keys under which a search finds `object`.
pub(super) fn index_keys(kind: &Kind, object: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    if kind.searchable.is_empty() {
        return keys;
    }
    let own = kind
        .searchable
        .iter()
        .filter(|field| !is_numeric(field))
        .map(|&field| field.to_owned());
    let metadata = object["metadata"].as_object().into_iter().flatten();
    for field in own.chain(metadata.map(|(key, _)| format!("metadata.{key}"))) {
        if let Some(text) = searched_text(object, &field) {
            keys.extend(word_keys(kind, &field, &text));
        }
    }
    keys
}

fn word_keys(kind: &Kind, field: &str, text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace()
        .map(move |word| format!("{} {field}:{word}", kind.name))
}

fn is_numeric(field: &str) -> bool {
    !field.starts_with("metadata.")
        && field
            .rsplit('.')
            .next()
            .is_some_and(|last| NUMERIC.contains(&last))
}

/// A field as a search sees it: in lower case, or absent.
fn searched_text(object: &Value, field: &str) -> Option<String> {
    let value = match (field, field.strip_prefix("metadata.")) {
        (_, Some(key)) => &object["metadata"][key],
        // "false" means refunded in part; a charge without refunds is null.
        ("refunded", _) if object.int("amount_refunded") == 0 => return None,
        ("subscription", _) => object.at("parent.subscription_details.subscription"),
        _ => object.at(field),
    };
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.to_lowercase()),
        other => Some(other.to_string()),
    }
}

fn parse_field(kind: &Kind, rest: &mut &str) -> Result<String> {
    let name = take_while(rest, |c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    if name == "metadata" && eat(rest, "[") {
        let field = format!("metadata.{}", quoted(rest)?);
        eat(rest, "]")
            .then_some(field)
            .ok_or_else(|| invalid("a ] is missing"))
    } else if name == "created" || kind.searchable.contains(&name) {
        Ok(name.into())
    } else {
        Err(invalid(&format!(
            "`{name}` is not a search field of a {}",
            kind.name
        )))
    }
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix)
        .map(|following| *rest = following)
        .is_some()
}

fn take_while<'a>(rest: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let (taken, following) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = following;
    taken
}

fn quoted(rest: &mut &str) -> Result<String> {
    let mut chars = rest.chars();
    let quote = chars
        .next()
        .filter(|c| matches!(c, '"' | '\''))
        .ok_or_else(|| invalid("strings need quotes"))?;
    let mut text = String::new();
    while let Some(c) = chars.next() {
        if c == quote {
            *rest = chars.as_str();
            return Ok(text);
        }
        text.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    Err(invalid("a quote is not closed"))
}

fn invalid(why: &str) -> Error {
    Error::invalid(format!("Invalid search query: {why}.")).param("query")
}
