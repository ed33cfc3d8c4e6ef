//! Where tokens are kept: in memory, and for a person's login also in one secret.

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::redact::hide_everywhere;

/// One secret of the user's.
pub trait LoginStore: Send + Sync {
    fn name(&self) -> &str;

    fn read(&self) -> Result<SecretString, String>;

    fn write(&self, login: &SecretString) -> Result<(), String>;
}

/// What the secret holds, as JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Login {
    /// The MCP server. No other is sent these tokens.
    pub server: String,
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

impl Login {
    /// `None` if the secret holds something else.
    pub fn read(store: &dyn LoginStore) -> Result<Option<Self>, String> {
        let login = serde_json::from_str::<Self>(store.read()?.expose_secret()).ok();
        Ok(login.inspect(Self::hide))
    }

    pub fn write(&self, store: &dyn LoginStore) -> Result<(), String> {
        self.hide();
        store.write(&json!(self).to_string().into())
    }

    fn hide(&self) {
        hide_everywhere(self.client_secret.as_deref().unwrap_or_default());
        hide_tokens(&self.credentials);
    }
}

fn hide_tokens(credentials: &StoredCredentials) {
    let response = json!(credentials.token_response);
    for name in ["access_token", "refresh_token", "id_token"] {
        hide_everywhere(response[name].as_str().unwrap_or_default());
    }
}

pub(super) struct Tokens {
    current: Mutex<Option<StoredCredentials>>,
    /// The login as it was first read, and its secret.
    stored: Option<(Login, Box<dyn LoginStore>)>,
}

impl Tokens {
    pub fn in_memory() -> Self {
        Self {
            current: Mutex::default(),
            stored: None,
        }
    }

    pub fn stored(login: Login, store: Box<dyn LoginStore>) -> Self {
        Self {
            current: Mutex::new(Some(login.credentials.clone())),
            stored: Some((login, store)),
        }
    }

    fn current(&self) -> MutexGuard<'_, Option<StoredCredentials>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.current().clone())
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        hide_tokens(&credentials);
        *self.current() = Some(credentials.clone());
        let Some((first, store)) = &self.stored else {
            return Ok(());
        };
        let login = Login {
            server: first.server.clone(),
            client_secret: first.client_secret.clone(),
            credentials,
        };
        (login.write(&**store)).map_err(AuthError::CredentialStoreError)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        *self.current() = None;
        Ok(())
    }

    /// Called before a refresh. Another command may have used our refresh token since, and stored
    /// the next.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        if let Some((first, store)) = &self.stored
            && let Ok(Some(latest)) = Login::read(&**store)
            && latest.server == first.server
            && let Some(current) = &mut *self.current()
            && latest.credentials.token_received_at >= current.token_received_at
            // A secret from a variable is never rewritten, and holds a token that we have used.
            && json!(latest.credentials) != json!(first.credentials)
        {
            *current = latest.credentials;
        }
        Ok(None)
    }
}
