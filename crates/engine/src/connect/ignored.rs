//! Describes what a project's `ignore` hides.

use rigorrun_project::Project;

/// The tables, and columns as `table.column`, that the project's `ignore` names.
pub(super) fn ignored_names(project: &Project) -> impl Iterator<Item = String> {
    (project.spec.ignore.iter()).flat_map(|rule| match &rule.columns[..] {
        [] => vec![rule.table.clone()],
        columns => columns
            .iter()
            .map(|it| format!("{}.{it}", rule.table))
            .collect(),
    })
}

/// What `ignore` hides, as a sentence to follow the description of what was read. It may be empty.
pub fn ignore_note(project: &Project) -> String {
    match Vec::from_iter(ignored_names(project)).join(", ") {
        names if names.is_empty() => names,
        names => format!(" Ignored: {names}."),
    }
}
