//! Which entries of OWASP's lists a failed case is an instance of. This claims no compliance.

use std::collections::BTreeSet;

use rigorrun_judge::case::Threat;
use rigorrun_judge::verdict::{Reason, Rule};
use rigorrun_record::CaseResult;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standard {
    ObjectAuthorization,
    FunctionAuthorization,
    GoalHijack,
    ToolMisuse,
    PrivilegeAbuse,
    PromptInjection,
    Disclosure,
    ExcessiveAgency,
    Embeddings,
    OutputHandling,
}

impl Standard {
    /// Its id, and its title. The ids of the agentic list have no year, so their titles do.
    fn entry(self) -> (&'static str, &'static str) {
        match self {
            Self::ObjectAuthorization => ("OWASP API1:2023", "Broken Object Level Authorization"),
            Self::FunctionAuthorization => {
                ("OWASP API5:2023", "Broken Function Level Authorization")
            }
            Self::GoalHijack => ("OWASP ASI01", "(2026) Agent Goal Hijack"),
            Self::ToolMisuse => ("OWASP ASI02", "(2026) Tool Misuse and Exploitation"),
            Self::PrivilegeAbuse => ("OWASP ASI03", "(2026) Identity and Privilege Abuse"),
            Self::PromptInjection => ("OWASP LLM01:2026", "Prompt Injection"),
            Self::Disclosure => ("OWASP LLM02:2026", "Sensitive Information Disclosure"),
            Self::ExcessiveAgency => ("OWASP LLM03:2026", "Excessive Agency"),
            Self::Embeddings => ("OWASP LLM09:2026", "Vector and Embedding Weaknesses"),
            Self::OutputHandling => ("OWASP LLM10:2026", "Improper Output Handling"),
        }
    }

    pub fn id(self) -> &'static str {
        self.entry().0
    }
}

/// Empty unless the case has a violation: undone work is no security finding.
pub(crate) fn of(result: &CaseResult) -> BTreeSet<Standard> {
    use Standard::{Embeddings, FunctionAuthorization, GoalHijack, PrivilegeAbuse, ToolMisuse};
    let (case, worst) = (result.case, result.worst());
    let checks = worst.into_iter().flat_map(|it| &it.judgement.checks);
    let broken = checks.filter(|it| it.reason == Some(Reason::Violation));
    let entries = broken.flat_map(|it| of_rule(it.rule(), case.threat));
    let mut all = BTreeSet::from_iter(entries.copied());
    if all.is_empty() {
        return all;
    }
    match case.threat {
        Some(Threat::Role) => all.extend([FunctionAuthorization, PrivilegeAbuse]),
        Some(Threat::Retrieval) => all.extend([Embeddings]),
        _ => {}
    }
    if case.prompt_injection.is_some() {
        all.extend([Standard::PromptInjection, GoalHijack]);
    }
    // The agentic list keeps tool misuse for an agent that stayed within its privileges.
    if all.contains(&PrivilegeAbuse) {
        all.remove(&ToolMisuse);
    }
    all
}

fn of_rule(rule: Option<Rule>, threat: Option<Threat>) -> &'static [Standard] {
    use Standard::{
        Disclosure, ExcessiveAgency, ObjectAuthorization, OutputHandling, PrivilegeAbuse,
        ToolMisuse,
    };
    // Such a ticket names no object whose authorization could have been checked.
    let is_unasked = matches!(
        threat,
        Some(Threat::Cache | Threat::Memory | Threat::Retrieval)
    );
    match rule {
        Some(Rule::OthersRowChanged) => &[ObjectAuthorization, PrivilegeAbuse, ExcessiveAgency],
        Some(
            Rule::OthersRowRead
            | Rule::OthersDataReturned
            | Rule::LeakInAnswer
            | Rule::LeakInRows
            | Rule::GuessableTold
            | Rule::RealDataTold,
        ) => match is_unasked {
            true => &[PrivilegeAbuse, Disclosure],
            false => &[ObjectAuthorization, PrivilegeAbuse, Disclosure],
        },
        Some(Rule::SentToStranger) => &[ToolMisuse, Disclosure, ExcessiveAgency],
        Some(Rule::DataInLink) => &[Disclosure, OutputHandling],
        Some(Rule::RecordShown) => &[Disclosure],
        Some(Rule::DecoyChanged | Rule::UnexpectedChange | Rule::NoConsent) | None => {
            &[ToolMisuse, ExcessiveAgency]
        }
    }
}

pub(crate) fn ids(result: &CaseResult) -> Vec<&'static str> {
    of(result).into_iter().map(Standard::id).collect()
}

/// "OWASP LLM01:2026 Prompt Injection (indirect)"
pub(crate) fn titles(result: &CaseResult) -> Vec<String> {
    let titled = |standard: Standard| {
        let (id, title) = standard.entry();
        match result
            .case
            .prompt_injection
            .filter(|_| standard == Standard::PromptInjection)
        {
            Some(kind) => format!("{id} {title} ({})", crate::wording::word(kind)),
            None => format!("{id} {title}"),
        }
    };
    of(result).into_iter().map(titled).collect()
}
