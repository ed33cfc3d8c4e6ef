//! What the words in a name suggest.

/// Verbs whose loss is hard to undo.
const DESTROYS: &str = "cancel clear close deactivate delete destroy disable drop erase purge remove \
    reset revoke suspend truncate unsubscribe void wipe";

const CHANGES: &str = "add apply archive assign book change charge create edit execute grant insert \
    issue mark merge modify move pay place post publish refund reschedule run save send set submit \
    transfer update upload write";

const READS: &str = "check count describe fetch find get list load look lookup query read search \
    show view";

/// In lower case, split at punctuation and at a change of case.
pub(super) fn split(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut was_lower = false;
    for it in text.chars() {
        if was_lower && it.is_uppercase() {
            spaced.push(' ');
        }
        was_lower = it.is_lowercase();
        spaced.extend(it.to_lowercase());
    }
    let words = spaced.split(|it: char| !it.is_alphanumeric());
    words
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

/// `list` is words with spaces between them.
fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// A plural counts too.
pub(super) fn mentions(text: &str, list: &str) -> bool {
    let is_listed =
        |it: &String| is_in(it, list) || is_in(it.strip_suffix('s').unwrap_or(it), list);
    split(text).iter().any(is_listed)
}

pub(super) fn starts_with(text: &str, list: &str) -> bool {
    split(text).first().is_some_and(|it| is_in(it, list))
}

pub(super) fn ends_with(text: &str, list: &str) -> bool {
    split(text).last().is_some_and(|it| is_in(it, list))
}

pub(super) fn destroys(name: &str) -> bool {
    starts_with(name, DESTROYS)
}

pub(super) fn changes(name: &str) -> bool {
    destroys(name) || starts_with(name, CHANGES)
}

pub(super) fn reads(name: &str) -> bool {
    starts_with(name, READS)
}

pub(super) fn is_identifier(name: &str) -> bool {
    ends_with(
        name,
        "id ids uuid key ref reference number no code sku slug email handle token",
    )
}

/// What tells one prompt from another: its first plain words, without the ticket's token.
pub(super) fn fingerprint(prompt: &str, token: &str) -> String {
    let words = prompt.split_whitespace();
    let words = words.map(|it| it.trim_matches(|it: char| !it.is_alphanumeric()));
    let words = words.filter(|it| it.chars().all(char::is_alphabetic) && !it.contains(token));
    Vec::from_iter(words.take(60)).join(" ")
}
