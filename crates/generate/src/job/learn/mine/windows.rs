//! Mines windows of time, such as a refund within 30 days of delivery, and rows that never overlap.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{Field, Miner, SIGNIFICANT, Tally, chance};
use crate::job::history::ColumnClass;
use crate::job::rules::describe::duration;
use crate::job::rules::{Rule, Term, Test, ValueSource};
use crate::job::times::{self, DAY, HOUR};

/// The lengths that people choose for a window.
const HOURS: [i64; 5] = [1, 2, 4, 6, 12];
const DAYS: [i64; 19] = [
    1, 2, 3, 5, 7, 10, 14, 15, 21, 28, 30, 45, 60, 90, 100, 120, 180, 365, 730,
];

type Series = Vec<Option<i64>>;

/// One end of a window: a column, or the time of the job.
struct End<'m> {
    field: Option<&'m Field<'m>>,
    series: Series,
}

impl End<'_> {
    fn term(&self) -> Option<Term> {
        self.field.map(|it| it.term.clone())
    }

    /// Whether whoever does the job decides it.
    fn is_chosen(&self) -> bool {
        self.field.is_none_or(|it| it.source.is_some())
    }

    fn is_date(&self) -> bool {
        self.series.iter().flatten().all(|it| it % DAY == 0)
    }
}

fn series(values: &[Option<&Value>]) -> Series {
    values.iter().map(|it| times::seconds((*it)?)).collect()
}

impl Miner<'_> {
    pub(super) fn window_rules(&self) -> Vec<Rule> {
        let is_end = |it: &&Field| {
            it.class == ColumnClass::Time
                && !self.related.is_log(it.member)
                && match it.source {
                    Some(source) => self.is_asked_for(source),
                    None => {
                        let taught = &self.related.members[it.member].row[&it.term.column];
                        self.is_existing(it.member) && times::seconds(taught).is_some()
                    }
                }
        };
        let mut ends = Vec::from_iter(self.fields.iter().filter(is_end).map(|field| End {
            field: Some(field),
            series: series(&field.values),
        }));
        let clocks = self
            .fields
            .iter()
            .filter(|it| it.source == Some(&ValueSource::Now));
        ends.extend(clocks.min_by_key(|it| it.distance).map(|it| End {
            field: None,
            series: series(&it.values),
        }));
        // The times of one row go together, so only its sharpest limit in each direction is kept.
        let mut best = BTreeMap::<_, Rule>::new();
        for (time, of) in ends.iter().flat_map(|a| ends.iter().map(move |b| (a, b))) {
            let is_pair = !std::ptr::eq(time, of) && (time.is_chosen() || of.is_chosen());
            if let Some(rule) = is_pair.then(|| self.window(time, of)).flatten() {
                let [time, of] = [time, of].map(|it| it.field.map(|it| it.member));
                let is_order = matches!(rule.test, Test::Within { seconds: ..=0, .. });
                let known = best.entry((time, of, is_order)).or_insert(rule.clone());
                if rule.surprise > known.surprise {
                    *known = rule;
                }
            }
        }
        best.into_values().collect()
    }

    fn is_asked_for(&self, source: &ValueSource) -> bool {
        match source {
            ValueSource::Input(_) => true,
            ValueSource::Offset(it) => matches!(it.from, Some(ValueSource::Input(_))),
            _ => false,
        }
    }

    /// The limit on how much later `time` is than `of`, if history runs up against one.
    fn window(&self, time: &End, of: &End) -> Option<Rule> {
        // A day counts in full, so a job late on the 30th day is still within 30 days of a date.
        let by_day = time.is_date() || of.is_date();
        let gap = |a: i64, b: i64| match by_day {
            true => times::midnight(a) - times::midnight(b),
            false => a - b,
        };
        let gaps = time.series.iter().zip(&of.series);
        let gaps = Vec::from_iter(gaps.map(|(a, b)| Some(gap((*a)?, (*b)?))));
        let mut sorted = Vec::from_iter(gaps.iter().flatten().copied());
        sorted.sort();
        let lengths =
            (HOURS.iter().map(|it| it * HOUR).filter(|_| !by_day)).chain(DAYS.map(|it| it * DAY));
        let limits = lengths.flat_map(|it| [it, -it]).chain([0]);
        let judged = limits.filter_map(|limit| {
            let tally = Tally::of(gaps.iter().map(|it| Some((*it)? <= limit)));
            let inside = &sorted[..sorted.partition_point(|it| *it <= limit)];
            let sharpness = match limit {
                _ if !tally.holds() => return None,
                0 if self.can_be_either(time, of) => f64::MAX,
                0 => return None,
                _ => sharpness(inside, tally.violations.len(), limit, by_day)?,
            };
            let share = chance::when_shuffled(&time.series, &of.series, |a, b| gap(a, b) <= limit);
            let surprise = tally.surprise(share).min(sharpness);
            (surprise >= SIGNIFICANT).then(|| (limit, tally, surprise, inside[inside.len() - 1]))
        });
        let rank = |it: &(i64, Tally, f64, i64)| (it.0 >= 0, it.1.violations.len(), it.0);
        let (seconds, tally, surprise, nearest) = judged.min_by_key(rank)?;
        let test = Test::Within {
            time: time.term(),
            of: of.term(),
            seconds,
        };
        let remark = match seconds {
            0 => String::new(),
            _ => format!("; the nearest to the limit was {}", duration(nearest)),
        };
        Some(self.rule(test, &tally, surprise, &remark))
    }

    /// That an order was placed before it was refunded is no rule. So the order of two times counts
    /// only if the ticket decides it, or if the column is on both sides of the present.
    fn can_be_either(&self, time: &End, of: &End) -> bool {
        let field = match (time.field, of.field) {
            (Some(a), Some(b)) => return a.source.is_some() && b.source.is_some(),
            (Some(field), None) | (None, Some(field)) => field,
            (None, None) => return false,
        };
        let rows = self.related.history.rows(field.table);
        let all = rows
            .iter()
            .filter_map(|it| times::seconds(it.get(&field.term.column)?));
        let (ahead, past): (Vec<_>, Vec<_>) = all.partition(|it| *it > self.related.done_at + DAY);
        // A time that the ticket gives is expected to lie ahead of the job, and to pass later.
        ahead.len().min(past.len()) * 20 >= rows.len() || field.source.is_some()
    }

    /// For a new row with a start and an end: the links for which no two such rows overlap.
    pub(super) fn overlap_rules(&self) -> Vec<Rule> {
        let own = self
            .fields
            .iter()
            .filter(|it| it.member == self.related.main_row);
        let own = Vec::from_iter(own.filter(|it| !self.is_existing(it.member)));
        let row = self.related.members[self.related.main_row].row;
        let is_planned = |it: &&&Field| {
            it.class == ColumnClass::Time
                && !matches!(
                    it.source,
                    None | Some(ValueSource::Now | ValueSource::Clock)
                )
        };
        let mut planned = Vec::from_iter(own.iter().filter(is_planned));
        planned.sort_by_key(|it| times::seconds(&row[&it.term.column]));
        let [start, .., end] = planned[..] else {
            return Vec::new();
        };
        let spans = series(&start.values).into_iter().zip(series(&end.values));
        let spans = spans.zip(self.unchanged_since());
        let spans =
            Vec::from_iter(spans.map(|((start, end), is_live)| start.zip(end).filter(|_| is_live)));
        let rule = |link: &&Field| {
            let tally = overlaps(&spans, &link.values);
            let count = link.values.len();
            let shuffled = (1..=5).map(|round| {
                let draw =
                    |at: usize| link.values[chance::draw((at + round * count) as u64, count)];
                overlaps(&spans, &Vec::from_iter((0..count).map(draw)))
                    .violations
                    .len()
            });
            let share = shuffled.sum::<usize>() as f64 / (5 * tally.total.max(1)) as f64;
            let test = Test::NoOverlap {
                row: link.term.row.clone(),
                per: link.term.column.clone(),
                start: start.term.column.clone(),
                end: end.term.column.clone(),
            };
            let surprise = tally.surprise(share);
            (surprise >= SIGNIFICANT - 1.0).then(|| self.rule(test, &tally, surprise, ""))
        };
        let links = own
            .iter()
            .filter(|it| it.target.is_some() && it.source.is_some_and(ValueSource::is_supplied));
        links.filter_map(rule).collect()
    }
}

/// How surprising it is that the sorted gaps stop at `limit`, if they are still frequent there.
/// Gaps that just thin out have no limit.
fn sharpness(inside: &[i64], beyond: usize, limit: i64, by_day: bool) -> Option<f64> {
    let (&least, &most) = inside.first().zip(inside.last())?;
    let width = ((limit - least) / 5).max(if by_day { DAY } else { 1 });
    let near = inside.len() - inside.partition_point(|it| *it <= limit - width);
    let is_frequent = near * 10 >= inside.len() && near >= 6 * beyond;
    let is_reached = (limit < 0 || 2 * most > limit)
        && (limit - most) as f64 <= 4.0 * width as f64 / near.max(1) as f64;
    // Without a limit, as many would lie just beyond it. A notice period has only its own length.
    let room = if limit < 0 { width.min(-limit) } else { width };
    (is_frequent && is_reached).then(|| near as f64 * room as f64 / width as f64 * 2f64.ln())
}

/// Whether each span is clear of those in its group that start earlier. One may start as another ends.
fn overlaps(spans: &[Option<(i64, i64)>], groups: &[Option<&Value>]) -> Tally {
    let mut order = Vec::from_iter(0..spans.len());
    order.sort_by_key(|&at| spans[at]);
    let (mut busy_until, mut outcomes) = (HashMap::new(), vec![None; spans.len()]);
    for at in order {
        if let Some(((start, end), group)) = spans[at].zip(groups[at]) {
            let until = busy_until.entry(group).or_insert(i64::MIN);
            outcomes[at] = Some(start >= *until);
            *until = end.max(*until);
        }
    }
    Tally::of(outcomes.into_iter())
}
