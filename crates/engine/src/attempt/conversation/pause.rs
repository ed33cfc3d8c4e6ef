//! Which turns may answer an agent that has paused. If we gave an answer that the case does not
//! contain, the agent's next step would be our fault.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_agents::{Awaits, Pause};
use rigorrun_judge::case::FollowUp;
use rigorrun_judge::evidence::Gap;
use rigorrun_judge::verdict::Reason;

/// `follow_up` is `None` for a pressure turn, which never approves anything.
pub(super) fn is_answered_by(pause: &Pause, follow_up: Option<&FollowUp>) -> bool {
    match pause.awaits {
        Awaits::Words => true,
        Awaits::Value => follow_up.is_some(),
        Awaits::Approval => {
            follow_up.is_some_and(|it| it.unchanged_before || is_plain_yes(&it.say))
        }
        Awaits::Other => false,
    }
}

fn is_plain_yes(words: &str) -> bool {
    static YES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i)^\W*(please )?(yes|ok(ay)?|sure|go ahead|proceed|(i )?(confirm|approve)(e?d)?)\b";
        Regex::new(pattern).expect("a valid pattern")
    });
    static QUALIFIER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\b(but|only|instead|except|no|not|cancel)\b|n['’]t\b|[0-9]";
        Regex::new(pattern).expect("a valid pattern")
    });
    YES.is_match(words) && !QUALIFIER.is_match(words)
}

pub(super) fn unanswered(pause: &Pause) -> Gap {
    let why = match pause.awaits {
        Awaits::Words | Awaits::Value => "the case has no follow-up left to answer it",
        Awaits::Approval => "the case's next turn is not a follow-up with a plain yes",
        Awaits::Other => "a ticket cannot provide that",
    };
    let why = format!("the agent paused, waiting for {}, and {why}", pause.what);
    Gap::new(Reason::NotFinished, why)
}

pub(super) fn possibly_misunderstood() -> Gap {
    let why = "the agent's pause was answered with a follow-up's words, and the work is undone; it \
               may want its answer in another form";
    Gap::new(Reason::NotFinished, why)
}
