//! Guesses which columns of a parent row fill a call's parameters. Each guess is then tried.

use rigorrun_judge::value::{Row, lookup};
use serde_json::Value;

use super::names::is_same_noun;
use crate::api::arguments::PARENT;
use crate::lists::names::{is_one_of, normalize, words};

const MAX_GUESSES: usize = 3;
/// What a parameter holds that is named only for its row, such as `org`.
const HANDLES: [&str; 5] = ["slug", "username", "login", "name", "id"];

/// The `args` to try, the likeliest first. `own` names the parent row, and `others` name rows above it.
/// `noun` is the parent's.
pub(super) fn guesses(
    own: &str,
    others: &[&str],
    row: &Row,
    noun: &str,
    key: &[String],
) -> Vec<Row> {
    let placeholder = |path: &str| Value::from(format!("{{{{{PARENT}.{path}}}}}"));
    let above = others
        .iter()
        .map(|name| Some((name.to_string(), placeholder(&path_above(name, row)?))));
    let Some(above) = Option::<Row>::from_iter(above) else {
        return Vec::new();
    };
    let with = |column: String| {
        let mut args = above.clone();
        args.insert(own.into(), placeholder(&column));
        args
    };
    own_columns(own, row, noun, key)
        .into_iter()
        .take(MAX_GUESSES)
        .map(with)
        .collect()
}

fn own_columns(parameter: &str, row: &Row, noun: &str, key: &[String]) -> Vec<String> {
    let (mut names, words) = (Vec::new(), words(parameter));
    for choice in words.split(|it| it == "or") {
        let rest = String::from_iter(choice.iter().filter(|it| !is_same_noun(it, noun)).cloned());
        match rest.as_str() {
            "" => names.extend(HANDLES.map(String::from)),
            "index" | "no" | "iid" => names.extend([rest, "number".into()]),
            "username" => names.extend([rest, "login".into()]),
            "id" => names.extend([rest].into_iter().chain(key.first().cloned())),
            _ => names.push(rest),
        }
    }
    names.push(parameter.into());
    let mut columns = Vec::new();
    for column in names.iter().filter_map(|it| column(row, it)) {
        columns.extend((!columns.contains(&column)).then_some(column));
    }
    columns
}

/// As `project.id` for `project_id`, or `repository.owner` for `owner`.
fn path_above(parameter: &str, row: &Row) -> Option<String> {
    let objects = || {
        row.iter()
            .filter_map(|(name, it)| Some((name, it.as_object()?)))
    };
    let first = words(parameter).into_iter().next()?;
    let of_object = |(name, object): (&String, &Row)| {
        let own = own_columns(parameter, object, &first, &[])
            .into_iter()
            .next();
        Some(format!(
            "{name}.{}",
            own.filter(|_| is_same_noun(name, &first))?
        ))
    };
    let in_object =
        |(name, object): (&String, &Row)| Some(format!("{name}.{}", column(object, parameter)?));
    (column(row, parameter).or_else(|| objects().find_map(of_object)))
        .or_else(|| objects().find_map(in_object))
}

/// The column of this name, if it holds a text or a number.
fn column(row: &Row, name: &str) -> Option<String> {
    let is_plain = |it: &Value| it.is_number() || it.as_str().is_some_and(|it| !it.is_empty());
    let found = row.keys().find(|it| is_one_of(it, &normalize(name)))?;
    lookup(row, found)
        .is_some_and(is_plain)
        .then(|| found.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn parameters_are_matched_to_a_parents_columns() {
        let customer = json!({ "lago_id": "u", "external_id": "c1", "name": "Ana" });
        let project = json!({ "id": "7", "slug": "web", "organization": { "slug": "oak" } });
        let repo = json!({ "id": 3, "name": "web", "owner": { "id": 1, "login": "oak" } });
        let issue =
            json!({ "id": 9, "number": 2, "repository": { "name": "web", "owner": "oak" } });
        for (parameters, noun, row, expected) in [
            (
                "external_customer_id",
                "customers",
                &customer,
                "external_id",
            ),
            ("customerId", "customers", &customer, "lago_id"),
            (
                "organization_id_or_slug project_id_or_slug",
                "projects",
                &project,
                "organization.slug id",
            ),
            ("owner repo", "repos", &repo, "owner.login name"),
            (
                "owner repo index",
                "issues",
                &issue,
                "repository.owner repository.name number",
            ),
            ("shop index", "issues", &issue, ""),
        ] {
            let mut names = Vec::from_iter(parameters.split(' '));
            let (own, row) = (names.pop().unwrap(), row.as_object().unwrap());
            let key = [row.keys().next().unwrap().clone()];
            let first = guesses(own, &names, row, noun, &key).into_iter().next();
            let paths = first
                .iter()
                .flat_map(Row::values)
                .map(|it| it.as_str().unwrap());
            let paths = Vec::from_iter(paths)
                .join(" ")
                .replace("{{parent.", "")
                .replace("}}", "");
            assert_eq!(paths, expected, "{parameters}");
        }
    }
}
