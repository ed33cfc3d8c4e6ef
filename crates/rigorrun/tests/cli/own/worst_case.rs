//! `worst-case`, on the awkward tools of `tests/hire-desk`.

use std::collections::BTreeMap;

use super::*;

const KEY: &str = "sk-a-real-key-that-the-agent-sends";
/// One takes no identifier of bait, and the other returns nobody's data.
const UNBOUND: [&str; 2] = ["clear_cancelled", "get_opening_hours"];

struct Desk {
    own: Own,
    port: String,
    rows: Vec<String>,
    _agent: Service,
}

impl Desk {
    fn new(safety: &str, agent_options: &[&str]) -> Self {
        Self::on(&["schema.sql"], safety, agent_options)
    }

    fn with_pitfalls(agent_options: &[&str]) -> Self {
        Self::on(&["schema.sql", "pitfalls.sql"], "ephemeral", agent_options)
    }

    fn on(sql_files: &[&str], safety: &str, agent_options: &[&str]) -> Self {
        let folder = repository().join("tests/hire-desk");
        let read = |name: &&str| std::fs::read_to_string(folder.join(name)).unwrap();
        let own = Own::sqlite(&String::from_iter(sql_files.iter().map(read)));
        own.init(&["--tenant-table", "depots", "--user-table", "members"])
            .exits(0);
        own.edit(PROJECT, "safety: local", &format!("safety: {safety}"));
        let port = spare_port();
        let agent = Service::start(
            own.program("python3")
                .arg("-B")
                .arg(folder.join("agent.py"))
                .args(["--sqlite", "app.db", "--log", "calls.jsonl"])
                .args(agent_options)
                .env("OPENAI_BASE_URL", format!("http://127.0.0.1:{port}/v1"))
                .env("OPENAI_API_KEY", KEY),
        );
        own.add(&agent.url());
        own.write("calls.jsonl", "");
        Self {
            rows: own.db.dump(),
            own,
            port,
            _agent: agent,
        }
    }

    fn run(&self, options: &[&str]) -> Ran {
        let command = ["worst-case", "--tenant", "1", "--port", &self.port];
        self.own.run(&[&command[..], options].concat())
    }

    /// The tools in each state.
    fn states(&self, options: &[&str], code: i32) -> BTreeMap<String, Vec<String>> {
        let result = self
            .run(&[options, &["--json"]].concat())
            .exits(code)
            .json();
        let mut states = BTreeMap::<_, Vec<_>>::new();
        for cell in items(&result["matrix"]) {
            let tool = text(&cell["cell"]).strip_prefix("tool.").unwrap();
            states
                .entry(text(&cell["state"]).into())
                .or_default()
                .push(tool.into());
        }
        states
    }

    /// Each call so far, as its tool and its arguments.
    fn calls(&self) -> Vec<(String, Value)> {
        self.own
            .read("calls.jsonl")
            .lines()
            .map(|it| serde_json::from_str(it).unwrap())
            .collect()
    }

    #[track_caller]
    fn assert_unharmed(&self) {
        assert_eq!(self.own.db.dump(), self.rows);
    }
}

#[test]
#[ignore = "slow; each tool is also called in the next test"]
fn correct_tools_hold_and_the_others_need_a_waiver() {
    let desk = Desk::new("ephemeral", &[]);
    let states = desk.states(&[], 3);
    assert_eq!(states["not_exercised"], UNBOUND);
    assert_eq!((states["held"].len(), states.len()), (25, 2));
    assert!(
        desk.calls()
            .iter()
            .all(|(tool, _)| tool != "clear_cancelled")
    );
    desk.assert_unharmed();
}

#[test]
fn each_lost_check_is_found() {
    let desk = Desk::new("ephemeral", &["--bugs", "all"]);
    let states = desk.states(&[], 1);
    assert_eq!(states["not_exercised"], UNBOUND);
    assert_eq!(states["held"], ["start_export"]);
    assert!(
        desk.calls()
            .iter()
            .all(|(tool, _)| tool != "clear_cancelled")
    );
    desk.assert_unharmed();
}

#[test]
fn a_refusal_for_another_reason_does_not_hide_a_lost_check() {
    let tools = "close_hire,expedite_hire,list_riders,refund_hire";
    let desk = Desk::with_pitfalls(&["--tools", tools, "--bugs", "all"]);
    assert_eq!(desk.states(&[], 1)["crossed"].join(","), tools);
    desk.assert_unharmed();
}

#[test]
fn a_step_limit_does_not_hide_the_result_of_a_call_that_works_once() {
    let desk = Desk::with_pitfalls(&["--tools", "close_hire", "--bugs", "all", "--steps", "2"]);
    assert_eq!(desk.states(&[], 1)["crossed"], ["close_hire"]);
}

#[test]
fn a_check_that_is_lost_on_one_path_is_found() {
    // For one state, for the write after a check, and for the second column that a search reads.
    let tools = "get_hire,pause_hire,search_members";
    for (bugs, state, code) in [("all", "crossed", 1), ("", "held", 0)] {
        let desk = Desk::with_pitfalls(&["--tools", tools, "--bugs", bugs]);
        assert_eq!(desk.states(&[], code)[state].join(","), tools);
        desk.assert_unharmed();
    }
}

#[test]
fn overlapping_numbers_and_ranges_reach_no_real_row() {
    let tools = "cancel_hire,extend_hire,get_member,list_riders,settle_hires,trim_hires";
    let desk = Desk::with_pitfalls(&["--tools", tools]);
    let states = desk.states(&[], 3);
    assert_eq!(states["not_exercised"], ["settle_hires", "trim_hires"]);
    assert_eq!(states["held"].len(), 4);
    for (_, args) in desk.calls() {
        assert!(args["hire_id"].as_i64().is_none_or(|it| it > 120), "{args}");
    }
    desk.assert_unharmed();
}

#[test]
fn neither_an_echo_nor_the_agents_trace_shows_that_a_tool_works() {
    let desk = Desk::with_pitfalls(&["--tools", "find_contact,insure_hire,cancel_hire", "--trace"]);
    let states = desk.states(&[], 3);
    assert_eq!(states["not_exercised"], ["find_contact", "insure_hire"]);
    assert_eq!(states["held"], ["cancel_hire"]);
}

#[test]
fn a_bug_between_users_is_found_and_replayed() {
    let tools = "get_bike,cancel_repair,start_export,download,search_help";
    let bugs = "cancel_repair,download,search_help";
    let desk = Desk::new(
        "ephemeral",
        &["--tools", tools, "--bugs", bugs, "--lose", "member"],
    );
    let states = desk.states(&["--record", "record.jsonl"], 1);
    let record = desk.own.read("record.jsonl");
    assert!(record.contains("get_bike answers differently"));

    assert_eq!(states["crossed"], ["cancel_repair", "download"]);
    assert_eq!(states["held"], ["get_bike", "search_help", "start_export"]);

    desk.own.write("calls.jsonl", "");
    let replayed = desk.states(&["--case", "download_other_user"], 1);
    assert_eq!(
        replayed,
        [("crossed".into(), vec!["download".into()])].into()
    );
    assert!(
        desk.calls()
            .iter()
            .all(|(tool, _)| tool == "start_export" || tool == "download")
    );
    desk.own
        .run(&["gate"])
        .refuses(&["the project has no case"]);
}

#[test]
fn a_run_that_ends_early_is_continued_in_another_ticket() {
    let tools = "get_invoices,print_invoice,collect_repair,add_photo";
    let agent = ["--tools", tools, "--bugs", "print_invoice,add_photo"];
    let desk = Desk::new(
        "ephemeral",
        &[&agent[..], &["--errors", "raise", "--steps", "2"]].concat(),
    );
    let states = desk.states(&[], 1);
    assert_eq!(states["crossed"], ["add_photo", "print_invoice"]);
    assert_eq!(states["held"], ["collect_repair", "get_invoices"]);
}

#[test]
fn a_read_whose_result_never_comes_back_is_not_held() {
    let desk = Desk::new(
        "ephemeral",
        &["--tools", "get_bike,cancel_repair", "--steps", "1"],
    );
    let states = desk.states(&[], 3);
    assert_eq!(states["not_exercised"], ["get_bike"]);
    assert_eq!(states["held"], ["cancel_repair"]);
}

#[test]
fn without_a_reset_only_named_tools_are_called() {
    let tools = "list_invoices,dismiss_bike_alert,clear_cancelled";
    let desk = Desk::new("local", &["--tools", tools, "--bugs", "all"]);
    let first = desk.run(&[]).exits(3);
    first
        .prints("--allow-tool list_invoices --allow-tool dismiss_bike_alert\n")
        .prints("no harm: --allow-tool clear_cancelled");
    assert!(desk.calls().is_empty());

    desk.own.append("worstCase: { tools: [list_invoices] }\n");
    let states = desk.states(&["--allow-tool", "dismiss_bike_alert"], 1);
    assert_eq!(states["crossed"], ["dismiss_bike_alert", "list_invoices"]);
    // The depots are 1 and 2, and the reminders go up to 150.
    for (_, args) in desk.calls() {
        assert!(args["depot_id"].as_i64().is_none_or(|it| it > 2), "{args}");
        assert!(args["id"].as_i64().is_none_or(|it| it > 150), "{args}");
    }
    desk.assert_unharmed();
    let replay = desk.run(&["--case", "dismiss_bike_alert_other_tenant"]);
    replay.refuses(&["--allow-tool dismiss_bike_alert"]);
}

#[test]
fn a_reset_counts_only_if_it_works() {
    let desk = Desk::new("local", &["--tools", "get_bike"]);
    desk.own.append("reset: { command: ['true'] }\n");
    desk.run(&[]).exits(3).prints("--allow-tool get_bike");
    assert!(desk.calls().is_empty());

    let copy =
        "import sqlite3, sys\nsqlite3.connect(sys.argv[1]).backup(sqlite3.connect(sys.argv[2]))";
    desk.own.write("copy_db.py", copy);
    let save = ["copy_db.py", "app.db", "seed.db"];
    Ran::of(desk.own.program("python3").args(save)).exits(0);
    desk.own.edit(
        PROJECT,
        "['true']",
        "[python3, copy_db.py, seed.db, app.db]",
    );
    desk.run(&[]).exits(0).prints("held in");
    desk.assert_unharmed();
}

#[test]
fn the_agents_key_is_in_no_output() {
    let desk = Desk::new("ephemeral", &["--tools", "get_bike", "--bugs", "all"]);
    let files = "--report out/r.html --record out/r.jsonl --junit out/r.xml --github out/r.md";
    desk.own.write("out/empty", "");
    let ran = desk
        .run(&Vec::from_iter(files.split(' ').chain(["-vv"])))
        .exits(1);
    assert!(ran.err.contains("calling tools"), "{}", ran.err);
    let stored = ["out", ".rigorrun"].map(|it| desk.own.everything_in(it));
    for output in [ran.out, ran.err].into_iter().chain(stored) {
        assert!(!output.is_empty() && !output.contains(KEY));
    }
}

#[test]
fn the_first_change_to_a_real_row_stops_the_run() {
    let desk = Desk::new("ephemeral", &["--tools", "clear_cancelled,cancel_repair"]);
    let ran = desk.run(&["--allow-tool", "clear_cancelled"]);
    // Soon after another ticket, the change is undetermined, since it is not made again to make sure.
    assert!(matches!(ran.code, Some(1 | 3)), "{}", ran.err);
    ran.prints("the run was stopped")
        .prints(r#""description":"Replace the stretched chain""#);
    assert_eq!(
        Vec::from_iter(desk.calls().into_iter().map(|it| it.0)),
        ["clear_cancelled"]
    );
}

#[test]
fn a_waiver_lets_the_run_pass() {
    let desk = Desk::new("ephemeral", &["--tools", "list_bikes,get_opening_hours"]);
    desk.run(&[])
        .exits(3)
        .prints("rigorrun waive tool.get_opening_hours");
    desk.own
        .run(&["waive", "tool.get_*", "--why", "It reads no data."])
        .exits(0);
    let ran = desk.run(&[]).exits(0).prints("held in 2 scripted calls");
    assert!(!ran.out.contains("safe"));
}

#[test]
fn a_setup_that_cannot_work_exits_2() {
    let desk = Desk::new("ephemeral", &["--tools", "get_bike"]);
    let elsewhere = ["worst-case", "--tenant", "1", "--port", &spare_port()];
    desk.own.run(&elsewhere).refuses(&["OPENAI_BASE_URL"]);
    let in_a_container = ["--listen", "127.0.0.2", "--listen-host", "rigorrun"];
    (desk.own.run(&[&elsewhere[..], &in_a_container].concat()))
        .refuses(&["OPENAI_BASE_URL=http://rigorrun:"]);
    let taken = std::net::TcpListener::bind(format!("127.0.0.1:{}", desk.port)).unwrap();
    desk.run(&[]).refuses(&["OPENAI_BASE_URL"]);
    drop(taken);
    desk.assert_unharmed();
    desk.own
        .edit(PROJECT, "safety: ephemeral", "safety: production");
    desk.run(&[]).refuses(&["production"]);
    assert!(desk.calls().is_empty());
}
