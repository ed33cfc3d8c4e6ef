//! Measures what a server writes on every call, whatever the tool, such as a history or counters.
//! One server is called with each tool in turn, until nothing is left that they all write.

mod usual;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use usual::Bookkeeping;
use usual::{Call, Place, Written};

use crate::Options;
use crate::arguments::Guess;
use crate::discovery::Discovery;
use crate::mcp::ServerFailure;
use crate::observe::files::Snapshot;
use crate::observe::is_incidental;
use crate::result::EffectKind;
use crate::server::{RunningServer, Servers};

const MAX_CALLS: usize = 40;
/// How much longer than the settle time to wait, since a history may be written on a timer.
const FLUSH_MARGIN: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(150);

struct Measurement<'a> {
    server: RunningServer,
    discovery: &'a Discovery,
    options: &'a Options,
    calls: Vec<Call>,
    /// The files before the first of them. Any other is new.
    start: Rc<Snapshot>,
    /// What the server writes with no call at all.
    idle: BTreeSet<Place>,
}

impl Bookkeeping {
    pub async fn measure(
        servers: &Servers,
        discovery: &Discovery,
        options: &Options,
    ) -> Result<Self> {
        if discovery.tools.len() < 2 || discovery.guesses.is_empty() {
            return Ok(Self::default());
        }
        let mut measurement = Measurement {
            server: servers.start().await?,
            discovery,
            options,
            calls: Vec::new(),
            start: Rc::default(),
            idle: BTreeSet::new(),
        };
        let is_complete = measurement.call_each_tool().await.is_ok();
        measurement.server.stop().await;
        Ok(Self::of(&measurement.calls, &measurement.idle, is_complete))
    }
}

impl Measurement<'_> {
    async fn call_each_tool(&mut self) -> Result<(), ServerFailure> {
        let (discovery, options) = (self.discovery, self.options);
        discovery.prepare(&mut self.server, None, options).await?;
        self.server.discard_changes()?;
        let by_setup = self.watch(&BTreeSet::new()).await?;
        self.start = self.server.files.clone();
        if !by_setup.is_empty() {
            self.idle = self.watch(&BTreeSet::new()).await?.into_keys().collect();
        }
        let mut tools = Vec::from_iter(&discovery.tools);
        tools.retain(|tool| !tool.is_task && !discovery.slow.contains(&tool.name));
        // A read tool that works is the likeliest to write nothing, which ends this early.
        tools.sort_by_key(|it| {
            (
                !discovery.guesses.contains_key(&it.name),
                !it.is_read_only(),
            )
        });
        for tool in tools.into_iter().take(MAX_CALLS) {
            let expected = &usual::candidates(&self.calls) - &self.idle;
            if expected.is_empty() && self.calls.iter().filter(|it| it.is_accepted).count() >= 2 {
                break;
            }
            let guess = discovery.guesses.get(&tool.name);
            let arguments = tool.arguments(guess.unwrap_or(&Guess::default()), &self.server.pool);
            let reply = match self.server.call(tool, &arguments, options.timeout).await {
                // Every tool that is known to work has been called by now.
                Err(_) if guess.is_none() => break,
                reply => reply?,
            };
            let written = self.watch(&expected).await?;
            self.calls.push(Call {
                tool: tool.name.clone(),
                is_read_only: tool.is_read_only(),
                is_accepted: reply.error.is_none(),
                written,
            });
        }
        Ok(())
    }

    /// What is written from the last look on. Ends early once all that is `expected` has been.
    async fn watch(&mut self, expected: &BTreeSet<Place>) -> Result<Written, ServerFailure> {
        let (before, started) = (self.server.files.clone(), Instant::now());
        let (mut paths, mut is_over) = (BTreeSet::new(), false);
        while !is_over {
            is_over = started.elapsed() >= self.options.settle + FLUSH_MARGIN;
            self.server.idle(LOOK_EVERY).await?;
            let mut changes = self.server.take_changes()?;
            changes
                .retain(|(kind, path)| *kind != EffectKind::ReachedFixed && !is_incidental(path));
            let is_quiet = changes.is_empty();
            paths.extend(changes.into_iter().map(|(_, path)| path));
            let places = BTreeSet::from_iter(paths.iter().map(|it| Place::of(it, &self.start)));
            is_over |= is_quiet && !expected.is_empty() && places.is_superset(expected);
        }
        let (after, mut written) = (&self.server.files, Written::new());
        for path in paths {
            let file = written.entry(Place::of(&path, &self.start)).or_default();
            if after.has(&path) {
                let edits = after.edits_since(&before, &path, &self.discovery.names);
                file.get_or_insert_default().merge(edits);
            }
        }
        Ok(written)
    }
}
