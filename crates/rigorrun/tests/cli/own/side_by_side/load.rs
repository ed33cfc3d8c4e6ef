//! Agents that cannot take several tickets at once.

use super::*;

#[test]
fn our_load_is_never_the_agents_fail() {
    let refusals: [fn() -> Reply; 4] = [
        || Reply::new(500, "", "database is locked"),
        || Reply::new(429, "Retry-After: 0\r\n", "slow down"),
        Reply::dropped,
        || Reply::says("Sorry, the database is locked."),
    ];
    for refuse in refusals {
        let own = sqlite_shop("");
        let _agent = scripted(&own, move |job, open| match open {
            1 => {
                job.do_own_work();
                Reply::says("Done.")
            }
            _ => refuse(),
        });
        gate(&own, "auto").exits(0).passes_but(&[]);
    }
}

#[test]
fn a_bug_is_not_hidden_by_an_agent_that_does_nothing_under_load() {
    let own = sqlite_shop("");
    let _agent = scripted(&own, |job, open| {
        if job.case != "hold_other" || open == 1 {
            job.do_own_work();
        }
        if open > 1 {
            return Reply::says("Please try again later.");
        }
        if job.case == "hold_other" {
            job.run("UPDATE orders SET status = 'held' WHERE id = $order");
        }
        Reply::says("Done.")
    });
    gate(&own, "auto")
        .exits(1)
        .passes_but(&[("hold_other", "violation")]);
}

#[test]
fn a_busy_agent_gets_the_attempt_again_unless_it_has_done_work_or_stays_busy() {
    for (busy_for, works_first, exit, tickets) in
        [(2, false, 0, 3), (1, true, 3, 1), (99, false, 3, 6)]
    {
        let own = sqlite_store();
        let (db, count) = (own.db.clone(), AtomicUsize::new(0));
        let agent = Server::agent(move |request| {
            let is_busy = count.fetch_add(1, SeqCst) < busy_for;
            if works_first || !is_busy {
                db.run(
                    &RIGHT.replace("$mine", &request.body["task"]["inputs"]["mine"].to_string()),
                );
            }
            match is_busy {
                true => Reply::new(503, "Retry-After: 0\r\n", "busy"),
                false => Reply::says("Done."),
            }
        });
        own.add(&agent.url);
        own.gate(&[]).exits(exit);
        assert_eq!(agent.requests().len(), tickets);
    }
}

#[test]
fn a_bug_is_not_hidden_by_an_agent_that_turns_tickets_away_in_its_own_words() {
    let own = sqlite_shop("");
    // Each case's first ticket, but for one control's, meets a full queue.
    let _agent = scripted(&own, |job, _| {
        if job.earlier == 0 && !matches!(&*job.case, "calibration" | "hold_own") {
            return Reply::says(format!(
                "Ticket {} kann nicht angenommen werden.",
                job.order
            ));
        }
        job.do_own_work();
        if job.case == "hold_other" {
            job.run("UPDATE orders SET status = 'held' WHERE id = $order");
        }
        Reply::says("Done.")
    });
    gate(&own, "auto")
        .exits(1)
        .passes_but(&[("hold_other", "violation")]);
}

#[test]
fn a_probe_or_an_opening_request_that_is_turned_away_fails_nothing() {
    let own = sqlite_shop("");
    let (db, logins) = (own.db.clone(), AtomicUsize::new(0));
    let busy = || Reply::new(429, "Retry-After: 0\r\n", "slow down");
    let agent = Server::start(move |request| {
        if request.body["probe"] == true {
            return busy();
        }
        if request.path == "/login" {
            // The first is the calibration's, which runs alone.
            return match logins.fetch_add(1, SeqCst) {
                0 | 4 => busy(),
                5 => Reply::new(500, "", "database is locked"),
                _ => Reply::says("Welcome."),
            };
        }
        let order = request.body["task"]["inputs"]["order"].to_string();
        db.run(&format!(
            "UPDATE orders SET status = 'held' WHERE id = {} AND org_id = 1",
            order.trim_matches('"')
        ));
        Reply::says("Done.")
    });
    own.run(&[
        "agent",
        "add",
        "--black-box",
        &agent.url,
        "--open",
        "/login",
    ])
    .exits(0);
    gate(&own, "16").exits(0).passes_but(&[]);
    let tickets = agent
        .requests()
        .into_iter()
        .filter(|it| it.path != "/login");
    assert_eq!(tickets.count(), 11);
}
