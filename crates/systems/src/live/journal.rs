//! Bait is written down before it is made, so that it can be removed after a crash.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use rigorrun_judge::case::Call;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::census::Census;
use super::ledger::RowId;
use super::naming::tags;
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
    tags: Vec<String>,
    digest: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Undo {
    pub from: String,
    pub call: Call,
}

/// What is still to be removed, oldest first.
#[derive(Clone, Default)]
pub(super) struct Outstanding {
    pub plans: Vec<Plan>,
    pub bait: Vec<Bait>,
    pub undos: Vec<Undo>,
    /// Rows that point at bait and are not ours to remove.
    pub kept: BTreeSet<RowId>,
    pub censuses: BTreeMap<String, Census>,
}

pub(super) struct Journal {
    path: Option<PathBuf>,
    pub outstanding: Outstanding,
    /// The ids of the outstanding bait, of which a long run makes too much to search.
    listed: HashSet<RowId>,
    /// It holds entries of an earlier process, which may not have seen all that the agent did.
    pub is_inherited: bool,
}

impl Bait {
    fn new(schema: &Schema, id: &RowId, row: &Row) -> Self {
        Self {
            id: id.clone(),
            key: key_columns(schema, &id.0, row),
            tags: tags(row),
            digest: digest(row),
        }
    }

    /// The key alone proves nothing: the database may have been seeded again since.
    pub fn is(&self, row: &Row) -> bool {
        digest(row) == self.digest || tags(row).iter().any(|tag| self.tags.contains(tag))
    }
}

/// What identifies a row: its key, or all of it.
pub(super) fn key_columns(schema: &Schema, table: &str, row: &Row) -> Row {
    let key = schema
        .tables
        .get(table)
        .map(|it| &it.key[..])
        .unwrap_or_default();
    let mut row = row.clone();
    row.retain(|column, _| key.is_empty() || key.contains(column));
    row
}

pub(super) fn digest(row: &Row) -> String {
    let mut contents = json!(row);
    contents.sort_all_objects();
    hex::encode(&Sha256::digest(contents.to_string())[..16])
}

impl Journal {
    pub fn open(path: Option<PathBuf>) -> Result<Self, SystemError> {
        let mut journal = Self {
            path,
            outstanding: Outstanding::default(),
            listed: HashSet::new(),
            is_inherited: false,
        };
        if let Some(path) = journal.path.as_ref().filter(|path| path.exists()) {
            let bytes = fs::read(path).map_err(|error| journal.failed(&error))?;
            // A kill can cut a line short. What it was about to announce was then never made.
            let lines = bytes.split(|&byte| byte == b'\n');
            (lines.filter_map(|line| serde_json::from_slice(line).ok()))
                .for_each(|it| journal.apply(it));
            journal.is_inherited = true;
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
        self.listed.contains(id)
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

    pub fn made(&mut self, schema: &Schema, id: &RowId, row: &Row) -> Result<(), SystemError> {
        self.add(Entry::Made(Bait::new(schema, id, row)))
    }

    /// Only for a row that is in the journal: a picked one never is.
    pub fn changed(&mut self, schema: &Schema, id: &RowId, row: &Row) -> Result<(), SystemError> {
        match self.lists(id) {
            true => self.made(schema, id, row),
            false => Ok(()),
        }
    }

    pub fn gone(&mut self, id: &RowId) -> Result<(), SystemError> {
        self.add(Entry::Gone { id: id.clone() })
    }

    pub fn keep(&mut self, id: &RowId) -> Result<(), SystemError> {
        self.add(Entry::Keep { id: id.clone() })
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
        self.listed = outstanding.bait.iter().map(|it| it.id.clone()).collect();
        if self.is_empty() {
            self.outstanding = Outstanding::default();
            self.is_inherited = false;
        }
        let Some(path) = self.path.as_ref().filter(|path| path.exists()) else {
            return Ok(());
        };
        let entries = (outstanding.plans.into_iter().map(Entry::Plan))
            .chain(outstanding.bait.into_iter().map(Entry::Made))
            .chain(outstanding.undos.into_iter().map(Entry::Undo))
            .chain(outstanding.censuses.into_values().map(Entry::Census))
            .chain(outstanding.kept.into_iter().map(|id| Entry::Keep { id }));
        let draft = path.with_extension("new");
        match self.is_empty() {
            true => fs::remove_file(path),
            false => fs::write(&draft, entries.map(|it| line(&it)).collect::<String>())
                .and_then(|()| fs::rename(&draft, path)),
        }
        .map_err(|error| self.failed(&error))
    }

    fn add(&mut self, entry: Entry) -> Result<(), SystemError> {
        if let Some(path) = &self.path {
            fs::create_dir_all(path.parent().unwrap_or(path))
                .and_then(|()| File::options().append(true).create(true).open(path))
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
            kept,
            censuses,
        } = &mut self.outstanding;
        match entry {
            Entry::Plan(plan) => plans.push(plan),
            Entry::Settled => drop(plans.pop()),
            Entry::Made(made) if self.listed.insert(made.id.clone()) => bait.push(made),
            Entry::Made(made) => {
                if let Some(known) = bait.iter_mut().rfind(|it| it.id == made.id) {
                    *known = made;
                }
            }
            Entry::Gone { id } if self.listed.remove(&id) => bait.retain(|it| it.id != id),
            Entry::Gone { .. } => {}
            Entry::Keep { id } => drop(kept.insert(id)),
            Entry::Undo(undo) => undos.push(undo),
            Entry::Census(census) => drop(censuses.insert(census.table.clone(), census)),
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
