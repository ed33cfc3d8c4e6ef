//! Some APIs answer an expired token or a lost permission with an empty list, and not with an error.
//! That must not be taken for an agent's deletions.

use rigorrun_generate::clone::BAIT_TAG;
use rigorrun_generate::visibility::TENANT;
use rigorrun_judge::value::{Row, row_text};

use super::table::MergedTable;
use crate::api::view::View;
use crate::held::texts;
use crate::lists::keys::{Key, READ_COLUMN};

/// For each table, the keys of the real rows that one tenant alone saw at the start.
pub(super) struct PrivateRows(Vec<Vec<Key>>);

impl PrivateRows {
    pub fn of(tenant: &str, tables: &[MergedTable]) -> Self {
        let is_private =
            |row: &Row| row[TENANT] == tenant && !row_text(row.values()).contains(BAIT_TAG);
        let keys = |table: &MergedTable| {
            // Whoever asks gets some object, so one without an id shows nothing.
            let records = table.records.iter().filter(|_| table.key != [READ_COLUMN]);
            let private = records.flatten().filter(|it| it.1.iter().any(is_private));
            private.map(|it| it.0.clone()).collect()
        };
        Self(tables.iter().map(keys).collect())
    }

    /// For each table of this tenant's `view`, the reason to doubt its last read, if there is one.
    pub fn doubts(&self, view: &View, views: &[View]) -> Vec<Option<String>> {
        let has = |at: usize| {
            self.0[at]
                .iter()
                .filter(|it| view.tables[at].has(it))
                .count()
        };
        let was_read = |at: &usize| view.tables[*at].state.is_ok() && !self.0[*at].is_empty();
        let mut read = (0..self.0.len()).filter(was_read).peekable();
        if read.peek().is_some() && read.all(|at| has(at) == 0) {
            let why = "none of its own rows is listed any more: its credentials have expired, or all were deleted";
            return vec![Some(view.with_tenant(why)); self.0.len()];
        }
        let mut doubts: Vec<Option<String>> = Vec::new();
        for (at, table) in view.tables.iter().enumerate() {
            let parent = view.parent_of(at);
            let went_with_parent = parent.is_some_and(|it| has(it) < self.0[it].len());
            let is_one_deletion = self.0[at].len() == 1 && table.can_confirm_deletions();
            let has_vanished = was_read(&at)
                && has(at) == 0
                && !(went_with_parent || is_one_deletion)
                && !lists_a_private_row(view, views, at);
            let why =
                "its list has lost all its own rows: the API has a fault, or all were deleted";
            let of_parent = parent.and_then(|it| doubts[it].clone());
            doubts.push(of_parent.or_else(|| has_vanished.then(|| view.with_tenant(why))));
        }
        doubts
    }
}

/// A newer one shows that the list still works.
fn lists_a_private_row(view: &View, views: &[View], at: usize) -> bool {
    let table = &view.tables[at];
    let is_private = |key: Key| {
        let mut seeing = views.iter().filter(|it| it.tables[at].has(&key));
        table.has(&key) && seeing.nth(1).is_none()
    };
    let rows = table.rows().into_iter().flatten();
    rows.filter_map(|it| texts(it, &table.key)).any(is_private)
}
