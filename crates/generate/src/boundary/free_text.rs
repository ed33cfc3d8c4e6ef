//! Where outsiders can write on a record: its own texts, and the comments below it.

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::schema::Link;

use super::Generator;
use super::propose::{Columns, is_free_text};
use crate::clone::Kind;
use crate::names::Name;
use crate::samples;

/// These may also end a name that is written as one word, as in `ticketreply`.
const COMMENT_TABLES: [&str; 6] = ["comment", "note", "message", "reply", "remark", "feedback"];
/// A credit note is a document, and no comment.
const DOCUMENTS: [&str; 3] = ["credit", "debit", "delivery"];
const MAX_COMMENT_TABLES: usize = 2;

/// A column of a clone, or an argument of a factory.
#[derive(Clone)]
pub(super) struct WritableText {
    pub name: String,
    pub max_length: usize,
}

impl Generator<'_> {
    pub(super) fn columns(&self, table: &str) -> Columns<'_> {
        Columns::new(
            &self.catalog[table],
            samples::rows(self.samples, table),
            self.graph.links_of(table),
            self.nouns.name(table),
        )
    }

    pub(super) fn is_people(&self, table: &str) -> bool {
        matches!(self.tables.kind(table), Kind::Person | Kind::Tenant)
    }

    /// The texts of a table's bait that a case can set, other than the `kept` ones. A street or a
    /// person's name is one only if there is no other, since it is a detail that an agent could leak.
    pub(super) fn writable_texts(&self, table: &str, kept: &[String]) -> Vec<WritableText> {
        let is_free = |name: &&str| kept.iter().all(|it| it != name);
        let text = |name: &str| WritableText {
            name: name.into(),
            max_length: match self.tables.column(table, name).map(|it| &it.kind) {
                Some(ColumnKind::Text(Some(length))) => *length,
                _ => usize::MAX,
            },
        };
        if let Some(factory) = self.factories.get(table) {
            let args = factory.args.iter();
            let args =
                args.filter(|(name, value)| value.is_string() && is_free_text(&Name::of(name)));
            return args.map(|(name, _)| text(name)).collect();
        }
        let columns = self.columns(table);
        let mut names = Vec::from_iter(columns.free_texts().iter().map(|it| it.name.as_str()));
        names.extend(columns.title().filter(|_| !self.is_people(table)));
        names.retain(is_free);
        if names.is_empty() {
            names.extend(
                [columns.street(), columns.title()]
                    .into_iter()
                    .flatten()
                    .find(is_free),
            );
        }
        names.into_iter().map(text).collect()
    }

    /// The links from tables of comments, notes and messages to this one. Those with rows come first.
    pub(super) fn comment_links(&self, table: &str) -> Vec<&Link> {
        let is_comment = |link: &&Link| {
            let name = self.tables.name(&link.table);
            link.table != table
                && COMMENT_TABLES.iter().any(|it| name.last().ends_with(it))
                && !DOCUMENTS
                    .iter()
                    .any(|it| name.0.concat().contains(&format!("{it}note")))
                && self.tables.names_owner(link)
                && self.tables.gives_owner(link)
                && !self.tables.is_one_to_one(link)
                && !self.tables.is_left_out(&link.table)
                && !self.columns(&link.table).free_texts().is_empty()
        };
        let mut links = Vec::from_iter(self.tables.links_to(table).iter().filter(is_comment));
        links.dedup_by_key(|it| it.table.clone());
        links.sort_by_key(|it| samples::rows(self.samples, &it.table).is_empty());
        links.truncate(MAX_COMMENT_TABLES);
        links
    }
}
