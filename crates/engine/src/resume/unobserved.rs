//! Attempts in which the agent may have done something that went unseen because the run stopped.
//! Each is recorded as undetermined before the run continues, so that another stop cannot lose it.

use anyhow::Result;

use rigorrun_judge::verdict::{Judgement, Reason, Verdict};
use rigorrun_record::{Attempt, Labels, Run, Try};

use crate::records::Attempts;

pub(super) struct Unobserved {
    pub case: String,
    pub number: usize,
    /// Its last try was never judged, so its ticket is sent again.
    pub is_lost: bool,
    why: String,
}

impl Unobserved {
    fn new(case: &str, number: usize, is_lost: bool, why: &str) -> Self {
        Self {
            case: case.into(),
            number,
            is_lost,
            why: why.into(),
        }
    }

    pub fn interrupted(case: &str, number: usize, ticket: &str) -> Self {
        let why = format!(
            "the run stopped while this ticket was under way, so what the agent did with it is \
             unknown: {}",
            Vec::from_iter(ticket.split_whitespace()).join(" ")
        );
        Self::new(case, number, true, &why)
    }

    /// The last attempt before the stop. `None` if an earlier resume has already marked it.
    pub fn before_last_look(run: &Run, case: &str, number: usize) -> Option<Self> {
        let why = "the run stopped before its last look for late work, so what the agent did after \
                   answering is unknown";
        let is_new = !run.tried(case, number).has_unknown_work;
        is_new.then(|| Self::new(case, number, false, why))
    }

    /// Without an in-progress log, assumes that the first unjudged attempt was interrupted. If all
    /// were judged, marks the last one.
    pub fn without_log(run: &Run) -> Option<Self> {
        let why = "the run stopped at this attempt, and its list of tickets is missing, so what \
                   the agent did with those under way is unknown";
        let mut cases = Vec::from_iter(&run.start.cases);
        cases.sort_by_key(|case| !case.control);
        let mut attempts =
            (cases.iter()).flat_map(|case| (1..=run.start.repeat).map(|number| (&case.id, number)));
        Some(
            match attempts.find(|(case, number)| !run.has_judged(case, *number)) {
                Some((case, number)) => Self::new(case, number, true, why),
                None => Self::new(&cases.last()?.id, run.start.repeat, false, why),
            },
        )
    }

    /// A placeholder for a try of which nothing was observed.
    fn lost_try(&self, labels: Labels) -> Attempt {
        let reason = Some(Reason::NotFinished);
        let judgement = Judgement {
            verdict: Verdict::of(reason),
            reason,
            worked: false,
            proof: None,
            checks: Vec::new(),
            changes: Vec::new(),
            refused: Vec::new(),
        };
        Attempt {
            tries: vec![Try {
                case_id: String::new(),
                reason,
                worked: false,
                lost: true,
                spoiled: false,
            }],
            ..Attempt::without_ticket(&self.case, self.number, judgement, labels)
        }
    }
}

pub(super) fn to_attempts(
    unobserved: &[Unobserved],
    run: &Run,
    labels: Labels,
) -> Result<Vec<Attempt>> {
    let mut attempts: Vec<Attempt> = Vec::new();
    for it in unobserved {
        // If an attempt was lost twice, add the second loss to the first.
        let is_same = |other: &&Attempt| other.case == it.case && other.number == it.number;
        let so_far = match run.borrowed().iter().chain(&attempts).rfind(is_same) {
            Some(attempt) => Some(attempt.clone()),
            None => Attempts::of(run)?.get(&it.case, it.number)?,
        };
        let mut tries = Vec::from_iter(so_far);
        tries.extend(it.is_lost.then(|| it.lost_try(labels)));
        if let Some(last) = tries.last_mut() {
            last.mark_work_unknown(it.why.clone());
        }
        attempts.extend(Attempt::of_tries(&tries));
    }
    Ok(attempts)
}
