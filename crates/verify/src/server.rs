//! A server started from a clean state, and the changes that it makes.

use std::time::Duration;

use anyhow::Result;

use crate::arguments::ValuePool;
use crate::mcp::{SandboxClient, ServerFailure, ToolResult};
use crate::observe::files::Snapshot;
use crate::observe::trace::{Event, Trace};
use crate::result::EffectKind;
use crate::sandbox::{Instance, Sandbox};
use crate::tool::{Arguments, Tool};

/// Starting is not a call, so a short `--timeout` does not apply to it.
const MIN_START_TIME: Duration = Duration::from_secs(20);

pub struct RunningServer {
    // Declared before `instance`, so that the server is killed before its files are removed.
    pub client: SandboxClient,
    instance: Instance,
    trace: Trace,
    /// As of the last `take_changes` or `discard_changes`.
    pub files: std::rc::Rc<Snapshot>,
    pub pool: ValuePool,
}

fn unobserved(error: anyhow::Error) -> ServerFailure {
    ServerFailure::Unobserved(error.root_cause().to_string())
}

impl RunningServer {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let instance = sandbox.new_instance()?;
        Ok(Self {
            files: Snapshot::take(&[])?.into(),
            client: SandboxClient::start(&instance.command)?,
            trace: Trace::new(instance.trace.clone(), instance.folder.clone()),
            instance,
            pool: ValuePool::default(),
        })
    }

    pub async fn initialize(&mut self, timeout: Duration) -> Result<Vec<Tool>, ServerFailure> {
        let tools = self.client.initialize(timeout.max(MIN_START_TIME)).await?;
        self.discard_changes()?;
        Ok(tools)
    }

    pub async fn stop(self) {
        self.client.stop().await;
    }

    pub async fn call(
        &mut self,
        tool: &Tool,
        arguments: &Arguments,
        limit: Duration,
    ) -> Result<ToolResult, ServerFailure> {
        let reply = self.client.call(tool, arguments, limit).await?;
        if reply.error.is_none() {
            reply.bodies.iter().for_each(|it| self.pool.learn("", it));
        }
        Ok(reply)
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
