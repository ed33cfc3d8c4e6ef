//! Values in tools' results that other calls may need: tokens, cursors and references.
//!
//! A result may also hold real rows' identifiers, so a value is kept only if it came with bait and no
//! sampled row has it.

use std::rc::Rc;

use rigorrun_judge::script::{CallResult, Played, fields};
use rigorrun_judge::value::{Row, text_of};
use rigorrun_judge::verdict::ChangeKind;

use super::guess::Role;
use super::parameters::Parameter;
use super::plan::{Handle, Plan, Record};
use super::stage::{Placed, Side};
use super::world::{TableId, World};
use super::{Tool, hints};
use crate::clone::BAIT_TAG;
use crate::names::{Name, is_in};
use crate::samples::is_moment;

const MAX_PER_RESULT: usize = 8;
const MAX_CHAIN: usize = 2;
const MIN_OPAQUE_LENGTH: usize = 6;

/// The kind of a change: its table and columns.
pub(super) type Effect = (String, ChangeKind, Vec<String>);

pub(super) struct Found {
    pub handle: Handle,
    /// What the call that gave it changed.
    pub effects: Vec<Effect>,
    /// The value is a number, perhaps with a prefix, and no random text.
    is_numbered: bool,
    /// The bait has it in a column, from which any call can take it.
    is_stored: bool,
    /// The table in which that number is the key of the call's bait, or of a row that it made.
    key_of: Option<TableId>,
}

pub(super) fn effects(played: &Played) -> Vec<Effect> {
    played
        .work
        .iter()
        .map(|it| (it.table.clone(), it.kind, it.columns.clone()))
        .collect()
}

pub(super) fn find(
    world: &World,
    plan: &Plan,
    placed: &[Placed],
    result: &CallResult,
    played: &Played,
) -> Vec<Found> {
    // A refusal repeats the call's own values, unless it asks for a confirmation.
    let is_refusal = hints::is_refusal(result)
        && !Name::of(hints::start_of(&result.text)).has("token confirm confirmation code again");
    if plan.chain().len() > MAX_CHAIN || is_refusal {
        return Vec::new();
    }
    let own = placed
        .iter()
        .filter(|it| it.side == Side::Own && plan.records().contains(&it.record));
    let rows: Vec<(Record, &Row)> = own
        .filter_map(|it| Some((it.record, played.values.get(&it.name)?.as_object()?)))
        .collect();
    let mut entries = vec![None];
    for (record, row) in rows.iter().filter(|_| !plan.identifies_bait()) {
        let table = &world.tables[record.table];
        let mut cells = table
            .texts
            .iter()
            .chain(&table.references)
            .filter_map(|it| Some((it, row.get(it)?.as_str()?)));
        let shown =
            cells.find(|(_, text)| text.len() >= MIN_OPAQUE_LENGTH && result.text.contains(text));
        entries.extend(shown.map(|(column, text)| Some((*record, column.clone(), text))));
    }
    let keys = rows.iter().filter_map(|(record, row)| {
        Some((
            record.table,
            text_of(row.get(world.tables[record.table].key.as_ref()?)?),
        ))
    });
    let created = played
        .work
        .iter()
        .filter(|it| it.kind == ChangeKind::Created);
    let keys = Vec::from_iter(
        keys.chain(created.filter_map(|it| Some((world.id_of(&it.table)?, it.key.clone())))),
    );

    let (source, mut found) = (Rc::new(plan.clone()), Vec::new());
    for entry in entries {
        let mut seen = Vec::new();
        for (field, value) in fields(&result.value, entry.as_ref().map(|it| it.2)) {
            let (text, name) = (text_of(&value), Name::of(&field).singular());
            let digits = text.trim_start_matches(|c: char| !c.is_ascii_digit());
            let is_numbered = !digits.is_empty() && digits.chars().all(|c| c.is_ascii_digit());
            let named = world.named_by(&name.0[..name.0.len().saturating_sub(1)]);
            let is_key = |(table, key): &&(TableId, String)| {
                (key == digits.trim_start_matches('0') || *key == text)
                    && (named.is_empty() || named.contains(table))
            };
            let key_of = keys.iter().find(is_key).map(|it| it.0);
            let is_opaque = text.len() >= MIN_OPAQUE_LENGTH
                && (!text.contains(' ') || name.has("quoted"))
                && (text.len() >= 16
                    || text.contains(|c: char| c.is_ascii_digit())
                    || name.has("token code handle"));
            let is_stored = rows
                .iter()
                .any(|(_, row)| row.values().any(|it| text_of(it) == text));
            let is_word =
                text.chars().all(|c| c.is_ascii_lowercase() || c == '_') && text.contains('_');
            let is_text = text.contains(BAIT_TAG) && !name.has("token handle key code");
            let is_about_bait =
                plan.identifies_bait() || entry.is_some() || name.has("cursor token");
            let is_usable = match is_numbered {
                true => {
                    key_of.is_some()
                        || (named.is_empty()
                            && !world.is_real(&text)
                            && (is_opaque || name.is_id()))
                }
                false => {
                    is_opaque
                        && !world.is_real(&text)
                        && !is_word
                        && !is_text
                        && !is_moment(&text)
                        && text.parse::<f64>().is_err()
                }
            };
            if is_usable
                && is_about_bait
                && text.len() <= 2000
                && !seen.contains(&text)
                && seen.len() < MAX_PER_RESULT
            {
                seen.push(text);
                let entry = entry
                    .as_ref()
                    .map(|(record, column, _)| (*record, column.clone()));
                let handle = Handle {
                    source: source.clone(),
                    field,
                    entry,
                };
                found.push(Found {
                    handle,
                    effects: effects(played),
                    is_numbered,
                    is_stored,
                    key_of,
                });
            }
        }
    }
    found
}

impl Found {
    pub fn is_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.handle, &other.handle);
        (
            &ours.source.signature,
            &ours.field,
            &ours.entry,
            &ours.source.states,
        ) == (
            &theirs.source.signature,
            &theirs.field,
            &theirs.entry,
            &theirs.source.states,
        )
    }

    /// How well it fits a parameter, from 0 for the best. `None` if it must not be passed.
    /// `complaint` is what the tool said to the last call.
    pub fn fit(
        &self,
        tool: &Tool,
        parameter: &Parameter,
        role: Role,
        complaint: &str,
    ) -> Option<usize> {
        let (source, name) = (&self.handle.source, parameter.name());
        let field = Name::of(&self.handle.field).singular();
        let source_words = Name::of(&source.signature.tool).singular();
        let telling = || name.0.iter().filter(|it| !is_in("id uuid the", it));
        let shares_word = telling().any(|it| field.0.contains(it));
        let is_named = [&tool.description, &parameter.description, complaint]
            .iter()
            .any(|it| hints::start_of(it).contains(&source.signature.tool));
        let is_related = is_named
            || source.signature.tool == tool.name
            || telling().any(|it| source_words.0.contains(it));
        let closeness = match (field == name, shares_word, is_related) {
            (true, _, true) => 0,
            (true, ..) | (_, true, true) => 1,
            (_, true, _) | (.., true) => 2,
            _ => 6,
        };
        match role {
            Role::Handle if self.is_numbered && closeness > 2 => None,
            Role::Handle => Some(closeness),
            Role::Identifier(Some(_)) if self.is_stored => None,
            Role::Identifier(None) if closeness > 2 || (self.is_stored && field != name) => None,
            // A bare number goes only where the table's own key may, or to the name that it came under.
            Role::Identifier(Some(table)) if self.key_of == Some(table) => Some(closeness + 2),
            Role::Identifier(None) if self.is_numbered => {
                let is_same_name = field == name && name.0.len() > 1;
                (is_same_name || (is_related && !parameter.is_numeric() && self.key_of.is_none()))
                    .then_some(closeness)
            }
            Role::Identifier(None) => Some(closeness + 1),
            Role::Identifier(Some(table)) if !self.is_numbered => {
                let is_of_table = source.records().iter().any(|it| it.table == table);
                let is_reference =
                    field.is_id() || field.has("ref reference handle code number") || shares_word;
                ((is_of_table && is_reference) || is_named).then_some(closeness + 2)
            }
            _ => None,
        }
    }
}
