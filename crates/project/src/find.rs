//! Finding projects, from the working folder upward.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rigorrun_judge::suggest;
use rigorrun_packs::STARTER_COMMAND;

use crate::project::{FILE, FOLDER, Project, id_of};

/// The folders of the projects in the nearest `.rigorrun` that has any.
pub fn all() -> Result<Vec<PathBuf>> {
    let here = std::env::current_dir().context("cannot read the working folder")?;
    let mut levels = here.ancestors().map(|folder| inside(&folder.join(FOLDER)));
    Ok(levels.find(|found| !found.is_empty()).unwrap_or_default())
}

fn inside(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<PathBuf> = (entries.map(|entry| entry.path()))
        .filter(|path| path.join(FILE).is_file())
        .collect();
    found.sort();
    found
}

/// The project with this id or at this path, or else the only one.
pub fn find(wanted: Option<&str>) -> Result<Project> {
    let mut candidates = all()?;
    if let Some(wanted) = wanted {
        let named = candidates.iter().find(|folder| id_of(folder) == wanted);
        let at_path = named.map_or_else(|| at(Path::new(wanted)), |folder| vec![folder.clone()]);
        if at_path.is_empty() && !candidates.is_empty() {
            let fix = suggest::instead(wanted, candidates.iter().map(|folder| id_of(folder)));
            bail!("there is no project `{wanted}`; {fix}");
        }
        candidates = at_path;
    }
    match &candidates[..] {
        [] => bail!("there is no project here: make one with `{STARTER_COMMAND}`"),
        [only] => Project::open(only),
        several => {
            let ids: Vec<String> = several.iter().map(|folder| id_of(folder)).collect();
            bail!("say which project with --project: {}", ids.join(", "))
        }
    }
}

/// A path may name a project's file, its folder, `.rigorrun`, or the folder that holds that.
fn at(path: &Path) -> Vec<PathBuf> {
    let Ok(mut path) = path.canonicalize() else {
        return Vec::new();
    };
    if path.ends_with(FILE) {
        path.pop();
    }
    if path.join(FILE).is_file() {
        vec![path]
    } else if path.ends_with(FOLDER) {
        inside(&path)
    } else {
        inside(&path.join(FOLDER))
    }
}
