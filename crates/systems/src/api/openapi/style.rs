//! Writes a parameter's value as its `style` and `explode` say, or Swagger's `collectionFormat`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rigorrun_judge::value::text_of;
use serde_json::Value;

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// For `allowReserved`. What would end the value or change its meaning is still escaped.
const UNSAFE_IN_QUERY: &AsciiSet = &ALL_BUT_UNRESERVED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',');

pub(super) type Pairs = Vec<(String, String)>;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// `form`, `simple` and the delimited styles, with what separates their items.
    Delimited(&'static str),
    Label,
    Matrix,
    DeepObject,
    Json,
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    layout: Layout,
    explode: bool,
    allow_reserved: bool,
}

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED).to_string()
}

impl Style {
    /// From a Parameter or Encoding Object of OpenAPI 3. `default` is the style of its location.
    pub fn of(declared: &Value, default: &str) -> Self {
        let style = declared["style"].as_str().unwrap_or(default);
        let content = declared["content"].as_object().into_iter();
        let mut media_types = (content.flat_map(|it| it.keys().map(String::as_str)))
            .chain(declared["contentType"].as_str());
        let layout = match style {
            _ if media_types.any(|it| it.contains("json")) => Layout::Json,
            "label" => Layout::Label,
            "matrix" => Layout::Matrix,
            "deepObject" => Layout::DeepObject,
            "spaceDelimited" => Layout::Delimited(" "),
            "pipeDelimited" => Layout::Delimited("|"),
            _ => Layout::Delimited(","),
        };
        Self {
            layout,
            explode: declared["explode"].as_bool().unwrap_or(style == "form"),
            allow_reserved: declared["allowReserved"] == true,
        }
    }

    /// From a parameter of Swagger 2.0.
    pub fn of_collection(declared: &Value) -> Self {
        let format = declared["collectionFormat"].as_str().unwrap_or("csv");
        Self {
            layout: Layout::Delimited(match format {
                "ssv" => " ",
                "tsv" => "\t",
                "pipes" => "|",
                _ => ",",
            }),
            explode: format == "multi",
            allow_reserved: false,
        }
    }

    /// For a path, where `escape` is given, or a header.
    pub fn text(&self, name: &str, value: &Value, escape: &dyn Fn(&str) -> String) -> String {
        let join = |separator: &str| self.joined(value, separator, escape);
        match self.layout {
            Layout::Label => format!(".{}", join(if self.explode { "." } else { "," })),
            Layout::Matrix => (self.pairs(name, value, escape).iter())
                .map(|(name, value)| match value.is_empty() {
                    true => format!(";{name}"),
                    false => format!(";{name}={value}"),
                })
                .collect(),
            Layout::Delimited(separator) => join(separator),
            Layout::DeepObject => join(","),
            Layout::Json => escape(&value.to_string()),
        }
    }

    /// For a query, a cookie or a form, percent-encoded.
    pub fn escaped_pairs(&self, name: &str, value: &Value) -> Pairs {
        let set = match self.allow_reserved {
            true => UNSAFE_IN_QUERY,
            false => ALL_BUT_UNRESERVED,
        };
        self.pairs(name, value, &|it| utf8_percent_encode(it, set).to_string())
    }

    pub fn pairs(&self, name: &str, value: &Value, escape: &dyn Fn(&str) -> String) -> Pairs {
        let mut pairs = Pairs::new();
        match (self.layout, value) {
            (Layout::Json, _) => pairs.push((name.into(), value.to_string())),
            (Layout::DeepObject, _) => add_nested(name, value, &mut pairs),
            (_, Value::Array(items)) if self.explode => {
                pairs.extend(items.iter().map(|item| (name.into(), text_of(item))));
            }
            (_, Value::Object(members)) if self.explode => {
                for (member, value) in members {
                    add_field(member, value, &mut pairs);
                }
            }
            (Layout::Delimited(separator), _) => {
                return vec![(escape(name), self.joined(value, separator, escape))];
            }
            _ => return vec![(escape(name), self.joined(value, ",", escape))],
        }
        let escaped = pairs.iter().map(|(name, it)| (escape(name), escape(it)));
        escaped.collect()
    }

    fn joined(&self, value: &Value, separator: &str, escape: &dyn Fn(&str) -> String) -> String {
        let text = |value: &Value| escape(&text_of(value));
        // A comma stays as it is, to differ from one inside an item.
        let separator = match separator {
            "," => separator.to_owned(),
            other => escape(other),
        };
        let between = if self.explode { "=" } else { &separator };
        let parts: Vec<String> = match value {
            Value::Array(items) => items.iter().map(text).collect(),
            Value::Object(members) => (members.iter())
                .map(|(name, it)| format!("{}{between}{}", escape(name), text(it)))
                .collect(),
            plain => vec![text(plain)],
        };
        parts.join(&separator)
    }
}

/// A form's field that states no style: repeated for a list of plain values, and else in brackets.
pub(super) fn add_field(name: &str, value: &Value, pairs: &mut Pairs) {
    match value {
        Value::Array(items) if !items.iter().any(Value::is_object) => {
            pairs.extend(items.iter().map(|item| (name.into(), text_of(item))));
        }
        _ => add_nested(name, value, pairs),
    }
}

/// As `name[member][0]=value`.
fn add_nested(name: &str, value: &Value, pairs: &mut Pairs) {
    match value {
        Value::Object(members) => {
            for (member, value) in members {
                add_nested(&format!("{name}[{member}]"), value, pairs);
            }
        }
        Value::Array(items) => {
            for (position, value) in items.iter().enumerate() {
                add_nested(&format!("{name}[{position}]"), value, pairs);
            }
        }
        Value::Null => {}
        scalar => pairs.push((name.to_owned(), text_of(scalar))),
    }
}

pub(super) fn join(pairs: &Pairs, separator: &str) -> String {
    let pairs = pairs.iter().map(|(name, value)| format!("{name}={value}"));
    Vec::from_iter(pairs).join(separator)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The table "Style Examples" of OpenAPI 3.0.4.
    #[test]
    fn each_style_is_written_as_in_the_specification() {
        let table = "\
            matrix false ;color=blue ;color=blue,black,brown ;color=R,100,G,200,B,150
            matrix true ;color=blue ;color=blue;color=black;color=brown ;R=100;G=200;B=150
            label false .blue .blue,black,brown .R,100,G,200,B,150
            label true .blue .blue.black.brown .R=100.G=200.B=150
            simple false blue blue,black,brown R,100,G,200,B,150
            simple true blue blue,black,brown R=100,G=200,B=150
            form false color=blue color=blue,black,brown color=R,100,G,200,B,150
            form true color=blue color=blue&color=black&color=brown R=100&G=200&B=150
            spaceDelimited false n/a color=blue%20black%20brown color=R%20100%20G%20200%20B%20150
            pipeDelimited false n/a color=blue%7Cblack%7Cbrown color=R%7C100%7CG%7C200%7CB%7C150
            deepObject true n/a n/a color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150";
        let values = [
            json!("blue"),
            json!(["blue", "black", "brown"]),
            json!({"R": 100, "G": 200, "B": 150}),
        ];
        for line in table.lines() {
            let cells = Vec::from_iter(line.split_whitespace());
            let style = Style::of(&json!({ "explode": cells[1] == "true" }), cells[0]);
            for (value, expected) in values.iter().zip(&cells[2..]).filter(|it| *it.1 != "n/a") {
                let written = match cells[0] {
                    "matrix" | "label" | "simple" => style.text("color", value, &escape),
                    _ => join(&style.escaped_pairs("color", value), "&"),
                };
                assert_eq!(written, *expected, "{line}");
            }
        }
    }
}
