//! What each input of a demonstration is, and how much of it may be written down.

use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::Demonstration;
use super::book::{Input, Job, Presence, Source, Term};
use super::cast::Cast;
use super::history::{PEOPLE, Shape, alike};
use super::scene::writes;
use crate::graph::is_unique;
use crate::names::REFERENCES;
use crate::names::{Name, is_identifier, is_in};
use crate::samples::{self, is_moment, pattern};

/// Shorter text turns up inside other text by chance.
const SHORTEST_QUOTE: usize = 4;

/// How many telling words two names share.
pub(super) fn overlap(a: &str, b: &str) -> usize {
    let (a, b) = (Name::of(a).singular(), Name::of(b).singular());
    let shared = a.0.iter().filter(|word| b.0.contains(word));
    shared.filter(|word| !is_in("id by", word)).count()
}

/// The member that an input identifies, which is added if the job left no trace of it.
pub(super) fn named_row(cast: &mut Cast, name: &str, value: &Value) -> Option<(usize, String)> {
    let history = cast.history;
    let is_copied = |member: &super::cast::Member| {
        let new = member
            .change
            .and_then(|it| it.new.as_ref())
            .into_iter()
            .flatten();
        new.into_iter().any(|(column, it)| {
            alike(it, value) && history.shape(member.table, column) == Shape::Number
        })
    };
    let is_amount = !Name::of(name).is_id() && cast.members.iter().any(is_copied);
    let identifies = |table: &str, row: &Row| {
        let fits = |(column, it): &(&String, &Value)| {
            let is_key = is_unique(&history.catalog[table], column);
            alike(it, value)
                && history.shape_of(table, column, it) == Shape::Private
                && (is_key || history.link_at(table, column).is_none())
                && (is_key || {
                    let all = samples::values(history.rows(table), column);
                    all.filter(|it| alike(it, value)).count() <= 1 || overlap(name, table) > 0
                })
        };
        let columns = row.iter().filter(fits).map(|(column, _)| column.clone());
        columns.max_by_key(|column| overlap(name, column))
    };
    let existing = (cast.members.iter().enumerate()).filter(|(_, it)| it.is == Presence::Existing);
    let candidates = existing.filter_map(|(at, member)| {
        let column = identifies(member.table, member.row)?;
        let links = cast.members.iter().flat_map(|it| it.final_links());
        let by_link = links
            .filter(|(_, (target, _))| *target == at)
            .map(|(it, _)| overlap(name, it));
        let fit = by_link.max().unwrap_or(0) + overlap(name, member.table) + overlap(name, &column);
        (fit > 0 || !is_amount).then(|| {
            (
                (fit, !cast.is_named(at), usize::MAX - member.depth),
                (at, column),
            )
        })
    });
    if let Some((_, found)) = candidates.rev().max_by_key(|(rank, _)| *rank) {
        return Some(found);
    }
    for (table, info) in history
        .catalog
        .iter()
        .filter(|(table, _)| !history.is_log(table))
    {
        let is_likely = value.is_string() || (!is_amount && overlap(name, table) > 0);
        for column in info
            .columns
            .iter()
            .filter(|it| is_likely && is_unique(info, &it.name))
        {
            let holds = |row: &&Row| row.get(&column.name).is_some_and(|it| alike(it, value));
            let is_cast = |row: &&Row| {
                (cast.members.iter())
                    .any(|it| it.change.and_then(|it| it.new.as_ref()) == Some(row))
            };
            if let Some(row) = history
                .rows(table)
                .iter()
                .find(holds)
                .filter(|it| !is_cast(it))
            {
                return Some((cast.push(table, row, 1), column.name.clone()));
            }
        }
    }
    None
}

pub(super) fn outline(cast: &Cast, job: &Job, shown: &Demonstration) -> Vec<Input> {
    let input = |name: &String| Input {
        name: name.clone(),
        names: (cast.named.get(name)).map(|(at, column)| Term::of(&job.rows[*at].name, column)),
        ..Input::default()
    };
    shown.inputs.keys().map(input).collect()
}

/// Fills in the instruction and the inputs' values, once the job's effect is known.
pub(super) fn keep_what_is_safe(job: &mut Job, cast: &Cast, shown: &Demonstration) {
    let mut inputs = std::mem::take(&mut job.inputs);
    let all_writes = writes(job);
    for input in inputs.iter_mut().filter(|it| it.names.is_none()) {
        let (value, source) = (
            &shown.inputs[&input.name],
            Source::Input(input.name.clone()),
        );
        let column = all_writes.iter().find_map(|write| {
            let set = write.values.iter().find(|it| *it.source == source)?;
            Some((write.part, set.column))
        });
        let (text, name) = (text_of(value), Name::of(&input.name));
        let is_plain = match column {
            Some((part, column)) => cast.history.shape(&part.table, column) != Shape::Private,
            None => {
                let is_word =
                    text.len() <= 24 && text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
                (!value.is_string() || is_moment(&text) || is_word)
                    && !name.is_personal()
                    && !(name.is_id() || name.is_sensitive())
                    && !(name.ends_in(PEOPLE) || name.ends_in(REFERENCES))
            }
        };
        let general = generalised(&text, job, cast);
        if is_plain {
            input.value = Some(value.clone());
        } else if general.contains("{{") && column.is_none() {
            input.value = Some(general.into());
        } else if !text.contains(' ') || text.starts_with("[digest") {
            input.like = column.map(|(part, column)| Term::of(&part.name, column));
            let kind = if value.is_number() { "number" } else { "fresh" };
            input.value = column
                .is_none()
                .then(|| Term::of(kind, &name.ascii()).placeholder());
        }
    }
    let mut instruction = shown.instruction.clone();
    for input in inputs.iter().filter(|it| is_identifier(&it.name)) {
        let text = text_of(&shown.inputs[&input.name]);
        if input.names.is_some() || text.len() >= SHORTEST_QUOTE {
            instruction = replaced(
                &instruction,
                &text,
                &format!("{{{{inputs.{}}}}}", input.name),
            );
        }
    }
    job.instruction = generalised(&instruction, job, cast);
    let words = Name::of(&pattern(r"\{\{.*?\}\}").replace_all(&job.instruction, ""));
    let telling = words
        .0
        .into_iter()
        .filter(|it| !is_in("a an the this to of for s and its between from with", it));
    job.id = Name(telling.take(3).collect()).ascii();
    job.inputs = inputs;
}

/// With placeholders for what it quotes from the rows, and without other addresses.
fn generalised(text: &str, job: &Job, cast: &Cast) -> String {
    static CONTACT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[\w.+-]+@[\w-]+(\.[\w-]+)+|\+[0-9][0-9 ()-]{7,}[0-9]"));
    let mut text = text.to_owned();
    for (member, part) in cast.members.iter().zip(&job.rows) {
        let private = (member.row.iter()).filter(|(column, _)| {
            member.is == Presence::Existing
                && is_identifier(column)
                && !part.values.contains_key(*column)
        });
        for (column, value) in private {
            let is_telling = |it: &&str| {
                it.len() >= SHORTEST_QUOTE && !it.chars().all(|c| c.is_ascii_lowercase())
            };
            if let Some(quote) = value.as_str().filter(is_telling) {
                text = replaced(
                    &text,
                    quote,
                    &text_of(&Term::of(&part.name, column).placeholder()),
                );
            }
        }
    }
    CONTACT
        .replace_all(&text, "someone@example.invalid")
        .into_owned()
}

/// Whole words only.
fn replaced(text: &str, quote: &str, with: &str) -> String {
    let whole = Regex::new(&format!(
        r"\b{{start-half}}{}\b{{end-half}}",
        regex::escape(quote)
    ));
    whole.map_or_else(
        |_| text.into(),
        |it| it.replace_all(text, NoExpand(with)).into_owned(),
    )
}
