//! The records in a project's `runs/`. They can be read even while its files have a mistake.

use std::cmp::Reverse;
use std::fs::{
    File, {self},
};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Context, Result};
use regex::Regex;
use rigorrun_project::yaml::shown;

use crate::resume::first_line;

/// Ends the name of the file that holds the rows which a run removed and had not made.
pub(crate) const REMOVED_ROWS: &str = ".removed.jsonl";

/// A record's first line gives its id and start time within this many bytes, and may go on for
/// megabytes.
const HEAD_BYTES: u64 = 512;

pub struct Kept {
    /// The file's name, less its ending.
    pub id: String,
    pub path: PathBuf,
}

/// The run that started last comes first, whatever the files are called.
pub fn list(project_folder: &Path) -> Result<Vec<Kept>> {
    let mut records = unordered(project_folder)?;
    newest_first(&mut records, |it| &it.path);
    Ok(records)
}

/// Opens no record.
pub fn unordered(project_folder: &Path) -> Result<Vec<Kept>> {
    let folder = project_folder.join("runs");
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", shown(&folder)))?,
    };
    let record = |path: PathBuf| {
        let name = path
            .file_name()?
            .to_str()
            .filter(|name| !name.ends_with(REMOVED_ROWS))?;
        let id = name.strip_suffix(".jsonl")?.into();
        Some(Kept { id, path })
    };
    Ok((entries.flatten())
        .filter_map(|entry| record(entry.path()))
        .collect())
}

/// Sorts records by start time. The time of a file's last change stands in where it cannot be
/// read, and decides between those that give the same time.
pub fn newest_first<T>(records: &mut [T], path: impl Fn(&T) -> &PathBuf) {
    records.sort_by_cached_key(|record| {
        let path = path(record);
        let changed = path.metadata().and_then(|it| it.modified()).ok();
        Reverse((start_time(path).or(changed), changed, path.clone()))
    });
}

/// The record of a run whose file has another name.
pub(crate) fn renamed(project_folder: &Path, run: &str) -> Option<PathBuf> {
    let mut paths = list(project_folder).ok()?.into_iter().map(|it| it.path);
    paths.find(|path| id_and_start(path).is_some_and(|(id, _)| id == run))
}

fn start_time(path: &Path) -> Option<SystemTime> {
    humantime::parse_rfc3339(&id_and_start(path)?.1).ok()
}

fn id_and_start(path: &Path) -> Option<(String, String)> {
    static AS_WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\{"event":"start","format":"[^"]*","run":"([^"]*)","started":"([^"]*)""#)
            .expect("a valid pattern")
    });
    let mut head = Vec::new();
    let file = File::open(Some(path).filter(|it| it.is_file())?).ok()?;
    file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    match AS_WRITTEN.captures(&head) {
        Some(found) => Some((found[1].into(), found[2].into())),
        // Another tool may have rearranged the line.
        None if head.contains('{') => first_line(path).ok().map(|it| (it.run, it.started)),
        None => None,
    }
}
