//! One shard's run, and the check that some runs are exactly the shards of one whole run.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use rigorrun_project::digest;
use rigorrun_record::{PlannedCase, Run, Shard};

pub(super) struct ShardRun<'a> {
    /// The run id or file, as the user gave it.
    pub name: &'a str,
    pub run: &'a Run,
    pub shard: &'a Shard,
}

impl ShardRun<'_> {
    /// Why this shard has no last look for late work. A shard that was cut short has none, even if
    /// it made every attempt.
    pub fn missed_last_look(&self) -> Option<String> {
        let why = match &self.run.end {
            Some(end) if !end.interrupted => end.final_read_error.as_deref()?,
            _ => "it was cut short",
        };
        Some(format!("in shard {}, {why}", self.shard.part))
    }

    /// Each shard has its own system and agent, so work in other shards says nothing about this one.
    pub fn is_idle(&self) -> bool {
        !self.run.start.cases.is_empty() && !self.run.shows_work()
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.run.is_cut_short() {
            let id = &self.run.start.run;
            notes.push(format!("It was cut short; finish it with --resume {id}."));
        } else if self.shard.whole_is_subset && self.is_idle() {
            notes.push("It did no expected work, so its refusals prove little.".into());
        }
        notes.extend(self.run.end.iter().flat_map(|end| end.notes.clone()));
        notes
    }
}

/// Returns the shards in order, and the cases of the whole run in their original order.
pub(super) fn check<'a>(
    runs: &[(&'a str, &'a Run)],
) -> Result<(Vec<ShardRun<'a>>, Vec<PlannedCase>)> {
    let shards = in_order(runs)?;
    check_separate_systems(&shards)?;
    let cases = all_cases(&shards);
    let found = digest(cases.iter().map(|case| &case.digest));
    ensure!(
        (shards
            .first()
            .and_then(|it| it.run.start.fingerprint.as_ref()))
        .is_some_and(|it| it.cases == found),
        "the shards' cases do not add up to those of the run; a record has been edited"
    );
    Ok((shards, cases))
}

/// Fails unless the runs have the same settings, and each shard appears exactly once.
fn in_order<'a>(runs: &[(&'a str, &'a Run)]) -> Result<Vec<ShardRun<'a>>> {
    let &(first_name, first) = runs.first().context("there is nothing to merge")?;
    let (mut shards, mut count) = (BTreeMap::new(), None);
    for &(name, run) in runs {
        let shard = (run.start.shard.as_ref())
            .with_context(|| format!("{name} is not a shard; make each with --shard I/N"))?;
        let (part, count) = (shard.part, *count.get_or_insert(shard.part.of));
        let difference = (part.of != count)
            .then(|| format!("the number of shards ({count}, and {})", part.of))
            .or_else(|| first.start.disagreement(&run.start));
        if let Some(what) = difference {
            bail!("{first_name} and {name} are not shards of one run: they differ in {what}");
        }
        if let Some(earlier) = shards.insert(part.index, ShardRun { name, run, shard }) {
            bail!(
                "shard {part} is repeated, in {} and {name}; give each once",
                earlier.name
            );
        }
    }
    let count = count.unwrap_or_default();
    let missing = (1..=count).filter(|index| !shards.contains_key(index));
    let missing: Vec<String> = missing.take(10).map(|it| format!("{it}/{count}")).collect();
    ensure!(
        missing.is_empty(),
        "missing shard {}; a verdict needs the records of all {count}",
        missing.join(", ")
    );
    Ok(shards.into_values().collect())
}

fn check_separate_systems(shards: &[ShardRun]) -> Result<()> {
    let mut first_users = HashMap::new();
    for ShardRun { run, shard, .. } in shards {
        let after_resume = run.resumed.iter().flat_map(|it| &it.remotes);
        for remote in run.start.remotes.iter().chain(after_resume) {
            let part = shard.part;
            let first = *first_users.entry(&remote.fingerprint).or_insert(part);
            ensure!(
                first == part,
                "shards {first} and {part} shared the remote system `{}`, so a change there cannot \
                 be attributed to either; give each shard a system of its own",
                remote.connection
            );
        }
    }
    Ok(())
}

fn all_cases(shards: &[ShardRun]) -> Vec<PlannedCase> {
    let cases = (shards.iter()).flat_map(|it| it.shard.positions.iter().zip(&it.run.start.cases));
    let mut cases = Vec::from_iter(cases);
    cases.sort_by_key(|(position, _)| *position);
    cases.into_iter().map(|(_, case)| case.clone()).collect()
}
