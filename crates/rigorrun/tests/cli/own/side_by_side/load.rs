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
