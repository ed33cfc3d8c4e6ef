//! One run of the server from a clean state, and what changes while it lasts.

use std::time::Duration;

use anyhow::Result;

use crate::mcp::{Reply, SandboxClient, ServerFailure, Tool};
use crate::observe::files::Snapshot;
use crate::observe::trace::{Event, Trace};
use crate::reach::{Arguments, Pool};
use crate::result::Kind;
use crate::sandbox::{Sandbox, World};

/// Starting is not a call, so a short `--timeout` does not apply to it.
const LEAST_START_TIME: Duration = Duration::from_secs(20);

pub struct Session {
    // Before the world, so that the server ends before its files go.
    pub client: SandboxClient,
    world: World,
    trace: Trace,
    /// As of the last look.
    pub files: std::rc::Rc<Snapshot>,
    pub pool: Pool,
}

fn unwatched(error: anyhow::Error) -> ServerFailure {
    ServerFailure::Unobserved(error.root_cause().to_string())
}

impl Session {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let world = sandbox.world()?;
        Ok(Self {
            files: Snapshot::take(&[])?.into(),
            client: SandboxClient::start(&world.command)?,
            trace: Trace::new(world.trace.clone(), world.folder.clone()),
            world,
            pool: Pool::default(),
        })
    }

    pub async fn initialize(&mut self, timeout: Duration) -> Result<Vec<Tool>, ServerFailure> {
        let tools = self
            .client
            .initialize(timeout.max(LEAST_START_TIME))
            .await?;
        self.look_away()?;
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
    ) -> Result<Reply, ServerFailure> {
        let reply = self.client.call(tool, arguments, limit).await?;
        if reply.error.is_none() {
            reply.bodies.iter().for_each(|it| self.pool.learn("", it));
        }
        Ok(reply)
    }

    /// Forgets what happened since the last look.
    pub fn look_away(&mut self) -> Result<(), ServerFailure> {
        self.trace.skip().map_err(unwatched)?;
        self.files = Snapshot::take(&self.world.mounts)
            .map_err(unwatched)?
            .into();
        Ok(())
    }

    /// What happened since the last look. Every address is taken to be a fixed one.
    pub fn look(&mut self) -> Result<Vec<(Kind, String)>, ServerFailure> {
        let events = self.trace.news().map_err(unwatched)?;
        let files = Snapshot::take(&self.world.mounts).map_err(unwatched)?;
        let mut seen = files.changes_since(&self.files);
        let is_written = |path: &String| events.contains(&Event::Wrote(path.clone()));
        seen.retain(|(_, path)| !path.ends_with("-wal") || is_written(path));
        let changed: std::collections::HashSet<String> =
            seen.iter().map(|it| it.1.clone()).collect();
        seen.extend(events.into_iter().filter_map(|event| match event {
            Event::Wrote(path) => (!changed.contains(&path)).then_some((Kind::Undone, path)),
            Event::Refused(path) => Some((Kind::Refused, path)),
            Event::Reached(address) => Some((Kind::ReachedFixed, address)),
        }));
        self.files = files.into();
        Ok(seen)
    }
}
