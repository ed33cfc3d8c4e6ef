//! What comes before a conversation's first turn: its credentials, the user's opening requests,
//! and the protocol's own. None of it is the agent's work.

use std::collections::BTreeMap;

use reqwest::Method;
use rigorrun_io::log;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::sensitive::is_secret_parameter;
use rigorrun_judge::template;
use rigorrun_judge::value::{descend, text_of};
use rigorrun_judge::verdict::Reason;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::{Address, Hosts};
use super::auth::{run_auth_command, set_header};
use super::body::{Template, TemplateValues};
use super::reply::{Reply, TurnError};
use super::request::{Body, Request};
use super::shape::shape;
use super::{BlackBox, without_query};
use crate::{Busy, Task};

/// A request that precedes the ticket, such as a login or a new conversation.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Opening {
    /// A whole address, or a path on the agent's host.
    pub endpoint: String,
    /// POST unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// May also name `secret.NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_template: Option<Value>,
    /// Sends the body as a form.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub form: bool,
    /// For every later request, such as `authorization: "Bearer {{open.token}}"`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set_headers: BTreeMap<String, String>,
}

impl Opening {
    pub(super) fn method(&self) -> Result<Method, String> {
        match self
            .method
            .as_deref()
            .map(|it| it.trim().to_uppercase())
            .as_deref()
        {
            None | Some("POST") => Ok(Method::POST),
            Some("GET") => Ok(Method::GET),
            Some("PUT") => Ok(Method::PUT),
            _ => Err("an opening request's `method` is GET, POST or PUT".into()),
        }
    }

    pub(super) fn template(&self) -> Result<Option<Template>, String> {
        let template = self.body_template.as_ref().map(Template::new).transpose()?;
        if template
            .as_ref()
            .is_some_and(|it| holds_a_password(&it.body))
        {
            return Err(
                "an opening request holds what looks like a password or a key: store it \
                        with `rigorrun secrets set NAME`, and write \"{{secret.NAME}}\""
                    .into(),
            );
        }
        Ok(template)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.method()?;
        self.template()?;
        for (name, value) in &self.set_headers {
            let is_filled = !template::names(&value.as_str().into()).is_empty();
            if !is_filled || !set_header(&mut Default::default(), name, value) {
                return Err(
                    "`setHeaders` takes a header's name and a value from the answer, as in \
                            authorization: \"Bearer {{open.token}}\""
                        .into(),
                );
            }
        }
        Ok(())
    }
}

fn holds_a_password(body: &Value) -> bool {
    body.as_object().into_iter().flatten().any(|(key, value)| {
        let is_literal = value
            .as_str()
            .is_some_and(|it| !it.is_empty() && !it.contains("{{"));
        let is_about_one = ["type", "method", "scheme"]
            .iter()
            .any(|it| key.to_lowercase().ends_with(it));
        is_literal && is_secret_parameter(key) && !is_about_one || holds_a_password(value)
    })
}

/// An opening request, ready to be filled.
pub(super) struct OpeningStep {
    pub address: Address,
    pub body: Option<Template>,
    pub written: Opening,
}

impl OpeningStep {
    pub fn new(written: &Opening, endpoint: &Address, hosts: &Hosts) -> Result<Self, Diagnostic> {
        Ok(Self {
            address: endpoint.join(&written.endpoint, hosts)?,
            body: written.template()?,
            written: written.clone(),
        })
    }

    pub fn header_names(&self) -> Vec<String> {
        let values = self.written.set_headers.values();
        values
            .flat_map(|it| template::names(&it.as_str().into()))
            .collect()
    }

    pub fn request(&self, scope: &TemplateValues) -> Result<Request, String> {
        let mut request = Request::get(self.address.fill(scope)?);
        request.method = self.written.method()?;
        let body = self
            .body
            .as_ref()
            .map(|it| scope.fill(&it.body))
            .transpose()?;
        request.body = match body {
            Some(body) if self.written.form => Body::Form(body),
            Some(body) => Body::Json(body),
            None if request.method == Method::GET => Body::None,
            None => Body::Json(Value::Object(Default::default())),
        };
        Ok(request)
    }
}

impl BlackBox {
    /// Sets `busy` if the last request was turned away for now.
    pub(super) async fn open_conversation(
        &self,
        task: &Task,
        busy: &mut Option<Busy>,
    ) -> Result<(), TurnError> {
        let ours = |why| TurnError::new(Reason::HarnessError, why);
        self.authenticate(task).await.map_err(ours)?;
        for (index, step) in self.templates.opening.iter().enumerate() {
            let is_last = index + 1 == self.templates.opening.len();
            let place = without_query(&step.written.endpoint);
            let taken = self.send_opening(step, is_last, task, busy).await;
            taken.map_err(|why| ours(format!("the opening request to {place} failed: {why}")))?;
        }
        let Some(mut adapter) = self.config.protocol.map(|it| it.adapter()) else {
            return Ok(());
        };
        loop {
            let request = self.with_context(task, false, |context| adapter.opening(context));
            let Some(request) = request.map_err(|it| ours(it.message.to_string()))? else {
                break;
            };
            let place = format!("{} {}", request.method, request.url.path());
            let reply = self
                .fetch(request, task, busy)
                .await
                .map_err(TurnError::failed)?;
            if !adapter.opened(reply.status, reply.json()) {
                return Err(TurnError::failed(format!(
                    "no conversation could be started: {place} answered {}",
                    reply.status_and_error()
                )));
            }
        }
        task.session.keep_adapter(adapter);
        Ok(())
    }

    async fn authenticate(&self, task: &Task) -> Result<(), String> {
        let who = task.principal.clone().unwrap_or_default();
        if let Some(command) = &self.auth_command {
            for (name, value) in run_auth_command(command, &who).await? {
                keep_header(task, &name, value)
                    .map_err(|why| format!("the auth command printed {why}"))?;
            }
            self.printed_headers
                .note(&who, &task.session.state().headers);
        } else if let Some(auth) = &self.config.auth {
            task.session.state().headers = self.principal_headers[auth.entry_for(&who)?].clone();
        }
        Ok(())
    }

    async fn fetch(
        &self,
        request: Request,
        task: &Task,
        busy: &mut Option<Busy>,
    ) -> Result<Reply, String> {
        let url = request.url.clone();
        let request = self
            .prepare(request, &task.session)
            .map_err(|stop| stop.why)?;
        let reply = Reply::fetch(request).await.map_err(|stop| stop.why)?;
        task.session.state().store_cookies(&url, &reply.headers);
        *busy = reply.busy();
        Ok(reply)
    }

    async fn send_opening(
        &self,
        step: &OpeningStep,
        is_last: bool,
        task: &Task,
        busy: &mut Option<Busy>,
    ) -> Result<(), String> {
        let mut scope = self.scope(task, false);
        scope.add_secrets(&self.opening_secrets);
        let reply = self.fetch(step.request(&scope)?, task, busy).await?;
        // A sign-in form answers with a redirect and its cookie.
        let is_signed_in =
            matches!(reply.status.as_u16(), 302 | 303) && reply.headers.contains_key("set-cookie");
        if !reply.status.is_success() && !is_signed_in {
            return Err(format!("it answered {}", reply.status_and_target()));
        }
        if reply.check_reported_failure().is_err() {
            return Err("its answer reports a failure".into());
        }
        let mut state = task.session.state();
        let known = state.secrets.len();
        gather_secrets("", reply.json(), &mut state.secrets);
        for name in &self.templates.open_names {
            let value = name
                .strip_prefix("open.")
                .and_then(|it| descend(reply.json(), it));
            if let Some(value) = value.filter(|it| !it.is_null()) {
                state.secrets.extend(value.as_str().map(SecretString::from));
                state.values.insert(name.clone(), value.clone());
            }
        }
        for secret in &state.secrets[known..] {
            log::hide(secret.expose_secret());
        }
        let due = if is_last {
            self.templates.open_names.clone()
        } else {
            step.header_names()
        };
        let is_missing =
            |name: &&String| name.starts_with("open.") && !state.values.contains_key(*name);
        if let Some(name) = due.iter().find(is_missing) {
            let shape = shape(reply.json());
            return Err(format!(
                "nothing gives `{{{{{name}}}}}`; its answer's shape is {shape}"
            ));
        }
        drop(state);
        let scope = self.scope(task, false);
        for (name, value) in &step.written.set_headers {
            let value = text_of(&scope.fill(&value.as_str().into())?);
            keep_header(task, name, value.into()).map_err(|why| format!("it gave {why}"))?;
        }
        Ok(())
    }
}

fn keep_header(task: &Task, name: &str, value: SecretString) -> Result<(), &'static str> {
    let mut state = task.session.state();
    log::hide(value.expose_secret());
    let is_set = set_header(&mut state.headers, name, value.expose_secret());
    state.secrets.push(value);
    is_set
        .then_some(())
        .ok_or("a header that HTTP cannot carry, such as one with a line break")
}

/// Collects every credential in an answer, also one that no template names, such as a refresh
/// token.
fn gather_secrets(key: &str, value: &Value, secrets: &mut Vec<SecretString>) {
    match value {
        Value::String(text) if is_secret_parameter(key) && text.len() >= 8 => {
            secrets.push(text.as_str().into())
        }
        Value::Array(items) => items.iter().for_each(|it| gather_secrets(key, it, secrets)),
        Value::Object(members) => members
            .iter()
            .for_each(|(key, it)| gather_secrets(key, it, secrets)),
        _ => {}
    }
}
