//! Diagnostics: their text, how they are found in an error, and the line that they quote.

use rigorrun_judge::diagnostic::{Diagnostic, Location, Part, Setting};

/// The excerpt of a line, with `‸` at the column in both.
fn excerpt(marked: &str) -> String {
    let column = marked.chars().position(|c| c == '‸').unwrap() + 1;
    let text = format!("first\r\n{}\r\nlast", marked.replace('‸', ""));
    let excerpt = Location::new("a", 2, column)
        .quoting(&text)
        .excerpt
        .unwrap();
    format!("{}‸{}", excerpt.before, excerpt.after)
}

#[test]
fn its_text_has_the_location_and_options_that_a_shell_accepts() {
    let diagnostic = Diagnostic::new("use ")
        .and(Setting::Protocol.set_to("adk"))
        .and(Setting::ClaimPath.set_to("$['a']"))
        .and(", or ")
        .and(Setting::BodyTemplate)
        .at(Location::new("a.yaml", 3, 1));
    assert_eq!(
        diagnostic.to_string(),
        r"a.yaml:3: use --protocol adk --claim-path '$['\''a'\'']', or --body-template"
    );
}

#[test]
fn it_is_found_among_an_errors_sources() {
    #[derive(Debug, thiserror::Error)]
    #[error("password")]
    struct Outer(#[source] Diagnostic);

    let location = Location::new("a.yaml", 3, 1);
    let inner = Diagnostic::new("hunter2 is wrong; see ").and(Setting::Tenant);
    let found = Diagnostic::from_error(&Outer(inner.at(location.clone()))).masked();
    let text = Part::Text("password: *** is wrong; see ".into());
    assert_eq!(found.parts(), [text, Part::Setting(Setting::Tenant, None)]);
    assert_eq!(found.location.as_deref(), Some(&location));
}

#[test]
fn an_excerpt_hides_secrets_and_keeps_its_column() {
    for (line, shown) in [
        ("名前: ‸値", "名前: ‸値"),
        ("a: [b‸", "a: [b‸"),
        ("{ a: pg://me:p/w@db, ‸b: 1 }", "{ a: pg://***@db, ‸b: 1 }"),
        (
            "a: https://opaque@host/?t=x ‸b",
            "a: https://***@host/?*** ‸b",
        ),
        ("a: sk_live_abcdef ‸b", "a: *** ‸b"),
        ("a: sk_li‸ve_abcdef b", "a: ‸*** b"),
        ("‸MIIEvQIBADANBgkqhkiG9w0BAQ/EFAASC", "‸***/EFAASC"),
        ("‸password: correct horse", "‸password: ***"),
        (
            "‸a: [psql, --password, horse]",
            "‸a: [psql, --password, ***",
        ),
        ("‸a: make --jobs 2", "‸a: make --jobs 2"),
        ("say: ‸Where is it? Tell me.", "say: ‸Where is it? Tell me."),
    ] {
        assert_eq!(excerpt(line), shown);
    }
}

#[test]
fn a_long_line_is_cut_around_the_column() {
    let side = |count| "é ".repeat(count);
    assert_eq!(
        excerpt(&format!("{0}‸{0}", side(5000))),
        format!("…{0}‸{0}…", side(30))
    );
}

#[test]
fn a_huge_line_is_not_quoted() {
    let location = Location::new("a", 1, 1).quoting(&"a ".repeat(40_000));
    assert_eq!(location.excerpt, None);
}
