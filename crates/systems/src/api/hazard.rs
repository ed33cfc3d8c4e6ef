//! Recognises calls that are declared to read, and may do more.

use super::caller::Operation;
use super::credentials;
use crate::lists::names::{is_one_of, normalize, words};

const ACTIONS: &str = "reset logout logoff signout login signin authorize callback delete remove \
    destroy drop purge clear flush wipe truncate erase prune cleanup clean seed reseed create add \
    insert update edit set put save write send resend notify trigger run execute exec start stop \
    restart shutdown reboot kill cancel approve reject confirm verify activate deactivate enable \
    disable toggle subscribe unsubscribe sync refresh reload rebuild reindex regenerate generate \
    rotate revoke migrate import export archive restore close mark pay charge refund checkout \
    pop dequeue consume claim next increment ack acknowledge publish deploy submit apply lock \
    unlock invalidate expire init initialize setup install process retry renew register invite";

pub(super) enum Hazard {
    /// This word of its name or its path suggests an action.
    Action(String),
    Credential,
}

pub(super) fn of(operation: &Operation) -> Option<Hazard> {
    let credential = || credentials::may_be_given_by(operation).then_some(Hazard::Credential);
    action(operation).map(Hazard::Action).or_else(credential)
}

fn action(operation: &Operation) -> Option<String> {
    let words = words(&format!("{} {}", operation.name, operation.label));
    // Adjacent words are also joined, for `log_out`.
    let pairs = words.windows(2).map(|pair| normalize(&pair.concat()));
    (words.iter().cloned().chain(pairs)).find(|word| is_one_of(word, ACTIONS))
}
