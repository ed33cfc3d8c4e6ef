//! Saves the cases that `boundary` or `generate` made. A case that the user edited is never touched.

use anyhow::Result;
use rigorrun_generate::{GeneratedSuite, LeftOut, Subject};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::text::{counted, listed};
use rigorrun_project::{Project, generated};

/// How many names a remark lists before "and N more".
const MAX_NAMED: usize = 8;

/// Beyond this many, tables that each have a reason of their own share one remark.
const MAX_REASONS: usize = 4;

#[derive(Default)]
pub struct Saved {
    pub written: usize,
    /// The cases that were not written, because the user has edited their files.
    pub kept: Vec<String>,
    /// The files of an earlier generation that no new case replaces.
    pub removed: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

impl Saved {
    /// Replaces the cases that `command` wrote before, unless there are none to replace them with.
    pub(crate) fn new(project: &Project, command: &str, suite: GeneratedSuite) -> Result<Self> {
        let changes = match suite.cases.is_empty() {
            true => generated::Changes::default(),
            false => generated::save(project, command, &suite.cases)?,
        };
        Ok(Self {
            written: suite.cases.len() - changes.kept.len(),
            kept: changes.kept,
            removed: changes.removed,
            left_out: suite.left_out,
        })
    }

    pub fn has_cases(&self) -> bool {
        self.written + self.kept.len() > 0
    }

    /// What the user should know besides the count. `omitted` heads each reason for leaving something out.
    pub fn remarks(&self, omitted: &str) -> Vec<Diagnostic> {
        let other_reasons = Diagnostic::new("for the reasons in untested.json");
        let mut groups: Vec<(&Diagnostic, Vec<&str>)> = Vec::new();
        for LeftOut {
            what,
            reason,
            subject,
        } in &self.left_out
        {
            let is_alone = || {
                self.left_out
                    .iter()
                    .filter(|it| it.reason == *reason)
                    .nth(1)
                    .is_none()
            };
            let is_known = groups.iter().any(|(it, _)| *it == reason);
            let is_surplus = *subject == Subject::Table
                && groups.len() >= MAX_REASONS
                && !is_known
                && is_alone();
            let reason = if is_surplus { &other_reasons } else { reason };
            match groups.iter_mut().find(|(it, _)| *it == reason) {
                Some((_, names)) => names.push(what),
                None => groups.push((reason, vec![what])),
            }
        }
        let mut remarks = Vec::from_iter(groups.into_iter().map(|(reason, names)| {
            let names = format!("): {}", listed(names, MAX_NAMED));
            Diagnostic::new(format!("{omitted} ("))
                .and(reason.clone())
                .and(names)
        }));
        if !self.kept.is_empty() {
            remarks.push(format!("Kept as you edited them: {}", self.kept.join(", ")).into());
        }
        if !self.removed.is_empty() {
            let files = counted(self.removed.len(), "earlier case file");
            remarks.push(format!("Removed {files}: {}", self.removed.join(", ")).into());
        }
        remarks
    }
}
