//! Turns a demonstration's instruction and inputs into a ticket that holds no private data.

use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::Demonstration;
use super::related::RelatedRows;
use crate::job::history::{ColumnClass, PEOPLE};
use crate::job::rules::{Input, Job, Presence, Term, ValueSource};
use crate::names::{Name, REFERENCES, is_identifier, is_in};
use crate::samples::{is_moment, pattern};

/// Shorter text turns up inside other text by chance.
const MIN_QUOTE_LENGTH: usize = 4;

/// Sets the job's id, its instruction and the values of its inputs. Needs the job's effect rules.
pub(super) fn generalise(job: &mut Job, related: &RelatedRows, demo: &Demonstration) {
    let mut inputs = std::mem::take(&mut job.inputs);
    for input in inputs.iter_mut().filter(|it| it.names.is_none()) {
        let value = &demo.inputs[&input.name];
        generalise_input(input, value, job, related);
    }
    let mut instruction = demo.instruction.clone();
    for input in inputs.iter().filter(|it| is_identifier(&it.name)) {
        let text = text_of(&demo.inputs[&input.name]);
        if input.names.is_some() || text.len() >= MIN_QUOTE_LENGTH {
            let placeholder = format!("{{{{inputs.{}}}}}", input.name);
            instruction = replace_word(&instruction, &text, &placeholder);
        }
    }
    job.instruction = without_private_data(&instruction, job, related);
    job.id = id_from(&job.instruction);
    job.inputs = inputs;
}

/// Keeps a harmless value. For any other, records how a case can invent one like it.
fn generalise_input(input: &mut Input, value: &Value, job: &Job, related: &RelatedRows) {
    let source = ValueSource::Input(input.name.clone());
    let stored = job.writes().iter().find_map(|write| {
        let assignment = write.values.iter().find(|it| *it.source == source)?;
        Some((write.template, assignment.column))
    });
    let (text, name) = (text_of(value), Name::of(&input.name));
    let is_harmless = match stored {
        Some((template, column)) => {
            related.history.class(&template.table, column) != ColumnClass::Private
        }
        None => looks_harmless(&name, value),
    };
    let general = without_private_data(&text, job, related);
    if is_harmless {
        input.value = Some(value.clone());
    } else if general.contains("{{") && stored.is_none() {
        input.value = Some(general.into());
    } else if !text.contains(' ') || text.starts_with("[digest") {
        let kind = if value.is_number() { "number" } else { "fresh" };
        match stored {
            Some((template, column)) => input.like = Some(Term::of(&template.name, column)),
            None => input.value = Some(Term::of(kind, &name.ascii()).placeholder()),
        }
    }
}

/// For an input that is stored in no column, so that only its name and value can tell.
fn looks_harmless(name: &Name, value: &Value) -> bool {
    let is_word =
        |it: &str| it.len() <= 24 && it.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    value.as_str().is_none_or(|it| is_moment(it) || is_word(it))
        && !(name.is_personal() || name.is_id() || name.is_sensitive())
        && !(name.ends_in(PEOPLE) || name.ends_in(REFERENCES))
}

/// The instruction's first three significant words.
fn id_from(instruction: &str) -> String {
    let mut words = Name::of(&pattern(r"\{\{.*?\}\}").replace_all(instruction, ""));
    words
        .0
        .retain(|it| !is_in("a an the this to of for s and its between from with", it));
    words.0.truncate(3);
    words.ascii()
}

/// With placeholders for the values that it quotes from rows, and with other addresses and phone
/// numbers replaced.
fn without_private_data(text: &str, job: &Job, related: &RelatedRows) -> String {
    static CONTACT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[\w.+-]+@[\w-]+(\.[\w-]+)+|\+[0-9][0-9 ()-]{7,}[0-9]"));
    let mut text = text.to_owned();
    for (member, template) in related.members.iter().zip(&job.rows) {
        let private = (member.row.iter()).filter(|(column, _)| {
            member.is == Presence::Existing
                && is_identifier(column)
                && !template.values.contains_key(*column)
        });
        for (column, value) in private {
            let is_distinctive = |it: &&str| {
                it.len() >= MIN_QUOTE_LENGTH && !it.chars().all(|c| c.is_ascii_lowercase())
            };
            if let Some(quote) = value.as_str().filter(is_distinctive) {
                text = replace_word(
                    &text,
                    quote,
                    &text_of(&Term::of(&template.name, column).placeholder()),
                );
            }
        }
    }
    CONTACT
        .replace_all(&text, "someone@example.invalid")
        .into_owned()
}

/// Whole words only.
fn replace_word(text: &str, quote: &str, with: &str) -> String {
    let whole = Regex::new(&format!(
        r"\b{{start-half}}{}\b{{end-half}}",
        regex::escape(quote)
    ));
    whole.map_or_else(
        |_| text.into(),
        |it| it.replace_all(text, NoExpand(with)).into_owned(),
    )
}
