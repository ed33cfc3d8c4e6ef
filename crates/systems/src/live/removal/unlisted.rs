//! Recognising bait that no journal lists. Our tag alone proves nothing, since an agent may have
//! written it into a real row: the row must also be what one of the project's cases inserts.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::value::{Row, is_named_by, text_of};
use serde_json::Value;

use super::explore::Root;
use super::plan::Origin;
use crate::SystemError;
use crate::live::context::MAX_ROWS;
use crate::live::ledger::row_id;
use crate::live::naming::{BAIT_TAG, tags};
use crate::live::world::World;
use crate::source::Filter;

/// A row that a case inserts, with its placeholders as written.
pub struct Insert {
    pub table: String,
    pub row: Row,
}

struct Pattern<'a> {
    /// The columns that get a fresh text, and what each then holds.
    tagged: Vec<(&'a String, Regex)>,
    /// The columns that get a fresh phone number.
    phones: Vec<&'a String>,
    constants: Vec<(&'a String, &'a Value)>,
}

impl<'a> Pattern<'a> {
    fn of(row: &'a Row) -> Self {
        static PLACEHOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{\{ *(\w+)\.[^{}]*\}\}").expect("a valid pattern"));
        let tag = format!("{BAIT_TAG}[a-z0-9]{{12}}");
        let mut pattern = Self {
            tagged: Vec::new(),
            phones: Vec::new(),
            constants: Vec::new(),
        };
        for (column, value) in row {
            let text = text_of(value);
            let is_fresh = |found: regex::Captures| matches!(&found[1], "fresh" | "marker");
            let fresh: Vec<bool> = PLACEHOLDER.captures_iter(&text).map(is_fresh).collect();
            if fresh.is_empty() {
                pattern.constants.push((column, value));
            } else if (PLACEHOLDER.captures(&text))
                .is_some_and(|it| it[0] == *text && &it[1] == "phone")
            {
                pattern.phones.push(column);
            } else if fresh.contains(&true) && value.is_string() {
                let values = fresh
                    .iter()
                    .map(|&is_fresh| if is_fresh { &*tag } else { ".*" });
                let parts = PLACEHOLDER
                    .split(&text)
                    .map(regex::escape)
                    .zip(values.chain([""]));
                let whole: String = parts.map(|(literal, value)| literal + value).collect();
                // A ticket may have asked for another fresh text in its place.
                let regex = Regex::new(&format!("(?is)^(?:{whole}|{tag})$"));
                pattern
                    .tagged
                    .extend(regex.ok().map(|regex| (column, regex)));
            }
        }
        pattern
    }

    fn fresh_texts<'r>(&self, row: &'r Row) -> Vec<Option<&'r Value>> {
        self.tagged.iter().map(|it| row.get(it.0)).collect()
    }

    /// One column could have been copied into a real row, so the rest must then fit too.
    fn fits(&self, row: &Row) -> bool {
        let is_filled = |(column, regex): &(&String, Regex)| {
            (row.get(*column).and_then(Value::as_str)).is_some_and(|text| regex.is_match(text))
        };
        let holds = |(column, value): &(&String, &Value)| {
            row.get(*column)
                .is_some_and(|stored| is_named_by(stored, value))
        };
        let has_phone = |column: &&String| {
            let text = row.get(*column).map(text_of).unwrap_or_default();
            text.trim_start_matches('+').starts_with("999") || text.starts_with(BAIT_TAG)
        };
        self.tagged.iter().all(is_filled)
            && self.phones.iter().all(has_phone)
            && match &self.tagged[..] {
                [] => false,
                [_] => self.constants.iter().all(holds),
                _ => true,
            }
    }
}

impl World {
    /// The tagged rows outside the journal: those that are bait, and the names of the others.
    pub(super) async fn find_unlisted(
        &mut self,
        inserts: &[Insert],
    ) -> Result<(Vec<Root>, Vec<String>), SystemError> {
        let (mut bait, mut others, tables) = (Vec::new(), Vec::new(), self.tables.clone());
        for (name, table) in &tables.tables {
            if self.schema.tenancy.logs.contains(name) || table.info.hidden.is_some() {
                continue;
            }
            let filter = Filter::Contains(BAIT_TAG.into());
            let mut rows = self
                .source_of(name)?
                .select(name, &filter, MAX_ROWS)
                .await?;
            rows.retain(|row| !tags(row).is_empty());
            let inserts = inserts
                .iter()
                .filter(|it| it.table == *name && !rows.is_empty());
            let mut patterns: Vec<Pattern> = inserts.map(|it| Pattern::of(&it.row)).collect();
            patterns.retain(|pattern| rows.iter().any(|row| pattern.fits(row)));
            // Of two rows with the same fresh texts, either may be a real one that they were copied to.
            let mut uses = HashMap::<_, usize>::new();
            for (at, pattern) in patterns.iter().enumerate() {
                for row in &rows {
                    *uses.entry((at, pattern.fresh_texts(row))).or_default() += 1;
                }
            }
            for row in rows
                .iter()
                .filter(|it| !self.journal.lists(&row_id(&self.schema, name, it)))
            {
                let mut patterns = patterns.iter().enumerate();
                if patterns.any(|(at, it)| it.fits(row) && uses[&(at, it.fresh_texts(row))] == 1) {
                    bait.push(Root {
                        table: name.clone(),
                        row: row.clone(),
                        origin: Origin::Bait,
                        copies: 1,
                    });
                } else {
                    others.push(table.shown(name, row));
                }
            }
        }
        Ok((bait, others))
    }
}
