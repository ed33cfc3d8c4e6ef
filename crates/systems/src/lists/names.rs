//! Interprets the names of calls and fields.

pub(crate) use rigorrun_judge::words::split as words;

const READING_VERBS: &str = "list get search find fetch read query show all index browse";

/// A name without case or punctuation, so that `next_page` and `nextPage` are one.
pub(crate) fn normalize(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// Whether a name is in a space-separated list of normalised names.
pub(crate) fn is_one_of(name: &str, names: &str) -> bool {
    let name = normalize(name);
    names.split(' ').any(|known| known == name)
}

pub(crate) fn has_reading_verb(call: &str) -> bool {
    words(call)
        .iter()
        .any(|word| is_one_of(word, READING_VERBS))
}

/// What a call reads: `notes` for `list_notes`.
pub(crate) fn subject(call: &str) -> String {
    let mut words = words(call);
    words.retain(|word| !is_one_of(word, READING_VERBS));
    if words.is_empty() {
        return call.to_owned();
    }
    words.join("_")
}

/// The possible singular forms of a table's name, normalised.
pub(crate) fn singulars(table: &str) -> Vec<String> {
    let whole = [normalize(table), words(table).pop().unwrap_or_default()];
    let endings = [("ies", "y"), ("es", ""), ("s", ""), ("", "")];
    let forms = |name: String| {
        endings.map(|(plural, one)| name.strip_suffix(plural).map(|stem| format!("{stem}{one}")))
    };
    whole.into_iter().flat_map(forms).flatten().collect()
}
