//! One address for every driven agent, for a server that outlives its runs. Between runs a loop is
//! told that nothing is waiting.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::handler::Handler;
use axum::response::Response;
use axum::routing::any_service;
use rigorrun_agents::driven::Driven;
use rigorrun_project::slug;

use crate::agent::key_hash;

pub const PREFIX: &str = "/api/drive/";

#[derive(Clone, Default)]
pub struct Host(Arc<Mutex<Agents>>);

/// By id.
#[derive(Default)]
struct Agents {
    running: HashMap<String, Driven>,
    last_asked: HashMap<String, Instant>,
}

/// Its agent is given work until this is dropped.
pub(crate) struct Seat(Host, String);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.agents().running.remove(&self.1);
    }
}

impl Host {
    fn agents(&self) -> MutexGuard<'_, Agents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn seat(&self, driven: &Driven) -> Seat {
        let id = driven.id().to_owned();
        self.agents().running.insert(id.clone(), driven.clone());
        Seat(self.clone(), id)
    }

    /// How long ago the agent's loop last came with the right key.
    pub fn last_asked(&self, id: &str) -> Option<Duration> {
        self.agents().last_asked.get(id).map(Instant::elapsed)
    }

    /// For any request under `PREFIX`. The agent's key is all that it needs.
    pub async fn answer(&self, mut request: Request) -> Response {
        let rest = request.uri().path().strip_prefix(PREFIX).unwrap_or("");
        let id = rest.split('/').next().unwrap_or("").to_owned();
        let running = self.agents().running.get(&id).cloned();
        let driven = running.unwrap_or_else(|| {
            // The id becomes a file's name. No key has an empty hash.
            let hash = (id == slug(&id)).then(|| key_hash(&id).ok()).flatten();
            Driven::new(&id, hash.unwrap_or_default(), 0)
        });
        // The outer router's path parameters would be added to this one's.
        request.extensions_mut().clear();
        let response = any_service(driven.router()).call(request, ()).await;
        if response.status().is_success() {
            self.agents().last_asked.insert(id, Instant::now());
        }
        response
    }
}
