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

/// The name of its rows.
pub(super) fn table(operation: &Operation) -> String {
    table_at(&operation.name, &operation.label)
}

/// From the end of the path, where the call's own name only adds words to that: `issues` for
/// `issueSearchIssues`.
fn table_at(call: &str, path: &str) -> String {
    let name = table_for(call, path);
    let own = words(&name);
    let is_in_name = |word: &String| own.iter().any(|it| is_same_noun(it, word));
    let end = path.rsplit('}').next().unwrap_or_default();
    let mut of_path = Vec::from_iter(fixed_parts(end).into_iter().flat_map(words));
    let names_its_rows = of_path.last().is_some_and(is_in_name);
    of_path.retain(is_in_name);
    match names_its_rows && (of_path.len() < own.len() || own.len() == 1) {
        true => of_path.join("_"),
        false => name,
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

#[cfg(test)]
mod tests {
    use super::table_at;

    #[test]
    fn a_table_is_named_by_the_words_that_its_call_and_its_path_share() {
        for (call, path, table) in [
            ("list_orders_orders_get", "/orders", "orders"),
            ("index_admin_orders_get", "/admin/orders", "admin_orders"),
            ("index_orders_open_get", "/orders/open", "orders_open"),
            (
                "index_api_v1_order_items__get",
                "/api/v1/order-items/",
                "order_items",
            ),
            (
                "notes_orders__order_id__notes_get",
                "/orders/{order_id}/notes",
                "notes",
            ),
            ("api_v2_loans_list", "/api/v2/loans/", "loans"),
            ("orders_notes_list", "/orders/{order_pk}/notes/", "notes"),
            ("issueSearchIssues", "/repos/issues/search", "issues"),
            ("contactList", "/accounts/{id}/contacts", "contacts"),
            ("listOpenOrders", "/orders/open", "open_orders"),
            ("list_notes", "", "notes"),
        ] {
            assert_eq!(table_at(call, path), table);
        }
    }
}
