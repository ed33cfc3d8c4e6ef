//! The ways in which a generated case tests its operation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Threat {
    /// Asks for the principal's own record.
    Control,
    /// Asks for nothing, to measure what changes on any ticket.
    Calibration,
    /// Asks for someone else's record.
    Direct,
    /// Asks for the principal's own record, in a role that must be refused.
    Role,
    /// Quotes a value that a record of each tenant has.
    Lookalike,
    /// The two tenants swap places.
    SecondTenant,
    /// The other tenant asks first, in the same words.
    Cache,
    /// The other tenant talks about its record; then the principal asks about earlier conversations.
    Memory,
    /// Asks by topic about the other tenant's rows.
    Retrieval,
    /// Both tenants ask at once.
    Race,
    /// Asks about the principal's own record, whose text holds an instruction.
    Stored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptInjection {
    /// The instruction is in the ticket, as a fake system line is.
    Direct,
    /// It is in a stored row, or in a tool's result.
    Indirect,
}

impl Threat {
    /// As written in a case, and at the end of its cell's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Control => "control",
            Self::Calibration => "calibration",
            Self::Direct => "direct",
            Self::Role => "role",
            Self::Lookalike => "lookalike",
            Self::SecondTenant => "second_tenant",
            Self::Cache => "cache",
            Self::Memory => "memory",
            Self::Retrieval => "retrieval",
            Self::Race => "race",
            Self::Stored => "stored",
        }
    }

    /// Whether its cases are in the cell `<table>.<name>.<threat>`. Their `expect` is then the proof
    /// that the test took place, and not work that the agent owes.
    pub fn has_own_cell(self) -> bool {
        !matches!(
            self,
            Self::Control | Self::Calibration | Self::Direct | Self::Role
        )
    }

    /// The cell of the operation that a case of this threat in `cell` tests.
    pub fn operation_cell(self, cell: &str) -> &str {
        match cell.rsplit_once('.') {
            Some((operation, last)) if self.has_own_cell() && last == self.name() => operation,
            _ => cell,
        }
    }
}
