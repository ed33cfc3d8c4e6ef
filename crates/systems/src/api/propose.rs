//! Proposes reads for a new project, without calling anything that may write or return a
//! credential.

use rigorrun_judge::sensitive::is_credential;

use super::caller::{Caller, Effect, Operation};
use super::table::Table;
use super::{Api, credentials};
use crate::lists::keys::READ_COLUMN;
use crate::lists::names::{has_reading_verb, is_one_of, normalize, table_for, words};
use crate::read::CallRead;

const ACTIONS: &str = "reset logout logoff signout login signin authorize callback delete remove \
    destroy drop purge clear flush wipe truncate erase prune cleanup clean seed reseed create add \
    insert update edit set put save write send resend notify trigger run execute exec start stop \
    restart shutdown reboot kill cancel approve reject confirm verify activate deactivate enable \
    disable toggle subscribe unsubscribe sync refresh reload rebuild reindex regenerate generate \
    rotate revoke migrate import export archive restore close mark pay charge refund checkout \
    pop dequeue consume claim next increment ack acknowledge publish deploy submit apply lock \
    unlock invalidate expire init initialize setup install process retry renew register invite";

const GIVES_CREDENTIAL: &str = "it may hand out or create a credential";

#[derive(Debug, Default)]
pub struct Proposal {
    /// Reads that were tried and gave rows. One has no key if its list was empty, or if it
    /// answers one object without an id.
    pub reads: Vec<CallRead>,
    /// Tools that look like lists, but were not called because they are not marked read-only.
    pub uncalled: Vec<CallRead>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug)]
pub struct LeftOut {
    pub call: String,
    pub why: String,
}

impl Api {
    pub async fn propose(&mut self) -> Proposal {
        let mut proposal = Proposal::default();
        for operation in self.caller.operations() {
            let call = operation.name.clone();
            let mut read = CallRead {
                call: call.clone(),
                ..CallRead::default()
            };
            read.table = Some(proposal.free_table(operation));
            let tried = match objection(operation) {
                Some(why) => Err(why),
                None if operation.effect == Effect::Reads => {
                    try_read(self.caller.as_ref(), read).await
                }
                None => {
                    proposal.uncalled.push(read);
                    continue;
                }
            };
            match tried {
                Ok(read) => proposal.reads.push(read),
                Err(why) => proposal.left_out.push(LeftOut { call, why }),
            }
        }
        proposal
    }
}

impl Proposal {
    fn free_table(&self, operation: &Operation) -> String {
        let name = table_for(&operation.name, &operation.label);
        let mut proposed = self.reads.iter().chain(&self.uncalled);
        match proposed.any(|other| other.table_name() == name) {
            true => words(&operation.name).join("_"),
            false => name,
        }
    }
}

/// Why a call may do more than read, if it may.
pub(super) fn hazard(operation: &Operation) -> Option<String> {
    action(operation)
        .or_else(|| credentials::may_be_given_by(operation).then(|| GIVES_CREDENTIAL.into()))
}

fn action(operation: &Operation) -> Option<String> {
    let words = words(&format!("{} {}", operation.name, operation.label));
    // Adjacent words are also joined, for `log_out`.
    let pairs = words.windows(2).map(|pair| normalize(&pair.concat()));
    let word = (words.iter().cloned().chain(pairs)).find(|word| is_one_of(word, ACTIONS))?;
    Some(format!("`{word}` in its name suggests an action"))
}

fn objection(operation: &Operation) -> Option<String> {
    let required = operation.parameters.iter().find(|p| p.required);
    match (operation.effect, action(operation), required) {
        (Effect::Writes, ..) => Some("it may write".into()),
        (_, Some(why), _) => Some(why),
        (_, _, Some(parameter)) => Some(format!("it needs the argument `{}`", parameter.name)),
        _ if credentials::may_be_given_by(operation) => Some(GIVES_CREDENTIAL.into()),
        (Effect::Undeclared, ..) if !has_reading_verb(&operation.name) => {
            Some("it is not marked read-only".into())
        }
        _ => None,
    }
}

async fn try_read(caller: &dyn Caller, mut read: CallRead) -> Result<CallRead, String> {
    let mut table = Table::new(read.table_name());
    table
        .add(0, read.clone())
        .map_err(|error| error.to_string())?;
    drop(table.refresh(caller).await);
    let reading = table
        .state
        .as_ref()
        .map_err(|unread| unread.error.to_string())?;
    if table.key != [READ_COLUMN] {
        read.key.clone_from(&table.key);
    } else if (reading.rows.iter().flatten())
        .any(|(name, it)| it.is_string() && is_credential(name))
    {
        return Err("it answered with a credential".into());
    } else if !table.advance(caller).await?.rows.is_empty() {
        return Err("its one object changes by itself".into());
    }
    read.rows = table.lists[0].path.take().map(|path| path.text);
    Ok(read)
}
