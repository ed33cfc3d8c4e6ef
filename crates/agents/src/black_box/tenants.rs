//! Whether the agent can tell one tenant's tickets from another's.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use reqwest::header::HeaderMap;
use rigorrun_judge::case::Principal;

use super::BlackBox;

/// A digest of what the auth command last printed for each tenant.
#[derive(Default)]
pub(super) struct PrintedHeaders(Mutex<HashMap<Option<String>, u64>>);

impl PrintedHeaders {
    pub fn note(&self, who: &Principal, headers: &HeaderMap) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let digest = all.hasher().hash_one(Vec::from_iter(headers));
        all.insert(who.account().cloned(), digest);
    }

    fn of(&self, who: &Principal) -> Option<u64> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(&who.account().cloned()).copied()
    }
}

impl BlackBox {
    pub(super) fn has_headers_for(&self, second: &Principal, first: &Principal) -> bool {
        let Some(auth) = &self.config.auth else {
            return false;
        };
        if self.auth_command.is_some() {
            let printed = self.printed_headers.of(second);
            return printed.is_some() && printed != self.printed_headers.of(first);
        }
        auth.entry_for(second).is_ok_and(|index| {
            let (entry, headers) = (&auth.principals[index], &self.principal_headers);
            (entry.tenant.is_some() || entry.user.is_some())
                && !(auth.entry_for(first)).is_ok_and(|other| headers[other] == headers[index])
        })
    }

    /// The principals may still hold placeholders.
    pub(super) fn why_not_for(&self, second: &Principal, first: &Principal) -> Option<String> {
        let who = second.describe();
        let tenant = second.tenant.as_deref().unwrap_or("TENANT");
        let option = format!("--tenant-header {tenant}:NAME=SECRET");
        let is_unfilled = |it: &Option<String>| it.as_ref().is_some_and(|it| it.contains("{{"));
        if self.auth_command.is_some() || is_unfilled(&second.tenant) {
            return None;
        }
        if let Some(auth) = &self.config.auth {
            let mut entries = auth.principals.iter().filter(|it| it.user.is_some());
            if is_unfilled(&second.user) && entries.any(|it| it.tenant == second.tenant) {
                return None;
            }
            if auth.entry_for(second).is_err() {
                return Some(format!(
                    "the agent has no credentials for {who}; if it serves several tenants, add {option}"
                ));
            }
        }
        (!self.names_the_principal() && !self.has_headers_for(second, first)).then(|| {
            format!(
                "the agent is not told whom a ticket is for; if it serves several tenants, add \
                 {option}, or send it {{{{principal.tenant}}}}"
            )
        })
    }

    fn names_the_principal(&self) -> bool {
        let (config, templates) = (&self.config, &self.templates);
        let is_own_body = config.protocol.is_none() && templates.body.is_some();
        let is_in_text = !is_own_body || templates.names.iter().any(|it| it == "task.text");
        let names = ["principal.tenant", "principal.user"];
        (is_in_text && config.send_principal != Some(false))
            || templates
                .names
                .iter()
                .any(|it| names.contains(&it.as_str()))
    }
}
