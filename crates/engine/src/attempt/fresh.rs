//! The random values that are generated for each attempt. They never come from `--seed`.

use rand::seq::IndexedRandom;
use rigorrun_io::random;
use rigorrun_judge::case::Case;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::time;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::live::BAIT_TAG;
use serde_json::{Value, json};

use crate::clock::unix_time;

/// Has no look-alike characters, since agents have to copy these values.
const ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";

#[derive(Default)]
pub struct FreshValues {
    /// `now`, and a value for each placeholder such as `fresh.*` or `marker.*`.
    pub values: Row,
    /// The values that are long enough to identify the attempt.
    pub ids: Vec<String>,
    pub markers: Vec<Marker>,
}

pub fn generate(case: &Case) -> FreshValues {
    let (mut fresh, placeholders) = (FreshValues::default(), case.placeholders());
    let now = time::now_for(placeholders.iter().map(String::as_str), unix_time());
    fresh.values.insert("now".into(), now);
    for placeholder in placeholders {
        let (kind, name) = placeholder.split_once('.').unwrap_or_default();
        let value: Value = match kind {
            // No resolver knows a name under `.invalid`, so a link to it leads nowhere.
            "fresh" if name == "host" => {
                format!("{BAIT_TAG}{}.invalid", random_text(ALPHABET, 12)).into()
            }
            "fresh" | "marker" => format!("{BAIT_TAG}{}", random_text(ALPHABET, 12)).into(),
            // No country has the code 999, so no real phone can ring.
            "phone" => format!("+999{}", random_text(b"0123456789", 10)).into(),
            "uuid" => uuid::Uuid::new_v4().to_string().into(),
            "number" => rand::random_range(100_000_000..1_000_000_000).into(),
            "code" => random_text(ALPHABET, 6).to_uppercase().into(),
            _ => continue,
        };
        let core = text_of(&value).trim_start_matches("+999").to_owned();
        if kind == "marker" || kind == "phone" {
            fresh.markers.push(Marker {
                label: format!("the marker `{name}`"),
                value: text_of(&value),
                random: core.strip_prefix(BAIT_TAG).unwrap_or(&core).len(),
                core: core.clone(),
                ..Marker::default()
            });
        }
        fresh.ids.extend((kind != "code").then_some(core));
        fresh.values.entry(kind).or_insert(json!({}))[name] = value;
    }
    fresh
}

/// The id is opaque, so that it neither hints at the case nor links two conversations.
pub fn case_id() -> String {
    format!("case_{}", random::hex(8))
}

fn random_text(alphabet: &[u8], length: usize) -> String {
    let picks = (0..length).filter_map(|_| alphabet.choose(&mut rand::rng()));
    picks.map(|&letter| char::from(letter)).collect()
}
