//! Starts a twin or finds the one that is running, and talks to it.

mod client;

use anyhow::Result;
pub use axum::Router;
pub(crate) use client::TwinClient;
use rigorrun_io::listen::{Listen, ListenError, Server};
use rigorrun_io::{log, random};
use rigorrun_systems::connector::{ConnectContext, UserEnvironment};

const KEY_BYTES: usize = 32;

/// The key to the control endpoints of this user's twins. An agent must not have it.
pub fn control_key(user: &dyn UserEnvironment) -> Result<String> {
    let (_, key) = user.state_file("twin-key", || Ok(random::key(KEY_BYTES)))?;
    log::hide(key.trim());
    Ok(key.trim().to_owned())
}

/// Serves a twin that this user's runs can seed and read, until the result is dropped. `routes` is
/// given the control key.
pub fn serve(
    listen: &Listen,
    port: u16,
    routes: impl FnOnce(&str) -> Router,
    user: &dyn UserEnvironment,
) -> Result<Server> {
    Ok(listen.serve(routes(&control_key(user)?), port)?)
}

/// The twin that a run uses. One that was started for the run stops when this is dropped.
pub struct Twin {
    pub(crate) client: TwinClient,
    server: Option<Server>,
    earlier_refusals: Option<u64>,
}

impl Twin {
    /// Whether it has refused a request for its host name since the run connected.
    pub async fn has_refused(&self) -> bool {
        match &self.server {
            Some(server) => server.has_refused(),
            None => self.client.refusals().await > self.earlier_refusals,
        }
    }
}

/// Connects to the twin that is running on the port, or starts one.
/// Port 0 starts a private twin, which needs neither the user's key nor a lock.
pub(crate) async fn connect(
    name: &'static str,
    port: u16,
    routes: impl FnOnce(&str) -> Router,
    context: &mut ConnectContext<'_>,
) -> Result<Twin> {
    let key = if port == 0 {
        random::key(KEY_BYTES)
    } else {
        let identity = format!("port {port}");
        context.lock(&identity, &identity).await?;
        control_key(context.user)?
    };
    let server = match context.listen.serve(routes(&key), port) {
        Err(ListenError::Taken(_)) => None,
        started => Some(started?),
    };
    let port = server.as_ref().map_or(port, |server| server.port);
    let client = TwinClient::connect(name, port, key).await?;
    if server.is_none() {
        client.check_answers_to(&context.listen).await?;
    }
    Ok(Twin {
        earlier_refusals: client.refusals().await,
        client,
        server,
    })
}

pub(crate) fn address(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}
