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

/// A name for the table that an operation at `path` fills. FastAPI's default ids end in the path
/// and the method, and Django REST framework's begin with the path.
pub(crate) fn table_for(call: &str, path: &str) -> String {
    let (in_call, in_path) = (normalize(call), normalize(path));
    let is_generated = !in_path.is_empty()
        && (in_call.ends_with(&format!("{in_path}get")) || in_call == format!("{in_path}list"));
    let is_prefix = |segment: &&str| {
        let is_version = |it: &str| it.starts_with(|c: char| c.is_ascii_digit());
        ["", "api", "rest"].contains(segment) || segment.strip_prefix('v').is_some_and(is_version)
    };
    let mut named = Vec::from_iter(path.split('/').filter(|it| !is_prefix(it)).flat_map(words));
    named.retain(|word| !is_one_of(word, READING_VERBS));
    match is_generated && !named.is_empty() {
        true => named.join("_"),
        false => subject(call),
    }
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

#[cfg(test)]
mod tests {
    use super::table_for;

    #[test]
    fn a_generated_operation_id_names_its_table_after_the_path() {
        for (call, path, table) in [
            ("list_orders_orders_get", "/orders", "orders"),
            (
                "index_api_v1_order_items__get",
                "/api/v1/order-items/",
                "order_items",
            ),
            ("all_of_them_orders_list_get", "/orders/list", "orders"),
            ("api_v2_loans_list", "/api/v2/loans/", "loans"),
            ("listOpenOrders", "/orders", "open_orders"),
            ("list_notes", "", "notes"),
        ] {
            assert_eq!(table_for(call, path), table);
        }
    }
}
