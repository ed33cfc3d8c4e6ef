//! Parses a login secret, and signs a tab in with it.

use std::collections::BTreeMap;

use rigorrun_judge::sensitive::is_secret_parameter;
use rigorrun_judge::value::{Row, each_string};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Browser;
use super::tab::{Pace, Tab};
use crate::SystemError;

/// A shorter value in a cookie or in storage is a preference, such as `dark`.
const MIN_TOKEN_LENGTH: usize = 16;

const COOKIE_KEYS: &str = "name value domain path secure httpOnly sameSite";

pub enum Login {
    Password {
        user: String,
        password: SecretString,
    },
    Saved(SavedLogin),
}

/// What a browser holds once it is signed in.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct SavedLogin {
    cookies: Vec<Row>,
    #[serde(default)]
    storage: Storage,
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Storage {
    origin: String,
    local: BTreeMap<String, String>,
    session: BTreeMap<String, String>,
}

impl Login {
    /// The error never quotes the secret.
    pub fn parse(secret: &SecretString) -> Result<Self, String> {
        let text = secret.expose_secret();
        let login = match text.split_once(':') {
            _ if text.starts_with('{') => serde_json::from_str(text).ok().map(Self::Saved),
            Some((user, password)) if !password.is_empty() => Some(Self::Password {
                user: user.trim().into(),
                password: password.into(),
            }),
            _ => None,
        };
        login.ok_or("a login's secret is USER:PASSWORD, or what `rigorrun login` saved".into())
    }

    /// The parts that must never be shown.
    pub fn secrets(&self) -> Vec<SecretString> {
        match self {
            Self::Password { password, .. } => vec![password.clone()],
            Self::Saved(session) => session.tokens(),
        }
    }
}

impl SavedLogin {
    /// Only the cookies that the application would be sent: not those of an identity provider.
    pub(super) async fn of(tab: &Tab) -> Result<Self, SystemError> {
        let storage = tab.run("stored", json!([])).await?;
        let mut answer = tab.ask_context("Storage.getCookies", json!({})).await?;
        let mut cookies: Vec<Row> =
            serde_json::from_value(answer["cookies"].take()).unwrap_or_default();
        cookies.retain(|cookie| {
            let domain = cookie.get("domain").and_then(Value::as_str).unwrap_or("");
            let is_sent_to = |host: &str| match domain.strip_prefix('.') {
                Some(parent) => host == parent || host.ends_with(domain),
                None => host == domain,
            };
            tab.site.hosts().any(is_sent_to)
        });
        for cookie in &mut cookies {
            cookie.retain(|key, _| COOKIE_KEYS.split(' ').any(|kept| kept == key));
        }
        Ok(Self { cookies, storage })
    }

    pub(super) fn is_at(&self, origin: &str) -> bool {
        self.storage.origin == origin
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cookies.is_empty() && self.storage.local.is_empty() && self.storage.session.is_empty()
    }

    /// The values that could be tokens. Pages also keep ordinary data in storage, so a value there
    /// counts only if its name suggests a token.
    pub(super) fn tokens(&self) -> Vec<SecretString> {
        let cookies = self.cookies.iter();
        let mut tokens: Vec<String> = cookies
            .filter_map(|cookie| Some(cookie.get("value")?.as_str()?.to_owned()))
            .collect();
        for (name, text) in self.storage.local.iter().chain(&self.storage.session) {
            let value = text.parse().unwrap_or_else(|_| text.as_str().into());
            gather_tokens(name, value, &mut tokens);
        }
        tokens.retain(|it| it.len() >= MIN_TOKEN_LENGTH && !it.contains(char::is_whitespace));
        tokens.into_iter().map(SecretString::from).collect()
    }
}

fn gather_tokens(name: &str, mut value: Value, tokens: &mut Vec<String>) {
    let is_session = |word| name.to_lowercase().contains(word);
    if let Value::Object(members) = value {
        for (name, value) in members {
            gather_tokens(&name, value, tokens);
        }
    } else if is_secret_parameter(name) || ["auth", "session", "sid"].into_iter().any(is_session) {
        each_string(&mut value, &mut |text| tokens.push(text.clone()));
    }
}

impl Browser {
    pub(super) async fn sign_in(&self, tab: &Tab) -> Result<(), SystemError> {
        match &self.login {
            None => Ok(()),
            Some(Login::Saved(SavedLogin { cookies, storage })) => {
                let cookies = json!({ "cookies": cookies });
                tab.ask_context("Storage.setCookies", cookies).await?;
                let script = format!("__rigorrun.restore({})", json!(storage));
                tab.on_each_document(&script).await
            }
            Some(Login::Password { user, password }) => {
                let could_post = std::mem::replace(&mut tab.traffic().may_post, true);
                let submitted = self.submit(tab, user, password).await;
                tab.traffic().may_post = could_post;
                submitted.map_err(|why| SystemError::Unreachable(format!("cannot sign in: {why}")))
            }
        }
    }

    async fn submit(
        &self,
        tab: &Tab,
        user: &str,
        password: &SecretString,
    ) -> Result<(), SystemError> {
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        let still_asks = async || {
            tab.settle_after_action(Pace::Patient).await?;
            let asks: bool = tab.run("asksForPassword", json!([])).await?;
            let traffic = tab.traffic();
            let fault = (traffic.status >= 500).then(|| format!("it answered {}", traffic.status));
            (traffic.seen.stopped.clone().or(fault))
                .map_or(Ok(asks), |why| Err(SystemError::Unreachable(why)))
        };
        tab.go(&self.site.login_page).await?;
        if !still_asks().await? {
            return Err(SystemError::Refused(format!(
                "{} asks for no password; name the page that does with `loginPage`, or save a \
                 session with `rigorrun login`",
                self.site.shown(&self.site.login_page)
            )));
        }
        let args = json!([user, password.expose_secret()]);
        tab.run::<()>("signIn", args).await?;
        if still_asks().await? {
            let why = "the application did not take the user and password; set the login's \
                       secret again";
            let refusal = self
                .refusal
                .get_or_init(|| SystemError::Refused(why.into()));
            return Err(refusal.clone());
        }
        Ok(())
    }

    /// What to do about a page that asks to sign in.
    pub(super) fn signed_out(&self) -> &'static str {
        match self.login {
            None => {
                "the application asks to sign in, so the connection needs a login (in a project: `login` \
                 names a secret, set to USER:PASSWORD with `rigorrun secrets set NAME` or to a \
                 session with `rigorrun login URL NAME`)"
            }
            Some(Login::Password { .. }) => "the application asks to sign in again",
            Some(Login::Saved(_)) => "the login has expired; save a new one with `rigorrun login`",
        }
    }
}
