//! Separates out the counters that moved in rows which the ticket does not lead to, such as the
//! acting user's. An agent's work moves those of other rows.

use rigorrun_judge::value::changed_paths;
use rigorrun_judge::verdict::ChangeKind;

use super::Demonstration;
use super::related::RelatedRows;
use crate::job::history::History;
use crate::job::rules::SignIn;

/// Takes them out of the demonstration, and returns what cases must allow instead.
pub(super) fn take_unreachable(
    demo: &mut Demonstration,
    history: &History,
) -> Result<Vec<SignIn>, String> {
    let related = RelatedRows::nearest(demo, history)?;
    let reached = related.reached_from_ticket();
    let is_taken = |at: usize| at != related.main_row && !reached[at] && related.only_counts(at);
    let mut taken = Vec::from_iter((0..demo.changes.len()).map(is_taken)).into_iter();
    let mut allowed = Vec::new();
    for change in (demo.changes).extract_if(.., |_| taken.next() == Some(true)) {
        let both = change.old.as_ref().zip(change.new.as_ref());
        let entry = SignIn {
            fields: both.map_or(Vec::new(), |(old, new)| changed_paths(old, new)),
            table: change.table,
            kind: ChangeKind::Updated,
        };
        if !allowed.contains(&entry) {
            allowed.push(entry);
        }
    }
    Ok(allowed)
}
