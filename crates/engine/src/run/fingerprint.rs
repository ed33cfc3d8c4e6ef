//! The digests that `merge` and `--resume` compare, to check that two parts belong to one run.

use anyhow::Result;
use rigorrun_project::{LoadedCase, Project, digest};
use rigorrun_record::RunFingerprint;
use serde_json::{Value, json};

use crate::agent::ResolvedAgent;
use crate::options::Options;

/// These settings are left out, since each shard has its own addresses.
const ADDRESS_KEYS: [&str; 6] = ["endpoint", "url", "baseUrl", "allowedHosts", "port", "path"];

pub(super) fn fingerprint(
    project: &Project,
    all_cases: &[&LoadedCase],
    resolved: &ResolvedAgent,
    options: &Options,
) -> Result<RunFingerprint> {
    let mut settings: Value = project.source.single()?;
    let mut agent = json!(resolved.index.map(|index| settings["agents"][index].take()));
    drop_addresses(&mut agent);
    // The agent has its own digest, and the record holds the policy's text.
    for key in ["agents", "policy"] {
        settings[key] = Value::Null;
    }
    // Waivers affect no attempt, and `listen` is an address, so they may differ between the parts of a run.
    if let Some(keys) = settings.as_object_mut() {
        keys.shift_remove("waive");
        keys.shift_remove("listen");
    }
    for key in ["connections", "proxy"] {
        drop_addresses(&mut settings[key]);
    }
    let mut only = options.cases.clone();
    only.sort();
    only.dedup();
    Ok(RunFingerprint {
        cases: digest(all_cases.iter().map(|written| &written.digest)),
        project: digest_of(settings),
        agent: digest_of(agent),
        only,
        timeout_ms: options.timeout.as_millis() as u64,
    })
}

fn drop_addresses(settings: &mut Value) {
    if let Value::Object(members) = settings {
        members.retain(|key, _| !ADDRESS_KEYS.contains(&key.as_str()));
        members.values_mut().for_each(drop_addresses);
    }
}

fn digest_of(mut settings: Value) -> String {
    settings.sort_all_objects();
    digest([settings.to_string()])
}
