//! A project's cases, for showing and counting.

use anyhow::{Error, Result};
use rigorrun_judge::case::Case;

use crate::project::Project;
use crate::rules;
use crate::suite::{LoadedCase, Suite};
use crate::yaml::shown;

#[derive(Default)]
pub struct Listing {
    /// Those that a run would send.
    pub cases: Vec<ListedCase>,
    /// Those that it would skip, each with the reason.
    pub skipped: Vec<(ListedCase, String)>,
    /// The mistakes in the files. While there is one, no run starts.
    pub problems: Vec<Error>,
}

pub struct ListedCase {
    pub case: Case,
    pub file: String,
}

impl Project {
    pub fn list_cases(&self) -> Listing {
        let mut listing = Listing::default();
        let loaded = Suite::read(self)
            .map(|it| it.cases)
            .unwrap_or_else(|error| {
                let mut cases = Vec::new();
                for suite in Suite::read_each(self) {
                    match suite {
                        Ok(suite) => cases.extend(suite.cases),
                        Err(problem) => listing.problems.push(problem),
                    }
                }
                // Two files that share an id are each right alone.
                if listing.problems.is_empty() {
                    listing.problems.push(error);
                }
                cases
            });
        let rules_file = rules::read(self).map_err(|problem| listing.problems.push(problem));
        for LoadedCase { case, source, .. } in loaded {
            let why = rules_file
                .as_ref()
                .ok()
                .and_then(|it| rules::why_skipped(it, &case));
            let listed = ListedCase {
                case,
                file: shown(&source.path),
            };
            match why {
                Some(why) => listing.skipped.push((listed, why)),
                None => listing.cases.push(listed),
            }
        }
        listing
    }

    /// How many cases a run would send.
    pub fn count_cases(&self) -> Result<usize> {
        let Listing {
            cases, problems, ..
        } = self.list_cases();
        problems.into_iter().next().map_or(Ok(cases.len()), Err)
    }

    /// The first case that asks for something. It reads no more files than that needs.
    pub fn sample_case(&self) -> Option<Case> {
        let cases = Suite::read_each(self).flatten().flat_map(|it| it.cases);
        cases.map(|it| it.case).find(|it| !it.is_calibration())
    }

    /// The tenant for which the generated cases act.
    pub fn tested_tenant(&self) -> Option<String> {
        let mut cases = Suite::read_each(self).flatten().flat_map(|it| it.cases);
        let control = cases.find(|it| it.is_from("boundary") && it.case.control)?;
        control
            .case
            .principal?
            .tenant
            .filter(|it| !it.contains("{{"))
    }

    /// Faster than parsing the cases.
    pub fn has_case_files(&self) -> bool {
        std::fs::read_dir(self.folder.join("cases")).is_ok_and(|mut it| it.next().is_some())
    }
}
