//! Handles an authenticated request: routes it, validates it, runs or replays it, and records what
//! the twin could not serve.

use std::collections::HashMap;

use axum::http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};

use super::account::Account;
use super::error::{Error, Result};
use super::object::Fields;
use super::route::{Call, PathIds, Route};
use super::store::to_text;
use super::{EventTiming, OLDEST_KNOWN_VERSION, expand, form, params, resources};

const MAX_IDEMPOTENCY_KEY: usize = 255;
const MAX_LOGGED_CHARS: usize = 512;

pub(super) struct ApiRequest<'a> {
    pub id: String,
    pub method: &'a Method,
    pub path: &'a str,
    pub query: &'a str,
    pub body: &'a [u8],
    pub version: &'a str,
    pub account: Option<&'a str>,
    pub idempotency_key: Option<&'a str>,
    /// It is not rigorrun's own.
    pub is_logged: bool,
}

#[derive(Clone)]
pub(super) struct Reply {
    pub status: StatusCode,
    pub body: Box<str>,
    pub replayed: bool,
}

impl From<&Error> for Reply {
    fn from(error: &Error) -> Self {
        Self {
            status: error.status,
            body: error.body().into(),
            replayed: false,
        }
    }
}

/// A request that failed through the twin's fault.
#[derive(Serialize)]
struct Gap {
    method: String,
    path: String,
}

/// A write that Stripe would turn down too.
#[derive(Serialize)]
struct Refusal {
    tool: String,
    why: String,
}

/// A request from anyone but rigorrun.
#[derive(Serialize)]
pub(super) struct LoggedRequest {
    /// The start of its path and parameters, which may show whose ticket it is for.
    text: String,
    unserved: Option<Gap>,
    refused: Option<Refusal>,
}

struct FirstUse {
    path: String,
    form: Value,
    reply: Reply,
}

pub(super) struct Api {
    pub requests: Vec<LoggedRequest>,
    pub account: Account,
    routes: Vec<Route>,
    idempotency_keys: HashMap<String, FirstUse>,
}

impl Api {
    pub fn new(timing: EventTiming) -> Self {
        Self {
            requests: Vec::new(),
            routes: resources::routes(),
            account: Account::new(timing),
            idempotency_keys: HashMap::new(),
        }
    }

    /// Call this before `answer`.
    pub fn log(&mut self, request: &ApiRequest) {
        let body = String::from_utf8_lossy(request.body);
        let text = format!("{} {} {body}", request.path, request.query);
        let text = percent_decode_str(&text)
            .decode_utf8_lossy()
            .chars()
            .take(MAX_LOGGED_CHARS)
            .collect();
        self.requests.push(LoggedRequest {
            text,
            unserved: None,
            refused: None,
        });
    }

    pub fn answer(&mut self, request: &ApiRequest) -> Reply {
        self.account.catch_up();
        self.dispatch(request).unwrap_or_else(|error| {
            if let Some(logged) = self
                .requests
                .last_mut()
                .filter(|_| error.is_gap && request.is_logged)
            {
                logged.unserved = Some(Gap {
                    method: request.method.to_string(),
                    path: request.path.into(),
                });
            }
            Reply::from(&error)
        })
    }

    /// An `Err` is not kept under the idempotency key: nothing was executed.
    fn dispatch(&mut self, request: &ApiRequest) -> Result<Reply> {
        let under_v1 = request.path.strip_prefix("/v1/").unwrap_or_default();
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy();
        let decoded: Vec<_> = under_v1
            .trim_end_matches('/')
            .split('/')
            .map(decode)
            .collect();
        let segments: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        let (route, ids) = self
            .routes
            .iter()
            .find_map(|route| Some((route, route.matches(request.method, &segments)?)))
            .ok_or_else(|| {
                Error::gap(format!("the route {} {}", request.method, request.path)).not_found()
            })?;
        if request
            .account
            .is_some_and(|account| account != self.account.id)
        {
            return Err(Error::gap("connected accounts"));
        }

        let form = form::decode(request.query.as_bytes(), request.body)?;
        if let Some(reply) = self.replay(request, &form)? {
            return Ok(reply);
        }
        let params = self.check(route, &form, request.version)?;
        let cause = json!({ "id": request.id, "idempotency_key": request.idempotency_key });
        let reply = match self
            .account
            .transact(cause, |account| run(account, route, &ids, request, params))
        {
            Ok(object) => Reply {
                status: StatusCode::OK,
                body: to_text(&object),
                replayed: false,
            },
            Err(error) if error.is_gap || error.fields().text("code").starts_with("parameter_") => {
                return Err(error);
            }
            Err(error) => {
                let is_agents_write = request.is_logged && request.method != Method::GET;
                if let Some(logged) = self.requests.last_mut().filter(|_| is_agents_write) {
                    logged.refused = Some(Refusal {
                        tool: format!("{} {}", request.method, request.path),
                        why: error.fields().text("message").into(),
                    });
                }
                Reply::from(&error)
            }
        };
        if let Some(key) = request.idempotency_key {
            let first = FirstUse {
                path: request.path.into(),
                form,
                reply: reply.clone(),
            };
            self.idempotency_keys.insert(key.into(), first);
        }
        Ok(reply)
    }

    fn check(&self, route: &Route, form: &Value, version: &str) -> Result {
        let is_old = version < OLDEST_KNOWN_VERSION;
        let old_gap = |error: Error| {
            Error::gap(format!(
                "API version {version}, and the current one says: {}",
                error.fields()["message"]
            ))
        };
        let params = route.schema.check(form).map_err(|error| {
            if is_old && error.fields()["code"] == params::UNKNOWN {
                old_gap(error)
            } else {
                error
            }
        })?;
        // A dry run, so that a bad path is refused before anything is written.
        expand::expand(&self.account, route, &mut Value::Null, &params)
            .map_err(|error| if is_old { old_gap(error) } else { error })?;
        Ok(params)
    }

    fn replay(&self, request: &ApiRequest, form: &Value) -> Result<Option<Reply>> {
        let Some(key) = request.idempotency_key else {
            return Ok(None);
        };
        if key.len() > MAX_IDEMPOTENCY_KEY {
            return Err(Error::invalid(format!(
                "An idempotency key can have up to {MAX_IDEMPOTENCY_KEY} characters."
            )));
        }
        let differing = match self.idempotency_keys.get(key) {
            None => return Ok(None),
            Some(first) if first.path != request.path => "endpoint",
            Some(first) if first.form != *form => "parameters",
            Some(first) => {
                return Ok(Some(Reply {
                    replayed: true,
                    ..first.reply.clone()
                }));
            }
        };
        let message = format!(
            "Keys for idempotent requests can only be used with the same {differing} they were first used with. Use a key other than '{key}' for a different request."
        );
        Err(Error::invalid(message).with("type", "idempotency_error"))
    }
}

fn run(
    account: &mut Account,
    route: &Route,
    ids: &PathIds,
    request: &ApiRequest,
    mut params: Value,
) -> Result {
    if let Some(parent) = route.parent {
        account.find(parent, ids.parent)?;
        if account
            .get(route.kind, ids.id)
            .is_some_and(|child| child[parent.name] != ids.parent)
        {
            return Err(Error::no_such(route.kind.name, ids.id, "id").not_found());
        }
        params[parent.name] = ids.parent.into();
    }
    let call = Call {
        kind: route.kind,
        path: request.path,
        id: ids.id,
        params,
        version: request.version,
    };
    let mut answer = (route.handler)(account, &call)?;
    expand::expand(account, route, &mut answer, &call.params)?;
    Ok(answer)
}
