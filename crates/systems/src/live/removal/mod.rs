//! Removes bait, with the rows that exist only for it, and nothing else.
//!
//! `explore` reads the rows around the bait, `plan` decides which may be deleted, and `execute` saves
//! and deletes them. The database checks each deletion again inside its transaction.

mod batches;
mod execute;
mod explore;
mod found;
mod listed;
mod plan;
mod roles;
mod round;
mod saved;
mod unlisted;

use std::collections::BTreeSet;

use execute::{Executed, Executor};
use explore::explore;
use found::{Explored, Root};
use listed::{find_listed, resolve_pending_writes, undo_calls, unlist_deleted};
use plan::{Plan, plan};
use rigorrun_judge::case::Step;
use rigorrun_judge::text;
use round::Round;
pub(super) use saved::SavedRows;
use unlisted::find_unlisted;

use super::bait::BaitTracker;
use super::links::LinkedTables;
use super::sources::Sources;
use crate::SystemError;

/// The most rows that a note names.
const MAX_NAMED: usize = 10;

#[derive(Default)]
pub struct Cleaned {
    pub removed: usize,
    pub undone: usize,
    /// What could not be removed, and why.
    pub left: Vec<String>,
    pub notes: Vec<String>,
    /// Bait that is in no journal: the rows that `clean --unlisted` would remove.
    pub unlisted: Vec<String>,
    /// The other rows that hold a tag and are in no journal.
    pub tagged: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct CleanOptions {
    /// Also removes bait that is in no journal.
    pub unlisted: bool,
    /// Also removes bait that other rows point at, with those rows.
    pub force: bool,
}

pub(super) struct Remover<'a> {
    pub sources: &'a mut Sources,
    pub bait: &'a mut BaitTracker,
    pub saved: &'a mut SavedRows,
    pub has_reset: bool,
}

impl Remover<'_> {
    /// Undoes the calls in the journal, and removes the bait that it lists.
    pub async fn remove_listed(&mut self, force: bool) -> Result<Cleaned, SystemError> {
        let mut cleaned = Cleaned::default();
        // A clone may have been interrupted while it was being committed.
        self.bait.journal.settle_announced(true)?;
        self.bait.journal.repair()?;
        if !self.bait.journal.outstanding().undos.is_empty() {
            undo_calls(self.sources, &mut self.bait.journal, &mut cleaned).await?;
        }
        if !self.bait.journal.is_empty() {
            self.bait.read_databases(self.sources).await?;
        }
        if !self.bait.journal.outstanding().pending.is_empty() {
            resolve_pending_writes(self.sources, self.bait, &mut cleaned).await?;
        }
        cleaned.removed += self.remove_in_batches().await?;
        let mut dependents = Vec::new();
        for number in 1.. {
            if self.bait.journal.outstanding().bait.is_empty() {
                break;
            }
            let tables = self.sources.all_linked_tables().await?;
            let bait = Vec::from_iter(self.bait.journal.outstanding().bait.iter());
            let listed = find_listed(self.sources, &bait, &tables).await?;
            // After a reset, it is normal for other rows to have the keys that bait had.
            if !listed.replaced.is_empty() && !self.has_reset {
                cleaned.notes.push(format!(
                    "Not removed, since it has a key that bait had but none of that bait's values: {}.",
                    text::listed(&listed.replaced, MAX_NAMED)
                ));
            }
            let round = self.round(&tables, listed.roots, force, true).await?;
            cleaned.removed += round.removed();
            let is_last = !round.is_worth_repeating(number);
            unlist_deleted(&mut self.bait.journal, listed.bait, &round, is_last)?;
            self.bait.read_databases(self.sources).await?;
            if is_last {
                cleaned.left.extend(round.explain_left(force, "clean"));
                dependents = round.remaining_dependents();
                break;
            }
        }
        (self.bait.journal)
            .rewrite(|it| it.provenance = it.provenance.after_removal(dependents))?;
        Ok(cleaned)
    }

    /// Reports the bait that is in no journal, or removes it. `steps` are those of the cases.
    pub async fn clean_unlisted(
        &mut self,
        steps: &[Step],
        options: CleanOptions,
        cleaned: &mut Cleaned,
    ) -> Result<(), SystemError> {
        for number in 1.. {
            let (roots, tagged) = find_unlisted(self.sources, &self.bait.journal, steps).await?;
            cleaned.tagged = tagged;
            if roots.is_empty() {
                break;
            }
            let tables = self.sources.all_linked_tables().await?;
            if !options.unlisted {
                return self.report_unlisted(&tables, roots, cleaned).await;
            }
            let round = self.round(&tables, roots, options.force, false).await?;
            cleaned.removed += round.removed();
            self.bait.read_databases(self.sources).await?;
            if !round.is_worth_repeating(number) {
                (cleaned.left).extend(round.explain_left(options.force, "clean --unlisted"));
                // Some tagged rows may have been deleted with the bait.
                cleaned.tagged = find_unlisted(self.sources, &self.bait.journal, steps)
                    .await?
                    .1;
                break;
            }
        }
        Ok(())
    }

    /// Plans a round, and deletes nothing.
    async fn report_unlisted(
        &mut self,
        tables: &LinkedTables,
        roots: Vec<Root>,
        cleaned: &mut Cleaned,
    ) -> Result<(), SystemError> {
        let found = explore(self.sources, self.bait, tables, roots, false).await?;
        let plan = plan(&found.graph, false);
        let rows = BTreeSet::from_iter(plan.delete.iter().flat_map(|it| &it.rows));
        cleaned.unlisted = rows.into_iter().map(|&it| found.rows[it].shown()).collect();
        let round = Round {
            found,
            plan,
            executed: Executed::default(),
        };
        (cleaned.notes).extend(round.explain_left(false, "clean --unlisted"));
        Ok(())
    }

    async fn round<'t>(
        &mut self,
        tables: &'t LinkedTables,
        roots: Vec<Root>,
        force: bool,
        is_listed: bool,
    ) -> Result<Round<'t>, SystemError> {
        let found = explore(self.sources, self.bait, tables, roots, force).await?;
        let plan = plan(&found.graph, force);
        self.execute(found, plan, force, is_listed).await
    }

    async fn execute<'t>(
        &mut self,
        found: Explored<'t>,
        plan: Plan,
        force: bool,
        is_listed: bool,
    ) -> Result<Round<'t>, SystemError> {
        let executor = Executor {
            sources: self.sources,
            bait: self.bait,
            saved: self.saved,
            found: &found,
            plan: &plan,
            force,
            is_listed,
        };
        let executed = executor.execute().await?;
        Ok(Round {
            found,
            plan,
            executed,
        })
    }
}
