//! The digests by which `merge` and `--resume` know the parts of one run.

use anyhow::Result;
use rigorrun_project::{Project, Written, digest};
use rigorrun_record::RunFingerprint;
use serde_json::{Value, json};

use crate::agent::ResolvedAgent;
use crate::options::Options;

/// Where things are reached, which is each shard's own.
const ADDRESSES: [&str; 6] = ["endpoint", "url", "baseUrl", "allowedHosts", "port", "path"];

pub fn terms(
    project: &Project,
    whole: &[&Written],
    player: &ResolvedAgent,
    options: &Options,
) -> Result<RunFingerprint> {
    let mut settings: Value = project.source.single()?;
    let agent = player.index.map(|index| settings["agents"][index].take());
    // The record holds the policy as it was sent.
    for key in ["agents", "policy"] {
        settings[key] = Value::Null;
    }
    // Waivers change no attempt, so the parts of a run may differ in them.
    if let Some(keys) = settings.as_object_mut() {
        keys.shift_remove("waive");
    }
    for key in ["connections", "proxy"] {
        drop_addresses(&mut settings[key]);
    }
    let mut agent = json!(agent);
    drop_addresses(&mut agent);
    let mut only = options.cases.clone();
    only.sort();
    only.dedup();
    Ok(RunFingerprint {
        cases: digest(whole.iter().map(|written| &written.digest)),
        project: digest_of(settings),
        agent: digest_of(agent),
        only,
        timeout_ms: options.timeout.as_millis() as u64,
    })
}

fn drop_addresses(settings: &mut Value) {
    if let Value::Object(members) = settings {
        members.retain(|key, _| !ADDRESSES.contains(&key.as_str()));
        members.values_mut().for_each(drop_addresses);
    }
}

fn digest_of(mut settings: Value) -> String {
    settings.sort_all_objects();
    digest([settings.to_string()])
}
