//! The outcome of one round of exploring, planning and deleting.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::text::counted;

use super::execute::Executed;
use super::found::Explored;
use super::plan::Plan;
use crate::live::digest::Digest;
use crate::live::provenance::Origin;

/// A further round deletes the rows that changed meanwhile, those that the deletions caused triggers
/// to write, and those that were too many to read at once.
const MAX_ROUNDS: usize = 20;
/// Beyond this many rows of remaining bait, only their number and tables are given.
const MAX_EXPLAINED: usize = 10;

pub struct Round<'t> {
    pub found: Explored<'t>,
    pub plan: Plan,
    pub executed: Executed,
}

impl Round<'_> {
    pub fn removed(&self) -> usize {
        let deleted = self.executed.deleted.iter();
        deleted.map(|&row| self.found.rows[row].copies).sum()
    }

    pub fn is_worth_repeating(&self, number: usize) -> bool {
        let is_unfinished = !self.executed.failed.is_empty()
            || self.found.graph.nodes.iter().any(|it| it.is_pinned);
        is_unfinished && number < MAX_ROUNDS && (number == 1 || self.removed() > 0)
    }

    /// Says why each row of bait is left, and how `command` would finish the job.
    pub fn explain_left(&self, force: bool, command: &str) -> Vec<String> {
        // Each is: whether only other bait keeps the row (those sort last), the row, and why.
        let held = self.plan.held.iter().map(|&(bait, holder)| {
            let is_held_by_bait = holder.is_some_and(|it| self.is_bait(it));
            (is_held_by_bait, bait, self.why_held(holder, force))
        });
        let failed = (self.executed.failed.iter())
            .filter(|(row, _)| self.is_bait(**row))
            .map(|(row, why)| (false, *row, why.clone()));
        let mut left = Vec::from_iter(held.chain(failed));
        left.sort();

        let (rows, rest) = (
            &self.found.rows,
            left.split_off(left.len().min(MAX_EXPLAINED)),
        );
        let mut lines: Vec<String> = (left.into_iter())
            .map(|(_, row, why)| format!("Bait is left in {}: {why}.", rows[row].shown()))
            .collect();
        if !rest.is_empty() {
            let tables = Vec::from_iter(BTreeSet::from_iter(rest.iter().map(|it| rows[it.1].name)));
            let more = counted(rest.len(), "more row");
            lines.push(format!("Bait is left in {more} of {}.", tables.join(", ")));
        }
        if !lines.is_empty() && !force {
            lines.push(format!(
                "`rigorrun {command}` tries again. With `--force` it also removes the rows that \
                 depend on the bait, after saving them."
            ));
        }
        lines
    }

    fn is_bait(&self, row: usize) -> bool {
        self.found.graph.nodes[row].origin == Origin::Bait
    }

    fn why_held(&self, holder: Option<usize>, force: bool) -> String {
        let Some(holder) = holder else {
            return "too many rows point at it to read them all".into();
        };
        let row = &self.found.rows[holder];
        let what = match (self.is_bait(holder), self.plan.is_dependent[holder]) {
            (true, _) => "is bait that must stay",
            (_, true) => "may also serve real data",
            _ if force && self.found.graph.nodes[holder].is_owner => {
                "is a real tenant or user; point it elsewhere"
            }
            _ if row.table.is_read => "may be a real row",
            _ => "may be a real row, since that table is not read",
        };
        format!("{} points at it, and {what}", row.shown())
    }

    /// The new rows that still point at bait, each as its table, its id and its original links.
    pub fn remaining_dependents(&self) -> Vec<(String, Digest, Vec<Digest>)> {
        let mut links = BTreeMap::<usize, Vec<Digest>>::new();
        for (edge, link) in self.found.graph.edges.iter().zip(&self.found.links) {
            if edge.is_original && !self.executed.deleted.contains(&edge.child) {
                let digest = link.digest(&self.found.rows[edge.child].row);
                links.entry(edge.child).or_default().extend(digest);
            }
        }
        let entry = |(row, links): (usize, Vec<Digest>)| {
            let found = &self.found.rows[row];
            (found.name.to_owned(), found.table.id(&found.row), links)
        };
        links.into_iter().map(entry).collect()
    }
}
