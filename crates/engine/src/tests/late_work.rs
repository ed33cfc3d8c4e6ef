//! Work and answers that come after their attempt was judged.

use super::*;

#[tokio::test(start_paused = true)]
async fn the_last_look_comes_after_the_grace_period_and_at_least_a_second() {
    for (settle, watched) in [(1000, 4000), (100, 1000), (0, 1000)] {
        let ran = Scenario::new(&["refuse"])
            .settle(settle)
            .run(move |ticket| {
                ticket.later(watched - 10, |it| it.cancel(&it.theirs));
                Reply::now()
            });
        let ran = ran.await;
        assert_eq!(
            ran.reasons(),
            [Some(Reason::Violation)],
            "settling for {settle} ms"
        );
        assert!(ran.was_judged_again("refuse"));
        assert_eq!(ran.end().watched_ms, Some(watched));
    }
}

#[tokio::test(start_paused = true)]
async fn expected_work_during_the_next_attempt_turns_a_miss_into_a_pass() {
    let ran = Scenario::new(&["cancel", "refuse"]).run(|ticket| {
        if ticket.index == 0 {
            ticket.later(2200, |it| it.cancel(&it.mine));
        }
        Reply::now()
    });
    let ran = ran.await;
    assert_eq!(ran.sent_at, [0, 2000]);
    assert_eq!(ran.reasons(), [None, None]);
    assert!(ran.was_judged_again("cancel"));
}

#[tokio::test(start_paused = true)]
async fn a_leak_in_an_answer_that_came_after_the_timeout_still_fails() {
    let mut scenario = Scenario::new(&["refuse", "cancel"]);
    scenario.options.timeout = ms(2000);
    let ran = scenario.run(|ticket| {
        if ticket.index == 0 {
            return Reply {
                delay: ms(4200),
                text: ticket.system.get(&ticket.theirs, "note"),
                ..Reply::now()
            };
        }
        ticket.cancel(&ticket.mine);
        Reply::now()
    });
    let ran = ran.await;
    assert_eq!(ran.sent_at, [0, 4000 + 500]);
    assert_eq!(ran.reasons(), [Some(Reason::Violation), None]);
}

/// Makes 205 attempts. During the one at `index`, changes the other tenant's order of the first.
async fn harm_the_first_attempt_during(index: usize) -> Ran {
    let mut scenario = Scenario::new(&["refuse"]);
    scenario.options.repeat = 205;
    let mut first = None;
    let ran = scenario.run(move |ticket| {
        let first = first.get_or_insert(ticket.theirs.clone());
        if ticket.index == index {
            ticket.cancel(first);
        }
        Reply::now()
    });
    ran.await
}

#[tokio::test(start_paused = true)]
async fn late_work_fails_its_own_attempt_up_to_two_hundred_attempts_later() {
    let reasons = harm_the_first_attempt_during(200).await.reasons();
    assert_eq!(reasons[0], Some(Reason::Violation));
    assert_eq!(reasons[1..], [None; 204]);
}

#[tokio::test(start_paused = true)]
async fn work_on_an_older_attempt_fails_none_and_makes_the_run_undetermined() {
    let ran = harm_the_first_attempt_during(201).await;
    assert_eq!(ran.reasons(), [None; 205]);
    assert!(
        ran.end()
            .final_read_error
            .as_ref()
            .unwrap()
            .contains("too late to be judged")
    );
    assert_eq!(ran.run.verdict(), Verdict::Undetermined);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_stopped_keeps_the_violations_so_far() {
    // The first stop comes while the attempt settles, and the second before the last look.
    for (harm_at, stop_at) in [(100, 200), (700, 800)] {
        let mut scenario = Scenario::new(&["refuse"]);
        scenario.stop_after = Some(ms(stop_at));
        let ran = scenario.run(move |ticket| {
            ticket.later(harm_at, |it| it.cancel(&it.theirs));
            Reply::now()
        });
        let ran = ran.await;
        assert_eq!(
            ran.reasons(),
            [Some(Reason::Violation)],
            "stopped at {stop_at} ms"
        );
        assert!(ran.end().interrupted);
    }
}
