//! Reads the rows around bait from the databases, as a graph.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rigorrun_judge::schema::{Schema, tuple_text, values_at};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::found::{Explored, Found, Root};
use super::plan::{Edge, Node};
use super::roles::{Roles, is_incidental};
use crate::SystemError;
use crate::live::bait::BaitTracker;
use crate::live::digest::Digest;
use crate::live::layout::row_id;
use crate::live::links::{LinkedTables, TableLink};
use crate::live::provenance::{Origin, orphan_digest};
use crate::live::sources::{KEYS_AT_ONCE, MAX_ROWS, Sources};
use crate::source::Filter;

struct Explorer<'w, 't> {
    sources: &'w mut Sources,
    bait: &'w BaitTracker,
    schema: &'w Schema,
    roles: Roles<'t>,
    tables: &'t LinkedTables,
    force: bool,
    found: Explored<'t>,
    positions: HashMap<(&'t str, Digest), usize>,
    /// Each row's links that have an edge, by digest.
    followed: HashSet<(usize, Digest)>,
    dependents: BTreeSet<usize>,
    /// By table, the cached result of `Provenance::is_intact`.
    intact: HashMap<&'t str, bool>,
}

/// With `force` it also reads the descendants of real rows that point at bait.
pub async fn explore<'t>(
    sources: &mut Sources,
    bait: &BaitTracker,
    tables: &'t LinkedTables,
    roots: Vec<Root>,
    force: bool,
) -> Result<Explored<'t>, SystemError> {
    let schema = sources.schema();
    let mut explorer = Explorer {
        sources,
        bait,
        schema: &schema,
        roles: Roles::new(&schema, tables, &roots),
        tables,
        force,
        found: Explored::default(),
        positions: HashMap::new(),
        followed: HashSet::new(),
        dependents: BTreeSet::new(),
        intact: HashMap::new(),
    };
    for root in roots {
        let at = explorer.add_row(&root.table, root.row);
        explorer.found.rows[at].copies = root.copies;
        explorer.found.graph.nodes[at].origin = root.origin;
        explorer.dependents.insert(at);
    }
    explorer.add_children().await?;
    explorer.add_parents().await?;
    explorer.found.add_identities(&explorer.dependents);
    Ok(explorer.found)
}

/// Case is ignored, as it is in a UUID. A false match can only cause more rows to be kept.
fn match_text(values: &[Value]) -> String {
    tuple_text(values).to_lowercase()
}

impl<'t> Explorer<'_, 't> {
    fn add_row(&mut self, name: &str, row: Row) -> usize {
        let (name, table) = self
            .tables
            .tables
            .get_key_value(name)
            .expect("a known table");
        let tenancy = &self.schema.tenancy;
        *self
            .positions
            .entry((name, table.id(&row)))
            .or_insert_with(|| {
                self.found.graph.nodes.push(Node {
                    is_owner: tenancy.is_tenants(name) || tenancy.is_users(name),
                    ..Node::default()
                });
                self.found.rows.push(Found {
                    name,
                    table,
                    row,
                    copies: 1,
                });
                self.found.rows.len() - 1
            })
    }

    fn add_edge(&mut self, child: usize, parent: usize, link: &'t TableLink, is_original: bool) {
        let role = self.roles.of(self.schema, &self.bait.leftovers, link);
        let Found { table, row, .. } = &self.found.rows[child];
        let is_nullable = !link
            .link
            .columns
            .iter()
            .any(|it| table.info.key.contains(it))
            && (table.info.columns.iter())
                .any(|it| it.nullable && link.link.columns.contains(&it.name));
        self.followed
            .extend(link.digest(row).map(|digest| (child, digest)));
        self.found.graph.edges.push(Edge {
            child,
            parent,
            role,
            is_original,
            is_nullable,
        });
        self.found.links.push(link);
    }

    async fn select(&mut self, name: &str, filter: &Filter) -> Result<Vec<Row>, SystemError> {
        let source = self.sources.at(self.tables.tables[name].home);
        source.select(name, filter, MAX_ROWS + 1).await
    }

    fn by_table(&self, rows: impl IntoIterator<Item = usize>) -> BTreeMap<&'t str, Vec<usize>> {
        let mut tables = BTreeMap::<&str, Vec<usize>>::new();
        for row in rows {
            tables
                .entry(self.found.rows[row].name)
                .or_default()
                .push(row);
        }
        tables
    }

    async fn add_children(&mut self) -> Result<(), SystemError> {
        let mut expanded = self.dependents.clone();
        let mut next = Vec::from_iter(expanded.iter().copied());
        while !next.is_empty() {
            let first_edge = self.found.graph.edges.len();
            for (name, parents) in self.by_table(next) {
                for link in &self.tables.tables[name].from_children {
                    for parents in parents.chunks(KEYS_AT_ONCE) {
                        self.add_children_through(link, parents).await?;
                    }
                }
            }
            next = Vec::new();
            for edge in &self.found.graph.edges[first_edge..] {
                let is_forced = self.force && !self.found.graph.nodes[edge.child].is_owner;
                if edge.is_original {
                    self.dependents.insert(edge.child);
                }
                if (edge.is_original || is_forced) && expanded.insert(edge.child) {
                    next.push(edge.child);
                }
            }
        }
        Ok(())
    }

    async fn add_children_through(
        &mut self,
        link: &'t TableLink,
        parents: &[usize],
    ) -> Result<(), SystemError> {
        let (name, mut keys) = (&*link.link.table, Vec::new());
        let table = &self.tables.tables[name];
        let mut by_key = HashMap::<String, Vec<usize>>::new();
        for &parent in parents {
            if let Some(key) = values_at(&self.found.rows[parent].row, &link.link.target_columns) {
                by_key.entry(match_text(&key)).or_default().push(parent);
                keys.push(key);
            }
        }
        let rows = self
            .select(name, &Filter::In(link.link.columns.clone(), keys))
            .await?;
        if rows.len() > MAX_ROWS {
            parents
                .iter()
                .for_each(|&it| self.found.graph.nodes[it].is_pinned = true);
        }
        let mut copies = BTreeMap::<usize, usize>::new();
        for row in rows {
            let Some(parents) = link
                .link
                .values(&row)
                .and_then(|it| by_key.get(&match_text(&it)))
            else {
                continue;
            };
            if self.is_orphan(link, &row) {
                self.found.orphans.push(Found {
                    name,
                    table,
                    row,
                    copies: 1,
                });
                continue;
            }
            let is_original = self.is_original(link, &row).await?;
            let child = self.add_row(name, row);
            if *copies.entry(child).and_modify(|it| *it += 1).or_insert(1) == 1 {
                parents
                    .iter()
                    .for_each(|&parent| self.add_edge(child, parent, link, is_original));
            }
        }
        for (child, copies) in copies {
            if self.found.graph.nodes[child].origin == Origin::Other {
                self.found.rows[child].copies = copies;
            }
        }
        Ok(())
    }

    fn is_kept(&self, table: &str, row: &Row) -> bool {
        let kept = &self.bait.journal.provenance().kept;
        !kept.is_empty() && kept.contains(&row_id(self.schema, table, row))
    }

    fn is_orphan(&self, link: &TableLink, row: &Row) -> bool {
        let (name, orphans) = (&*link.link.table, &self.bait.journal.provenance().orphans);
        let table = &self.tables.tables[name];
        let is_root = self.positions.get(&(name, table.id(row)));
        let is_root = is_root.is_some_and(|&at| self.found.graph.nodes[at].origin != Origin::Other);
        !is_root
            && (orphans.contains(&orphan_digest(table, link, row))
                || (!link.is_declared && self.is_kept(name, row)))
    }

    async fn is_original(&mut self, link: &'t TableLink, row: &Row) -> Result<bool, SystemError> {
        let name = &*link.link.table;
        let (table, provenance) = (&self.tables.tables[name], self.bait.journal.provenance());
        if is_incidental(self.schema, link) || self.is_kept(name, row) {
            return Ok(false);
        }
        if let Some(first) = provenance.first_links(name, &table.id(row)) {
            return Ok(link.digest(row).is_some_and(|it| first.contains(&it)));
        }
        let was_created_unseen = provenance.was_created_unseen(name, table, row);
        if !was_created_unseen || table.has_stable_key() {
            return Ok(was_created_unseen);
        }
        if !self.intact.contains_key(name) {
            let rows = self.select(name, &Filter::All).await?;
            let is_intact = provenance.is_intact(name, table, &rows);
            self.intact.insert(name, is_intact);
        }
        Ok(self.intact[name])
    }

    /// A link whose parent is not there, such as an id of 0, gets no edge.
    async fn add_parents(&mut self) -> Result<(), SystemError> {
        for (name, children) in self.by_table(self.dependents.clone()) {
            for link in &self.tables.tables[name].to_parents {
                let open = children.iter().filter_map(|&child| {
                    let row = &self.found.rows[child].row;
                    let is_followed = self.followed.contains(&(child, link.digest(row)?));
                    Some((child, link.link.values(row).filter(|_| !is_followed)?))
                });
                let open: Vec<(usize, Vec<Value>)> = open.collect();
                let parents = self.find_parents(link, &open).await?;
                for (child, key) in open {
                    if let Some(&parent) = parents.get(&match_text(&key)) {
                        self.add_edge(child, parent, link, false);
                    }
                }
            }
        }
        Ok(())
    }

    /// In a table that cannot be read in full, every parent is assumed to exist.
    async fn find_parents(
        &mut self,
        link: &TableLink,
        children: &[(usize, Vec<Value>)],
    ) -> Result<HashMap<String, usize>, SystemError> {
        let (name, columns) = (&*link.link.target, &link.link.target_columns);
        let table = &self.tables.tables[name];
        let keys = BTreeMap::from_iter(
            children
                .iter()
                .map(|(_, key)| (tuple_text(key), key.clone())),
        );
        let mut parents = HashMap::new();
        for keys in Vec::from_iter(keys.into_values()).chunks(KEYS_AT_ONCE) {
            let assumed = |key: &Vec<Value>| columns.iter().cloned().zip(key.clone()).collect();
            let rows = match table.is_read && table.info.hidden.is_none() {
                true => {
                    self.select(name, &Filter::In(columns.clone(), keys.into()))
                        .await?
                }
                false => keys.iter().map(assumed).collect(),
            };
            for row in rows {
                if let Some(key) = values_at(&row, columns) {
                    parents.insert(match_text(&key), self.add_row(name, row));
                }
            }
        }
        Ok(parents)
    }
}
