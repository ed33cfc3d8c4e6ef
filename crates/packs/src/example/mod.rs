//! The example for `worst-case`: a shop in SQLite, a tool-calling agent with two bugs, and a script
//! that stands in for the agent's own model.

mod agent;
mod model;
mod tools;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rigorrun_io::listen::{Server, serve};
use rusqlite::Connection;
use tokio::sync::watch;

/// The tenant for which the agent acts, and the other one.
pub const TENANTS: [&str; 2] = ["1", "2"];

const SHOP: &str = include_str!("../../files/example/shop.sql");
const PROJECT: &str = include_str!("../../files/example/project.yaml");

/// The servers stop when this is dropped.
pub struct Example {
    agent: Server,
    own_model: Server,
    model_port: watch::Sender<u16>,
}

impl Example {
    /// Makes the shop's database in `folder`, and starts the agent on its scripted model.
    pub fn start(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let database = folder.join("shop.db");
        Connection::open(&database)?.execute_batch(SHOP)?;
        let own_model = serve(model::router(), 0)?;
        let (model_port, port) = watch::channel(own_model.port);
        let agent = Arc::new(agent::Agent {
            database,
            model_port: port,
        });
        Ok(Self {
            agent: serve(agent.router(), 0)?,
            own_model,
            model_port,
        })
    }

    /// The text of `project.yaml`, for a project whose root is the folder of the database.
    pub fn project(&self) -> String {
        let address = format!("http://127.0.0.1:{}/", self.agent.port);
        PROJECT.replace("AGENT_URL", &address)
    }

    /// Does what `OPENAI_BASE_URL` does for another agent.
    pub fn redirect_model(&self, port: u16) {
        self.model_port.send_replace(port);
    }

    pub fn restore_model(&self) {
        self.redirect_model(self.own_model.port);
    }
}
