//! Serves driven agents from a server that outlives its runs. Between runs, an agent's loop is told
//! that no ticket is waiting.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::extract::Request;
use axum::handler::Handler;
use axum::response::Response;
use axum::routing::any_service;
use rigorrun_agents::driven::{self, Driven};
use rigorrun_io::child::DRIVE_KEY_VARIABLE;
use rigorrun_io::limited::{self, MAX_SMALL_FILE};
use rigorrun_project::{home, slug};

pub const PREFIX: &str = "/api/drive/";

#[derive(Clone, Default)]
pub struct Host(Arc<Mutex<Agents>>);

/// Both maps are by agent id.
#[derive(Default)]
struct Agents {
    running: HashMap<String, Driven>,
    last_asked: HashMap<String, Instant>,
}

/// The agent is given tickets until this is dropped.
pub(crate) struct Registration(Host, String);

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.agents().running.remove(&self.1);
    }
}

impl Host {
    fn agents(&self) -> MutexGuard<'_, Agents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn register(&self, driven: &Driven) -> Registration {
        let id = driven.id().to_owned();
        self.agents().running.insert(id.clone(), driven.clone());
        Registration(self.clone(), id)
    }

    /// How long ago the agent's loop last polled with a valid key.
    pub fn last_asked(&self, id: &str) -> Option<Duration> {
        self.agents().last_asked.get(id).map(Instant::elapsed)
    }

    /// Handles a request under `PREFIX`. The agent's key is its only authentication.
    pub async fn answer(&self, mut request: Request) -> Response {
        let rest = request.uri().path().strip_prefix(PREFIX).unwrap_or("");
        let id = rest.split('/').next().unwrap_or("").to_owned();
        let running = self.agents().running.get(&id).cloned();
        let driven = running.unwrap_or_else(|| {
            // The id is used as a file name. The fallback, an empty hash, matches no key.
            let hash = (id == slug(&id)).then(|| key_hash(&id).ok()).flatten();
            Driven::new(&id, hash.unwrap_or_default(), 0)
        });
        // Drop the outer router's path parameters, which would be added to this one's.
        request.extensions_mut().clear();
        let response = any_service(driven.router()).call(request, ()).await;
        if response.status().is_success() {
            self.agents().last_asked.insert(id, Instant::now());
        }
        response
    }
}

/// Only the hash of a driven agent's key is stored, and outside the project.
pub fn key_hash_file(id: &str) -> Result<PathBuf> {
    Ok(home::folder()?.join(format!("{id}.key-hash")))
}

pub(crate) fn key_hash(id: &str) -> Result<String> {
    match std::env::var(DRIVE_KEY_VARIABLE) {
        Ok(key) if !key.trim().is_empty() => Ok(driven::hash(key.trim())),
        _ => limited::read_to_string(&key_hash_file(id)?, MAX_SMALL_FILE).ok().with_context(|| {
            format!("this machine does not know the agent's key; set {DRIVE_KEY_VARIABLE}, or make a new one with `rigorrun agent add --driven`")
        }),
    }
}
