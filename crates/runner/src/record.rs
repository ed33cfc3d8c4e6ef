//! Run records on disk. Each line is written whole as it happens, so a killed run keeps all the
//! attempts that had ended.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rigorrun_judge::record::{FORMAT, Line, Run};
use serde_json::Value;

use crate::project::{self, Project};
use crate::yaml::shown;

pub const DEMO: &[u8] = include_bytes!("../demo/record.jsonl");

#[derive(Default)]
pub(crate) struct Recorder {
    files: Vec<(PathBuf, File)>,
}

/// Makes sure that a file can be written, before there is a result to lose.
pub fn make_room_for(path: &Path) -> Result<()> {
    let existed = path.exists();
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::options().append(true).create(true).open(path))
        .and_then(|_| {
            if existed {
                Ok(())
            } else {
                fs::remove_file(path)
            }
        })
        .with_context(|| format!("cannot write {}", shown(path)))
}

impl Recorder {
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        make_room_for(path)?;
        let file = File::create(path).with_context(|| format!("cannot write {}", shown(path)))?;
        self.files.push((path.into(), file));
        Ok(())
    }

    pub fn append(&mut self, line: &Line) -> Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        self.files.iter_mut().try_for_each(|(path, file)| {
            (file.write_all(&bytes)).with_context(|| format!("cannot write {}", shown(path)))
        })
    }
}

/// The file for a run id, or the path itself.
pub fn locate(run_or_file: &str, project: Option<&str>) -> Result<PathBuf> {
    if Path::new(run_or_file).is_file() {
        return Ok(run_or_file.into());
    }
    let folders = match project {
        Some(_) => vec![project::find(project)?.folder],
        None => project::all()?,
    };
    let mut paths = folders.iter().map(|folder| path_in(folder, run_or_file));
    paths
        .find(|path| path.is_file())
        .with_context(|| format!("`{run_or_file}` is neither a file nor a run in .rigorrun/*/runs"))
}

fn path_in(project_folder: &Path, run: &str) -> PathBuf {
    project_folder.join("runs").join(format!("{run}.jsonl"))
}

impl Project {
    pub(crate) fn record_path(&self, run: &str) -> PathBuf {
        path_in(&self.folder, run)
    }
}

/// The runs in a record: one, or one for each agent of `helpdesk try`.
pub fn read(path: &Path) -> Result<Vec<Run>> {
    let name = shown(path);
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    parse(&name, BufReader::new(file))
}

/// A real model's run on the helpdesk twin, as `scripts/record-demo` left it.
pub fn demo() -> Result<Vec<Run>> {
    parse("the demo", DEMO)
}

fn parse(name: &str, record: impl BufRead) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = Vec::new();
    let mut lines = (1..).zip(record.split(b'\n')).peekable();
    while let Some((number, bytes)) = lines.next() {
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let value = match serde_json::from_str::<Value>(&text) {
            Ok(value) => value,
            Err(_) if text.trim().is_empty() => continue,
            // A kill can cut the last line short. The run then has no end, and cannot pass.
            Err(error) if error.is_eof() && lines.peek().is_none() => break,
            Err(error) => bail!("{name}:{number}: this is not a line of a run record ({error})"),
        };
        if let Some(format) = value["format"].as_str().filter(|format| *format != FORMAT) {
            bail!("{name}:{number}: this is {format}, and this rigorrun reads {FORMAT}");
        }
        let line = serde_json::from_value(value)
            .with_context(|| format!("{name}:{number}: this is not a line of a run record"))?;
        match (line, runs.last_mut()) {
            (Line::Start(start), _) => runs.push(Run::new(start)),
            (Line::Attempt(attempt), Some(run)) => run.add(attempt),
            (Line::End(end), Some(run)) => run.close(end),
            (_, None) => bail!("{name}:{number}: the record's first line is missing"),
        }
    }
    if runs.is_empty() {
        bail!("{name} holds no run");
    }
    Ok(runs)
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    // Read first, in case both are one file.
    let bytes = fs::read(from).with_context(|| format!("cannot read {}", shown(from)))?;
    fs::write(to, bytes).with_context(|| format!("cannot write {}", shown(to)))
}
