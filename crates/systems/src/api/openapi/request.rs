//! Builds a request from arguments, escaping each so that it can only be a value.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::routes::{Body, Place, Route, Slot};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

type Pairs = Vec<(String, String)>;

pub(super) fn build(route: &Route, base: &Url, args: &Row) -> Result<Request, String> {
    let mut request = Request::new(route.method.clone(), base.clone());
    let (mut path, mut query, mut rest) = (route.path.clone(), Pairs::new(), args.clone());
    for slot in &route.slots {
        let name = &slot.name;
        if !(route.body.as_ref()).is_some_and(|body| body.fields.contains(name)) {
            rest.shift_remove(name);
        }
        let Some(value) = args.get(name).filter(|value| !value.is_null()) else {
            match slot.required {
                true => return Err(format!("it needs `{name}` in `args:`")),
                false => continue,
            }
        };
        match slot.place {
            Place::Path => {
                let text = joined(value, ",");
                // These would address the parent path, or the whole collection.
                if matches!(text.as_str(), "" | "." | "..") {
                    return Err(format!("`{name}` cannot be `{text}` in a path"));
                }
                let encoded = utf8_percent_encode(&text, RESERVED).to_string();
                path = path.replace(&format!("{{{name}}}"), &encoded);
            }
            Place::Query => add_query(slot, value, &mut query),
            Place::Header => {
                let header = HeaderName::try_from(name).ok();
                let header = header.zip(HeaderValue::try_from(joined(value, ",")).ok());
                let (name, value) =
                    header.ok_or_else(|| format!("`{name}` cannot be sent as a header"))?;
                request.headers_mut().insert(name, value);
            }
        }
    }
    if path.contains('{') {
        return Err(format!(
            "the document does not declare every parameter of {}",
            route.path
        ));
    }
    let url = request.url_mut();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    match (&route.body, rest.keys().next()) {
        (Some(body), first) if body.required || first.is_some() => {
            add_body(body, rest, &mut request)?
        }
        (None, Some(unknown)) => {
            let known: Vec<&str> = route.slots.iter().map(|slot| slot.name.as_str()).collect();
            return Err(format!(
                "it takes no `{unknown}`; it takes [{}]",
                known.join(", ")
            ));
        }
        // Some servers refuse a write that states no length.
        _ if route.method != Method::GET => {
            request.headers_mut().insert("content-length", 0.into());
        }
        _ => {}
    }
    Ok(request)
}

fn add_query(slot: &Slot, value: &Value, query: &mut Pairs) {
    let name = &slot.name;
    match (value, slot.style.as_str()) {
        (_, "deepObject") => add_nested(name, value, query),
        (Value::Array(items), _) if slot.explode => {
            query.extend(items.iter().map(|item| (name.clone(), text_of(item))));
        }
        (Value::Object(_), _) => add_nested(name, value, query),
        (_, "spaceDelimited") => query.push((name.clone(), joined(value, " "))),
        (_, "pipeDelimited") => query.push((name.clone(), joined(value, "|"))),
        _ => query.push((name.clone(), joined(value, ","))),
    }
}

fn add_body(body: &Body, mut fields: Row, request: &mut Request) -> Result<(), String> {
    let kind = body.media_type.as_str();
    let (kind, text) = if kind.contains("json") || kind == "*/*" {
        // A body that is an array has no field name.
        let whole = fields.len() == 1
            && !body.fields.contains("body")
            && fields.get("body").is_some_and(Value::is_array);
        let value = if whole {
            fields["body"].take()
        } else {
            Value::Object(fields)
        };
        (
            if kind.contains('*') {
                "application/json"
            } else {
                kind
            },
            value.to_string(),
        )
    } else if kind.contains("urlencoded") {
        let mut pairs = Pairs::new();
        for (name, value) in &fields {
            match value {
                Value::Array(items) if !items.iter().any(Value::is_object) => {
                    pairs.extend(items.iter().map(|item| (name.clone(), text_of(item))));
                }
                _ => add_nested(name, value, &mut pairs),
            }
        }
        let mut form = form_urlencoded::Serializer::new(String::new());
        (kind, form.extend_pairs(pairs).finish())
    } else {
        return Err(format!(
            "its body is {kind}, and only JSON and forms can be sent"
        ));
    };
    let kind = HeaderValue::try_from(kind).map_err(|_| "its body's media type is not valid")?;
    request.headers_mut().insert(CONTENT_TYPE, kind);
    *request.body_mut() = Some(text.into());
    Ok(())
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

fn joined(value: &Value, separator: &str) -> String {
    match value {
        Value::Array(items) => items
            .iter()
            .map(text_of)
            .collect::<Vec<_>>()
            .join(separator),
        other => text_of(other),
    }
}
