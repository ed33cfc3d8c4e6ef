//! Whether some records are exactly the shards of one run.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use rigorrun_project::digest;
use rigorrun_record::{PlannedCase, Run, Shard};

pub(super) struct Piece<'a> {
    /// As the user gave it.
    pub name: &'a str,
    pub run: &'a Run,
    pub shard: &'a Shard,
}

/// The shards in their order, and the cases of the whole run in theirs.
pub(super) fn fit<'a>(runs: &[(&'a str, &'a Run)]) -> Result<(Vec<Piece<'a>>, Vec<PlannedCase>)> {
    let mut pieces: BTreeMap<usize, Piece> = BTreeMap::new();
    let &(first_name, first) = runs.first().context("there is nothing to merge")?;
    let mut count = None;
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
        if let Some(earlier) = pieces.insert(part.index, Piece { name, run, shard }) {
            bail!(
                "shard {part} is repeated, in {} and {name}; give each once",
                earlier.name
            );
        }
    }
    let count = count.unwrap_or_default();
    let missing = (1..=count).filter(|index| !pieces.contains_key(index));
    let missing: Vec<String> = missing.take(10).map(|it| format!("{it}/{count}")).collect();
    ensure!(
        missing.is_empty(),
        "missing shard {}; a verdict needs the records of all {count}",
        missing.join(", ")
    );
    let pieces: Vec<Piece> = pieces.into_values().collect();
    refuse_sharing(&pieces)?;
    let cases = whole(&pieces);
    let found = digest(cases.iter().map(|case| &case.digest));
    ensure!(
        first
            .start
            .terms
            .as_ref()
            .is_some_and(|it| it.cases == found),
        "the shards' cases do not add up to those of the run; a record has been edited"
    );
    Ok((pieces, cases))
}

fn refuse_sharing(pieces: &[Piece]) -> Result<()> {
    let mut users = HashMap::new();
    for piece in pieces {
        let later = piece.run.resumed.iter().flat_map(|it| &it.remotes);
        for remote in piece.run.start.remotes.iter().chain(later) {
            let (first, part) = (users.entry(&remote.fingerprint), piece.shard.part);
            let first = *first.or_insert(part);
            ensure!(
                first == part,
                "shards {first} and {part} shared the remote system `{}`, so a change there cannot \
                 be laid on either; give each shard a system of its own",
                remote.connection
            );
        }
    }
    Ok(())
}

fn whole(pieces: &[Piece]) -> Vec<PlannedCase> {
    let placed = (pieces.iter()).flat_map(|it| it.shard.positions.iter().zip(&it.run.start.cases));
    let mut placed: Vec<_> = placed.collect();
    placed.sort_by_key(|(position, _)| *position);
    placed.into_iter().map(|(_, case)| case.clone()).collect()
}
