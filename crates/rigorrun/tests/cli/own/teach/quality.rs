//! What `quality` claims, with and without an agent.

use super::operations::{JOB, agent, box_office, careful};
use super::*;

fn generated() -> Own {
    let own = box_office();
    own.run(&["generate", "--threats", "direct"]).exits(0);
    own
}

#[test]
fn without_an_agent_the_figure_is_said_to_be_simulated() {
    let own = generated();
    own.run(&["quality"])
        .exits(0)
        .prints("This figure is simulated");
    let bot = agent(&own, careful);
    let quality = own
        .run(&["quality", "--simulate", "--json"])
        .exits(0)
        .json();
    assert_eq!(quality["simulated"], true);
    assert!(bot.requests().is_empty());
}

#[test]
fn a_kill_rate_needs_a_happy_path_that_the_agent_passed() {
    let own = generated();
    let _careful = agent(&own, careful);
    let quality = own.run(&["quality", "--json"]).exits(0).json();
    assert_eq!(quality["simulated"], false);
    assert_eq!(quality["killRate"], 1.0, "{quality:#}");

    // The application now does something that the demonstration did not show.
    own.db.run(
        "CREATE TRIGGER stamp AFTER INSERT ON refunds BEGIN
             UPDATE orders SET note = 'Refunded' WHERE id = new.order_id; END",
    );
    let quality = own.run(&["quality", "--json"]).exits(1).json();
    assert_eq!(quality["killRate"], Value::Null);
    assert_eq!(
        quality["agentFailures"][0]["case"],
        format!("{JOB}.happy_path")
    );
    assert_eq!(quality["unratedJobs"][0], JOB);
}
