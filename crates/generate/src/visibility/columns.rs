//! Chooses the columns that give markers in both tenants' rows.

use super::pick::{Candidate, POOL};
use super::values::Kind;

/// The `secret` columns of each side, and how many rows of each have them. The other side's include the
/// principal's: otherwise a control could be met by a column whose leak would not be seen.
pub fn common_columns(own: &[Candidate], other: &[Candidate]) -> Option<([Vec<String>; 2], usize)> {
    let holders = |side: &[Candidate], columns: &[String]| {
        side.iter().filter(|it| it.has_all(columns)).count()
    };
    let kinds =
        |takes_guessable: bool| move |kind| takes_guessable || !matches!(kind, Kind::Guessable(_));
    let mut best: Option<(_, Vec<String>, usize)> = None;
    for (a, b) in own.iter().flat_map(|a| other.iter().map(move |b| (a, b))) {
        for takes_guessable in [false, true] {
            let columns = &a.columns(kinds(takes_guessable)) & &b.columns(kinds(takes_guessable));
            let count =
                |is_wanted: fn(Kind) -> bool| a.columns(is_wanted).intersection(&columns).count();
            let (texts, telling) = (count(|it| it == Kind::Text), count(|it| it != Kind::Id));
            let columns = Vec::from_iter(columns.into_iter().cloned());
            let rows = holders(own, &columns).min(holders(other, &columns));
            // A race needs two rows on each side.
            let score = (texts > 0, rows > 1, telling, rows.min(POOL), columns.len());
            let is_usable = telling > 0 && (!takes_guessable || rows >= POOL);
            if is_usable && best.as_ref().is_none_or(|(known, ..)| score > *known) {
                best = Some((score, columns, rows));
            }
        }
    }
    let (_, columns, rows) = best?;
    let pool = Vec::from_iter(other.iter().filter(|it| it.has_all(&columns)).take(POOL));
    let each = pool.iter().map(|it| it.columns(kinds(pool.len() == POOL)));
    let of_other = each
        .reduce(|all, it| &all & &it)?
        .into_iter()
        .cloned()
        .collect();
    Some(([columns, of_other], rows))
}
