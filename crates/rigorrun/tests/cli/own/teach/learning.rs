//! What `teach` makes of inputs, dates and mail, on a database.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::services::{ALL_FAULTS, Fault, begin, day, tells_apart};
use super::*;
use crate::own::{Database, PROJECT, http_sink};

const CLINIC: &str = "
    CREATE TABLE orgs (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE customers (id INTEGER PRIMARY KEY, org_id INTEGER NOT NULL REFERENCES orgs,
        ref TEXT NOT NULL UNIQUE, email TEXT NOT NULL);
    CREATE TABLE events (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers,
        action TEXT NOT NULL, starts_at TEXT NOT NULL, fee_cents INTEGER NOT NULL);
    INSERT INTO orgs VALUES (1, 'Alder'), (2, 'Birch');
    WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 12)
    INSERT INTO customers SELECT i, 2 - i % 2, 'C-' || (100 + i), 'person' || i || '@mail.example' FROM n;
    INSERT INTO events SELECT id, id, 'visit', datetime('2024-03-01 09:00', (id * 31) || ' hours'),
        1000 + 350 * id FROM customers WHERE id > 4";

fn clinic(options: &[&str]) -> Own {
    let own = Own::sqlite(CLINIC);
    own.init(&[&["--tenant-table", "orgs"], options].concat())
        .exits(0);
    own
}

/// Returns the customer's address.
fn schedule(db: &Database, task: &Value, fault: Fault) -> Option<String> {
    let (inputs, tenant) = (&task["inputs"], text(&task["principal"]["tenant"]));
    let is_served = fault.by(Fault::AnyTenant, 1);
    let customer = format!(
        "FROM customers WHERE ref = '{}' AND (org_id = {tenant} OR {is_served})",
        inputs["customer"].as_str()?.replace('\'', "")
    );
    let address = db.texts(&format!("SELECT email {customer}")).pop()?;
    let cents = (inputs["fee"].as_f64()? * 100.0) as i64 + fault.by(Fault::WrongAmount, 100);
    let (date, late) = (
        inputs["day"].as_str()?.replace('\'', ""),
        fault.by(Fault::WrongDate, 1),
    );
    let start = db.texts(&format!(
        "SELECT ifnull(datetime('{date} 10:30', '{late} days'), '')"
    ));
    let start = start.first().filter(|it| !it.is_empty())?;
    for _ in 0..fault.times() {
        db.run(&format!(
            "INSERT INTO events SELECT NULL, id, 'visit', '{start}', {cents} {customer}"
        ));
    }
    Some(address)
}

fn serve(own: &Own, work: impl Fn(&Database, &Value) + Send + Sync + 'static) -> Server {
    let db = own.db.clone();
    let agent = Server::agent(move |request| {
        work(&db, &request.body["task"]);
        Reply::says("Done.")
    });
    own.add(&agent.url);
    agent
}

const INSTRUCTION: &str = "Schedule a visit at 10:30.";

#[test]
fn a_row_in_a_calendar_is_required_with_its_date_and_amount() {
    let own = clinic(&[]);
    let task = begin(
        &own,
        INSTRUCTION,
        json!({ "customer": "C-103", "day": "2024-06-11", "fee": 45.00 }),
    );
    schedule(&own.db, &task, Fault::None).unwrap();
    (own.run(&["teach", "finish"]).exits(0))
        .prints("`customer` names the customer by its ref")
        .prints("`fee` goes into the event's fee_cents");
    tells_apart(&own, "schedule_visit", &ALL_FAULTS, |fault| {
        serve(&own, move |db, task| {
            if fault != Fault::SkipsAPart {
                schedule(db, task, fault);
            }
        })
    });
}

#[test]
fn an_input_that_matches_nothing_is_named_and_nothing_is_written() {
    let own = clinic(&[]);
    let mut task = begin(
        &own,
        INSTRUCTION,
        json!({ "customer": "C-130", "day": day(5), "fee": 45, "mood": "calm" }),
    );
    task["inputs"]["customer"] = "C-103".into();
    schedule(&own.db, &task, Fault::None).unwrap();
    let finish = |options: &[&str]| own.run(&[&["teach", "finish"], options].concat());
    finish(&[]).refuses(&["`customer` (C-130) matches no row", "`mood`", "--input"]);
    finish(&["--unchecked", "mod"]).refuses(&["did you mean `mood`"]);
    finish(&["--unchecked", "mood", "--input", "customer=C-105"]).refuses(&[
        "`customer` (C-105) names a row of `customers`, but the job was done on another",
    ]);
    assert!(!own.path(RULES).exists());
    (finish(&["--unchecked", "mood", "--input", "customer=C-103"]).exits(0))
        .prints("`mood` is in the ticket, and nothing checks it");
}

fn send_mail(port: &str, recipient: &str) {
    let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    let mut replies = BufReader::new(stream.try_clone().unwrap()).lines();
    let (to, message) = (
        format!("RCPT TO:<{recipient}>"),
        "Subject: Your visit\r\n\r\nSee you.\r\n.",
    );
    for line in [
        "HELO clinic",
        "MAIL FROM:<desk@clinic.example>",
        &to,
        "DATA",
        message,
        "QUIT",
    ] {
        replies.next().unwrap().unwrap();
        write!(stream, "{line}\r\n").unwrap();
    }
}

#[test]
fn mail_is_received_during_a_demonstration_and_then_expected() {
    teach_with_mail("--smtp", send_mail);
}

#[test]
fn mail_over_http_is_received_during_a_demonstration_and_then_expected() {
    teach_with_mail("--http-sink", |port, to| http_sink::mail(port, to, "you"));
}

fn teach_with_mail(sink: &str, send_mail: fn(&str, &str)) {
    let port = spare_port();
    let own = clinic(&[sink, &port]);
    let task = begin(
        &own,
        INSTRUCTION,
        json!({ "customer": "C-103", "day": day(5), "fee": 45 }),
    );
    send_mail(&port, &schedule(&own.db, &task, Fault::None).unwrap());
    (own.run(&["teach", "finish"]).exits(0)).prints("recipient is the customer's email");
    assert!(!own.everything_in(".rigorrun").contains("person3@"));
    tells_apart(&own, "schedule_visit", &[Fault::SkipsAPart], |fault| {
        let port = port.clone();
        serve(&own, move |db, task| {
            if let Some(address) = schedule(db, task, fault).filter(|_| fault != Fault::SkipsAPart)
            {
                send_mail(&port, &address);
            }
        })
    });
}

#[test]
fn the_sinks_port_is_held_only_while_a_demonstration_is_open() {
    let (port, http_port) = (spare_port(), spare_port());
    let own = clinic(&["--smtp", &port, "--http-sink", &http_port]);
    let start = |tenant| own.run(&["teach", "start", "--instruction", "Go.", "--tenant", tenant]);
    let bind = || TcpListener::bind(format!("127.0.0.1:{port}"));
    start("9").refuses(&["no row"]);
    let taken = bind().unwrap();
    start("1").refuses(&["cannot listen for mail"]);
    drop(taken);
    start("1")
        .exits(0)
        .prints(&format!("the mail sink on 127.0.0.1:{port} listens"))
        .prints(&format!("the HTTP sink on 127.0.0.1:{http_port} listens"));
    start("2").exits(0);
    assert!(bind().is_err());
    own.run(&["teach", "abandon"]).exits(0);
    bind().unwrap();
    own.run(&["teach", "finish"])
        .refuses(&["no demonstration is open"]);
}

#[test]
fn a_project_that_reads_nothing_cannot_be_taught() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "api.yaml",
        "{ openapi: 3.0.3, paths: { /pay: { post: { operationId: pay } } } }",
    );
    let api = Server::start(|_| Reply::json(200, json!({})));
    let connection = format!(
        "{{ openapi: {{ document: api.yaml, baseUrl: '{}' }} }}",
        api.url
    );
    sandbox.write(
        PROJECT,
        format!("version: 1\nsafety: local\nconnections: {{ api: {connection} }}\nreads: []\n"),
    );
    (sandbox.run(&["teach", "start", "--instruction", "Pay."])).refuses(&["nothing is read"]);
}
