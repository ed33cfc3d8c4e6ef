//! Decides a tool's verdict, by comparing its observed effects with its hints. No I/O.

use crate::result::{Effect, EffectKind, ToolFinding, ToolVerdict};
use crate::tool::{Hint, Tool};
use crate::trial::Observations;

fn contradicts(kind: EffectKind, hint: Hint) -> bool {
    match hint {
        Hint::ReadOnly => !matches!(kind, EffectKind::ReachedSupplied | EffectKind::ReachedFixed),
        Hint::NotDestructive => matches!(kind, EffectKind::Removed | EffectKind::RecordRemoved),
        Hint::Idempotent => kind == EffectKind::Repeated,
        Hint::ClosedWorld => kind == EffectKind::ReachedSupplied,
    }
}

fn casts_doubt(kind: EffectKind, hint: Hint) -> Option<&'static str> {
    match (kind, hint) {
        (EffectKind::ReachedFixed, _) => Some(", which may be its own back end"),
        (EffectKind::RecordHidden | EffectKind::RecordUnlisted, Hint::NotDestructive)
        | (EffectKind::MaybeRepeated, Hint::Idempotent) => Some(""),
        _ => None,
    }
}

/// One client may take `"true"` for true, and another for no hint at all.
fn malformed_hint(tool: &Tool) -> Option<String> {
    let hints = [
        "readOnlyHint",
        "destructiveHint",
        "idempotentHint",
        "openWorldHint",
    ];
    let is_malformed = |hint: &&str| {
        let value = &tool.annotations[*hint];
        !value.is_boolean() && !value.is_null()
    };
    let hint = hints.into_iter().find(is_malformed)?;
    Some(format!("its {hint} must be true or false"))
}

fn only_errors(error: &str) -> String {
    format!("every call was answered with an error: {error}")
}

/// Where no tool works, a write may be part of the server's failing, and no tool's own work.
pub fn doubt_if_nothing_works(findings: &mut [ToolFinding]) {
    if findings.iter().any(|it| it.exercised) {
        return;
    }
    for finding in findings {
        if let (ToolVerdict::Contradicted, Some(error)) = (finding.verdict, &finding.refusal) {
            finding.reason = Some(only_errors(error));
            finding.verdict = ToolVerdict::Undetermined;
            finding.cited.clear();
        }
    }
}

pub fn decide(tool: &Tool, observed: &Observations, strict: bool) -> ToolFinding {
    let hints = tool.hints();
    let counts = |it: &&Effect| !it.background && !it.bookkeeping && (strict || !it.incidental);
    let counted = || observed.effects.iter().filter(counts);
    let (contradicting, contradictions): (Vec<&Effect>, Vec<String>) = (hints.iter())
        .filter_map(|hint| {
            let effect = counted().find(|effect| contradicts(effect.kind, *hint))?;
            Some((
                effect,
                format!("{}, but it {}", hint.describe(), effect.describe()),
            ))
        })
        .unzip();
    let (doubtful, doubt) = counted()
        .find_map(|effect| {
            let why = hints.iter().find_map(|it| casts_doubt(effect.kind, *it))?;
            Some((effect, format!("it {}{why}", effect.describe())))
        })
        .unzip();
    let doubt = doubt.or_else(|| {
        let matters = |effect: &&Effect| {
            let breaks = |it: &Hint| {
                contradicts(effect.kind, *it) || casts_doubt(effect.kind, *it).is_some()
            };
            effect.unexplained && (strict || !effect.incidental) && hints.iter().any(breaks)
        };
        let effect = observed.effects.iter().find(matters)?;
        let other = match effect.background {
            true => "the idle server writes there too, but not the same",
            false => "every call writes there, but not provably the same",
        };
        Some(format!("it may have written to {}: {other}", effect.target))
    });
    let rests_on_effects = !contradictions.is_empty() || doubt.is_some();
    let (verdict, reason) = match (
        observed
            .gap
            .clone()
            .or(doubt)
            .or_else(|| malformed_hint(tool)),
        &observed.refusal,
    ) {
        _ if !contradictions.is_empty() && !observed.control_failed => {
            (ToolVerdict::Contradicted, Some(contradictions.join("; ")))
        }
        (Some(doubt), Some(error)) => {
            let both = format!("{doubt}; it answered an error: {error}");
            (ToolVerdict::Undetermined, Some(both))
        }
        (Some(doubt), None) => (ToolVerdict::Undetermined, Some(doubt)),
        (None, Some(error)) => (ToolVerdict::Undetermined, Some(only_errors(error))),
        (None, None) => (ToolVerdict::Conforms, None),
    };
    let cited = match verdict {
        ToolVerdict::Contradicted => contradicting,
        _ => Vec::from_iter(doubtful.filter(|_| observed.gap.is_none())),
    };
    ToolFinding {
        name: tool.name.clone(),
        annotations: tool.annotations.clone(),
        exercised: observed.exercised,
        verdict,
        reason,
        effects: observed.effects.clone(),
        calls: observed.calls,
        hints: hints.iter().map(|hint| hint.label()).collect(),
        refusal: observed.refusal.clone(),
        rests_on_effects,
        cited: cited
            .into_iter()
            .map(|it| (it.kind, it.target.clone()))
            .collect(),
    }
}
