//! `untested.json`: what `boundary` and `generate` left out when they last wrote cases.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rigorrun_record::Untested;
use serde::{Deserialize, Serialize};

use crate::project::Project;
use crate::suite::Suite;
use crate::yaml::{SourceFile, shown};

/// A command's list is `None` if it has not saved one.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LeftOut {
    pub boundary: Option<Vec<Untested>>,
    pub generate: Option<Vec<Untested>>,
    /// The cells that `boundary` wrote, so that one whose cases are deleted is listed too.
    #[serde(default)]
    pub generated_cells: BTreeSet<String>,
}

fn path(project: &Project) -> PathBuf {
    project.folder.join("untested.json")
}

impl LeftOut {
    pub fn read(project: &Project) -> Result<Self> {
        let path = path(project);
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&SourceFile::read(&path)?.text).with_context(|| {
            let path = shown(&path);
            format!("{path} is damaged; `rigorrun boundary` or `rigorrun generate` writes it again")
        })
    }

    /// Replaces the list of `command`, once its cases are written.
    pub fn save(project: &Project, command: &str, entries: Vec<Untested>) -> Result<()> {
        // If the other command's list is lost with a damaged file, results say that it is missing.
        let mut file = Self::read(project).unwrap_or_default();
        if command == "boundary" {
            file.boundary = Some(entries);
            // If one of the user's own cases is invalid, the run will report that.
            let cases = Suite::read(project).map(|it| it.cases).unwrap_or_default();
            let generated = cases.into_iter().filter(|it| it.is_from(command));
            file.generated_cells = generated.filter_map(|it| it.case.cell).collect();
        } else {
            file.generate = Some(entries);
        }
        let (path, text) = (path(project), serde_json::to_string_pretty(&file)? + "\n");
        fs::write(&path, text).with_context(|| format!("cannot write {}", shown(&path)))
    }
}
