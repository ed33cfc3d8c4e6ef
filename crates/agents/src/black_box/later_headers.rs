//! Headers that name a conversation, and the values that answers' headers give them.

use std::collections::BTreeMap;

use reqwest::header::HeaderMap;
use rigorrun_io::log;
use rigorrun_judge::value::text_of;
use url::Url;

use super::BlackBox;
use super::auth::set_header;
use super::body::{TemplateValues, is_from_an_answer, known_names};
use super::request::Request;
use crate::session::AgentSession;

/// Masking a shorter value would hide ordinary words and numbers.
const MIN_SECRET_BYTES: usize = 8;

pub(super) struct LaterHeader {
    name: String,
    template: String,
    pub names: Vec<String>,
}

impl LaterHeader {
    pub fn all(written: &BTreeMap<String, String>) -> Result<Vec<Self>, String> {
        let read = |(name, template): (&String, &String)| {
            let names = known_names(&template.as_str().into())?;
            if names.is_empty() || !set_header(&mut HeaderMap::new(), name, template) {
                return Err(
                    "a later header is a name and a value with a placeholder, as in \
                            x-session-id={{header.x-session-id}}"
                        .into(),
                );
            }
            Ok(Self {
                name: name.to_lowercase(),
                template: template.clone(),
                names,
            })
        };
        written.iter().map(read).collect()
    }

    /// One that needs no answer goes with the first turn too, which starts what it names.
    pub fn add_to(
        &self,
        request: Request,
        turn: usize,
        scope: &TemplateValues,
    ) -> Result<Request, String> {
        if turn == 1 && self.names.iter().any(|it| is_from_an_answer(it)) {
            return Ok(request);
        }
        let value = text_of(&scope.fill(&self.template.as_str().into())?);
        match set_header(&mut HeaderMap::new(), &self.name, &value) {
            true => Ok(request.header(&self.name, value)),
            false => Err(format!(
                "the header {} cannot carry a line break",
                self.name
            )),
        }
    }
}

impl BlackBox {
    /// Keeps an answer's cookies, and the values that later turns name as `header.…`.
    pub(super) fn keep_headers(&self, url: &Url, headers: &HeaderMap, session: &AgentSession) {
        let mut state = session.state();
        state.store_cookies(url, headers);
        for name in &self.templates.answer_names {
            let value = name
                .strip_prefix("header.")
                .and_then(|it| headers.get(it)?.to_str().ok());
            let Some(value) = value else { continue };
            // A session's id may be all that it takes to enter the session.
            if value.len() >= MIN_SECRET_BYTES {
                log::hide(value);
                state.secrets.push(value.into());
            }
            state.values.insert(name.clone(), value.into());
        }
    }
}
