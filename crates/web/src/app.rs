//! The state that every request shares.

use std::sync::Arc;

use rigorrun_engine::drive;

use crate::live;

#[derive(Clone)]
pub struct App {
    pub keys: Arc<Keys>,
    pub runs: live::Runs,
    pub drive: drive::Host,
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
