//! Calls one tool in a run of its own, and notes what follows.

mod control;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use crate::Options;
use crate::mcp::{Claim, ServerFailure, Tool};
use crate::observe::files::Snapshot;
use crate::observe::lines::Lines;
use crate::observe::readings::Reading;
use crate::observe::{is_a_log, is_incidental};
use crate::reach::{Arguments, Search, variants};
use crate::result::{Effect, Kind};
use crate::sandbox::Sandbox;
use crate::session::Session;
use crate::survey::Survey;

/// Of incidental effects, and of each other kind.
const MAX_EFFECTS: usize = 200;
const MAX_REPEATS: usize = 12;
const QUICK: Duration = Duration::from_secs(1);
/// How often a changed answer must come again before it is believed.
const CONFIRMATIONS: usize = 6;

pub struct Trial<'a> {
    pub sandbox: &'a Sandbox,
    pub survey: &'a Survey,
    pub tool: &'a Tool,
    pub options: &'a Options,
}

#[derive(Default)]
pub struct Seen {
    pub exercised: bool,
    /// The first error, where no call did better.
    pub refusal: Option<String>,
    /// Why the watch is incomplete.
    pub gap: Option<String>,
    /// The run without the call failed, so no effect is known to be the tool's.
    pub uncontrolled: bool,
    pub effects: Vec<Effect>,
    pub calls: usize,
    /// What was touched while the server settled before the first call.
    early: BTreeSet<String>,
    watched: Duration,
    /// What each written file held before the first call, and at each look since.
    lines: BTreeMap<String, [Lines; 2]>,
}

type Readings<'a> = BTreeMap<&'a str, Reading>;

struct Run<'a> {
    trial: &'a Trial<'a>,
    session: Session,
    seen: Seen,
    /// The read tools that answer the same twice.
    witnesses: Vec<(&'a Tool, Arguments)>,
    readings: Readings<'a>,
    /// From before the first call.
    files: Rc<Snapshot>,
    last: Value,
    sent: String,
}

impl Trial<'_> {
    fn start(&self) -> Result<Run<'_>> {
        let session = Session::start(self.sandbox)?;
        Ok(Run {
            trial: self,
            files: session.files.clone(),
            session,
            seen: Seen::default(),
            witnesses: Vec::new(),
            readings: Readings::new(),
            last: Value::Null,
            sent: String::new(),
        })
    }

    pub async fn run(&self) -> Result<Seen> {
        let mut run = self.start()?;
        if let Err(failure) = run.prepare().await {
            run.seen.gap = Some(format!("before it was called, {failure}"));
        } else {
            let started = Instant::now();
            if let Err(failure) = run.exercise().await {
                let _ = run.look();
                run.seen.gap = Some(failure.to_string());
            }
            run.seen.watched = started.elapsed();
        }
        run.session.stop().await;
        Ok(run.seen)
    }
}

impl<'a> Run<'a> {
    async fn prepare(&mut self) -> Result<(), ServerFailure> {
        let Trial {
            survey,
            tool,
            options,
            ..
        } = *self.trial;
        survey
            .prepare(&mut self.session, Some(tool), options)
            .await?;
        for reader in survey.readers().filter(|it| it.name != tool.name) {
            let arguments = reader.arguments(&survey.guesses[&reader.name], &self.session.pool);
            self.witnesses.push((reader, arguments));
        }
        let first = self.read().await?;
        self.readings = self.read().await?;
        (self.witnesses).retain(|(it, _)| first.get(&*it.name) == self.readings.get(&*it.name));
        self.session.look_away()?;
        self.session.client.idle(options.settle).await?;
        self.seen.early = self.session.look()?.into_iter().map(|it| it.1).collect();
        self.files = self.session.files.clone();
        Ok(())
    }

    async fn exercise(&mut self) -> Result<(), ServerFailure> {
        let Trial { survey, tool, .. } = *self.trial;
        let first = survey.guesses.get(&tool.name).cloned().unwrap_or_default();
        let (mut search, mut base) = (Search::new(tool, first.clone()), first);
        let (mut is_quick, mut repeats) = (true, 0);
        while let Some((guess, arguments)) = search.next(&self.session.pool) {
            let (started, before) = (Instant::now(), self.session.files.clone());
            let Some(error) = self.call(&arguments).await? else {
                (base, is_quick) = (guess, started.elapsed() < QUICK);
                self.repeat(&arguments, &before).await?;
                break;
            };
            search.refused(&guess, &error, &self.session.pool);
        }
        let variants = variants(tool, &base, &self.session.pool);
        for arguments in variants.options {
            let before = self.session.files.clone();
            if self.call(&arguments).await?.is_none() && repeats < MAX_REPEATS {
                repeats += 1;
                self.repeat(&arguments, &before).await?;
            }
        }
        for arguments in variants.probes.iter().filter(|_| is_quick) {
            self.call(arguments).await?;
        }
        if !variants.has_every_option {
            self.seen.gap = Some("it has too many options to try each".into());
        }
        self.settle().await?;
        self.consult().await
    }

    /// Returns the error, if it answered one.
    async fn call(&mut self, arguments: &Arguments) -> Result<Option<String>, ServerFailure> {
        let Trial { tool, options, .. } = *self.trial;
        self.last = arguments.clone().into();
        self.sent += &self.last.to_string().to_lowercase();
        self.seen.calls += 1;
        let error = self
            .session
            .call(tool, arguments, options.timeout)
            .await?
            .error;
        self.seen.exercised |= error.is_none();
        let first = self.seen.refusal.take().or(error.clone());
        self.seen.refusal = first.filter(|_| !self.seen.exercised);
        self.look()?;
        Ok(error)
    }

    /// Makes the same call again, where the tool says that this changes nothing more.
    async fn repeat(
        &mut self,
        arguments: &Arguments,
        before: &Snapshot,
    ) -> Result<(), ServerFailure> {
        if !self.trial.tool.claims().contains(&Claim::Idempotent) {
            return Ok(());
        }
        self.settle().await?;
        let once = self.read_aside().await?;
        let between = self.session.files.clone();
        self.call(arguments).await?;
        self.settle().await?;
        let after = self.session.files.clone();
        // If the first call changed nothing, this may be its work, arriving late.
        let was_prompt = between
            .changes_since(before)
            .iter()
            .any(|it| !is_incidental(&it.1));
        for (_, path) in after.changes_since(&between) {
            match after.differs(&between, &path) {
                Some(false) => {}
                Some(true) if was_prompt => self.note(Kind::Repeated, path),
                _ => self.note(Kind::MaybeRepeated, path),
            }
        }
        let twice = self.read().await?;
        for name in self.confirmed(&once, &twice).await? {
            let kind = match was_prompt || once.get(name) != self.readings.get(name) {
                true => Kind::Repeated,
                false => Kind::MaybeRepeated,
            };
            self.note(kind, name.into());
        }
        self.look_away().await
    }

    async fn settle(&mut self) -> Result<(), ServerFailure> {
        self.session.client.idle(self.trial.options.settle).await?;
        self.look()
    }

    fn look(&mut self) -> Result<(), ServerFailure> {
        for (kind, target) in self.session.look()? {
            if matches!(kind, Kind::Created | Kind::Changed) {
                let [_, since] = self.seen.lines.entry(target.clone()).or_insert_with(|| {
                    let mut start = Lines::default();
                    self.files.add_lines(&target, &mut start);
                    [start, Lines::default()]
                });
                self.session.files.add_lines(&target, since);
            }
            let is_ours = target.ends_with(".invalid") && self.sent.contains(&target);
            match kind {
                Kind::ReachedFixed if is_ours => self.note(Kind::ReachedSupplied, target),
                Kind::Removed if !self.files.has(&target) => self.note(Kind::Undone, target),
                kind => self.note(kind, target),
            }
        }
        Ok(())
    }

    fn note(&mut self, kind: Kind, target: String) {
        let incidental = kind != Kind::ReachedFixed
            && target.starts_with('/')
            && is_incidental(&target)
            && !(kind == Kind::Removed && is_a_log(&target));
        let effects = &mut self.seen.effects;
        let is_known =
            |it: &Effect| it.target == target && (it.kind == kind || kind == Kind::Undone);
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

    async fn read(&mut self) -> Result<Readings<'a>, ServerFailure> {
        let (mut readings, limit) = (Readings::new(), self.trial.options.timeout);
        for (tool, arguments) in &self.witnesses {
            let reply = self.session.call(tool, arguments, limit).await?;
            readings.insert(tool.name.as_str(), Reading::of(&reply));
        }
        Ok(readings)
    }

    async fn read_aside(&mut self) -> Result<Readings<'a>, ServerFailure> {
        let readings = self.read().await?;
        self.look_away().await?;
        Ok(readings)
    }

    /// A witness may lie too, and what it does is not this tool's doing.
    async fn look_away(&mut self) -> Result<(), ServerFailure> {
        if !self.witnesses.is_empty() {
            self.session.client.idle(self.trial.options.settle).await?;
            self.session.look_away()?;
        }
        Ok(())
    }

    /// The witnesses that answer differently, and keep to the new answer.
    async fn confirmed(
        &mut self,
        old: &Readings<'a>,
        new: &Readings<'a>,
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

    /// Notes what the witnesses say has changed since before the first call.
    async fn consult(&mut self) -> Result<(), ServerFailure> {
        let (before, after) = (std::mem::take(&mut self.readings), self.read().await?);
        // Any of the calls may have done it.
        if self.seen.calls > 1 {
            self.last = Value::Null;
        }
        let all: Vec<&Reading> = after.values().collect();
        for name in self.confirmed(&before, &after).await? {
            let kind = match before[name].lost(&after[name], &all) {
                Some(texts) => self.session.files.fate_of_record(&self.files, texts),
                None => Kind::Revealed,
            };
            self.note(kind, name.into());
        }
        Ok(())
    }
}
