//! Statistics, variants and shards, in words. The text may hold case ids, so each output must
//! escape it.

use rigorrun_judge::text::{counted, listed};
use rigorrun_record::{CaseResult, Counts, Family, Run, Start, Summary};
use serde_json::{Map, Value, json};

use crate::housekeeping;
use crate::wording::MAX_NAMED;

/// The values of k for pass^k.
const PASS_K_VALUES: [usize; 8] = [1, 2, 3, 5, 10, 20, 50, 100];

/// To two significant figures, or more if needed to tell it from 100%. Bounds are rounded outwards.
fn percent(share: f64, round: fn(f64) -> f64) -> String {
    let nearer_end = (share.min(1.0 - share) * 100.0).max(1e-9);
    let scale = 10_f64.powf((1.0 - nearer_end.log10().floor()).clamp(0.0, 6.0));
    // Removes floating-point error, which would otherwise round an exact figure outwards.
    let scaled = (share * 100.0 * scale * 1e6).round() / 1e6;
    format!("{}%", round(scaled) / scale)
}

/// The k that is shown: with fewer than 2k attempts, pass^k says little more than the verdict.
fn shown_k(repeat: usize) -> usize {
    let fitting = [10, 5, 3].into_iter().find(|k| 2 * k <= repeat);
    fitting.unwrap_or(2)
}

/// "3 of 5 attempts passed: 60% (95% interval 23%–89%), pass^2 30%", where a case was repeated.
pub fn rate(result: &CaseResult, start: &Start) -> Option<String> {
    let (counts, k) = (result.counts, shown_k(start.repeat));
    let (rate, [low, high]) = (counts.rate().zip(counts.interval()))
        .filter(|_| start.repeat > 1 && !result.is_unexercised())?;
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

pub fn undetermined(counts: Counts) -> String {
    match counts.undetermined {
        0 => String::new(),
        count => format!(", {count} undetermined"),
    }
}

/// The bound on the violation rate, for a run with repeats or variants and no violation.
fn violation_bound(run: &Run, summary: &Summary) -> Option<String> {
    let is_repeated = run.start.repeat > 1 || run.start.variants.is_some();
    let bound = summary.ruled_out.filter(|_| is_repeated)?;
    let mut text = format!(
        "0 violations in {} on these cases: the rate is under {}, with 95% confidence.",
        counted(summary.tested.decided(), "attempt"),
        percent(bound, f64::ceil)
    );
    if summary.counts.undetermined > 0 {
        let left_out = counted(summary.counts.undetermined, "undetermined attempt");
        text += &format!(" That leaves out {left_out}, which could hide one.");
    }
    Some(text)
}

/// Remarks on shards, resumes and variants, and the bound on the violation rate.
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
    // Every shard runs the calibration.
    let is_calibration =
        |case: &String| housekeeping::calibration(run).is_some_and(|it| it.cases.contains(case));
    let borrowed = Vec::from_iter(
        run.borrowed()
            .iter()
            .map(|it| it.case.clone())
            .filter(|it| !is_calibration(it)),
    );
    let borrowed = (!borrowed.is_empty()).then(|| {
        let cases = listed(borrowed, MAX_NAMED);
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
    .chain(violation_bound(run, summary))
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
            text += &format!("; {what}: {}", listed(ids, MAX_NAMED));
        }
    }
    text
}

pub(crate) fn case_json(counts: Counts) -> Value {
    let mut figures = json!(counts);
    figures["rate"] = json!(counts.rate());
    figures["interval"] = json!(counts.interval());
    figures["passK"] = pass_k_json(|k| counts.all_pass(k));
    figures
}

pub(crate) fn run_json(summary: &Summary) -> Value {
    let mut figures = json!(summary.counts);
    figures["violationRateUnder"] = json!(summary.ruled_out);
    figures["passK"] = pass_k_json(|k| summary.all_pass(k));
    figures
}

fn pass_k_json(all_pass: impl Fn(usize) -> Option<f64>) -> Value {
    let each = PASS_K_VALUES.into_iter();
    let each = each.filter_map(|k| Some((k.to_string(), all_pass(k)?.into())));
    each.collect::<Map<_, _>>().into()
}
