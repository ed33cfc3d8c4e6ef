//! A web application in Chromium: its pages as tables, and as tools for an agent.

mod chromium;
mod config;
mod connector;
mod listing;
mod login;
mod missing_rows;
mod pages;
mod pipe;
mod propose;
mod relative_time;
mod site;
mod tab;
mod table;
mod tools;
mod traffic;
mod window;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use chromium::{find, has_display};
pub use config::Config;
pub use login::Login;
pub use pages::Pages;
pub use propose::{Found, Proposal};
pub use relative_time::without_time_passing;
pub use site::Site;

use crate::SystemError;
use chromium::Chromium;
use tab::{Role, Tab};

/// Chromium starts when a page is first needed, and ends when this is dropped.
pub struct Browser {
    site: Arc<Site>,
    login: Option<Login>,
    chromium: tokio::sync::Mutex<Option<Arc<Chromium>>>,
    /// A password that was turned down is not tried again, which could lock the account.
    refusal: OnceLock<SystemError>,
}

impl Browser {
    pub fn new(site: Site, login: Option<Login>) -> Arc<Self> {
        Arc::new(Self {
            site: Arc::new(site),
            login,
            chromium: Default::default(),
            refusal: OnceLock::new(),
        })
    }

    pub fn name(&self) -> String {
        format!("the pages of {}", self.site.origin())
    }

    /// Opens a signed-in tab in a new browser context.
    async fn tab(&self, role: Role) -> Result<Tab, SystemError> {
        let mut running = self.chromium.lock().await;
        let chromium = match running.take().filter(|it| it.pipe.is_open()) {
            Some(chromium) => chromium,
            None => Chromium::start(&self.site, role).await?,
        };
        *running = Some(chromium.clone());
        drop(running);
        let tab = Tab::open(chromium, self.site.clone(), role).await?;
        self.sign_in(&tab).await?;
        Ok(tab)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
