//! The paths to try when an error asks for a type of file.

use std::sync::LazyLock;

use regex::Regex;

use super::values::{UNUSED_PATH, ValuePool, distinct};
use crate::sandbox::{WORD, WORK};

const MAX_TYPES: usize = 4;

/// The extensions that an error names on their own, as in "(.xlsx, .xlsm)" or "a PDF file".
fn asked_for(error: &str) -> Vec<String> {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        let dotted = r#"(?:^|[\s(\['"`*,|])\.([a-z][a-z0-9]{1,7})\b"#;
        let named = r"\b(pdf|png|jpe?g|svg|csv|json|ya?ml|xml|html|xlsx|docx|pptx|zip)";
        Regex::new(&format!("{dotted}|{named} (?:file|document|image)")).unwrap()
    });
    let error = error.to_lowercase();
    let found = TYPE.captures_iter(&error);
    let found = found.filter_map(|it| Some(format!(".{}", it.get(1).or(it.get(2))?.as_str())));
    distinct(found, MAX_TYPES)
}

pub fn asks_for_a_type(error: &str) -> bool {
    !asked_for(error).is_empty()
}

/// Each with its cost in the search. First come the files of that type that a tool has named. None
/// if `sent` has such a type already, since then the error is about something else.
pub fn paths_for(error: &str, sent: &str, pool: &ValuePool) -> Vec<(usize, String)> {
    let types = asked_for(error);
    let fits = |path: &str| types.iter().any(|it| path.ends_with(it));
    if fits(sent) {
        return Vec::new();
    }
    let known = distinct(pool.texts().filter(|it| fits(it)), 2);
    let known = known.into_iter().map(|path| (0, path.to_owned()));
    let made = types.iter().flat_map(|it| {
        let (usual, unused) = (format!("{WORK}/{WORD}{it}"), format!("{UNUSED_PATH}{it}"));
        [(1, usual), (2, unused)]
    });
    known.chain(made).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_extension_on_its_own_is_a_request() {
        for (error, types) in [
            ("'/work/a.txt' must be Excel (.xlsm, .xlsx).", ".xlsm .xlsx"),
            ("expected *.DOCX", ".docx"),
            ("This is not a PDF file", ".pdf"),
            ("No such file: /work/.git/a.txt. Try again...later", ""),
            ("Invalid JSON at 0.5", ""),
        ] {
            assert_eq!(asked_for(error).join(" "), types, "{error}");
        }
    }
}
