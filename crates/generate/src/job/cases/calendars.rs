//! Finds the rows whose time a job books, such as a doctor or a room. On a real one, the ticket's slot
//! may be taken by a real booking or by another case, and an agent is right to refuse it.

use std::collections::BTreeMap;

use rigorrun_judge::value::text_of;

use super::layout::Layout;
use super::values::distinguishing_state;
use crate::clone::Kind;
use crate::job::rules::Write;
use crate::job::times;
use crate::samples;

/// The shared kinds of row that hold one booking at a time.
const PLACES: &str = "room venue location";

/// Their positions in the fixture's rows.
pub(super) fn booked_rows(layout: &Layout) -> Vec<usize> {
    let (fixture, tables, mut booked) = (layout.fixture, layout.system.tables(), Vec::new());
    for write in fixture
        .writes
        .iter()
        .filter(|it| it.is_required() && !it.is_log)
    {
        let Some(span) = span(layout, write) else {
            continue;
        };
        for (column, to) in &write.template.links {
            let Some(at) = layout.position(&to.row) else {
                continue;
            };
            let table = layout.table(at);
            let can_be_booked = match tables.kind(table) {
                Kind::Other => true,
                Kind::Shared => tables.name(table).ends_in(PLACES),
                _ => false,
            };
            // A parent that is the only one in its state, such as a draft schedule, can have no copy.
            let mut links = layout.links[at].iter();
            if can_be_booked
                && tables.forbidden(table).is_none()
                && links.all(|it| distinguishing_state(layout, at, &it.column).is_none())
                && rarely_overlap(layout, &write.template.table, column, span)
            {
                booked.push(at);
            }
        }
    }
    booked
}

/// The columns of the start and the end that the ticket gives. A lone date, such as a deadline, is none.
fn span<'a>(layout: &Layout, write: &Write<'a>) -> Option<[&'a str; 2]> {
    let fixture = layout.fixture;
    let planned = write
        .values
        .iter()
        .filter(|it| fixture.is_on_a_day(it.source));
    let mut times = Vec::from_iter(planned.filter_map(|it| {
        let value = times::filled(&fixture.sample(write, it)?, fixture.now);
        Some((times::seconds(&value)?, it.column, times::is_date(&value)))
    }));
    times.sort();
    match times[..] {
        [] | [(_, _, true)] => None,
        [(_, only, _)] => Some([only, only]),
        [(_, start, _), .., (_, end, _)] => Some([start, end]),
    }
}

/// Among the real rows with one parent. A cancelled booking may overlap the one that took its slot.
fn rarely_overlap(layout: &Layout, table: &str, parent: &str, span: [&str; 2]) -> bool {
    let mut calendars = BTreeMap::<_, Vec<_>>::new();
    for row in samples::rows(layout.system.samples, table) {
        let [start, end] = span.map(|it| times::seconds(samples::cell(row, it)?));
        if let Some((parent, span)) = samples::cell(row, parent).zip(start.zip(end)) {
            calendars.entry(text_of(parent)).or_default().push(span);
        }
    }
    let (mut overlaps, mut all) = (0, 0);
    for spans in calendars.values_mut() {
        spans.sort();
        let pairs = spans.windows(2);
        all += pairs.len();
        overlaps += pairs
            .filter(|it| it[1].0 < it[0].1 || it[1].0 == it[0].0)
            .count();
    }
    overlaps * 5 <= all
}
