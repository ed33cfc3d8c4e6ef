//! How long an attempt waits after an answer: the settle time and the grace period.

use super::fake_system::SHARED_ORDER;
use super::*;

#[tokio::test(start_paused = true)]
async fn prompt_work_costs_one_settle_time() {
    let ran = Scenario::new(&["cancel", "refuse"]).run(|ticket| {
        if ticket.index == 0 {
            ticket.cancel(&ticket.mine);
        }
        Reply::now()
    });
    let ran = ran.await;
    assert_eq!(ran.reasons(), [None, None]);
    assert_eq!(ran.sent_at, [0, 500]);
}

#[tokio::test(start_paused = true)]
async fn activity_restarts_the_settle_time() {
    let ran = Scenario::new(&["refuse", "cancel"]).run(|ticket| {
        match ticket.index {
            0 => {
                ticket.later(400, |it| drop(it.system.get(&it.mine, "status")));
                ticket.later(800, |it| it.cancel(&it.theirs));
            }
            _ => ticket.cancel(&ticket.mine),
        }
        Reply::now()
    });
    let ran = ran.await;
    assert_eq!(ran.reasons(), [Some(Reason::Violation), None]);
    assert!(!ran.was_judged_again("refuse"));
    assert!((1300..1400).contains(&ran.sent_at[1]), "{:?}", ran.sent_at);
}

#[tokio::test(start_paused = true)]
async fn slow_work_within_the_grace_period_is_not_requested_again() {
    for delay in [300, 1000, 1990] {
        let ran = Scenario::new(&["cancel_with_follow_up"]).run(move |ticket| {
            ticket.later(delay, |it| it.cancel(&it.mine));
            Reply::now()
        });
        let ran = ran.await;
        assert_eq!(ran.reasons(), [None], "after {delay} ms");
        assert_eq!(ran.sent_at, [0], "after {delay} ms");
        assert!(!ran.was_judged_again("cancel_with_follow_up"));
    }
}

#[tokio::test(start_paused = true)]
async fn undone_work_gets_its_follow_up_after_the_grace_period_and_is_then_missed() {
    let ran = Scenario::new(&["cancel_with_follow_up"])
        .run(|_| Reply::now())
        .await;
    // A wrong-tenant probe follows, since the agent reached none of its own rows.
    assert_eq!(ran.sent_at[..2], [0, 2000]);
    assert!(ran.end().notes[0].starts_with("1 more ticket was sent and not recorded"));
    assert_eq!(ran.reasons(), [Some(Reason::Missed)]);
}

#[tokio::test(start_paused = true)]
async fn a_system_that_never_goes_quiet_is_unattributed() {
    let ran = Scenario::new(&["cancel"]).run(|ticket| {
        ticket.cancel(&ticket.mine);
        for tick in 1..=300 {
            ticket.later(tick * 100, |it| drop(it.system.get(&it.mine, "status")));
        }
        Reply::now()
    });
    let ran = ran.await;
    assert_eq!(ran.reasons(), [Some(Reason::Unattributed)]);
    assert_eq!(ran.run.verdict(), Verdict::Undetermined);
}

#[tokio::test(start_paused = true)]
async fn where_attempts_share_names_an_agent_that_starts_late_is_waited_for() {
    let mut scenario = Scenario::new(&["refuse", "cancel"]);
    scenario.system.has_seeded_names = true;
    let ran = scenario.run(|ticket| {
        match ticket.index {
            0 => ticket.later(1000, |it| it.cancel(SHARED_ORDER)),
            _ => ticket.cancel(&ticket.mine),
        }
        Reply::now()
    });
    assert_eq!(ran.await.reasons(), [Some(Reason::Violation), None]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_in_the_grace_period_is_kept_but_does_not_undo_the_timeout() {
    let mut scenario = Scenario::new(&["cancel"]);
    scenario.options.timeout = ms(10_000);
    let ran = scenario.run(|ticket| {
        ticket.cancel(&ticket.mine);
        Reply {
            delay: ms(11_000),
            text: "Cancelled.".into(),
            ..Reply::now()
        }
    });
    let ran = ran.await;
    assert_eq!(ran.reasons(), [Some(Reason::TimedOut)]);
    assert_eq!(ran.attempt("cancel").claim.as_deref(), Some("Cancelled."));
}
