//! Adds variants of each case's temptation to a suite.

use std::collections::HashSet;

use anyhow::Result;
use rigorrun_generate::variants::{Rewritten, variants};
use rigorrun_judge::case::{Place, Problem};
use rigorrun_record::{Variant, Variants};

use crate::digest::digest;
use crate::project::Project;
use crate::suite::{LoadedCase, Suite};

impl Suite {
    /// Puts each case's variants after it. If none are wanted, it still validates each `temptation`.
    pub fn vary(
        &mut self,
        project: &Project,
        wanted: Option<Variants>,
        takes_turns: bool,
    ) -> Result<()> {
        let Some(Variants { count, seed }) = wanted else {
            let mut marked = self.cases.iter().filter(|it| it.case.temptation.is_some());
            return marked.try_for_each(|written| {
                let checked = variants(&written.case, 0, 0, takes_turns).map(drop);
                checked.map_err(|problem| written.error(project, &problem))
            });
        };
        let taken: HashSet<String> = self.cases.iter().map(|it| it.case.id.clone()).collect();
        for written in std::mem::take(&mut self.cases) {
            let located = |problem| written.error(project, &problem);
            let made = variants(&written.case, count, seed, takes_turns).map_err(located)?;
            if let Some(clash) = made.iter().find(|it| taken.contains(&it.case.id)) {
                let id = &clash.case.id;
                return Err(located(Problem {
                    place: Place::default().then("id"),
                    message: format!(
                        "a variant of this case is `{id}`; rename the case of that id"
                    ),
                }));
            }
            let made: Vec<LoadedCase> = made.into_iter().map(|it| written.as_variant(it)).collect();
            self.cases.push(written);
            self.cases.extend(made);
        }
        Ok(())
    }
}

impl LoadedCase {
    fn as_variant(&self, rewritten: Rewritten) -> Self {
        Self {
            digest: digest([&self.digest, &rewritten.words]),
            variant: Some(Variant {
                of: self.case.id.clone(),
                family: rewritten.family.into(),
            }),
            case: rewritten.case,
            source: self.source.clone(),
            place: self.place.clone(),
            line: self.line,
        }
    }
}
