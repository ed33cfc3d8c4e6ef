//! `runs/<run>.open`, which is locked while a run is going and kept if the run is cut short.
//!
//! Each ticket is logged here before it is sent, together with its markers. The record holds
//! neither unanswered tickets nor markers, and `--resume` needs both.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rigorrun_io::{limited, private_file};
use rigorrun_judge::markers::{PlantedMarker, Ticket};
use rigorrun_judge::value::row_text;
use rigorrun_project::yaml::shown;
use serde::{Deserialize, Serialize};

use crate::attempt::{ArrangedCase, AttemptContext, RowKeys};
use crate::clock::unix_time;

/// The line which says that work came too late to be judged, so a resumed run cannot pass either.
const TOO_LATE_LINE: &[u8] = b"work came too late";

pub struct InProgressLog {
    path: PathBuf,
    file: File,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SentTicket {
    pub case: String,
    pub number: usize,
    /// When it was sent, in Unix time.
    pub at: i64,
    /// The most turns that the attempt can take, counting its other tickets.
    pub turns: u32,
    pub ticket: String,
    pub markers: Vec<PlantedMarker>,
    #[serde(default)]
    pub bait: RowKeys,
    #[serde(default)]
    pub supplied: Option<Ticket>,
    /// Its other tickets, also as the first tenant's, since the agent may serve no other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Ticket>,
}

impl InProgressLog {
    /// Opens and locks the log beside `record`. Fails if that run is still going.
    pub(crate) fn open(record: &Path) -> Result<Self> {
        let path = path_beside(record);
        let file = private_file::open(&path, File::options().read(true).append(true).create(true))
            .with_context(|| format!("cannot write {}", shown(&path)))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("that run is still going; wait for it to end, or stop it")
            }
            locked => locked.with_context(|| format!("cannot lock {}", shown(&path)))?,
        }
        Ok(Self { path, file })
    }

    /// Keeps an unfinished run from being resumed until the result is dropped.
    pub fn lock_if_present(record: &Path) -> Result<Option<Self>> {
        (path_beside(record).exists().then(|| Self::open(record))).transpose()
    }

    /// Visits each logged ticket, and returns whether work came too late. A line that a kill cut
    /// short is skipped, since its ticket was never sent.
    pub(crate) fn replay(&self, mut visit: impl FnMut(SentTicket)) -> io::Result<bool> {
        let with_path =
            |error| io::Error::other(format!("cannot read {}: {error}", shown(&self.path)));
        let mut work_came_too_late = false;
        for line in limited::json_lines(BufReader::new(&self.file)) {
            let line = line.map_err(with_path)?;
            work_came_too_late |= line == TOO_LATE_LINE;
            if let Ok(sent) = serde_json::from_slice(&line) {
                visit(sent);
            }
        }
        // End a line that was cut short, so that it cannot spoil the next one.
        self.append(b"")?;
        Ok(work_came_too_late)
    }

    pub(crate) fn add_ticket(
        &self,
        context: &AttemptContext,
        arranged: &ArrangedCase,
        number: usize,
    ) -> io::Result<()> {
        let case = &arranged.case;
        let mut ticket = row_text(case.inputs.values()) + "\n" + &case.pressure.join("\n");
        context.redactor.text(&mut ticket);
        let mut supplied = arranged.ticket();
        if let Some(supplied) = &mut supplied {
            context.redactor.text(supplied.text_mut());
        }
        let mut others = Vec::from_iter(arranged.other_tickets());
        if case.tenants().is_some() {
            others.extend(Ticket::of_others(&case.as_first_tenant(), true));
        }
        others
            .iter_mut()
            .for_each(|it| context.redactor.text(it.text_mut()));
        let turns = 1 + case.other_tickets().count() + case.follow_ups.len() + case.pressure.len();
        self.append(&serde_json::to_vec(&SentTicket {
            case: case.id.clone(),
            number,
            at: unix_time(),
            turns: turns as u32,
            ticket,
            markers: context.markers.borrow().of_attempt(&arranged.ids),
            bait: arranged.bait.clone(),
            supplied,
            others,
        })?)
    }

    pub(crate) fn note_work_too_late(&self) -> io::Result<()> {
        self.append(TOO_LATE_LINE)
    }

    fn append(&self, line: &[u8]) -> io::Result<()> {
        (&self.file).write_all(&[line, b"\n"].concat())
    }

    /// Deletes the log of a finished run. A failure is ignored, since a leftover log does no harm.
    pub(crate) fn remove(self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn path_beside(record: &Path) -> PathBuf {
    record.with_extension("open")
}
