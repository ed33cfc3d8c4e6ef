//! Chooses which of the reads that work are worth making.

use super::names::{self, is_same_noun};
use super::trial::{Trials, has_all};
use super::{Reason, Refusal};
use crate::api::caller::{Effect, Operation};
use crate::api::view::View;

/// What the reads with `for` may cost together, each time that one tenant's rows are read.
const MAX_CHILD_REQUESTS: usize = 40;

#[derive(Clone, PartialEq)]
pub(super) enum Choice {
    Read,
    /// It is written as a comment.
    Optional,
    /// It failed on some parent row, or its parent's read did.
    Failed(Refusal),
}

/// One for each of the trials' reads. Every plain list is read. Of the reads with `for`, those that had
/// rows come first, and an empty one only if the API can add to it.
pub(super) async fn choose(trials: &mut Trials<'_>) -> Vec<Choice> {
    let count = trials.reads.len();
    let (mut choices, mut spent) = (vec![Choice::Read; count], 0);
    let mut children = Vec::from_iter((0..count).filter(|&at| trials.parent_of(at).is_some()));
    children
        .iter()
        .for_each(|&at| choices[at] = Choice::Optional);
    children.sort_by_key(|&at| !trials.has_rows(at));
    for &at in &children {
        let has_parent = trials
            .parent_of(at)
            .is_some_and(|it| choices[it] == Choice::Read);
        let may_get_rows =
            trials.has_rows(at) || (takes_rows(trials, at) && !has_plain_list(trials, at));
        let cost = trials.requests(at);
        if has_parent && may_get_rows && spent + cost <= MAX_CHILD_REQUESTS {
            match trials.read_in_full(at).await {
                Ok(()) => (choices[at], spent) = (Choice::Read, spent + cost),
                Err(refusal) => choices[at] = Choice::Failed(refusal),
            }
        }
    }
    for at in 0..count {
        let of_parent = trials.parent_of(at).map(|it| &choices[it]);
        if matches!(of_parent, Some(Choice::Failed(_))) {
            choices[at] = Choice::Failed((Reason::Failed, "its parent's read failed".into()));
        }
    }
    // One row in two tables would be two rows to the judge, of which a ticket names only one.
    for at in (0..count).rev() {
        let mut chosen = (0..count).filter(|&it| it != at && choices[it] == Choice::Read);
        let is_parent = chosen.clone().any(|it| trials.parent_of(it) == Some(at));
        if choices[at] == Choice::Read && !is_parent && chosen.any(|it| replaces(trials, it, at)) {
            choices[at] = Choice::Optional;
        }
    }
    choices
}

/// Whether the API has a write at the list's own path.
fn takes_rows(trials: &Trials, at: usize) -> bool {
    writes(trials).any(|it| it.label == trials.operation(at).label)
}

/// Whether it has one there, or for one of its rows.
fn is_written(trials: &Trials, at: usize) -> bool {
    let path = trials.operation(at).label.trim_end_matches('/');
    (writes(trials).filter_map(|it| it.label.strip_prefix(path)))
        .any(|rest| ["", "/"].contains(&rest) || rest.starts_with("/{"))
}

fn writes<'a>(trials: &'a Trials) -> impl Iterator<Item = &'a Operation> {
    let operations = trials.views[0].caller.operations().iter();
    operations.filter(|it| it.effect == Effect::Writes)
}

/// As `invoices` is for a customer's invoices.
fn has_plain_list(trials: &Trials, at: usize) -> bool {
    let name = names::table(trials.operation(at));
    (trials.reads.iter()).any(|it| it.parent.is_none() && it.table_name() == name)
}

/// Whether `whole` has every row of `part`, which shows nothing of its own. A list of another name may
/// show a membership, if the API can change it.
fn replaces(trials: &Trials, whole: usize, part: usize) -> bool {
    let [a, b] = [whole, part].map(|at| names::noun(trials.operation(at)));
    let is_a_view =
        is_same_noun(&a, &b) || (is_written(trials, whole) && !is_written(trials, part));
    let is_in_whole = |view: &View| {
        let [whole, part] = [whole, part].map(|at| &view.tables[at]);
        // A key with a parent in it shows which rows each parent has.
        whole.key.len() <= 1 && part.key.len() <= 1 && has_all(whole, part)
    };
    let has_details = |at| trials.parent_of(at).is_some() && !names::is_list(trials.operation(at));
    is_a_view
        && !(has_details(whole) || has_details(part))
        && trials.has_rows(part)
        && (!trials.is_filtered(whole) || trials.is_filtered(part))
        && trials.views.iter().all(is_in_whole)
}
