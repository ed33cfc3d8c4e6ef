//! The project that a URL names.

use std::path::PathBuf;

use anyhow::Result;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rigorrun_engine::Watcher;
use rigorrun_project::Project;
use rigorrun_project::rules::{self, Status};

use crate::{urls, work};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Percent-encodes one path segment or query value.
pub fn url_encode(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// One of the projects here, by the `{id}` of a route. It is never a path.
#[derive(Clone)]
pub struct ProjectRef {
    pub id: String,
    pub folder: PathBuf,
    /// `None` if its file cannot be read.
    pub setup: Option<SetupStatus>,
}

/// Which setup steps a project has completed.
#[derive(Clone, Copy)]
pub struct SetupStatus {
    pub is_pack: bool,
    pub takes_bait: bool,
    pub has_operations: bool,
    pub is_taught: bool,
    pub has_decided_all_rules: bool,
    pub has_cases: bool,
    pub has_agents: bool,
}

impl ProjectRef {
    /// Call this inside `work::call`.
    pub fn at(folder: PathBuf) -> Self {
        let setup = Project::open(&folder).ok().map(|project| {
            let rules_file = rules::read(&project);
            SetupStatus {
                is_pack: project.pack().is_some(),
                takes_bait: project.outline().takes_bait,
                has_operations: !project.spec.operations.is_empty(),
                is_taught: !rules_file.as_ref().is_ok_and(|it| it.jobs.is_empty()),
                has_decided_all_rules: rules_file
                    .is_ok_and(|file| file.rules().all(|(_, it)| it.status != Status::Inferred)),
                has_cases: project.has_case_files(),
                has_agents: !project.agents().is_empty(),
            }
        });
        Self {
            id: rigorrun_project::id_of(&folder),
            folder,
            setup,
        }
    }

    /// Reads its file as it is now. Call this inside `work::call`.
    pub fn open(&self) -> Result<Project> {
        Project::open(&self.folder)
    }

    /// Opens the project and runs `work` on a worker thread.
    pub fn with<T: Send + 'static, F: FnOnce(Project) -> Result<T> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        let chosen = self.clone();
        work::call(async move || work(chosen.open()?))
    }

    /// Like `with`, for work that connects to the system. Also returns its notices.
    pub async fn with_system<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Project, &Watcher) -> Result<T> + Send + 'static,
    ) -> Result<(T, Vec<String>)> {
        let chosen = self.clone();
        work::watched(async move |watcher| work(&chosen.open()?, watcher).await).await
    }

    /// The address of `rest`, such as `runs/7`, within the project.
    pub fn url(&self, rest: &str) -> String {
        urls::url(&format!("projects/{}/{rest}", url_encode(&self.id)))
    }
}
