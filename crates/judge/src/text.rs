//! Counts and lists for use in sentences.

use std::fmt::Display;

/// "1 row" or "2 rows". Only for nouns whose plural adds an "s".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b, c", or "a, b and 3 more" when there are more than `max` items.
pub fn listed(items: impl IntoIterator<Item = impl Display>, max: usize) -> String {
    let mut items = items.into_iter();
    let shown = Vec::from_iter(items.by_ref().take(max).map(|item| item.to_string()));
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "a, b or c", with `conjunction` before the last item.
pub fn joined(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} {conjunction} {last}", items.join(", ")),
        only => only.unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_of_one_is_singular() {
        let counts = [0, 1, 2].map(|count| counted(count, "row"));
        assert_eq!(counts, ["0 rows", "1 row", "2 rows"]);
    }

    #[test]
    fn a_list_is_cut_only_past_its_limit() {
        assert_eq!(listed(1..=2, 2), "1, 2");
        assert_eq!(listed(1..=5, 2), "1, 2 and 3 more");
    }

    #[test]
    fn the_conjunction_comes_before_the_last_of_several_items() {
        let lists = [0, 1, 2, 3].map(|length| joined(0..length, "or"));
        assert_eq!(lists, ["", "0", "0 or 1", "0, 1 or 2"]);
    }
}
