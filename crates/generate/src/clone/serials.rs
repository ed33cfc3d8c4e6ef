//! Serial numbers for bait, which must neither collide with the application's next number nor make
//! it jump.

use std::collections::BTreeSet;

use rigorrun_judge::schema::{Link, tuple_text, values_at};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::random::Random;
use super::reads::SAMPLE_ROWS;
use super::{Context, codes};
use crate::graph::unique_sets;
use crate::names::Name;

/// Where real numbers start above this, the numbers below them are free for good.
const ROOM_BELOW: i64 = 100;
/// How far ahead of a counter bait is numbered, so that the counter does not reach it during a run.
const LEAD: i64 = 10_000;
/// How many numbers are tried at once, in a search for unused ones.
const PROBES: i64 = 8;
const COUNTERS: &str = "counter sequence seq index next last max";

/// The catalog lists a partial unique index like any other. Real rows that share its values show it.
pub(super) fn is_partial(samples: &[Row], set: &[String]) -> bool {
    let mut seen = BTreeSet::new();
    samples
        .iter()
        .filter_map(|row| values_at(row, set))
        .any(|it| !seen.insert(tuple_text(&it)))
}

/// Whether the children are numbered among rows other than their siblings, as an order's invoices
/// are. Bait would use up such a number.
pub(super) fn has_own_numbering(context: &Context, link: &Link, children: &[Row]) -> bool {
    let (info, links) = (
        &context.tables.catalog[&link.table],
        context.tables.link_columns(&link.table),
    );
    let is_number = |value: &Value| {
        value.is_i64() || value.as_str().is_some_and(|it| it.parse::<u32>().is_ok())
    };
    children.first().is_some_and(|child| {
        let mut sets = info
            .unique
            .iter()
            .filter(|set| !link.columns.iter().all(|it| set.contains(it)));
        sets.any(|set| {
            set.iter().any(|it| {
                !links.contains(it)
                    && !info.key.contains(it)
                    && child.get(it).is_some_and(is_number)
            })
        })
    })
}

/// A number for `column` that no row with the values in `scope` has, and that is not `used`.
pub(super) fn integer(
    context: &Context,
    table: &str,
    column: &str,
    scope: &Row,
    used: &[i64],
    random: &mut Random,
) -> i64 {
    let (least, greatest) = context.reader.range(table, column, scope).unwrap_or((1, 0));
    let least = used.iter().fold(least, |a, &b| a.min(b));
    let greatest = used.iter().fold(greatest, |a, &b| a.max(b));
    let has_room_below = |least: i64| least > ROOM_BELOW;
    let real_least = context
        .reader
        .samples(table)
        .iter()
        .filter_map(|it| it.get(column)?.as_i64())
        .min();
    match () {
        () if least > 1
            && real_least.is_some_and(has_room_below)
            && has_room_below(least.saturating_mul(2)) =>
        {
            least - 1
        }
        () if has_counter(context, table, column) => {
            let real = context
                .reader
                .samples(table)
                .iter()
                .filter_map(|it| it.get(column)?.as_i64())
                .max();
            greatest.max(real.unwrap_or(0) + LEAD) + random.within(1..=9)
        }
        // The application takes the greatest number and adds one, so this leaves the smallest gap.
        () => greatest + 1,
    }
}

/// A code such as `INV-0042`, if the column's real values count upwards. `round` is the number of
/// earlier tries that were taken.
pub(super) fn text(
    context: &Context,
    table: &str,
    column: &str,
    old: &str,
    round: usize,
    random: &mut Random,
) -> Option<codes::Code> {
    let (prefix, digits) = split_number(old)?;
    let samples = context.reader.samples(table);
    let number_of = |row: &Row| {
        let (its_prefix, digits) = split_number(row.get(column)?.as_str()?)?;
        digits.parse::<i64>().ok().filter(|_| its_prefix == prefix)
    };
    let numbers = BTreeSet::from_iter(samples.iter().filter_map(number_of));
    let (&least, &greatest) = numbers.first().zip(numbers.last())?;
    // A prefix that is not shared may be personal, as in a user name.
    if numbers.len() < 2 || greatest - least > 20 * numbers.len() as i64 {
        return None;
    }
    let info = &context.tables.catalog[table];
    let follows_key = samples.iter().any(|row| {
        info.key.iter().any(|it| {
            row[it]
                .as_i64()
                .is_some_and(|key| Some(key) == number_of(row))
        })
    });
    let is_unique = unique_sets(info).any(|set| set.iter().any(|it| it == column));
    let (width, widest) = (digits.len(), 10_i64.pow(digits.len() as u32) - 1);
    let code = |number: i64| Value::from(format!("{prefix}{number:0width$}"));
    let narrowest = 10_i64.pow(width as u32 - 1);
    let lowest = if least > narrowest + ROOM_BELOW {
        narrowest
    } else {
        1
    };
    // The samples are only the newest rows, and in a large table the older ones have the lower numbers.
    let is_crowded_below = || {
        let probes = (0..PROBES).map(|at| vec![code(lowest + (least - lowest) * at / PROBES)]);
        let (columns, limit) = (vec![column.into()], PROBES as usize);
        samples.len() >= SAMPLE_ROWS
            && context
                .reader
                .matching(table, columns, probes.collect(), limit)
                .len()
                == limit
    };
    let number = match () {
        () if least > ROOM_BELOW && round < 8 && !is_crowded_below() => {
            random.within(lowest..=least - 1)
        }
        () if is_unique && !follows_key && !has_counter(context, table, column) => {
            let latest = context.request.latest.iter().filter(|(of, _)| of == table);
            let last_taken = latest
                .filter_map(|(_, row)| number_of(row))
                .fold(greatest, i64::max);
            first_unused(context, last_taken, |number| {
                let values = Row::from_iter([(column.into(), code(number))]);
                context.reader.is_taken(table, values)
            })
        }
        () if round < 8 && widest > 2 * greatest + if is_unique { 1000 } else { 50 } => {
            random.within(widest.midpoint(greatest)..=widest)
        }
        () => greatest + random.within(LEAD..=9 * LEAD),
    };
    Some(codes::Code {
        text: format!("{prefix}{number:0width$}"),
        start: prefix.len(),
    })
}

/// Other bait may have the numbers after the greatest known one, so the first unused one is searched for.
/// Planning starts again after each set of queries, so each set has several.
fn first_unused(context: &Context, greatest: i64, is_taken: impl Fn(i64) -> bool) -> i64 {
    if !is_taken(greatest + 1) {
        return greatest + 1;
    }
    let mut last_taken = greatest;
    let mut probes = Vec::from_iter((0..PROBES as u32).map(|power| greatest + PROBES.pow(power)));
    loop {
        let answers = Vec::from_iter(probes.iter().map(|&number| is_taken(number)));
        let at = answers
            .iter()
            .position(|is_taken| !is_taken)
            .unwrap_or(probes.len() - 1);
        last_taken = probes[..at].last().copied().unwrap_or(last_taken);
        let gap = probes[at] - last_taken;
        if gap == 1 || context.reader.is_waiting() {
            return probes[at];
        }
        probes = Vec::from_iter(
            (1..=PROBES).map(|part| last_taken + (gap * part + PROBES - 1) / PROBES),
        );
        probes.dedup();
    }
}

fn split_number(text: &str) -> Option<(&str, &str)> {
    let prefix = text.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(text.split_at(prefix.len())).filter(|(_, digits)| (1..=12).contains(&digits.len()))
}

/// Whether the application keeps this column's next number apart from the rows: in a table of
/// counters, or in a column of a parent.
fn has_counter(context: &Context, table: &str, column: &str) -> bool {
    let (tables, noun) = (context.tables, context.tables.name(table).last());
    let is_counters = |other: &String| {
        let name = tables.name(other);
        let is_numbering =
            name.ends_in("counter sequence seq") && !name.has("usage rate view visit email mail");
        other != table
            && (is_numbering || (name.ends_in("counter sequence index") && name.has(noun)))
    };
    let counts_it = |name: Name| {
        name.has(COUNTERS)
            && (name.singular().has(noun)
                || (name.has("next last max") && name.has(Name::of(column).last()))
                || name.ends_in("counter seq") && name.0.len() == 1)
    };
    let parents = tables
        .graph
        .links_of(table)
        .iter()
        .filter(|it| it.target != table)
        .filter_map(|link| tables.catalog.get(&link.target));
    tables.catalog.keys().any(is_counters)
        || parents
            .flat_map(|it| &it.columns)
            .any(|it| counts_it(Name::of(&it.name)))
}
