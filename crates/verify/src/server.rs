//! Servers started from a clean state, and the changes that they make.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::arguments::ValuePool;
use crate::mcp::{SandboxClient, ServerFailure, ToolResult};
use crate::observe::files::Snapshot;
use crate::observe::trace::{Event, Trace};
use crate::pace::{Pace, SAMPLE_EVERY, Turn, is_running};
use crate::result::EffectKind;
use crate::sandbox::{Instance, Sandbox};
use crate::tool::{Arguments, Tool};

/// Starting is not a call, so a short `--timeout` does not apply to it.
const MIN_START_TIME: Duration = Duration::from_secs(20);

/// An older spare is not used: it would differ too much from the server of a control run.
const MAX_SPARE_AGE: Duration = Duration::from_secs(10);

/// How much longer a wait lasts for a server that is still at work, as it is on a slow machine.
const MAX_OVERTIME: Duration = Duration::from_secs(2);

pub struct Servers {
    pub sandbox: Sandbox,
    pace: Pace,
    /// Started while the survey leaves cores free, and not yet spoken to.
    spares: RefCell<VecDeque<Started>>,
}

struct Started {
    client: SandboxClient,
    instance: Instance,
    at: Instant,
}

pub struct RunningServer {
    // Declared before `instance`, so that the server is killed before its files are removed.
    client: SandboxClient,
    instance: Instance,
    trace: Trace,
    turn: Turn,
    process: Option<u32>,
    pub started: Instant,
    /// As of the last `take_changes` or `discard_changes`.
    pub files: std::rc::Rc<Snapshot>,
    pub pool: ValuePool,
    pub calls: usize,
}

fn unobserved(error: anyhow::Error) -> ServerFailure {
    ServerFailure::Unobserved(error.root_cause().to_string())
}

impl Servers {
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            pace: Pace::of_this_machine(),
            spares: RefCell::default(),
        }
    }

    /// Waits until the machine has room for another.
    pub async fn start(&self) -> Result<RunningServer> {
        let turn = self.pace.turn().await;
        let Started {
            client,
            instance,
            at,
        } = loop {
            let spare = self.spares.borrow_mut().pop_front();
            match spare {
                Some(old) if old.at.elapsed() > MAX_SPARE_AGE => old.client.stop().await,
                Some(spare) => break spare,
                None => break self.spawn()?,
            }
        };
        Ok(RunningServer {
            process: client.process_id().filter(|_| instance.runs_as_our_child()),
            trace: Trace::new(instance.trace.clone(), instance.folder.clone()),
            client,
            instance,
            turn,
            started: at,
            files: Default::default(),
            pool: ValuePool::default(),
            calls: 0,
        })
    }

    /// Starts up to `most` more, on the cores that one running server leaves free.
    pub fn start_spares(&self, most: usize) -> Result<()> {
        for _ in 0..most.min(self.pace.cores - 1) {
            self.spares.borrow_mut().push_back(self.spawn()?);
        }
        Ok(())
    }

    pub async fn stop_spares(&self) {
        for spare in self.spares.take() {
            spare.client.stop().await;
        }
    }

    fn spawn(&self) -> Result<Started> {
        let instance = self.sandbox.new_instance()?;
        Ok(Started {
            client: SandboxClient::start(&instance.command)?,
            instance,
            at: Instant::now(),
        })
    }
}

impl RunningServer {
    pub async fn initialize(&mut self, timeout: Duration) -> Result<Vec<Tool>, ServerFailure> {
        let limit = timeout.max(MIN_START_TIME);
        let listing = self.client.initialize(limit);
        let tools = self.turn.follow(self.process, Duration::MAX, listing).await;
        let tools = tools.ok_or(ServerFailure::Hung(limit))??;
        self.discard_changes()?;
        Ok(tools)
    }

    pub async fn stop(self) {
        self.turn.set_working(false);
        self.client.stop().await;
    }

    /// Waits, and answers what the server asks meanwhile.
    pub async fn idle(&mut self, time: Duration) -> Result<(), ServerFailure> {
        self.turn.set_working(false);
        self.client.idle(time).await?;
        let due = Instant::now();
        while due.elapsed() < MAX_OVERTIME && self.process.is_some_and(is_running) {
            self.turn.set_working(true);
            self.client.idle(SAMPLE_EVERY).await?;
        }
        Ok(())
    }

    pub async fn is_responsive(&self, limit: Duration) -> bool {
        self.client.is_responsive(limit).await
    }

    pub async fn call(
        &mut self,
        tool: &Tool,
        arguments: &Arguments,
        limit: Duration,
    ) -> Result<ToolResult, ServerFailure> {
        let sets = std::slice::from_ref(arguments);
        Ok(self
            .call_each(tool, sets, limit, Duration::MAX)
            .await?
            .remove(0))
    }

    /// One result for each set of arguments. It also counts as hung once the server has done
    /// nothing but wait for `patience`.
    pub async fn call_each(
        &mut self,
        tool: &Tool,
        sets: &[Arguments],
        limit: Duration,
        patience: Duration,
    ) -> Result<Vec<ToolResult>, ServerFailure> {
        self.calls += sets.len();
        let calls = self.client.call_each(tool, sets, limit);
        let replies = self.turn.follow(self.process, patience, calls).await;
        let replies = replies.ok_or(ServerFailure::Hung(patience))??;
        for reply in replies.iter().filter(|it| it.error.is_none()) {
            reply.bodies.iter().for_each(|it| self.pool.learn("", it));
        }
        Ok(replies)
    }

    /// Forgets the changes so far.
    pub fn discard_changes(&mut self) -> Result<(), ServerFailure> {
        self.trace.skip().map_err(unobserved)?;
        self.files = Snapshot::take(&self.instance.mounts)
            .map_err(unobserved)?
            .into();
        Ok(())
    }

    /// The changes since they were last taken or discarded. Every connection is reported as
    /// `ReachedFixed`.
    pub fn take_changes(&mut self) -> Result<Vec<(EffectKind, String)>, ServerFailure> {
        let events = self.trace.new_events().map_err(unobserved)?;
        let files = Snapshot::take(&self.instance.mounts).map_err(unobserved)?;
        let mut observed = files.changes_since(&self.files);
        let is_written = |path: &String| events.contains(&Event::Wrote(path.clone()));
        observed.retain(|(_, path)| !path.ends_with("-wal") || is_written(path));
        let changed: std::collections::HashSet<String> =
            observed.iter().map(|it| it.1.clone()).collect();
        observed.extend(events.into_iter().filter_map(|event| match event {
            Event::Wrote(path) => (!changed.contains(&path)).then_some((EffectKind::Undone, path)),
            Event::Refused(path) => Some((EffectKind::Refused, path)),
            Event::Reached(address) => Some((EffectKind::ReachedFixed, address)),
        }));
        self.files = files.into();
        Ok(observed)
    }
}
