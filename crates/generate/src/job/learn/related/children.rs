//! Adds child rows to the related rows. A job may depend on a row that it neither names nor changes,
//! such as a receipt, or on there being none.

use rigorrun_judge::value::Row;

use super::{RelatedRow, RelatedRows};
use crate::hazard;
use crate::job::rules::Presence;

const MAX_CHILDREN: usize = 12;

impl<'a> RelatedRows<'a> {
    /// Adds one row, or the absence of one, from each table that links to a member near the job.
    pub(super) fn add_children(&mut self) {
        let (history, known) = (self.history, self.members.len());
        for at in 0..known {
            let RelatedRow {
                table, depth, is, ..
            } = self.members[at];
            let is_near = depth == 0
                || self.is_named(at)
                || (depth == 1 && !history.tenancy.is_tenants(table));
            if !is_near || is == Presence::Created || history.forbidden(table).is_some() {
                continue;
            }
            for child in history.referrers(table) {
                let is_known = self.members[..known].iter().any(|it| it.table == child);
                let is_unsafe = hazard::in_table(child, &history.catalog[child], false).is_some()
                    || history.forbidden(child).is_some();
                let is_full = self.members.len() - known >= MAX_CHILDREN;
                if !(is_known || is_unsafe || is_full || history.seems_a_log(child)) {
                    self.add_child(at, child);
                }
            }
        }
    }

    /// Of several children, the one that links to the most members is taken.
    fn add_child(&mut self, parent: usize, table: &'a str) {
        let (links, rows) = (self.history.links(table), self.history.rows(table));
        let to_parent = Vec::from_iter(
            links
                .iter()
                .filter(|it| it.target == self.members[parent].table),
        );
        let children = rows.iter().filter(|row| {
            to_parent
                .iter()
                .any(|it| self.member_at(it, row) == Some(parent))
        });
        let linked_members = |row: &&Row| {
            links
                .iter()
                .filter_map(|it| self.member_at(it, row))
                .count()
        };
        let is_member = |row: &Row| {
            self.members
                .iter()
                .any(|it| it.is == Presence::Existing && std::ptr::eq(it.row, row))
        };
        let (row, is) = match (children.max_by_key(linked_members), rows.first()) {
            (Some(row), _) if !is_member(row) => (row, Presence::Existing),
            (None, Some(example)) if to_parent.len() == 1 => (example, Presence::Absent),
            _ => return,
        };
        let added = self.push(table, row, self.members[parent].depth + 1);
        let member = &mut self.members[added];
        (member.is, member.is_child) = (is, true);
        if is == Presence::Absent {
            let keys = to_parent[0]
                .target_columns
                .iter()
                .map(|it| (parent, it.clone()));
            member.links = to_parent[0].columns.iter().cloned().zip(keys).collect();
        }
    }
}
