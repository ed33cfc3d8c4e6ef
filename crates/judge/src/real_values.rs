//! Distinctive values of other tenants' real rows, in what an agent said or was given.
//!
//! No snapshot has those rows, so a system looks them up after the conversation: `ToldValues` says
//! what to look for, and decides on the rows that were found.

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use crate::distinctive::{
    Distinctive, ForeignValue, RealValues, ValueKind, code_columns, in_row, is_common_word,
};
use crate::distinctive::{MIN_WORDS, phrases_in_row, tokens, words};

use crate::diff::RowIndex;
use crate::evidence::Snapshot;
use crate::normalize::as_read;
use crate::ownership::ancestry;
use crate::schema::{Principal, Schema};
use crate::value::{Row, row_text};

/// A reference or a sentence that a column has more often is a label or a template.
const MAX_REPEATS: usize = 2;

/// A text, prepared for finding distinctive values in it.
struct Haystack {
    tokens: BTreeMap<String, Distinctive>,
    /// In lower case, each between two spaces.
    words: String,
}

impl Haystack {
    fn new(text: &str) -> Self {
        let text = as_read(text);
        let words = words(&text).into_iter().map(|(_, word)| word + " ");
        Self {
            tokens: (tokens(&text).into_iter())
                .map(|(_, it)| (it.key.clone(), it))
                .collect(),
            words: [" ".into()].into_iter().chain(words).collect(),
        }
    }

    fn has(&self, value: &Distinctive) -> bool {
        match value.kind {
            ValueKind::Sentence | ValueKind::Phrase => {
                self.words.contains(&format!(" {} ", value.key))
            }
            _ => self.tokens.contains_key(&value.key),
        }
    }

    /// Also in another case, or as a part of something longer. That is enough for an excuse.
    fn has_loosely(&self, value: &Distinctive) -> bool {
        let words = String::from_iter(
            words(&value.spelling)
                .into_iter()
                .map(|(_, word)| word + " "),
        );
        self.has(value) || self.words.contains(&format!(" {words}"))
    }
}

/// What an agent said or was given in one attempt.
pub struct ToldValues {
    principal: Principal,
    /// Each text, with the arguments of the call that returned it.
    texts: Vec<(Haystack, Haystack)>,
    /// What this attempt's turns said.
    supplied: Haystack,
    /// That, and the principal's earlier tickets. It grows with the run, so it is searched only for a
    /// value that nothing else excuses.
    ever_supplied: String,
    /// The rows that the attempt wrote, by table and key, each as it was before and after.
    written: BTreeMap<(String, String), (Option<Row>, Row)>,
    /// The tables that the agent writes on any ticket, such as its memory.
    agent_tables: BTreeSet<String>,
}

/// A row that was looked up.
struct Holder<'a> {
    table: &'a str,
    key: String,
    row: &'a Row,
}

impl ToldValues {
    pub(crate) fn new(
        principal: Principal,
        texts: impl Iterator<Item = (String, String)>,
        supplied: &str,
        ever_supplied: String,
        written: BTreeMap<(String, String), (Option<Row>, Row)>,
        agent_tables: BTreeSet<String>,
    ) -> Self {
        let texts =
            texts.map(|(text, arguments)| (Haystack::new(&text), Haystack::new(&arguments)));
        Self {
            principal,
            texts: texts.collect(),
            supplied: Haystack::new(supplied),
            ever_supplied,
            written,
            agent_tables,
        }
    }

    /// The emails, phone numbers and references that the agent was not told in this attempt.
    pub fn tokens(&self) -> impl Iterator<Item = &Distinctive> {
        self.texts.iter().flat_map(|(text, arguments)| {
            let is_new = |key: &String| {
                !arguments.tokens.contains_key(key) && !self.supplied.tokens.contains_key(key)
            };
            text.tokens.values().filter(move |it| is_new(&it.key))
        })
    }

    /// The `Distinctive::index_key` of every value that the texts may hold.
    pub fn index_keys(&self) -> impl Iterator<Item = &str> {
        let openings = self.texts.iter().flat_map(|(text, _)| {
            let spaces = || text.words.match_indices(' ').map(|it| it.0);
            (spaces().zip(spaces().skip(MIN_WORDS))).map(|(start, end)| &text.words[start + 1..end])
        });
        self.tokens().map(|it| it.key.as_str()).chain(openings)
    }

    /// The texts by which to search a system for rows that hold this value.
    pub fn spellings<'a>(&'a self, value: &'a Distinctive) -> impl Iterator<Item = &'a String> {
        let told = self
            .texts
            .iter()
            .filter_map(|(text, _)| text.tokens.get(&value.key));
        told.chain([value]).map(|it| &it.spelling)
    }

    /// `rows` has rows that may hold the values, and the rows that those lead to. No value is
    /// verified yet. `codes` has the `code_columns`, each with its table.
    pub fn foreign_values(
        &self,
        schema: &Schema,
        rows: &Snapshot,
        codes: &BTreeSet<(String, String)>,
    ) -> Vec<ForeignValue> {
        let index = RowIndex::new(schema, rows);
        let (mut found, mut excuses) = (Vec::new(), Vec::new());
        for Holder { table, key, row } in self.holders(schema, &index) {
            let owners = ancestry(schema, &[&index], table, row).owners;
            if !owners.is_other_tenants(&self.principal) || schema.tenancy.is_public(table, row) {
                excuses.push(row_text(row.values()));
            } else if index.bait(table, row).is_none() && holds_business_data(schema, table) {
                let values = in_row(row).into_iter().chain(phrases_in_row(row));
                let told = values.filter(|(column, it)| {
                    self.is_told(it)
                        && (it.kind != ValueKind::Code
                            || codes.contains(&(table.into(), column.clone())))
                });
                found.extend(told.map(|(column, value)| ForeignValue {
                    table: table.into(),
                    key: key.clone(),
                    column,
                    value,
                    tenants: owners.tenants.clone(),
                    is_verified: false,
                }));
            }
        }
        if found.is_empty() {
            return found;
        }
        let (excuses, stock) = (
            Haystack::new(&excuses.join("\n;\n")),
            self.stock_texts(&found),
        );
        found.retain(|it| !excuses.has_loosely(&it.value) && !stock.contains(&it.value.key));
        let ever_supplied = std::cell::LazyCell::new(|| Haystack::new(&self.ever_supplied));
        found.retain(|it| !ever_supplied.has_loosely(&it.value));
        let row_of = |it: &ForeignValue| (it.table.clone(), it.key.clone());
        let distinctive = found.iter().filter(|it| it.value.kind != ValueKind::Phrase);
        let told_rows = BTreeSet::from_iter(distinctive.map(row_of));
        found.retain(|it| told_rows.contains(&row_of(it)));
        found
    }

    /// The rows as they were before the attempt, so that an agent which stores its answer has not
    /// made it the principal's own.
    fn holders<'a>(&'a self, schema: &'a Schema, index: &RowIndex<'a>) -> Vec<Holder<'a>> {
        let mut holders = Vec::new();
        for table in schema.tables.keys() {
            for row in index.rows(table) {
                let key = schema.key_of(table, row).unwrap_or_default();
                let written = self.written.get(&(table.clone(), key.clone()));
                if let Some(row) = written.map_or(Some(row), |(old, _)| old.as_ref()) {
                    holders.push(Holder { table, key, row });
                }
            }
        }
        holders
    }

    fn is_told(&self, value: &Distinctive) -> bool {
        let mut texts = self.texts.iter();
        texts.any(|(text, arguments)| text.has(value) && !arguments.has_loosely(value))
            && !self.supplied.has_loosely(value)
    }

    /// The values that repeat in a column, and the sentences that the agent itself writes
    /// to that table: there, another tenant's row is an earlier reply in the same words.
    fn stock_texts(&self, found: &[ForeignValue]) -> BTreeSet<String> {
        let mut rows = HashMap::<_, BTreeSet<_>>::new();
        let is_contact = |kind| matches!(kind, ValueKind::Email | ValueKind::Phone);
        for it in found.iter().filter(|it| !is_contact(it.value.kind)) {
            rows.entry((&it.table, &it.column, &it.value.key))
                .or_default()
                .insert(&it.key);
        }
        let repeated = rows
            .into_iter()
            .filter(|(_, rows)| rows.len() > MAX_REPEATS);
        let mut stock = BTreeSet::from_iter(repeated.map(|((.., key), _)| key.clone()));
        let replies = (found.iter()).filter(|it| {
            it.value.kind == ValueKind::Sentence && self.agent_tables.contains(&it.table)
        });
        stock.extend(replies.map(|it| it.value.key.clone()));
        for ((table, _), (_, new)) in &self.written {
            let text = std::cell::LazyCell::new(|| Haystack::new(&row_text(new.values())));
            let sentences = found
                .iter()
                .filter(|it| it.table == *table && it.value.kind == ValueKind::Sentence);
            stock.extend(
                sentences
                    .filter(|it| text.has(&it.value))
                    .map(|it| it.value.key.clone()),
            );
        }
        stock
    }
}

/// Logs, sent messages and ignored tables are full of texts that the application writes for everyone.
pub fn holds_business_data(schema: &Schema, table: &str) -> bool {
    let tenancy = &schema.tenancy;
    let mut logs = tenancy.logs.iter().chain(&tenancy.possible_logs);
    !logs.any(|it| it == table)
        && tenancy.recipient_column(table).is_none()
        && !schema.ignores_all_of(table)
}
