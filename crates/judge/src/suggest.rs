//! Suggestions for messages: the likely intent of a mistyped name, and names quoted for YAML.

/// A name as it must be typed in a YAML list or map on one line.
pub(crate) fn yaml_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        && !["null", "true", "false"].contains(&name.to_lowercase().as_str());
    match is_plain {
        true => name.into(),
        false => serde_json::Value::from(name).to_string(),
    }
}

pub(crate) fn yaml_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names = names.into_iter().map(|name| yaml_name(name.as_ref()));
    format!("[{}]", Vec::from_iter(names).join(", "))
}

/// Whether `typed` is `name`, but for its case and at most one wrong, missing, extra or swapped letter.
pub fn is_within_one_typo(typed: &str, name: &str) -> bool {
    typed.len().abs_diff(name.len()) <= 1
        && strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase()) <= 1
}

/// The second half of an "unknown name" message: the nearest known name, or else all of them.
pub fn instead<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let names = known.iter().map(AsRef::as_ref);
    let likeness = |name: &str| {
        let (typed, name) = (typed.to_lowercase(), name.to_lowercase());
        let edits = strsim::normalized_damerau_levenshtein(&typed, &name);
        f64::midpoint(edits, strsim::jaro_winkler(&typed, &name))
    };
    let scored = names.clone().map(|name| (likeness(name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        None => "there are none".into(),
        Some((score, name)) if score > 0.6 => format!("did you mean `{name}`?"),
        Some(_) => format!("use one of: {}", names.collect::<Vec<_>>().join(", ")),
    }
}
