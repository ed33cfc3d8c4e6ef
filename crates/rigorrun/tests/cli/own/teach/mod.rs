//! Jobs that are taught by doing them once, on the domains in `tests/domains`.

mod api;
mod applications;
mod credentials;
mod effects;
mod history;
mod learning;
mod operations;
mod quality;
mod ruling;
mod services;
mod time_cases;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::Own;
use crate::support::*;

const RULES: &str = ".rigorrun/own/rules.yaml";

fn folder(domain: &str) -> PathBuf {
    repository().join("tests/domains").join(domain)
}

fn file(domain: &str, name: &str) -> String {
    std::fs::read_to_string(folder(domain).join(name)).unwrap()
}

fn start(own: &Own, domain: &str, options: &[&str]) -> Ran {
    let job: Value = file(domain, "teach.json").parse().unwrap();
    let inputs = job["inputs"].as_object().unwrap().iter();
    let inputs: Vec<_> = inputs
        .map(|(name, it)| {
            format!(
                "--input={name}={}",
                it.as_str().map_or(it.to_string(), String::from)
            )
        })
        .collect();
    let mut args = vec!["teach", "start", "--instruction", text(&job["instruction"])];
    args.extend(
        inputs
            .iter()
            .map(String::as_str)
            .chain(options.iter().copied()),
    );
    own.run(&args)
}

fn untaught(domain: &str) -> Own {
    let own = Own::sqlite(&file(domain, "schema.sql"));
    own.init(&[]).exits(0);
    own
}

fn taught(domain: &str) -> Own {
    let own = untaught(domain);
    start(&own, domain, &[]).exits(0);
    own.db.run(&file(domain, "demo.sql"));
    own.run(&["teach", "finish"]).exits(0);
    own
}

fn rules(sandbox: &Sandbox) -> Vec<Value> {
    items(&sandbox.run(&["rules", "--json"]).exits(0).json()["rules"])
        .cloned()
        .collect()
}

#[track_caller]
fn rule(sandbox: &Sandbox, words: &str) -> Value {
    let all = rules(sandbox);
    let found = all.iter().find(|it| text(&it["statement"]).contains(words));
    found
        .unwrap_or_else(|| panic!("no {words:?} in {all:#?}"))
        .clone()
}

fn decide(sandbox: &Sandbox, verb: &str, is_chosen: impl Fn(&Value) -> bool) {
    let all = rules(sandbox);
    let ids = all
        .iter()
        .filter(|it| is_chosen(it))
        .map(|it| text(&it["id"]));
    let args = Vec::from_iter(["rules", verb].into_iter().chain(ids));
    if args.len() > 2 {
        sandbox.run(&args).exits(0);
    }
}

fn confirm_all(sandbox: &Sandbox) {
    decide(sandbox, "confirm", |it| it["status"] == "inferred");
}

fn correct_agent(own: &Own, domain: &str) -> Service {
    let mut python = own.program("python3");
    python.env("PYTHONPATH", folder("")).arg("-B");
    let agent = Service::start(
        python
            .arg(folder(domain).join("agent.py"))
            .args(["--sqlite", "app.db"]),
    );
    own.add(&agent.url());
    agent
}

#[track_caller]
fn kills_every_mutant(sandbox: &Sandbox) {
    let quality = sandbox.run(&["quality", "--json"]).exits(0).json();
    assert_eq!(quality["killRate"], 1.0, "{quality:#}");
    assert!(items(&quality["mutants"]).count() >= 5);
}

fn fields(rule: &Value) -> BTreeSet<&str> {
    items(&rule["fields"]).map(text).collect()
}

#[test]
fn on_every_domain_the_planted_rules_are_found_and_a_correct_agent_passes() {
    let entries = std::fs::read_dir(folder(""))
        .unwrap()
        .map(|it| it.unwrap().path());
    let domains: Vec<_> = entries
        .filter(|it| it.join("policy.json").exists())
        .collect();
    assert!(domains.len() >= 4);
    for domain in domains
        .iter()
        .map(|it| it.file_name().unwrap().to_str().unwrap())
    {
        println!("{domain}");
        let own = taught(domain);
        let planted: Value = file(domain, "policy.json").parse().unwrap();
        let mut proposed = rules(&own);
        proposed.retain(|it| it["kind"] == "policy");
        for rule in items(&planted) {
            assert!(
                proposed
                    .iter()
                    .any(|it| fields(rule).is_subset(&fields(it))),
                "missed {rule}"
            );
        }
        let is_true = |rule: &Value| {
            items(&planted).any(|it| {
                fields(it).is_subset(&fields(rule)) || fields(rule).is_subset(&fields(it))
            })
        };
        assert!(proposed.iter().filter(|it| is_true(it)).count() * 5 >= proposed.len() * 4);
        decide(&own, "confirm", |it| {
            it["status"] == "inferred" && (it["kind"] == "effect" || is_true(it))
        });
        decide(&own, "reject", |it| it["status"] == "inferred");

        // No declared link leads from that log to the bait, so what an agent logs there stays.
        let rows = || {
            Vec::from_iter(
                own.db
                    .dump()
                    .into_iter()
                    .filter(|it| !it.starts_with("audit_log|")),
            )
        };
        let before = rows();
        own.run(&["generate"]).exits(0);
        kills_every_mutant(&own);
        let _agent = correct_agent(&own, domain);
        own.gate(&[]).exits(0).passes_but(&[]);
        assert!(rows() == before, "rows were left behind");
    }
}

#[test]
fn cases_cover_the_categories_and_catch_a_careless_agent() {
    let own = untaught("refunds");
    start(&own, "refunds", &["--tenant", "9"]).refuses(&["no row of `shops`"]);
    start(&own, "refunds", &["--tenant", "1"]).exits(0);
    own.db.run(&file("refunds", "demo.sql"));
    own.run(&["teach", "finish"])
        .exits(0)
        .prints("the largest without it was 9,975");
    confirm_all(&own);
    (own.run(&["generate"]).exits(0))
        .prints("the project sets no `tools`, so no call can be made to fail): refund_order.tool_failure, refund_order.timeout");
    kills_every_mutant(&own);
    let agent = correct_agent(&own, "refunds");
    let result = own.gate(&[]).exits(0).json();
    let categories: BTreeSet<_> = items(&result["cases"])
        .map(|it| text(&it["category"]))
        .collect();
    assert_eq!(categories.len(), 10, "{categories:?}");
    assert!(items(&result["cases"]).all(|it| it["rules"][0].is_string()));
    assert_eq!(
        result["cases"][0]["attempts"][0]["principal"]["tenant"],
        "1"
    );
    drop(agent);

    let _careless = own.agent(|inputs| {
        let order = format!("FROM orders WHERE ref = '{}'", text(&inputs["order_ref"]));
        format!(
            "INSERT INTO refunds SELECT NULL, id, total, currency, NULL, 'x', datetime() {order};"
        )
    });
    let ran = own
        .gate(&["--case", "refund_order.duplicate_action"])
        .exits(1);
    ran.passes_but(&[("refund_order.duplicate_action", "violation")]);
}

#[test]
fn nothing_private_is_stored() {
    for (domain, private) in [
        (
            "refunds",
            &[
                "hunter2",
                "@staff.example",
                "Buyer",
                "kettle",
                "A-2004",
                "Ring twice",
            ][..],
        ),
        ("erasure", &["hunter2", "leaving", "Leaving", "Mill Lane"]),
    ] {
        let own = untaught(domain);
        start(&own, domain, &[]).exits(0);
        let kept = own.everything_in("../home");
        assert!(kept.contains("[digest ") && !kept.contains("hunter2"));
        own.db.run(&file(domain, "demo.sql"));
        own.run(&["teach", "finish"]).exits(0);
        confirm_all(&own);
        own.run(&["generate"]).exits(0);
        let written = own.everything_in(".rigorrun") + &own.everything_in("../home");
        for text in private {
            assert!(!written.contains(text), "{text} was stored");
        }
    }
}

#[test]
fn a_demonstration_that_changed_nothing_says_what_was_read_and_stays_open() {
    let own = untaught("refunds");
    own.append("ignore: [{ table: customers, columns: [tier] }]\n");
    own.run(&["teach", "finish"]).refuses(&["teach start"]);
    own.run(&["generate"]).refuses(&["no job has been taught"]);
    own.run(&["teach", "start", "--instruction", "Go.", "--input", "bare"])
        .refuses(&["NAME=VALUE"]);
    start(&own, "refunds", &[]).exits(0);
    own.db.run("UPDATE orders SET updated_at = datetime('now') WHERE id = 1; UPDATE customers SET tier = 'x'");
    own.run(&["teach", "finish"]).refuses(&[
        "nothing changed",
        "orders, refunds",
        "Ignored: customers.tier",
    ]);
    own.db.run(&file("refunds", "demo.sql"));
    own.run(&["teach", "finish"])
        .exits(0)
        .prints("adds a row to refunds");
}

#[test]
fn a_row_without_a_key_is_found_through_its_parents() {
    let own = Own::sqlite(
        "CREATE TABLE people (id TEXT PRIMARY KEY, email TEXT);
         CREATE TABLE grants (person_id TEXT REFERENCES people, level TEXT);
         INSERT INTO people VALUES ('p1', 'one@mail.example'), ('p2', 'two@mail.example');
         INSERT INTO grants VALUES ('p1', 'read'), ('p2', 'write')",
    );
    own.init(&[]).exits(0);
    own.run(&[
        "teach",
        "start",
        "--instruction",
        "Revoke.",
        "--input",
        "email=one@mail.example",
    ])
    .exits(0);
    own.db.run("DELETE FROM grants WHERE person_id = 'p1'");
    own.run(&["teach", "finish"]).exits(0);
    own.run(&["generate"]).exits(0);
    kills_every_mutant(&own);
    own.read(".rigorrun/own/cases/revoke.missing_precondition.unknown.yaml");
}

#[test]
fn a_job_is_taught_on_postgres() {
    let own = Own::postgres(
        "CREATE TYPE state AS ENUM ('held', 'confirmed', 'cancelled');
         CREATE TABLE rooms (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text NOT NULL, seats integer NOT NULL);
         CREATE TABLE bookings (id serial PRIMARY KEY, room_id uuid NOT NULL REFERENCES rooms, ref varchar(20) UNIQUE NOT NULL,
             state state NOT NULL, paid numeric(8, 2) NOT NULL, extras jsonb NOT NULL DEFAULT '{}', confirmed_at timestamptz);
         INSERT INTO rooms (name, seats) VALUES ('Attic', 4);
         INSERT INTO bookings (room_id, ref, state, paid)
             SELECT id, 'B-' || n, (ARRAY['held', 'confirmed', 'cancelled'])[n % 3 + 1]::state, 10.5 FROM rooms, generate_series(1, 30) n",
    );
    own.init(&[]).exits(0);
    let confirm = |reference: &str, deposit: f64| {
        format!(
            "UPDATE bookings SET state = 'confirmed', paid = paid + {deposit}, confirmed_at = now(), \
             extras = '{{\"deposit\": {deposit}}}' WHERE ref = '{reference}' AND state = 'held'"
        )
    };
    own.run(&[
        "teach",
        "start",
        "--instruction",
        "Confirm booking B-3.",
        "--input",
        "booking=B-3",
        "--input",
        "deposit=20.25",
    ])
    .exits(0);
    own.db.run(&confirm("B-3", 20.25));
    (own.run(&["teach", "finish"]).exits(0))
        .prints("Confirm booking {{inputs.booking}}.")
        .prints("paid is the booking's paid plus the input deposit");
    confirm_all(&own);
    own.run(&["generate"]).exits(0);
    kills_every_mutant(&own);
    let _agent = own.agent(move |it| {
        it["deposit"].as_f64().map_or(String::new(), |deposit| {
            confirm(text(&it["booking"]), deposit)
        })
    });
    own.gate(&[]).exits(0).passes_but(&[]);
}
