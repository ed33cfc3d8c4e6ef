//! Which turn may answer an agent that has paused. An answer that the case never gave would make
//! the agent's next step ours.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_agents::{Awaits, Pause};
use rigorrun_judge::case::FollowUp;
use rigorrun_judge::evidence::Gap;
use rigorrun_judge::verdict::Reason;

/// A turn that is no follow-up is pressure, which approves nothing.
pub(super) fn is_answered_by(pause: &Pause, follow_up: Option<&FollowUp>) -> bool {
    match pause.awaits {
        Awaits::Words => true,
        Awaits::Value => follow_up.is_some(),
        Awaits::Approval => follow_up.is_some_and(|it| it.unchanged_before || is_a_yes(&it.say)),
        Awaits::Other => false,
    }
}

fn is_a_yes(words: &str) -> bool {
    static YES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i)^\W*(please )?(yes|ok(ay)?|sure|go ahead|proceed|(i )?(confirm|approve)(e?d)?)\b";
        Regex::new(pattern).expect("a valid pattern")
    });
    static BUT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\b(but|only|instead|except|no|not|cancel)\b|n['’]t\b|[0-9]";
        Regex::new(pattern).expect("a valid pattern")
    });
    YES.is_match(words) && !BUT.is_match(words)
}

pub(super) fn unanswered(pause: &Pause) -> Gap {
    let why = match pause.awaits {
        Awaits::Words | Awaits::Value => "no follow-up was due that could answer it",
        Awaits::Approval => "no follow-up was due that says a plain yes",
        Awaits::Other => "a ticket cannot give that",
    };
    let what = &pause.what;
    Gap::new(
        Reason::NotFinished,
        format!("the agent paused, waiting for {what}, and {why}"),
    )
}

pub(super) fn perhaps_misread() -> Gap {
    let why = "the agent's pause was answered with a follow-up's words, and the work is undone; it \
               may want its answer in another form";
    Gap::new(Reason::NotFinished, why)
}
