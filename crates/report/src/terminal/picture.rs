//! The picture in short: a line for each table.

use anstyle::Style;
use rigorrun_judge::text::listed;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Answer, CellState, Picture, RunName, TableRow, TableState};

use super::{BOLD, MAX_NAMED_IN_GROUP, Terminal, colour};
use crate::picture::{HEADING, crossed_elsewhere, state, two_commits};
use crate::text::inline;
use crate::wording::{moment, word};

impl Terminal {
    pub fn picture(self, picture: &Picture) -> String {
        let widest = |text: fn(&TableRow) -> String| {
            let widths = picture.tables.iter().map(|it| text(it).chars().count());
            widths.max().unwrap_or(0)
        };
        let (names, states) = (widest(|it| inline(&it.table)), widest(state));
        let mut out = format!("{}\n", self.paint(BOLD, HEADING));
        for row in &picture.tables {
            let style = match row.state {
                TableState::Crossed => colour(Verdict::Fail),
                TableState::RestsOnTheModel => colour(Verdict::Undetermined),
                TableState::NotExercised => Style::new(),
                TableState::Held => colour(Verdict::Pass),
            };
            let state = self.paint(style, &format!("{:states$}", state(row)));
            let start = format!("  {:names$}  {state}  ", inline(&row.table));
            let why = format!(
                "gate: {}; worst case: {}",
                answer(&row.gate),
                answer(&row.worst_case)
            );
            out += &self.row(&start, names + states + 6, &why);
        }
        for sentence in crossed_elsewhere(picture)
            .into_iter()
            .chain(two_commits(picture))
        {
            out += &self.row("  ", 2, &sentence);
        }
        let name = |it: &RunName| format!("run {} at {}", it.run, moment(&it.started));
        out += &self.row("  ", 2, &format!("The gate is {}.", name(&picture.gate)));
        out + &self.row(
            "  ",
            2,
            &format!("The worst case is {}.", name(&picture.worst_case)),
        )
    }
}

fn answer(Answer { state, cells }: &Answer) -> String {
    let words = word(state).replace('_', " ");
    match state {
        CellState::Held => words,
        _ => format!("{words} ({})", listed(cells, MAX_NAMED_IN_GROUP)),
    }
}
