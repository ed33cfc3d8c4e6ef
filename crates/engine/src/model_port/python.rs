//! Reads a value as Python prints it, which is how some frameworks pass on a tool's result.

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 64;

/// An instance such as `Order(id=7)`, or Pydantic's `id=7 paid=True`, becomes an object.
pub(super) fn parse(text: &str) -> Option<Value> {
    let mut parser = Parser {
        rest: text,
        depth: 0,
    };
    let mut fields = Map::new();
    while let Some(name) = parser.keyword() {
        fields.insert(name.into(), parser.value()?);
    }
    let value = if fields.is_empty() {
        parser.value()?
    } else {
        fields.into()
    };
    parser.rest.trim().is_empty().then_some(value)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, symbol: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(symbol);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// A name or a number.
    fn word(&mut self) -> &'a str {
        let start = self.rest.trim_start();
        let end = start.find(|it: char| !it.is_alphanumeric() && !"_.+-".contains(it));
        let (word, rest) = start.split_at(end.unwrap_or(start.len()));
        self.rest = rest;
        word
    }

    fn keyword(&mut self) -> Option<&'a str> {
        let before = self.rest;
        let name = self.word();
        if !name.is_empty() && self.eat('=') {
            return Some(name);
        }
        self.rest = before;
        None
    }

    fn value(&mut self) -> Option<Value> {
        self.depth += 1;
        let value = (self.depth <= MAX_DEPTH).then(|| self.nested_value())?;
        self.depth -= 1;
        value
    }

    fn nested_value(&mut self) -> Option<Value> {
        let word = self.word();
        if matches!(word, "" | "b") && self.rest.starts_with(['\'', '"']) {
            return self.string().map(Value::from);
        }
        match word {
            "" if self.eat('[') => self.members(']').map(|it| it.0.into()),
            "" if self.eat('(') => self.members(')').map(|it| it.0.into()),
            "" if self.eat('{') => self.members('}').map(|(set, dict)| match set.is_empty() {
                true => dict.into(),
                false => set.into(),
            }),
            "" if self.eat('<') => self.opaque(),
            "" => None,
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "None" | "nan" | "inf" | "-inf" => Some(Value::Null),
            name if self.eat('(') => self
                .members(')')
                .map(|(list, named)| instance(name, list, named)),
            // A time zone, such as `datetime.timezone.utc`.
            name if name.starts_with("datetime.") => Some(name.into()),
            number => number.parse().ok().map(Value::Number),
        }
    }

    /// The bare values and the named ones, up to `close`.
    fn members(&mut self, close: char) -> Option<(Vec<Value>, Map<String, Value>)> {
        let (mut list, mut named) = (Vec::new(), Map::new());
        while !self.eat(close) {
            let keyword = self.keyword();
            let value = self.value()?;
            if let Some(name) = keyword {
                named.insert(name.into(), value);
            } else if self.eat(':') {
                let key = match value {
                    Value::String(key) => key,
                    Value::Array(_) | Value::Object(_) => named.len().to_string(),
                    other => other.to_string(),
                };
                named.insert(key, self.value()?);
            } else {
                list.push(value);
            }
            if !self.eat(',') && !self.rest.trim_start().starts_with(close) {
                return None;
            }
        }
        Some((list, named))
    }

    /// An enum's `<Status.OPEN: 'open'>` is its value, and anything else is its text.
    fn opaque(&mut self) -> Option<Value> {
        let (inner, rest) = self.rest.split_once('>')?;
        self.rest = rest;
        let value = inner.split_once(": ").and_then(|(_, rest)| {
            Parser {
                rest,
                depth: self.depth,
            }
            .value()
        });
        Some(value.unwrap_or_else(|| inner.into()))
    }

    fn string(&mut self) -> Option<String> {
        let mut chars = self.rest.chars();
        let quote = chars.next()?;
        let mut text = String::new();
        loop {
            text.push(match chars.next()? {
                it if it == quote => break,
                '\\' => match chars.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'x' => code_point(&mut chars, 2)?,
                    'u' => code_point(&mut chars, 4)?,
                    'U' => code_point(&mut chars, 8)?,
                    other => other,
                },
                it => it,
            });
        }
        self.rest = chars.as_str();
        Some(text)
    }
}

fn code_point(chars: &mut std::str::Chars, digits: usize) -> Option<char> {
    let code = u32::from_str_radix(&String::from_iter(chars.take(digits)), 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

fn instance(class: &str, mut list: Vec<Value>, named: Map<String, Value>) -> Value {
    let part = |index: usize| list.get(index).and_then(Value::as_u64).unwrap_or(0);
    let date = format!("{:04}-{:02}-{:02}", part(0), part(1), part(2));
    match class {
        "datetime.date" => date.into(),
        "datetime.datetime" => {
            format!("{date}T{:02}:{:02}:{:02}", part(3), part(4), part(5)).into()
        }
        _ if list.is_empty() => named.into(),
        // As in `Decimal('4.50')` and `UUID('…')`.
        _ if list.len() == 1 && named.is_empty() => list.remove(0),
        _ => list.into_iter().chain(named.into_values()).collect(),
    }
}
