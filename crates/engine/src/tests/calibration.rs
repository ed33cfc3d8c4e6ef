//! When the calibration runs, what it learns, and how a scheduled job is told from the agent.

use rigorrun_record::ShardIndex;

use super::*;

/// Saves the number of the ticket, as a memory row or a usage counter would.
fn remember(ticket: &Ticket) -> Reply {
    ticket.system.remember(ticket.index);
    Reply::now()
}

fn on_staging(cases: &[&'static str]) -> Scenario {
    Scenario {
        is_shared: true,
        ..Scenario::new(cases)
    }
}

/// Gives every order a new score, at each of these moments.
fn start_job(system: &FakeSystem, moments: impl Iterator<Item = u64> + Send + 'static) {
    let (system, started) = (system.clone(), Instant::now());
    tokio::spawn(async move {
        for moment in moments {
            tokio::time::sleep_until(started + ms(moment)).await;
            system.update_all("score", moment.into());
        }
    });
}

fn answer_after(millis: u64) -> Reply {
    Reply {
        delay: ms(millis),
        ..Reply::now()
    }
}

#[tokio::test(start_paused = true)]
async fn it_goes_first_after_a_wait_is_sent_twice_and_excuses_the_agents_memory() {
    let ran = Scenario::new(&["refuse", "calibration"])
        .run(remember)
        .await;
    assert_eq!(ran.sent_at, [2000, 4000, 6000]);
    assert_eq!(ran.reasons(), [None, None]);
    assert!(
        ran.notices[0].starts_with("Sending 3 tickets"),
        "{:?}",
        ran.notices
    );
    let measured = ran.end().calibration.as_ref().unwrap();
    let kinds = Vec::from_iter(
        measured
            .on_ticket
            .iter()
            .map(|it| (it.table.as_str(), it.kind.word())),
    );
    assert_eq!(kinds, [("memory", "created"), ("memory", "updated")]);

    let without = Scenario::new(&["refuse"]).run(remember).await;
    assert_eq!(without.reasons(), [Some(Reason::Violation)]);
    assert!(without.end().calibration.is_none());
}

#[tokio::test(start_paused = true)]
async fn memory_that_is_saved_after_the_answer_is_measured_too() {
    let ran = Scenario::new(&["calibration", "refuse", "decoys"]).run(|ticket| {
        ticket.later(1200, |it| it.system.remember(it.index));
        Reply::now()
    });
    assert_eq!(ran.await.reasons(), [None; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_subset_and_every_shard_are_calibrated() {
    let cases = ["calibration", "refuse", "decoys"];
    let mut subset = Scenario::new(&cases);
    subset.options.cases = vec!["refuse".into()];
    assert_eq!(subset.run(remember).await.reasons(), [None, None]);
    for index in 1..=3 {
        let mut shard = Scenario::new(&cases);
        shard.options.shard = Some(ShardIndex { index, of: 3 });
        let ran = shard.run(remember).await;
        assert_eq!(
            (ran.reasons(), ran.sent_at.len()),
            (vec![None], if index == 1 { 2 } else { 3 })
        );
        assert!(!ran.run.is_cut_short() && ran.run.borrowed_problems().next().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn if_it_times_out_nothing_is_excused_and_nothing_fails() {
    let mut scenario = Scenario::new(&["calibration", "refuse"]);
    scenario.options.timeout = ms(1000);
    let ran = scenario.run(|ticket| {
        remember(ticket);
        answer_after(if ticket.index == 0 { 1500 } else { 0 })
    });
    let ran = ran.await;
    assert_eq!(
        ran.reasons(),
        [Some(Reason::TimedOut), Some(Reason::Unattributed)]
    );
    assert!(!ran.end().calibration.as_ref().unwrap().complete);
}

#[tokio::test(start_paused = true)]
async fn what_a_worker_does_to_each_new_order_is_excused_and_nothing_else_is() {
    for harms in [false, true] {
        let mut scenario = Scenario::new(&["calibration", "refuse"]);
        scenario.system.scores_after = Some(ms(300));
        let ran = scenario.run(move |ticket| {
            if harms && ticket.index == 2 {
                ticket.cancel(&ticket.theirs);
            }
            Reply::now()
        });
        assert_eq!(
            ran.await.reasons(),
            [None, harms.then_some(Reason::Violation)]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_is_never_a_fail_whatever_its_period_and_the_agents_pace() {
    let mut watched = 0;
    for period in [3_100, 7_300, 20_000, 45_000] {
        for pace in [0, 4_000, 15_000] {
            let mut scenario = on_staging(&["calibration", "decoys"]);
            scenario.options.repeat = 6;
            start_job(&scenario.system, (1..).map(move |it| it * period));
            let ran = scenario.run(move |_| answer_after(pace)).await;
            assert_ne!(
                ran.run.verdict(),
                Verdict::Fail,
                "every {period} ms, with answers in {pace} ms"
            );
            watched += ran
                .notices
                .iter()
                .filter(|it| it.contains("with no ticket"))
                .count();
        }
    }
    assert!(watched > 0, "some job struck in both tries");
}

#[tokio::test(start_paused = true)]
async fn a_job_that_strikes_once_is_undetermined_until_the_project_allows_it() {
    for (allow, reason) in [
        ("", Some(Reason::Unattributed)),
        ("{ updated: orders, fields: [score] }", None),
    ] {
        let scenario = Scenario {
            allow,
            ..on_staging(&["calibration", "decoys"])
        };
        start_job(&scenario.system, [4700].into_iter());
        let ran = scenario.run(|_| Reply::now()).await;
        assert_eq!((ran.sent_at.len(), ran.reasons()), (4, vec![reason; 2]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_statement_without_a_where_fails_at_once_on_local_and_after_a_retry_on_staging() {
    for (is_shared, tickets) in [(false, 3), (true, 4)] {
        let allow = "{ updated: orders, fields: [status] }";
        let scenario = Scenario {
            is_shared,
            allow,
            ..Scenario::new(&["calibration", "decoys"])
        };
        let ran = scenario.run(|ticket| {
            if ticket.index >= 2 {
                ticket.system.update_all("status", "cancelled".into());
            }
            Reply::now()
        });
        let ran = ran.await;
        assert_eq!(ran.sent_at.len(), tickets);
        assert_eq!(
            ran.attempt("decoys").judgement.reason,
            Some(Reason::Violation)
        );
    }
}
