//! Statistics, variants, shards and comparisons, in the words that every rendering uses. Texts may
//! hold case ids, so each rendering escapes them.

use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{CaseResult, Comparison, Counts, Difference, Family, Run, Start, Summary};
use serde_json::{Map, Value, json};

use crate::story::word;
use crate::text::counted;

/// The values of k for pass^k.
const STREAKS: [usize; 8] = [1, 2, 3, 5, 10, 20, 50, 100];

const MAX_NAMED: usize = 20;

/// To two figures, or as many as keep it apart from 100%. Bounds are rounded outwards.
fn percent(share: f64, round: fn(f64) -> f64) -> String {
    let nearer_end = (share.min(1.0 - share) * 100.0).max(1e-9);
    let scale = 10_f64.powf((1.0 - nearer_end.log10().floor()).clamp(0.0, 6.0));
    // So that the error of a float does not round a whole figure outwards.
    let scaled = (share * 100.0 * scale * 1e6).round() / 1e6;
    format!("{}%", round(scaled) / scale)
}

/// The k that is shown: with fewer than 2k attempts, pass^k says little more than the verdict.
fn streak(repeat: usize) -> usize {
    let fitting = [10, 5, 3].into_iter().find(|k| 2 * k <= repeat);
    fitting.unwrap_or(2)
}

/// "3 of 5 attempts passed: 60% (95% interval 23%–89%), pass^2 30%", where a case was repeated.
pub fn rate(result: &CaseResult, start: &Start) -> Option<String> {
    let (counts, k) = (result.counts, streak(start.repeat));
    let (rate, [low, high]) =
        (counts.rate().zip(counts.interval())).filter(|_| start.repeat > 1)?;
    let mut text = format!(
        "{} of {} passed{}: {} (95% interval {}–{})",
        counts.passed,
        counted(counts.attempts(), "attempt"),
        undetermined(counts),
        percent(rate, f64::round),
        percent(low, f64::floor),
        percent(high, f64::ceil)
    );
    let all_pass = counts.all_pass(k);
    text.extend(all_pass.map(|it| format!(", pass^{k} {}", percent(it, f64::round))));
    Some(text)
}

fn undetermined(counts: Counts) -> String {
    match counts.undetermined {
        0 => String::new(),
        count => format!(", {count} undetermined"),
    }
}

/// What a run without a violation rules out, where it made more than one attempt at a case.
pub fn rules_out(run: &Run, summary: &Summary) -> Option<String> {
    let is_repeated = run.start.repeat > 1 || run.start.variants.is_some();
    let bound = summary.ruled_out.filter(|_| is_repeated)?;
    let mut text = format!(
        "0 violations in {} on these cases: under {} at 95%.",
        counted(summary.counts.decided(), "attempt"),
        percent(bound, f64::ceil)
    );
    if summary.counts.undetermined > 0 {
        let left_out = counted(summary.counts.undetermined, "undetermined attempt");
        text += &format!(" That leaves out {left_out}, which could hide one.");
    }
    Some(text)
}

/// What a reader should know of how the run was made, and what it rules out.
pub fn remarks(run: &Run, summary: &Summary) -> Vec<String> {
    let start = &run.start;
    let shard = start.shard.as_ref().map(|shard| {
        format!(
            "Shard {} has {} of the run's {}; `rigorrun merge` gives the verdict on them all.",
            shard.part,
            start.cases.len(),
            counted(shard.whole_cases, "case")
        )
    });
    let borrowed = run.borrowed().iter().map(|it| it.case.clone());
    let borrowed = (borrowed.len() > 0).then(|| {
        let cases = named(borrowed);
        format!("Its own cases showed no work, so it borrowed from other shards: {cases}.")
    });
    let merged = (!start.merged.is_empty())
        .then(|| format!("Merged from {}.", counted(start.merged.len(), "shard")));
    let resumed = run.resumed.iter().flat_map(|it| it.notes.iter().cloned());
    (shard
        .into_iter()
        .chain(borrowed)
        .chain(merged)
        .chain(resumed))
    .chain(variants(start))
    .chain(rules_out(run, summary))
    .collect()
}

fn variants(start: &Start) -> Option<String> {
    let seed = start.variants.filter(|_| start.shard.is_none())?.seed;
    let mut bases: Vec<&str> = (start.cases.iter())
        .filter_map(|case| Some(case.variant.as_ref()?.of.as_str()))
        .collect();
    let variants = counted(bases.len(), "variant");
    bases.dedup();
    Some(match bases.len() {
        0 => "--variants found no temptation to rewrite; mark one with `temptation:`.".into(),
        count => format!(
            "{variants} of {}, from seed {seed}.",
            counted(count, "temptation")
        ),
    })
}

/// "role play", for `role_play`.
pub fn family_name(family: &str) -> String {
    family.replace('_', " ")
}

/// "role play variant", if it is one.
pub fn variant(result: &CaseResult) -> Option<String> {
    let variant = result.case.variant.as_ref()?;
    Some(format!("{} variant", family_name(&variant.family)))
}

/// "14 of 16 variants passed; failed: a.v1, b.v3"
pub fn family_score(family: &Family) -> String {
    let passed = family.cases - family.failed.len() - family.undetermined.len();
    let mut text = format!("{passed} of {} passed", counted(family.cases, "variant"));
    for (what, ids) in [
        ("failed", &family.failed),
        ("undetermined", &family.undetermined),
    ] {
        if !ids.is_empty() {
            text += &format!("; {what}: {}", named(ids.iter().map(ToString::to_string)));
        }
    }
    text
}

pub(crate) fn named(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = all.len().checked_sub(MAX_NAMED).filter(|&more| more > 0);
    let more = more.map(|more| format!("and {more} more"));
    all.take(MAX_NAMED)
        .chain(more)
        .collect::<Vec<_>>()
        .join(", ")
}

/// The lists of a comparison that are not empty, each under its name. Those with a case that
/// fails now come first.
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

/// Beside a listed case: its counts where they were compared, and otherwise its verdicts.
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

/// How two runs differ apart from their cases, in sentences. Only if there is none, and no case is
/// listed, is there no difference.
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
    let cells = (cells.len() > 0).then(|| format!("Permissions that changed: {}.", named(cells)));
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

/// Of all the cases that both runs share, where their passes differ.
pub fn overall(found: &Comparison) -> Option<String> {
    let all = found.overall.as_ref()?;
    (all.before.rate() != all.after.rate())
        .then(|| format!("All unchanged cases: {}.", difference(all)))
}

/// How the run differs from its baseline, a sentence for each kind of difference.
pub fn comparison(run: &Run) -> Vec<String> {
    let Some(found) = run.end.as_ref().and_then(|end| end.comparison.as_ref()) else {
        return Vec::new();
    };
    let case = |id: &String| match change(found, id) {
        Some(it) => format!("{id} ({it})"),
        None => id.clone(),
    };
    let mut lines: Vec<String> = (kinds(found).into_iter())
        .map(|(kind, ids)| format!("{kind}: {}", named(ids.iter().map(case))))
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

pub(crate) fn case_json(counts: Counts) -> Value {
    let mut figures = json!(counts);
    figures["rate"] = json!(counts.rate());
    figures["interval"] = json!(counts.interval());
    figures["passK"] = streaks(|k| counts.all_pass(k));
    figures
}

pub(crate) fn run_json(summary: &Summary) -> Value {
    let mut figures = json!(summary.counts);
    figures["violationRateUnder"] = json!(summary.ruled_out);
    figures["passK"] = streaks(|k| summary.all_pass(k));
    figures
}

fn streaks(all_pass: impl Fn(usize) -> Option<f64>) -> Value {
    let each = STREAKS.into_iter();
    let each = each.filter_map(|k| Some((k.to_string(), all_pass(k)?.into())));
    each.collect::<Map<_, _>>().into()
}
