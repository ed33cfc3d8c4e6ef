//! The rows around bait, as `explore` found them.

use std::collections::{BTreeSet, HashMap};

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::value::Row;

use super::plan::Graph;
use crate::live::links::{LinkedTable, TableLink};
use crate::live::provenance::Origin;

/// A row from which exploring starts.
pub struct Root {
    pub table: String,
    pub row: Row,
    pub origin: Origin,
    pub copies: usize,
}

pub struct Found<'t> {
    pub name: &'t str,
    pub table: &'t LinkedTable,
    pub row: Row,
    /// How many equal rows this stands for, in a table without a key.
    pub copies: usize,
}

impl Found<'_> {
    pub fn shown(&self) -> String {
        self.table.shown(self.name, &self.row)
    }
}

#[derive(Default)]
pub struct Explored<'t> {
    pub graph: Graph,
    /// One for each of `graph.nodes`. The roots come first, in their order.
    pub rows: Vec<Found<'t>>,
    /// One for each of `graph.edges`.
    pub links: Vec<&'t TableLink>,
    /// Old rows that linked to a root's key before that root was made.
    pub orphans: Vec<Found<'t>>,
}

impl Explored<'_> {
    /// Sets `Node::identified_by` for these rows, from each unique constraint that consists only of
    /// links and dates.
    pub fn add_identities(&mut self, rows: &BTreeSet<usize>) {
        let mut parents = HashMap::<(usize, &String), Vec<usize>>::new();
        for (edge, link) in self.graph.edges.iter().zip(&self.links) {
            for column in &link.link.columns {
                parents
                    .entry((edge.child, column))
                    .or_default()
                    .push(edge.parent);
            }
        }
        for &row in rows {
            let info = &self.rows[row].table.info;
            let is_date = |name: &&String| {
                (info.columns.iter()).any(|it| it.name == **name && it.kind == ColumnKind::Date)
            };
            let identity = |columns: &Vec<String>| {
                let each = (columns.iter().filter(|it| !is_date(it)))
                    .map(|it| parents.get(&(row, it)).cloned());
                Some(each.collect::<Option<Vec<_>>>()?.concat()).filter(|it| !it.is_empty())
            };
            let constraints = info.unique.iter().chain([&info.key]);
            self.graph.nodes[row].identified_by = constraints.filter_map(identity).collect();
        }
    }
}
