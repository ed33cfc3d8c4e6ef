//! Removes most of a long run's bait a batch at a time, so that no round has all of it in memory.
//!
//! A batch deletes only the groups of linked rows that it sees whole and may delete whole. Any other
//! is left as it is, for the rounds that see everything.

use petgraph::unionfind::UnionFind;

use super::Remover;
use super::explore::explore;
use super::listed::find_listed;
use super::plan::{Graph, Plan, plan};
use crate::SystemError;
use crate::live::layout::row_id;
use crate::live::provenance::Origin;

const BAIT_AT_ONCE: usize = 1_000;

impl Remover<'_> {
    /// Returns how many rows were deleted.
    pub(super) async fn remove_in_batches(&mut self) -> Result<usize, SystemError> {
        let (mut removed, mut number) = (0, 0);
        while self.bait.journal.outstanding().bait.len() > 2 * BAIT_AT_ONCE
            && let Some(batch) = (self.bait.journal.outstanding().bait).batch(number, BAIT_AT_ONCE)
        {
            let (schema, tables) = (
                self.sources.schema(),
                self.sources.all_linked_tables().await?,
            );
            let listed = find_listed(self.sources, &batch, &tables).await?;
            let found = explore(self.sources, self.bait, &tables, listed.roots, false).await?;
            let rows = found.graph.nodes.iter().zip(&found.rows);
            let is_outside = Vec::from_iter(rows.map(|(node, it)| {
                node.origin == Origin::Other
                    && self.bait.journal.lists(&row_id(&schema, it.name, &it.row))
            }));
            let plan = whole_groups(&found.graph, &is_outside);
            removed += self.execute(found, plan, false, true).await?.removed();
            // This also unlists what was deleted.
            self.bait.read_databases(self.sources).await?;
            number += 1;
        }
        Ok(removed)
    }
}

/// `is_outside` marks the rows that the journal lists, and that are not among the graph's bait.
fn whole_groups(graph: &Graph, is_outside: &[bool]) -> Plan {
    let (mut plan, count) = (plan(graph, false), graph.nodes.len());
    let is_member = |row: usize| plan.is_dependent[row] || is_outside[row];
    let mut groups = UnionFind::new(count);
    for edge in graph
        .edges
        .iter()
        .filter(|it| is_member(it.child) && is_member(it.parent))
    {
        groups.union(edge.child, edge.parent);
    }
    let mut can_go = vec![false; count];
    for &row in plan.delete.iter().flat_map(|unit| &unit.rows) {
        can_go[row] = !is_outside[row];
    }
    let mut stays = vec![false; count];
    for row in (0..count).filter(|&row| is_member(row) && !can_go[row]) {
        stays[groups.find_mut(row)] = true;
    }
    plan.delete
        .retain(|unit| !stays[groups.find_mut(unit.rows[0])]);
    plan
}

#[cfg(test)]
mod tests {
    use super::super::plan::{Edge, Node, Role};
    use super::*;

    #[test]
    fn a_group_goes_only_if_all_of_it_is_in_the_batch_and_may_go() {
        // Three orders with a line each. One line is in another batch, and a real row points at one order.
        let is_bait = [true, true, true, false, true, true, false];
        let node = |is_bait| Node {
            origin: if is_bait { Origin::Bait } else { Origin::Other },
            ..Node::default()
        };
        let edge = |(child, parent)| Edge {
            child,
            parent,
            role: Role::Subject,
            is_original: child != 6,
            is_nullable: false,
        };
        let graph = Graph {
            nodes: is_bait.map(node).into(),
            edges: [(1, 0), (3, 2), (5, 4), (6, 4)].map(edge).into(),
        };
        let plan = whole_groups(&graph, &[false, false, false, true, false, false, false]);
        assert_eq!(
            Vec::from_iter(plan.delete.iter().map(|it| it.rows[0])),
            [1, 0]
        );
    }
}
