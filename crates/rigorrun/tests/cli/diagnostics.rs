//! How an error in a file looks in the terminal.

use insta::assert_snapshot;

use crate::support::Sandbox;

/// What `setup` prints for a file with a mistake.
fn error_for(file: impl AsRef<[u8]>) -> String {
    let sandbox = Sandbox::new();
    sandbox.run(&["helpdesk", "init"]).exits(0);
    sandbox.write("spec.yaml", file);
    sandbox.run(&["setup", "spec.yaml"]).exits(2).err
}

#[test]
fn the_line_is_shown_with_a_caret_however_the_file_was_saved() {
    let file = "version: 1\nagents:\n  - { name: a, blackbox: {} }\n";
    let shown = error_for(file);
    assert_snapshot!(shown, @r"
    error: spec.yaml:3: unknown key `blackbox`; did you mean `blackBox`?
      |
    3 |   - { name: a, blackbox: {} }
      |                ^
    ");
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(error_for(&windows), shown);
    assert_eq!(error_for(utf16), shown);
    assert_eq!(error_for("\u{feff}polcy: a"), error_for("polcy: a"));
}

#[test]
fn the_caret_allows_for_tabs_wide_characters_and_escaped_controls() {
    assert_snapshot!(error_for("{ policy: \"日本語\t\u{202e}##[a]\", polcy: a }"), @r#"
    error: spec.yaml:1: unknown key `polcy`; did you mean `policy`?
      |
    1 | { policy: "日本語    \u{202e}## [a]", polcy: a }
      |                                       ^
    "#);
}

#[test]
fn a_long_line_is_cut() {
    let shown = error_for(format!(
        "{{ policy: {}, polcy: a }}",
        "word ".repeat(10_000)
    ));
    assert_snapshot!(shown, @r"
    error: spec.yaml:1: unknown key `polcy`; did you mean `policy`?
      |
    1 | …rd word word word word word word word word word word word , polcy: a }
      |                                                              ^
    ");
}

#[test]
fn a_secret_on_the_line_is_masked() {
    let file = "agents:\n  - name: a\n    blackBox: { endpoint: 'http://me:hunter2@127.0.0.1/?t=hunter2' }\n";
    assert_snapshot!(error_for(file), @r"
    error: spec.yaml:3: the address holds a user name or password, which would end up in files and logs: send it with --header authorization=NAME, after `rigorrun secrets set NAME`
      |
    3 |     blackBox: { endpoint: 'http://***@127.0.0.1/?***' }
      |                 ^
    ");
    let shown = error_for("{ policy: use sk_live_hunter2, polcy: a }");
    assert!(shown.contains("| { policy: use ***, polcy: a }"), "{shown}");
}

#[test]
fn a_line_where_any_word_may_be_a_secret_is_not_shown() {
    for rest in [
        "blackBox: { headers: { x-team: open sesame }, endpont: a }",
        "blackBox:\n      headers:\n# A comment.\n\n        x-team: open sesame: a",
        "command:\n    - { open: sesame }",
        "comand: [mysql, -psesame]",
        "blackBox:\n      hedaers: [x-team open sesame]",
        "run: mysql --password sesame",
        "blackBox:\n      bodyTemplate:\n        apiToken:\n          open sesame: a: b",
    ] {
        let shown = error_for(format!("agents:\n  - name: a\n    {rest}\n"));
        assert!(shown.starts_with("error: spec.yaml:"), "{shown}");
        assert!(!shown.contains("sesame"), "{shown}");
    }
}
