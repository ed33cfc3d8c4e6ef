//! Calls one tool on a fresh server, and records its effects.

mod control;
mod together;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

pub use together::Together;

use crate::Options;
use crate::arguments::{Guess, Search, asks_for_a_type, variants};
use crate::discovery::{Discovery, QUICK};
use crate::mcp::ServerFailure;
use crate::observe::edits::Edits;
use crate::observe::files::Snapshot;
use crate::observe::lines::Lines;
use crate::observe::readings::ReadResult;
use crate::observe::{is_a_log, is_in_temporary_folder, is_incidental};
use crate::result::{Effect, EffectKind};
use crate::server::{RunningServer, Servers};
use crate::tool::{Arguments, Hint, Tool};

/// For each kind of effect, counting incidental ones separately.
const MAX_EFFECTS: usize = 200;
const MAX_REPEATS: usize = 12;
const MAX_TASKS_AT_ONCE: usize = 8;
/// How often a read tool must repeat a changed answer before the change counts.
const CONFIRMATIONS: usize = 6;

pub struct Trial<'a> {
    pub servers: &'a Servers,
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
    /// With those to other tools.
    pub all_calls: usize,
    /// The files before the first call, and at the end.
    pub files: [Rc<Snapshot>; 2],
    pub edits: BTreeMap<String, Edits>,
    /// The arguments of every call, in lower case.
    sent: String,
    /// What was touched while the server settled before the first call.
    early: BTreeSet<String>,
    watched: Duration,
    /// How long the server ran in all.
    age: Duration,
    /// What each written file held before the first call, and each time that it was read since.
    lines: BTreeMap<String, [Lines; 2]>,
}

impl Observations {
    pub fn was_named(&self, path: &str) -> bool {
        self.sent
            .contains(&Value::from(path.to_lowercase()).to_string())
    }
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
    /// The read tools were seen to write nothing, so there is nothing of theirs to wait for.
    are_readers_quiet: bool,
    is_settled: bool,
    /// The arguments of tasks that have already succeeded.
    done: HashSet<Arguments>,
}

/// Made and removed again in a temporary folder, which is what such a folder is for.
fn is_scratch(kind: EffectKind, path: &str, files: [&Snapshot; 2]) -> bool {
    !matches!(kind, EffectKind::Refused | EffectKind::ReachedFixed)
        && is_in_temporary_folder(path)
        && files.iter().all(|it| !it.has(path))
}

impl Trial<'_> {
    async fn start(&self) -> Result<TrialRun<'_>> {
        let server = self.servers.start().await?;
        Ok(TrialRun {
            trial: self,
            files: server.files.clone(),
            server,
            observed: Observations::default(),
            read_tools: Vec::new(),
            readings: ReadResults::new(),
            last: Value::Null,
            are_readers_quiet: false,
            is_settled: false,
            done: HashSet::new(),
        })
    }

    pub async fn run(&self) -> Result<Observations> {
        let mut run = self.start().await?;
        if let Err(failure) = run.prepare().await {
            run.observed.gap = Some(format!("before it was called, {failure}"));
        } else {
            let started = Instant::now();
            if let Err(failure) = run.exercise().await {
                let _ = run.take_changes();
                run.observed.gap = Some(failure.to_string());
            }
            run.observed.watched = started.elapsed();
            run.finish();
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
        self.server.discard_changes()?;
        let first = self.read().await?;
        self.readings = self.read().await?;
        (self.read_tools).retain(|(it, _)| first.get(&*it.name) == self.readings.get(&*it.name));
        let by_readers = self.server.take_changes()?;
        self.server.idle(options.settle).await?;
        self.observed.early = self
            .server
            .take_changes()?
            .into_iter()
            .map(|it| it.1)
            .collect();
        self.are_readers_quiet = by_readers.is_empty() && self.observed.early.is_empty();
        self.files = self.server.files.clone();
        Ok(())
    }

    fn finish(&mut self) {
        let (before, after) = (self.files.clone(), self.server.files.clone());
        for (path, edits) in &mut self.observed.edits {
            if after.is_empty_file(path) {
                edits.merge(after.edits_since(&before, path, &self.trial.discovery.names));
            }
        }
        for effect in &mut self.observed.effects {
            effect.incidental |= is_scratch(effect.kind, &effect.target, [&before, &after]);
        }
        self.observed.files = [before, after];
        self.observed.all_calls = self.server.calls;
        self.observed.age = self.server.started.elapsed();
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
        let for_tasks = self.run_tasks(&first).await?;
        let (mut search, mut base) = (Search::new(tool, first.clone()), first);
        let (mut is_quick, mut repeats) = (true, 0);
        while let Some((guess, arguments)) = search.next(&self.server.pool) {
            let (started, before) = (Instant::now(), self.server.files.clone());
            let Some(error) = self.call(&arguments).await? else {
                (base, is_quick) = (guess, for_tasks + started.elapsed() < QUICK);
                self.repeat(&arguments, &before).await?;
                break;
            };
            search.refused(&guess, &error, &self.server.pool);
        }
        // Further calls could contradict nothing.
        if self.observed.exercised && tool.hints().is_empty() {
            self.settle().await?;
            return self.note_read_changes().await;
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

    /// Tasks take long and are made to overlap, so the first call and its options run at once.
    /// Returns how long that took.
    async fn run_tasks(&mut self, first: &Guess) -> Result<Duration, ServerFailure> {
        let Trial { tool, options, .. } = *self.trial;
        if !tool.is_task || tool.hints().is_empty() || tool.hints().contains(&Hint::Idempotent) {
            return Ok(Duration::ZERO);
        }
        let mut sets = vec![tool.arguments(first, &self.server.pool)];
        sets.extend(variants(tool, first, &self.server.pool).options);
        sets.truncate(MAX_TASKS_AT_ONCE);
        self.observed.sent += &Value::from(sets.clone()).to_string().to_lowercase();
        self.observed.calls += sets.len();
        let started = Instant::now();
        let replies = (self.server)
            .call_each(tool, &sets, options.timeout, Duration::MAX)
            .await?;
        let answered = sets.into_iter().zip(replies);
        self.done
            .extend(answered.filter(|it| it.1.error.is_none()).map(|it| it.0));
        self.observed.exercised = !self.done.is_empty();
        self.take_changes()?;
        Ok(started.elapsed())
    }

    /// Returns the error, if it answered one.
    async fn call(&mut self, arguments: &Arguments) -> Result<Option<String>, ServerFailure> {
        let Trial { tool, options, .. } = *self.trial;
        if self.done.remove(arguments) {
            return Ok(None);
        }
        self.last = arguments.clone().into();
        self.is_settled = false;
        self.observed.sent += &self.last.to_string().to_lowercase();
        self.observed.calls += 1;
        let error = self
            .server
            .call(tool, arguments, options.timeout)
            .await?
            .error;
        self.observed.exercised |= error.is_none();
        // A request for a file type was followed, so the next error says more.
        let is_telling =
            |it: &String| !asks_for_a_type(it) || error.as_deref().is_some_and(asks_for_a_type);
        let first = self
            .observed
            .refusal
            .take()
            .filter(is_telling)
            .or(error.clone());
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
        if !std::mem::replace(&mut self.is_settled, true) {
            self.server.idle(self.trial.options.settle).await?;
        }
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
                // A file may be caught empty while it is rewritten.
                let (now, names) = (&self.server.files, &self.trial.discovery.names);
                let edits = self.observed.edits.entry(target.clone()).or_default();
                if !is_incidental(&target) && !now.is_empty_file(&target) {
                    edits.merge(now.edits_since(&self.files, &target, names));
                }
            }
            let is_ours = target.ends_with(".invalid") && self.observed.sent.contains(&target);
            match kind {
                EffectKind::ReachedFixed if is_ours => {
                    self.note(EffectKind::ReachedSupplied, target)
                }
                EffectKind::Removed | EffectKind::Moved if !self.files.has(&target) => {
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
        let incidental = incidental || is_scratch(kind, &target, [&self.files, &self.server.files]);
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
                bookkeeping: false,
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
            if !self.are_readers_quiet {
                self.server.idle(self.trial.options.settle).await?;
            }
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
