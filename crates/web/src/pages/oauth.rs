//! Signing in to an MCP server with OAuth, as a client or as a person.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use maud::{Markup, html};
use rigorrun_app::mcp_login;
use rigorrun_project::secrets::Fresh;
use rigorrun_systems::api::OAuthConfig;
use tokio::sync::oneshot;

use super::credentials::{Credentials, SECRET_HINT};
use crate::app::App;
use crate::error::{WebError, WebResult};
use crate::form::{FormData, choices, field, folded, hidden};
use crate::parts::{Fragment, polled, waiting};
use crate::project::url_encode;
use crate::{urls, work};

const TIME_TO_SIGN_IN: Duration = Duration::from_secs(600);

pub fn routes() -> Router<App> {
    Router::new().route("/sign-in/mcp", get(progress).post(begin))
}

pub fn fields() -> Markup {
    let ways = [
        ("none", "No", ""),
        ("person", "I will sign in myself", ""),
        ("client", "As a client", ""),
    ];
    folded(
        "It signs in with OAuth",
        html! {
            div.inline-choices { (choices("oauth", "OAuth", "none", &ways)) }
            div data-when="oauth" data-is="person client" {
                div.fields-row {
                    (field("client-id", "Client id").hint("If you sign in yourself and leave it empty, rigorrun registers a client."))
                    (field("client-secret", "Client secret").secret().hint(SECRET_HINT))
                }
                (field("scopes", "Scopes").hint("Left empty, those that the server names."))
            }
            div data-when="oauth" data-is="person" {
                (field("redirect-port", "Port of the redirect").number(1, u16::MAX.into())
                    .hint("For a client that you registered with `http://127.0.0.1:PORT/callback`."))
                button formaction=(urls::url("sign-in/mcp")) formnovalidate data-looks data-into="login" data-busy="Asking the server" { "Begin the sign-in" }
                div #login aria-live="polite" {}
            }
        },
    )
}

fn scopes(form: &FormData) -> Vec<String> {
    let names = form.text("scopes").split([',', ' ']);
    names.filter(|it| !it.is_empty()).map(Into::into).collect()
}

pub fn config(form: &FormData, id: &str, secrets: &mut Credentials) -> Result<Option<OAuthConfig>> {
    Ok(match form.text("oauth") {
        "person" => Some(OAuthConfig {
            login: Some(form.optional("oauth-login").context("sign in first")?),
            ..OAuthConfig::default()
        }),
        "client" => {
            let secret = secrets.take(form, "client-secret", &format!("{id} client secret"))?;
            Some(OAuthConfig {
                client_id: Some(form.required("client-id")?),
                client_secret: Some(secret.context("fill in the client secret")?),
                scopes: scopes(form),
                ..OAuthConfig::default()
            })
        }
        _ => None,
    })
}

/// Answers with a link to the server's page. The sign-in goes on, and `progress` tells how it ends.
async fn begin(State(app): State<App>, form: FormData) -> WebResult<Fragment> {
    let (found, page) = oneshot::channel();
    let attempt = rigorrun_io::random::key(8);
    let mut signing_in = Box::pin(work::watched(async move |_| {
        let id = form.optional("name").context("fill in the project name")?;
        let (login, mut secrets) = (
            Fresh::named(&format!("{id} login"))?,
            Credentials::default(),
        );
        let request = mcp_login::Request {
            client_id: form.optional("client-id"),
            client_secret: secrets.take(&form, "client-secret", &format!("{id} client secret"))?,
            scopes: scopes(&form),
            port: form.number("redirect-port")?.unwrap_or(0),
            allowed_hosts: form.list("host"),
            tls: secrets.tls(&form, &id)?,
        };
        let (address, name) = (form.required("address")?, login.name.clone());
        let signed_in = mcp_login::sign_in(&address, &name, request, |it| {
            drop(found.send(it.to_owned()))
        });
        (tokio::time::timeout(TIME_TO_SIGN_IN, signed_in).await)
            .context("nobody signed in; begin again")??;
        login.keep();
        Ok(name)
    }));
    let page = tokio::select! {
        Ok(page) = page => page,
        ended = &mut signing_in => return Ok(signed_in(&ended?.0).into()),
    };
    let progress = urls::url(&format!("sign-in/mcp?attempt={}", url_encode(&attempt)));
    tokio::spawn(async move {
        let ended = signing_in
            .await
            .map(|(name, _)| name)
            .map_err(WebError::from);
        app.memory.sign_ins.lock().await.insert(attempt, ended);
    });
    Ok(html! {
        p.onward { a href=(page) target="_blank" rel="noreferrer" { "Sign in, in a new tab" } }
        (polled(&progress, 500, waiting("Waiting for the sign-in")))
    }
    .into())
}

fn signed_in(secret: &str) -> Markup {
    html! {
        p.notice.pass data-done { "Your login is stored as the secret " code { (secret) } "." }
        (hidden("oauth-login", secret))
    }
}

async fn progress(State(app): State<App>, query: FormData) -> Fragment {
    match app.memory.sign_ins.lock().await.get(query.text("attempt")) {
        None => waiting("Waiting for the sign-in"),
        Some(Ok(secret)) => signed_in(secret),
        Some(Err(problem)) => html! { div data-done { (problem.notice()) } },
    }
    .into()
}
