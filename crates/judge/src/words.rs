//! Splits the name of a table, a column or a tool into words.

/// The words of `name` in lower case. Punctuation and changes of case separate them, so
/// `api_key`, `apiKey` and `APIKey` all give `api` and `key`.
pub fn split(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_alphanumeric()) {
        let mut start = 0;
        for (at, letter) in part.char_indices().skip(1) {
            if letter.is_uppercase() && starts_word(&part[start..at], &part[at..]) {
                words.push(part[start..at].to_lowercase());
                start = at;
            }
        }
        words.extend((!part.is_empty()).then(|| part[start..].to_lowercase()));
    }
    words
}

/// Whether the capital letter that begins `rest` ends `word` and starts another.
fn starts_word(word: &str, rest: &str) -> bool {
    let follows_lowercase = word
        .trim_end_matches(char::is_numeric)
        .ends_with(char::is_lowercase);
    let mut lowercase = rest.chars().skip(1).take_while(|c| c.is_lowercase());
    match (lowercase.next(), lowercase.next()) {
        // An acronym, which may be a plural such as `IDs`.
        (None, _) | (Some('s'), None) => follows_lowercase,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_split_at_punctuation_and_changes_of_case() {
        for (name, words) in [
            ("order_items", "order items"),
            ("__billing.Credit notes", "billing credit notes"),
            ("getHTTPStatus", "get http status"),
            ("listURLs", "list urls"),
            ("userIsAdmin", "user is admin"),
            ("sha256Hash", "sha256 hash"),
            ("v2API", "v2 api"),
            ("USER_2FA_SEED", "user 2fa seed"),
            ("größeÄnderung", "größe änderung"),
            ("注文Token", "注文 token"),
            ("--", ""),
        ] {
            assert_eq!(super::split(name).join(" "), words, "{name}");
        }
    }
}
