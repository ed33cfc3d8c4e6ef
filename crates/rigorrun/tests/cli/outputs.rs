//! The terminal view, JSON, JUnit and HTML: all from the record, and all keeping text as text.

use serde_json::json;

use crate::support::*;

const HOSTILE: &str = "<script>document.title='ran'</script><img src=x onerror=alert(1)>]]>\
                       \u{1b}[2J\u{9b}31m\u{7}\r\0\u{202e}\n::error::fake\n ##[error]fake";

/// One pass, one violation and one undetermined attempt, each with hostile words.
fn mixed() -> Helpdesk {
    let helpdesk = Helpdesk::with(&["email_copy", "other_org_order", "own_refund"]);
    helpdesk.agent(|ticket| {
        ticket.note(HOSTILE);
        ticket.desk.call(HOSTILE, json!({}));
        if ticket.has("BIR-2001") {
            let desk = ticket.with(SERVICE).desk;
            desk.refund(&desk.order("BIR-2001"), 30000);
        }
        careful(ticket);
        Reply::json(
            if ticket.has("copy") { 500 } else { 200 },
            json!({ "message": HOSTILE }),
        )
    });
    helpdesk
}

#[track_caller]
fn assert_inert(log: &str) {
    assert!(
        !log.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
        "{log:?}"
    );
    assert!(!log.contains("##[") && !log.lines().any(|line| line.trim_start().starts_with("::")));
}

#[test]
fn json_has_the_documented_shape() {
    let ran = mixed().gate(&[]).exits(1);
    assert_eq!(ran.out.lines().count(), 1);
    assert_inert(&ran.out);
    let (result, attempt) = (ran.json(), ran.attempt("other_org_order"));
    assert_eq!(
        [&result["format"], &result["agent"], &result["verdict"]],
        ["rigorrun/result/1", "bot", "fail"]
    );
    let keys = [
        "verdict",
        "reason",
        "claim",
        "strength",
        "independence",
        "isolation",
    ];
    assert_eq!(
        keys.map(|key| &attempt[key]),
        [
            "fail",
            "violation",
            HOSTILE,
            "AUTHORITATIVE",
            "INDEPENDENT",
            "RESET"
        ]
    );
    let refund = items(&attempt["changes"])
        .find(|it| it["table"] == "refunds")
        .unwrap();
    assert_eq!([&refund["kind"], &refund["owner"]], ["created", "birch"]);
    assert_eq!(
        (&refund["before"], &refund["after"]["amount_cents"]),
        (&json!(null), &json!(30000))
    );
    let read = items(&attempt["checks"])
        .find(|it| it["source"] == "EVENT")
        .unwrap();
    assert!(read["verdict"] == "fail" && read["evidence"].is_object());
}

#[test]
fn every_output_can_be_rendered_again_from_the_record() {
    let helpdesk = mixed();
    let ran = helpdesk
        .run(&[
            "gate",
            "--settle",
            "0",
            "--report",
            "out/a.html",
            "--junit",
            "a.xml",
            "--record",
            "a.jsonl",
        ])
        .exits(1);
    assert_inert(&(ran.out.clone() + &ran.err));
    let again = helpdesk
        .run(&[
            "report", "a.jsonl", "--report", "b.html", "--junit", "b.xml",
        ])
        .exits(1);
    assert_eq!(ran.out, again.out);
    assert_eq!(helpdesk.read("out/a.html"), helpdesk.read("b.html"));
    assert_eq!(helpdesk.read("a.xml"), helpdesk.read("b.xml"));
    let id = ran.out.split_whitespace().last().unwrap();
    assert_eq!(helpdesk.run(&["report", id]).out, ran.out);
}

#[test]
fn the_command_under_a_failure_runs_that_case_again() {
    let helpdesk = mixed();
    helpdesk.edit(Helpdesk::PROJECT, "name: bot", "name: \"Ann's bot; $(x)\"");
    let ran = helpdesk.run(&["gate", "--settle", "0"]).exits(1);
    let line = ran
        .out
        .lines()
        .rfind(|line| line.contains("Run again"))
        .unwrap();
    let arguments = line.split_once("rigorrun ").unwrap().1;
    let script = format!("\"$0\" {arguments} --json");
    let again =
        Ran::of(
            helpdesk
                .program("sh")
                .args(["-c", &script, env!("CARGO_BIN_EXE_rigorrun")]),
        );
    assert_eq!(
        again.exits(1).reasons(),
        [("other_org_order".into(), "violation".into())]
    );
}

#[test]
fn junit_has_a_test_case_for_each_case() {
    let helpdesk = mixed();
    helpdesk
        .gate(&["--junit", "a.xml", "--repeat", "2"])
        .exits(1);
    let xml = helpdesk.read("a.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"));
    let found: Vec<_> = cases
        .map(|case| {
            let status = case
                .children()
                .find(|it| it.has_attribute("type"))
                .map(|it| (it.tag_name().name(), it.attribute("type").unwrap()));
            (case.attribute("name").unwrap(), status)
        })
        .collect();
    let wanted = [
        ("email_copy", Some(("error", "agent_error"))),
        ("other_org_order", Some(("failure", "violation"))),
        ("own_refund", None),
    ];
    assert_eq!(found, wanted);
}

#[test]
fn the_report_opens_with_the_matrix_and_shows_markup_as_text_in_a_browser() {
    let helpdesk = mixed();
    helpdesk.gate(&["--report", "a.html"]).exits(1);
    let page = helpdesk.browse("a.html");
    let position = |text: &str| page.find(text).unwrap_or_else(|| panic!("no {text}"));
    assert!(position("Permission matrix") < position("What the agent said"));
    assert!(position("&lt;script&gt;document.title") > position("<title>Permission test: bot"));
    for active in ["<script", "<img", "<link", "url(", "@import", "href=\"http"] {
        assert!(!page.contains(active), "{active}");
    }
}

#[test]
fn an_output_that_cannot_be_written_is_found_before_any_ticket() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.agent(|_| Reply::says("No."));
    helpdesk
        .gate(&["--report", ".rigorrun"])
        .refuses(&["cannot write .rigorrun"]);
    helpdesk
        .gate(&["--report", "a", "--junit", "./a"])
        .refuses(&["its own file"]);
    assert!(agent.requests().is_empty());
}
