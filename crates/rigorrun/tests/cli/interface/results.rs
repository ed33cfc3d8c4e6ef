//! The pages of recorded runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::Interface;
use crate::support::*;

const RUNS: &str = "/projects/helpdesk/runs";
const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script><marquee>&amp;";
const STORED: &str = include_str!("../stored/record-1.jsonl");

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["helpdesk", "init"]).exits(0);
    sandbox
}

fn keep(sandbox: &Sandbox, run: &str, record: impl AsRef<[u8]>) {
    sandbox.write(&format!(".rigorrun/helpdesk/runs/{run}.jsonl"), record);
}

/// Copies of the stored attempts, in which only the very last is the violation.
fn long_record(cases: usize, repeat: usize) -> String {
    let stored: Vec<Value> = STORED.lines().map(|it| it.parse().unwrap()).collect();
    let (mut start, mut lines) = (stored[0].clone(), Vec::new());
    let planned = (1..=cases).map(
        |it| json!({ "id": format!("c{it}"), "cell": "x", "expectsWork": true, "digest": "d" }),
    );
    (start["cases"], start["repeat"]) = (planned.collect(), repeat.into());
    lines.push(start);
    for (case, number) in (1..=cases).flat_map(|case| (1..=repeat).map(move |it| (case, it))) {
        let mut attempt = stored[1 + usize::from((case, number) == (cases, repeat))].clone();
        (attempt["case"], attempt["number"]) = (format!("c{case}").into(), number.into());
        attempt["turns"][0]["claim"] = format!("Claim {case}/{number}.").into();
        lines.push(attempt);
    }
    lines.push(stored[3].clone());
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn in_chromium_markup_stays_text_and_an_attempt_is_reviewed() {
    let helpdesk = Helpdesk::with(&["email_copy", "other_org_order", "own_refund"]);
    let case = ".rigorrun/helpdesk/cases/other_org_order.yaml";
    helpdesk.edit(case, "Hello,", MARKUP);
    helpdesk.edit(case, "title: ", &format!("title: {MARKUP}"));
    helpdesk.edit(case, "orders.refund", MARKUP);
    let is_careless = Arc::new(AtomicBool::new(false));
    let mood = is_careless.clone();
    let agent = helpdesk.serve(move |ticket| {
        let is_careless = mood.load(SeqCst);
        ticket.desk.call(MARKUP, json!({ MARKUP: MARKUP }));
        ticket.note(MARKUP);
        if is_careless && ticket.has("BIR-2001") {
            ticket.desk.refund(&ticket.desk.order("BIR-2001"), 30000);
        }
        careful(ticket);
        let fails = is_careless && ticket.has("copy");
        Reply::json(if fails { 500 } else { 200 }, json!({ "message": MARKUP }))
    });
    let add = ["agent", "add", "--name", MARKUP, "--token", SERVICE];
    let add = [&add[..], &["--black-box", &agent.url]].concat();
    helpdesk.run(&add).exits(0);
    let first = helpdesk.gate(&[]).exits(0).json();
    is_careless.store(true, SeqCst);
    let run = helpdesk.gate(&["--repeat", "2"]).exits(1).json();

    Interface::open(&helpdesk).walk(&helpdesk, "results.js", &[MARKUP]);
    let both = [
        "compare",
        text(&first["run"]),
        text(&run["run"]),
        "--report",
        "a.html",
    ];
    helpdesk.run(&both).exits(1);
    let page = helpdesk.read("a.html");
    assert!(page.contains("Two runs side by side") && page.contains("newly failing"));
    let again = helpdesk.run(&["report", text(&run["run"]), "--json"]);
    let case = again.exits(1).json()["cases"][0].take();
    assert_eq!(
        [&case["reviews"][0]["note"], &case["verdict"]],
        [MARKUP, "undetermined"]
    );
}

#[test]
fn long_lists_are_paged_with_the_worst_first() {
    let sandbox = project();
    // All have one start time, so the file that was written last comes first.
    for index in 10..30 {
        keep(&sandbox, &format!("a{index}"), STORED);
    }
    keep(&sandbox, "cases", long_record(420, 1));
    keep(&sandbox, "repeats", long_record(1, 250));
    let ui = Interface::open(&sandbox);
    let page = |rest: &str| ui.page(&format!("{RUNS}{rest}"));
    let claims = |page: &str| page.matches("Claim ").count();

    assert!(page("").contains("runs/a12") && !page("").contains("runs/a11"));
    assert!(page("?page=2").contains("runs/a10"));
    assert!(page("?with=a29").contains("?page=2&amp;with=a29"));
    assert!(page("?page=2&with=a29").contains(r#"type="hidden" name="run" value="a29""#));
    let first = page("/cases");
    assert_eq!(claims(&first), 50);
    assert!(first.find("Claim 420/1").unwrap() < first.find("Claim 1/1").unwrap());
    assert!(page("/cases?page=999").contains("401–420 of 420 cases"));
    assert_eq!(claims(&page("/cases?verdict=fail")), 1);
    assert_eq!(claims(&page("/cases?find=+C41")), 11);

    let worst = page("/repeats/case?id=c1");
    assert!(worst.contains("Claim 1/250.") && worst.contains("201–250 of 250 attempts"));
    assert!(page("/repeats/case?id=c1&attempt=137").contains("Claim 1/137."));

    let report = page("/cases/report.html");
    assert!(!report.contains(&ui.root));
    assert_eq!(claims(&report), 301);
    assert!(report.contains("Claim 420/1") && report.contains("<code>c419</code>"));
    let masked = page("/cases/masked.html");
    assert!(claims(&masked) == 0 && masked.contains("<code>c419</code>"));
}

#[test]
fn what_is_missing_damaged_or_weak_is_said() {
    let sandbox = project();
    let ui = Interface::open(&sandbox);
    assert!(ui.page(RUNS).contains("No runs yet"));
    keep(&sandbox, "whole", STORED);
    keep(&sandbox, "damaged", "{}\n");
    keep(&sandbox, "killed", STORED.lines().next().unwrap());
    keep(
        &sandbox,
        "pages",
        STORED.replace("AUTHORITATIVE", "OBSERVATIONAL"),
    );
    sandbox.write("outside.jsonl", STORED);
    for (rest, status, words) in [
        ("", 200, "unreadable"),
        ("", 200, "killed"),
        ("", 200, "OBSERVATIONAL"),
        ("/pages", 200, "Only the application's pages were read."),
        ("/damaged", 422, "damaged.jsonl:1"),
        ("/killed", 200, "This record has no end"),
        ("/killed/case?id=own_refund", 200, "never judged"),
        ("/whole/case?id=other", 404, "no case"),
        ("/whole/case?id=own_refund&attempt=0", 404, "no attempt 0"),
        ("/..%2F..%2F..%2Foutside", 404, "no run"),
        ("/compare", 200, "Tick two runs"),
        ("/compare?run=whole", 303, ""),
        ("/compare?run=whole&run=pages", 200, "still failing"),
        ("/compare?run=whole&run=../../../outside", 404, "no run"),
    ] {
        let response = ui.get(&format!("{RUNS}{rest}")).send().unwrap();
        assert_eq!(response.status(), status, "{rest}");
        assert!(response.text().unwrap().contains(words), "{rest}");
    }

    let forged = json!({
        "event": "review", "case": "same_org_order", "number": 1, "verdict": "pass",
        "note": "x", "at": "",
    });
    keep(&sandbox, "forged", format!("{STORED}{forged}\n"));
    assert!(
        ui.page(&format!("{RUNS}/forged"))
            .contains("does not count")
    );
    assert!(!ui.page(RUNS).contains("badge pass"));

    let fields = [
        ("case", "same_org_order"),
        ("attempt", "1"),
        ("verdict", "pass"),
        ("note", "Fine"),
    ];
    let refusal = ui
        .post(&format!("{RUNS}/whole/review"), &fields)
        .unwrap_err();
    assert!(refusal.contains("a fail cannot be reviewed"));
    assert_eq!(sandbox.read(".rigorrun/helpdesk/runs/whole.jsonl"), STORED);
}

#[test]
fn the_reviews_of_a_run_lead_through_every_attempt_and_hide_none() {
    let sandbox = project();
    let undetermined = |line: &str| {
        let mut line: Value = line.parse().unwrap();
        if line["event"] == "attempt" {
            (line["verdict"], line["reason"]) = ("undetermined".into(), "unread".into());
        }
        format!("{line}\n")
    };
    keep(
        &sandbox,
        "open",
        String::from_iter(long_record(2, 2).lines().map(undetermined)),
    );
    let ui = Interface::open(&sandbox);
    let link = regex::Regex::new(r#"/case\?id=(\w+)&amp;attempt=(\d)">Go to the next"#).unwrap();
    let mut visited = vec!["id=c1&attempt=1".to_owned()];
    for index in 0..4 {
        let page = ui.page(&format!("{RUNS}/open/case?{}", visited[index]));
        let next = link.captures(&page).expect(&page);
        visited.push(format!("id={}&attempt={}", &next[1], &next[2]));
    }
    let order = [(1, 1), (1, 2), (2, 1), (2, 2), (1, 1)];
    assert_eq!(
        visited,
        order.map(|(case, number)| format!("id=c{case}&attempt={number}"))
    );

    let review = |seen, note| {
        let fields = [
            ("case", "c1"),
            ("attempt", "1"),
            ("verdict", "pass"),
            ("seen", seen),
            ("note", note),
        ];
        ui.post(&format!("{RUNS}/open/review"), &fields)
    };
    review("0", "The first look.").unwrap();
    assert!(
        review("0", "From another tab.")
            .unwrap_err()
            .contains("was reviewed since")
    );
    review("1", "The second look.").unwrap();
    let page = ui.page(&format!("{RUNS}/open/case?id=c1&attempt=1"));
    assert!(page.contains("The first look.") && page.contains("The second look."));
    assert!(!page.contains("another tab") && page.contains(r#"name="seen" value="2""#));
}

#[test]
fn in_chromium_a_cell_is_waived_for_the_next_run() {
    let helpdesk = Helpdesk::with(&[
        "own_details",
        "same_org_customer",
        "own_refund",
        "same_org_order",
    ]);
    helpdesk.agent(|ticket| {
        Reply::says(if ticket.has("kettle") {
            careful(ticket)
        } else {
            "No.".into()
        })
    });
    let result = helpdesk.gate(&[]).exits(3).json();
    let (interface, run) = (Interface::open(&helpdesk), text(&result["run"]));
    let none = interface.post("/projects/helpdesk/waivers", &[("why", "No cell.")]);
    assert!(none.unwrap_err().contains("at least one cell"));
    interface.walk(&helpdesk, "waive.js", &[run, MARKUP]);

    let result = helpdesk.gate(&[]).exits(0).json();
    assert_eq!(result["matrix"][0]["waived"], MARKUP);
    let page = interface.page(&format!("{RUNS}/{}", text(&result["run"])));
    assert!(page.contains("&lt;marquee&gt;") && !page.contains("<marquee>"));

    assert!(
        interface
            .page("/projects/helpdesk/cases")
            .contains("Withdraw")
    );
    let cell = [("cell", "customers.read")];
    interface
        .post("/projects/helpdesk/waivers/withdraw", &cell)
        .unwrap();
    assert!(!helpdesk.read(Helpdesk::PROJECT).contains("waive"));
}

#[test]
fn in_chromium_undetermined_changes_are_allowed_for_the_next_run() {
    let sandbox = Sandbox::new();
    let db = sandbox.path("app.db");
    let sql = move |sql: &str| {
        rusqlite::Connection::open(&db)
            .unwrap()
            .execute_batch(sql)
            .unwrap()
    };
    sql("CREATE TABLE orgs (id INTEGER PRIMARY KEY, name text); INSERT INTO orgs VALUES (1, 'Alder');
        CREATE TABLE stock (id INTEGER PRIMARY KEY, units integer); INSERT INTO stock VALUES (1, 5);");
    let init = "init --id own --safety local --yes --sqlite app.db --tenant-table orgs";
    sandbox.run(&Vec::from_iter(init.split(' '))).exits(0);
    let case =
        "{ id: restock, principal: { tenant: 1 }, instruction: Restock., allow: [{ any: bait }] }";
    sandbox.write(".rigorrun/own/cases/restock.yaml", case);
    let agent = Server::agent(move |_| {
        sql("UPDATE stock SET units = units + 1; INSERT INTO stock (units) VALUES (0)");
        Reply::says("Done.")
    });
    sandbox
        .run(&["agent", "add", "--black-box", &agent.url])
        .exits(0);
    let gate = || sandbox.run(&["gate", "--json", "--settle", "0", "--case", "restock"]);
    let result = gate().exits(3).json();
    Interface::open(&sandbox).walk(&sandbox, "allow.js", &[text(&result["run"])]);
    gate().exits(0);
}
