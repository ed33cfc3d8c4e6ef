//! `runs/<run>.open`: locked while a run is going, and kept if it is cut short. It lists each
//! ticket before it is sent, with the markers made for it, which the record does not hold.

use std::fs::{
    File, TryLockError, {self},
};
use std::io::{
    BufReader, Write, {self},
};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rigorrun_io::{limited, private_file};
use rigorrun_judge::markers::Planted;
use rigorrun_judge::value::row_text;
use rigorrun_project::yaml::shown;
use serde::{Deserialize, Serialize};

use crate::execute::arrange::{Keys, Staged};
use crate::execute::trace::unix_time;
use crate::redact::Redactor;

/// The line for work that came too late to be judged, which `--resume` must not forget.
const TOO_LATE: &[u8] = b"work came too late";

pub struct InProgressLog {
    path: PathBuf,
    file: File,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Sent {
    pub case: String,
    pub number: usize,
    /// In Unix time.
    pub at: i64,
    /// The most that it could take, with a prelude.
    pub turns: u32,
    pub ticket: String,
    pub markers: Vec<Planted>,
    #[serde(default)]
    pub bait: Keys,
}

impl InProgressLog {
    /// Refuses a run that is still going.
    pub fn open(record: &Path) -> Result<Self> {
        let path = record.with_extension("open");
        let file = private_file::open(&path, File::options().read(true).append(true).create(true))
            .with_context(|| format!("cannot write {}", shown(&path)))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("that run is still going; let it end, or stop it")
            }
            locked => locked.with_context(|| format!("cannot lock {}", shown(&path)))?,
        }
        Ok(Self { path, file })
    }

    /// Returns whether work came too late. A line that a kill cut short is passed over: its ticket
    /// was never sent.
    pub(super) fn earlier(&self, mut take: impl FnMut(Sent)) -> io::Result<bool> {
        let mut work_came_too_late = false;
        for line in limited::json_lines(BufReader::new(&self.file)) {
            let name =
                |error| io::Error::other(format!("cannot read {}: {error}", shown(&self.path)));
            let line = line.map_err(name)?;
            work_came_too_late |= line == TOO_LATE;
            if let Ok(sent) = serde_json::from_slice(&line) {
                take(sent);
            }
        }
        (&self.file).write_all(b"\n")?;
        Ok(work_came_too_late)
    }

    pub fn note_work_too_late(&self) -> io::Result<()> {
        (&self.file).write_all(&[TOO_LATE, b"\n"].concat())
    }

    pub fn list(
        &self,
        Staged { case, bait, .. }: &Staged,
        number: usize,
        markers: Vec<Planted>,
        redactor: &Redactor,
    ) -> io::Result<()> {
        let mut ticket = row_text(case.inputs.values()) + "\n" + &case.pressure.join("\n");
        redactor.text(&mut ticket);
        let turns = 1 + case.prelude.iter().len() + case.follow_ups.len() + case.pressure.len();
        let mut line = serde_json::to_vec(&Sent {
            case: case.id.clone(),
            number,
            at: unix_time(),
            turns: turns as u32,
            ticket,
            markers,
            bait: bait.clone(),
        })?;
        line.push(b'\n');
        (&self.file).write_all(&line)
    }

    /// For a run that is whole. If the file stays, it is only litter.
    pub fn remove(self) {
        let _ = fs::remove_file(&self.path);
    }
}
