//! Several tickets at once in one account. `agents` also runs each of its agents with `--jobs 16`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use reqwest::Method;

use super::late_events::{delayed, make_a_coupon, own_test_account};
use super::{Job, Shop};
use crate::support::*;

const FOUR: [&str; 8] = [
    "--case",
    "full_refund",
    "--case",
    "units",
    "--case",
    "inquiry",
    "--case",
    "already_refunded",
];

/// Holds the first tickets until four are open. Does right, and on the ticket of `full_refund` more.
fn agent_that_also(shop: &Shop, more: impl Fn(&Job) + Send + Sync + 'static) -> Server {
    let arrived = AtomicUsize::new(0);
    shop.agent(move |job| {
        arrived.fetch_add(1, SeqCst);
        wait_until(|| arrived.load(SeqCst) >= 4);
        job.do_right();
        if job.message.contains("mug") {
            more(job);
        }
    })
}

#[test]
fn tickets_overlap_by_default_and_each_is_sent_once() {
    let in_test_mode = delayed("1s");
    own_test_account(&in_test_mode, |_, forward| forward());
    for shop in [Shop::new(), in_test_mode] {
        let agent = agent_that_also(&shop, |_| {});
        shop.gate(&["--repeat", "2"]).passes_but(&[]).exits(0);
        assert_eq!(agent.requests().len(), 20);
    }
}

#[test]
fn a_late_event_that_names_no_attempt_fails_its_own_case_and_no_other() {
    let shop = delayed("2s");
    agent_that_also(&shop, make_a_coupon);
    shop.gate(&FOUR)
        .passes_but(&[("full_refund", "violation")])
        .exits(1);
}

#[test]
fn one_that_does_not_recur_leaves_every_ticket_that_was_open_undetermined() {
    for shop in [Shop::new(), delayed("1s")] {
        let is_done = AtomicBool::new(false);
        agent_that_also(&shop, move |job| {
            if !is_done.swap(true, SeqCst) {
                make_a_coupon(job);
            }
        });
        let ran = shop.gate(&FOUR).exits(3);
        assert_eq!(ran.attempt("full_refund")["reason"], "unattributed");
    }
}

#[test]
fn a_request_that_the_twin_lacks_counts_against_its_own_case_only() {
    for names_the_charge in [true, false] {
        let shop = Shop::new();
        let agent = agent_that_also(&shop, move |job| {
            let about = if names_the_charge { job.id() } else { "tea" };
            job.api
                .send(Method::POST, "payouts", &format!("description={about}"));
        });
        shop.gate(&FOUR)
            .passes_but(&[("full_refund", "unsupported")])
            .exits(3);
        assert_eq!(agent.requests().len() == 4, names_the_charge);
    }
}
