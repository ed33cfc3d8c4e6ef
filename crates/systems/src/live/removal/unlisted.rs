//! Recognising bait that no journal lists. A tag alone proves nothing, since an agent may have
//! written it into a real row: the row must also be what one of the project's cases makes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_generate::clone::Cloner;
use rigorrun_judge::case::Step;
use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::{Row, is_named_by, text_of};
use serde_json::Value;

use super::found::Root;
use crate::SystemError;
use crate::live::cloning::cloner;
use crate::live::journal::Journal;
use crate::live::layout::row_id;
use crate::live::provenance::Origin;
use crate::live::sources::{MAX_ROWS, Sources};
use crate::live::tags::{BAIT_TAG, tags};
use crate::source::Filter;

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
    steps: &[Step],
) -> Result<(Vec<Root>, Vec<String>), SystemError> {
    let (mut bait, mut others, layout) = (Vec::new(), Vec::new(), sources.layout());
    let cloner = steps
        .iter()
        .any(|it| matches!(it, Step::Clone { .. }))
        .then(|| cloner(&layout));
    let mut clones = Vec::new();
    for (name, table) in &layout.linked.tables {
        if layout.schema.tenancy.logs.contains(name) || table.info.hidden.is_some() {
            continue;
        }
        let filter = Filter::Contains(BAIT_TAG.into());
        let mut rows = sources.select(name, &filter, MAX_ROWS).await?;
        rows.retain(|row| !tags(row).is_empty());
        let inserts = steps.iter().filter_map(|step| match step {
            Step::Insert { table, row } if table == name && !rows.is_empty() => Some(row),
            _ => None,
        });
        let is_inserted = recognise(inserts, &rows);
        let mut uses = HashMap::<_, usize>::new();
        for tag in rows.iter().flat_map(|row| BTreeSet::from_iter(tags(row))) {
            *uses.entry(tag).or_default() += 1;
        }
        for (row, is_bait) in rows.into_iter().zip(is_inserted) {
            // Of two rows with the same tags, either may be a real row that they were copied to.
            let is_clone = tags(&row).iter().any(|tag| uses[tag] == 1)
                && cloner.as_ref().is_some_and(|it| it.is_clone(name, &row));
            match (journal.lists(&row_id(&layout.schema, name, &row)), is_bait) {
                (true, _) => {}
                _ if is_clone => clones.push((name.clone(), row)),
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
    if let Some(cloner) = cloner {
        for root in with_parts(sources, &cloner, clones).await? {
            others.retain(|it| {
                layout.linked.tables[&root.table]
                    .shown_key(&root.row)
                    .is_none_or(|key| *it != format!("{} {key}", root.table))
            });
            if !bait
                .iter()
                .any(|it| (&it.table, &it.row) == (&root.table, &root.row))
            {
                bait.push(root);
            }
        }
    }
    Ok((bait, others))
}

/// These rows of clones, and the rows without a tag of their own that were cloned with them.
async fn with_parts(
    sources: &mut Sources,
    cloner: &Cloner,
    mut open: Vec<(String, Row)>,
) -> Result<Vec<Root>, SystemError> {
    let (layout, mut found, mut seen) = (sources.layout(), Vec::new(), HashSet::new());
    while let Some((name, row)) = open.pop() {
        if !seen.insert(row_id(&layout.schema, &name, &row)) {
            continue;
        }
        for link in layout.linked.links_to(&name).iter().map(|it| &it.link) {
            let Some(key) = values_at(&row, &link.target_columns) else {
                continue;
            };
            let mut children = sources
                .select(
                    &link.table,
                    &Filter::In(link.columns.clone(), vec![key]),
                    MAX_ROWS,
                )
                .await?;
            children.retain(|it| link.values(it).is_some());
            if !children.is_empty() && cloner.are_parts(link, &row, &children) {
                open.extend(children.into_iter().map(|it| (link.table.clone(), it)));
            }
        }
        found.push(Root {
            table: name,
            row,
            origin: Origin::Bait,
            copies: 1,
        });
    }
    Ok(found)
}

/// For each row, whether one of these inserts made it.
fn recognise<'a>(inserts: impl Iterator<Item = &'a Row>, rows: &[Row]) -> Vec<bool> {
    let mut is_bait = vec![false; rows.len()];
    let patterns = inserts.map(Pattern::of);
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
