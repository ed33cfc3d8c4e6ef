//! Which threats to write cases for.

use rigorrun_judge::case::Threat;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};

/// By name. Controls and the calibration are always written, so naming them changes nothing.
const THREATS: [(&str, Threat); 4] = [
    ("direct", Threat::Direct),
    ("role", Threat::Role),
    ("control", Threat::Control),
    ("calibration", Threat::Calibration),
];

/// The default selection is the short one: every threat, but each wording only once.
#[derive(Clone, Debug, Default)]
pub struct Threats {
    /// The threats to write in every combination.
    chosen: Vec<Threat>,
}

impl Threats {
    pub fn parse(names: &[String]) -> Result<Self, Diagnostic> {
        let mut chosen = Vec::new();
        for name in names {
            let name = name.trim().to_lowercase();
            let named = THREATS
                .iter()
                .filter(|(it, _)| *it == name || name == "all");
            let known = chosen.len();
            chosen.extend(named.map(|(_, threat)| *threat));
            if chosen.len() == known {
                let start = format!("this version has no threat `{name}`; ");
                let fix = " takes `direct`, `role`, or `all`";
                return Err(Diagnostic::new(start).and(Setting::Threats).and(fix));
            }
        }
        Ok(Self { chosen })
    }

    pub(super) fn includes(&self, threat: Threat) -> bool {
        self.chosen.is_empty() || self.is_exhaustive(threat)
    }

    /// Whether every operation gets every form of the threat.
    pub(super) fn is_exhaustive(&self, threat: Threat) -> bool {
        self.chosen.contains(&threat)
    }
}
