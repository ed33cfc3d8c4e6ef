//! A ticket before it is sent, with words in place of the values that each attempt makes.

use rigorrun_generate::boundary::ROW;
use rigorrun_judge::case::{Case, FRESH_KINDS, Step};
use rigorrun_judge::value::{Row, lookup, text_of};

/// `value` gives a placeholder's value, from the names before and after its first dot.
fn replace(text: &str, value: &dyn Fn(&str, &str) -> String) -> String {
    let mut pieces = text.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let found = piece.split_once("}}").and_then(|(name, rest)| {
            let is_name = name
                .trim()
                .chars()
                .all(|c| c.is_alphanumeric() || "._-".contains(c));
            Some((name.trim().split_once('.').filter(|_| is_name)?, rest))
        });
        match found {
            Some(((owner, field), rest)) => filled.extend([&value(owner, field), rest]),
            None => filled.extend(["{{", piece]),
        }
    }
    filled
}

fn describe(owner: &str, field: &str) -> String {
    let spaced = |name: &str| name.replace(['_', '.'], " ");
    match owner {
        "now" => "‹the current time›".into(),
        "fresh" | "marker" => format!("‹a made-up {}›", spaced(field)),
        _ if FRESH_KINDS.contains(&owner) => format!("‹a made-up {owner}›"),
        ROW => format!("‹its {}›", spaced(field)),
        _ => format!("‹{}'s {}›", spaced(owner), spaced(field)),
    }
}

/// "Cancel order {{order.reference}}." becomes "Cancel order ‹order's reference›."
pub fn in_words(text: &str) -> String {
    replace(text, &describe)
}

/// Like `in_words`, for an operation's request, with the values of its record if there is one.
pub(crate) fn about(say: &str, record: Option<&Row>) -> String {
    replace(say, &|owner, field| {
        let value = record
            .filter(|_| owner == ROW)
            .and_then(|it| lookup(it, field));
        value.map_or_else(|| describe(owner, field), text_of)
    })
}

/// Like `in_words`, with the values of the rows that the case inserts, which often hold the ticket's text.
pub fn of_case(case: &Case, text: &str) -> String {
    replace(text, &|owner, field| {
        let inserted = case.arrange.iter().find_map(|it| match &it.step {
            Step::Insert { row, .. } if it.name.as_deref() == Some(owner) => lookup(row, field),
            _ => None,
        });
        inserted.map_or_else(|| describe(owner, field), |it| in_words(&text_of(it)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_placeholders_become_words() {
        for (text, words) in [
            ("Order {{ order.short_ref }}.", "Order ‹order's short ref›."),
            ("{{row.id}}, {{fresh.title}}", "‹its id›, ‹a made-up title›"),
            (
                "{{code.a}} {{now.iso}}",
                "‹a made-up code› ‹the current time›",
            ),
            ("{{name}} {{a. b}} {{a.b", "{{name}} {{a. b}} {{a.b"),
        ] {
            assert_eq!(in_words(text), words);
        }
    }
}
