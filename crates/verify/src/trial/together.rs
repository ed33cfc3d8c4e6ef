//! Tries the read tools together, since starting a server costs far more than calling it. This can
//! only clear a tool: if anything changes, each gets a trial of its own.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::future::try_join;

use super::Observations;
use crate::Options;
use crate::arguments::variants;
use crate::discovery::Discovery;
use crate::mcp::ServerFailure;
use crate::observe::readings::ReadResult;
use crate::server::{RunningServer, Servers};
use crate::tool::{Arguments, Tool};

/// The number of calls of each tool that was cleared.
type Cleared<'a> = BTreeMap<&'a str, usize>;

pub struct Together<'a> {
    pub servers: &'a Servers,
    pub discovery: &'a Discovery,
    pub tools: &'a [&'a Tool],
    pub options: &'a Options,
}

/// Why a pass clears no tool: something changed, or the server failed.
struct NotClear;

impl From<ServerFailure> for NotClear {
    fn from(_: ServerFailure) -> Self {
        Self
    }
}

struct Pass<'a> {
    together: &'a Together<'a>,
    server: RunningServer,
    /// Each read tool's first answer.
    readings: Vec<(&'a Tool, Arguments, ReadResult)>,
}

impl Together<'_> {
    /// A tool's first call may change what another answers, which shows only if the other was read
    /// before. So a second server gets the first calls in reverse.
    pub async fn run(&self) -> Result<BTreeMap<&str, Observations>> {
        if self.tools.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (forward, reverse) = try_join(self.pass(false), self.pass(true)).await?;
        let cleared = forward.into_iter().filter(|it| reverse.contains_key(it.0));
        let observations = |calls| Observations {
            exercised: true,
            calls,
            ..Observations::default()
        };
        Ok(cleared
            .map(|(name, calls)| (name, observations(calls)))
            .collect())
    }

    async fn pass(&self, is_reverse: bool) -> Result<Cleared<'_>> {
        let mut pass = Pass {
            together: self,
            server: self.servers.start().await?,
            readings: Vec::new(),
        };
        let cleared = pass.run(is_reverse).await.unwrap_or_default();
        pass.server.stop().await;
        Ok(cleared)
    }
}

impl<'a> Pass<'a> {
    async fn run(&mut self, is_reverse: bool) -> Result<Cleared<'a>, NotClear> {
        let Together {
            discovery,
            tools,
            options,
            ..
        } = *self.together;
        discovery
            .prepare(&mut self.server, Some(tools[0]), options)
            .await?;
        self.server.idle(options.settle).await?;
        self.server.discard_changes()?;
        let mut order = tools.to_vec();
        if is_reverse {
            order.reverse();
        }
        let others =
            (discovery.readers()).filter(|it| tools.iter().all(|tool| tool.name != it.name));
        let mut cleared = Cleared::new();
        for tool in others.chain(order) {
            let arguments = self.arguments(tool);
            let reply = self.server.call(tool, &arguments, options.timeout).await?;
            self.check_files()?;
            cleared.extend(reply.error.is_none().then_some((tool.name.as_str(), 1)));
            self.readings
                .push((tool, arguments, ReadResult::of(&reply)));
        }
        for (tool, sent, _) in self.readings.iter().filter(|_| is_reverse) {
            // It needed an id from a tool that has only now answered.
            if self.arguments(tool) != *sent {
                cleared.remove(tool.name.as_str());
            }
        }
        self.check_readings().await?;
        for tool in tools.iter().filter(|_| !is_reverse) {
            let variants = variants(tool, &discovery.guesses[&tool.name], &self.server.pool);
            if !variants.has_every_option {
                cleared.remove(tool.name.as_str());
                continue;
            }
            let all = [variants.options, variants.probes].concat();
            for arguments in &all {
                self.server.call(tool, arguments, options.timeout).await?;
                self.check_files()?;
            }
            if !all.is_empty() {
                self.check_readings().await?;
            }
            cleared
                .entry(&tool.name)
                .and_modify(|calls| *calls += all.len());
        }
        self.server.idle(options.settle).await?;
        self.check_readings().await?;
        cleared.retain(|name, _| tools.iter().any(|tool| tool.name == *name));
        Ok(cleared)
    }

    fn arguments(&self, tool: &Tool) -> Arguments {
        tool.arguments(
            &self.together.discovery.guesses[&tool.name],
            &self.server.pool,
        )
    }

    fn check_files(&mut self) -> Result<(), NotClear> {
        let is_unchanged = self.server.take_changes()?.is_empty();
        is_unchanged.then_some(()).ok_or(NotClear)
    }

    /// An answer that differs each time shows nothing, and is not read again.
    async fn check_readings(&mut self) -> Result<(), NotClear> {
        let limit = self.together.options.timeout;
        for (tool, arguments, first) in std::mem::take(&mut self.readings) {
            let now = ReadResult::of(&self.server.call(tool, &arguments, limit).await?);
            if now == first {
                self.readings.push((tool, arguments, first));
            } else if now == ReadResult::of(&self.server.call(tool, &arguments, limit).await?) {
                return Err(NotClear);
            }
        }
        self.check_files()
    }
}
