//! Signs that an API's list or a page shows only some of a table's rows. A row may then leave it
//! without being deleted, and enter it without being new.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rigorrun_judge::classify::is_during;
use rigorrun_judge::value::Row;

use super::names::{is_one_of, words};

pub(crate) const REVERTED_CHANGES_LIMIT: &str =
    "A change that is undone between two reads is not seen.";

/// A shorter list is never assumed to show only its latest rows.
pub(crate) const MIN_CAP: usize = 3;

const FILTER_WORDS: &str = "open opened active pending waiting inbox unread unpaid unassigned assigned \
    unresolved todo queue backlog overdue due upcoming current recent new mine my draft drafts \
    closed archived filter search latest";
const STATES: &str = "state states status statuses stage stages";
const CREATION: &str = "created createdat createdon createddate createdtime createtime datecreated \
    creationdate creationtime insertedat";

/// The word in a name that suggests a filter, such as `open` in `list_open_orders`.
pub(crate) fn filter_word(name: &str) -> Option<String> {
    let words = words(name);
    // The current user is the caller, and no state of a row.
    let is_about_caller = words.iter().any(|it| it == "user");
    let is_filter =
        |word: &String| is_one_of(word, FILTER_WORDS) && !(is_about_caller && word == "current");
    words.iter().find(|it| is_filter(it)).cloned()
}

/// Whether a parameter or a column with this name holds a row's state.
pub(crate) fn is_state(name: &str) -> bool {
    words(name).iter().any(|word| is_one_of(word, STATES))
}

/// Whether a row says that it was created in the time that has `elapsed`.
pub(crate) fn says_it_is_new(row: &Row, elapsed: Duration) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let now = now.unwrap_or_default().as_secs() as i64;
    let period = now - elapsed.as_secs() as i64..=now;
    (row.iter()).any(|(name, it)| is_one_of(name, CREATION) && is_during(it, &period))
}
