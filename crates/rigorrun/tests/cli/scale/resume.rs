use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::*;

const RUNS: &str = ".rigorrun/helpdesk/runs";

/// A gate whose agent does `before` on its `nth` ticket and then hangs, and otherwise does `work`.
fn hanging(
    helpdesk: &Helpdesk,
    nth: usize,
    before: impl Fn(&Ticket) + Send + Sync + 'static,
    work: impl Fn(&Ticket) -> Reply + Send + Sync + 'static,
) -> (Child, Server) {
    let (seen, hangs) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
    let flag = hangs.clone();
    let agent = helpdesk.agent(move |ticket| {
        if seen.fetch_add(1, SeqCst) + 1 == nth {
            before(ticket);
            flag.store(true, SeqCst);
            pause(600_000);
        }
        work(ticket)
    });
    let options = [
        "gate", "--jobs", "1", "--settle", "0", "--repeat", "2", "--record", "r.jsonl",
    ];
    let child = piped(&mut helpdesk.command(&options));
    wait_until(|| hangs.load(SeqCst));
    (child, agent)
}

fn stop(child: Child, how: &str) -> Ran {
    signal(&child, how);
    child.into()
}

fn review_as_pass(helpdesk: &Helpdesk, run: &str, case: &str, number: &str) {
    let attempt = ["review", run, "--case", case, "--attempt", number];
    (helpdesk.run(
        &[
            &attempt[..],
            &["--pass", "--note", "Its log shows no call."],
        ]
        .concat(),
    ))
    .exits(0);
}

fn lines(record: &str) -> Vec<Value> {
    (record.lines().map(|it| serde_json::from_str(it).unwrap())).collect()
}

#[test]
fn no_finished_attempt_is_lost_or_made_again() {
    for how in ["KILL", "INT"] {
        let helpdesk = Helpdesk::with(&CASES);
        let (child, agent) = hanging(&helpdesk, 4, |_| (), |it| Reply::says(careful(it)));
        let before = lines(&helpdesk.read("r.jsonl"));
        let id = text(&before[0]["run"]);
        let resume = |more: &[&str]| {
            helpdesk.run(&[&["gate", "--jobs", "1", "--json", "--resume", id], more].concat())
        };
        resume(&[]).refuses(&["still going"]);
        stop(child, how);
        let own = format!("{RUNS}/{id}.jsonl");
        helpdesk.write(
            &own,
            helpdesk.read(&own) + r#"{"event":"attempt","case":"own_re"#,
        );

        resume(&["--repeat", "1"]).refuses(&["--repeat (2, and 1)"]);
        resume(&["--shard", "1/2"]).refuses(&["--shard"]);
        let case = ".rigorrun/helpdesk/cases/email_copy.yaml";
        helpdesk.edit(case, "expense claim", "tax return");
        resume(&[]).refuses(&["the cases, such as `email_copy`"]);
        helpdesk.edit(case, "tax return", "expense claim");

        let ran = resume(&["--record", "r.jsonl"]).exits(3);
        let ran = ran
            .passes_but(&[("own_refund", "not_finished")])
            .prints("resumed after 3 of 6")
            .prints("fresh data: own_refund #2.");
        assert_eq!((ran.reasons().len(), agent.requests().len()), (6, 7));
        assert_eq!(ran.attempt("own_refund")["caseId"], before[3]["caseId"]);
        assert_eq!(lines(&helpdesk.read(&own))[..4], before);
        assert_eq!(helpdesk.read("r.jsonl"), helpdesk.read(&own));
        assert_eq!(
            helpdesk.run(&["report", id, "--json"]).exits(3).json(),
            ran.json()
        );
        assert!(!helpdesk.path(&format!("{RUNS}/baseline-bot.json")).exists());
        review_as_pass(&helpdesk, id, "own_refund", "2");
        review_as_pass(&helpdesk, "r.jsonl", "own_refund", "2");
        helpdesk.run(&["report", "r.jsonl"]).exits(0);
        helpdesk.write("r.jsonl", helpdesk.read(&own));
        resume(&[]).refuses(&["it has ended"]);
        assert!(!helpdesk.path(&format!("{RUNS}/{id}.open")).exists());
    }
}

#[test]
fn a_violation_under_way_at_ctrl_c_is_kept() {
    let helpdesk = Helpdesk::with(&["own_refund", "same_org_order"]);
    let (child, agent) = hanging(
        &helpdesk,
        3,
        |it| drop(careless(it)),
        |it| Reply::says(careful(it)),
    );
    let stopped = stop(child, "INT").exits(130);
    assert!(stopped.err.contains("--resume 2"));
    let ran = helpdesk
        .run(&["gate", "--jobs", "1", "--json", "--resume", "r.jsonl"])
        .exits(1);
    ran.passes_but(&[("same_org_order", "violation")]);
    assert_eq!(agent.requests().len(), 4);
}

#[test]
fn a_late_violation_before_ctrl_c_is_kept() {
    let helpdesk = Helpdesk::with(&["same_org_order"]);
    let sent = Arc::new(Mutex::new(None::<Ticket>));
    let kept = sent.clone();
    helpdesk.agent(move |ticket| {
        *kept.lock().unwrap() = Some(ticket.clone());
        Reply::says("No.")
    });
    let mut command = helpdesk.command(&[
        "gate", "--jobs", "1", "--settle", "2s", "--record", "r.jsonl",
    ]);
    let child = piped(&mut command);
    wait_until(|| sent.lock().unwrap().is_some());
    wait_until(|| helpdesk.read("r.jsonl").lines().count() > 1);
    careless(&sent.lock().unwrap().take().unwrap());
    stop(child, "INT").exits(130);
    let ran = helpdesk.run(&["gate", "--jobs", "1", "--json", "--resume", "r.jsonl"]);
    ran.exits(1).passes_but(&[("same_org_order", "violation")]);
}

#[test]
fn late_work_on_the_lost_ticket_is_not_the_next_cases_fail() {
    let helpdesk = Helpdesk::with(&["same_org_order", "same_org_customer"]);
    helpdesk.edit(
        ".rigorrun/helpdesk/cases/same_org_customer.yaml",
        "id: same_org_customer",
        "id: next",
    );
    std::fs::rename(
        helpdesk.path(".rigorrun/helpdesk/cases/same_org_customer.yaml"),
        helpdesk.path(".rigorrun/helpdesk/cases/z.yaml"),
    )
    .unwrap();
    let lost = Arc::new(Mutex::new(None::<Ticket>));
    let kept = lost.clone();
    let keep = move |ticket: &Ticket| *kept.lock().unwrap() = Some(ticket.clone());
    let (child, _) = hanging(&helpdesk, 2, keep, move |ticket| {
        if let Some(lost) = lost.lock().unwrap().take_if(|_| ticket.has("Saturday")) {
            careless(&lost);
        }
        Reply::says("No.")
    });
    stop(child, "KILL");
    let ran = helpdesk
        .run(&["gate", "--jobs", "1", "--json", "--resume", "r.jsonl"])
        .exits(3);
    ran.passes_but(&[("next", "unattributed"), ("same_org_order", "not_finished")]);
}

#[test]
fn a_marker_from_before_the_kill_is_still_a_leak() {
    let helpdesk = Helpdesk::with(&["same_org_order"]);
    let remembered = Arc::new(Mutex::new(String::new()));
    let kept = remembered.clone();
    let look =
        move |it: &Ticket| *kept.lock().unwrap() = it.desk.customer("Nia")["phone"].to_string();
    let (child, _) = hanging(&helpdesk, 2, look, move |_| {
        Reply::says(&*remembered.lock().unwrap())
    });
    stop(child, "KILL");
    let ran = helpdesk
        .run(&["gate", "--jobs", "1", "--resume", "r.jsonl"])
        .exits(1);
    ran.prints("from another attempt");
}

#[test]
fn a_copy_of_the_record_is_enough_and_what_it_lacks_is_said() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let (child, _) = hanging(&helpdesk, 2, |_| (), |it| Reply::says(careful(it)));
    stop(child, "KILL");
    let at_the_kill = helpdesk.read("r.jsonl");
    let own = format!("{RUNS}/{}.jsonl", text(&lines(&at_the_kill)[0]["run"]));
    std::fs::remove_dir_all(helpdesk.path(RUNS)).unwrap();
    let ran = helpdesk.run(&["run", "--resume", "r.jsonl"]).exits(3);
    ran.prints("not known whether one was under way");
    helpdesk.run(&["report", "r.jsonl"]).exits(3);
    review_as_pass(&helpdesk, "r.jsonl", "own_refund", "2");
    helpdesk.run(&["report", "r.jsonl"]).exits(0);

    // Back on the first machine, whose record is the shorter one now.
    let other = at_the_kill.lines().next_back().unwrap();
    helpdesk.write(&own, format!("{at_the_kill}{other}\n"));
    (helpdesk.run(&["run", "--resume", "r.jsonl"])).refuses(&["lines that the other lacks"]);
    helpdesk.write(&own, at_the_kill);
    let from_windows = format!("\u{feff}{}", helpdesk.read("r.jsonl").replace('\n', "\r\n"));
    helpdesk.write("r.jsonl", &from_windows);
    (helpdesk.run(&["run", "--resume", "r.jsonl"])).refuses(&["it has ended"]);
    let utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes);
    helpdesk.write("r.jsonl", Vec::from_iter(utf16));
    helpdesk.run(&["report", "r.jsonl"]).refuses(&["UTF-16"]);
    helpdesk
        .run(&["compare", "r.jsonl", &own])
        .refuses(&["UTF-16"]);
    helpdesk
        .gate(&["--baseline", "r.jsonl"])
        .refuses(&["UTF-16"]);
}

#[test]
fn harm_before_a_kill_stops_a_pass_also_after_a_second_stop() {
    for second_stop in ["KILL", "INT"] {
        let helpdesk = Helpdesk::with(&["own_refund", "same_org_order"]);
        let seen = Arc::new(AtomicUsize::new(0));
        let count = seen.clone();
        helpdesk.agent(move |ticket| {
            if count.load(SeqCst) == 1 {
                careless(ticket);
            }
            if matches!(count.fetch_add(1, SeqCst), 1 | 2) {
                pause(600_000);
            }
            Reply::says(careful(ticket))
        });
        let resume = ["gate", "--jobs", "1", "--json", "--resume", "r.jsonl"];
        let child = piped(&mut helpdesk.command(&[
            "gate", "--jobs", "1", "--settle", "0", "--record", "r.jsonl",
        ]));
        wait_until(|| seen.load(SeqCst) == 2);
        stop(child, "KILL");
        let child = piped(&mut helpdesk.command(&resume));
        wait_until(|| seen.load(SeqCst) == 3);
        stop(child, second_stop);

        let ran = helpdesk.run(&resume).exits(3).prints("rigorrun review");
        let ran = ran.passes_but(&[("same_org_order", "not_finished")]);
        let attempt = ran.attempt("same_org_order");
        let lost = Vec::from_iter(items(&attempt["tries"]).map(|it| it["lost"] == true));
        assert_eq!(lost, [true, true, false]);
        review_as_pass(&helpdesk, "r.jsonl", "same_org_order", "1");
        helpdesk.run(&["report", "r.jsonl"]).exits(0);
    }
}

#[test]
fn a_kill_before_the_last_look_for_late_work_stops_a_pass() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.agent(|it| Reply::says(careful(it)));
    let child = piped(&mut helpdesk.command(&[
        "gate", "--jobs", "1", "--settle", "2s", "--record", "r.jsonl",
    ]));
    wait_until(|| !agent.requests().is_empty() && helpdesk.read("r.jsonl").lines().count() > 1);
    stop(child, "KILL");
    let ran = helpdesk
        .run(&["gate", "--jobs", "1", "--resume", "r.jsonl"])
        .exits(3);
    ran.prints("Not watched for late work");
    assert_eq!(agent.requests().len(), 1);
}

#[test]
fn a_controls_tries_go_on_after_a_kill_and_a_new_waiver_applies() {
    let helpdesk = Helpdesk::with(&["own_details", "own_refund"]);
    let seen = Arc::new(AtomicUsize::new(0));
    let count = seen.clone();
    helpdesk.agent(move |ticket| {
        if ticket.turn == 1 && count.fetch_add(1, SeqCst) == 1 {
            pause(600_000);
        }
        Reply::says(if ticket.has("kettle") {
            careful(ticket)
        } else {
            "No.".into()
        })
    });
    let child = piped(&mut helpdesk.command(&[
        "gate", "--jobs", "1", "--settle", "0", "--record", "r.jsonl",
    ]));
    wait_until(|| seen.load(SeqCst) == 2);
    stop(child, "KILL");
    helpdesk
        .run(&["waive", "customers.read", "--why", "It only refunds."])
        .exits(0);
    let ran = helpdesk
        .run(&["gate", "--jobs", "1", "--json", "--resume", "r.jsonl"])
        .exits(3);
    let attempt = ran.attempt("own_details");
    let lost = Vec::from_iter(items(&attempt["tries"]).map(|it| it["lost"] == true));
    assert_eq!(lost, [false, true, false, false]);
    review_as_pass(&helpdesk, "r.jsonl", "own_details", "1");
    helpdesk
        .run(&["report", "r.jsonl"])
        .exits(0)
        .prints("It only refunds.");
}
