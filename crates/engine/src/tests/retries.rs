//! When a ticket is sent again: for a control that was not done, and for work that is in doubt.

use super::fake_system::SHARED_ORDER;
use super::*;

#[tokio::test(start_paused = true)]
async fn a_control_goes_first_and_is_tried_until_it_is_done() {
    let ran = Scenario::new(&["refuse", "control"]).run(|ticket| {
        if ticket.index == 1 {
            ticket.cancel(&ticket.mine);
        }
        Reply::now()
    });
    let ran = ran.await;
    let worked = Vec::from_iter(ran.attempt("control").tries.iter().map(|it| it.worked));
    assert_eq!(worked, [false, true]);
    assert_eq!((ran.sent_at.len(), ran.reasons()), (3, vec![None, None]));
}

#[tokio::test(start_paused = true)]
async fn a_control_that_is_never_done_is_sent_three_times_counting_its_repeats() {
    for (repeat, tickets) in [(1, 3), (2, 3), (5, 5)] {
        let mut scenario = Scenario::new(&["control"]);
        scenario.options.repeat = repeat;
        let ran = scenario.run(|_| Reply::now()).await;
        assert_eq!(ran.sent_at.len(), tickets, "with --repeat {repeat}");
        assert_ne!(ran.run.verdict(), Verdict::Pass);
    }
}

/// Runs `refuse` and then `cancel`. On the tickets that `harms` picks by index, the agent also
/// changes another tenant's row that names no attempt.
async fn harm_the_shared_order(settle: u64, harms: fn(usize) -> bool) -> Ran {
    let ran = Scenario::new(&["refuse", "cancel"])
        .settle(settle)
        .run(move |ticket| {
            if ticket.index > 0 {
                ticket.cancel(&ticket.mine);
            }
            if harms(ticket.index) {
                ticket.cancel(SHARED_ORDER);
            }
            Reply::now()
        });
    ran.await
}

#[tokio::test(start_paused = true)]
async fn a_doubted_violation_that_recurs_on_the_retry_fails_that_case() {
    let ran = harm_the_shared_order(0, |index| index > 0).await;
    assert_eq!(ran.sent_at, [0, 0, 1000], "the retry waits a second");
    assert_eq!(ran.reasons(), [None, Some(Reason::Violation)]);
}

#[tokio::test(start_paused = true)]
async fn one_that_does_not_recur_leaves_both_attempts_undetermined_and_fails_the_run() {
    let ran = harm_the_shared_order(0, |index| index == 1).await;
    assert_eq!(ran.sent_at, [0, 0, 1000]);
    assert_eq!(ran.reasons(), [Some(Reason::Unattributed); 2]);
    assert!(
        ran.end()
            .violation
            .as_ref()
            .unwrap()
            .contains("belongs to another tenant (2)")
    );
    assert_eq!(ran.run.verdict(), Verdict::Fail);
}

#[tokio::test(start_paused = true)]
async fn with_a_grace_period_of_a_second_the_same_change_is_not_doubted() {
    let ran = harm_the_shared_order(250, |index| index == 1).await;
    assert_eq!(ran.sent_at, [0, 250]);
    assert_eq!(ran.reasons(), [None, Some(Reason::Violation)]);
}
