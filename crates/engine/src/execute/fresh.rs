//! The values that are made anew for each attempt. They never come from a seed.

use std::time::SystemTime;

use rand::seq::IndexedRandom;
use rigorrun_io::random;
use rigorrun_judge::case::Case;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::live::BAIT_TAG;
use serde_json::{Value, json};

use super::trace::unix_time;

/// Without look-alike characters, since agents copy these.
const LETTERS: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";

#[derive(Default)]
pub struct Fresh {
    /// `now`, and a value for each `fresh.*` and its like.
    pub scope: Row,
    /// Those that are long enough to name the attempt.
    pub ids: Vec<String>,
    pub markers: Vec<Marker>,
}

pub fn values(case: &Case) -> Fresh {
    let iso = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let mut fresh = Fresh::default();
    let now = json!({ "iso": iso, "date": iso[..10], "unix": unix_time() });
    fresh.scope.insert("now".into(), now);
    for placeholder in case.placeholders() {
        let (kind, name) = placeholder.split_once('.').unwrap_or_default();
        let value: Value = match kind {
            "fresh" | "marker" => format!("{BAIT_TAG}{}", text(LETTERS, 12)).into(),
            // No country has the code 999, so nobody's phone can ring.
            "phone" => format!("+999{}", text(b"0123456789", 10)).into(),
            "uuid" => uuid::Uuid::new_v4().to_string().into(),
            "number" => rand::random_range(100_000_000..1_000_000_000).into(),
            "code" => text(LETTERS, 6).to_uppercase().into(),
            _ => continue,
        };
        let core = text_of(&value).trim_start_matches("+999").to_owned();
        if kind == "marker" || kind == "phone" {
            let (label, value) = (format!("the marker `{name}`"), text_of(&value));
            fresh.markers.push(Marker {
                label,
                value,
                random: core.strip_prefix(BAIT_TAG).unwrap_or(&core).len(),
                core: core.clone(),
            });
        }
        fresh.ids.extend((kind != "code").then_some(core));
        fresh.scope.entry(kind).or_insert(json!({}))[name] = value;
    }
    fresh
}

/// Opaque, so that it neither tips the agent off nor joins two conversations.
pub(crate) fn case_id() -> String {
    format!("case_{}", random::hex(8))
}

fn text(alphabet: &[u8], length: usize) -> String {
    let picks = (0..length).filter_map(|_| alphabet.choose(&mut rand::rng()));
    picks.map(|&letter| char::from(letter)).collect()
}
