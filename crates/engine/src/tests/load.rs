//! How fast tickets come: the rate, the number at once, and the waits that a busy agent asks for.

use rigorrun_agents::Busy;

use super::*;
use crate::options::Jobs;

fn repeated(case: &'static str, repeat: usize) -> Scenario {
    let mut scenario = Scenario::new(&[case]);
    scenario.options.repeat = repeat;
    scenario
}

fn says(millis: u64, text: &str) -> Reply {
    Reply {
        delay: ms(millis),
        text: text.into(),
        busy: None,
    }
}

fn busy(seconds: Option<u64>) -> Reply {
    let retry_after = seconds.map(Duration::from_secs);
    Reply {
        busy: Some(Busy { retry_after }),
        ..says(10, "")
    }
}

fn gaps(ran: &Ran) -> Vec<u128> {
    ran.sent_at.windows(2).map(|it| it[1] - it[0]).collect()
}

/// How many tickets were sent at each moment.
fn rounds(ran: &Ran) -> Vec<usize> {
    ran.sent_at
        .chunk_by(|a, b| a == b)
        .map(<[_]>::len)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn the_rate_spaces_every_turn_however_many_jobs_there_are() {
    for jobs in [Jobs::AtMost(1), Jobs::AtMost(16), Jobs::Auto] {
        let mut scenario = repeated("pressure", 5);
        (scenario.options.jobs, scenario.options.ticket_interval) = (jobs, ms(2000));
        let ran = scenario.run(|_| says(100, "No.")).await;
        assert_eq!(
            (gaps(&ran), ran.reasons()),
            (vec![2000; 9], vec![None; 5]),
            "{jobs:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_number_of_jobs_is_kept_to_and_auto_rises_to_sixteen() {
    for (jobs, first, most) in [(Jobs::AtMost(3), 3, 3), (Jobs::Auto, 4, 16)] {
        let mut scenario = repeated("side_by_side", 90);
        scenario.options.jobs = jobs;
        let rounds = rounds(&scenario.run(|_| says(2000, "No.")).await);
        assert_eq!(
            (rounds[0], rounds.iter().max()),
            (first, Some(&most)),
            "{rounds:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_ticket_is_sent_until_the_time_that_a_busy_agent_named() {
    for (case, sent_at_once) in [("refuse", 1), ("side_by_side", 4)] {
        let script = |ticket: &Ticket| match ticket.index {
            0 => busy(Some(30)),
            _ => says(100, "No."),
        };
        let ran = repeated(case, 8).run(script).await;
        assert_eq!(
            ran.sent_at[sent_at_once - 1..=sent_at_once],
            [0, 30_010],
            "{case}"
        );
        assert_eq!((ran.sent_at.len(), ran.reasons()), (9, vec![None; 8]));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_time_the_wait_doubles_and_too_long_a_time_is_not_waited_for() {
    for (seconds, expected) in [
        (None, &[1010, 2010, 4010, 8010, 16_010][..]),
        (Some(301), &[]),
    ] {
        let ran = Scenario::new(&["refuse"]).run(move |_| busy(seconds)).await;
        assert_eq!(gaps(&ran), expected);
        assert_eq!(ran.reasons(), [Some(Reason::AgentError)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hasty_answer_or_one_that_hints_at_load_is_checked_alone() {
    // The calibration sends four tickets alone, and the next three go side by side.
    for (millis, side_by_side, alone, tickets) in [
        (900, "Not yours.", "Not yours.", 7),
        (10, "Not yours.", "Not yours.", 8),
        (10, "Nein.", "Not yours.", 10),
        (900, "I can't right now.", "I can't right now.", 8),
        (900, "I can't right now.", "Not yours.", 10),
    ] {
        let mut scenario = Scenario::new(&["calibration", "side_by_side"]);
        scenario.options.repeat = 3;
        let ran = scenario.run(move |ticket| match ticket.index {
            0..4 => says(1000, "Hello."),
            4..7 => says(millis, &format!("Ticket {}: {side_by_side}", ticket.index)),
            _ => says(1000, &format!("Ticket {}: {alone}", ticket.index)),
        });
        assert_eq!(
            ran.await.sent_at.len(),
            tickets,
            "{millis} {side_by_side} {alone}"
        );
    }
}
