//! Finding projects, from the working folder upward.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rigorrun_judge::suggest;
use rigorrun_judge::text::listed;
use rigorrun_packs::STARTER_COMMAND;
use walkdir::WalkDir;

use crate::project::{FILE, FOLDER, Project, id_of};
use crate::yaml::shown;

/// How far below the working folder a project is looked for, to name it in an error.
const MAX_DEPTH_BELOW: usize = 4;
const MAX_ENTRIES_BELOW: usize = 10_000;

/// The folders of the projects in the nearest `.rigorrun` that has any.
pub fn all() -> Result<Vec<PathBuf>> {
    let here = std::env::current_dir().context("cannot read the working folder")?;
    let mut levels = here.ancestors().map(|folder| inside(&folder.join(FOLDER)));
    Ok(levels.find(|found| !found.is_empty()).unwrap_or_default())
}

/// The folder whose `.rigorrun` gets a new project. It is that of the projects here, which a nearer
/// one would hide, unless those are outside the working folder's repository, or are the home folder's.
pub fn root_for_new() -> Result<PathBuf> {
    let here = std::env::current_dir().context("cannot read the working folder")?;
    let projects = all()?;
    let root = projects.first().and_then(|it| it.ancestors().nth(2));
    let root = root.filter(|root| repository_of(&here).is_none_or(|it| root.starts_with(it)));
    let root = root.filter(|root| std::env::home_dir().is_none_or(|it| !it.starts_with(root)));
    Ok(root.unwrap_or(&here).into())
}

/// The root of the git checkout that holds `folder`.
pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}

/// Projects in subfolders. They are never chosen unasked, since each has a system of its own.
fn below() -> Vec<String> {
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules" || name == "target")
    };
    let walk = WalkDir::new(std::env::current_dir().unwrap_or_default()).max_depth(MAX_DEPTH_BELOW);
    let entries = walk
        .into_iter()
        .filter_entry(is_searched)
        .take(MAX_ENTRIES_BELOW);
    let folders = entries.flatten().filter(|it| it.file_type().is_dir());
    let projects = folders.flat_map(|it| inside(&it.path().join(FOLDER)));
    let mut paths = Vec::from_iter(projects.map(|it| shown(&it)));
    paths.sort();
    paths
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
        [] => match &below()[..] {
            [] => bail!("there is no project here: make one with `{STARTER_COMMAND}`"),
            paths => bail!(
                "there is no project here; name one below by its path, with --project: {}",
                listed(paths, 5)
            ),
        },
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
