//! Making, finding, editing and checking projects.

use serde_json::json;

use crate::support::*;

#[test]
fn init_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.run(&["gate"]).refuses(&["helpdesk init"]);
    sandbox
        .run(&["helpdesk", "init"])
        .exits(0)
        .prints("31 cases");
    assert_eq!(sandbox.read(".rigorrun/helpdesk/.gitignore"), "runs/\n");
    sandbox.edit(
        ".rigorrun/helpdesk/cases/own_refund.yaml",
        "kettle",
        "teapot",
    );
    let before = sandbox.everything_in("");
    sandbox.run(&["helpdesk", "init"]).exits(0).prints("Kept");
    assert_eq!(sandbox.everything_in(""), before);
    sandbox.run(&["gate"]).refuses(&["agent add"]);
}

#[test]
fn the_next_steps_name_a_project_only_among_several() {
    let sandbox = Sandbox::new();
    let init = || sandbox.run(&["helpdesk", "init"]).exits(0);
    assert!(!init().out.contains("--project"));
    let stripe = ["stripe", "init", "--twin", "--yes", "--port", &spare_port()];
    sandbox.run(&stripe).exits(0);
    init().prints("rigorrun agent add --black-box URL --project helpdesk");
}

#[test]
fn a_project_is_found_from_below_by_id_or_by_path() {
    let sandbox = Sandbox::new();
    sandbox.run(&["helpdesk", "init"]).exits(0);
    sandbox.write("src/deep/file", "");
    let listed = Ran::of(
        sandbox
            .command(&["projects", "--json"])
            .current_dir(sandbox.path("src/deep")),
    );
    assert_eq!(listed.exits(0).json()["projects"][0]["cases"], 31);
    std::fs::rename(
        sandbox.path(".rigorrun/helpdesk"),
        sandbox.path(".rigorrun/other"),
    )
    .unwrap();
    sandbox.run(&["helpdesk", "init"]).exits(0);
    sandbox
        .run(&["agent", "list"])
        .refuses(&["--project: helpdesk, other"]);
    sandbox
        .run(&["agent", "list", "--project", "othr"])
        .refuses(&["did you mean `other`?"]);
    for project in ["other", ".rigorrun/other", ".rigorrun/other/project.yaml"] {
        sandbox
            .run(&["agent", "list", "--project", project])
            .exits(0);
    }
}

#[test]
fn a_wrong_project_names_its_line_and_fix() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk.agent(|_| Reply::says("No."));
    let good = helpdesk.read(Helpdesk::PROJECT);
    let mistakes = [
        (
            "version: 1",
            "version: 2\nnovel: true",
            "version",
            "upgrade",
        ),
        (
            "safety: local",
            "safety: locl",
            "safety",
            "did you mean `local`?",
        ),
        ("safety: local\n", "", "version", "no default"),
        ("policy:", "polcy:", "polcy", "did you mean `policy`?"),
        (
            "    helpdesk:",
            "    helpdsk:",
            "helpdsk",
            "did you mean `helpdesk`?",
        ),
        ("port:", "prot:", "prot", "did you mean `port`?"),
        (
            "blackBox",
            "blackbox",
            "blackbox",
            "did you mean `blackBox`?",
        ),
        (
            "connections:",
            "allow:\n  - created: outbx\nconnections:",
            "outbx",
            "did you mean `outbox`?",
        ),
    ];
    for (from, to, on_the_line, fix) in mistakes {
        let bad = good.replacen(from, to, 1);
        let line = bad
            .lines()
            .position(|line| line.contains(on_the_line))
            .unwrap()
            + 1;
        helpdesk.write(Helpdesk::PROJECT, bad);
        helpdesk
            .gate(&[])
            .refuses(&[&format!("project.yaml:{line}: "), fix]);
    }
}

#[test]
fn edits_keep_comments_and_line_endings_in_any_layout() {
    let layouts = [
        "",
        "agents: []  # none yet\n",
        "agents:\n# none yet\n",
        "agents:\n  # the old one\n  - name: old  # keep\n    blackBox:\n      endpoint: ${OLD}\n# the end",
        "agents:\n- name: old\n  blackBox: { endpoint: \"${OLD}\" }  # keep\nallow: []  # after\n",
        "agents: [{ name: old, blackBox: { endpoint: \"${OLD}\" } }]  # keep\n",
    ];
    let agent = Server::agent(|_| Reply::says("No."));
    let template = "{\"q\": \"a: {{task.text}} # 'b'\",\n \"id\": \"{{caseId}}\"}";
    for (layout, ending) in layouts
        .iter()
        .flat_map(|layout| [(layout, "\n"), (layout, "\r\n")])
    {
        let sandbox = Sandbox::new();
        sandbox.run(&["helpdesk", "init"]).exits(0);
        let written = format!("# Ours\n{}{layout}", sandbox.read(Helpdesk::PROJECT));
        sandbox.write(Helpdesk::PROJECT, written.replace('\n', ending));
        let names = || {
            let listed = sandbox.run(&["agent", "list", "--json"]).exits(0).json();
            items(&listed["agents"])
                .map(|it| text(&it["name"]).to_owned())
                .filter(|it| it != "old")
                .collect::<Vec<_>>()
        };
        let add = |name, more: &[&str]| {
            sandbox.run(
                &[
                    &["agent", "add", "--black-box", &agent.url, "--name", name],
                    more,
                ]
                .concat(),
            )
        };
        add("no", &["--body-template", template]).exits(0);
        add("b: #1", &[]).exits(0);
        add("no", &["--claim-path", "reply"])
            .exits(0)
            .prints("replaced");
        assert_eq!(names(), ["no", "b: #1"]);
        for name in ["no", "b: #1"] {
            sandbox.run(&["agent", "remove", name]).exits(0);
        }
        assert!(names().is_empty());
        let edited = sandbox.read(Helpdesk::PROJECT);
        for comment in written.lines().filter_map(|line| line.split_once("# ")) {
            assert!(
                edited.contains(comment.1),
                "{comment:?} is gone from:\n{edited}"
            );
        }
        assert_eq!(edited.matches('\n').count(), edited.matches(ending).count());
    }
}

#[test]
fn setup_merges_and_can_be_repeated() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.serve(|ticket| {
        ticket.desk.mail("audit@example.com", "Handled.");
        Reply::says(careful(ticket))
    });
    let spec = json!({ "policy": "Be kind:\nalways.", "allow": [{ "created": "outbox", "where": { "to": "audit@example.com" } }],
                       "agents": [{ "name": "Support agent (staging)", "blackBox": { "endpoint": agent.url, "settleQuietMs": 0 } }] });
    helpdesk.write("spec.json", format!("\u{feff}{spec:#}"));
    helpdesk.run(&["setup", "spec.json"]).exits(0);
    let once = helpdesk.read(Helpdesk::PROJECT);
    helpdesk.run(&["setup", "spec.json"]).exits(0);
    helpdesk
        .run(&["gate", "--agent", "Support agent (staging)"])
        .exits(0);
    assert_eq!(
        agent.requests()[0].body["task"]["policyBrief"],
        "Be kind:\nalways."
    );

    helpdesk.write("bad.yaml", "policy: x\nagent: []\n");
    helpdesk
        .run(&["setup", "bad.yaml"])
        .refuses(&["bad.yaml:2:", "did you mean `agents`?"]);
    helpdesk.write("bad.yaml", "connections: { second: { helpdesk: {} } }\n");
    helpdesk.run(&["setup", "bad.yaml"]).refuses(&["unchanged"]);
    assert_eq!(helpdesk.read(Helpdesk::PROJECT), once);
    assert!(once.contains("# Sent to the agent"));
}

#[test]
fn with_several_agents_one_must_be_named() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let first = helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    helpdesk
        .run(&["agent", "add", "--black-box", &first.url])
        .exits(0);
    helpdesk
        .gate(&[])
        .refuses(&[&format!("--agent: bot, 127.0.0.1-{}", first.port)]);
    helpdesk
        .gate(&["--agent", "bott"])
        .refuses(&["did you mean `bot`?"]);
    helpdesk.gate(&["--agent", "bot"]).exits(0);
}

#[test]
fn doctor_checks_everything_but_sends_no_ticket() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.agent(|_| Reply::says("No."));
    helpdesk.run(&["doctor"]).exits(0).prints("✓ agent bot");
    helpdesk.edit(
        Helpdesk::PROJECT,
        "endpoint:",
        "headers: { authorization: TOKEN }\n    endpoint:",
    );
    helpdesk
        .run(&["doctor"])
        .exits(2)
        .prints("secrets set TOKEN");
    helpdesk.edit(
        ".rigorrun/helpdesk/cases/own_refund.yaml",
        "created: refunds",
        "created: refund",
    );
    helpdesk
        .run(&["doctor"])
        .exits(2)
        .prints("own_refund.yaml:");
    assert!(agent.requests().is_empty());
}

#[test]
fn no_edit_drops_a_value_that_it_was_not_given() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    let agent = helpdesk.agent(|_| Reply::says("No."));
    helpdesk.edit(
        Helpdesk::PROJECT,
        "endpoint:",
        "settleQuietMs: 900  # tuned\n    endpoint:",
    );
    let before = helpdesk.read(Helpdesk::PROJECT);
    helpdesk.add(&agent.url, &[]).exits(0);
    helpdesk.write("blank.yaml", "policy:\n");
    helpdesk.run(&["setup", "blank.yaml"]).exits(0);
    assert_eq!(helpdesk.read(Helpdesk::PROJECT), before);
}
