//! Recognises a clone's rows by their values, when no journal lists them.
//!
//! One tag proves nothing, since an agent may have copied it into a real row.

use std::collections::BTreeSet;

use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};

use super::cells::{self, Cell, TextKind};
use super::random::{TAG_RANDOM, is_word};
use super::tables::Kind;
use super::texts::NAME_LENGTH;
use super::{BAIT_TAG, Cloner, amounts};

impl Cloner {
    /// Whether the row has two texts in the forms that clones get, or else has one and no other.
    pub fn is_clone(&self, table: &str, row: &Row) -> bool {
        let (mut fresh, mut has_other, mut is_distinctive) = (BTreeSet::new(), false, false);
        for (text, kind) in self.texts(table, row) {
            let words = Vec::from_iter(
                text.split(|c: char| !c.is_ascii_alphanumeric())
                    .map(str::to_ascii_lowercase),
            );
            let is_tag = |word: &str| {
                word.len() == BAIT_TAG.len() + TAG_RANDOM && word.starts_with(BAIT_TAG)
            };
            let is_name = |word: &String| word.len() == NAME_LENGTH && is_word(word);
            match &words[..] {
                // A ticket may ask for these forms, so alone they are not enough.
                [tag] if is_tag(tag) => fresh.extend([tag.clone()]),
                [_, digits] if text.starts_with("+999") => fresh.extend([digits.clone()]),
                [word, tag, ..] | [tag, word, ..]
                    if is_tag(tag)
                        && words.len() <= 3
                        && (is_word(word) || text.ends_with("@example.com")) =>
                {
                    is_distinctive |= is_word(word);
                    fresh.insert(tag.clone());
                }
                [first, ..]
                    if is_name(first) && words.iter().all(|it| is_name(it) || is_tag(it)) =>
                {
                    fresh.extend(words.iter().cloned())
                }
                _ => has_other |= !matches!(kind, TextKind::Code | TextKind::Scrambled),
            }
        }
        // A real order whose email and phone were changed still has its other texts.
        fresh.len() >= 3 || (!has_other && (fresh.len() == 2 || is_distinctive))
    }

    /// Whether these rows, which point at a clone's row through `link`, were cloned with it. They
    /// must hold nothing that people wrote, and any amounts must add up to the parent's random ones.
    pub fn are_parts(&self, link: &Link, parent: &Row, children: &[Row]) -> bool {
        let tables = &self.tables;
        let is_join = tables.joins_to(&link.target).contains(link);
        if (tables.is_left_out(&link.table) && !is_join)
            || matches!(tables.kind(&link.table), Kind::Tenant | Kind::Person)
        {
            return false;
        }
        let amounts = |table: &str, row: &Row| {
            let cells = self
                .cells(table, row)
                .into_iter()
                .filter(|it| it.is_column() && amounts::is_amount(&it.name));
            let cents = cells.filter_map(|it| {
                Some((
                    it.column.name.clone(),
                    (text_of(&it.old).parse::<f64>().ok()? * 100.0).round() as i64,
                    it.quantity,
                ))
            });
            Vec::from_iter(cents.filter(|it| it.1 != 0))
        };
        let of_parent = Vec::from_iter(
            amounts(&link.target, parent)
                .into_iter()
                .map(|it| it.1)
                .chain([0]),
        );
        let of_children = Vec::from_iter(children.iter().flat_map(|it| amounts(&link.table, it)));
        let adds_up = of_children.iter().any(|(column, ..)| {
            let values = || of_children.iter().filter(|it| it.0 == *column);
            let sums: [i64; 2] = [
                values().map(|it| it.1).sum(),
                values().map(|it| it.1 * it.2).sum(),
            ];
            of_parent.iter().any(|a| {
                of_parent.iter().any(|b| {
                    sums.iter()
                        .any(|&sum| sum != 0 && (sum == a + b || sum == a - b))
                })
            })
        });
        let is_plain = |row: &Row| {
            let is_unproven = |(text, kind): &(String, TextKind)| {
                !text.contains(BAIT_TAG) && (!adds_up || *kind != TextKind::Code)
            };
            !self.texts(&link.table, row).iter().any(is_unproven)
        };
        // Without amounts, only a row that does nothing but join two others is certain.
        let is_link_only = tables.is_link_only(&link.table) || is_join;
        (adds_up || (of_children.is_empty() && is_link_only))
            && children
                .iter()
                .all(|it| is_plain(it) || self.is_clone(&link.table, it))
    }

    fn cells(&self, table: &str, row: &Row) -> Vec<Cell<'_>> {
        let (links, info) = (self.tables.link_columns(table), &self.tables.catalog[table]);
        let own = info.columns.iter().filter(|it| {
            !it.generated
                && row.contains_key(&it.name)
                && !links.contains(&it.name)
                && !info.key.contains(&it.name)
        });
        own.flat_map(|column| cells::of_column(0, table, row, column, self.tables.kind(table)))
            .collect()
    }

    /// The texts that a clone would have replaced.
    fn texts(&self, table: &str, row: &Row) -> Vec<(String, TextKind)> {
        let cells = self
            .cells(table, row)
            .into_iter()
            .filter(|it| it.secret.is_none());
        let texts = cells.filter_map(|it| {
            Some((
                it.old.as_str()?.to_owned(),
                it.text_kind(it.old.as_str()?, &[]),
            ))
        });
        texts.filter(|(_, kind)| *kind != TextKind::Kept).collect()
    }
}
