//! A person signs in, in their own browser: the authorization code grant, with PKCE.

use std::collections::HashMap;

use axum::Router;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::routing::get;
use rmcp::transport::auth::{CredentialStore, InMemoryCredentialStore, OAuthClientConfig};
use secrecy::ExposeSecret;
use tokio::sync::mpsc;
use url::Url;

use super::requests::check_address;
use super::tokens::{Login, LoginStore};
use super::{Client, describe, discover};
use crate::address;
use crate::listen::Listener;
use crate::redact::{KnownSecrets, hide_everywhere};
use crate::tls::Certificates;

type Parameters = HashMap<String, String>;

pub struct SignIn {
    /// Without one, rigorrun registers itself.
    pub client: Option<Client>,
    /// If empty, those that the server names.
    pub scopes: Vec<String>,
    /// Where the browser comes back to, on 127.0.0.1; 0 takes any free port.
    pub port: u16,
    pub certificates: Certificates,
}

/// Gives `show` the page to open, waits for the browser to come back, and stores the login.
pub async fn sign_in(
    server: &Url,
    request: SignIn,
    store: &dyn LoginStore,
    show: impl FnOnce(&Url),
) -> Result<(), String> {
    let mut manager = discover(server, &request.certificates, None).await?;
    let issued = InMemoryCredentialStore::new();
    manager.set_credential_store(issued.clone());
    let listener = Listener::bind(request.port).map_err(|error| error.to_string())?;
    let redirect = format!("http://127.0.0.1:{}/callback", listener.port());
    let scopes = match request.scopes.is_empty() {
        true => manager.select_initial_scopes(&[]).await,
        false => request.scopes,
    };
    let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
    let client = match request.client {
        Some(Client { id, secret }) => {
            let mut client = OAuthClientConfig::new(id, &redirect);
            client.client_secret = secret.map(|it| it.expose_secret().into());
            manager.configure_client(client.clone()).map_err(describe)?;
            client
        }
        None => {
            let registered = manager.register_client("rigorrun", &redirect, &scopes);
            registered.await.map_err(|error| {
                format!(
                    "rigorrun could not register itself ({}); register a client that redirects to \
                     http://127.0.0.1:PORT/callback, and give --client-id and --port",
                    describe(error)
                )
            })?
        }
    };
    hide_everywhere(client.client_secret.as_deref().unwrap_or_default());
    let page = manager.get_authorization_url(&scopes).await;
    let page = Url::parse(&page.map_err(describe)?).map_err(|error| error.to_string())?;
    check_address(server, &page)?;
    let state = page.query_pairs().find(|(name, _)| name == "state");
    let state = state.map(|(_, it)| it.into_owned()).unwrap_or_default();

    let (sender, mut answers) = mpsc::channel(1);
    let _server = listener.serve(callback(state.clone(), sender));
    show(&page);
    let answer = answers.recv().await.unwrap_or_default();
    let Some(code) = answer.get("code") else {
        let words = ["error", "error_description"].map(|it| answer.get(it).cloned());
        let why = Vec::from_iter(words.into_iter().flatten()).join(": ");
        let why = KnownSecrets::default().quote(&why);
        return Err(format!("the sign-in was refused: {why}"));
    };
    hide_everywhere(code);
    let issuer = answer.get("iss").map(String::as_str);
    let exchanged = manager.exchange_code_for_token_with_issuer(code, &state, issuer);
    exchanged.await.map_err(describe)?;
    let credentials = issued.load().await.map_err(describe)?;
    let login = Login {
        server: address::display(server),
        client_secret: client.client_secret,
        credentials: credentials.ok_or("the authorization server gave no token")?,
    };
    login.write(store)
}

/// Passes on the request that carries `state`, and no other.
fn callback(state: String, answers: mpsc::Sender<Parameters>) -> Router {
    let receive = move |Query(answer): Query<Parameters>| async move {
        if answer.get("state") != Some(&state) {
            let why = "This is not the sign-in that rigorrun is waiting for.";
            return (StatusCode::BAD_REQUEST, why);
        }
        let _ = answers.try_send(answer);
        (
            StatusCode::OK,
            "You can close this page, and go back to the terminal.",
        )
    };
    Router::new().route("/callback", get(receive))
}
