//! `untested.json`: what `boundary` and `generate` left out when they last wrote cases.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rigorrun_generate::{LeftOut, Subject};
use rigorrun_record::Untested;
use serde::{Deserialize, Serialize};

use crate::project::Project;
use crate::suite::Suite;
use crate::yaml::{SourceFile, shown};

/// A command's list is `None` if it has not saved one.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LeftOutFile {
    pub(super) boundary: Option<Vec<Gap>>,
    pub(super) generate: Option<Vec<Gap>>,
    /// The cells that `boundary` wrote, so that one whose cases are deleted is listed too.
    #[serde(default)]
    pub(super) generated_cells: BTreeSet<String>,
    /// The tables that `boundary` saw, so that a newer one is listed too.
    #[serde(default)]
    pub(super) known_tables: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Gap {
    pub what: String,
    pub why: String,
    /// Missing in older files.
    pub subject: Option<Subject>,
}

impl Gap {
    pub fn new(subject: Subject, what: &str, why: &str) -> Self {
        Self {
            what: what.into(),
            why: why.into(),
            subject: Some(subject),
        }
    }
}

impl From<Gap> for Untested {
    fn from(Gap { what, why, .. }: Gap) -> Self {
        Self { what, why }
    }
}

fn path(project: &Project) -> PathBuf {
    project.folder.join("untested.json")
}

fn gaps(left_out: &[LeftOut]) -> Option<Vec<Gap>> {
    let gap = |it: &LeftOut| Gap::new(it.subject.clone(), &it.what, &it.reason.to_string());
    Some(left_out.iter().map(gap).collect())
}

impl LeftOutFile {
    pub(super) fn read(project: &Project) -> Result<Self> {
        let path = path(project);
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&SourceFile::read(&path)?.text).with_context(|| {
            let path = shown(&path);
            format!("{path} is damaged; `rigorrun boundary` or `rigorrun generate` writes it again")
        })
    }

    /// Call this once the cases are written. `tables` are all of the system's.
    pub fn save_for_boundary(
        project: &Project,
        left_out: &[LeftOut],
        tables: BTreeSet<String>,
    ) -> Result<()> {
        // If one of the user's own cases is invalid, the run will report that.
        let cases = Suite::read(project).map(|it| it.cases).unwrap_or_default();
        let generated = cases.into_iter().filter(|it| it.is_from("boundary"));
        Self::update(project, |file| {
            file.boundary = gaps(left_out);
            file.generated_cells = generated.filter_map(|it| it.case.cell).collect();
            file.known_tables = tables;
        })
    }

    pub fn save_for_generate(project: &Project, left_out: &[LeftOut]) -> Result<()> {
        Self::update(project, |file| file.generate = gaps(left_out))
    }

    fn update(project: &Project, change: impl FnOnce(&mut Self)) -> Result<()> {
        // If the other command's list is lost with a damaged file, results say that it is missing.
        let mut file = Self::read(project).unwrap_or_default();
        change(&mut file);
        let (path, text) = (path(project), serde_json::to_string_pretty(&file)? + "\n");
        fs::write(&path, text).with_context(|| format!("cannot write {}", shown(&path)))
    }
}
