//! The project that an address names.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rigorrun_engine::Watcher;
use rigorrun_project::Project;
use rigorrun_project::rules::{
    Status, {self},
};

use crate::problem::Problem;
use crate::{place, work};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Text as one part of an address.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// One of the projects here, by the `{id}` of a route. It is never a path.
#[derive(Clone)]
pub struct Chosen {
    pub id: String,
    pub folder: PathBuf,
    /// `None` if its file cannot be read.
    pub standing: Option<Standing>,
}

/// How far along the path a project is.
#[derive(Clone, Copy)]
pub struct Standing {
    pub is_a_pack: bool,
    pub is_taught: bool,
    pub is_ruled_on: bool,
    pub has_cases: bool,
    pub has_agents: bool,
}

impl Chosen {
    /// Call this inside `work::call`.
    pub fn at(folder: PathBuf) -> Self {
        let standing = Project::open(&folder).ok().map(|project| Standing {
            is_a_pack: project.pack().is_some(),
            is_taught: rules::version(&project).is_some(),
            is_ruled_on: rules::read(&project)
                .is_ok_and(|book| book.rules().all(|(_, it)| it.status != Status::Inferred)),
            has_cases: project.has_case_files(),
            has_agents: !project.agents().is_empty(),
        });
        Self {
            id: rigorrun_project::id_of(&folder),
            folder,
            standing,
        }
    }

    /// Reads its file as it is now. Call this inside `work::call`.
    pub fn open(&self) -> Result<Project> {
        Project::open(&self.folder)
    }

    /// Does something with its files as they are now.
    pub fn with<T: Send + 'static, F: FnOnce(Project) -> Result<T> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        let chosen = self.clone();
        work::call(async move || work(chosen.open()?))
    }

    /// Does something with its system. Also gives the notices.
    pub async fn reaching<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Project, &Watcher) -> Result<T> + Send + 'static,
    ) -> Result<(T, Vec<String>)> {
        let chosen = self.clone();
        work::watched(async move |watcher| work(&chosen.open()?, watcher).await).await
    }

    /// The address of `rest`, such as `runs/7`, within the project.
    pub fn url(&self, rest: &str) -> String {
        place::url(&format!("projects/{}/{rest}", encoded(&self.id)))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Chosen {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(names) = Path::<HashMap<String, String>>::from_request_parts(parts, state).await?;
        let id = names.get("id").map_or("", String::as_str);
        let folder = (rigorrun_project::all()?.into_iter())
            .find(|folder| rigorrun_project::id_of(folder) == id)
            .ok_or_else(|| Problem::missing(format!("There is no project “{id}” here.")))?;
        Ok(work::call(async || Ok(Self::at(folder))).await?)
    }
}
