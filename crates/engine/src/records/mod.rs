//! Run records on disk. Each line is written whole as it happens, so a killed run keeps all the
//! attempts that had ended.

pub mod history;
mod lines;
mod reading;

use std::fs::{
    File, {self},
};
use std::io::{
    Read, Seek, SeekFrom, Write, {self},
};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use lines::{Lines, Which};
pub use reading::{Attempts, Headline, demo, headline, read, recall_evidence, skim};
use rigorrun_io::{limited, private_file};
use rigorrun_project::yaml::shown;
use rigorrun_record::{Attempt, End, Line, Origin, Resume, Run, Start};

pub const DEMO: &[u8] = include_bytes!("../../demo/record.jsonl");

#[derive(Default)]
pub struct Recorder {
    files: Vec<(PathBuf, File)>,
    /// The file in `runs/`, from which attempts can be read back.
    own: Option<PathBuf>,
    line: Vec<u8>,
    written: u64,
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
        let file =
            private_file::create(path).with_context(|| format!("cannot write {}", shown(path)))?;
        self.files.push((path.into(), file));
        Ok(())
    }

    pub fn add_own_file(&mut self, path: &Path) -> Result<()> {
        self.own = Some(path.into());
        self.add_file(path)
    }

    /// Writes a run's first line.
    pub fn begin(&mut self, start: Start) -> Result<Run> {
        let offset = self.written;
        self.append(&Line::Start(start.clone()))?;
        Ok(match self.own.clone() {
            Some(path) => Run::abridged(start, Origin { path, offset }),
            None => Run::new(start),
        })
    }

    /// Goes on with the record at `own`, less any torn last line, and with fresh `copies` of it.
    pub fn reopen(own: &Path, copies: &[&PathBuf], run: &mut Run, resume: Resume) -> Result<Self> {
        let mut recorder = Self::default();
        let append = |path: &Path| {
            let file = private_file::open(path, File::options().append(true));
            file.with_context(|| format!("cannot write {}", shown(path)))
        };
        let mut lines = Lines::open(own)?;
        while lines.read::<Which>()?.is_some() {}
        let mut file = File::options().read(true).write(true).open(own)?;
        file.set_len(lines.offset)?;
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        file.write_all(if last == *b"\n" { b"" } else { b"\n" })?;
        recorder.files.push((own.into(), append(own)?));
        for &path in copies {
            if !recorder
                .files
                .iter()
                .any(|(open, _)| is_same_file(open, path))
            {
                copy(own, path)?;
                recorder.files.push((path.clone(), append(path)?));
            }
        }
        recorder.append(&Line::Resume(resume.clone()))?;
        run.resume(resume);
        Ok(recorder)
    }

    /// An attempt that the run does not plan is one that a shard borrowed.
    pub fn add(&mut self, run: &mut Run, mut attempt: Attempt) -> Result<()> {
        let is_planned = run.plans(&attempt.case, attempt.number);
        let encode = |attempt: &Attempt, bytes: &mut Vec<u8>| {
            bytes.clear();
            match is_planned {
                true => Line::Attempt(attempt).encode(bytes),
                false => Line::Borrowed(attempt).encode(bytes),
            }
        };
        encode(&attempt, &mut self.line)?;
        // A record must open again, whatever the agent did.
        if limited::check_json_line(&self.line).is_err() {
            drop_values(&mut attempt);
            encode(&attempt, &mut self.line)?;
        }
        self.write_line()?;
        match is_planned {
            true => run.add(attempt),
            false => run.add_borrowed(attempt),
        }
        Ok(())
    }

    /// Writes a run's last line.
    pub fn close(&mut self, run: &mut Run, mut end: End) -> Result<()> {
        run.close(end.clone());
        end.score = Some(run.score());
        self.append(&Line::End(end))
    }

    pub fn append(&mut self, line: &Line<&Attempt>) -> Result<()> {
        self.line.clear();
        line.encode(&mut self.line)?;
        self.write_line()
    }

    fn write_line(&mut self) -> Result<()> {
        self.written += self.line.len() as u64;
        self.files.iter_mut().try_for_each(|(path, file)| {
            (file.write_all(&self.line)).with_context(|| format!("cannot write {}", shown(path)))
        })
    }
}

/// Keeps the verdict, the findings' texts, and which rows changed and which tools were called.
fn drop_values(attempt: &mut Attempt) {
    let judgement = &mut attempt.judgement;
    for change in &mut judgement.changes {
        (change.before.iter_mut().chain(&mut change.after)).for_each(|row| row.clear());
    }
    for check in &mut judgement.checks {
        (check.evidence.findings.iter_mut()).for_each(|finding| finding.row = None);
    }
    attempt.calls.iter_mut().for_each(|call| call.args.clear());
    let note = "The values of its rows and calls were judged, but are too large to record.";
    attempt.notes.push(note.into());
}

/// The file for a run id, or the path itself.
pub fn locate(run_or_file: &str, project: Option<&str>) -> Result<PathBuf> {
    if Path::new(run_or_file).is_file() {
        return Ok(run_or_file.into());
    }
    let folders = match project {
        Some(_) => vec![rigorrun_project::find(project)?.folder],
        None => rigorrun_project::all()?,
    };
    let mut paths = folders.iter().map(|folder| path_in(folder, run_or_file));
    paths
        .find(|path| path.is_file())
        .or_else(|| {
            folders
                .iter()
                .find_map(|folder| history::renamed(folder, run_or_file))
        })
        .with_context(|| format!("`{run_or_file}` is neither a file nor a run in .rigorrun/*/runs"))
}

pub(crate) fn path_in(project_folder: &Path, run: &str) -> PathBuf {
    project_folder.join("runs").join(format!("{run}.jsonl"))
}

/// Also true of one that cannot be read, so that reading it says why.
pub fn is_record(path: &Path) -> bool {
    let Ok(mut lines) = Lines::open(path) else {
        return false;
    };
    matches!(lines.read::<Which>(), Ok(Some(Line::Start(_)))) || lines.looks_like_a_start()
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if is_same_file(from, to) {
        return Ok(());
    }
    let mut source = File::open(from).with_context(|| format!("cannot read {}", shown(from)))?;
    (private_file::create(to).and_then(|mut copy| io::copy(&mut source, &mut copy)))
        .map(drop)
        .with_context(|| format!("cannot write {}", shown(to)))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn an_attempt_past_the_limits_is_recorded_without_its_values() {
        let demo = demo().unwrap().remove(0);
        let mut attempts = (demo.start.cases.iter()).flat_map(|case| demo.attempts_of(&case.id));
        let mut attempt = attempts.find(|it| !it.calls.is_empty()).unwrap().clone();
        let (case, verdict) = (attempt.case.clone(), attempt.judgement.verdict);
        let many = vec![Value::Null; limited::MAX_JSON_VALUES];
        attempt.calls[0].args.insert("many".into(), many.into());
        let (file, mut recorder) = (tempfile::NamedTempFile::new().unwrap(), Recorder::default());
        recorder.add_file(file.path()).unwrap();
        let mut run = recorder.begin(demo.start.clone()).unwrap();
        recorder.add(&mut run, attempt).unwrap();

        let runs = read(file.path()).unwrap();
        let kept = runs[0].attempts_of(&case).next().unwrap();
        assert_eq!(kept.judgement.verdict, verdict);
        assert!(kept.notes.last().unwrap().contains("too large to record"));
    }
}
