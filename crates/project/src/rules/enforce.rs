//! Applies the rules to a run: which cases are skipped, and what the agent is told.

use anyhow::{Result, bail};
use rigorrun_judge::case::Case;

use crate::project::Project;
use crate::suite::Suite;

use super::{Job, RulesFile, Status, read};

/// Removes the cases and checks that depend on a rule which is not in force, and appends the rules
/// in force to the policy that agents are told. Returns a sentence for each removal.
pub fn enforce(project: &mut Project, suite: &mut Suite, chosen: &[String]) -> Result<Vec<String>> {
    let rules_file = read(project)?;
    let mut skipped = Vec::new();
    let mut refused = None;
    suite.cases.retain_mut(|written| {
        let case = &mut written.case;
        if let Some(why) = why_skipped(&rules_file, case) {
            skipped.push(format!("Skipped {}: {why}.", case.id));
            if chosen.contains(&case.id) {
                refused = skipped.last().cloned();
            }
            return false;
        }
        case.checks.retain(|check| {
            let (why, name) = (
                not_in_force(&rules_file, &check.rules),
                check.name.as_ref().unwrap_or(&check.that),
            );
            skipped.extend(
                why.iter()
                    .map(|why| format!("Skipped the check `{name}` of {}: {why}.", case.id)),
            );
            why.is_none()
        });
        true
    });
    if let Some(why) = refused.or(skipped.first().cloned().filter(|_| suite.cases.is_empty())) {
        bail!("{why} Confirm its rules, or run `rigorrun generate` again");
    }
    let in_force = rules_file.rules().filter(|(_, rule)| rule.is_in_force());
    let lines = in_force.map(|(job, rule)| match rules_file.jobs.len() {
        1 => job.says(rule),
        _ => format!("For the job {}: {}", job.id, job.says(rule)),
    });
    let written = project.spec.policy.take().map(|it| it.trim().to_owned());
    project.spec.policy = Some(Vec::from_iter(written.into_iter().chain(lines)).join("\n"));
    Ok(skipped)
}

/// Why a run leaves the case out, if it does.
pub fn why_skipped(rules_file: &RulesFile, case: &Case) -> Option<String> {
    not_in_force(rules_file, &case.rules).or_else(|| outdated(rules_file, case))
}

fn not_in_force(rules_file: &RulesFile, ids: &[String]) -> Option<String> {
    ids.iter()
        .find_map(|id| match rules_file.rules().find(|(_, it)| it.id == *id) {
            Some((_, rule)) if rule.is_in_force() => None,
            Some((_, rule)) if rule.status == Status::Rejected => Some(format!("{id} is rejected")),
            Some(_) => Some(format!("{id} is undecided")),
            None => Some(format!("there is no rule {id}")),
        })
}

fn outdated(rules_file: &RulesFile, case: &Case) -> Option<String> {
    let edition = job_of(rules_file, case)
        .filter(|_| case.category.is_some())?
        .edition();
    let advice = match &edition {
        Some(edition) => format!("set `edition: \"{edition}\"`"),
        None => "remove its `edition`".into(),
    };
    (edition != case.edition).then(|| {
        format!("a rule was edited after it was written; generate it again or, if it is still right, {advice}")
    })
}

pub fn job_of<'a>(rules_file: &'a RulesFile, case: &Case) -> Option<&'a Job> {
    rules_file
        .rules()
        .find(|(_, rule)| case.rules.contains(&rule.id))
        .map(|(job, _)| job)
}
