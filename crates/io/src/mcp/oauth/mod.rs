//! OAuth for an MCP server. rmcp speaks the protocol; this decides when to renew a token, and
//! where it is kept.

mod requests;
mod sign_in;
mod tokens;

use std::fmt;
use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, ClientCredentialsConfig, OAuthClientConfig, OAuthTokenResponse,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

use crate::http::root_cause;
use crate::redact::{KnownSecrets, hide_everywhere};
use crate::tls::Certificates;
use crate::{address, log};
use requests::Requests;
pub use sign_in::{SignIn, sign_in};
pub use tokens::LoginStore;
use tokens::{Login, Tokens};

/// A client that was registered with the authorization server by hand.
pub struct Client {
    pub id: String,
    pub secret: Option<SecretString>,
}

/// Gives the access token for one server. All sessions with that server share it.
pub struct OAuth {
    /// Locked while a token is renewed, since a refresh token may work only once.
    manager: Mutex<AuthorizationManager>,
    grant: Grant,
}

enum Grant {
    /// The name of the secret that holds a person's login.
    Login(String),
    Client(ClientCredentialsConfig),
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("OAuth")
    }
}

impl OAuth {
    /// Uses the login that [`sign_in`] stored.
    pub async fn of_login(
        server: &Url,
        certificates: &Certificates,
        issuer: Option<&str>,
        store: Box<dyn LoginStore>,
    ) -> Result<Self, String> {
        let name = store.name().to_owned();
        let refused = |why: &str| format!("the secret {name} {why}; {}", sign_in_again(&name));
        let login =
            Login::read(&*store)?.ok_or_else(|| refused("holds no login to an MCP server"))?;
        if login.server != address::display(server) {
            return Err(refused(&format!("is a login to {}", login.server)));
        }
        let mut client = OAuthClientConfig::new(&login.credentials.client_id, server.as_str());
        client.client_secret.clone_from(&login.client_secret);
        let mut manager = discover(server, certificates, issuer).await?;
        manager.set_credential_store(Tokens::stored(login, store));
        if !manager.initialize_from_store().await.map_err(describe)? {
            return Err(refused("is from another authorization server"));
        }
        manager.configure_client(client).map_err(describe)?;
        Self::ready(manager, Grant::Login(name)).await
    }

    /// Uses the client credentials grant. Without `scopes`, it asks for those that the server names.
    pub async fn of_client(
        server: &Url,
        certificates: &Certificates,
        issuer: Option<&str>,
        (id, secret): (&str, &SecretString),
        scopes: &[String],
    ) -> Result<Self, String> {
        hide_everywhere(secret.expose_secret());
        let mut manager = discover(server, certificates, issuer).await?;
        let mut scopes = scopes.to_vec();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            scopes.retain(|it| it != "offline_access");
        }
        let named = named_resource(&mut manager, id).await;
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: id.into(),
            client_secret: secret.expose_secret().into(),
            scopes,
            resource: Some(named.unwrap_or_else(|| resource(server).into())),
        };
        manager.set_credential_store(Tokens::in_memory());
        (manager.validate_client_credentials_metadata(&config))
            .and_then(|()| manager.configure_client_credentials(&config))
            .map_err(describe)?;
        Self::ready(manager, Grant::Client(config)).await
    }

    async fn ready(manager: AuthorizationManager, grant: Grant) -> Result<Self, String> {
        let manager = Mutex::new(manager);
        let oauth = Self { manager, grant };
        oauth.token(None).await?;
        Ok(oauth)
    }

    /// The latest token, which may have expired.
    pub(super) async fn last_token(&self) -> Option<String> {
        let (_, response) = self.manager.lock().await.get_credentials().await.ok()?;
        response.map(access_token)
    }

    /// A token that is not about to expire, nor the one that the server has just `refused`.
    pub(super) async fn token(&self, refused: Option<&str>) -> Result<String, String> {
        let manager = self.manager.lock().await;
        let current = match manager.get_access_token().await {
            Ok(token) if Some(&*token) == refused => {
                manager.refresh_token().await.map(access_token)
            }
            current => current,
        };
        match (current, &self.grant) {
            (Ok(token), _) => Ok(token),
            (Err(_), Grant::Client(config)) => {
                let issued = manager.exchange_client_credentials(config).await;
                issued.map(access_token).map_err(|error| {
                    format!(
                        "the authorization server gave no token ({}); check the client's id, secret \
                         and scopes",
                        describe(error)
                    )
                })
            }
            (
                Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)),
                Grant::Login(name),
            ) => Err(format!(
                "the login in {name} has expired or was revoked; {}",
                sign_in_again(name)
            )),
            (Err(error), Grant::Login(_)) => Err(describe(error)),
        }
    }
}

fn sign_in_again(name: &str) -> String {
    format!("sign in with `rigorrun login --mcp URL {name}`")
}

fn access_token(response: OAuthTokenResponse) -> String {
    let token = &json!(response)["access_token"];
    token.as_str().unwrap_or_default().into()
}

/// The server as tokens name it. The query may be secret, and is not sent to another server.
fn resource(server: &Url) -> Url {
    let mut url = server.clone();
    log::hide(url.query().unwrap_or_default());
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// The name that the server's metadata gives it, which rmcp shows only in a sign-in page's address.
async fn named_resource(manager: &mut AuthorizationManager, client_id: &str) -> Option<String> {
    manager.configure_client_id(client_id).ok()?;
    let page = Url::parse(&manager.get_authorization_url(&[]).await.ok()?).ok()?;
    let (_, resource) = page.query_pairs().find(|(name, _)| name == "resource")?;
    Some(resource.into_owned())
}

/// Finds the server's authorization server. With an `issuer`, no other is accepted.
async fn discover(
    server: &Url,
    certificates: &Certificates,
    issuer: Option<&str>,
) -> Result<AuthorizationManager, String> {
    let requests = Arc::new(Requests::new(server, certificates));
    let found = async {
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(resource(server), requests).await?;
        if let Some(issuer) = issuer {
            manager.set_expected_issuer(issuer)?;
        }
        let resolution = manager.resolve_metadata().await?;
        manager.set_metadata(resolution.metadata);
        Ok(resolution.source.is_discovered().then_some(manager))
    };
    let shown = address::display(server);
    match found.await.map_err(describe) {
        Ok(Some(manager)) => Ok(manager),
        Ok(None) => Err(format!(
            "the MCP server at {shown} publishes no OAuth metadata; check the address, or send it a \
             fixed token with --header authorization=NAME"
        )),
        Err(why) => Err(format!(
            "cannot find the authorization server of {shown}: {why}"
        )),
    }
}

/// The error and its cause, with no token that the server may have quoted.
fn describe(error: AuthError) -> String {
    let (mut text, cause) = (error.to_string(), root_cause(&error));
    if !text.contains(&cause) {
        text = format!("{text}: {cause}");
    }
    KnownSecrets::default().quote(&text)
}
