//! A ticket must name bait and nothing else, also where a trigger replaces our fresh values.

use std::cell::LazyCell;

use rigorrun_judge::case::Case;
use rigorrun_judge::value::{Row, row_text, text_of};

use super::ledger::row_id;
use super::naming::words;
use super::world::World;
use crate::SystemError;
use crate::source::Filter;

impl World {
    pub async fn note_lost_references(
        &mut self,
        attempt: usize,
        table: &str,
        given: &Row,
        stored: &Row,
    ) -> Result<(), SystemError> {
        for (column, value) in stored.iter().filter(|(_, value)| !value.is_null()) {
            let is_fresh = |value| {
                words(&text_of(value)).any(|word| self.names.attempt_of_id(&word).is_some())
            };
            if given.get(column).is_some_and(is_fresh) && !is_fresh(value) {
                let equal = Filter::In(vec![column.clone()], vec![vec![value.clone()]]);
                let rows = self.source_of(table)?.select(table, &equal, 2).await?;
                let id = |row| row_id(&self.schema, table, row);
                if rows.iter().any(|row| id(row) != id(stored)) {
                    let place = format!("{table}.{column}");
                    self.ledgers[attempt]
                        .ambiguous
                        .push((place, text_of(value)));
                }
            }
        }
        Ok(())
    }

    /// An agent that did as such a ticket asks would change a real row.
    pub fn refuse_lost_references(&self, attempt: usize, case: &Case) -> Result<(), SystemError> {
        let mut ambiguous = self.ledgers[attempt].ambiguous.iter();
        let spaced = |text: &str| {
            let words: Vec<_> = words(text).filter(|word| !word.is_empty()).collect();
            format!(" {} ", words.join(" "))
        };
        let inputs = (case.prelude.iter().map(|it| &it.inputs)).chain([&case.inputs]);
        let ticket = || row_text(inputs.flat_map(Row::values)) + " " + &case.instruction;
        let ticket = LazyCell::new(|| spaced(&ticket()));
        match ambiguous.find(|(_, value)| ticket.contains(&spaced(value))) {
            Some((place, value)) => Err(SystemError::Refused(format!(
                "the database changed {place} to {value}, which another row has too; \
                 have the case quote a column that keeps its fresh value"
            ))),
            None => Ok(()),
        }
    }
}
