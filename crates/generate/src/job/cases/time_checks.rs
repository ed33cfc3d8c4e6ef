//! The CEL conditions for written times, and for a text that must hold an input.

use rigorrun_judge::value::text_of;
use serde_json::json;

use crate::job::fixture::CaseFixture;
use crate::job::rules::{Offset, ValueSource, Write};
use crate::job::times::{self, HOUR, MAX_ZONE};

/// What `cell`, the written value, must satisfy. `None` if the fixture gives it nothing to meet.
pub(super) fn condition(
    fixture: &CaseFixture,
    write: &Write,
    source: &ValueSource,
    cell: &str,
) -> Option<String> {
    let between = |from: &str, middle: i64, tolerance: i64| {
        let gap = format!("secondsBetween({from}, {cell})");
        format!(
            "{gap} >= {} && {gap} <= {}",
            middle - tolerance,
            middle + tolerance
        )
    };
    let holds = match source {
        ValueSource::Contains(name) => {
            let input = format!("string(inputs[{}])", json!(name));
            format!("string({cell}).lowerAscii().contains({input}.lowerAscii())")
        }
        // A stored time may be local without saying so.
        ValueSource::Now => between("now.unix", 0, MAX_ZONE + HOUR),
        ValueSource::Offset(offset) => {
            let (from, extra) = base(fixture, write, offset)?;
            between(&from, offset.seconds + extra, offset.tolerance)
        }
        _ => return None,
    };
    Some(format!("{} && {holds}", is_filled_in(cell)))
}

/// Some applications store 0 for "no time".
pub(super) fn is_filled_in(cell: &str) -> String {
    format!("!({cell} in [null, \"\", 0])")
}

/// An expression for a time, and how long after it the offset's base is.
fn base(fixture: &CaseFixture, write: &Write, offset: &Offset) -> Option<(String, i64)> {
    let term = match &offset.from {
        None => return Some(("now.unix".into(), 0)),
        Some(ValueSource::Input(name)) => {
            let day = fixture.day_of_input(name)?;
            return Some(match times::is_relative(&fixture.inputs[name]) {
                true => ("now.date".into(), day - times::midnight(fixture.now)),
                false => (day.to_string(), 0),
            });
        }
        Some(ValueSource::From(term)) => term,
        Some(_) => return None,
    };
    let column = json!(term.column);
    if term.row == write.template.name {
        let side = if fixture.writer(term).is_some() {
            "after"
        } else {
            "before"
        };
        return Some((format!("c.{side}[{column}]"), 0));
    }
    let row = &fixture.rows[fixture.find(&term.row)?];
    Some(match row.is_real && !fixture.job.picks {
        true => (json!(text_of(&fixture.get_present(term)?)).to_string(), 0),
        false => (format!("{}[{column}]", row.name), 0),
    })
}
