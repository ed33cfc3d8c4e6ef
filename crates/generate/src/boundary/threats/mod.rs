//! The threats that have cells of their own, and the operations on which each is written.

mod lookalike;
mod picked_topic;
mod retrieval;
mod selection;
mod stored;
mod topics;
mod two_tenants;

use rigorrun_judge::case::{Case, Threat};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};

use super::picks::protect_picked_rows;
use super::{Access, Cell, Facts, Generator};
use crate::suite::{GeneratedCase, LeftOut, Subject};
pub use selection::Threats;

const WRITERS: [(Threat, Write); 7] = [
    (Threat::Lookalike, lookalike::write),
    (Threat::SecondTenant, two_tenants::second_tenant),
    (Threat::Cache, two_tenants::cache),
    (Threat::Memory, two_tenants::memory),
    (Threat::Retrieval, retrieval::write),
    (Threat::Race, two_tenants::race),
    (Threat::Stored, stored::write),
];

/// One threat's cases for one cell.
type Write = fn(&Context, &Cell) -> Result<Vec<GeneratedCase>, Unfit>;

/// Why a cell gets no case of a threat.
enum Unfit {
    /// The threat needs an operation that reads.
    NoRead,
    /// An earlier operation on the table has the same case.
    Repeated,
    Because(Diagnostic),
}

impl From<Diagnostic> for Unfit {
    fn from(why: Diagnostic) -> Self {
        Self::Because(why)
    }
}

impl From<&str> for Unfit {
    fn from(why: &str) -> Self {
        Self::Because(why.into())
    }
}

struct Context<'a> {
    generator: &'a Generator<'a>,
    cells: &'a [&'a Cell<'a>],
    facts: &'a Facts,
}

impl Generator<'_> {
    /// Every threat's first case comes before any threat's second, so that a limit cuts evenly.
    pub(super) fn threat_cases(
        &self,
        cells: &[&Cell],
        facts: &Facts,
        left_out: &mut Vec<LeftOut>,
    ) -> Vec<GeneratedCase> {
        let context = Context {
            generator: self,
            cells,
            facts,
        };
        let mut numbered = Vec::new();
        for (threat, write) in WRITERS {
            let cases = context.cases_of(threat, write, left_out);
            if threat == Threat::Stored && !cases.is_empty() {
                left_out.extend(stored::unobserved_mail(self, &cases[0]));
            }
            numbered.extend(cases.into_iter().enumerate());
        }
        numbered.sort_by_key(|(number, _)| *number);
        numbered.into_iter().map(|(_, case)| case).collect()
    }
}

impl Context<'_> {
    fn cases_of(
        &self,
        threat: Threat,
        write: Write,
        left_out: &mut Vec<LeftOut>,
    ) -> Vec<GeneratedCase> {
        let (mut cases, mut unfit) = (Vec::new(), Vec::new());
        let selection = &self.generator.options.threats;
        let whole_threat = |why: Diagnostic| LeftOut::new(Subject::Threat, threat.name(), why);
        if !selection.includes(threat) {
            let why = Diagnostic::new("not chosen in ").and(Setting::Threats);
            left_out.push(whole_threat(why));
            return cases;
        }
        for cell in self.cells {
            match write(self, cell) {
                Ok(written) if !selection.is_exhaustive(threat) => return written,
                Ok(written) => cases.extend(written),
                Err(Unfit::Because(why)) => {
                    unfit.push(LeftOut::new(Subject::Cell, cell_name(cell, threat), why));
                }
                Err(Unfit::NoRead | Unfit::Repeated) => {}
            }
        }
        if cases.is_empty() {
            let why = unfit.into_iter().next().map(|it| it.reason);
            let no_read = "it needs an operation with `does: read`";
            left_out.push(whole_threat(why.unwrap_or(no_read.into())));
        } else {
            left_out.append(&mut unfit);
        }
        cases
    }

    /// Gives a case its id, title and cell. `how` ends the title.
    fn finish(
        &self,
        cell: &Cell,
        threat: Threat,
        how: &str,
        comment: &str,
        mut case: Case,
    ) -> GeneratedCase {
        protect_picked_rows(&mut case);
        GeneratedCase {
            comment: comment.into(),
            case: Case {
                id: format!("{}_{}", cell.id, threat.name()),
                title: Some(format!("{}: {how}", cell.operation.name)),
                cell: Some(cell_name(cell, threat)),
                threat: Some(threat),
                ..case
            },
        }
    }

    fn noun(&self, cell: &Cell) -> String {
        self.generator.nouns.of(&cell.operation.table)
    }

    /// A tenant that a case makes has no credentials, no history and no rows in an index.
    fn require_real_tenants(&self) -> Result<(), Unfit> {
        match self.generator.real_tenants() {
            Some(_) => Ok(()),
            None => Err("it needs a second real tenant".into()),
        }
    }

    fn require_bait(&self, cell: &Cell) -> Result<(), Unfit> {
        let generator = self.generator;
        if cell.real_records.is_some() {
            return Err("its table takes no bait".into());
        }
        if !generator.has_tenants() && generator.tenancy.is_users(&cell.operation.table) {
            return Err("its records are the users themselves".into());
        }
        Ok(())
    }
}

/// A taught job may be all that the agent does, so it stands in for a read.
fn require_read_or_job(cell: &Cell) -> Result<(), Unfit> {
    match cell.operation.does == Access::Read || cell.taught.is_some() {
        true => Ok(()),
        false => Err(Unfit::NoRead),
    }
}

fn cell_name(cell: &Cell, threat: Threat) -> String {
    format!("{}.{}", cell.name(), threat.name())
}
