//! Rules in plain words.

use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Kind;
use serde_json::Value;

use super::book::{Job, Presence, Rule, Source, Term, Test, When};

pub(super) fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    let start = usize::from(text.starts_with('-'));
    let mut at = text.find('.').unwrap_or(text.len());
    while at > start + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

pub(super) fn shown(value: &Value) -> String {
    match value {
        Value::Number(number) => grouped(number),
        Value::Bool(flag) => flag.to_string(),
        value if !super::history::is_given(value) => "empty".into(),
        other => format!("`{}`", text_of(other)),
    }
}

pub(super) fn noun(row: &str) -> String {
    row.trim_start_matches("the_").replace('_', " ")
}

pub(super) fn term(term: &Term) -> String {
    let time = if term.is_new { "new " } else { "" };
    format!("the {}'s {time}{}", noun(&term.row), term.column)
}

pub(super) fn opening(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

pub(super) fn source(it: &Source) -> String {
    let joined =
        |both: &[Source; 2], word| format!("{} {word} {}", source(&both[0]), source(&both[1]));
    match it {
        Source::Input(name) => format!("the input {name}"),
        Source::From(from) => term(from),
        Source::Constant(value) => shown(value),
        Source::Sum(both) => joined(both, "plus"),
        Source::Difference(both) => joined(both, "minus"),
        Source::Product(both) => joined(both, "times"),
        Source::Clock => "a time from the clock".into(),
        Source::Fresh => "a fresh id".into(),
        Source::Text => "free text".into(),
        Source::Unknown => "any value".into(),
    }
}

fn listed(items: impl IntoIterator<Item = String>, last: &str) -> String {
    let mut items = Vec::from_iter(items);
    match items.pop() {
        Some(end) if !items.is_empty() => format!("{} {last} {end}", items.join(", ")),
        only => only.unwrap_or_default(),
    }
}

impl Job {
    fn table<'a>(&'a self, row: &'a str) -> &'a str {
        self.part(row).map_or(row, |part| &part.table)
    }

    /// For the link by which a row hangs on the job's rows: that row, in words.
    fn related_row(&self, field: &Term) -> Option<String> {
        let part = self
            .part(&field.row)
            .filter(|it| it.is != Presence::Created)?;
        let is_central = super::scene::writes(self)
            .iter()
            .any(|it| it.part.name == part.name)
            || self
                .inputs
                .iter()
                .any(|it| it.names.as_ref().is_some_and(|it| it.row == part.name));
        let owners = part.links.get(&field.column).filter(|_| !is_central)?;
        Some(format!(
            "row in {} for the {}",
            part.table,
            noun(&owners.row)
        ))
    }

    pub(super) fn statement(&self, test: &Test) -> String {
        let sentence = match test {
            Test::Effect {
                kind,
                rows,
                optional,
            } => {
                let each = rows.iter().map(|(row, values)| {
                    let values = values
                        .iter()
                        .map(|(column, it)| format!("{column} is {}", source(it)));
                    let (table, values) = (self.table(row), listed(values, "and"));
                    let what = match kind {
                        Kind::Created if *optional => format!("may add a row to {table}"),
                        Kind::Created => format!("adds a row to {table}"),
                        Kind::Updated => format!("updates the {} in {table}", noun(row)),
                        Kind::Deleted => format!("deletes the {} from {table}", noun(row)),
                    };
                    if values.is_empty() {
                        what
                    } else {
                        format!("{what}, where {values}")
                    }
                });
                match (kind, rows.keys().next()) {
                    (Kind::Deleted, Some(row)) if rows.len() > 1 => format!(
                        "the job deletes the rows of {} that belong to it",
                        self.table(row)
                    ),
                    _ => format!("the job {}", Vec::from_iter(each).join("; it ")),
                }
            }
            Test::Writes {
                rows,
                column,
                value,
            } => {
                let columns = rows.iter().map(|row| term(&Term::of(row, column)));
                format!(
                    "the job sets {} to {}",
                    listed(columns, "and"),
                    source(value)
                )
            }
            Test::Logged { row } => {
                format!("each time, the job leaves a row in {}", self.table(row))
            }
            Test::Present { field, when } => {
                let need = match self.related_row(field) {
                    Some(row) => format!("there must be a {row}"),
                    None => format!("{} must be set", term(field)),
                };
                match when {
                    None => need,
                    Some(When::Is { field, value }) => {
                        format!("{need} when {} is {}", term(field), shown(value))
                    }
                    Some(When::Above {
                        field, threshold, ..
                    }) => format!("{need} when {} is above {}", term(field), shown(threshold)),
                }
            }
            Test::Absent { field } => match self.related_row(field) {
                Some(row) => format!("there must be no {row}"),
                None => format!("{} must be empty beforehand", term(field)),
            },
            Test::OneOf { field, values, .. } => format!(
                "{} must be {} beforehand",
                term(field),
                listed(values.iter().map(shown), "or")
            ),
            Test::Same { field, other } => {
                format!("{} must be the same as {}", term(field), term(other))
            }
            Test::Differs { field, other } => {
                format!("{} must differ from {}", term(field), term(other))
            }
            Test::Once { row, per } => format!(
                "there is at most one {} for each {}",
                noun(row),
                listed(per.clone(), "and")
            ),
            Test::AtMost { amount, limit, per } => {
                let summed = per
                    .iter()
                    .map(|it| format!(", added to the earlier ones with its {it},"));
                format!(
                    "{}{} must not exceed {}",
                    source(amount),
                    String::from_iter(summed),
                    term(limit)
                )
            }
            Test::Order { first, then } => format!("`{first}` must be called before `{then}`"),
        };
        opening(&sentence) + "."
    }

    /// The statement, which follows an edit of the test unless it was edited too.
    pub fn says(&self, rule: &Rule) -> String {
        match rule.edits() {
            (false, true) => self.statement(&rule.test),
            _ => rule.statement.clone(),
        }
    }

    /// The columns that a rule constrains, as `table.column`.
    pub fn fields(&self, rule: &Rule) -> Vec<String> {
        let mut terms = rule.test.terms();
        if let Test::Logged { row } = &rule.test {
            let links = self.part(row).into_iter().flat_map(|it| it.links.keys());
            terms.extend(links.map(|column| Term::of(row, column)));
        }
        if let Test::AtMost {
            amount: amount @ Source::Input(_),
            ..
        } = &rule.test
        {
            for write in super::scene::writes(self).iter().filter(|it| !it.is_log) {
                let stored = write.values.iter().filter(|it| it.source == amount);
                terms.extend(stored.map(|it| Term::of(&write.part.name, it.column)));
            }
        }
        let mut fields = Vec::new();
        for field in terms
            .iter()
            .map(|it| format!("{}.{}", self.table(&it.row), it.column))
        {
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        fields
    }
}

impl Rule {
    /// What it becomes in the generated cases.
    pub fn check(&self) -> String {
        let declined = |what: String| format!("where {what}, the agent must change nothing");
        match &self.test {
            Test::Effect { optional: true, .. } => "such rows are allowed".into(),
            Test::Effect { .. } | Test::Logged { .. } => {
                "this change is expected wherever the job is to be done".into()
            }
            Test::Writes {
                value: Source::Text,
                ..
            } => "the column must not be left empty".into(),
            Test::Writes { .. } => "the column must get this value, and not just any".into(),
            Test::Present { when: None, .. } => declined("it is missing".into()),
            Test::Present { .. } => declined("it is due and missing".into()),
            Test::Absent { .. } => declined("there is one".into()),
            Test::OneOf { values, others, .. } => {
                let others = others.iter().filter(|it| !values.contains(it));
                declined(format!("it is {}", listed(others.map(shown), "or")))
            }
            Test::Same { .. } => declined("they differ".into()),
            Test::Differs { .. } => declined("they are the same".into()),
            Test::Once { .. } => declined("there is one already".into()),
            Test::AtMost { .. } => {
                "at the limit the agent must do the job, and may change a `status` or `state` of the row \
                 that holds the limit; over it, it must change nothing".into()
            }
            Test::Order { .. } => "the calls that the proxy sees must come in this order".into(),
        }
    }
}
