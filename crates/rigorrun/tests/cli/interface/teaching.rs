//! Demonstrations in two tabs, and taking a ruling or a job back.

use super::walks::notes_server;
use super::{Interface, value_after};
use crate::support::*;

fn notes() -> (Sandbox, Server, Interface) {
    let (sandbox, server) = (Sandbox::new(), notes_server());
    let init = [
        "init",
        "--id",
        "notes",
        "--safety",
        "local",
        "--yes",
        "--mcp",
        &server.url,
    ];
    sandbox.run(&init).exits(0);
    let ui = Interface::open(&sandbox);
    (sandbox, server, ui)
}

fn post(ui: &Interface, path: &str, fields: &[(&str, &str)]) -> Result<String, String> {
    ui.post(&format!("/projects/notes/{path}"), fields)
}

/// Returns the demonstration's id.
fn start(ui: &Interface) -> String {
    post(
        ui,
        "teach",
        &[
            ("instruction", "Add a note."),
            ("inputs", "text=Ring twice"),
        ],
    )
    .unwrap();
    value_after(&ui.page("/projects/notes/teach"), "<form", "demonstration")
}

#[test]
fn a_second_tab_cannot_touch_a_demonstration_and_no_call_is_made_twice() {
    let (_sandbox, server, ui) = notes();
    let first = start(&ui);
    assert!(
        post(&ui, "teach", &[("instruction", "Another.")])
            .unwrap_err()
            .contains("open already")
    );
    post(&ui, "teach/abandon", &[("demonstration", &first)]).unwrap();
    let second = start(&ui);
    let call = |id| {
        [
            ("demonstration", id),
            ("tool", "add_note"),
            ("argument:text", "Ring twice"),
        ]
    };
    for path in ["teach/abandon", "teach/finish", "teach/tools"] {
        assert!(
            post(&ui, path, &call(&first))
                .unwrap_err()
                .contains("no longer open")
        );
    }

    let calls = || {
        server
            .requests()
            .iter()
            .filter(|it| it.body["params"]["name"] == "add_note")
            .count()
    };
    post(&ui, "teach/tools", &call(&second)).unwrap();
    let refusal = post(&ui, "teach/tools", &call(&second)).unwrap_err();
    assert_eq!(calls(), 1);
    let key = value_after(&refusal, "already", "again");
    let again = [&call(&second)[..], &[("again", &key)]].concat();
    post(&ui, "teach/tools", &again).unwrap();
    assert!(post(&ui, "teach/tools", &again).is_err());
    assert_eq!(calls(), 2);
}

#[test]
fn a_ruling_and_a_job_can_be_taken_back_and_the_counts_follow() {
    let (sandbox, _server, ui) = notes();
    let id = start(&ui);
    post(
        &ui,
        "teach/tools",
        &[
            ("demonstration", &id),
            ("tool", "add_note"),
            ("argument:text", "Ring twice"),
        ],
    )
    .unwrap();
    post(
        &ui,
        "teach/finish",
        &[("demonstration", &id), ("calls", "list_notes, add_note")],
    )
    .unwrap();
    let generated = post(&ui, "cases/generate", &[]).unwrap();
    let rules = ui.page("/projects/notes/rules");
    assert!(
        rules.contains("the tools were called")
            && !rules.contains("--calls")
            && !generated.contains("--calls")
    );
    sandbox.write(
        ".rigorrun/notes/cases/mine.yaml",
        "{ id: mine, instruction: Hello. }",
    );

    let count = || {
        let count = sandbox.run(&["projects", "--json"]).json()["projects"][0]["cases"]
            .as_u64()
            .unwrap();
        assert!(ui.page("/").contains(&format!(">{count} case")));
        assert!(
            ui.page("/projects/notes/cases")
                .contains(&format!("<h2>{count} case"))
        );
        count
    };
    let [rule, version] = ["rule", "version"].map(|it| value_after(&rules, "What it does", it));
    let decide = |status| {
        post(
            &ui,
            "rules",
            &[("rule", &rule), ("version", &version), ("status", status)],
        )
        .unwrap()
    };
    let all = count();
    decide("rejected");
    let fewer = count();
    assert!(
        fewer < all
            && ui
                .page("/projects/notes/cases")
                .contains(&format!("{rule} is rejected"))
    );
    sandbox.run(&["doctor"]).prints(&format!("{fewer} case"));
    decide("inferred");
    assert!(
        ui.page("/projects/notes/cases")
            .contains(&format!("{rule} is undecided"))
    );
    decide("confirmed");
    assert_eq!(count(), all);

    post(
        &ui,
        "rules/forget",
        &[("job", &value_after(&rules, "rules/forget", "job"))],
    )
    .unwrap();
    assert!(ui.page("/projects/notes/rules").contains("No rules yet"));
    assert_eq!(
        sandbox
            .everything_in(".rigorrun/notes/cases")
            .matches("instruction")
            .count(),
        1
    );
}
