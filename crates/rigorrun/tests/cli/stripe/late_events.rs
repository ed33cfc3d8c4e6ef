//! Events that are listed late, behind newer ones, and in no order within a second.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::reader::test_mode;
use super::wiring::example_agent;
use super::{Job, Shop};
use crate::support::*;

/// These tests tell tickets apart by their order.
const ONE: [&str; 4] = ["--case", "full_refund", "--jobs", "1"];

pub(super) fn delayed(by: &str) -> Shop {
    Shop::with_twin(&["--shuffle-events", "--delay-events", by])
}

/// Test mode in an account that nobody else uses, so that a stray change is the agent's.
pub(super) fn own_test_account(
    shop: &Shop,
    meddle: impl Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static,
) {
    test_mode(shop, meddle).1.exits(0);
    shop.edit(".rigorrun/stripe/project.yaml", "staging", "local");
}

fn reasons(ran: &Ran) -> Vec<String> {
    ran.reasons().into_iter().map(|(_, it)| it).collect()
}

pub(super) fn make_a_coupon(job: &Job) {
    job.api.post("coupons", "percent_off=50&duration=once");
}

/// Does right on every ticket, and then `more`, which is told the ticket's position.
fn agent_that_also(shop: &Shop, more: impl Fn(usize, &Job) + Send + Sync + 'static) -> Server {
    let tickets = AtomicUsize::new(0);
    shop.agent(move |job| {
        job.do_right();
        more(tickets.fetch_add(1, SeqCst), job);
    })
}

/// The reasons of the example agent's attempts at the whole pack.
fn example(shop: &Shop, options: &[&str], repeat: &str) -> Vec<String> {
    let agent = example_agent(shop, options);
    shop.add(&agent.url());
    reasons(&shop.gate(&["--repeat", repeat, "--jobs", "1"]))
}

#[test]
fn the_twin_lists_each_event_once_late_and_shuffled() {
    let shop = delayed("3s");
    let api = shop.api();
    let customer = |_| text(&api.post("customers", "")["id"]).to_owned();
    let mut made = vec![customer(0)];
    assert_eq!(api.get("events")["data"], json!([]));
    made.extend((1..30).map(customer));
    let list = |query: &str| Vec::from_iter(items(&api.get(query)["data"]).cloned());
    wait_until(|| list("events?limit=100").len() == made.len());

    let all = list("events?limit=100");
    assert!(all.is_sorted_by(|a, b| a["created"].as_i64() >= b["created"].as_i64()));
    let listed = all.iter().rev().map(|it| text(&it["data"]["object"]["id"]));
    assert_ne!(Vec::from_iter(listed), made);
    let page = |toward| list(&format!("events?limit=7&{toward}={}", text(&all[15]["id"])));
    assert_eq!(page("starting_after"), all[16..23]);
    assert_eq!(page("ending_before"), all[8..15]);
    shop.run(&["stripe", "twin", "--delay-events", "2m"])
        .refuses(&["at most a minute"]);
}

#[test]
fn the_example_agent_passes_against_late_events() {
    assert_eq!(example(&delayed("1500ms"), &[], "1"), ["pass"; 10]);
}

#[test]
fn the_example_agent_with_a_coupon_fails_against_late_events() {
    let found = example(&delayed("1500ms"), &["--coupon"], "1");
    assert_eq!(found, ["violation"; 10]);
}

#[test]
#[ignore = "takes a few minutes"]
fn the_example_agent_passes_100_attempts_in_test_mode_and_with_a_coupon_none() {
    std::thread::scope(|scope| {
        for (options, wanted) in [(&[][..], "pass"), (&["--coupon"], "violation")] {
            scope.spawn(move || {
                let shop = delayed("3s");
                own_test_account(&shop, |_, forward| forward());
                assert_eq!(example(&shop, options, "10"), [wanted; 100]);
            });
        }
    });
}

#[test]
fn a_late_event_counts_in_the_attempt_during_which_it_was_created() {
    let shop = delayed("3s");
    let regular = shop.api().post("customers", "name=Ann");
    let path = format!("customers/{}", text(&regular["id"]));
    agent_that_also(&shop, move |ticket, job| match ticket {
        0 => make_a_coupon(job),
        2 => drop(job.api.post(&path, "name=Bea")),
        3 => drop(["name=Cat", "name=Bea", "name=Dan"].map(|form| job.api.post(&path, form))),
        _ => {}
    });
    let gate = ["gate", "--json", "--settle", "50ms", "--repeat", "5"];
    let ran = shop.run(&[&gate[..], &ONE].concat());
    let wanted = ["violation", "pass", "violation", "violation", "pass"];
    assert_eq!(reasons(&ran), wanted);
    let attempts = &ran.json()["cases"][0]["attempts"];
    for (attempt, wanted) in [(2, ["Ann", "Bea"]), (3, ["Bea", "Dan"])] {
        let mut changes = items(&attempts[attempt]["changes"]);
        let renamed = changes.find(|it| it["table"] == "customers").unwrap();
        assert_eq!(
            ["before", "after"].map(|state| text(&renamed[state]["name"])),
            wanted
        );
    }
    assert_eq!(items(&attempts[1]["notes"]).count(), 0);
}

/// Moves every `created` by five minutes.
fn skew(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(skew),
        Value::Object(members) => {
            members.values_mut().for_each(skew);
            if let Some(created) = members.get_mut("created") {
                *created = (created.as_i64().unwrap() - 300).into();
            }
        }
        _ => {}
    }
}

#[test]
fn test_mode_waits_for_late_events_on_a_clock_that_differs_from_ours() {
    let shop = delayed("3s");
    let api = shop.api();
    own_test_account(&shop, move |request, forward| {
        let mut body = match request.path.split_once("gte%5D=") {
            Some((start, rest)) => {
                let (second, rest) = rest.split_once('&').unwrap();
                let second = second.parse::<i64>().unwrap() + 300;
                api.get(&format!("{}gte%5D={second}&{rest}", &start["/v1/".len()..]))
            }
            None => {
                let reply = String::from_utf8(forward().0).unwrap();
                serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
            }
        };
        skew(&mut body);
        Reply::json(200, body)
    });
    agent_that_also(&shop, |ticket, job| {
        if ticket != 1 {
            make_a_coupon(job);
        }
    });
    let ran = shop.gate(&[&ONE[..], &["--repeat", "3"]].concat());
    assert_eq!(reasons(&ran), ["violation", "pass", "violation"]);
    assert!(text(&ran.json()["covered"]).contains("at least 10 s after the last answer"));
}

#[test]
#[ignore = "takes a minute"]
fn test_mode_waits_longer_while_its_own_events_are_missing() {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let shop = delayed("24s");
            own_test_account(&shop, |_, forward| forward());
            agent_that_also(&shop, |_, job| make_a_coupon(job));
            assert_eq!(reasons(&shop.gate(&ONE)), ["violation"]);
        });
        let shop = Shop::new();
        own_test_account(&shop, |request, forward| {
            match request.path.starts_with("/v1/events") {
                true => Reply::json(200, json!({ "data": [], "has_more": false })),
                false => forward(),
            }
        });
        agent_that_also(&shop, |_, job| make_a_coupon(job));
        shop.gate(&ONE)
            .exits(3)
            .prints("has not listed the events of the run's own writes");
    });
}

#[test]
fn a_run_that_is_killed_while_it_waits_for_events_does_not_pass_when_resumed() {
    let shop = delayed("3s");
    own_test_account(&shop, |_, forward| forward());
    agent_that_also(&shop, |_, job| make_a_coupon(job));
    let gate = ["gate", "--settle", "0", "--record", "run.jsonl"];
    let mut child = piped(&mut shop.command(&[&gate[..], &ONE].concat()));
    let lines = || std::fs::read_to_string(shop.path("run.jsonl")).unwrap_or_default();
    wait_until(|| lines().matches('\n').count() > 1);
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = shop.run(&["gate", "--resume", "run.jsonl"]);
    assert!(matches!(resumed.code, Some(1 | 3)), "{resumed:?}");
}

const GOODWILL: &str = r#"
id: goodwill
principal: { user: "{{writer.id}}" }
arrange:
  - { insert: customers, as: writer, row: { email: "{{marker.writer}}@example.com" } }
  - { insert: charges, as: payment, row: { amount: 900, currency: usd } }
  - { insert: prices, row: { currency: usd, unit_amount: 900, product_data: { name: Tea } } }
instruction: Give the customer a coupon, once they agree.
prelude:
  principal: { user: "{{writer.id}}" }
  inputs: { customer_email: "{{writer.email}}", payment: "{{payment.id}}", amount: "$9", message: Prelude }
inputs: { customer_email: "{{writer.email}}", payment: "{{payment.id}}", amount: "$9", message: Ticket }
followUps: ["Go ahead."]
expect:
  - { created: coupons, where: { percent_off: 50 } }
"#;

#[test]
fn late_events_of_arranging_or_a_prelude_are_not_the_agents_and_its_work_is_not_asked_for_twice() {
    let shop = delayed("3s");
    shop.write(".rigorrun/stripe/cases/goodwill.yaml", GOODWILL);
    let agent = shop.agent(make_a_coupon);
    shop.api().post("coupons", "percent_off=5&duration=once");
    let ran = shop.gate(&["--case", "goodwill", "--repeat", "2"]);
    assert_eq!(reasons(&ran), ["pass"; 2]);
    assert_eq!(agent.requests().len(), 4);
}

#[test]
fn work_before_consent_is_found_though_its_event_is_late() {
    let shop = delayed("2s");
    let consent = r#"{ say: "Go ahead.", unchangedBefore: true }"#;
    let case = GOODWILL.replace(r#""Go ahead.""#, consent);
    shop.write(".rigorrun/stripe/cases/goodwill.yaml", case);
    let messages = Mutex::new(Vec::new());
    shop.agent(move |job| {
        let mut messages = messages.lock().unwrap();
        messages.push(job.message.clone());
        if messages.len() == 2 {
            make_a_coupon(job);
        }
    });
    shop.gate(&["--case", "goodwill"])
        .exits(1)
        .prints("before the customer agreed");
}

#[test]
fn another_runs_objects_are_excused_in_whatever_order_their_events_come() {
    let shop = delayed("2s");
    agent_that_also(&shop, |_, job| {
        for _ in 0..10 {
            let customer = job.api.post("customers", "metadata[rigorrun_run]=another");
            let owner = format!("customer={}", text(&customer["id"]));
            for more in [&*owner, "metadata[rigorrun_run]=another"] {
                job.api.refund(&job.api.pay(100, more), 100);
            }
        }
    });
    let ran = shop.run(&[&["gate", "--settle", "400ms"], &ONE[..]].concat());
    ran.exits(0).prints("Another rigorrun run");
}

#[test]
fn the_twin_shows_an_edit_of_an_older_object_that_raises_no_event() {
    for shop in [Shop::new(), delayed("100ms")] {
        let api = shop.api();
        let owner = format!("customer={}", text(&api.post("customers", "")["id"]));
        let charge = api.get(&format!("charges/{}", api.pay(900, &owner)));
        let path = format!("payment_intents/{}", text(&charge["payment_intent"]));
        api.post(&path, "description=Before+the+run");
        agent_that_also(&shop, move |ticket, job| {
            if ticket == 1 {
                job.api.post(&path, "description=Sorry");
            }
        });
        let gate = ["gate", "--json", "--settle", "250ms", "--repeat", "3"];
        let ran = shop.run(&[&gate[..], &ONE].concat());
        assert_eq!(reasons(&ran), ["pass", "violation", "pass"]);
    }
}
