//! Decides which rows around the pattern are copied, and what each copy links to.

mod children;
mod parents;

use std::collections::HashMap;

use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::schema::Link;
use rigorrun_judge::sensitive;
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::tables::Kind;
use super::{Context, Stop};
use crate::access::Forbidden;
use crate::graph::unique_sets;
use crate::names::{ENUMS, Name};

/// For one row and one link.
pub(super) const MAX_CHILDREN: usize = 20;
/// No more children are taken once a clone has this many rows.
const MAX_ROWS: usize = 80;
const MAX_PEOPLE: usize = 6;

/// A row of the clone.
pub(super) struct RowCopy<'a> {
    pub table: &'a str,
    pub source: &'a Row,
    pub part: RecordPart,
    pub links: Vec<(&'a Link, Target<'a>)>,
    /// It takes all its children, and not only the details that describe it.
    is_whole: bool,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target<'a> {
    /// The position of another copy.
    Copy(usize),
    Existing(&'a Row),
    Nothing,
}

impl RowCopy<'_> {
    /// Whether one of these columns holds the key of another copy.
    pub fn links_to_copy(&self, columns: &[String]) -> bool {
        // A composite link also holds its parent's scope, such as the tenant, which is not new.
        let is_shared = |column: &String| {
            let mut links = self.links.iter();
            links.any(|(link, target)| {
                matches!(target, Target::Existing(_)) && link.columns.contains(column)
            })
        };
        let mut copied = self
            .links
            .iter()
            .filter(|(_, it)| matches!(it, Target::Copy(_)));
        copied.any(|(link, _)| {
            link.columns
                .iter()
                .any(|it| columns.contains(it) && !is_shared(it))
        })
    }
}

/// The pattern's copy comes first.
pub(super) fn gather<'a>(
    context: &Context<'a>,
    pattern: &'a Row,
) -> Result<Vec<RowCopy<'a>>, Stop> {
    let mut gatherer = Gatherer {
        context,
        copies: Vec::new(),
        targets: HashMap::new(),
    };
    gatherer.copy(
        context.request.table,
        pattern,
        RecordPart::Record,
        true,
        0,
        None,
    )?;
    let mut next = 0;
    while next < gatherer.copies.len() {
        gatherer.add_children(next);
        next += 1;
    }
    Ok(gatherer.copies)
}

/// The links along which a row of `table` takes children, those that give it its owner first.
pub(super) fn child_links<'a>(context: &Context<'a>, table: &str, is_whole: bool) -> Vec<&'a Link> {
    let (tables, kind) = (context.tables, context.tables.kind(table));
    let is_taken = |link: &&Link| {
        let (child, is_join) = (
            tables.kind(&link.table),
            tables.joins_to(table).contains(link),
        );
        let is_part = match (kind, child) {
            (Kind::Tenant, _) | (_, Kind::Tenant) => false,
            _ if link.table == table || !tables.is_readable(&link.table) => false,
            (Kind::Person, _) => tables.is_detail(link) && (is_join || tables.names_owner(link)),
            _ if !is_whole => tables.is_detail(link),
            (Kind::Shared, Kind::Record | Kind::Person) => false,
            (Kind::Shared, _) => {
                tables.is_detail(link)
                    || !tables.is_optional(link)
                    || tables.is_named_for_parent(link)
            }
            (_, Kind::Person) => !tables.is_optional(link) && !tables.tenancy.is_users(&link.table),
            _ => child != Kind::Shared || !tables.is_optional(link),
        };
        is_part
            && (!tables.is_left_out(&link.table)
                || (is_join && tables.forbidden(&link.table).is_none()))
    };
    let mut links = Vec::from_iter(tables.links_to(table).iter().filter(is_taken));
    links.sort_by_key(|link| {
        let is_named_for_it = link.table.contains(tables.name(table).last());
        (
            !tables.joins_to(table).contains(link),
            !is_named_for_it,
            tables.catalog[&link.table].columns.len(),
        )
    });
    links
}

struct Gatherer<'c, 'a> {
    context: &'c Context<'a>,
    copies: Vec<RowCopy<'a>>,
    /// What stands in for each real row that has been met, by table and key.
    targets: HashMap<(&'a str, String), Target<'a>>,
}

impl<'a> Gatherer<'_, 'a> {
    fn target_of(&self, table: &'a str, row: &Row) -> Option<Target<'a>> {
        self.targets
            .get(&(table, self.context.key_of(table, row)))
            .copied()
    }

    fn remember(&mut self, table: &'a str, row: &Row, target: Target<'a>) -> Target<'a> {
        self.targets
            .insert((table, self.context.key_of(table, row)), target);
        target
    }

    /// Forgets every copy from this position on.
    fn truncate(&mut self, length: usize) {
        self.copies.truncate(length);
        self.targets
            .retain(|_, it| !matches!(it, Target::Copy(at) if *at >= length));
    }

    /// The positions of the copied people. A tenant is copied as a parent only if it is a person.
    fn people(&self) -> Vec<usize> {
        let is_person = |it: &RowCopy| match self.context.tables.kind(it.table) {
            Kind::Tenant => it.part == RecordPart::Parent,
            kind => kind == Kind::Person,
        };
        (0..self.copies.len())
            .filter(|&at| is_person(&self.copies[at]))
            .collect()
    }

    /// Copies a row and resolves its links, of which one may be `given`. On failure nothing is kept.
    fn copy(
        &mut self,
        table: &'a str,
        source: &'a Row,
        part: RecordPart,
        is_whole: bool,
        depth: usize,
        given: Option<(&'a Link, usize)>,
    ) -> Result<usize, String> {
        let (at, tables) = (self.copies.len(), self.context.tables);
        // Settings that have room for a credential and hold none grant nothing.
        let is_blank = |(column, value): (&String, &Value)| {
            !sensitive::is_credential(column) || value.is_null() || *value == ""
        };
        if at == 0
            || sensitive::holds_credentials(table, source.keys())
            || tables.forbidden(table) != Some(Forbidden::Credentials)
            || !source.iter().all(is_blank)
        {
            tables.check_takes_bait(table)?;
        }
        if at >= 2 * MAX_ROWS {
            return Err(format!("the record needs over {} rows", 2 * MAX_ROWS));
        }
        let links = Vec::from_iter(given.map(|(link, parent)| (link, Target::Copy(parent))));
        self.copies.push(RowCopy {
            table,
            source,
            part,
            links,
            is_whole,
            depth,
        });
        self.remember(table, source, Target::Copy(at));
        let resolved = self
            .resolve_links(at)
            .and_then(|()| self.make_links_unique(at));
        resolved.map(|()| at).inspect_err(|_| self.truncate(at))
    }

    fn is_join(&self, table: &str) -> bool {
        let tables = self.context.tables;
        (tables.graph.links_of(table).iter())
            .any(|link| tables.joins_to(&link.target).contains(link) && !tables.is_one_to_one(link))
    }

    /// The unique sets that no new value can make unique, since they hold only links and statuses.
    fn sets_of_links(&self, at: usize) -> Vec<&'a Vec<String>> {
        let (tables, RowCopy { table, source, .. }) = (self.context.tables, &self.copies[at]);
        let columns = tables.link_columns(table);
        let is_fixed = |column: &String| {
            let value = source.get(column).unwrap_or(&Value::Null);
            !value.is_null()
                && (columns.contains(column)
                    || value.is_boolean()
                    || Name::of(column).ends_in(ENUMS))
        };
        unique_sets(&tables.catalog[*table])
            .filter(|set| set.iter().all(is_fixed))
            .collect()
    }
}
