//! The backup file for rows that we delete or unlink, and did not make.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::PathBuf;

use rigorrun_judge::text::counted;
use rigorrun_judge::value::Row;
use serde_json::json;

use crate::SystemError;
use crate::live::digest::{Digest, digest};
use crate::live::journal::append_to;

#[derive(Default)]
pub struct SavedRows {
    path: Option<PathBuf>,
    /// A row whose deletion fails is tried again, and saved only once.
    written: HashSet<Digest>,
    /// How many of them were then deleted, by table.
    deleted: BTreeMap<String, usize>,
    unlinked: BTreeMap<String, usize>,
}

pub struct SavedRow<'a> {
    pub table: &'a str,
    pub row: &'a Row,
    pub copies: usize,
    /// The columns that are set to null, for a row that stays.
    pub unlinked: Vec<String>,
}

impl SavedRows {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    /// The rows are on disk when this returns.
    pub fn write<'a>(
        &mut self,
        rows: impl IntoIterator<Item = SavedRow<'a>>,
    ) -> Result<(), SystemError> {
        let mut text = String::new();
        for SavedRow {
            table,
            row,
            copies,
            unlinked,
        } in rows
        {
            let mut line = json!({ "table": table, "row": row });
            if !unlinked.is_empty() {
                line["unlinked"] = json!(unlinked);
            }
            if self.written.insert(digest(&line)) {
                text += &format!("{line}\n").repeat(copies);
            }
        }
        let Some(path) = self.path.as_ref().filter(|_| !text.is_empty()) else {
            return Ok(());
        };
        let written = append_to(path).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.sync_all()
        });
        written.map_err(|error| {
            let path = path.display();
            SystemError::Fatal(format!(
                "cannot save rows in {path} before deleting them: {error}"
            ))
        })
    }

    pub fn count_deleted(&mut self, table: &str, rows: usize) {
        *self.deleted.entry(table.into()).or_default() += rows;
    }

    pub fn count_unlinked(&mut self, table: &str, rows: usize) {
        *self.unlinked.entry(table.into()).or_default() += rows;
    }

    pub fn note(&self) -> Option<String> {
        let file = self.path.as_ref()?.file_name()?.to_string_lossy();
        let sentence = |(heading, counts): (&str, &BTreeMap<String, usize>)| {
            let tables = counts
                .iter()
                .map(|(table, rows)| format!("{rows} in {table}"));
            let tables = tables.collect::<Vec<_>>().join(", ");
            let rows = counted(
                Some(counts.values().sum()).filter(|&count| count > 0)?,
                "row",
            );
            Some(format!(
                "{heading}: {rows} that rigorrun did not make ({tables}), saved in runs/{file}."
            ))
        };
        let kinds = [
            ("Removed with the bait", &self.deleted),
            ("Kept, with a link set to null", &self.unlinked),
        ];
        let sentences = Vec::from_iter(kinds.into_iter().filter_map(sentence));
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}
