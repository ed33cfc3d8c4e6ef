//! What rigorrun needs from each pack.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use axum::Router;
use include_dir::{Dir, File};
use rigorrun_judge::schema::Ignore;
use rigorrun_systems::System;
use rigorrun_systems::connector::{ConnectContext, Description};
use rigorrun_systems::tools::Tools;

use crate::twin::Twin;

/// Implemented by the settings of a pack's connection, as `project.yaml` holds them.
#[async_trait(?Send)]
pub trait Pack: Send + Sync {
    fn profile(&self) -> &'static PackProfile;

    fn describe(&self) -> Description;

    /// How to point an agent's own tools at the twin, if the twin is used. Backticks mark code.
    fn agent_instructions(&self) -> Option<String>;

    /// The twin's routes. Its control endpoints require `control_key`.
    fn twin(&self, control_key: &str) -> Router;

    /// Equal for two machines that use one system. `None` for a system on this machine.
    fn remote_identity(&self, context: &ConnectContext<'_>) -> Result<Option<String>>;

    /// An error in one of the settings is an [`InvalidSetting`].
    async fn open(
        &self,
        request: OpenRequest<'_>,
        context: &mut ConnectContext<'_>,
    ) -> Result<OpenPack>;
}

/// The facts that hold for every project on one pack.
pub struct PackProfile {
    pub title: &'static str,
    /// What its cases test, in a sentence or two.
    pub summary: &'static str,
    /// What is read from its system, in a sentence or two.
    pub evidence: &'static str,
    pub default_port: u16,
    /// Whether its project may have `ignore`.
    pub takes_ignore: bool,
    /// What an agent's `token` may be.
    pub tokens: &'static [Token],
    /// Environment variables from which it reads a credential. No child process inherits them.
    pub secret_variables: &'static [&'static str],
    /// Its `project.yaml`, its `cases/`, and any other file that its commands use.
    pub(crate) files: Dir<'static>,
}

/// A credential of a twin, which the proxy can use on an agent's behalf.
pub struct Token {
    pub value: &'static str,
    /// Whose data it reaches.
    pub reach: &'static str,
}

impl PackProfile {
    /// The text of an embedded file.
    pub fn file(&self, path: &Path) -> Option<&str> {
        self.files.get_file(path)?.contents_utf8()
    }

    pub fn case_paths(&self) -> impl Iterator<Item = &Path> {
        let cases = self.files.get_dir("cases").into_iter();
        cases.flat_map(Dir::files).map(File::path)
    }
}

pub struct OpenRequest<'a> {
    /// The connection's name in the project.
    pub connection: &'a str,
    /// The run's id, for tagging objects in a system that keeps them.
    pub run: &'a str,
    pub ignore: &'a [Ignore],
    /// A sentence about `ignore`, to follow the description of what is read. It may be empty.
    pub ignore_note: String,
    /// The agent can reach a twin only through the proxy, so the twin need not have a known port.
    pub is_confined: bool,
}

pub struct OpenPack {
    pub system: Box<dyn System>,
    pub tools: Arc<dyn Tools>,
    /// Evidence is read through the same API that the tools call.
    pub is_read_through_tools: bool,
    /// Each attempt has its own copy of the data, which only the proxy reaches.
    pub is_isolated: bool,
    pub twin: Option<Twin>,
}

#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct InvalidSetting {
    /// The setting's key in `project.yaml`.
    pub key: &'static str,
    pub error: anyhow::Error,
}
