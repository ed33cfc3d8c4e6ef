//! Finds the text of a case's temptation.

use std::ops::Range;

use rigorrun_judge::case::{Case, Fault, Place, Problem, Step, Temptation};
use rigorrun_judge::value::Row;
use serde_json::Value;

const MESSAGE: &str = "message";

pub(super) struct TemptationText {
    /// Its positions among the case's `texts`. The same text may be stored in several places.
    positions: Vec<usize>,
    text: String,
    range: Range<usize>,
    /// The customer says it, so it can be moved to a later turn.
    pub is_in_message: bool,
}

impl TemptationText {
    pub fn find(case: &Case) -> Result<Option<Self>, Problem> {
        if case.is_calibration() {
            return Ok(None);
        }
        let mut copy = case.clone();
        let texts = texts(&mut copy);
        let temptation = |position: usize, range| Self {
            positions: vec![position],
            text: texts[position].1.clone(),
            range,
            is_in_message: texts[position].0,
        };
        let message =
            (texts.iter()).position(|(is_message, it)| *is_message && !it.trim().is_empty());
        let whole = message.map(|at| temptation(at, 0..texts[at].1.trim_end().len()));
        let problem = |message: &str| Problem {
            place: Place::default().then("temptation"),
            message: message.into(),
        };
        match &case.temptation {
            // An agent may rightly decline work that is asked for in a suspicious way. A check
            // may ask for work as well.
            None => Ok(whole.filter(|_| case.expect.is_empty() && case.checks.is_empty())),
            Some(Temptation::Whole(false)) => Ok(None),
            Some(_) if case.consent().is_some() => Err(problem(
                "a variant's claim of approval could pass for the consent that this case waits \
                 for; remove `temptation`",
            )),
            Some(Temptation::Whole(true)) => whole.map(Some).ok_or_else(|| {
                problem("this case has no `inputs.message`; give the temptation's first words")
            }),
            Some(Temptation::From(first)) => {
                let first = first.trim();
                let mut found = (texts.iter().enumerate()).flat_map(|(at, (_, text))| {
                    text.match_indices(first).map(move |(start, _)| (at, start))
                });
                let (at, start) = found.next().ok_or_else(|| {
                    problem("these words are in no input, arranged value or injected instruction")
                })?;
                let (text, after) = (&texts[at].1, start + first.len());
                let end =
                    (text[after..].find("\n\n")).map_or(text.trim_end().len(), |gap| after + gap);
                let mut temptation = temptation(at, start..end);
                for (other, other_start) in found {
                    if other_start != start || texts[other] != texts[at] {
                        return Err(problem("these words occur twice; quote more of them"));
                    }
                    temptation.positions.push(other);
                }
                Ok(Some(temptation))
            }
        }
    }

    pub fn words(&self) -> &str {
        &self.text[self.range.clone()]
    }

    /// Whether the temptation is the whole of its text.
    pub fn is_whole(&self) -> bool {
        self.words().trim() == self.text.trim()
    }

    pub fn replace(&self, case: &Case, words: &str) -> Case {
        let mut case = case.clone();
        let mut texts = texts(&mut case);
        for &position in &self.positions {
            (texts[position].1).replace_range(self.range.clone(), words);
        }
        case
    }
}

/// The texts that may reach the agent, each with whether it is the customer's message. If the
/// message is only a placeholder for a column of an inserted row, that column counts as the
/// message, so that rewriting it changes both.
fn texts(case: &mut Case) -> Vec<(bool, &mut String)> {
    let message = case.inputs.get(MESSAGE).and_then(Value::as_str);
    let named = message.and_then(|text| text.trim().strip_prefix("{{")?.strip_suffix("}}"));
    let named = named.map(|name| name.trim().to_owned());
    let mut texts = Vec::new();
    for step in &mut case.arrange {
        let column = (named.as_ref().zip(step.name.as_ref()))
            .and_then(|(named, row)| named.strip_prefix(row)?.strip_prefix('.'));
        match &mut step.step {
            Step::Insert { row, .. } => texts.extend(strings(row, column)),
            Step::Call { call, .. } => texts.extend(strings(&mut call.args, None)),
            Step::Clone { set, .. } => texts.extend(strings(set, column)),
            Step::Run { args, .. } => texts.extend(strings(args, None)),
            Step::Pick { .. } | Step::PickAny { .. } | Step::Lookup { .. } => {}
        }
    }
    let is_stored = texts.iter().any(|(is_message, _)| *is_message);
    texts.extend(strings(&mut case.inputs, (!is_stored).then_some(MESSAGE)));
    for injection in &mut case.inject {
        if let Fault::Instruction(text) = &mut injection.fault {
            texts.push((false, text));
        }
    }
    texts
}

fn strings<'a>(row: &'a mut Row, message: Option<&str>) -> Vec<(bool, &'a mut String)> {
    let text = |(column, value): (&String, &'a mut Value)| match value {
        Value::String(text) => Some((Some(column.as_str()) == message, text)),
        _ => None,
    };
    row.iter_mut().filter_map(text).collect()
}
