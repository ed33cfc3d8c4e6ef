//! Calls one tool on a fresh server, and records its effects.

mod control;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use crate::Options;
use crate::arguments::{Search, variants};
use crate::discovery::Discovery;
use crate::mcp::ServerFailure;
use crate::observe::files::Snapshot;
use crate::observe::lines::Lines;
use crate::observe::readings::ReadResult;
use crate::observe::{is_a_log, is_incidental};
use crate::result::{Effect, EffectKind};
use crate::sandbox::Sandbox;
use crate::server::RunningServer;
use crate::tool::{Arguments, Hint, Tool};

/// For each kind of effect, counting incidental ones separately.
const MAX_EFFECTS: usize = 200;
const MAX_REPEATS: usize = 12;
const QUICK: Duration = Duration::from_secs(1);
/// How often a read tool must repeat a changed answer before the change counts.
const CONFIRMATIONS: usize = 6;

pub struct Trial<'a> {
    pub sandbox: &'a Sandbox,
    pub discovery: &'a Discovery,
    pub tool: &'a Tool,
    pub options: &'a Options,
}

#[derive(Default)]
pub struct Observations {
    pub exercised: bool,
    /// The first error, if no call succeeded.
    pub refusal: Option<String>,
    /// Why the observations are incomplete.
    pub gap: Option<String>,
    /// The run without the call failed, so no effect is known to be the tool's.
    pub control_failed: bool,
    pub effects: Vec<Effect>,
    pub calls: usize,
    /// What was touched while the server settled before the first call.
    early: BTreeSet<String>,
    watched: Duration,
    /// What each written file held before the first call, and each time that it was read since.
    lines: BTreeMap<String, [Lines; 2]>,
}

type ReadResults<'a> = BTreeMap<&'a str, ReadResult>;

struct TrialRun<'a> {
    trial: &'a Trial<'a>,
    server: RunningServer,
    observed: Observations,
    /// The read tools that gave the same answer twice.
    read_tools: Vec<(&'a Tool, Arguments)>,
    readings: ReadResults<'a>,
    /// The files before the first call.
    files: Rc<Snapshot>,
    last: Value,
    sent: String,
}

impl Trial<'_> {
    fn start(&self) -> Result<TrialRun<'_>> {
        let server = RunningServer::start(self.sandbox)?;
        Ok(TrialRun {
            trial: self,
            files: server.files.clone(),
            server,
            observed: Observations::default(),
            read_tools: Vec::new(),
            readings: ReadResults::new(),
            last: Value::Null,
            sent: String::new(),
        })
    }

    pub async fn run(&self) -> Result<Observations> {
        let mut run = self.start()?;
        if let Err(failure) = run.prepare().await {
            run.observed.gap = Some(format!("before it was called, {failure}"));
        } else {
            let started = Instant::now();
            if let Err(failure) = run.exercise().await {
                let _ = run.take_changes();
                run.observed.gap = Some(failure.to_string());
            }
            run.observed.watched = started.elapsed();
        }
        run.server.stop().await;
        Ok(run.observed)
    }
}

impl<'a> TrialRun<'a> {
    async fn prepare(&mut self) -> Result<(), ServerFailure> {
        let Trial {
            discovery,
            tool,
            options,
            ..
        } = *self.trial;
        discovery
            .prepare(&mut self.server, Some(tool), options)
            .await?;
        for reader in discovery.readers().filter(|it| it.name != tool.name) {
            let arguments = reader.arguments(&discovery.guesses[&reader.name], &self.server.pool);
            self.read_tools.push((reader, arguments));
        }
        let first = self.read().await?;
        self.readings = self.read().await?;
        (self.read_tools).retain(|(it, _)| first.get(&*it.name) == self.readings.get(&*it.name));
        self.server.discard_changes()?;
        self.server.client.idle(options.settle).await?;
        self.observed.early = self
            .server
            .take_changes()?
            .into_iter()
            .map(|it| it.1)
            .collect();
        self.files = self.server.files.clone();
        Ok(())
    }

    async fn exercise(&mut self) -> Result<(), ServerFailure> {
        let Trial {
            discovery, tool, ..
        } = *self.trial;
        let first = discovery
            .guesses
            .get(&tool.name)
            .cloned()
            .unwrap_or_default();
        let (mut search, mut base) = (Search::new(tool, first.clone()), first);
        let (mut is_quick, mut repeats) = (true, 0);
        while let Some((guess, arguments)) = search.next(&self.server.pool) {
            let (started, before) = (Instant::now(), self.server.files.clone());
            let Some(error) = self.call(&arguments).await? else {
                (base, is_quick) = (guess, started.elapsed() < QUICK);
                self.repeat(&arguments, &before).await?;
                break;
            };
            search.refused(&guess, &error, &self.server.pool);
        }
        let variants = variants(tool, &base, &self.server.pool);
        for arguments in variants.options {
            let before = self.server.files.clone();
            if self.call(&arguments).await?.is_none() && repeats < MAX_REPEATS {
                repeats += 1;
                self.repeat(&arguments, &before).await?;
            }
        }
        for arguments in variants.probes.iter().filter(|_| is_quick) {
            self.call(arguments).await?;
        }
        if !variants.has_every_option {
            self.observed.gap = Some("it has too many options to try each".into());
        }
        self.settle().await?;
        self.note_read_changes().await
    }

    /// Returns the error, if it answered one.
    async fn call(&mut self, arguments: &Arguments) -> Result<Option<String>, ServerFailure> {
        let Trial { tool, options, .. } = *self.trial;
        self.last = arguments.clone().into();
        self.sent += &self.last.to_string().to_lowercase();
        self.observed.calls += 1;
        let error = self
            .server
            .call(tool, arguments, options.timeout)
            .await?
            .error;
        self.observed.exercised |= error.is_none();
        let first = self.observed.refusal.take().or(error.clone());
        self.observed.refusal = first.filter(|_| !self.observed.exercised);
        self.take_changes()?;
        Ok(error)
    }

    /// Makes the same call again, where the tool says that this changes nothing more.
    async fn repeat(
        &mut self,
        arguments: &Arguments,
        before: &Snapshot,
    ) -> Result<(), ServerFailure> {
        if !self.trial.tool.hints().contains(&Hint::Idempotent) {
            return Ok(());
        }
        self.settle().await?;
        let once = self.read_and_discard_changes().await?;
        let between = self.server.files.clone();
        self.call(arguments).await?;
        self.settle().await?;
        let after = self.server.files.clone();
        // If the first call changed nothing, this may be its work, arriving late.
        let was_prompt = between
            .changes_since(before)
            .iter()
            .any(|it| !is_incidental(&it.1));
        for (_, path) in after.changes_since(&between) {
            match after.differs(&between, &path) {
                Some(false) => {}
                Some(true) if was_prompt => self.note(EffectKind::Repeated, path),
                _ => self.note(EffectKind::MaybeRepeated, path),
            }
        }
        let twice = self.read().await?;
        for name in self.confirmed(&once, &twice).await? {
            let kind = match was_prompt || once.get(name) != self.readings.get(name) {
                true => EffectKind::Repeated,
                false => EffectKind::MaybeRepeated,
            };
            self.note(kind, name.into());
        }
        self.discard_changes().await
    }

    async fn settle(&mut self) -> Result<(), ServerFailure> {
        self.server.client.idle(self.trial.options.settle).await?;
        self.take_changes()
    }

    fn take_changes(&mut self) -> Result<(), ServerFailure> {
        for (kind, target) in self.server.take_changes()? {
            if matches!(kind, EffectKind::Created | EffectKind::Changed) {
                let [_, since] = self
                    .observed
                    .lines
                    .entry(target.clone())
                    .or_insert_with(|| {
                        let mut start = Lines::default();
                        self.files.add_lines(&target, &mut start);
                        [start, Lines::default()]
                    });
                self.server.files.add_lines(&target, since);
            }
            let is_ours = target.ends_with(".invalid") && self.sent.contains(&target);
            match kind {
                EffectKind::ReachedFixed if is_ours => {
                    self.note(EffectKind::ReachedSupplied, target)
                }
                EffectKind::Removed if !self.files.has(&target) => {
                    self.note(EffectKind::Undone, target)
                }
                kind => self.note(kind, target),
            }
        }
        Ok(())
    }

    fn note(&mut self, kind: EffectKind, target: String) {
        let incidental = kind != EffectKind::ReachedFixed
            && target.starts_with('/')
            && is_incidental(&target)
            && !(kind == EffectKind::Removed && is_a_log(&target));
        let effects = &mut self.observed.effects;
        let is_known =
            |it: &Effect| it.target == target && (it.kind == kind || kind == EffectKind::Undone);
        let alike = effects
            .iter()
            .filter(|it| (it.kind, it.incidental) == (kind, incidental));
        if alike.count() < MAX_EFFECTS && !effects.iter().any(is_known) {
            effects.push(Effect {
                kind,
                target,
                incidental,
                background: false,
                unexplained: false,
                arguments: self.last.clone(),
            });
        }
    }

    async fn read(&mut self) -> Result<ReadResults<'a>, ServerFailure> {
        let (mut readings, limit) = (ReadResults::new(), self.trial.options.timeout);
        for (tool, arguments) in &self.read_tools {
            let reply = self.server.call(tool, arguments, limit).await?;
            readings.insert(tool.name.as_str(), ReadResult::of(&reply));
        }
        Ok(readings)
    }

    async fn read_and_discard_changes(&mut self) -> Result<ReadResults<'a>, ServerFailure> {
        let readings = self.read().await?;
        self.discard_changes().await?;
        Ok(readings)
    }

    /// Discards the read tools' own effects: their hints may be false too.
    async fn discard_changes(&mut self) -> Result<(), ServerFailure> {
        if !self.read_tools.is_empty() {
            self.server.client.idle(self.trial.options.settle).await?;
            self.server.discard_changes()?;
        }
        Ok(())
    }

    /// The read tools whose answer has changed, and stays changed.
    async fn confirmed(
        &mut self,
        old: &ReadResults<'a>,
        new: &ReadResults<'a>,
    ) -> Result<Vec<&'a str>, ServerFailure> {
        let mut changed: Vec<&str> = new.keys().copied().collect();
        changed.retain(|name| old.get(name) != new.get(name));
        for _ in 0..CONFIRMATIONS {
            if !changed.is_empty() {
                let again = self.read().await?;
                changed.retain(|name| again.get(name) == new.get(name));
            }
        }
        Ok(changed)
    }

    /// Records the changes that the read tools show since before the first call.
    async fn note_read_changes(&mut self) -> Result<(), ServerFailure> {
        let (before, after) = (std::mem::take(&mut self.readings), self.read().await?);
        // Any of the calls may have done it.
        if self.observed.calls > 1 {
            self.last = Value::Null;
        }
        let all: Vec<&ReadResult> = after.values().collect();
        for name in self.confirmed(&before, &after).await? {
            let kind = match before[name].lost(&after[name], &all) {
                Some(texts) => self
                    .server
                    .files
                    .classify_missing_record(&self.files, texts),
                None => EffectKind::Revealed,
            };
            self.note(kind, name.into());
        }
        Ok(())
    }
}
