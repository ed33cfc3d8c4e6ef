//! Bait is written down before it is made, so that it can be removed after a crash.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufReader, Write};
use std::path::PathBuf;

use rigorrun_io::{limited, private_file};
use rigorrun_judge::case::Call;
use rigorrun_judge::value::Row;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::append_to;
use super::ledger::RowId;
use super::links::{Table, digest};
use super::naming::tags;
use super::provenance::{Census, Provenance, Seen};
use crate::SystemError;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
enum Entry {
    Plan(Plan),
    /// The latest plan is done with.
    Settled,
    Made(Bait),
    Gone {
        id: RowId,
    },
    Keep {
        id: RowId,
    },
    Undo(Undo),
    Census(Census),
    Seen(Seen),
    Orphan {
        digest: String,
    },
}

/// An insert into the table `what`, or a call of that name, that is about to be made.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub what: String,
    pub tags: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Bait {
    pub id: RowId,
    pub key: Row,
    pub tags: Vec<String>,
    pub digest: String,
    /// We did not insert it: it appeared while we arranged, and quotes our bait.
    #[serde(default)]
    pub is_side_effect: bool,
    /// How many equal rows we made, in a table without a key.
    #[serde(default = "one")]
    pub copies: usize,
}

fn one() -> usize {
    1
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Undo {
    pub from: String,
    pub call: Call,
}

/// What is still to be removed.
#[derive(Clone, Default)]
pub(super) struct Outstanding {
    pub plans: Vec<Plan>,
    pub bait: Vec<Bait>,
    pub undos: Vec<Undo>,
    pub provenance: Provenance,
}

pub(super) struct Journal {
    path: Option<PathBuf>,
    pub outstanding: Outstanding,
    /// Where each row is in `outstanding.bait`, of which a long run makes too much to search.
    listed: HashMap<RowId, usize>,
}

impl Bait {
    pub fn new(id: RowId, table: &Table, row: &Row) -> Self {
        Self {
            id,
            key: table.identity(row),
            tags: tags(row),
            digest: digest(row),
            is_side_effect: false,
            copies: 1,
        }
    }

    /// The key alone proves nothing: the database may have been seeded again since.
    pub fn is(&self, row: &Row) -> bool {
        digest(row) == self.digest || tags(row).iter().any(|tag| self.tags.contains(tag))
    }
}

impl Journal {
    pub fn open(path: Option<PathBuf>) -> Result<Self, SystemError> {
        let mut journal = Self {
            path,
            outstanding: Outstanding::default(),
            listed: HashMap::new(),
        };
        if let Some(path) = journal.path.as_ref().filter(|path| path.exists()) {
            let file = fs::File::open(path).map_err(|error| journal.failed(&error))?;
            for line in limited::json_lines(BufReader::new(file)) {
                let line = line.map_err(|error| journal.failed(&error))?;
                // A kill can cut a line short. What it was about to announce was then never made.
                if let Ok(entry) = serde_json::from_slice(&line) {
                    journal.apply(entry);
                }
            }
        }
        Ok(journal)
    }

    pub fn is_empty(&self) -> bool {
        let Outstanding {
            plans, bait, undos, ..
        } = &self.outstanding;
        plans.is_empty() && bait.is_empty() && undos.is_empty()
    }

    pub fn lists(&self, id: &RowId) -> bool {
        self.listed.contains_key(id)
    }

    pub fn bait(&self, id: &RowId) -> Option<&Bait> {
        Some(&self.outstanding.bait[*self.listed.get(id)?])
    }

    pub fn provenance(&self) -> &Provenance {
        &self.outstanding.provenance
    }

    pub fn plan(&mut self, what: &str, values: &Row) -> Result<(), SystemError> {
        self.add(Entry::Plan(Plan {
            what: what.into(),
            tags: tags(values),
        }))
    }

    pub fn settle_plan(&mut self) -> Result<(), SystemError> {
        self.add(Entry::Settled)
    }

    /// Also for bait that has changed.
    pub fn made(&mut self, bait: Bait) -> Result<(), SystemError> {
        self.add(Entry::Made(bait))
    }

    pub fn gone(&mut self, id: &RowId) -> Result<(), SystemError> {
        self.add(Entry::Gone { id: id.clone() })
    }

    pub fn orphan(&mut self, digest: String) -> Result<(), SystemError> {
        self.add(Entry::Orphan { digest })
    }

    /// It is written down only for a table whose rows can lead to bait.
    pub fn seen(&mut self, seen: Seen) -> Result<(), SystemError> {
        if !seen.is_empty() && self.provenance().has_census(&seen.table) {
            return self.add(Entry::Seen(seen));
        }
        self.apply(Entry::Seen(seen));
        Ok(())
    }

    pub fn census(&mut self, census: Census) -> Result<(), SystemError> {
        self.add(Entry::Census(census))
    }

    pub fn undo(&mut self, from: &str, call: &Call) -> Result<(), SystemError> {
        self.add(Entry::Undo(Undo {
            from: from.into(),
            call: call.clone(),
        }))
    }

    /// Leaves only this in the journal; with nothing, the file goes.
    pub fn replace(&mut self, outstanding: Outstanding) -> Result<(), SystemError> {
        self.outstanding = outstanding.clone();
        self.listed = outstanding
            .bait
            .iter()
            .map(|it| it.id.clone())
            .zip(0..)
            .collect();
        if self.is_empty() {
            self.outstanding = Outstanding::default();
        }
        let Some(path) = self.path.as_ref().filter(|path| path.exists()) else {
            return Ok(());
        };
        if self.is_empty() {
            return fs::remove_file(path).map_err(|error| self.failed(&error));
        }
        let Outstanding {
            plans,
            bait,
            undos,
            provenance,
        } = outstanding;
        let (seen, censuses) = provenance.entries();
        let entries = (plans.into_iter().map(Entry::Plan))
            .chain(bait.into_iter().map(Entry::Made))
            .chain(undos.into_iter().map(Entry::Undo))
            .chain(seen.into_iter().map(Entry::Seen))
            .chain(censuses.into_iter().map(Entry::Census))
            .chain(provenance.kept.into_iter().map(|id| Entry::Keep { id }))
            .chain(
                provenance
                    .orphans
                    .into_iter()
                    .map(|digest| Entry::Orphan { digest }),
            );
        let text = String::from_iter(entries.map(|it| line(&it)));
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
            plans,
            bait,
            undos,
            provenance,
        } = &mut self.outstanding;
        match entry {
            Entry::Plan(plan) => plans.push(plan),
            Entry::Settled => drop(plans.pop()),
            Entry::Made(made) => match *self.listed.entry(made.id.clone()).or_insert(bait.len()) {
                at if at < bait.len() => bait[at] = made,
                _ => bait.push(made),
            },
            Entry::Gone { id } => {
                if let Some(at) = self.listed.remove(&id) {
                    bait.swap_remove(at);
                    self.listed
                        .extend(bait.get(at).map(|moved| (moved.id.clone(), at)));
                }
            }
            Entry::Undo(undo) => undos.push(undo),
            Entry::Census(census) => provenance.add_census(census),
            Entry::Seen(seen) => provenance.add(seen),
            Entry::Keep { id } => drop(provenance.kept.insert(id)),
            Entry::Orphan { digest } => drop(provenance.orphans.insert(digest)),
        }
    }

    fn failed(&self, error: &io::Error) -> SystemError {
        let path = self.path.clone().unwrap_or_default();
        SystemError::Fatal(format!(
            "cannot keep the bait journal {}: {error}",
            path.display()
        ))
    }
}

fn line(entry: &Entry) -> String {
    format!("{}\n", json!(entry))
}
