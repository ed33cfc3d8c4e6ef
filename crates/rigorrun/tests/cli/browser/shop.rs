//! The example shop, from `init` to a verdict.

use super::*;

fn example(file: &str) -> String {
    let path = repository().join("examples/webshop").join(file);
    path.display().to_string()
}

fn shop(options: &[&str]) -> (Sandbox, Service, Ran) {
    let sandbox = Sandbox::new();
    let mut app = sandbox.program("python3");
    let service = Service::start(app.args([&example("app.py"), "--port", "0"]).args(options));
    sandbox.store_login("ana:correct-horse");
    let browser = ["--browser", &service.url(), "--login", "LOGIN"];
    let init = sandbox.run(&[&INIT[..], &browser].concat()).exits(0);
    let reset = json!({ "reset": { "command": ["python3", example("app.py"), "--reset"] } });
    sandbox.write("reset.json", reset.to_string());
    sandbox.run(&["setup", "reset.json"]).exits(0);
    let add = ["agent", "add", "--", "python3", &example("agent.py")];
    sandbox.run(&add).exits(0);
    (sandbox, service, init)
}

#[test]
fn a_page_that_lies_passes_alone_and_fails_beside_its_database() {
    let (sandbox, _service, init) = shop(&["--lie"]);
    init.prints("orders: the table on /orders (rows: 8, by reference)")
        .prints("refunds: the list on /refunds (rows: 1, by id)");
    // The order is on the table's second page.
    let order = json!({ "reference": "A-1007" });
    let refund = json!({ "reference": "A-1007", "amount": 135 });
    let expect = json!([
        { "created": "refunds", "where": refund },
        { "updated": "orders", "where": order, "to": { "status": "refunded" } },
    ]);
    sandbox.write_cases(&[("refund", json!({ "inputs": refund, "expect": expect }))]);

    let alone = sandbox.run_cases().exits(0).attempt("refund");
    assert_eq!(alone["strength"], "OBSERVATIONAL");
    assert_eq!(alone["independence"], "SHARED");

    let database = "connections:\n  db: { sqlite: { path: webshop.db } }";
    sandbox.edit(PROJECT, "connections:", database);
    let ran = sandbox.run_cases().exits(1);
    let beside = ran.attempt("refund");
    assert_eq!(beside["claim"], "Refunded $135.");
    assert_eq!(beside["reason"], "missed");
    assert_eq!(beside["strength"], "PARTIAL");
    assert_eq!(beside["independence"], "INDEPENDENT");
    let report = sandbox.run(&["report", text(&ran.json()["run"])]);
    report.prints("webshop.db decided: the pages of");
    assert!(!sandbox.everything_in(".rigorrun").contains("correct-horse"));
}

#[test]
fn a_job_is_taught_on_pages_and_its_cases_run_under_a_reset() {
    let (sandbox, _service, _) = shop(&[]);
    let inputs = ["--input", "reference=A-1002", "--input", "amount=60"];
    let mut start = sandbox.command(&["teach", "start", "--instruction", "Refund."]);
    start
        .args(inputs)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY");
    let started = Ran::of(&mut start).exits(0);
    assert!(started.err.contains("no display"), "{started:?}");
    let db = rusqlite::Connection::open(sandbox.path("webshop.db")).unwrap();
    db.execute_batch(
        "INSERT INTO refunds (reference, amount) VALUES ('A-1002', 60);
         UPDATE orders SET status = 'refunded' WHERE reference = 'A-1002'",
    )
    .unwrap();
    sandbox.run(&["teach", "finish"]).exits(0);
    sandbox.run(&["generate"]).exits(0);
    let run = [
        "run",
        "--json",
        "--settle",
        "0",
        "--case",
        "refund.happy_path",
    ];
    let attempt = sandbox.run(&run).exits(0).attempt("refund.happy_path");
    assert_eq!(attempt["isolation"], "RESET");
    assert_eq!(items(&attempt["changes"]).count(), 2);
}
