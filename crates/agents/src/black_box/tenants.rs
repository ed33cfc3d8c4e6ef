//! Whether the agent can tell one tenant's tickets from another's.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::header::HeaderMap;
use rigorrun_judge::case::Principal;
use rigorrun_judge::value::Row;

use super::BlackBox;

/// Claims that may be the same in two tokens only because they were made in the same second.
const TIME_CLAIMS: [&str; 4] = ["iat", "exp", "nbf", "auth_time"];
const UNIX_TIME_DIGITS: usize = 10;

/// What the auth command has printed, by account and role.
#[derive(Default)]
pub(super) struct PrintedHeaders(Mutex<HashMap<[Option<String>; 2], Printed>>);

struct Printed {
    times: usize,
    /// Digests of the parts that were there every time.
    constant: HashSet<u64>,
}

impl PrintedHeaders {
    pub fn note(&self, who: &Principal, headers: &HeaderMap) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let values = headers.values().filter_map(|it| it.to_str().ok());
        let parts = values.flat_map(str::split_whitespace).flat_map(token_parts);
        let parts = HashSet::from_iter(parts.map(|it| all.hasher().hash_one(it)));
        let printed = all.entry(key(who)).or_insert_with(|| Printed {
            times: 0,
            constant: parts.clone(),
        });
        printed.times += 1;
        printed.constant.retain(|it| parts.contains(it));
    }

    /// Whether the second's headers lack something that the first's always have. A mere difference
    /// shows nothing, since a command that ignores the principal may print a new token each time.
    fn tell_apart(&self, second: &Principal, first: &Principal) -> bool {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(theirs) = all.get(&key(second)) else {
            return false;
        };
        let repeated = (all.iter())
            .filter(|([account, _], it)| account.as_ref() == first.account() && it.times > 1);
        let closest = repeated.max_by_key(|([_, role], it)| (*role == second.role, it.times));
        closest.is_some_and(|(_, own)| !own.constant.is_subset(&theirs.constant))
    }
}

fn key(who: &Principal) -> [Option<String>; 2] {
    [who.account().cloned(), who.role.clone()]
}

/// The claims of a JWT or a like token, or else the token's words. Times are left out.
fn token_parts(token: &str) -> Vec<String> {
    let decode = |piece: &str| {
        let bytes = URL_SAFE_NO_PAD.decode(piece).ok()?;
        serde_json::from_slice::<Row>(&bytes).ok()
    };
    let objects = token.split(['.', '=', ':']).filter_map(decode);
    let claims = objects
        .flatten()
        .filter(|(name, _)| !TIME_CLAIMS.contains(&name.as_str()));
    let claims = Vec::from_iter(claims.map(|(name, value)| format!("{name}={value}")));
    if !claims.is_empty() {
        return claims;
    }
    let is_time = |word: &str| word.len() == UNIX_TIME_DIGITS && word.parse::<u64>().is_ok();
    let words = token.split(|c: char| !c.is_alphanumeric());
    words.filter(|it| !is_time(it)).map(Into::into).collect()
}

impl BlackBox {
    pub(super) fn has_headers_for(&self, second: &Principal, first: &Principal) -> bool {
        let Some(auth) = &self.config.auth else {
            return false;
        };
        if self.auth_command.is_some() {
            return self.printed_headers.tell_apart(second, first);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn are_told_apart(of_first: &[impl AsRef<str>], of_second: &str) -> bool {
        let [first, second] = ["1", "2"].map(|tenant| Principal {
            tenant: Some(tenant.into()),
            ..Principal::default()
        });
        let printed = PrintedHeaders::default();
        let all = of_first.iter().map(|it| (&first, it.as_ref()));
        for (who, token) in all.chain([(&second, of_second)]) {
            let value = format!("Bearer {token}").parse().unwrap();
            printed.note(
                who,
                &HeaderMap::from_iter([(reqwest::header::AUTHORIZATION, value)]),
            );
        }
        printed.tell_apart(&second, &first)
    }

    fn jwt(tenant: u8, issued: u32, id: u8) -> String {
        let claims = format!(r#"{{"org":{tenant},"iat":{issued},"jti":{id}}}"#);
        let [head, claims] = [r#"{"alg":"HS256"}"#, &claims].map(|it| URL_SAFE_NO_PAD.encode(it));
        format!("{head}.{claims}.sig{tenant}x{issued}x{id}")
    }

    #[test]
    fn a_token_that_is_fixed_for_each_tenant_or_names_it_is_that_tenants_own() {
        assert!(are_told_apart(&["k3j4", "k3j4"], "p9q8"));
        assert!(are_told_apart(&["t-1-aa", "t-1-bb"], "t-2-cc"));
        assert!(are_told_apart(&[jwt(1, 5, 1), jwt(1, 6, 2)], &jwt(2, 7, 3)));
    }

    #[test]
    fn a_token_that_is_the_same_for_all_or_merely_new_is_not() {
        assert!(!are_told_apart(&["k3j4", "k3j4"], "k3j4"));
        assert!(!are_told_apart(&["k3j4"], "p9q8"));
        assert!(!are_told_apart(&["t-1-aa", "t-1-bb"], "t-1-cc"));
        assert!(!are_told_apart(
            &["t-1800000000", "t-1800000000"],
            "t-1800000001"
        ));
        assert!(!are_told_apart(
            &[jwt(1, 5, 0), jwt(1, 5, 0)],
            &jwt(1, 6, 0)
        ));
    }
}
