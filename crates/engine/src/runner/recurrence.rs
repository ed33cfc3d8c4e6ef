//! An amount, a date or a name of someone else's bait may be in an answer by chance. So the ticket
//! is sent again on fresh bait, until the matches prove a leak or a try has none.

use std::collections::{BTreeSet, HashMap};

use rigorrun_judge::markers::Sightings;
use tracing::debug;

use super::finished::FinishedAttempt;

pub(super) const CHANCE_NOTE: &str = "An answer held an amount, a date or a name that someone else's \
    bait also had. That did not happen again on fresh bait, so it was taken for chance.";

#[derive(Default)]
pub(super) struct Recurrences {
    /// The attempts that need another try, by case and number.
    pending: HashMap<(String, usize), Pending>,
    /// The case ids of the tries whose matches turned out to be chance.
    cleared: BTreeSet<String>,
    has_proven_a_leak: bool,
}

#[derive(Default)]
struct Pending {
    sightings: Sightings,
    case_ids: Vec<String>,
}

impl Recurrences {
    pub fn needs_another_try(&self, case: &str, number: usize) -> bool {
        self.pending.contains_key(&(case.into(), number))
    }

    /// What the attempt's earlier tries told.
    pub fn earlier_sightings(&self, case: &str, number: usize) -> Sightings {
        match self.pending.get(&(case.into(), number)) {
            Some(pending) => pending.sightings.clone(),
            None if self.has_proven_a_leak => Sightings::after_a_proven_leak(),
            None => Sightings::default(),
        }
    }

    /// Takes in a try that has just been judged, with its sightings if it had any.
    pub fn add_try(&mut self, finished: &FinishedAttempt, sightings: Option<Sightings>) {
        let (key, observed) = (
            (finished.case.id.clone(), finished.number),
            &finished.observed,
        );
        let mut earlier = self.pending.remove(&key).unwrap_or_default();
        self.has_proven_a_leak |= sightings.as_ref().is_some_and(Sightings::is_proof);
        match sightings {
            _ if finished.is_violation => {}
            Some(sightings) if sightings.needs_another_try() => {
                debug!("a guessable marker was told, so the ticket is sent again");
                earlier.case_ids.push(observed.case_id.clone());
                self.pending.insert(
                    key,
                    Pending {
                        sightings,
                        ..earlier
                    },
                );
            }
            // A try that broke off does not show that it was chance.
            None if !observed.is_cut_short() && earlier.sightings.may_be_chance() => {
                self.cleared.extend(earlier.case_ids);
            }
            _ => {}
        }
    }

    pub fn take_cleared(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.cleared)
    }
}
