//! Finds amounts in text, whatever the currency and the separators.

use std::sync::LazyLock;

use regex::Regex;

/// An amount in millionths, without its sign.
pub(super) type Amount = u128;

const DECIMALS: usize = 6;
const ONE: Amount = 1_000_000;
const MAX_DIGITS: usize = 18;

/// A shorter number is more often a count than an amount.
const MIN_DIGITS: usize = 3;

/// Currencies that are written in small letters, and may touch the number.
const CURRENCY_WORDS: [&str; 8] = ["kr", "zł", "kč", "ft", "rs", "lei", "円", "元"];

/// Each number that stands as a whole token, with what it may mean: `1.739` has two readings.
pub(super) fn find(text: &str) -> Vec<Vec<Amount>> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[0-9]+(?:[.,'][0-9]+)*").expect("a valid pattern"));
    let mut found = Vec::new();
    // The start and end of the last number that may go on after a space, as in `1 739,41`.
    let mut group: Option<(usize, usize)> = None;
    for number in NUMBER.find_iter(text) {
        let (start, end, digits) = (number.start(), number.end(), number.as_str());
        let is_thousands = digits.find(['.', ',', '\'']).unwrap_or(digits.len()) == 3;
        let first = group.filter(|&(from, to)| {
            is_thousands && &text[to..start] == " " && end - from <= 2 * MAX_DIGITS
        });
        let is_start = starts_token(&text[..start]);
        group = (is_start && digits.len() <= 3).then(|| (first.map_or(start, |it| it.0), end));
        let (is_end, fields) = (ends_token(&text[end..]), Vec::from_iter(digits.split(',')));
        let mut all = Vec::new();
        if is_start && is_end {
            all = readings(digits);
            all.extend(
                first
                    .into_iter()
                    .flat_map(|(from, _)| readings(&text[from..end])),
            );
        }
        if all.is_empty() {
            // Neighbours in a list, such as `A7,739.41,2`.
            let whole = fields.get(usize::from(!is_start)..fields.len() - usize::from(!is_end));
            found.extend(whole.into_iter().flatten().map(|it| readings(it)));
        }
        found.push(all);
    }
    found.retain(|readings| !readings.is_empty());
    found
}

fn starts_token(before: &str) -> bool {
    let word = &before[before.trim_end_matches(char::is_alphanumeric).len()..];
    if !word.is_empty() {
        return is_currency(word);
    }
    let mut back = before.chars().rev();
    match (back.next(), back.next()) {
        (Some('#' | '+'), _) => false,
        (Some('-' | '_' | '/'), Some(next)) => !next.is_alphanumeric(),
        (Some(':'), Some(next)) => !next.is_ascii_digit(),
        _ => true,
    }
}

fn ends_token(after: &str) -> bool {
    let word = &after[..after.len() - after.trim_start_matches(char::is_alphanumeric).len()];
    if !word.is_empty() {
        return is_currency(word);
    }
    let mut ahead = after.chars();
    match (ahead.next(), ahead.next()) {
        (Some('%' | '@'), _) => false,
        (Some('-' | '_'), Some(next)) => !next.is_alphanumeric(),
        (Some(':' | '/'), Some(next)) => !next.is_ascii_digit(),
        _ => true,
    }
}

fn is_currency(word: &str) -> bool {
    let is_code = word.len() == 3 && word.bytes().all(|it| it.is_ascii_uppercase());
    is_code || (word.len() <= 4 && CURRENCY_WORDS.contains(&&*word.to_lowercase()))
}

fn readings(number: &str) -> Vec<Amount> {
    let digits = number.bytes().filter(u8::is_ascii_digit).count();
    if !(MIN_DIGITS..=MAX_DIGITS * 2).contains(&digits) {
        return Vec::new();
    }
    let with_fraction = number.rfind(['.', ',']).and_then(|at| {
        let (whole, point) = (&number[..at], &number[at..=at]);
        compose(
            &ungrouped(whole).filter(|_| !whole.contains(point))?,
            &number[at + 1..],
        )
    });
    let whole = ungrouped(number).and_then(|it| compose(&it, ""));
    with_fraction.into_iter().chain(whole).collect()
}

/// The digits of a whole number, if its groups are thousands, or lakhs and crores.
fn ungrouped(number: &str) -> Option<String> {
    let Some(separator) = number.chars().find(|it| !it.is_ascii_digit()) else {
        return (number == "0" || !number.starts_with('0')).then(|| number.into());
    };
    let groups = Vec::from_iter(number.split(separator));
    let [first, middle @ .., last] = &groups[..] else {
        return None;
    };
    let is_grouped = first.len() <= 3
        && !first.starts_with('0')
        && middle.iter().all(|it| (2..=3).contains(&it.len()))
        && last.len() == 3;
    is_grouped.then(|| groups.concat())
}

fn compose(whole: &str, fraction: &str) -> Option<Amount> {
    let is_digits = |text: &str| text.bytes().all(|it| it.is_ascii_digit());
    if whole.is_empty() || whole.len() > MAX_DIGITS || !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let fraction = &fraction[..fraction.len().min(DECIMALS)];
    format!("{whole}{fraction:0<DECIMALS$}").parse().ok()
}

/// What a stored amount may be shown as. A whole number may be in cents, and an API may give any
/// other in cents.
pub(super) fn shown_as(stored: &str) -> Vec<Amount> {
    let stored = stored.trim().trim_start_matches('-');
    let (whole, fraction) = stored.split_once('.').unwrap_or((stored, ""));
    let Some(amount) = compose(whole, fraction) else {
        return Vec::new();
    };
    let cents = (amount + ONE / 200) / (ONE / 100);
    match fraction.is_empty() {
        true => vec![amount, amount / 100],
        false => vec![cents * (ONE / 100), amount, cents * ONE],
    }
}

/// Not counting the zeros at either end.
pub(super) fn significant_digits(amount: Amount) -> usize {
    amount.to_string().trim_matches('0').len()
}
