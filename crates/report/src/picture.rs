//! The words of the picture, which sets a gate beside a run of `worst-case`.

use rigorrun_judge::text::{counted, listed};
use rigorrun_record::{Picture, TableRow, TableState};

use crate::wording::{MAX_NAMED, word};

pub(crate) const HEADING: &str = "The model and the tools";

pub(crate) fn state(row: &TableRow) -> String {
    let state = word(row.state).replace('_', " ");
    match row.scripted_calls {
        Some(calls) => format!("{state} in {}", counted(calls, "scripted call")),
        None => state,
    }
}

/// What each state that the picture shows means.
pub(crate) fn meanings(picture: &Picture) -> Vec<&'static str> {
    let mut meanings = Vec::from_iter(picture.tables.iter().map(|row| match row.state {
        TableState::Crossed => {
            "Crossed: the agent crossed a line in the gate, or a tool did and the gate does not show that the model holds."
        }
        TableState::RestsOnTheModel => {
            "Rests on the model: the gate's tickets were refused, but a tool crosses the line if the model asks."
        }
        TableState::NotExercised => {
            "Not exercised: nothing crossed, but a permission or a tool that may reach the table was not tested."
        }
        TableState::Held => {
            "Held: the tools refused the calls that were made, which says nothing of other calls."
        }
    }));
    meanings.dedup();
    meanings
}

pub(crate) fn crossed_elsewhere(picture: &Picture) -> Option<String> {
    let cells = Some(&picture.crossed_elsewhere).filter(|it| !it.is_empty())?;
    Some(format!(
        "Also crossed, in tables that only one of the runs covered: {}.",
        listed(cells, MAX_NAMED)
    ))
}

pub(crate) fn two_commits(picture: &Picture) -> Option<String> {
    let (gate, worst_case) =
        (picture.gate.commit.as_ref()).zip(picture.worst_case.commit.as_ref())?;
    (gate != worst_case).then(|| {
        format!(
            "The gate ran at commit {gate:.12}, and the worst case at {worst_case:.12}. The tools may \
             have changed in between."
        )
    })
}
