//! What every output says about a run's calibration.

use rigorrun_judge::verdict::ChangeKind;
use rigorrun_record::{Calibration, Moved, Run};

const MAX_LISTED: usize = 4;

pub(crate) fn calibration(run: &Run) -> Option<&Calibration> {
    run.end.as_ref()?.calibration.as_ref()
}

/// "Housekeeping on a ticket: new rows in `agent_memory`."
pub(crate) fn sentence(run: &Run) -> Option<String> {
    let calibration = calibration(run)?;
    if !calibration.complete {
        return Some("The calibration did not finish, so no housekeeping was excused.".into());
    }
    let described = |changes: &[Moved]| Vec::from_iter(changes.iter().map(describe));
    let parts = [
        ("with no ticket open", described(&calibration.idle)),
        ("on a ticket", described(&calibration.on_ticket)),
        (
            "along with a control's work",
            described(&calibration.with_work),
        ),
        (
            "derived from other tables",
            calibration
                .derived
                .iter()
                .map(|it| format!("`{it}`"))
                .collect(),
        ),
    ];
    let parts = parts.into_iter().filter(|(_, items)| !items.is_empty());
    let parts = Vec::from_iter(
        parts.map(|(when, items)| format!("Housekeeping {when}: {}.", shortened(items))),
    );
    Some(match parts.is_empty() {
        true => "The calibration saw no housekeeping.".into(),
        false => parts.join(" "),
    })
}

fn describe(
    Moved {
        table,
        kind,
        columns,
    }: &Moved,
) -> String {
    match kind {
        ChangeKind::Created => format!("new rows in `{table}`"),
        ChangeKind::Deleted => format!("deletions from `{table}`"),
        ChangeKind::Updated if columns.is_empty() => format!("rewrites of `{table}`"),
        ChangeKind::Updated => format!(
            "updates of `{table}` ({})",
            shortened(columns.iter().cloned().collect())
        ),
    }
}

fn shortened(items: Vec<String>) -> String {
    match items.len().saturating_sub(MAX_LISTED) {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..MAX_LISTED].join(", ")),
    }
}
