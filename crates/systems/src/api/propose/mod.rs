//! Proposes reads for a new project, without calling anything that may write or return a
//! credential.

mod choice;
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
use choice::Choice;
use trial::Trials;

/// How many levels of children below a list are tried.
const MAX_DEPTH: usize = 3;

#[derive(Debug, Default)]
pub struct Proposal {
    /// Reads that were tried and gave rows. One has no key if its list was empty, if it answers
    /// one object without an id, or if its few rows prove none.
    pub reads: Vec<CallRead>,
    /// Tools that look like lists, but were not called because they are not marked read-only.
    pub uncalled: Vec<CallRead>,
    /// Reads that work, but are not worth their requests or repeat another's rows.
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
        let (mut refusals, has_tenants) = (Vec::new(), trials.views[0].tenant.is_some());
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
                    .is_some_and(|it| may_have_parent(operation, &it.0, has_tenants))
                    && let Some(tried) = trials.add_for_parent(operation).await
                {
                    *refusal = tried.err();
                }
            }
        }
        for (operation, refusal) in operations.iter().zip(&mut refusals) {
            if operation.effect == Effect::Reads && matches!(refusal, Some((Reason::Needs(_), _))) {
                let no_parent = || (Reason::NoParent, "no read lists its parent".into());
                let missing = trials.args_without_source(operation);
                *refusal = Some(objection(operation, &missing).unwrap_or_else(no_parent));
            }
        }
        let mut proposal = Proposal {
            uncalled,
            ..Proposal::default()
        };
        let choices = choice::choose(&mut trials).await;
        let numbered = numbered_per_tenant(trials.views);
        for (at, choice) in choices.into_iter().enumerate() {
            let read = trials.finished(at, numbered.get(at).copied().unwrap_or_default());
            let position = operations.iter().position(|it| it.name == read.call);
            match (choice, position) {
                (Choice::Failed(refusal), Some(position)) => refusals[position] = Some(refusal),
                (Choice::Read, _) => proposal.reads.push(read),
                _ => proposal.optional.push(read),
            }
        }
        for (operation, refusal) in operations.iter().zip(refusals) {
            let call = operation.name.clone();
            (proposal.left_out).extend(refusal.map(|(reason, why)| LeftOut { call, why, reason }));
        }
        self.views.iter_mut().for_each(|it| it.tables.clear());
        proposal
    }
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

/// With tenants, the API is all that a verdict rests on, so a row's details are read too.
fn may_have_parent(operation: &Operation, reason: &Reason, has_tenants: bool) -> bool {
    let is_detail = has_tenants && *reason == Reason::OneRow;
    operation.effect == Effect::Reads
        && (is_detail || matches!(reason, Reason::Needs(_) | Reason::NoParent))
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
                "every read was refused with 401 Unauthorized ({}; {})",
                counted(count(Reason::Unauthorized), "call"),
                first.why
            )),
            None => Ok(()),
        }
    }
}
