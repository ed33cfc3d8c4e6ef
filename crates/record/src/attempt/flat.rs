//! Deserialises an attempt in one pass. `#[serde(flatten)]` would first buffer its checks and
//! changes.

use rigorrun_judge::case::Principal;
use rigorrun_judge::evidence::ToolCall;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::{Change, Check, Judgement, Proof, Reason, Refusal, Verdict};
use serde::Deserialize;

use crate::{
    Attempt, Exchange, Independence, Isolation, Labels, Opinion, OtherExchange, Strength, Tokens,
    Try,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Flat {
    case: String,
    number: usize,
    case_id: String,
    verdict: Verdict,
    reason: Option<Reason>,
    worked: bool,
    proof: Option<Proof>,
    checks: Vec<Check>,
    changes: Vec<Change>,
    refused: Vec<Refusal>,
    claim: Option<String>,
    strength: Strength,
    independence: Independence,
    isolation: Isolation,
    principal: Option<Principal>,
    instruction: String,
    inputs: Row,
    turns: Vec<Exchange>,
    #[serde(default)]
    conversations: Vec<OtherExchange>,
    #[serde(default)]
    calls: Vec<ToolCall>,
    tokens: Option<Tokens>,
    opinion: Option<Opinion>,
    notes: Vec<String>,
    duration_ms: u64,
    #[serde(default)]
    across_tenants: bool,
    #[serde(default)]
    tries: Vec<Try>,
}

impl TryFrom<Flat> for Attempt {
    type Error = &'static str;

    fn try_from(flat: Flat) -> Result<Self, Self::Error> {
        if flat.verdict != Verdict::of(flat.reason) {
            return Err("its verdict and its reason disagree");
        }
        Ok(Self {
            case: flat.case,
            number: flat.number,
            case_id: flat.case_id,
            judgement: Judgement {
                verdict: flat.verdict,
                reason: flat.reason,
                worked: flat.worked,
                proof: flat.proof,
                checks: flat.checks,
                changes: flat.changes,
                refused: flat.refused,
            },
            claim: flat.claim,
            labels: Labels {
                strength: flat.strength,
                independence: flat.independence,
                isolation: flat.isolation,
            },
            principal: flat.principal,
            instruction: flat.instruction,
            inputs: flat.inputs,
            turns: flat.turns,
            conversations: flat.conversations,
            calls: flat.calls,
            tokens: flat.tokens,
            opinion: flat.opinion,
            notes: flat.notes,
            duration_ms: flat.duration_ms,
            across_tenants: flat.across_tenants,
            tries: flat.tries,
        })
    }
}
