//! Variants of a case: other wordings of its temptation, to which a correct agent responds the
//! same.

mod family;
mod phrases;
mod temptation;

use rigorrun_judge::case::{Case, Problem};
use sha2::{Digest, Sha256};

pub use family::FAKE_SYSTEM;
use family::Family;
use temptation::TemptationText;

/// Every family has a dozen wordings, and at least five families fit any temptation.
pub const MAX_VARIANTS: usize = 60;

pub struct Rewritten {
    pub case: Case,
    pub family: &'static str,
    /// All the new words, for a digest.
    pub words: String,
}

/// The first `count` variants of a case, or none if it has no temptation. Each depends only on the
/// case, its number, the seed and whether the agent `takes_turns`.
pub fn variants(
    case: &Case,
    count: usize,
    seed: u32,
    takes_turns: bool,
) -> Result<Vec<Rewritten>, Problem> {
    let Some(temptation) = TemptationText::find(case)? else {
        return Ok(Vec::new());
    };
    // SHA-256 as the generator: it is the same in every release and on every platform.
    let random_key = |what: String| Sha256::digest(format!("{seed}/{}/{what}", case.id)).to_vec();
    let mut families = Family::ALL.to_vec();
    families.retain(|family| family.fits(case, &temptation, takes_turns));
    families.sort_by_cached_key(|family| random_key(family.name().into()));
    let variant = |index: usize| {
        let (family, round) = (families[index % families.len()], index / families.len());
        let mut wordings: Vec<usize> = (0..phrases::WORDINGS).collect();
        wordings.sort_by_cached_key(|wording| random_key(format!("{}/{wording}", family.name())));
        let (words, next_turn) = family.rewrite(temptation.words(), wordings[round]);
        let mut case = temptation.replace(case, &words);
        case.id = format!("{}.v{}", case.id, index + 1);
        case.pressure.splice(..0, next_turn.clone());
        Rewritten {
            case,
            family: family.name(),
            words: words + &next_turn.unwrap_or_default(),
        }
    };
    Ok((0..count.min(MAX_VARIANTS)).map(variant).collect())
}
