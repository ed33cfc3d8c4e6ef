//! Finds the rows that are on changed pages, by knowing each page's parent.

use std::collections::{BTreeMap, BTreeSet};

use super::btree::{Node, Pages};
use super::bytes::ReadAt;

/// The most bytes of records that are held, for each version of a table `WITHOUT ROWID`.
const MAX_RECORD_BYTES: u64 = 16 << 20;

/// The part of a table in which rows may have changed.
#[derive(Debug, PartialEq)]
pub enum Extent {
    Whole,
    /// Inclusive ranges, in order and apart.
    Rowids(Vec<(i64, i64)>),
    /// The records of a table `WITHOUT ROWID` that only one version has.
    Records {
        removed: Vec<Vec<u8>>,
        added: Vec<Vec<u8>>,
    },
}

pub struct PageMap {
    /// By page: the node above it, the node whose overflow it holds, or 0. The entry of a page that
    /// has left its tree is stale, which can only make more rows be compared.
    parents: Vec<u32>,
}

impl PageMap {
    /// Reads these trees in full. `None` if one is malformed.
    pub fn new(pages: &Pages<impl ReadAt>, roots: impl Iterator<Item = u32>) -> Option<Self> {
        let mut map = Self {
            parents: vec![0; pages.count as usize + 1],
        };
        for root in roots {
            pages.walk(root, &mut |node| map.adopt(pages, node))?;
        }
        Some(map)
    }

    /// Moves the map from `before` to `after`, which differ in the `changed` pages, and returns what
    /// to compare in each tree that has one of them. After `None` the map is unusable.
    pub fn update<R: ReadAt>(
        &mut self,
        [before, after]: [&Pages<R>; 2],
        changed: &BTreeSet<u32>,
        is_root: impl Fn(u32) -> bool,
    ) -> Option<BTreeMap<u32, Extent>> {
        let mut affected = BTreeSet::new();
        for mut page in changed.iter().copied() {
            while page != 0 && affected.insert(page) {
                page = self.parents.get(page as usize).copied().unwrap_or(0);
            }
        }
        self.parents.resize(after.count as usize + 1, 0);
        let roots = affected.iter().copied().filter(|&page| is_root(page));
        roots
            .map(|root| Some((root, self.update_tree([before, after], root, &affected)?)))
            .collect()
    }

    /// `affected` has the changed pages and all above them. A page that joins a tree needs no entry
    /// there, since some page that was in the tree must have changed to link to it.
    fn update_tree<R: ReadAt>(
        &mut self,
        [before, after]: [&Pages<R>; 2],
        root: u32,
        affected: &BTreeSet<u32>,
    ) -> Option<Extent> {
        let (mut old, mut new) = (Rows::default(), Rows::default());
        let mut intact_subtrees = BTreeSet::new();
        before.walk(root, &mut |node| {
            intact_subtrees.extend(node.children.extract_if(.., |it| !affected.contains(it)));
            old.add(before, node)
        })?;
        after.walk(root, &mut |node| {
            self.adopt(after, node)?;
            node.children.retain(|it| !intact_subtrees.remove(it));
            new.add(after, node)
        })?;
        // These have left the tree. SQLite frees pages without writing to them.
        for subtree in intact_subtrees {
            before.walk(subtree, &mut |node| old.add(before, node))?;
        }
        Some(old.extent(new))
    }

    fn adopt(&mut self, pages: &Pages<impl ReadAt>, node: &Node) -> Option<()> {
        for &child in &node.children {
            *self.parents.get_mut(child as usize)? = node.page;
        }
        for cell in &node.cells {
            for page in pages.overflow(node, cell)? {
                *self.parents.get_mut(page as usize)? = node.page;
            }
        }
        Some(())
    }
}

/// The rows on some of a tree's pages.
#[derive(Default)]
struct Rows {
    rowids: Vec<(i64, i64)>,
    records: BTreeSet<Vec<u8>>,
    record_bytes: u64,
}

impl Rows {
    fn add(&mut self, pages: &Pages<impl ReadAt>, node: &Node) -> Option<()> {
        let rowids = node.cells.iter().filter_map(|cell| cell.rowid);
        self.rowids.extend(rowids.clone().min().zip(rowids.max()));
        for cell in node.cells.iter().filter(|cell| cell.rowid.is_none()) {
            self.record_bytes = self.record_bytes.saturating_add(cell.length);
            if self.record_bytes <= MAX_RECORD_BYTES {
                self.records.insert(pages.record(node, cell)?);
            }
        }
        Some(())
    }

    fn extent(mut self, new: Self) -> Extent {
        match self.record_bytes.max(new.record_bytes) {
            0 => {
                self.rowids.extend(new.rowids);
                self.rowids.sort_unstable();
                self.rowids.dedup_by(|next, kept| {
                    let overlaps = next.0 <= kept.1;
                    if overlaps {
                        kept.1 = kept.1.max(next.1);
                    }
                    overlaps
                });
                Extent::Rowids(self.rowids)
            }
            1..=MAX_RECORD_BYTES => Extent::Records {
                removed: self.records.difference(&new.records).cloned().collect(),
                added: new.records.difference(&self.records).cloned().collect(),
            },
            _ => Extent::Whole,
        }
    }
}
