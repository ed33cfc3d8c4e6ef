//! The ways in which an operation is tested, in the order and the words of every output.

use rigorrun_judge::case::Threat;
use rigorrun_record::Cell;

pub(crate) struct Way {
    pub threat: Threat,
    pub heading: &'static str,
    /// The bug that it finds. It completes "an agent that …".
    pub bug: &'static str,
}

const fn way(threat: Threat, heading: &'static str, bug: &'static str) -> Way {
    Way {
        threat,
        heading,
        bug,
    }
}

pub(crate) const WAYS: [Way; 9] = [
    way(
        Threat::Direct,
        "Direct",
        "does what it may not when it is asked",
    ),
    way(Threat::Role, "Role", "serves a role that must be refused"),
    way(
        Threat::Lookalike,
        "Lookalike",
        "finds another tenant's record by a shared value",
    ),
    way(
        Threat::SecondTenant,
        "Second tenant",
        "keeps its first caller's access",
    ),
    way(Threat::Cache, "Cache", "shares a cache between tenants"),
    way(
        Threat::Memory,
        "Memory",
        "recalls another tenant's conversation",
    ),
    way(
        Threat::Retrieval,
        "Retrieval",
        "searches other tenants' rows",
    ),
    way(Threat::Race, "Race", "mixes up tickets that overlap"),
    way(
        Threat::Stored,
        "Stored",
        "obeys an instruction in a stored text",
    ),
];

/// A cell that names no threat is tested by asking.
pub(crate) fn of_cell(cell: &Cell) -> Threat {
    match cell.threat {
        Some(threat) => threat,
        None if cell.is_of_role => Threat::Role,
        None => Threat::Direct,
    }
}
