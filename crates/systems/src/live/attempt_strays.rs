//! The strays that one attempt has seen.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::BuildHasher;

use rigorrun_judge::evidence::{Bait, Unserved};
use rigorrun_judge::schema::Noise;
use rigorrun_judge::verdict::ChangeKind;

use super::layout::RowId;
use crate::source::RowChange;
use crate::strays::{RowOrigin, StrayRow};

/// A worker may change all the bait of a long run, and each row in its own way.
const MAX_EXAMPLES: usize = 50;

#[derive(Default)]
pub(super) struct AttemptStrays {
    pub rows: BTreeMap<RowId, StrayRow>,
    /// The bait of other attempts that was struck. To this attempt it is all decoys.
    pub decoys: BTreeMap<RowId, Bait>,
    pub unserved: Vec<Unserved>,
    /// One came after they were last read.
    pub has_unread: bool,
    /// The different changes to bait that it has seen, by hash.
    examples: HashSet<u64>,
}

#[derive(PartialEq)]
pub(super) enum Example {
    New,
    Known,
    OneTooMany,
}

impl AttemptStrays {
    pub fn add(&mut self, id: RowId, number: u64, origin: RowOrigin) {
        let (table, key) = id.clone();
        let row = self.rows.entry(id).or_insert(StrayRow {
            table,
            key,
            changes: Vec::new(),
            origin,
        });
        row.changes.push(number);
        self.has_unread = true;
    }

    /// The request also counts as a row, so that it is traced like one.
    pub fn add_unserved(&mut self, request: &Unserved, number: u64) {
        self.add(
            (request.method.clone(), request.path.clone()),
            number,
            RowOrigin::New,
        );
        self.unserved.push(request.clone());
    }

    /// A statement without a `WHERE` does the same to every row, so one of them is enough to judge it.
    pub fn add_example(&mut self, change: &RowChange, kinds: &BTreeSet<Noise>) -> Example {
        let written = change.new.iter().flatten().filter(|(column, _)| {
            (kinds.iter())
                .any(|it| it.kind == ChangeKind::Created || it.path.as_ref() == Some(column))
        });
        let text = format!("{kinds:?} {:?}", Vec::from_iter(written));
        let hash = self.examples.hasher().hash_one(text);
        if self.examples.contains(&hash) {
            Example::Known
        } else if self.examples.len() < MAX_EXAMPLES {
            self.examples.insert(hash);
            Example::New
        } else {
            Example::OneTooMany
        }
    }
}
