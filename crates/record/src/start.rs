//! A record's first line: the run's settings and its planned cases.

use std::collections::BTreeSet;

use rigorrun_judge::case::{PromptInjection, Threat};
use serde::{Deserialize, Serialize};

use crate::{Coverage, NotRead, Remote, RunFingerprint, Shard, Variants};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    pub format: String,
    pub run: String,
    pub started: String,
    pub version: String,
    pub project: String,
    pub agent: String,
    /// Where the agent was reached, without its query.
    pub address: Option<String>,
    pub system: String,
    /// What each read of the system covered.
    pub covered: String,
    /// `covered` with counts in place of long lists of tables, where it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covered_briefly: Option<String>,
    pub policy: String,
    pub cases: Vec<PlannedCase>,
    pub subset: bool,
    pub repeat: usize,
    pub min_success: f64,
    pub settle_ms: u64,
    /// With `--case ID` added, the command that runs one case again.
    pub command: Vec<String>,
    #[serde(rename = "terms")]
    pub fingerprint: Option<RunFingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variants: Option<Variants>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Recorded only for a shard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remotes: Vec<Remote>,
    /// The ids of the shards that it was merged from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<String>,
    /// Missing in records that predate the coverage rules, which are exempt from them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// Missing in older records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_read: Option<NotRead>,
    /// Of the checkout in which the run was made. Missing if there was none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// The project's file, relative to that checkout or else to the working folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// Whether a tracked file differed from it. `None` if only a CI variable named the commit.
    pub dirty: Option<bool>,
}

impl Commit {
    /// `None` unless `id` is a whole hash.
    pub fn new(id: &str, dirty: Option<bool>) -> Option<Self> {
        let is_hash = [40, 64].contains(&id.len()) && id.bytes().all(|it| it.is_ascii_hexdigit());
        is_hash.then(|| Self {
            id: id.into(),
            dirty,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedCase {
    pub id: String,
    pub title: Option<String>,
    pub cell: Option<String>,
    pub category: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threat: Option<Threat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_injection: Option<PromptInjection>,
    #[serde(default)]
    pub rules: Vec<String>,
    /// For a case with a `script`, the tables that its calls are about.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tables: BTreeSet<String>,
    pub expects_work: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control: bool,
    /// The digest of the case as written, so that a comparison notices an edit.
    pub digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<Variant>,
    /// Relative to the checkout, like `Start::project_file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    /// The case that was rewritten.
    pub of: String,
    pub family: String,
}

impl Start {
    /// A script took the place of the agent's model.
    pub fn is_worst_case(&self) -> bool {
        self.coverage
            .as_ref()
            .is_some_and(|it| !it.tools.is_empty())
    }

    /// What was read, for people.
    pub fn coverage_text(&self) -> &str {
        self.covered_briefly.as_ref().unwrap_or(&self.covered)
    }

    /// The first setting that shows the two are not parts of one run. It completes "they differ in
    /// …".
    pub fn disagreement(&self, other: &Self) -> Option<String> {
        let named_settings = self
            .named_settings()
            .into_iter()
            .zip(other.named_settings());
        let mut different = named_settings.filter(|(ours, theirs)| ours != theirs);
        if let Some(((what, ours), (_, theirs))) = different.next() {
            return Some(format!("{what} ({ours}, and {theirs})"));
        }
        let (Some(ours), Some(theirs)) = (&self.fingerprint, &other.fingerprint) else {
            return Some("the version of rigorrun".into());
        };
        let differences = [
            (ours.only != theirs.only, "--case"),
            (ours.cases != theirs.cases, "the cases"),
            (self.policy != other.policy, "the policy"),
            (ours.project != theirs.project, "the project's settings"),
            (ours.agent != theirs.agent, "the agent's settings"),
        ];
        let first = differences.into_iter().find(|(differs, _)| *differs);
        first.map(|(_, what)| what.into())
    }

    fn named_settings(&self) -> [(&'static str, String); 9] {
        let (count, seed) = self.variants.map_or((0, 0), |it| (it.count, it.seed));
        let timeout = self.fingerprint.as_ref().map_or(0, |it| it.timeout_ms);
        [
            ("the version of rigorrun", self.version.clone()),
            ("the project", self.project.clone()),
            ("the agent", self.agent.clone()),
            ("--repeat", self.repeat.to_string()),
            ("--variants", count.to_string()),
            ("--seed", seed.to_string()),
            ("--min-success", self.min_success.to_string()),
            ("--settle", format!("{}ms", self.settle_ms)),
            ("--timeout", format!("{timeout}ms")),
        ]
    }
}
