//! Decides which rows may be deleted, from the links between them alone. It does no I/O.

use std::collections::HashSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::live::provenance::Origin;

/// Bait, the rows that point at it, and the rows that those point at. A row is an index in `nodes`.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub origin: Origin,
    /// A tenant or a user. A real one is never deleted, even by force.
    pub is_owner: bool,
    /// Not all the rows that point at it are known, so it must stay.
    pub is_pinned: bool,
    /// Sets of its parents that no other row of its table may share.
    pub identified_by: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub child: usize,
    pub parent: usize,
    pub role: Role,
    /// The child is known to be new, and has had this link from the start.
    pub is_original: bool,
    pub is_nullable: bool,
}

/// What a parent is to its child.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// What the row is about: an order, an invoice.
    Subject,
    /// Who wrote it.
    Author,
    /// Whose it is, or another row of its own table, such as the previous order. Such a link to bait
    /// does not make the row about bait, and one to a real row makes it real.
    Associate,
    /// Its tenant, or an entry of a list that nobody owns.
    Context,
}

impl Role {
    fn is_topic(self) -> bool {
        matches!(self, Self::Subject | Self::Context)
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Children before parents.
    pub delete: Vec<Unit>,
    /// The edges whose columns are set to null, since their children stay.
    pub unlink: Vec<usize>,
    /// The bait that stays, each with a row that stays and points at it, unless it is pinned.
    pub held: Vec<(usize, Option<usize>)>,
    /// For each row: it is bait, a side effect, or was made to point at one of those.
    pub is_dependent: Vec<bool>,
}

/// One row, or rows that point at each other in a cycle and can only be deleted together.
#[derive(Clone, Debug)]
pub struct Unit {
    pub rows: Vec<usize>,
    /// Every deleted row that points at it is in a unit of a lower level.
    pub level: usize,
}

/// Without `force`, a row is deleted only if we made it or it exists for bait alone, and no
/// remaining row points at it. With `force`, the rows that depend on bait are deleted too.
pub fn plan(graph: &Graph, force: bool) -> Plan {
    let indexed = IndexedGraph::new(graph);
    let is_dependent = indexed.dependents();
    let mut is_deleted: Vec<bool> = (0..graph.nodes.len())
        .map(|row| is_dependent[row] && !indexed.serves_real_data(row, &is_dependent))
        .collect();
    let mut holders = indexed.hold(&mut is_deleted, &HashSet::new(), Some(&is_dependent));
    let mut unlink = HashSet::new();
    if force {
        unlink = indexed.force(&mut is_deleted, &is_dependent);
        holders = indexed.hold(&mut is_deleted, &unlink, None);
    }
    let is_needed = |edge: &usize| {
        !is_deleted[graph.edges[*edge].child] && is_deleted[graph.edges[*edge].parent]
    };
    let mut unlink: Vec<usize> = unlink.into_iter().filter(is_needed).collect();
    unlink.sort();
    let held = (0..is_deleted.len()).filter(|&row| indexed.is_bait(row) && !is_deleted[row]);
    Plan {
        delete: indexed.order(&is_deleted),
        held: held.map(|row| (row, holders[row])).collect(),
        unlink,
        is_dependent,
    }
}

/// A graph, with each row's edges indexed.
struct IndexedGraph<'a> {
    graph: &'a Graph,
    parent_edges: Vec<Vec<usize>>,
    child_edges: Vec<Vec<usize>>,
}

impl<'a> IndexedGraph<'a> {
    fn new(graph: &'a Graph) -> Self {
        let mut parent_edges = vec![Vec::new(); graph.nodes.len()];
        let mut child_edges = parent_edges.clone();
        for (at, edge) in graph.edges.iter().enumerate() {
            parent_edges[edge.child].push(at);
            child_edges[edge.parent].push(at);
        }
        Self {
            graph,
            parent_edges,
            child_edges,
        }
    }

    fn to_parents(&self, row: usize) -> impl Iterator<Item = &Edge> {
        self.parent_edges[row]
            .iter()
            .map(|&edge| &self.graph.edges[edge])
    }

    fn to_children(&self, row: usize) -> impl Iterator<Item = &Edge> {
        self.child_edges[row]
            .iter()
            .map(|&edge| &self.graph.edges[edge])
    }

    fn is_bait(&self, row: usize) -> bool {
        self.graph.nodes[row].origin == Origin::Bait
    }

    fn dependents(&self) -> Vec<bool> {
        let nodes = self.graph.nodes.iter();
        let mut found: Vec<bool> = nodes.map(|it| it.origin != Origin::Other).collect();
        let mut next: Vec<usize> = (0..found.len()).filter(|&row| found[row]).collect();
        while let Some(row) = next.pop() {
            for edge in self.to_children(row).filter(|edge| edge.is_original) {
                if !std::mem::replace(&mut found[edge.child], true) {
                    next.push(edge.child);
                }
            }
        }
        found
    }

    /// Whether a row that we did not make is also about a real row. It may share the parents of
    /// its bait, and have a real author.
    fn serves_real_data(&self, row: usize, is_dependent: &[bool]) -> bool {
        if self.is_bait(row) {
            return false;
        }
        // One row for each tenant, say, is that tenant's, whatever else it points at.
        let is_real = |parents: &Vec<usize>| parents.iter().all(|&parent| !is_dependent[parent]);
        if self.graph.nodes[row].identified_by.iter().any(is_real) {
            return true;
        }
        let is_about_bait = self.graph.nodes[row].origin == Origin::SideEffect
            || (self.to_parents(row)).any(|it| is_dependent[it.parent] && it.role.is_topic());
        self.to_parents(row).any(|edge| {
            let is_harmless = is_dependent[edge.parent]
                || edge.role == Role::Context
                || (edge.role == Role::Author && is_about_bait);
            !is_harmless && !self.is_parent_of_its_bait(row, edge.parent, is_dependent)
        })
    }

    /// Whether the bait that a row is about points at `real` too, itself or through its own children,
    /// as an order does at a product through its lines.
    fn is_parent_of_its_bait(&self, row: usize, real: usize, is_dependent: &[bool]) -> bool {
        let (mut seen, mut next) = (HashSet::from([row]), vec![row]);
        while let Some(row) = next.pop() {
            for edge in self.to_parents(row) {
                if edge.parent == real && self.is_bait(row) {
                    return true;
                }
                if is_dependent[edge.parent] && seen.insert(edge.parent) {
                    next.push(edge.parent);
                }
            }
            let is_part = |edge: &&Edge| {
                self.is_bait(row) && self.is_bait(edge.child) && edge.role == Role::Subject
            };
            let parts = self.to_children(row).filter(is_part).map(|edge| edge.child);
            next.extend(parts.filter(|&child| seen.insert(child)));
        }
        false
    }

    /// Keeps every row that a remaining row points at, and returns that holder for each. Given
    /// `is_dependent`, a new row that stays also keeps its children: an invoice keeps its payment.
    fn hold(
        &self,
        is_deleted: &mut [bool],
        unlinked: &HashSet<usize>,
        is_dependent: Option<&[bool]>,
    ) -> Vec<Option<usize>> {
        for (row, node) in self.graph.nodes.iter().enumerate() {
            is_deleted[row] &= !node.is_pinned;
        }
        let mut holders = vec![None; is_deleted.len()];
        let mut next: Vec<usize> = (0..is_deleted.len())
            .rev()
            .filter(|&row| !is_deleted[row])
            .collect();
        while let Some(row) = next.pop() {
            for edge in self.parent_edges[row]
                .iter()
                .filter(|edge| !unlinked.contains(edge))
            {
                let parent = self.graph.edges[*edge].parent;
                if std::mem::take(&mut is_deleted[parent]) {
                    holders[parent] = Some(row);
                    next.push(parent);
                }
            }
            if is_dependent.is_some_and(|it| it[row]) && !self.is_bait(row) {
                for edge in self.to_children(row).filter(|it| !self.is_bait(it.child)) {
                    if std::mem::take(&mut is_deleted[edge.child]) {
                        next.push(edge.child);
                    }
                }
            }
        }
        holders
    }

    /// Marks all bait and its descendants for deletion, and returns the edges to unlink. A real row
    /// with a nullable link is unlinked instead if it is an owner, has real children, or does not
    /// point directly at bait.
    fn force(&self, is_deleted: &mut [bool], is_dependent: &[bool]) -> HashSet<usize> {
        let mut unlink = HashSet::new();
        let mut next: Vec<usize> = (0..is_deleted.len())
            .filter(|&it| is_deleted[it] || self.is_bait(it))
            .collect();
        next.iter().for_each(|&row| is_deleted[row] = true);
        while let Some(parent) = next.pop() {
            for &at in &self.child_edges[parent] {
                let Edge {
                    child, is_nullable, ..
                } = self.graph.edges[at];
                let is_real = !is_dependent[child];
                let is_owner = is_real && self.graph.nodes[child].is_owner;
                let has_real_children =
                    || self.to_children(child).any(|it| !is_dependent[it.child]);
                if is_real
                    && is_nullable
                    && (is_owner || !self.is_bait(parent) || has_real_children())
                {
                    unlink.insert(at);
                } else if !is_owner && !std::mem::replace(&mut is_deleted[child], true) {
                    next.push(child);
                }
            }
        }
        unlink
    }

    fn order(&self, is_deleted: &[bool]) -> Vec<Unit> {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = is_deleted.iter().map(|_| graph.add_node(())).collect();
        for edge in
            (self.graph.edges.iter()).filter(|it| is_deleted[it.child] && is_deleted[it.parent])
        {
            graph.add_edge(nodes[edge.parent], nodes[edge.child], ());
        }
        let mut levels: Vec<Option<usize>> = vec![None; is_deleted.len()];
        let mut units = Vec::new();
        // Each cycle comes after all that its edges lead to, which are its children.
        for cycle in kosaraju_scc(&graph)
            .into_iter()
            .filter(|it| is_deleted[it[0].index()])
        {
            let rows: Vec<usize> = cycle.into_iter().map(NodeIndex::index).collect();
            let children = rows.iter().flat_map(|&row| self.to_children(row));
            let below = children.filter_map(|edge| levels[edge.child]).max();
            let level = below.map_or(0, |level| level + 1);
            rows.iter().for_each(|&row| levels[row] = Some(level));
            units.push(Unit { rows, level });
        }
        units.sort_by_key(|unit| unit.level);
        units
    }
}

#[cfg(test)]
mod tests;
