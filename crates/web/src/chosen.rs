//! The project that an address names.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rigorrun_runner::project::{self, Project};

use crate::problem::Problem;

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
}

impl Chosen {
    pub fn at(folder: PathBuf) -> Self {
        let id = project::id_of(&folder);
        Self { id, folder }
    }

    /// Reads its file as it is now. Call this inside `work::call`.
    pub fn open(&self) -> Result<Project> {
        Project::open(&self.folder)
    }

    /// The address of `rest`, such as `runs/7`, within the project.
    pub fn url(&self, rest: &str) -> String {
        format!("/projects/{}/{rest}", encoded(&self.id))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Chosen {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(names) = Path::<HashMap<String, String>>::from_request_parts(parts, state).await?;
        let id = names.get("id").map_or("", String::as_str);
        let mut projects = project::all()?.into_iter().map(Self::at);
        (projects.find(|it| it.id == id))
            .ok_or_else(|| Problem::missing(format!("There is no project “{id}” here.")))
    }
}
