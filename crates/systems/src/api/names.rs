//! What the names of calls and fields say.

pub(crate) use rigorrun_judge::words::split as words;

const READING_VERBS: &str = "list get search find fetch read query show all index browse";

/// A name without case or punctuation, so that `next_page` and `nextPage` are one.
pub(super) fn plain(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// Whether a name is one of these, which are plain and parted by spaces.
pub(crate) fn among(name: &str, names: &str) -> bool {
    let name = plain(name);
    names.split(' ').any(|known| known == name)
}

pub(super) fn has_reading_verb(call: &str) -> bool {
    words(call).iter().any(|word| among(word, READING_VERBS))
}

/// What a call reads.
pub(super) fn subject(call: &str) -> String {
    let mut words = words(call);
    words.retain(|word| !among(word, READING_VERBS));
    if words.is_empty() {
        return call.to_owned();
    }
    words.join("_")
}

/// What one row of a table might be called, in plain form.
pub(super) fn singulars(table: &str) -> Vec<String> {
    let whole = [plain(table), words(table).pop().unwrap_or_default()];
    let endings = [("ies", "y"), ("es", ""), ("s", ""), ("", "")];
    let forms = |name: String| {
        endings.map(|(plural, one)| name.strip_suffix(plural).map(|stem| format!("{stem}{one}")))
    };
    whole.into_iter().flat_map(forms).flatten().collect()
}
