//! A real window, in which the user signs in or does a job.

use std::time::Duration;

use secrecy::SecretString;
use serde_json::json;

use super::chromium::Chromium;
use super::login::SavedLogin;
use super::tab::{Role, Tab};
use super::{Browser, has_display};
use crate::SystemError;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

impl Browser {
    /// Shows the application until the user closes the window.
    pub async fn show(&self) -> Result<(), SystemError> {
        let tab = self.window(Role::Teaching).await?;
        while tab.is_open().await {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// Shows the application until the user closes the window, and returns their session as a
    /// login's secret.
    pub async fn take_login(&self) -> Result<SecretString, SystemError> {
        let tab = self.window(Role::SigningIn).await?;
        // The session is lost when the window closes, so it is copied while the window is open.
        let mut last = None;
        while tab.is_open().await {
            if let Ok(session) = SavedLogin::of(&tab).await
                && let Ok(asks) = tab.run::<bool>("isSignIn", json!([])).await
                && session.is_at(&self.site.origin())
            {
                last = Some(session).filter(|it| !asks && !it.is_empty());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let why = "the window was closed before you were signed in; nothing was stored";
        let session = last.ok_or(SystemError::Refused(why.into()))?;
        Ok(json!(session).to_string().into())
    }

    async fn window(&self, role: Role) -> Result<Tab, SystemError> {
        if !has_display() {
            let why = "there is no display to open a window on";
            return Err(SystemError::Refused(why.into()));
        }
        let chromium = Chromium::start(&self.site, role).await?;
        let tab = Tab::open(chromium, self.site.clone(), role).await?;
        self.sign_in(&tab).await?;
        tab.go(&self.site.start).await?;
        let stopped = tab.traffic().seen.stopped.take();
        stopped.map_or(Ok(tab), |why| Err(SystemError::Unreachable(why)))
    }
}
