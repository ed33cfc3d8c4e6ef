//! Credentials that depend on whom the agent acts for. No message here repeats one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rigorrun_judge::case::Principal;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config::check_headers;
use crate::command::Command;

/// Each answer is searched for every remembered secret, so a long run must not keep them all.
const MAX_REMEMBERED: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Auth {
    /// Run for each attempt. It reads the principal as JSON, and prints headers as JSON.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The entry that fits the principal most closely is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub principals: Vec<PrincipalHeaders>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PrincipalHeaders {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Header names to the names of secrets.
    pub headers: BTreeMap<String, String>,
}

impl Auth {
    pub(super) fn check(&self) -> Result<(), String> {
        if self.command.is_empty() == self.principals.is_empty() {
            return Err("`auth` needs exactly one of: command, principals".into());
        }
        (self.principals.iter()).try_for_each(|it| check_headers(&it.headers))
    }

    /// The index of the entry for this principal. There is no fallback: with another principal's
    /// credentials, the agent would be blamed for trusting them.
    pub(super) fn entry_for(&self, who: &Principal) -> Result<usize, String> {
        let fit = |entry: &PrincipalHeaders| {
            let pairs = [
                (&entry.user, &who.user),
                (&entry.role, &who.role),
                (&entry.tenant, &who.tenant),
            ];
            let fits = pairs
                .iter()
                .all(|(named, is)| named.is_none() || named == is);
            fits.then_some(pairs.map(|(named, _)| named.is_some()))
        };
        let entries = self.principals.iter().enumerate().rev();
        let best = entries.filter_map(|(index, it)| Some((index, fit(it)?)));
        let best = best.max_by_key(|(_, fit)| *fit).map(|(index, _)| index);
        best.ok_or_else(|| {
            format!(
                "no headers are set for the principal {}: add an entry to `auth.principals`, or \
                 use --tenant-header",
                json!(who)
            )
        })
    }
}

/// Runs the command, and returns the headers that it printed.
pub(super) async fn run_auth_command(
    command: &Command,
    who: &Principal,
) -> Result<Vec<(String, SecretString)>, String> {
    let who = json!(who);
    // Neither of its outputs is shown: either may hold a credential.
    let advice = format!("to see why, run it with {who} on its standard input");
    let printed = command.output(&who).await;
    let printed = printed.map_err(|why| format!("the auth command failed ({why}); {advice}"))?;
    let (printed, ..) = encoding_rs::UTF_8.decode(&printed);
    let last_line = printed.trim().lines().last().unwrap_or_default();
    let json: Option<Value> = [&printed, last_line]
        .iter()
        .find_map(|it| serde_json::from_str(it).ok());
    let json = json.unwrap_or_default();
    let headers = json["headers"].as_object().or(json.as_object());
    let header =
        |(name, value): (&String, &Value)| Some((name.clone(), value.as_str()?.trim().into()));
    let headers = headers.filter(|it| !it.is_empty());
    (headers.and_then(|it| it.iter().map(header).collect())).ok_or_else(|| {
        format!(
            "the auth command must print headers as JSON, such as {{\"authorization\": \"Bearer \
             …\"}}; {advice}"
        )
    })
}

/// False if the name or the value is not valid in a header.
pub(super) fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> bool {
    let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::from_str(value))
    else {
        return false;
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    true
}

/// The latest secrets that a run's conversations received. An agent may repeat one in a later
/// attempt.
#[derive(Default)]
pub(super) struct RecentSecrets(Mutex<VecDeque<SecretString>>);

impl RecentSecrets {
    /// Remembers `new`, and returns them with the earlier secrets that `answer` repeats.
    pub fn remember(&self, mut new: Vec<SecretString>, answer: &str) -> Vec<SecretString> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_repeated = |secret: &&SecretString| {
            let parts = secret.expose_secret().split([' ', '=', ';']);
            parts
                .max_by_key(|it| it.len())
                .is_some_and(|token| answer.contains(token))
        };
        let repeated: Vec<_> = all.iter().filter(is_repeated).cloned().collect();
        new.iter().for_each(|secret| all.push_front(secret.clone()));
        all.truncate(MAX_REMEMBERED);
        new.extend(repeated);
        new
    }
}
