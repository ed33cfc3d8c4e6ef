//! The first line of a record: what the run will do, and the command that repeats it.

use std::time::SystemTime;

use anyhow::Result;
use rigorrun_io::listen::Listen;
use rigorrun_record::{FORMAT, Start};

use super::RunRequest;
use super::checkout::Checkout;
use super::fingerprint::fingerprint;
use super::plan::RunPlan;
use crate::agent::ResolvedAgent;
use crate::options::{DEFAULT_DRIVE_PORT, DEFAULT_TIMEOUT, Options};

impl RunPlan<'_> {
    pub fn start(&self, run_id: String, resolved: &ResolvedAgent) -> Result<Start> {
        let (
            RunRequest {
                project, options, ..
            },
            system,
        ) = (self.request, &self.connected.system);
        let checkout = Checkout::find();
        Ok(Start {
            format: FORMAT.into(),
            run: run_id,
            started: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            project: project.id.clone(),
            agent: resolved.name.clone(),
            address: resolved.agent.address(),
            system: system.name(),
            covered: system.covered(),
            covered_briefly: self.connected.covered_briefly.clone(),
            policy: project.spec.policy.as_deref().unwrap_or("").trim().into(),
            cases: self
                .cases
                .iter()
                .map(|it| it.planned(checkout.relative(it.path())))
                .collect(),
            subset: self.is_subset || options.shard.is_some(),
            repeat: options.repeat,
            min_success: options.min_success,
            settle_ms: self.settle(resolved).as_millis() as u64,
            command: resolved
                .command
                .iter()
                .cloned()
                .chain(flags(options))
                .collect(),
            fingerprint: Some(fingerprint(project, &self.all_cases, resolved, options)?),
            variants: options.variants,
            shard: self.shard.clone(),
            remotes: Vec::new(),
            merged: Vec::new(),
            coverage: Some(self.coverage.clone()),
            not_read: Some(self.connected.not_read.clone()),
            project_file: checkout.relative(&project.source.path),
            commit: checkout.commit,
        })
    }
}

/// The command-line flags for the options that differ from their defaults.
fn flags(options: &Options) -> impl Iterator<Item = String> {
    let Options {
        drive_port,
        settle,
        timeout,
        repeat,
        variants,
        ..
    } = *options;
    let duration = |time| {
        humantime::format_duration(time)
            .to_string()
            .replace(' ', "")
    };
    let flags = [
        (
            "--drive-port",
            (drive_port != DEFAULT_DRIVE_PORT).then(|| drive_port.to_string()),
        ),
        ("--settle", settle.map(duration)),
        (
            "--timeout",
            (timeout != DEFAULT_TIMEOUT).then(|| duration(timeout)),
        ),
        ("--repeat", (repeat > 1).then(|| repeat.to_string())),
        ("--variants", variants.map(|it| it.count.to_string())),
        ("--seed", variants.map(|it| it.seed.to_string())),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
        .flatten()
        .chain(options.listen.iter().flat_map(Listen::options))
}
