//! What is untested among the taught jobs and their rules.

use rigorrun_generate::Subject;
use rigorrun_generate::job::{RulesFile, Status};
use rigorrun_record::Untested;

use super::left_out::{Gap, LeftOutFile};
use crate::suite::{LoadedCase, Suite};

pub(super) fn gaps(stored: &LeftOutFile, suite: &Suite, rules_file: &RulesFile) -> Vec<Gap> {
    let Some(gaps) = &stored.generate else {
        let why = "no list of them was kept; run `rigorrun generate` again";
        let gap = Gap::new(Subject::Case, "the cases that `generate` left out", why);
        let is_taught = suite.cases.iter().any(|it| it.is_from("generate"));
        return Vec::from_iter(is_taught.then_some(gap));
    };
    let unwritten = (gaps.iter()).filter(|gap| suite.cases.iter().all(|it| it.case.id != gap.what));
    unwritten
        .filter_map(|gap| as_of_now(gap, suite, rules_file))
        .collect()
}

/// `None` once the job or the rule is gone, or a hand-written case tests the same.
fn as_of_now(gap: &Gap, suite: &Suite, rules_file: &RulesFile) -> Option<Gap> {
    let Some(Subject::Taught {
        job,
        category,
        rule,
        awaits_ruling,
    }) = &gap.subject
    else {
        return Some(gap.clone());
    };
    let job = rules_file.jobs.iter().find(|it| it.id == *job)?;
    let rule = job.rules.iter().find(|it| Some(&it.id) == rule.as_ref());
    let tests_the_same = |LoadedCase { case, .. }: &LoadedCase| match rule {
        Some(rule) => case.rules.contains(&rule.id),
        None => {
            let is_of_job = rules_file.jobs.len() == 1
                || job.rules.iter().any(|it| case.rules.contains(&it.id));
            category.is_some() && case.category == *category && is_of_job
        }
    };
    let mut by_hand = suite.cases.iter().filter(|it| !it.is_from("generate"));
    match rule {
        _ if by_hand.any(tests_the_same) => None,
        Some(rule) if rule.status == Status::Rejected => None,
        Some(rule) if rule.is_in_force() && *awaits_ruling => Some(Gap {
            why: "its rule was confirmed later; run `rigorrun generate` again".into(),
            ..gap.clone()
        }),
        _ => Some(gap.clone()),
    }
}

pub(super) fn rules_without_a_case(suite: &Suite, rules_file: &RulesFile) -> Vec<Untested> {
    let is_tested = |id: &String| {
        suite.cases.iter().any(|LoadedCase { case, .. }| {
            case.rules.contains(id) || case.checks.iter().any(|it| it.rules.contains(id))
        })
    };
    (rules_file.rules())
        .filter(|(_, rule)| rule.status == Status::Confirmed && !is_tested(&rule.id))
        .map(|(job, rule)| Untested {
            what: rule.id.clone(),
            why: format!("no case tests this confirmed rule: {}", job.says(rule)),
        })
        .collect()
}
