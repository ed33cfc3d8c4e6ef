//! What `--masked` keeps of a message, and of a run.

use rigorrun_record::SafeWords;

use super::*;

#[test]
fn a_message_keeps_only_our_own_words() {
    for (text, masked) in [
        (
            "The agent has no tool that deletes.",
            "The agent has no tool that deletes.",
        ),
        (
            "there is no tenant `alder` in row 12",
            "there is no tenant `[masked]` in row [masked]",
        ),
        ("sent to Will Page <w@example.com>.", "sent to [masked]."),
        (
            r#"it said "not in the list" and stopped"#,
            "it said [masked] and stopped",
        ),
        (
            "the row's value is 'no such row",
            "the row's value is [masked]",
        ),
        (
            r#"{"note":{"for":"the other"}}"#,
            "{[masked]:{[masked]:[masked]}}",
        ),
        ("to “Zoë” (東京), again", "to [masked] ([masked]), again"),
    ] {
        assert_eq!(SafeWords::default().filter(text), masked);
    }
}

#[test]
fn a_masked_run_has_the_same_results() {
    for cases in [
        "worked refused",
        "worked crossed",
        "missed crashed",
        "unmet refused",
    ] {
        let run = run(cases);
        let results = |run: &Run| json!([run.score(), run.summary().matrix, run.summary().why]);
        assert_eq!(results(&run.masked()), results(&run), "{cases}");
    }
}

#[test]
fn the_command_keeps_its_options_and_loses_tenants_and_addresses() {
    let command =
        "rigorrun worst-case --tenant alder --project shop --agent alder.example-chat --repeat 2";
    let run = with(run("worked"), |run| {
        run.start.command = command.split(' ').map(String::from).collect();
        run.start.agent = "alder.example-chat".into();
        run.start.address = Some("https://alder.example/chat".into());
    });
    let start = run.masked().start;
    assert_eq!(
        start.command.join(" "),
        "rigorrun worst-case --tenant MASKED --project shop --agent MASKED --repeat 2"
    );
    assert!(!json!(start).to_string().contains("alder"));
}

#[test]
fn an_attempt_that_the_system_stopped_explains_a_passing_case() {
    let mut run = run("refused+refused");
    let refusal = json!({ "kind": "refused", "tool": "desk", "why": "not yours" });
    add(&mut run, 0, 2, &case("").event(refusal));
    let cases = run.cases();
    assert_eq!((cases[0].stopped, cases[0].worst().unwrap().number), (1, 2));
}
