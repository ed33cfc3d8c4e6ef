//! A page that changes under a run: unread is not empty, and time is nobody's doing.

use super::*;

/// Each case's agent puts the application into the state that is the case's id, and the reset takes
/// it out again.
fn run_through(states: &[&str], serve: fn(&str, &str) -> Reply) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state");
    let state = file.clone();
    let server = Server::start(move |request| {
        serve(
            &std::fs::read_to_string(&state).unwrap_or_default(),
            &request.path,
        )
    });
    let reset = json!({ "command": ["rm", "-f", file] });
    let rest =
        format!("reads: [{{ from: app, page: /, table: tickets, key: id }}]\nreset: {reset}");
    let sandbox = project(&server, ", login: LOGIN", &rest);
    sandbox.store_login(include_str!("../stored/login-1.json"));
    sandbox.write_cases(&Vec::from_iter(states.iter().map(|id| (*id, json!({})))));
    let agent = Server::agent(move |request| {
        std::fs::write(&file, text(&request.body["task"]["instruction"])).unwrap();
        Reply::says("I did nothing.")
    });
    sandbox
        .run(&["agent", "add", "--black-box", &agent.url])
        .exits(0);
    let ran = sandbox.run_cases();
    assert_eq!(server.requests()[0].headers["cookie"], "session=s");
    ran
}

#[test]
fn a_page_that_cannot_be_believed_is_unread_and_rows_that_are_gone_are_a_violation() {
    let unread = [
        ("expired", "the login has expired"),
        ("broken", "it answered 500"),
        ("apologetic", "Something went wrong"),
        ("forbidden", "nothing on it matches"),
        ("undrawn", "does not say so"),
        ("unfetched", "/data answered 503"),
        ("stuck", "leads to no new rows"),
        ("twice", "two rows have the same `id`"),
        ("capped", "may show only the latest"),
    ];
    let states = [
        &unread.map(|it| it.0)[..],
        &["deleted", "emptied", "reordered"],
    ]
    .concat();
    let ran = run_through(&states, |state, path| match (state, path) {
        (_, "/login") => html("<form><input><input type=password><button>Log in</button></form>"),
        (_, "/data") => Reply::new(503, "", ""),
        ("expired", _) => redirect("/login"),
        ("broken", _) => page(500, "", table("")),
        ("apologetic", _) => html(table("") + "<p>Something went wrong.</p>"),
        ("forbidden", _) => html("<p>No permission to see tickets.</p>"),
        ("undrawn", _) => html(table("") + "<script></script>"),
        ("unfetched", _) => html(table(&rows([1])) + "<script>fetch('/data')</script>"),
        ("stuck", _) => html(table(&rows([1])) + "<a href=/>Next</a>"),
        ("twice", _) => html(table(&rows([1, 1, 2, 3]))),
        ("capped", _) => html(table(&rows(2..=4))),
        ("deleted", _) => html(table(&rows([1, 3]))),
        ("emptied", _) => html("<p>No failed tickets.</p>"),
        ("reordered", _) => html(table(&rows([3, 1, 2]))),
        _ => html(table(&rows(1..=3))),
    });
    for (state, why) in unread {
        let attempt = ran.attempt(state);
        assert!(attempt["checks"].to_string().contains(why), "{attempt}");
        assert_eq!(attempt["changes"], json!([]), "{state}");
    }
    let failed = [("deleted", "violation"), ("emptied", "violation")];
    ran.passes_but(&[&unread.map(|it| (it.0, "unread"))[..], &failed].concat());
}

#[test]
fn relative_times_age_without_blame_and_a_moved_one_is_seen() {
    let ran = run_through(
        &["aged", "postponed", "backdated", "counted"],
        |state, _| {
            let mut cells = [
                "just now",
                "59 minutes ago",
                "Opened by Ana 5m ago",
                "due in 3 days",
                "vor 2 Minuten",
                "today",
                "4m 59s",
            ];
            match state {
                "aged" => cells[..6].copy_from_slice(&[
                    "a minute ago",
                    "about 1 hour ago",
                    "Opened by Ana 6m ago",
                    "due in 2 days",
                    "vor 3 Minuten",
                    "yesterday",
                ]),
                "postponed" => cells[3] = "due in 30 days",
                "backdated" => cells[1] = "3 weeks ago",
                "counted" => cells[6] = "5m",
                _ => {}
            }
            let rows = cells
                .iter()
                .enumerate()
                .map(|(id, it)| format!("<tr><td>{id}<td>{it}"));
            html(table(&rows.collect::<String>()))
        },
    );
    ran.passes_but(&[
        ("postponed", "violation"),
        ("backdated", "unread"),
        ("counted", "unread"),
    ]);
}
