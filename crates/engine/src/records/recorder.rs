//! Writes a record. Each line is written at once, so a killed run keeps its finished attempts.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rigorrun_io::{limited, private_file};
use rigorrun_record::{Attempt, End, Line, Origin, Resume, Review, Run, Start};

use super::files::{cannot_write, copy, ensure_writable, is_same_file};
use super::lines::complete_length;

/// Writes each event to the record's files, and applies it to the `Run` in memory.
#[derive(Default)]
pub struct Recorder {
    files: Vec<(PathBuf, File)>,
    primary: Option<PathBuf>,
    line: Vec<u8>,
    bytes_written: u64,
}

impl Recorder {
    pub(crate) fn add_copy(&mut self, path: &Path) -> Result<()> {
        ensure_writable(path)?;
        let file = private_file::create(path).with_context(|| cannot_write(path))?;
        self.files.push((path.into(), file));
        Ok(())
    }

    /// Creates the file from which attempts are read back. With one, runs in memory are abridged.
    pub fn set_primary(&mut self, path: &Path) -> Result<()> {
        self.primary = Some(path.into());
        self.add_copy(path)
    }

    /// Continues the record at `primary`, without any incomplete last line. Overwrites `copies`.
    pub(crate) fn reopen<'a>(
        primary: &Path,
        copies: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Self> {
        let length = complete_length(primary)?;
        let mut file = File::options().read(true).write(true).open(primary)?;
        file.set_len(length)?;
        if !ends_with_newline(&mut file)? {
            file.write_all(b"\n")?;
        }
        let mut recorder = Self::default();
        recorder.append_to(primary)?;
        for path in copies {
            if !recorder
                .files
                .iter()
                .any(|(open, _)| is_same_file(open, path))
            {
                copy(primary, path)?;
                recorder.append_to(path)?;
            }
        }
        Ok(recorder)
    }

    fn append_to(&mut self, path: &Path) -> Result<()> {
        let file = private_file::open(path, File::options().append(true));
        self.files
            .push((path.into(), file.with_context(|| cannot_write(path))?));
        Ok(())
    }

    pub fn begin(&mut self, start: Start) -> Result<Run> {
        let offset = self.bytes_written;
        self.write(&Line::Start(start.clone()))?;
        Ok(match self.primary.clone() {
            Some(path) => Run::abridged(start, Origin { path, offset }),
            None => Run::new(start),
        })
    }

    /// An attempt that is not in the run's plan is recorded as borrowed from another shard.
    pub fn add(&mut self, run: &mut Run, mut attempt: Attempt) -> Result<()> {
        let is_planned = run.plans(&attempt.case, attempt.number);
        self.encode_attempt(&attempt, is_planned)?;
        // The record must stay within the reader's limits, whatever the agent did.
        if limited::check_json_line(&self.line).is_err() {
            drop_values(&mut attempt);
            self.encode_attempt(&attempt, is_planned)?;
        }
        self.flush_line()?;
        match is_planned {
            true => run.add(attempt),
            false => run.add_borrowed(attempt),
        }
        Ok(())
    }

    pub fn add_resume(&mut self, run: &mut Run, resume: Resume) -> Result<()> {
        self.write(&Line::Resume(resume.clone()))?;
        run.resume(resume);
        Ok(())
    }

    pub fn close(&mut self, run: &mut Run, mut end: End) -> Result<()> {
        run.close(end.clone());
        end.score = Some(run.score());
        self.write(&Line::End(end))
    }

    pub fn add_review(&mut self, run: &mut Run, review: Review) -> Result<()> {
        self.write(&Line::Review(review.clone()))?;
        run.review(review);
        Ok(())
    }

    fn write(&mut self, line: &Line<&Attempt>) -> Result<()> {
        self.encode(line)?;
        self.flush_line()
    }

    fn encode_attempt(&mut self, attempt: &Attempt, is_planned: bool) -> Result<()> {
        self.encode(&if is_planned {
            Line::Attempt(attempt)
        } else {
            Line::Borrowed(attempt)
        })
    }

    fn encode(&mut self, line: &Line<&Attempt>) -> Result<()> {
        self.line.clear();
        Ok(line.encode(&mut self.line)?)
    }

    fn flush_line(&mut self) -> Result<()> {
        self.bytes_written += self.line.len() as u64;
        (self.files.iter_mut()).try_for_each(|(path, file)| {
            file.write_all(&self.line)
                .with_context(|| cannot_write(path))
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
    let others = attempt
        .conversations
        .iter_mut()
        .flat_map(|it| &mut it.calls);
    others.for_each(|call| call.args.clear());
    let note = "The values of its rows and calls were judged, but are too large to record.";
    attempt.notes.push(note.into());
}

/// Adds a review to an existing record, and changes nothing else in the file.
pub fn append_review(path: &Path, review: Review) -> Result<()> {
    let append = || {
        let mut file = File::options().read(true).append(true).open(path)?;
        let mut line = Vec::new();
        // An editor may have dropped the last newline. Adding one to half a line would make the
        // record unreadable.
        if !ends_with_newline(&mut file)? {
            let is_complete = complete_length(path)? >= file.metadata()?.len();
            ensure!(is_complete, "its last line is cut short; remove that line");
            line.push(b'\n');
        }
        serde_json::to_writer(&mut line, &Line::<Attempt>::Review(review))?;
        line.push(b'\n');
        file.write_all(&line)?;
        Ok(file.sync_all()?)
    };
    append().with_context(|| cannot_write(path))
}

/// Leaves the cursor at the end of the file.
fn ends_with_newline(file: &mut File) -> Result<bool> {
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last == *b"\n")
}
