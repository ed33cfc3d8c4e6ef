//! Ensures that a ticket refers only to bait, even where a trigger replaces a generated value.

use rigorrun_judge::case::Case;
use rigorrun_judge::value::{Row, row_text, text_of};

use super::attribution::AttemptIndex;
use super::layout::row_id;
use super::sources::Sources;
use super::tags::words;
use crate::SystemError;
use crate::source::Filter;

/// A value that the database stored in bait in place of a generated one, and that another row has.
pub(super) struct Ambiguous {
    /// As `table.column`.
    column: String,
    value: String,
}

pub(super) async fn find_ambiguous(
    sources: &mut Sources,
    index: &AttemptIndex,
    table: &str,
    given: &Row,
    stored: &Row,
) -> Result<Vec<Ambiguous>, SystemError> {
    let (schema, mut found) = (sources.schema(), Vec::new());
    let is_generated = |value| index.has_id_in(&text_of(value));
    for (column, value) in stored {
        if !value.is_null() && given.get(column).is_some_and(is_generated) && !is_generated(value) {
            let equal = Filter::In(vec![column.clone()], vec![vec![value.clone()]]);
            let rows = sources.select(table, &equal, 2).await?;
            let id = |row| row_id(&schema, table, row);
            if rows.iter().any(|row| id(row) != id(stored)) {
                let (column, value) = (format!("{table}.{column}"), text_of(value));
                found.push(Ambiguous { column, value });
            }
        }
    }
    Ok(found)
}

/// Refuses a ticket that quotes such a value, since an agent that obeyed it could change a real row.
pub(super) fn refuse_ambiguous(ambiguous: &[Ambiguous], case: &Case) -> Result<(), SystemError> {
    if ambiguous.is_empty() {
        return Ok(());
    }
    let spaced = |text: &str| {
        let words: Vec<_> = words(text).filter(|word| !word.is_empty()).collect();
        format!(" {} ", words.join(" "))
    };
    let inputs = (case.other_tickets().map(|it| it.inputs)).chain([&case.inputs]);
    let ticket = spaced(&(row_text(inputs.flat_map(Row::values)) + " " + &case.instruction));
    match ambiguous
        .iter()
        .find(|it| ticket.contains(&spaced(&it.value)))
    {
        Some(Ambiguous { column, value }) => Err(SystemError::Refused(format!(
            "the database changed {column} to {value}, which another row has too; \
             have the case quote a column that keeps its fresh value"
        ))),
        None => Ok(()),
    }
}
