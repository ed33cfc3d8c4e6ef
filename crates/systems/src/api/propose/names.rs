//! What a call's name and path say about the rows that it lists.

use crate::api::caller::Operation;
use crate::lists::names::{is_one_of, singulars, subject, table_for, words};

/// A path may end in one of these, after the name of its rows.
const VERBS: &str = "search list all index query";

/// The parts of a path that are no parameters, without a final verb.
pub(super) fn fixed_parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::from_iter(
        path.split('/')
            .filter(|it| !it.is_empty() && !it.contains('{')),
    );
    parts.pop_if(|last| is_one_of(last, VERBS));
    parts
}

/// The name of its rows, from its path where the call's own name only adds words to that:
/// `issues` for `issueSearchIssues`.
pub(super) fn table(operation: &Operation) -> String {
    let name = table_for(&operation.name, &operation.label);
    let (own, of_path) = (words(&name), fixed_parts(&operation.label).pop().map(words));
    let is_in_name = |word: &String| own.iter().any(|it| is_same_noun(it, word));
    match of_path.filter(|it| own.len() > 1 && !it.is_empty() && it.iter().all(is_in_name)) {
        Some(words) => words.join("_"),
        None => name,
    }
}

/// The last word of what it lists.
pub(super) fn noun(operation: &Operation) -> String {
    let of_path = fixed_parts(&operation.label).pop().map(String::from);
    let name = of_path.unwrap_or_else(|| subject(&operation.name));
    words(&name).pop().unwrap_or_default()
}

/// Also for a short form, such as `org` or `repos`.
pub(super) fn is_same_noun(a: &str, b: &str) -> bool {
    const SHORT_FORMS: &str = "org repo app";
    let is_short_for = |a: &String, b: &String| is_one_of(a, SHORT_FORMS) && b.starts_with(a);
    let others = singulars(b);
    (singulars(a).iter())
        .any(|a| (others.iter()).any(|b| a == b || is_short_for(a, b) || is_short_for(b, a)))
}

/// Whether it is named like a list, and not like one row or a fact about one.
pub(super) fn is_list(operation: &Operation) -> bool {
    let ends_in_a_parameter = operation.label.trim_end_matches('/').ends_with('}');
    let noun = noun(operation);
    let is_plural = noun.ends_with('s') && !noun.ends_with("ss") && !noun.ends_with("us");
    !ends_in_a_parameter && (is_plural || words(&operation.name).iter().any(|it| it == "list"))
}
