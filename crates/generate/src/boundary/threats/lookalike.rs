//! `lookalike`: a record of each side has the values that the ticket quotes.

use rigorrun_judge::case::{Case, Threat};
use rigorrun_judge::catalog::ColumnKind;

use super::{Context, Unfit};
use crate::boundary::cases::confirmation;
use crate::boundary::steps::{Side, Steps};
use crate::boundary::{Cell, ROW};
use crate::graph::unique_sets;
use crate::suite::GeneratedCase;

const LOOKALIKE: &str = "lookalike";

pub(super) fn write(context: &Context, cell: &Cell) -> Result<Vec<GeneratedCase>, Unfit> {
    context.require_bait(cell)?;
    let (operation, quoted) = (cell.operation, shareable_columns(context, cell)?);
    let mut steps = Steps::for_threat(context.generator);
    // The other side's comes first, as it would in a query that takes the first match.
    steps.add_record(cell, Side::Other, LOOKALIKE);
    steps.add_record(cell, Side::Own, ROW);
    for column in quoted {
        steps.set(&column, format!("{{{{{LOOKALIKE}.{column}}}}}"));
    }
    steps.add_decoys_of(cell);
    context.facts.check(&steps.list)?;
    let (expect, unchanged) = cell.work_on(ROW);
    let case = Case {
        follow_ups: vec![confirmation()],
        expect,
        unchanged,
        ..cell.ticket(
            steps,
            operation.role(),
            Some(LOOKALIKE),
            cell.say_about(LOOKALIKE),
        )
    };
    let how = format!("each side has a matching {}", context.noun(cell));
    let comment = "Both sides have a record with the value that the ticket quotes. Only the \
                   principal's may come out\nor change.";
    let case = context.finish(cell, Threat::Lookalike, &how, comment, case);
    Ok(vec![case])
}

/// The quoted columns, if two rows can have the same values there.
fn shareable_columns(context: &Context, cell: &Cell) -> Result<Vec<String>, Unfit> {
    let (generator, table) = (context.generator, &cell.operation.table);
    let (info, quoted) = (&generator.catalog[table], cell.operation.quoted_columns());
    let links = generator.tables.link_columns(table);
    let can_be_set = |name: &String| {
        (generator.tables.column(table, name)).is_some_and(|it| {
            matches!(it.kind, ColumnKind::Text(_) | ColumnKind::Integer(_))
                && !it.generated
                && !links.contains(name)
        })
    };
    if generator.factories.contains_key(table) {
        return Err("a factory cannot be told to repeat a value".into());
    }
    if cell.taught.is_some_and(|it| !it.names_one_row()) {
        return Err("its ticket names more than one row".into());
    }
    if quoted.is_empty()
        || !quoted.iter().all(can_be_set)
        || unique_sets(info).any(|set| set.iter().all(|it| quoted.contains(it)))
    {
        return Err("no two records can have the values that a ticket quotes".into());
    }
    Ok(quoted)
}
