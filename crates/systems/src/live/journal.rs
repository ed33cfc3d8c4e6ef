//! A write-ahead log of bait, so that it can be removed after a crash.

use std::fs;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rigorrun_io::{limited, private_file};
use rigorrun_judge::case::Call;
use rigorrun_judge::value::Row;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::bait_list::{Bait, BaitList};
use super::digest::Digest;
use super::layout::RowId;
use super::provenance::{Observation, PreexistingKeys, Provenance};
use super::tags::tags;
use crate::SystemError;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
enum Entry {
    #[serde(rename = "plan")]
    PendingWrite(PendingWrite),
    /// The outcome of the latest pending write is known.
    #[serde(rename = "settled")]
    EndWrite,
    Made(Bait),
    Gone {
        id: RowId,
    },
    Keep {
        id: RowId,
    },
    Undo(Undo),
    #[serde(rename = "census")]
    PreexistingKeys(PreexistingKeys),
    #[serde(rename = "seen")]
    Observation(Observation),
    Orphan {
        digest: Digest,
    },
}

/// An insert into the table `what`, or a call of that name, that is about to be made.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingWrite {
    pub what: String,
    pub tags: Vec<String>,
    /// The write is a factory's, which may put the tags in other rows, or in none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_factory: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Undo {
    pub from: String,
    pub call: Call,
}

/// What is still to be removed.
#[derive(Clone, Default)]
pub(super) struct Outstanding {
    pub pending: Vec<PendingWrite>,
    pub bait: BaitList,
    pub undos: Vec<Undo>,
    pub provenance: Provenance,
}

pub(super) struct Journal {
    path: Option<PathBuf>,
    outstanding: Outstanding,
    /// The file is from an earlier process, so a kill may have cut its last line short.
    is_inherited: bool,
    /// Bait that is in the file, and whose transaction may or may not have been committed.
    announced: Arc<Mutex<Vec<Bait>>>,
}

impl Outstanding {
    fn entries(&self) -> impl Iterator<Item = Entry> {
        let (observations, keys) = self.provenance.entries();
        let Provenance { kept, orphans, .. } = &self.provenance;
        (self.pending.iter().cloned().map(Entry::PendingWrite))
            .chain(self.bait.iter().map(Entry::Made))
            .chain(self.undos.iter().cloned().map(Entry::Undo))
            .chain(observations.into_iter().map(Entry::Observation))
            .chain(keys.into_iter().map(Entry::PreexistingKeys))
            .chain(kept.iter().cloned().map(|id| Entry::Keep { id }))
            .chain(orphans.iter().map(|&digest| Entry::Orphan { digest }))
    }
}

impl Journal {
    pub fn open(path: Option<PathBuf>) -> Result<Self, SystemError> {
        let mut journal = Self {
            is_inherited: path.as_ref().is_some_and(|it| it.exists()),
            path,
            outstanding: Outstanding::default(),

            announced: Arc::default(),
        };
        if let Some(path) = journal.path.as_ref().filter(|path| path.exists()) {
            let file = fs::File::open(path).map_err(|error| journal.failed(&error))?;
            for line in limited::json_lines(BufReader::new(file)) {
                let line = line.map_err(|error| journal.failed(&error))?;
                // A kill can cut a line short. The write that it announced was then never made.
                if let Ok(entry) = serde_json::from_slice(&line) {
                    journal.apply(entry);
                }
            }
        }
        Ok(journal)
    }

    pub fn is_empty(&self) -> bool {
        let Outstanding {
            pending,
            bait,
            undos,
            ..
        } = &self.outstanding;
        pending.is_empty() && bait.is_empty() && undos.is_empty()
    }

    pub fn lists(&self, id: &RowId) -> bool {
        self.outstanding.bait.contains(id)
    }

    pub fn bait(&self, id: &RowId) -> Option<Bait> {
        self.outstanding.bait.get(id)
    }

    pub fn outstanding(&self) -> &Outstanding {
        &self.outstanding
    }

    pub fn provenance(&self) -> &Provenance {
        &self.outstanding.provenance
    }

    pub fn begin_write(&mut self, what: &str, values: &Row) -> Result<(), SystemError> {
        self.add(Entry::PendingWrite(PendingWrite {
            what: what.into(),
            tags: tags(values),
            is_factory: false,
        }))
    }

    pub fn begin_factory(&mut self, table: &str, args: &Row) -> Result<(), SystemError> {
        self.add(Entry::PendingWrite(PendingWrite {
            what: table.into(),
            tags: tags(args),
            is_factory: true,
        }))
    }

    /// A function that writes bait to the file just before it is committed, from any thread. Rows
    /// without a tag could not be found again otherwise. Follow it with `settle_announced`.
    pub fn announcer(&self) -> impl FnOnce(Vec<Bait>) -> Result<(), SystemError> + Send + use<> {
        let (path, announced) = (self.path.clone(), self.announced.clone());
        move |bait| {
            let text = String::from_iter(bait.iter().map(|it| line(&Entry::Made(it.clone()))));
            if let Some(path) = path {
                let written = append_to(&path).and_then(|mut file| file.write_all(text.as_bytes()));
                written.map_err(|error| failed(&path, &error))?;
            }
            announced
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(bait);
            Ok(())
        }
    }

    /// Lists the announced bait, unless it is known that it was not committed.
    pub fn settle_announced(&mut self, may_exist: bool) -> Result<(), SystemError> {
        let announced = std::mem::take(
            &mut *self
                .announced
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        );
        if !may_exist && !announced.is_empty() {
            return self.rewrite(|_| {});
        }
        announced
            .into_iter()
            .for_each(|bait| self.apply(Entry::Made(bait)));
        Ok(())
    }

    pub fn end_write(&mut self) -> Result<(), SystemError> {
        self.add(Entry::EndWrite)
    }

    /// Adds bait, or replaces the entry of bait that has changed.
    pub fn put_bait(&mut self, bait: Bait) -> Result<(), SystemError> {
        self.add(Entry::Made(bait))
    }

    pub fn remove_bait(&mut self, id: &RowId) -> Result<(), SystemError> {
        self.add(Entry::Gone { id: id.clone() })
    }

    pub fn add_orphan(&mut self, digest: Digest) -> Result<(), SystemError> {
        self.add(Entry::Orphan { digest })
    }

    /// It is written to the file only for a table whose rows can lead to bait.
    pub fn add_observation(&mut self, observation: Observation) -> Result<(), SystemError> {
        if !observation.is_empty() && self.provenance().has_keys(&observation.table) {
            return self.add(Entry::Observation(observation));
        }
        self.apply(Entry::Observation(observation));
        Ok(())
    }

    pub fn add_keys(&mut self, keys: PreexistingKeys) -> Result<(), SystemError> {
        self.add(Entry::PreexistingKeys(keys))
    }

    pub fn add_undo(&mut self, from: &str, call: &Call) -> Result<(), SystemError> {
        self.add(Entry::Undo(Undo {
            from: from.into(),
            call: call.clone(),
        }))
    }

    /// A working reset removes what calls made, and lets keys be reused.
    pub fn forget_after_reset(&mut self) -> Result<(), SystemError> {
        self.rewrite(|outstanding| {
            outstanding.undos.clear();
            outstanding.provenance = Provenance::default();
        })
    }

    /// Makes an earlier process's file safe to append to.
    pub fn repair(&mut self) -> Result<(), SystemError> {
        match self.is_inherited {
            true => self.rewrite(|_| {}),
            false => Ok(()),
        }
    }

    /// Edits what is outstanding, and replaces the file with that. If nothing is, the file is deleted.
    pub fn rewrite(&mut self, edit: impl FnOnce(&mut Outstanding)) -> Result<(), SystemError> {
        edit(&mut self.outstanding);
        self.is_inherited = false;
        if self.is_empty() {
            self.outstanding = Outstanding::default();
        }
        let Some(path) = self.path.as_ref().filter(|path| path.exists()) else {
            return Ok(());
        };
        if self.is_empty() {
            return fs::remove_file(path).map_err(|error| self.failed(&error));
        }
        let text = String::from_iter(self.outstanding.entries().map(|it| line(&it)));
        private_file::replace(path, text.as_bytes()).map_err(|error| self.failed(&error))
    }

    fn add(&mut self, entry: Entry) -> Result<(), SystemError> {
        if let Some(path) = &self.path {
            append_to(path)
                .and_then(|mut file| file.write_all(line(&entry).as_bytes()))
                .map_err(|error| self.failed(&error))?;
        }
        self.apply(entry);
        Ok(())
    }

    fn apply(&mut self, entry: Entry) {
        let Outstanding {
            pending,
            bait,
            undos,
            provenance,
        } = &mut self.outstanding;
        match entry {
            Entry::PendingWrite(write) => pending.push(write),
            Entry::EndWrite => drop(pending.pop()),
            Entry::Made(made) => bait.put(&made),
            Entry::Gone { id } => bait.remove(&id),
            Entry::Undo(undo) => undos.push(undo),
            Entry::PreexistingKeys(keys) => provenance.add_keys(keys),
            Entry::Observation(observation) => provenance.add(observation),
            Entry::Keep { id } => drop(provenance.kept.insert(id)),
            Entry::Orphan { digest } => drop(provenance.orphans.insert(digest)),
        }
    }

    fn failed(&self, error: &io::Error) -> SystemError {
        failed(&self.path.clone().unwrap_or_default(), error)
    }
}

fn failed(path: &Path, error: &io::Error) -> SystemError {
    SystemError::Fatal(format!(
        "cannot keep the bait journal {}: {error}",
        path.display()
    ))
}

fn line(entry: &Entry) -> String {
    format!("{}\n", json!(entry))
}

/// Opens a file in `runs/` that only its owner may read.
pub(super) fn append_to(path: &Path) -> io::Result<fs::File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    private_file::open(path, fs::File::options().append(true).create(true))
}
