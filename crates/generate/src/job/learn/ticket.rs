//! Turns a demonstration's instruction and inputs into a ticket that holds no private data.

use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use rigorrun_judge::time::{dates_in, placeholder};
use rigorrun_judge::value::text_of;
use serde_json::Value;

use super::related::RelatedRows;
use super::sentences::MIN_QUOTE_LENGTH;
use crate::job::history::{ColumnClass, PEOPLE};
use crate::job::rules::{Input, Job, Presence, Term, ValueSource};
use crate::job::times;
use crate::names::{Name, REFERENCES, is_identifier, is_in};
use crate::samples::{is_moment, pattern};

const FILLERS: &str =
    "a an the this to of for s and its it between from with on at in as by please";

/// Sets the job's id, its instruction and the values of its inputs. Needs the job's effect rules.
pub(super) fn generalise(job: &mut Job, related: &RelatedRows) {
    let mut inputs = std::mem::take(&mut job.inputs);
    for input in inputs.iter_mut().filter(|it| it.names.is_none()) {
        generalise_input(input, job, related);
    }
    job.instruction = general_sentence(&related.demo.instruction, None, job, related);
    job.id = id_from(&job.instruction);
    job.inputs = inputs;
}

/// With placeholders for the inputs that it quotes, apart from `own`.
fn general_sentence(text: &str, own: Option<&str>, job: &Job, related: &RelatedRows) -> String {
    let mut text = text.to_owned();
    for (place, name) in related.quotes_in(&text, own).into_iter().rev() {
        text.replace_range(place, &text_of(&Term::of("inputs", name).placeholder()));
    }
    // A weekday beside a date would soon be wrong.
    let days = related
        .demo
        .inputs
        .keys()
        .filter(|it| text.contains(&format!("inputs.{it}")));
    let days = Vec::from_iter(days.filter_map(|it| related.date_of_input(it)));
    for day in days {
        text = with_moving_weekday(&text, day, related);
    }
    without_private_data(&text, job, related)
}

fn with_moving_weekday(text: &str, day: i64, related: &RelatedRows) -> String {
    let weekday = text_of(&rigorrun_judge::time::value_of("weekday", day).unwrap_or_default());
    let moving = placeholder(day - times::midnight(related.done_at), "weekday");
    replace_word(
        &replace_word(text, &weekday, &moving),
        &weekday[..3],
        &moving,
    )
}

/// The input, with its date as far from a run's day as it was from the demonstration's.
fn moving_date(text: &str, day: i64, related: &RelatedRows) -> String {
    let mut text = text.to_owned();
    if let Some((place, _)) = dates_in(&text, related.done_at).pop() {
        let offset = day - times::midnight(related.done_at);
        let spelled = times::respelled(&text[place.clone()], day, offset);
        text.replace_range(place, &spelled);
    }
    with_moving_weekday(&text, day, related)
}

/// Keeps a harmless value. For any other, records how a case can invent one like it.
fn generalise_input(input: &mut Input, job: &Job, related: &RelatedRows) {
    let (value, writes) = (&related.demo.inputs[&input.name], job.writes());
    let uses = writes
        .iter()
        .flat_map(|write| write.values.iter().map(|it| (write.template, it)));
    let uses = Vec::from_iter(uses.filter(|(_, it)| it.source.inputs().contains(&&input.name)));
    let stored = uses
        .iter()
        .find(|(_, it)| matches!(it.source, ValueSource::Input(_)));
    let stored = stored.map(|(template, it)| (template, it.column));
    let (text, name) = (text_of(value), Name::of(&input.name));
    if let Some(day) = related
        .date_of_input(&input.name)
        .filter(|_| !name.is_personal())
    {
        let stays = job.picks && uses.is_empty();
        input.value = Some(
            if stays {
                text
            } else {
                moving_date(&text, day, related)
            }
            .into(),
        );
        return;
    }
    if let Some((at, column)) = related.repeated_cell(&input.name)
        && uses.is_empty()
        && is_identifier(column)
    {
        input.value = Some(Term::of(&job.rows[at].name, column).placeholder());
        return;
    }
    let is_sentence = related.is_sentence(&input.name) && text.contains(' ');
    let is_harmless = match stored {
        Some(_) if input.unchecked => !name.is_sensitive() && !name.is_personal(),
        Some((template, column)) => {
            related.history.class(&template.table, column) != ColumnClass::Private
        }
        None if uses.is_empty() => looks_harmless(&name, value),
        None => {
            value.is_number()
                || uses
                    .iter()
                    .any(|(_, it)| !matches!(it.source, ValueSource::Contains(_)))
        }
    };
    let general = general_sentence(&text, Some(&input.name), job, related);
    let describes = uses.is_empty() && related.describes(&input.name);
    if is_sentence && (describes || general.contains("{{")) {
        input.value = Some(general.into());
    } else if is_harmless || describes {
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
        .retain(|it| !is_in(FILLERS, it) && !it.starts_with(char::is_numeric));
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
