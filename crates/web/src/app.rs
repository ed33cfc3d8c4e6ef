//! The state that every request shares.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rigorrun_app::operations::Samples;
use rigorrun_engine::drive;
use tokio::sync::Mutex;

use crate::error::WebError;
use crate::live;

#[derive(Clone)]
pub struct App {
    pub keys: Arc<Keys>,
    pub runs: live::Runs,
    pub drive: drive::Host,
    pub memory: Arc<Memory>,
}

/// What one request leaves for a later one.
#[derive(Default)]
pub struct Memory {
    /// For the example beside an operation's form, with the id of their project.
    pub samples: Mutex<Option<(String, Arc<Samples>)>>,
    /// A digest of each tool's form that was sent.
    pub calls: Mutex<HashSet<String>>,
    /// How each sign-in to an MCP server ended: with the name of its secret, or with a problem.
    pub sign_ins: Mutex<HashMap<String, Result<String, WebError>>>,
}

/// The credentials that `guard` checks. They are new at every start.
pub struct Keys {
    pub port: u16,
    pub token: String,
    pub cookie: String,
    pub form: String,
}

impl Keys {
    pub fn new(port: u16) -> Self {
        let random = || rigorrun_io::random::key(16);
        Self {
            port,
            token: random(),
            cookie: format!("rigorrun-{port}={}", random()),
            form: random(),
        }
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }
}
