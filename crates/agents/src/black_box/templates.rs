//! The templates in an agent's settings, and the request that they make for a turn.

use rigorrun_judge::value::Row;
use serde_json::Value;

use super::address::{Address, Hosts};
use super::body::{Template, TemplateValues, is_from_an_answer, is_ticket_text, known_names};
use super::later_headers::LaterHeader;
use super::opening::OpeningStep;
use super::protocol::{Adapter, RequestContext};
use super::request::{Body, Request};
use super::{BlackBox, Config};
use crate::envelope::{Envelope, encode};
use crate::error::error_at;
use crate::{ConfigError, Task};

pub(super) struct Templates {
    pub body: Option<Template>,
    pub later_body: Option<Template>,
    pub later_address: Option<Address>,
    pub later_headers: Vec<LaterHeader>,
    pub opening: Vec<OpeningStep>,
    /// Every placeholder in any of them.
    pub names: Vec<String>,
    /// Those that come from the opening requests' answers, and from the agent's.
    pub open_names: Vec<String>,
    pub answer_names: Vec<String>,
}

impl Templates {
    pub fn new(config: &Config, endpoint: &Address, hosts: &Hosts) -> Result<Self, ConfigError> {
        config.check_transport(endpoint)?;
        let (body, later_body) = config.bodies()?;
        let later_headers =
            LaterHeader::all(&config.later_headers).map_err(error_at("laterHeaders"))?;
        let later_address = config
            .later_endpoint
            .as_ref()
            .map(|it| endpoint.join(it, hosts));
        let later_address = later_address
            .transpose()
            .map_err(error_at("laterEndpoint"))?;
        let opening = config
            .open
            .iter()
            .map(|it| OpeningStep::new(it, endpoint, hosts));
        let opening: Vec<OpeningStep> = opening
            .collect::<Result<_, _>>()
            .map_err(error_at("open"))?;

        let filter = config
            .reply
            .as_ref()
            .map(|it| known_names(&it.filter.clone().into()));
        let mut names = filter
            .transpose()
            .map_err(error_at("reply"))?
            .unwrap_or_default();
        names.extend(later_body.iter().flat_map(|it| it.names.clone()));
        names.extend(later_address.iter().flat_map(|it| it.names.clone()));
        names.extend(later_headers.iter().flat_map(|it| it.names.clone()));
        let under = |names: &[String], root: &str| -> Vec<String> {
            names
                .iter()
                .filter(|it| it.starts_with(root))
                .cloned()
                .collect()
        };
        let answer_names = Vec::from_iter(names.iter().filter(|it| is_from_an_answer(it)).cloned());
        names.extend(body.iter().flat_map(|it| it.names.clone()));
        names.extend(endpoint.names.clone());
        for step in &opening {
            names.extend(step.body.iter().flat_map(|it| it.names.clone()));
            names.extend(
                step.address
                    .names
                    .iter()
                    .cloned()
                    .chain(step.header_names()),
            );
        }
        Ok(Self {
            open_names: under(if opening.is_empty() { &[] } else { &names }, "open."),
            answer_names,
            names,
            body,
            later_body,
            later_address,
            later_headers,
            opening,
        })
    }
}

impl BlackBox {
    /// In a dry run, values that come from an answer get dummy values.
    pub(super) fn scope(&self, task: &Task, is_dry_run: bool) -> TemplateValues {
        let templates = &self.templates;
        if templates.names.is_empty() {
            return TemplateValues::default();
        }
        let mut scope = TemplateValues::of(task);
        match is_dry_run {
            true => scope.assume(templates.open_names.iter().chain(&templates.answer_names)),
            false => scope.add(task.session.state().values.clone()),
        }
        scope
    }

    pub(super) fn with_context<T>(
        &self,
        task: &Task,
        is_dry_run: bool,
        make: impl FnOnce(&RequestContext) -> T,
    ) -> Result<T, ConfigError> {
        let (scope, config) = (self.scope(task, is_dry_run), &self.config);
        let extra = self.templates.body.as_ref().map(|it| scope.fill(&it.body));
        Ok(make(&RequestContext {
            endpoint: &self.endpoint.fill(&scope).map_err(error_at("endpoint"))?,
            target: config.target.as_deref().unwrap_or_default().trim(),
            stream: config.stream,
            has_claim_path: config.claim_path.is_some(),
            policy: Some(task.policy.as_str()).filter(|it| config.send_policy && !it.is_empty()),
            extra: &extra
                .transpose()
                .map_err(error_at("bodyTemplate"))?
                .unwrap_or_default(),
            task,
        }))
    }

    pub(super) fn request(
        &self,
        task: &Task,
        adapter: Option<&mut Box<dyn Adapter>>,
        is_dry_run: bool,
    ) -> Result<Request, ConfigError> {
        let request = match adapter {
            Some(adapter) => {
                self.with_context(task, is_dry_run, |it| adapter.request(it).merged(it.extra))?
            }
            None => self.custom_request(task, &self.scope(task, is_dry_run))?,
        };
        Ok(request.header(
            "idempotency-key",
            format!("{}-{}", task.case_id, task.turn()),
        ))
    }

    fn custom_request(&self, task: &Task, scope: &TemplateValues) -> Result<Request, ConfigError> {
        let (config, templates, is_later) = (&self.config, &self.templates, task.turn() > 1);
        let url = match templates.later_address.as_ref().filter(|_| is_later) {
            Some(later) => later.fill(scope).map_err(error_at("laterEndpoint"))?,
            None => self.endpoint.fill(scope).map_err(error_at("endpoint"))?,
        };
        let body = match (
            templates.later_body.as_ref().filter(|_| is_later),
            &templates.body,
        ) {
            (Some(later), _) => {
                config.body(scope.fill(&later.body).map_err(error_at("laterTemplate"))?)
            }
            (None, Some(first)) => {
                config.body(scope.fill(&first.body).map_err(error_at("bodyTemplate"))?)
            }
            (None, None) if config.is_get() => Body::None,
            (None, None) if self.is_proxied => {
                Body::Encoded(encode(&Envelope::for_the_proxy(task)))
            }
            (None, None) => Body::Encoded(encode(&Envelope::for_a_black_box(task))),
        };
        let request = Request {
            method: config.method.unwrap_or_default().into(),
            ..Request::post_body(url, body).streamed(config.stream)
        };
        (templates.later_headers.iter())
            .try_fold(request, |request, it| {
                it.add_to(request, task.turn(), scope)
            })
            .map_err(error_at("laterHeaders"))
    }

    /// The placeholders where a later turn's words would go. `None` for a protocol or our envelope.
    fn later_names(&self) -> Option<&[String]> {
        let templates = &self.templates;
        if self.config.is_get() {
            return Some(
                &templates
                    .later_address
                    .as_ref()
                    .unwrap_or(&self.endpoint)
                    .names,
            );
        }
        let body = templates.later_body.as_ref().or(templates.body.as_ref());
        Some(&body.filter(|_| self.config.protocol.is_none())?.names)
    }

    /// Whether a later turn's request says which conversation it goes on with.
    pub(super) fn names_the_conversation(&self) -> bool {
        let templates = &self.templates;
        let is_naming = |name: &String| matches!(&**name, "caseId" | "task.history");
        let is_words = |name: &str| self.config.is_get() && is_ticket_text(name);
        self.later_names()
            .is_none_or(|names| names.iter().any(is_naming))
            || templates.later_body.is_some()
            || templates.later_address.is_some()
            || (templates.later_headers.iter().flat_map(|it| &it.names))
                .any(|it| !it.starts_with("principal."))
            || !templates.opening.is_empty()
            || (self.endpoint.names.iter()).any(|it| !it.starts_with("principal.") && !is_words(it))
    }

    /// A later turn needs a way to name its conversation, and a place for its words.
    pub(super) fn carries_later_turns(&self) -> bool {
        let is_words = |name: &String| matches!(&**name, "task.text" | "inputs.message");
        (self.endpoint.is_socket || self.names_the_conversation())
            && self
                .later_names()
                .is_none_or(|names| names.iter().any(is_words))
    }

    /// The `where` of the reply row, filled.
    pub(super) fn filter(&self, scope: &TemplateValues) -> Result<Row, ConfigError> {
        let written = self.config.reply.as_ref().map(|it| it.filter.clone());
        let filled = scope
            .fill(&written.unwrap_or_default().into())
            .map_err(error_at("reply"))?;
        Ok(match filled {
            Value::Object(filter) => filter,
            _ => Row::new(),
        })
    }
}
