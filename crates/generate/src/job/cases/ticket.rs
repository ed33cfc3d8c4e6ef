//! The inputs that a case sends.

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, each_string, text_of};
use serde_json::Value;

use super::system::SystemInfo;
use crate::job::fixture::CaseFixture;
use crate::job::rules::Term;
use crate::{samples, values};

pub(super) const MESSAGE: &str = "message";

pub(super) struct Ticket {
    pub instruction: String,
    pub inputs: Row,
    /// The whole request in one text.
    pub sentence: String,
}

impl Ticket {
    /// An instruction that quotes every input is the customer's sentence, so it is the `message` too.
    pub fn of(fixture: &CaseFixture) -> Self {
        let scope = Row::from_iter([("inputs".into(), fixture.inputs.clone().into())]);
        let fill = |text: &mut String| {
            quote_inputs(text, fixture);
            // The other placeholders are filled in each attempt.
            let _ = template::fill_text(text, &scope);
        };
        let mut inputs = fixture.inputs.clone();
        for input in fixture.job.inputs.iter().filter(|it| it.names.is_none()) {
            if let Some(Value::String(text)) = inputs.get_mut(&input.name) {
                fill(text);
            }
        }
        let mut instruction = fixture.job.instruction.clone();
        quote_inputs(&mut instruction, fixture);
        let mut sentence = instruction.clone();
        fill(&mut sentence);
        let quoted = template::names(&instruction.as_str().into());
        let others =
            (inputs.iter()).filter(|(name, _)| !quoted.contains(&format!("inputs.{name}")));
        let others = Vec::from_iter(others.map(|(name, it)| format!("{name}: {}", text_of(it))));
        match inputs.get(MESSAGE) {
            Some(given) => sentence = text_of(given),
            None if others.is_empty() => {
                drop(inputs.insert(MESSAGE.into(), sentence.clone().into()))
            }
            None => sentence = format!("{sentence} {}", others.join("; ")),
        }
        Self {
            instruction,
            inputs,
            sentence,
        }
    }
}

/// A text that quotes a row follows the input that names that row, which a case may have altered.
fn quote_inputs(text: &mut String, fixture: &CaseFixture) {
    for input in &fixture.job.inputs {
        if let Some(term) = &input.names {
            let quote = Term::of("inputs", &input.name).placeholder();
            *text = text.replace(&text_of(&term.placeholder()), &text_of(&quote));
        }
    }
}

/// A value of the column's type that no row has.
pub(super) fn unknown(fixture: &CaseFixture, system: &SystemInfo, term: &Term) -> Value {
    let table = fixture.job.template(&term.row).map(|it| &it.table);
    let column = table.and_then(|it| system.tables().column(it, &term.column));
    match column.map(|it| &it.kind) {
        Some(ColumnKind::Integer(_) | ColumnKind::Decimal) => "{{number.unknown}}".into(),
        Some(ColumnKind::Uuid) => "{{uuid.unknown}}".into(),
        _ => "{{fresh.unknown}}".into(),
    }
}

/// Gives each input that the job stores verbatim a fresh value in its column's format.
pub(super) fn format_inputs(fixture: &mut CaseFixture, system: &SystemInfo) {
    for input in &fixture.job.inputs {
        let formatted = input.like.as_ref().and_then(|like| {
            let table = &fixture.job.template(&like.row)?.table;
            let mut info = system.catalog.get(table)?.clone();
            info.columns.retain(|it| it.name == like.column);
            info.columns.first_mut()?.nullable = false;
            (info.key, info.unique) = (Vec::new(), vec![vec![like.column.clone()]]);
            let samples = samples::rows(system.samples, table);
            let mut row = values::fill(table, &info, samples, "given", &Row::new()).ok()?;
            row.remove(&like.column)
        });
        if let Some(mut value) = formatted.filter(|_| fixture.inputs[&input.name] != "") {
            // The agent is meant to store it, so repeating it is no leak.
            each_string(&mut value, &mut |text| {
                *text = text.replace("{{marker.", "{{fresh.");
            });
            fixture.set_input(&input.name, value);
        }
    }
}
