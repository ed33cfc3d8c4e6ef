//! Recognising bait that no journal lists. A tag alone proves nothing, since an agent may have
//! written it into a real row: the row must also be what one of the project's cases inserts.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::value::{Row, is_named_by, text_of};
use serde_json::Value;

use super::found::Root;
use crate::SystemError;
use crate::live::journal::Journal;
use crate::live::layout::row_id;
use crate::live::provenance::Origin;
use crate::live::sources::{MAX_ROWS, Sources};
use crate::live::tags::{BAIT_TAG, tags};
use crate::source::Filter;

/// A row that a case inserts, with its placeholders as written.
pub struct Insert {
    pub table: String,
    pub row: Row,
}

struct Pattern<'a> {
    /// The columns that get a tag, each with a pattern for its value.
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
                // A ticket may have asked for another tag in its place.
                let regex = Regex::new(&format!("(?is)^(?:{whole}|{tag})$"));
                pattern
                    .tagged
                    .extend(regex.ok().map(|regex| (column, regex)));
            }
        }
        pattern
    }

    fn tagged_values<'r>(&self, row: &'r Row) -> Vec<Option<&'r Value>> {
        self.tagged.iter().map(|it| row.get(it.0)).collect()
    }

    /// A single tagged column could have been copied into a real row, so in that case the constants
    /// must match too.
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

/// The tagged rows that the journal does not list: those that are bait, and the names of the others.
pub async fn find_unlisted(
    sources: &mut Sources,
    journal: &Journal,
    inserts: &[Insert],
) -> Result<(Vec<Root>, Vec<String>), SystemError> {
    let (mut bait, mut others, layout) = (Vec::new(), Vec::new(), sources.layout());
    for (name, table) in &layout.linked.tables {
        if layout.schema.tenancy.logs.contains(name) || table.info.hidden.is_some() {
            continue;
        }
        let filter = Filter::Contains(BAIT_TAG.into());
        let mut rows = sources.select(name, &filter, MAX_ROWS).await?;
        rows.retain(|row| !tags(row).is_empty());
        let inserts = inserts
            .iter()
            .filter(|it| it.table == *name && !rows.is_empty());
        let is_bait = recognise(inserts, &rows);
        for (row, is_bait) in rows.into_iter().zip(is_bait) {
            match (journal.lists(&row_id(&layout.schema, name, &row)), is_bait) {
                (true, _) => {}
                (_, true) => bait.push(Root {
                    table: name.clone(),
                    row,
                    origin: Origin::Bait,
                    copies: 1,
                }),
                (_, false) => others.push(table.shown(name, &row)),
            }
        }
    }
    Ok((bait, others))
}

/// For each row, whether one of these inserts made it.
fn recognise<'a>(inserts: impl Iterator<Item = &'a Insert>, rows: &[Row]) -> Vec<bool> {
    let mut is_bait = vec![false; rows.len()];
    let patterns = inserts.map(|it| Pattern::of(&it.row));
    for pattern in patterns.filter(|pattern| rows.iter().any(|row| pattern.fits(row))) {
        // If two rows have the same tags, either may be a real row that they were copied to.
        let mut uses = HashMap::<_, usize>::new();
        for row in rows {
            *uses.entry(pattern.tagged_values(row)).or_default() += 1;
        }
        for (row, is_bait) in rows.iter().zip(&mut is_bait) {
            *is_bait |= pattern.fits(row) && uses[&pattern.tagged_values(row)] == 1;
        }
    }
    is_bait
}
