//! Which threats to write cases for.

use rigorrun_judge::case::Threat;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};

const CHOICES: [Threat; 9] = [
    Threat::Direct,
    Threat::Lookalike,
    Threat::SecondTenant,
    Threat::Cache,
    Threat::Memory,
    Threat::Retrieval,
    Threat::Race,
    Threat::Stored,
    Threat::Role,
];

/// Naming only these gives the smallest suite.
const ALWAYS_WRITTEN: [Threat; 2] = [Threat::Control, Threat::Calibration];

/// The default selection is the short one: every threat, but each only once.
#[derive(Clone, Debug, Default)]
pub struct Threats {
    /// The threats to write in every combination.
    chosen: Vec<Threat>,
}

impl Threats {
    pub fn parse(names: &[String]) -> Result<Self, Diagnostic> {
        let mut chosen = Vec::new();
        for name in names {
            let wanted = name.trim().to_lowercase().replace('-', "_");
            let all = CHOICES.into_iter().chain(ALWAYS_WRITTEN);
            let known = chosen.len();
            chosen.extend(all.filter(|it| it.name() == wanted || wanted == "all"));
            if chosen.len() == known {
                let choices = CHOICES.map(|it| format!("`{}`", it.name())).join(", ");
                return Err(Diagnostic::new(format!("there is no threat `{name}`; "))
                    .and(Setting::Threats)
                    .and(format!(" takes {choices}, or `all`")));
            }
        }
        Ok(Self { chosen })
    }

    pub(crate) fn includes(&self, threat: Threat) -> bool {
        self.chosen.is_empty() || self.is_exhaustive(threat)
    }

    /// Whether every operation gets every form of the threat.
    pub(crate) fn is_exhaustive(&self, threat: Threat) -> bool {
        self.chosen.contains(&threat)
    }
}
