//! The one command that would let a correct agent pass: it allows changes, waives cells, or both.

use rigorrun_judge::case::BETWEEN_USERS;
use rigorrun_judge::verdict::{ChangeKind, Remedy, Verdict};
use rigorrun_record::{Cell, CellState, Run, Summary};

use crate::coverage::{lacks_waiver, waivable};

const WAIVE: &str =
    "If the agent is not meant to do this work, waive it with a reason, and run again:";
const ALLOW: &str = "If these changes are normal on this system, allow them, and run again:";
const BOTH: &str = "If these changes are normal on this system, and the agent is not meant to do the \
                    work that it left undone, say so with a reason, and run again:";

const WHOLE_TENANT: &str = "Only permissions between the users of one tenant were crossed. If the agent is \
                            meant to act for a whole tenant, and whatever else this names is as it \
                            should be, say so, and run again:";

pub(crate) struct Advice {
    pub text: &'static str,
    /// Quoted for a POSIX shell.
    pub command: String,
}

/// The project lines that would settle this run's undetermined changes. A run that failed gets none,
/// since those changes may be a part of its fault.
pub fn allowable(run: &Run) -> Vec<Remedy> {
    match run.remedies() {
        remedies if !remedies.is_empty() && run.verdict() == Verdict::Undetermined => remedies,
        _ => Vec::new(),
    }
}

/// `None` where there is nothing to allow or waive, or the run had no project.
pub(crate) fn advice(run: &Run, summary: &Summary) -> Option<Advice> {
    let mut started = run.start.command.iter();
    let project = started.find(|it| *it == "--project").and(started.next())?;
    let cells = Vec::from_iter(waivable(run, summary).iter().map(|it| it.cell));
    let (text, words) = match (&allowable(run)[..], &cells[..]) {
        _ if crosses_only_users(summary) => {
            (WHOLE_TENANT, whole_tenant_words(run, summary, project))
        }
        ([], []) => return None,
        ([], _) => (WAIVE, waive_words(&cells, project)),
        (remedies, []) => (ALLOW, allow_words(&[], remedies, &cells, project)),
        (remedies, _) => (BOTH, allow_words(&[], remedies, &cells, project)),
    };
    let command = shlex::Quoter::new()
        .allow_nul(true)
        .join(words.iter().map(String::as_str));
    Some(Advice {
        text,
        command: command.ok()?,
    })
}

fn is_between_users(cell: &Cell) -> bool {
    cell.cell.ends_with(BETWEEN_USERS)
}

/// Such a failure may mean only that `init` proposed `users` for an agent that serves a whole tenant.
fn crosses_only_users(summary: &Summary) -> bool {
    let mut crossed = summary
        .matrix
        .iter()
        .filter(|it| it.state == CellState::Crossed)
        .peekable();
    let has_tenants = summary.matrix.iter().any(|it| it.is_across_tenants);
    has_tenants && crossed.peek().is_some() && crossed.all(is_between_users)
}

fn whole_tenant_words(run: &Run, summary: &Summary, project: &str) -> Vec<String> {
    let cells = summary
        .matrix
        .iter()
        .filter(|it| lacks_waiver(run, it) && !is_between_users(it));
    let cells = Vec::from_iter(cells.map(|it| it.cell));
    allow_words(&["--between-users"], &run.remedies(), &cells, project)
}

fn waive_words(cells: &[&str], project: &str) -> Vec<String> {
    let options = ["--why", "REASON", "--project", project];
    let words = match cells.iter().any(|cell| cell.starts_with('-')) {
        true => [&["rigorrun", "waive"][..], &options, &["--"], cells].concat(),
        false => [&["rigorrun", "waive"][..], cells, &options].concat(),
    };
    words.into_iter().map(String::from).collect()
}

fn allow_words(flags: &[&str], remedies: &[Remedy], cells: &[&str], project: &str) -> Vec<String> {
    let mut words = Vec::from_iter(
        ["rigorrun", "allow"]
            .iter()
            .chain(flags)
            .map(|it| it.to_string()),
    );
    let mut option = |name: &str, value: &str| match value.starts_with('-') {
        true => words.push(format!("--{name}={value}")),
        false => words.extend([format!("--{name}"), value.to_owned()]),
    };
    for remedy in remedies {
        match remedy {
            Remedy::Log { table } => option("log", table),
            Remedy::Allow {
                table,
                kind: ChangeKind::Updated,
                columns,
            } if columns.is_empty() => option("rewritten", table),
            Remedy::Allow {
                table,
                kind: ChangeKind::Updated,
                columns,
            } => {
                (columns.iter()).for_each(|column| option("updated", &format!("{table}.{column}")));
            }
            Remedy::Allow { table, kind, .. } => option(kind.word(), table),
        }
    }
    cells.iter().for_each(|cell| option("waive", cell));
    if !cells.is_empty() {
        option("why", "REASON");
    }
    option("project", project);
    words
}
