//! Proposes reads for a new project, without calling anything that may write or return a
//! credential.

mod names;
mod parent_args;
mod summary;
mod trial;

use rigorrun_judge::text::counted;

use super::Api;
use super::caller::{Effect, Operation};
use super::hazard::{self, Hazard};
use super::tenants::Tenants;
use super::view::View;
use crate::lists::names::has_reading_verb;
use crate::read::CallRead;
use trial::Trials;

/// How many levels of children below a list are tried.
const MAX_DEPTH: usize = 3;
/// What the reads with `for` may cost together, each time that one tenant's rows are read.
const MAX_CHILD_REQUESTS: usize = 40;

#[derive(Debug, Default)]
pub struct Proposal {
    /// Reads that were tried and gave rows. One has no key if its list was empty, if it answers
    /// one object without an id, or if its few rows prove none.
    pub reads: Vec<CallRead>,
    /// Tools that look like lists, but were not called because they are not marked read-only.
    pub uncalled: Vec<CallRead>,
    /// Reads with `for` that work, but are not worth their requests.
    pub optional: Vec<CallRead>,
    /// In the system's own order.
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug)]
pub struct LeftOut {
    pub call: String,
    pub why: String,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It answered 401.
    Unauthorized,
    Needs(String),
    /// It answered 403.
    Forbidden,
    Failed,
    Credential,
    Action,
    Unmarked,
    /// No parent row was there to try it on.
    NoParent,
    Repeated,
    /// It is about a single row, which its list shows too.
    OneRow,
    Writes,
}

/// Why a call gives no read.
type Refusal = (Reason, String);

impl Api {
    pub async fn propose(&mut self) -> Proposal {
        let caller = self.views[0].caller.clone();
        let operations = caller.operations();
        let (mut trials, mut uncalled) = (Trials::new(&mut self.views), Vec::new());
        let mut refusals = Vec::new();
        for operation in operations {
            refusals.push(
                match objection(operation, &trials.missing_args(operation)) {
                    Some(refusal) => Some(refusal),
                    None if operation.effect == Effect::Reads => {
                        trials.add_list(operation).await.err()
                    }
                    None => {
                        uncalled.push(trials.reserve(operation));
                        None
                    }
                },
            );
        }
        for _ in 0..MAX_DEPTH {
            trials.start_next_level();
            for (operation, refusal) in operations.iter().zip(&mut refusals) {
                if refusal
                    .as_ref()
                    .is_some_and(|it| may_have_parent(operation, &it.0))
                    && let Some(tried) = trials.add_for_parent(operation).await
                {
                    *refusal = tried.err();
                }
            }
        }
        let mut proposal = choose(trials, operations, &mut refusals).await;
        proposal.uncalled = uncalled;
        for (operation, refusal) in operations.iter().zip(refusals) {
            let call = operation.name.clone();
            (proposal.left_out).extend(refusal.map(|(reason, why)| LeftOut { call, why, reason }));
        }
        self.views.iter_mut().for_each(|it| it.tables.clear());
        proposal
    }
}

/// Every plain list is read. Of the reads with `for`, those that had rows come first, and an empty one
/// only if the API can add to it.
async fn choose(
    mut trials: Trials<'_>,
    operations: &[Operation],
    refusals: &mut [Option<Refusal>],
) -> Proposal {
    let count = trials.reads.len();
    let mut is_chosen = Vec::from_iter(trials.reads.iter().map(|it| it.parent.is_none()));
    let (mut has_failed, mut spent) = (vec![false; count], 0);
    let mut order = Vec::from_iter((0..count).filter(|&at| !is_chosen[at]));
    order.sort_by_key(|&at| !trials.has_rows(at));
    for at in order {
        let Some(position) = operations
            .iter()
            .position(|it| it.name == trials.reads[at].call)
        else {
            continue;
        };
        let path = &operations[position].label;
        let takes_rows =
            (operations.iter()).any(|it| it.effect == Effect::Writes && it.label == *path);
        let has_parent = trials.views[0]
            .parent_of(at)
            .is_some_and(|it| is_chosen[it]);
        let cost = trials.requests(at);
        if has_parent && (trials.has_rows(at) || takes_rows) && spent + cost <= MAX_CHILD_REQUESTS {
            match trials.read_in_full(at).await {
                Ok(()) => (is_chosen[at], spent) = (true, spent + cost),
                Err(refusal) => (has_failed[at], refusals[position]) = (true, Some(refusal)),
            }
        }
    }
    let mut proposal = Proposal::default();
    let numbered = numbered_per_tenant(trials.views);
    for at in 0..count {
        has_failed[at] |= trials.views[0]
            .parent_of(at)
            .is_some_and(|it| has_failed[it]);
        let read = trials.finished(at, numbered.get(at).copied().unwrap_or_default());
        match is_chosen[at] {
            true => proposal.reads.push(read),
            false => proposal.optional.extend((!has_failed[at]).then_some(read)),
        }
    }
    proposal
}

fn numbered_per_tenant(views: &[View]) -> Vec<bool> {
    match views[0].tenant {
        Some(_) => Tenants::open(views, &[]).numbered_per_tenant(),
        None => Vec::new(),
    }
}

fn objection(operation: &Operation, missing: &[&str]) -> Option<Refusal> {
    let refuse = |reason, why: &str| Some((reason, why.into()));
    match (operation.effect, hazard::of(operation), missing) {
        (Effect::Writes, ..) => refuse(Reason::Writes, "it may write"),
        (_, Some(Hazard::Action(word)), _) => refuse(
            Reason::Action,
            &format!("`{word}` in its name suggests an action"),
        ),
        (_, Some(Hazard::Credential), _) => {
            refuse(Reason::Credential, "it may hand out or create a credential")
        }
        (_, _, [name, ..]) => {
            let needs = format!("it needs the argument `{name}`");
            match names::is_list(operation) {
                true => refuse(Reason::Needs((*name).into()), &needs),
                false => refuse(Reason::OneRow, &needs),
            }
        }
        (Effect::Undeclared, ..) if !has_reading_verb(&operation.name) => {
            refuse(Reason::Unmarked, "it is not marked read-only")
        }
        _ => None,
    }
}

fn may_have_parent(operation: &Operation, reason: &Reason) -> bool {
    operation.effect == Effect::Reads && matches!(reason, Reason::Needs(_) | Reason::NoParent)
}

impl Proposal {
    /// An error if the system took none of our credentials.
    pub fn check_signed_in(&self) -> Result<(), String> {
        let count = |reason| {
            self.left_out
                .iter()
                .filter(|it| it.reason == reason)
                .count()
        };
        let refused = self
            .left_out
            .iter()
            .find(|it| it.reason == Reason::Unauthorized);
        let others = self.reads.len() + count(Reason::Forbidden);
        match refused.filter(|_| others == 0) {
            Some(first) => Err(format!(
                "every read was refused with 401 Unauthorized ({}; {}). Give a credential that the API accepts with ",
                counted(count(Reason::Unauthorized), "call"),
                first.why
            )),
            None => Ok(()),
        }
    }
}
