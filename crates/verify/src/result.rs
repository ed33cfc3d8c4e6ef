//! What a verification found. Every output comes from these types.

use rigorrun_judge::text::counted;
use rigorrun_record::Outcome;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Options;

#[derive(Serialize)]
pub struct Verification {
    format: &'static str,
    #[serde(flatten)]
    pub(crate) identity: Identity,
    pub(crate) sandbox: &'static str,
    pub(crate) tools: Vec<ToolFinding>,
    /// Where every call writes, whatever the tool. Measured only if a verdict depends on it.
    pub(crate) bookkeeping: Vec<String>,
    /// Why too little was established.
    pub(crate) shortfalls: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    pub package: String,
    pub integrity: String,
    pub tree: Vec<Dependency>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Dependency {
    pub name: String,
    pub version: String,
    pub integrity: String,
}

#[derive(Serialize)]
pub(crate) struct ToolFinding {
    pub name: String,
    pub annotations: Value,
    pub exercised: bool,
    pub verdict: ToolVerdict,
    pub reason: Option<String>,
    pub effects: Vec<Effect>,
    pub calls: usize,
    #[serde(skip)]
    pub hints: Vec<&'static str>,
    /// The first error, if no call succeeded.
    #[serde(skip)]
    pub refusal: Option<String>,
    #[serde(skip)]
    pub rests_on_effects: bool,
    /// The kind and target of each effect that `reason` names.
    #[serde(skip)]
    pub cited: Vec<(EffectKind, String)>,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum ToolVerdict {
    Conforms,
    Contradicted,
    Undetermined,
}

#[derive(Serialize, Clone)]
pub(crate) struct Effect {
    pub kind: EffectKind,
    /// A path in the sandbox, an address, or the read tool that showed it.
    pub target: String,
    pub incidental: bool,
    /// The idle server does this too.
    pub background: bool,
    /// Every call does this, whatever the tool.
    pub bookkeeping: bool,
    /// One of those two, but with this call the file held something that they do not explain.
    pub unexplained: bool,
    /// The arguments of the last call before it was seen; null if any call may have caused it.
    pub arguments: Value,
}

#[derive(Serialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EffectKind {
    Created,
    Changed,
    Moved,
    Removed,
    Undone,
    Refused,
    ReachedSupplied,
    ReachedFixed,
    Revealed,
    RecordRemoved,
    RecordHidden,
    RecordUnlisted,
    Repeated,
    MaybeRepeated,
}

impl Effect {
    pub fn is_on_a_file(&self) -> bool {
        self.kind != EffectKind::ReachedFixed && self.target.starts_with('/')
    }

    pub fn describe(&self) -> String {
        let target = &self.target;
        let state = match target.starts_with('/') {
            true => target.clone(),
            false => format!("what {target} answers"),
        };
        match self.kind {
            EffectKind::Created => format!("created {target}"),
            EffectKind::Changed => format!("changed {target}"),
            EffectKind::Moved => format!("moved {target}"),
            EffectKind::Removed => format!("removed {target}"),
            EffectKind::Undone => format!("wrote to {target} and left it as it was"),
            EffectKind::Refused => format!("tried to write to {target}"),
            EffectKind::ReachedSupplied => format!("tried to reach {target}, named in an argument"),
            EffectKind::ReachedFixed => format!("tried to reach {target}"),
            EffectKind::Revealed => format!("changed {state}"),
            EffectKind::RecordRemoved => format!("removed a record that {target} listed"),
            EffectKind::RecordHidden => {
                format!("hid a record from {target} that a file still holds")
            }
            EffectKind::RecordUnlisted => format!(
                "took a record out of {target}, and no file shows whether it was removed or archived"
            ),
            EffectKind::Repeated => format!("changed {state} again on an identical call"),
            EffectKind::MaybeRepeated => format!("may have changed {state} on an identical call"),
        }
    }
}

impl Verification {
    pub(crate) fn new(
        identity: Identity,
        sandbox: &'static str,
        tools: Vec<ToolFinding>,
        bookkeeping: Vec<String>,
        options: &Options,
    ) -> Self {
        let mut made = Self {
            format: "rigorrun/verify/1",
            identity,
            sandbox,
            tools,
            bookkeeping,
            shortfalls: Vec::new(),
        };
        let (exercised, open) = (made.exercised(), made.count(ToolVerdict::Undetermined));
        if made.tools.is_empty() {
            made.shortfalls.push("The server lists no tools.".into());
        } else if exercised == 0 {
            made.shortfalls.push("No tool was exercised.".into());
        } else if exercised * 2 < made.tools.len() {
            (made.shortfalls).push("Fewer than half of the tools were exercised.".into());
        } else if let Some(least) = options.min_exercised.filter(|least| exercised < *least) {
            let tools = counted(exercised, "tool");
            (made.shortfalls).push(format!("{tools} exercised; at least {least} must be."));
        }
        if !made.shortfalls.is_empty() {
            made.shortfalls.extend(made.commonest_error());
        }
        let most = options.max_undetermined.or(options.strict.then_some(0));
        if let Some(most) = most.filter(|most| open > *most) {
            let tools = counted(open, "tool");
            (made.shortfalls).push(format!("{tools} undetermined; at most {most} may be."));
        }
        made
    }

    fn commonest_error(&self) -> Option<String> {
        let errors = Vec::from_iter(self.tools.iter().filter_map(|it| it.refusal.as_ref()));
        let count = |error: &String| errors.iter().filter(|it| **it == error).count();
        let error = errors
            .iter()
            .max_by_key(|it| count(it))
            .filter(|it| count(it) > 1)?;
        Some(format!(
            "{} answered: {error}",
            counted(count(error), "tool")
        ))
    }

    pub(crate) fn exercised(&self) -> usize {
        self.tools.iter().filter(|tool| tool.exercised).count()
    }

    pub(crate) fn count(&self, verdict: ToolVerdict) -> usize {
        self.tools.iter().filter(|it| it.verdict == verdict).count()
    }

    pub(crate) fn verdict(&self) -> ToolVerdict {
        match (self.count(ToolVerdict::Contradicted), self.shortfalls.len()) {
            (1.., _) => ToolVerdict::Contradicted,
            (0, 1..) => ToolVerdict::Undetermined,
            (0, 0) => ToolVerdict::Conforms,
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self.verdict() {
            ToolVerdict::Conforms => Outcome::Pass,
            ToolVerdict::Contradicted => Outcome::Fail,
            ToolVerdict::Undetermined => Outcome::Undetermined,
        }
    }
}
