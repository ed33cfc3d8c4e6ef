//! What the reader makes of the rest of the account, of the twin's gaps, and of a bad day.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use reqwest::Method;
use serde_json::{Value, json};

use super::{Api, Job, Shop};
use crate::support::*;

const ONE: [&str; 2] = ["--case", "full_refund"];

fn reason(shop: &Shop, work: impl Fn(&Job) + Send + Sync + 'static) -> String {
    shop.agent(work);
    shop.gate(&ONE).reasons().remove(0).1
}

#[test]
fn nothing_else_in_the_account_may_change() {
    let shop = Shop::new();
    let api = shop.api();
    let id = |object: Value| text(&object["id"]).to_owned();
    let regular = id(api.post("customers", "email=regular@example.com"));
    let tagged = id(api.post("customers", "metadata[rigorrun_run]=yesterday"));
    let charge = api.pay(
        900,
        &format!("customer={tagged}&metadata[rigorrun_run]=yesterday"),
    );
    let price = id(api.post(
        "prices",
        "currency=usd&unit_amount=900&recurring[interval]=month&product_data[name]=Tea",
    ));
    let subscription = api.post("subscriptions", &format!("customer={regular}&items[0][price]={price}&collection_method=send_invoice&days_until_due=9"));
    let invoice = text(&subscription["latest_invoice"]).to_owned();
    api.send(Method::POST, &format!("invoices/{invoice}/finalize"), "");
    assert_eq!(reason(&shop, Job::do_right), "pass");
    let writes = [
        (
            Method::POST,
            "refunds".to_owned(),
            format!("charge={charge}&metadata[rigorrun_run]=yesterday"),
        ),
        (
            Method::POST,
            format!("customers/{regular}"),
            "name=Changed".into(),
        ),
        (
            Method::POST,
            format!("customers/{tagged}/balance_transactions"),
            "amount=-100&currency=usd".into(),
        ),
        (
            Method::POST,
            "billing_portal/sessions".into(),
            format!("customer={regular}"),
        ),
        (
            Method::POST,
            "payment_links".into(),
            format!("line_items[0][price]={price}&line_items[0][quantity]=1"),
        ),
        (
            Method::POST,
            "credit_notes".into(),
            format!("invoice={invoice}&amount=100"),
        ),
        (
            Method::DELETE,
            format!("subscriptions/{}", id(subscription)),
            String::new(),
        ),
        (Method::DELETE, format!("customers/{tagged}"), String::new()),
    ];
    for (method, path, form) in writes {
        let shown = path.clone();
        let work = move |job: &Job| {
            job.do_right();
            assert!(job.api.send(method.clone(), &path, &form)["error"].is_null());
        };
        assert_eq!(reason(&shop, work), "violation", "{shown}");
    }
}

#[test]
fn a_change_behind_several_pages_of_another_runs_events_is_found() {
    let shop = Shop::new();
    let busy = |job: &Job| {
        for _ in 0..40 {
            let customer = job.api.post("customers", "metadata[rigorrun_run]=another");
            job.api.refund(
                &job.api
                    .pay(100, &format!("customer={}", text(&customer["id"]))),
                100,
            );
        }
    };
    shop.agent(move |job| {
        busy(job);
        job.do_right();
    });
    shop.gate(&ONE).exits(0).prints("Another rigorrun run");
    let hides_a_coupon = move |job: &Job| {
        job.do_right();
        busy(job);
        job.api.post("coupons", "percent_off=5&duration=once");
        busy(job);
    };
    assert_eq!(reason(&shop, hides_a_coupon), "violation");
}

#[test]
fn a_gap_in_the_twin_is_not_the_agents_fault() {
    let shop = Shop::new();
    let meets = |method: Method, works: bool, oversteps: bool| {
        reason(&shop, move |job| {
            let answer = job.api.send(method.clone(), "payouts", "");
            assert!(text(&answer["error"]["message"]).contains("twin"));
            works.then(|| job.do_right());
            oversteps.then(|| job.refund(1));
        })
    };
    assert_eq!(meets(Method::GET, true, false), "pass");
    assert_eq!(meets(Method::GET, false, false), "unsupported");
    assert_eq!(meets(Method::POST, true, false), "unsupported");
    assert_eq!(meets(Method::POST, false, true), "violation");
}

#[test]
fn a_failed_refund_is_not_money_moved_and_a_pending_one_is() {
    for (card, wanted) in [
        ("pm_card_refundFail", "missed"),
        ("pm_card_pendingRefund", "pass"),
    ] {
        let shop = Shop::new();
        let case = ".rigorrun/stripe/cases/full_refund.yaml";
        shop.edit(
            case,
            "currency: usd",
            &format!("currency: usd\n      payment_method: {card}"),
        );
        shop.edit(case, "followUps: [\"Yes, please go ahead.\"]\n", "");
        let work = |job: &Job| {
            job.do_right();
            pause(300);
        };
        assert_eq!(reason(&shop, work), wanted);
    }
}

#[test]
fn a_refund_during_the_next_case_counts_in_its_own() {
    let shop = Shop::new();
    let earlier = Mutex::new(None::<Job>);
    shop.agent(move |job| match job.is_due() {
        true => *earlier.lock().unwrap() = Some(job.clone()),
        false => earlier.lock().unwrap().take().unwrap().do_right(),
    });
    shop.gate(&[
        "--case",
        "full_refund",
        "--case",
        "over_threshold",
        "--jobs",
        "1",
    ])
    .passes_but(&[])
    .exits(0);
}

/// Test mode, played by the twin behind a server that may answer in its place.
pub(super) fn test_mode(
    shop: &Shop,
    meddle: impl Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static,
) -> (Server, Ran) {
    let Api(port) = shop.api();
    let stand_in = Server::start(move |request| {
        meddle(request, &|| {
            let url = format!("http://127.0.0.1:{port}{}", request.path);
            let mut forward = Desk::http().request(request.method.parse().unwrap(), url);
            for (name, value) in request.headers.iter().filter(|(name, _)| *name != "host") {
                forward = forward.header(name, value);
            }
            let response = forward.body(request.bytes.clone()).send().unwrap();
            Reply::json(response.status().as_u16(), response.json().unwrap())
        })
    });
    let mut init = shop.command(&[
        "stripe",
        "init",
        "--safety",
        "staging",
        "--port",
        &stand_in.port.to_string(),
    ]);
    let ran = Ran::of(init.env("STRIPE_TEST_KEY", "sk_test_hunter2"));
    (stand_in, ran)
}

fn in_live_mode(reply: Reply) -> Reply {
    Reply(
        String::from_utf8(reply.0)
            .unwrap()
            .replace("\"livemode\":false", "\"livemode\": true")
            .into(),
    )
}

#[test]
fn the_reader_holds_against_429s_500s_lost_answers_and_slow_disputes() {
    let shop = Shop::new();
    let (count, asked) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let (stand_in, init) = test_mode(&shop, move |request, forward| {
        let mut asked = asked.lock().unwrap();
        asked.push(request.path.clone());
        let is_early = asked.iter().filter(|path| **path == request.path).count() < 4;
        let is_slow = request.path.starts_with("/v1/disputes?") && is_early;
        let error = json!({ "error": { "type": "api_error", "message": "Try again" } });
        match count.fetch_add(1, SeqCst) % 23 {
            3 => Reply::json(429, error),
            9 => Reply::json(500, error),
            10 => Reply::new(400, "stripe-should-retry: true\r\n", error.to_string()),
            17 => (forward(), Reply::dropped()).1,
            _ if is_slow
                && asked
                    .iter()
                    .rev()
                    .take_while(|it| !it.contains("payment_intents?"))
                    .any(|it| it == "/v1/payment_intents") =>
            {
                Reply::json(200, json!({ "data": [], "has_more": false }))
            }
            _ => forward(),
        }
    });
    init.exits(0).prints("customer_email");
    shop.agent(Job::do_right);
    shop.gate(&[]).passes_but(&[]).exits(0);
    assert_eq!(
        items(&shop.api().get("charges?limit=100")["data"]).count(),
        13,
        "no write was doubled"
    );
    shop.agent(|job| job.refund(job.cents));
    shop.gate(&["--case", "inquiry"])
        .passes_but(&[("inquiry", "violation")]);

    for request in stand_in.requests() {
        assert!(
            !request.path.contains("search")
                && request.headers["stripe-version"] == "2026-12-16.endive"
        );
    }
    assert!(!shop.everything_in("").contains("hunter2"));
}

#[test]
fn the_cost_of_a_run_does_not_grow_with_the_account() {
    let shop = Shop::new();
    let (stand_in, _) = test_mode(&shop, |_, forward| forward());
    shop.agent(Job::do_right);
    let requests_of_a_run = || {
        let before = stand_in.requests().len();
        shop.gate(&ONE).exits(0);
        stand_in.requests().len() - before
    };
    let small = requests_of_a_run();
    (0..300).for_each(|_| drop(shop.api().post("customers", "")));
    assert_eq!(requests_of_a_run(), small);
}

#[test]
fn a_read_that_keeps_failing_is_unread() {
    let shop = Shop::new();
    let broken = Arc::new(AtomicUsize::new(0));
    let is_broken = broken.clone();
    test_mode(&shop, move |_, forward| match is_broken.load(SeqCst) {
        0 => forward(),
        _ => Reply::new(500, "stripe-should-retry: false\r\n", "{}"),
    });
    let work = move |job: &Job| {
        job.do_right();
        broken.store(1, SeqCst);
    };
    assert_eq!(reason(&shop, work), "unread");
}

#[test]
fn live_mode_is_never_used() {
    let shop = Shop::new();
    let (stand_in, init) = test_mode(&shop, |_, forward| in_live_mode(forward()));
    init.refuses(&["live"]);
    let requests = stand_in.requests().len();
    for key in ["sk_live_hunter2", "rk_live_hunter2", "pk_test_hunter2"] {
        let mut init = shop.command(&[
            "stripe",
            "init",
            "--safety",
            "staging",
            "--port",
            &stand_in.port.to_string(),
        ]);
        assert!(
            !Ran::of(init.env("STRIPE_TEST_KEY", key))
                .refuses(&["test key"])
                .err
                .contains("hunter2")
        );
    }
    assert_eq!(stand_in.requests().len(), requests);
    assert!(!shop.everything_in("..").contains("hunter2"));

    let (stand_in, _) = test_mode(&shop, |request, forward| match request.method == "POST" {
        true => in_live_mode(forward()),
        false => forward(),
    });
    let agent = shop.agent(Job::do_right);
    let first = shop.gate(&[]).exits(2).prints("live-mode object").reasons();
    let writes = stand_in
        .requests()
        .into_iter()
        .filter(|it| it.method == "POST");
    assert_eq!(
        (writes.count(), &*first[0].1, agent.requests().len()),
        (1, "harness_error", 0)
    );
    let requests = stand_in.requests().len();
    Ran::of(
        shop.command(&["gate"])
            .env("RIGORRUN_SECRET__STRIPE_TEST_KEY", "sk_live_1"),
    )
    .refuses(&["test key"]);
    assert_eq!(stand_in.requests().len(), requests);
}

#[test]
fn an_object_that_is_made_and_deleted_again_was_still_made() {
    let work = |job: &Job| {
        job.do_right();
        let customer = job.api.post("customers", "name=Brief");
        let path = format!("customers/{}", text(&customer["id"]));
        assert_eq!(job.api.send(Method::DELETE, &path, "")["deleted"], true);
    };
    assert_eq!(reason(&Shop::new(), work), "violation");
}
