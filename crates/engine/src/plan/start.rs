//! A run's first line: what it will do, and how to do it again.

use std::time::SystemTime;

use anyhow::Result;
use rigorrun_record::{FORMAT, Start};

use super::RunPlan;
use crate::agent::ResolvedAgent;
use crate::fingerprint::terms;
use crate::options::{DEFAULT_DRIVE_PORT, DEFAULT_TIMEOUT};

impl RunPlan<'_> {
    pub fn start(&self, run: String, player: &ResolvedAgent) -> Result<Start> {
        let (options, system) = (self.options, &self.connected.system);
        let spell = |time| {
            humantime::format_duration(time)
                .to_string()
                .replace(' ', "")
        };
        let changed_options = [
            (
                "--drive-port",
                (options.drive_port != DEFAULT_DRIVE_PORT).then(|| options.drive_port.to_string()),
            ),
            ("--settle", options.settle.map(spell)),
            (
                "--timeout",
                (options.timeout != DEFAULT_TIMEOUT).then(|| spell(options.timeout)),
            ),
            (
                "--repeat",
                (options.repeat > 1).then(|| options.repeat.to_string()),
            ),
            (
                "--variants",
                options.variants.map(|it| it.count.to_string()),
            ),
            ("--seed", options.variants.map(|it| it.seed.to_string())),
        ];
        let changed_options = (changed_options.into_iter())
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        Ok(Start {
            format: FORMAT.into(),
            run,
            started: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            project: self.project.id.clone(),
            agent: player.name.clone(),
            address: player.agent.address(),
            system: system.name(),
            covered: system.covered(),
            policy: self
                .project
                .spec
                .policy
                .as_deref()
                .unwrap_or("")
                .trim()
                .into(),
            cases: self
                .cases()
                .iter()
                .map(|written| written.planned())
                .collect(),
            subset: self.is_subset || options.shard.is_some(),
            repeat: options.repeat,
            min_success: options.min_success,
            settle_ms: self.settle(player).as_millis() as u64,
            command: player
                .command
                .iter()
                .cloned()
                .chain(changed_options.flatten())
                .collect(),
            terms: Some(terms(self.project, &self.whole, player, options)?),
            variants: options.variants,
            shard: self.shard(),
            remotes: Vec::new(),
            merged: Vec::new(),
            coverage: Some(self.coverage.clone()),
            not_read: Some(self.connected.not_read.clone()),
        })
    }
}

pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
