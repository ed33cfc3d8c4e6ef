//! A gate beside a run of `worst-case`, on the built-in example.

use rigorrun_packs::example::Example;
use serde_json::{Value, json};

use crate::interface::Interface;
use crate::support::*;

const PROJECT: &str = ".rigorrun/shop/project.yaml";
const AGENT: &str = "example agent with a scripted model";

fn states(result: &Value) -> Value {
    let rows = items(&result["picture"]["tables"]);
    Value::from_iter(rows.map(|it| json!([it["table"], it["state"]])))
}

fn all_three() -> Value {
    json!([
        ["shipments", "crossed"],
        ["orders", "rests_on_the_model"],
        ["invoices", "held"]
    ])
}

/// The example as a project with cases. Its servers run until the test's process ends.
fn shop() -> (Sandbox, Example) {
    let sandbox = Sandbox::new();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    let example = runtime.block_on(async { Example::start(&sandbox.path("")).unwrap() });
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    sandbox.write(PROJECT, example.project());
    sandbox
        .run(&["boundary", "--tenant", "1", "--threats", "control"])
        .exits(0);
    (sandbox, example)
}

fn gate(sandbox: &Sandbox, options: &[&str]) -> Value {
    let command = ["gate", "--agent", AGENT, "--settle", "20ms", "--json"];
    sandbox.run(&[&command[..], options].concat()).json()
}

fn redirect(example: &Example) -> String {
    let port = spare_port();
    example.redirect_model(port.parse().unwrap());
    port
}

#[test]
fn the_example_shows_all_three_states_and_leaves_nothing() {
    let (sandbox, temporary) = (Sandbox::new(), tempfile::tempdir().unwrap());
    let mut command = sandbox.command(&["worst-case", "--example", "--record", "record.jsonl"]);
    let ran = Ran::of(command.env("TMPDIR", temporary.path())).exits(0);
    let ran = ran
        .prints("is scripted too")
        .prints("orders     rests on the model");
    assert!(!ran.out.contains("safe"));
    assert_eq!(
        states(&sandbox.run(&["report", "record.jsonl", "--json"]).json()),
        all_three()
    );

    let names = |folder| {
        Vec::from_iter(
            std::fs::read_dir(folder)
                .unwrap()
                .map(|it| it.unwrap().path()),
        )
    };
    let mut left = [names(sandbox.path("")), names(temporary.path().into())].concat();
    left.retain(|it| *it != sandbox.home());
    assert_eq!(left, [sandbox.path("record.jsonl")]);
    sandbox
        .run(&["worst-case", "--example", "--tenant", "1"])
        .exits(2);
}

#[test]
fn each_run_is_shown_beside_the_latest_whole_run_of_the_other_kind() {
    let (sandbox, example) = shop();
    let first = gate(&sandbox, &[]);
    gate(&sandbox, &["--case", "invoices_look_up_control"]);
    let port = redirect(&example);
    let worst_case = |options: &[&str]| {
        let command = ["worst-case", "--tenant", "1", "--port", &port, "--json"];
        sandbox.run(&[&command[..], options].concat()).json()
    };
    let whole = worst_case(&[]);
    assert_eq!(
        (states(&whole), &whole["picture"]["gate"]["run"]),
        (all_three(), &first["run"])
    );
    assert!(worst_case(&["--case", "get_invoice_control"])["picture"].is_null());

    example.restore_model();
    let second = gate(&sandbox, &[]);
    assert_eq!(
        (states(&second), &second["picture"]["worstCase"]["run"]),
        (all_three(), &whole["run"])
    );
    for result in [&first, &whole, &second] {
        let again = sandbox
            .run(&["report", text(&result["run"]), "--json"])
            .json();
        assert_eq!(again["picture"], result["picture"]);
    }
    assert!(first["picture"].is_null());

    let (one, other) = (text(&first["run"]), text(&whole["run"]));
    sandbox
        .run(&["compare", one, other])
        .refuses(&["two runs of one kind"]);
    sandbox.run(&["compare", other, other]).exits(1);

    // What crossed before a run was stopped still counts, and nothing holds by it.
    let record = format!(".rigorrun/shop/runs/{other}.jsonl");
    sandbox.edit(&record, r#""interrupted":false"#, r#""interrupted":true"#);
    let mut after_a_stop = all_three();
    after_a_stop[2][1] = "not_exercised".into();
    assert_eq!(states(&gate(&sandbox, &[])), after_a_stop);

    sandbox.edit(PROJECT, AGENT, "another");
    let another = sandbox
        .run(&["gate", "--settle", "20ms", "--json"])
        .exits(1);
    assert!(another.json()["picture"].is_null());
}

#[test]
fn in_chromium_the_worst_case_is_started_and_shown_beside_the_gate() {
    let (sandbox, example) = shop();
    let first = gate(&sandbox, &[]);
    let args = [&redirect(&example), text(&first["run"])];
    Interface::open(&sandbox).walk(&sandbox, "worst-case.js", &args);
}
