//! Finds the records in a project's `runs/`. This works even while the project's files have mistakes.

use std::cmp::Reverse;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rigorrun_engine::InProgressLog;
use rigorrun_engine::records::{self, REMOVED_ROWS_SUFFIX, id_and_start_time};
use rigorrun_project::yaml::shown;
use rigorrun_project::{Project, worst_case};
use rigorrun_record::{Run, TableResults};

pub struct RecordFile {
    /// The file name without its extension.
    pub id: String,
    pub path: PathBuf,
}

/// The run that started last comes first, whatever the files are called.
pub fn list(project_folder: &Path) -> Result<Vec<RecordFile>> {
    let mut files = list_unordered(project_folder)?;
    sort_newest_first(&mut files, |it| &it.path);
    Ok(files)
}

/// Faster than `list`, since it opens no record.
pub fn list_unordered(project_folder: &Path) -> Result<Vec<RecordFile>> {
    let folder = project_folder.join("runs");
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", shown(&folder)))?,
    };
    let record = |path: PathBuf| {
        let name = path
            .file_name()?
            .to_str()
            .filter(|it| !it.ends_with(REMOVED_ROWS_SUFFIX))?;
        let id = name.strip_suffix(".jsonl")?.into();
        Some(RecordFile { id, path })
    };
    Ok(entries
        .flatten()
        .filter_map(|entry| record(entry.path()))
        .collect())
}

/// For a record without an end: whether some process is still making its run.
pub fn is_going(record: &Path) -> bool {
    InProgressLog::lock_if_present(record).is_err()
}

/// Sorts by start time. The file's modification time breaks ties, and stands in for a start time
/// that cannot be read.
pub fn sort_newest_first<T>(records: &mut [T], path: impl Fn(&T) -> &PathBuf) {
    records.sort_by_cached_key(|record| {
        let path = path(record);
        let started = id_and_start_time(path).and_then(|(_, time)| time);
        let modified = path.metadata().and_then(|it| it.modified()).ok();
        Reverse((started.or(modified), modified, path.clone()))
    });
}

/// For a gate, the results of the same agent's latest whole run of `worst-case`, and the other way
/// round. A record that cannot be read is passed over. Only a whole run has a counterpart.
pub(crate) fn counterpart(project: &Project, run: &Run) -> Option<TableResults> {
    if run.start.subset || !worst_case::has_searched(project) {
        return None;
    }
    let files = list(&project.folder).ok()?.into_iter();
    let mut candidates = files.filter(|it| {
        records::read_start(&it.path).is_ok_and(|start| {
            start.agent == run.start.agent
                && start.is_worst_case() != run.start.is_worst_case()
                && !start.subset
        })
    });
    // Harm to a real row stops a run, and an older pass must not stand in for it.
    let counts = |it: &Run| it.is_whole() || it.summary().counts.violations > 0;
    let latest = candidates.find_map(|it| records::read_single(&it.path).ok().filter(counts));
    latest.map(|it| it.table_results())
}

/// Resolves a path or a run id to a record. An id is looked for in `project`, or in every project.
pub fn locate(run_or_file: &str, project: Option<&str>) -> Result<PathBuf> {
    if Path::new(run_or_file).is_file() {
        return Ok(run_or_file.into());
    }
    let folders = match project {
        Some(_) => vec![rigorrun_project::find(project)?.folder],
        None => rigorrun_project::all()?,
    };
    let mut paths = folders
        .iter()
        .map(|folder| records::path_in(folder, run_or_file));
    (paths.find(|path| path.is_file()))
        .or_else(|| {
            folders
                .iter()
                .find_map(|folder| find_renamed(folder, run_or_file))
        })
        .with_context(|| format!("`{run_or_file}` is neither a file nor a run in .rigorrun/*/runs"))
}

fn find_renamed(project_folder: &Path, run_id: &str) -> Option<PathBuf> {
    let mut paths = list(project_folder).ok()?.into_iter().map(|it| it.path);
    paths.find(|path| id_and_start_time(path).is_some_and(|(id, _)| id == run_id))
}
