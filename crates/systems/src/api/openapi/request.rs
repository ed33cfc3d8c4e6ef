//! Builds a request from arguments, escaping each so that it can only be a value.

use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use rigorrun_judge::value::Row;
use url::Url;

use super::routes::{Place, Route};
use super::style::{self, Pairs};

/// `sent` are the credentials, which no argument can replace.
pub(super) fn build(
    route: &Route,
    base: &Url,
    args: &Row,
    sent: &HeaderMap,
) -> Result<Request, String> {
    let mut request = Request::new(route.method.clone(), base.clone());
    let (mut path, mut rest) = (route.path.clone(), args.clone());
    let (mut query, mut cookies) = (Pairs::new(), Pairs::new());
    for slot in &route.slots {
        let name = &slot.name;
        if !route.overrides.contains_key(name) {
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
                let text = slot.style.text(name, value, &style::escape);
                // These would address the parent path, or the whole collection.
                if matches!(text.as_str(), "" | "." | "..") {
                    return Err(format!("`{name}` cannot be `{text}` in a path"));
                }
                path = path.replace(&format!("{{{name}}}"), &text);
            }
            Place::Query => query.extend(slot.style.escaped_pairs(name, value)),
            Place::Cookie => cookies.extend(slot.style.escaped_pairs(name, value)),
            Place::Header => {
                let text = slot.style.text(name, value, &str::to_owned);
                let header = HeaderName::try_from(name).ok();
                let header = header.zip(HeaderValue::try_from(text).ok());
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
        let own = style::join(&query, "&");
        let both = Vec::from_iter(base.query().into_iter().chain([own.as_str()]));
        url.set_query(Some(&both.join("&")));
    }
    for (field, argument) in &route.overrides {
        if let Some(value) = rest.shift_remove(argument) {
            rest.insert(field.clone(), value);
        }
    }
    add_body(route, rest, &mut request)?;
    request.headers_mut().extend(sent.clone());
    add_cookies(cookies, request.headers_mut())?;
    Ok(request)
}

fn add_body(route: &Route, fields: Row, request: &mut Request) -> Result<(), String> {
    match (&route.body, fields.keys().next()) {
        (Some(body), first) if body.required || first.is_some() => {
            let (kind, text) = body.encode(fields)?;
            let kind = HeaderValue::try_from(kind).or(Err("its body's media type is not valid"))?;
            request.headers_mut().insert(CONTENT_TYPE, kind);
            *request.body_mut() = Some(text.into());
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
    Ok(())
}

fn cookies_in(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(COOKIE).into_iter();
    let lines = lines.filter_map(|it| it.to_str().ok());
    lines.flat_map(|it| it.split(';')).map(str::trim)
}

pub(super) fn has_cookie(headers: &HeaderMap, name: &str) -> bool {
    cookies_in(headers).any(|it| it.split('=').next() == Some(name))
}

/// A request has one `Cookie` header, so ours join the credentials'.
fn add_cookies(mut cookies: Pairs, headers: &mut HeaderMap) -> Result<(), String> {
    cookies.retain(|(name, _)| !has_cookie(headers, name));
    if !cookies.is_empty() {
        let own = style::join(&cookies, "; ");
        let all = Vec::from_iter(cookies_in(headers).chain([own.as_str()])).join("; ");
        let mut value = HeaderValue::try_from(all).or(Err("its cookies cannot be sent"))?;
        value.set_sensitive(true);
        headers.insert(COOKIE, value);
    }
    Ok(())
}
