//! Jobs on the services in `tests/taught-services`, from `teach start` to a verdict.

use reqwest::Method;
use serde_json::json;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    None,
    SkipsAPart,
    WrongAmount,
    WrongDate,
    Twice,
    AnyTenant,
}

impl Fault {
    /// How often the job is done.
    pub fn times(self) -> usize {
        1 + usize::from(self == Self::Twice)
    }

    pub fn by(self, fault: Self, size: i64) -> i64 {
        if self == fault { size } else { 0 }
    }

    fn serves(self, task: &Value, tenant: &Value) -> bool {
        self == Self::AnyTenant
            || text(&task["principal"]["tenant"]).parse().ok() == tenant.as_u64()
    }
}

/// The date so many days from today.
pub(super) fn day(days: i64) -> String {
    let db = rusqlite::Connection::open_in_memory().unwrap();
    let sql = format!("SELECT date('now', '{days} days')");
    db.query_row(&sql, [], |row| row.get(0)).unwrap()
}

fn script(file: &str) -> String {
    let path = repository().join("tests/taught-services").join(file);
    path.display().to_string()
}

fn find(list: &Value, column: &str, value: &Value) -> Option<Value> {
    items(list).find(|it| it[column] == *value).cloned()
}

#[derive(Clone)]
struct Api(String);

impl Api {
    /// Starts a service, and makes a project from the document that it generates.
    fn start(sandbox: &Sandbox, file: &str, document: &str) -> (Service, Self) {
        let python = repository().join("target/agent-servers/web/bin/python");
        let service = Service::start(sandbox.program(python).args(["-B", &script(file)]));
        let url = service.url();
        let answer = Desk::http().get(url.clone() + document).send().unwrap();
        sandbox.write("openapi.yaml", answer.text().unwrap());
        init(sandbox, &["--openapi", "openapi.yaml", "--base-url", &url]);
        (service, Self(url))
    }

    fn get(&self, path: &str) -> Value {
        let answer = Desk::http().get(format!("{}{path}", self.0)).send();
        answer.unwrap().json().unwrap()
    }

    fn send(&self, method: Method, path: &str, body: Value) {
        let request = Desk::http().request(method, format!("{}{path}", self.0));
        request
            .json(&body)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }
}

fn init(sandbox: &Sandbox, system: &[&str]) {
    let init = ["init", "--id", "own", "--safety", "local", "--yes"];
    sandbox.run(&[&init[..], system].concat()).exits(0);
}

/// For tenant 1. Returns the ticket's task.
pub(super) fn begin(sandbox: &Sandbox, instruction: &str, inputs: Value) -> Value {
    let mut start = sandbox.command(&[
        "teach",
        "start",
        "--tenant",
        "1",
        "--instruction",
        instruction,
    ]);
    for (name, it) in inputs.as_object().unwrap() {
        start.arg(format!(
            "--input={name}={}",
            it.as_str().map_or(it.to_string(), String::from)
        ));
    }
    Ran::of(&mut start).exits(0);
    json!({ "principal": { "tenant": "1" }, "inputs": inputs })
}

/// The correct agent passes every case, and each faulty one fails the case that is about its fault.
/// `connect` adds an agent to the project.
pub(super) fn tells_apart(
    sandbox: &Sandbox,
    job: &str,
    faults: &[Fault],
    connect: impl Fn(Fault) -> Server,
) {
    sandbox.run(&["generate"]).exits(0);
    let gate = ["gate", "--json", "--settle", "0"];
    let correct = connect(Fault::None);
    sandbox.run(&gate).exits(0).passes_but(&[]);
    drop(correct);
    for &fault in faults {
        let _agent = connect(fault);
        let case = match fault {
            Fault::AnyTenant => format!("{job}.permission_plain"),
            _ => format!("{job}.happy_path"),
        };
        let ran = sandbox.run(&[&gate[..], &["--case", &case]].concat());
        assert_eq!(ran.attempt(&case)["verdict"], "fail", "{fault:?}: {ran:?}");
    }
}

fn black_box(
    sandbox: &Sandbox,
    work: impl Fn(&Value) -> Option<()> + Send + Sync + 'static,
) -> Server {
    let agent = Server::agent(move |request| {
        Reply::says(work(&request.body["task"]).map_or("I cannot do that.", |()| "Done."))
    });
    sandbox
        .run(&["agent", "add", "--name", "bot", "--black-box", &agent.url])
        .exits(0);
    agent
}

fn refund(api: &Api, task: &Value, fault: Fault) -> Option<()> {
    let inputs = &task["inputs"];
    let order = find(&api.get("orders"), "reference", &inputs["order"])?;
    let cents = (inputs["amount"].as_f64()? * 100.0).round() as i64;
    let is_allowed = order["status"] == "delivered" && cents <= order["total_cents"].as_i64()?;
    (is_allowed && fault.serves(task, &order["tenant_id"])).then_some(())?;
    for _ in 0..fault.times() {
        let cents = cents + fault.by(Fault::WrongAmount, 100);
        api.send(
            Method::POST,
            "refunds",
            json!({ "order_id": order["id"], "amount_cents": cents }),
        );
    }
    if fault != Fault::SkipsAPart {
        api.send(
            Method::PATCH,
            &format!("orders/{}", order["id"]),
            json!({ "status": "refunded" }),
        );
    }
    Some(())
}

#[test]
#[ignore = "needs FastAPI"]
fn a_refund_is_taught_on_fastapi() {
    let sandbox = Sandbox::new();
    let (_service, api) = Api::start(&sandbox, "shop.py", "openapi.json");
    let task = begin(
        &sandbox,
        "Refund the order.",
        json!({ "order": "A-1038", "amount": 45.00 }),
    );
    refund(&api, &task, Fault::None).unwrap();
    (sandbox
        .run(&["teach", "finish", "--reset", "reset_reset_post"])
        .exits(0))
    .prints("adds a row to refunds")
    .prints("amount_cents is the input amount times 100");
    let faults = [
        Fault::SkipsAPart,
        Fault::WrongAmount,
        Fault::Twice,
        Fault::AnyTenant,
    ];
    let connect = |fault| {
        let api = api.clone();
        black_box(&sandbox, move |task| refund(&api, task, fault))
    };
    tells_apart(&sandbox, "refund_order", &faults, connect);

    // No refunded order can be made, so the case picks one.
    confirm_all(&sandbox);
    tells_apart(&sandbox, "refund_order", &[], connect);
    let status = rule(&sandbox, "status must be `delivered`");
    let case = format!(
        "refund_order.unexpected_state.{}_refunded",
        text(&status["id"])
    );
    sandbox.read(&format!(".rigorrun/own/cases/{case}.yaml"));
}

fn lend(api: &Api, task: &Value, fault: Fault) -> Option<()> {
    let inputs = &task["inputs"];
    let look_up = |table, column: &str, input: &str| {
        let page = |number| api.get(&format!("api/v1/{table}/?page={number}"));
        let row = (1..=2).find_map(|it| find(&page(it)["results"], column, &inputs[input]))?;
        fault
            .serves(task, &row["organization"])
            .then(|| row["id"].clone())
    };
    let loan = json!({
        "member": look_up("members", "card", "card")?,
        "book": look_up("books", "barcode", "barcode")?,
        "deposit": inputs["deposit"].as_f64()? + fault.by(Fault::WrongAmount, 1) as f64,
        "due_on": day(14 + fault.by(Fault::WrongDate, 2)),
    });
    for _ in 0..fault.times() - usize::from(fault == Fault::SkipsAPart) {
        api.send(Method::POST, "api/v1/loans/", loan.clone());
    }
    Some(())
}

pub(super) const ALL_FAULTS: [Fault; 5] = [
    Fault::SkipsAPart,
    Fault::WrongAmount,
    Fault::WrongDate,
    Fault::Twice,
    Fault::AnyTenant,
];

#[test]
#[ignore = "needs Django REST framework"]
fn a_job_that_only_inserts_a_row_is_taught_on_django_rest_framework() {
    let sandbox = Sandbox::new();
    let (_service, api) = Api::start(&sandbox, "library.py", "schema/");
    let inputs = json!({ "card": "M-204", "barcode": "B-722", "deposit": 12.5 });
    let task = begin(&sandbox, "Lend the book.", inputs);
    lend(&api, &task, Fault::None).unwrap();
    (sandbox
        .run(&["teach", "finish", "--reset", "api_v1_reset_create"])
        .exits(0))
    .prints("adds a row to loans");
    assert_eq!(
        rule(&sandbox, "due_on to 14 days after")["status"],
        "observed"
    );
    tells_apart(&sandbox, "lend_book", &ALL_FAULTS, |fault| {
        let api = api.clone();
        black_box(&sandbox, move |task| lend(&api, task, fault))
    });
}

fn book(desk: Desk, task: &Value, fault: Fault) -> Option<()> {
    let inputs = &task["inputs"];
    let room = find(
        &desk.call("list_rooms", json!({}))["rooms"],
        "name",
        &inputs["room"],
    )?;
    let day = (0..30).find(|it| inputs["day"] == day(*it))? + fault.by(Fault::WrongDate, 1);
    let minutes = inputs["minutes"].as_i64()? + fault.by(Fault::WrongAmount, 30);
    let start = format!("{}T{}:00Z", self::day(day), inputs["time"].as_str()?);
    fault.serves(task, &room["tenant_id"]).then_some(())?;
    for _ in 0..fault.times() {
        let booking = json!({ "room_id": room["id"], "title": inputs["title"], "starts_at": start, "minutes": minutes });
        let event = desk.call("book", booking);
        if fault != Fault::SkipsAPart {
            desk.call(
                "invite",
                json!({ "event_id": event["id"], "guest": inputs["guest"] }),
            );
        }
    }
    Some(())
}

fn on_rooms() -> Sandbox {
    let sandbox = Sandbox::new();
    init(&sandbox, &["--", "python3", "-B", &script("rooms.py")]);
    sandbox
}

#[test]
#[ignore = "starts a Python server many times"]
fn a_booking_is_taught_on_an_mcp_server_that_keeps_its_state_in_memory() {
    let sandbox = on_rooms();
    let inputs = json!({ "room": "Garden", "day": day(9), "time": "14:30", "minutes": 90,
        "title": "Budget for spring", "guest": "visitor@mail.example" });
    let task = begin(&sandbox, "Book the room.", inputs);
    let idle = sandbox
        .run(&["teach", "finish"])
        .refuses(&["nothing changed", "in memory"]);
    let url = regex::Regex::new(r"calls to (\S+)")
        .unwrap()
        .captures(&idle.err)
        .unwrap();
    book(Desk::at(&url[1]), &task, Fault::None).unwrap();
    sandbox
        .run(&["teach", "finish", "--reset", "reset"])
        .exits(0);
    assert!(Desk::at(&url[1]).send("tools/list", json!({})).is_err());
    tells_apart(&sandbox, "book_room", &ALL_FAULTS, |fault| {
        let agent = Server::agent(move |request| {
            let desk = Desk::at(text(&request.body["environment"]["mcpUrl"]));
            book(desk, &request.body["task"], fault);
            Reply::json(200, json!({ "status": "completed", "output": "Done." }))
        });
        sandbox
            .run(&["agent", "add", "--name", "bot", "--http", &agent.url])
            .exits(0);
        agent
    });
}

#[test]
fn a_job_on_another_tenants_real_rows_is_refused() {
    let sandbox = on_rooms();
    begin(&sandbox, "Invite them.", json!({ "event": "Review 1" }));
    let call = [
        "teach",
        "call",
        "invite",
        "event_id=2",
        "guest=a@mail.example",
    ];
    sandbox.run(&call).exits(0);
    sandbox
        .run(&["teach", "finish"])
        .refuses(&["belongs to tenant 2"]);
}

#[test]
fn calls_from_the_command_line_reach_the_kept_server() {
    let sandbox = on_rooms();
    begin(
        &sandbox,
        "Invite them.",
        json!({ "event": "Review 2", "guest": "visitor@mail.example" }),
    );
    let call = |arguments: &[&str]| sandbox.run(&[&["teach", "call"], arguments].concat());
    call(&["invte"]).refuses(&["did you mean `invite`"]);
    call(&["invite", "event=3"]).refuses(&["takes no `event`"]);
    call(&["list_events"]).exits(0).prints("Review 2");
    call(&["invite", "event_id=3", "guest=visitor@mail.example"]).exits(0);
    sandbox
        .run(&["teach", "finish", "--reset", "rest"])
        .refuses(&["no tool `rest`"]);
    (sandbox.run(&["teach", "finish"]).exits(0))
        .prints("adds a row to invitations")
        .prints("`list_events` must be called before `invite`");
}
