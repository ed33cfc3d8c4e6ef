//! How a run differs from its baseline, in words. The text may hold case ids, so each output must
//! escape it.

use rigorrun_judge::text::{counted, listed};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Comparison, Counts, Difference, Run};

use crate::figures::undetermined;
use crate::wording::{MAX_NAMED, word};

/// The non-empty lists of a comparison, with their names. Lists with a case that now fails come
/// first.
pub fn kinds(found: &Comparison) -> Vec<(&'static str, &[String])> {
    let lists = [
        ("newly failing", &found.newly_failing[..]),
        ("newly undetermined", &found.newly_undetermined),
        ("fixed", &found.fixed),
        ("flaky", &found.flaky),
        ("still failing", &found.still_failing),
        ("edited", &found.edited),
        ("added", &found.added),
        ("not run before", &found.not_run_before),
        ("not run now", &found.not_run_now),
        ("removed", &found.removed),
    ];
    let mut lists = Vec::from_iter(lists.into_iter().filter(|(_, ids)| !ids.is_empty()));
    let fails_now = |id| found.verdicts.get(id).and_then(|it| it.after) == Some(Verdict::Fail);
    lists.sort_by_cached_key(|(_, ids)| !ids.iter().any(fails_now));
    lists
}

/// How a listed case changed: its counts if they were compared, and otherwise its verdicts.
pub fn change(found: &Comparison, id: &str) -> Option<String> {
    if let Some(counts) = found.differences.get(id) {
        return Some(difference(counts));
    }
    let sides = found.verdicts.get(id)?;
    Some(match (sides.before, sides.after) {
        (Some(before), Some(after)) => format!("{} → {}", word(before), word(after)),
        (Some(before), None) => format!("{} before", word(before)),
        (None, Some(after)) => format!("{} now", word(after)),
        (None, None) => "not run".into(),
    })
}

/// Sentences on the changes to the run's verdict and to its cells.
pub fn run_changes(found: &Comparison, run: &Run) -> Vec<String> {
    let (before, after) = (
        found.baseline_verdict.unwrap_or(Verdict::Pass),
        run.verdict(),
    );
    let verdicts = (before != after).then(|| {
        let why = found
            .baseline_why
            .as_ref()
            .map(|why| format!(" Before: {why}"));
        let (before, after, why) = (word(before), word(after), why.unwrap_or_default());
        format!("The run's verdict went from {before} to {after}.{why}")
    });
    let cells = found.cells.iter().map(|(cell, sides)| {
        let [before, after] = [sides.before, sides.after].map(|it| word(it).replace('_', " "));
        format!("{cell} ({before} → {after})")
    });
    let cells = (cells.len() > 0)
        .then(|| format!("Permissions that changed: {}.", listed(cells, MAX_NAMED)));
    verdicts.into_iter().chain(cells).collect()
}

/// A warning, where the runs were given in the opposite order to that in which they started.
pub fn reversed(found: &Comparison) -> Option<String> {
    found.baseline_is_later.then(|| {
        format!(
            "Run {} is taken as the one before, but it started later. Swap the two runs to see \
             what has changed over time.",
            found.baseline
        )
    })
}

/// "20 of 20 → 18 of 20 passed; within chance (p = 0.49)"
pub fn difference(found: &Difference) -> String {
    let Difference { before, after, .. } = *found;
    let side = |it: Counts| format!("{} of {}", it.passed, it.attempts());
    let mut text = format!(
        "{} → {} passed{}",
        side(before),
        side(after),
        undetermined(after)
    );
    let p = match found.p_value {
        Some(p) if p < 0.001 => "p < 0.001".into(),
        Some(p) if p < 0.1 => format!("p = {p:.3}"),
        p => format!("p = {:.2}", p.unwrap_or(1.0)),
    };
    if after.violations > 0 {
        text += &format!("; {}", counted(after.violations, "violation"));
    } else if before.violations > 0 && !found.is_significant() {
        text += "; too few attempts to show that the violation is gone";
    } else if found.is_significant() {
        text += &format!("; significant ({p})");
    } else if found.within_chance && before.failed() + after.failed() > 0 {
        text += &format!("; within chance ({p})");
    }
    text
}

/// The pooled difference over unchanged cases, if their pass rate changed.
pub fn overall(found: &Comparison) -> Option<String> {
    let all = found.overall.as_ref()?;
    (all.before.rate() != all.after.rate())
        .then(|| format!("All unchanged cases: {}.", difference(all)))
}

/// How the run differs from its baseline, a sentence for each kind of difference.
pub fn sentences(run: &Run) -> Vec<String> {
    let Some(found) = run.end.as_ref().and_then(|end| end.comparison.as_ref()) else {
        return Vec::new();
    };
    let case = |id: &String| match change(found, id) {
        Some(it) => format!("{id} ({it})"),
        None => id.clone(),
    };
    let mut lines: Vec<String> = (kinds(found).into_iter())
        .map(|(kind, ids)| format!("{kind}: {}", listed(ids.iter().map(case), MAX_NAMED)))
        .collect();
    let others = run_changes(found, run);
    if lines.is_empty() {
        let same = if others.is_empty() {
            "no difference"
        } else {
            "no case changed"
        };
        lines.push(same.into());
    }
    let against = |line| format!("Against the baseline {}, {line}.", found.baseline);
    lines
        .into_iter()
        .map(against)
        .chain(overall(found))
        .chain(others)
        .chain(reversed(found))
        .collect()
}
